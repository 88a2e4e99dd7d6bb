"""Made-up pages in the shape of each team's own, and a way to compare two pages."""

import re


def _table(header, *rows):
    return "".join(f"|{line}|\n" for line in (header, "|".join("-" * len(header.split("|"))), *rows))


_TRAINING = (
    "System|#-GPUs|Precision|GBS|MBS|Sequence Length|TP|PP|CP|VP|EP|"
    "Tokens / sec / GPU|Model TFLOP / sec / GPU"
)
TRAINING_PAGE = f"""# Speed

Words of our own.

## 30.01 NeMo Container

### Pre-Training Performance

#### Model: Kimi_K2

{_table(_TRAINING, "DGX-GB200|256|MXFP8|2048|1|4096|1|4|1|4|64|4000|820")}
#### Model: Qwen3_30B_a3B

{_table(_TRAINING, "DGX-GB300|8|MXFP8|512|8|4096|1|1|1|n/a|8|40000|920", "DGX-H100|16|FP8|1024|1|4096|1|1|1|n/a|16|8000|184")}
### SFT Performance

#### Model: LLAMA3_70B

{_table(_TRAINING, "DGX-H100|32|FP8|32|1|4096|4|4|1|5|n/a|1500|650")}
### LoRA Performance

#### Model: LLAMA3_70B

{_table(_TRAINING, "DGX-H100|8|FP8|32|1|4096|2|4|1|20|n/a|2500|695")}"""  # noqa: E501

_RL = (
    "Algorithm|Model|On/Off policy|T-Max Sequence Length|G-Average Seq len|#-GPUs|G-GBS|T-GBS|"
    "Generation [TP,PP]|Training [TP,CP,EP,PP,VPP]|Tokens / sec / GPU|Total Step time(s)"
)
_RL_ROWS = (
    "GRPO|Qwen3-30B3A|On policy|4,096|3,000|32|2,048|512|[2,1]|[1,1,8,1,n/a]|1000|200",
    "DAPO|DeepSeek V3|1-step Off|1,536|900|256|512|512|[32,1]|[1,1,16,16,n/a]|20.0|101",
    "GRPO|Qwen3-30B3A|On policy|4,096|3,000|16|2,048|512|[1,1]|[1,1,16,1,n/a]|2,000|200",
)
RL_PAGE = f"""# Speed

Words of our own.

## NeMo RL v3.1

### H100 BF16 Benchmarks
* GRPO Dataset: [OpenMathInstruct-2](https://example.com/a); DAPO dataset: Sums
* System: DGX-H100

{_table(_RL, *_RL_ROWS[:2])}
### GB200 FP8 Benchmarks
* System: GB200-NVL72

{_table(_RL, _RL_ROWS[2])}"""


def with_markers(page, name, comment="<!-- {} -->"):
    """Around all from the first second-level heading on."""
    begin, end = (comment.replace("{}", f"perfdocs:{words}") for words in (f"begin {name}", "end"))
    return page.replace("\n## ", f"\n{begin}\n\n## ", 1) + f"\n{end}\n"


def outline(page):
    """Each heading, and the cells of each table row, in order."""
    lines = (line for line in page.splitlines() if line.startswith(("#", "|")))
    kept = (line for line in lines if not re.fullmatch(r"[|:-]+", line))
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in kept]
