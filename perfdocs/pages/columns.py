"""The columns that a table can have: heading, meaning, and how a value is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from perfdocs.model.metrics import METRICS, format_metric, format_number
from perfdocs.pages.labels import policy_label, task_label
from perfdocs.pages.markdown import link

RowValues = Mapping[str, Any]
UNKNOWN = "n/a"


@dataclass(frozen=True)
class Column:
    heading: str
    meaning: str = ""
    is_numeric: bool = True
    write: Callable[[RowValues], str | None] | None = None
    # NeMo RL's pages have their own words for some columns.
    rl_heading: str | None = None

    def heading_for(self, family: str) -> str:
        return self.rl_heading if family == "rl" and self.rl_heading else self.heading


def _printed(record: RowValues, key: str) -> str | None:
    return (record.get("printed") or {}).get(key)


def _layout(stage: str, heading: str, keys: tuple[str, ...]) -> Callable[[RowValues], str | None]:
    def write(record: RowValues) -> str | None:
        if printed := _printed(record, heading):
            return printed
        sizes = [record.get(f"{stage}.{key}") for key in keys]
        return f"[{','.join(str(size or UNKNOWN) for size in sizes)}]" if any(sizes) else None

    return write


def _of(key: str, write: Callable[[Any], str]) -> Callable[[RowValues], str | None]:
    return lambda record: None if record.get(key) is None else _printed(record, key) or write(record[key])


def _source(record: RowValues) -> Markup:
    numbers = record.get("note_numbers")
    marks = f" <sup>{','.join(map(str, numbers))}</sup>" if numbers else ""
    return Markup(
        f"{link(record['kind'], record['link'])}{' **stale**' if record.get('stale') else ''}{marks}"
    )


COLUMNS: dict[str, Column] = {
    "name": Column("Recipe", "The recipe's name, or one made from the run's configuration.", False),
    "task": Column("Task", "", False, _of("task", task_label), rl_heading="Algorithm"),
    "model": Column(
        "Model", "", False, lambda record: _printed(record, "model") or record.get("model_label")
    ),
    "system": Column(
        "System", "", False, lambda record: _printed(record, "system") or record.get("system_label")
    ),
    "precision": Column("Precision", "The number format of training.", False, _of("precision", str.upper)),
    "trainer": Column("Trainer", "", False),
    "backend": Column("Backend", "The library that trains the policy.", False),
    "dataset": Column("Dataset", "", False),
    "build": Column("Build", "The software under test.", False),
    "release": Column("Release", "", False),
    "gpus": Column("#-GPUs", "The number of devices, including any that only generate."),
    "steps": Column("Steps", "The steps that the run planned."),
    "global_batch_size": Column(
        "GBS", "Global batch size: sequences in one optimizer step.", rl_heading="T-GBS"
    ),
    "micro_batch_size": Column("MBS", "Micro batch size: sequences in one forward pass on one device."),
    "seq_length": Column(
        "Sequence Length", "The most tokens in one training sequence.", rl_heading="T-Max Sequence Length"
    ),
    "parallel.tp": Column("TP", "Tensor parallel size."),
    "parallel.pp": Column("PP", "Pipeline parallel size."),
    "parallel.cp": Column("CP", "Context parallel size."),
    "parallel.vp": Column("VP", "Virtual pipeline stages on each pipeline rank."),
    "parallel.ep": Column("EP", "Expert parallel size."),
    "parallel.etp": Column("ETP", "Tensor parallel size inside the experts."),
    "parallel.fsdp": Column("FSDP", "Fully sharded data parallelism: 0 is off."),
    "generation.off_policy_steps": Column(
        "On/Off policy",
        "Whether samples come from the current weights, or from weights up to that many steps old.",
        False,
        _of("generation.off_policy_steps", policy_label),
    ),
    "generation.batch_size": Column(
        "G-GBS", "Samples generated in one step: prompts times samples per prompt."
    ),
    "generation.precision": Column("Generation precision", "", False, _of("generation.precision", str.upper)),
    "generation_layout": Column(
        "Generation [TP,PP]",
        "Tensor and pipeline parallel sizes of the generation engine.",
        False,
        _layout("generation", "generation[TP,PP]", ("tp", "pp")),
    ),
    "training_layout": Column(
        "Training [TP,CP,EP,PP,VPP]",
        "Tensor, context, expert, pipeline and virtual pipeline parallel sizes of training.",
        False,
        _layout("parallel", "training[TP,CP,EP,PP,VPP]", ("tp", "cp", "ep", "pp", "vp")),
    ),
    "mean_seq_length": Column("G-Average Seq len", "The mean number of generated tokens in a sample."),
    "step_time_s": Column("Step time (s)", "Seconds for one whole step.", rl_heading="Total Step time(s)"),
    "tokens_per_s_per_gpu": Column("Tokens / sec / GPU", "Tokens processed in a second, for each device."),
    "valid_tokens_per_s_per_gpu": Column("Valid tokens / sec / GPU", "The same, for tokens that bear loss."),
    "training_tokens_per_s_per_gpu": Column(
        "Training tokens / sec / GPU", "The rate of the training stage alone."
    ),
    "generation_tokens_per_s_per_gpu": Column(
        "Generation tokens / sec / GPU", "The rate of the generation stage alone."
    ),
    "tflops_per_gpu": Column(
        "Model TFLOP / sec / GPU",
        "Trillions of floating-point operations that the model needs, in a second, for each device.",
    ),
    "mfu": Column(
        "MFU", "Model FLOPs utilization: that rate over the dense peak of the GPU at that precision."
    ),
    "peak_memory_gib": Column("Peak memory (GiB)", "The most memory that one device held."),
    "loss": Column("Loss", "The mean loss over the window."),
    "reward": Column("Reward", "The mean reward over the window."),
    "source": Column(
        "Source",
        "A measured row links to its evidence; a cited row links to the page that published it.",
        False,
        _source,
    ),
}

DEFAULT_COLUMNS = {
    "training": (
        *("model", "system", "gpus", "precision", "global_batch_size", "micro_batch_size", "seq_length"),
        *(f"parallel.{size}" for size in ("tp", "pp", "cp", "vp", "ep")),
        *("tokens_per_s_per_gpu", "tflops_per_gpu", "step_time_s", "mfu"),
    ),
    "rl": (
        *("task", "model", "generation.off_policy_steps", "seq_length", "mean_seq_length", "gpus"),
        *("generation.batch_size", "global_batch_size", "generation_layout", "training_layout"),
        *("tokens_per_s_per_gpu", "step_time_s"),
    ),
}


def cell(key: str, record: RowValues) -> str:
    """A cited figure keeps the digits and the bracketed second value that its source printed."""
    write = COLUMNS[key].write if key in COLUMNS else None
    text = (write(record) if write and "printed" in record else None) or _plain(key, record)
    second = (record.get("bracketed") or {}).get(key)
    return f"{text} ({second})" if second else text


def _plain(key: str, record: RowValues) -> str:
    value = record.get(key)
    if value is None or value != value:
        return UNKNOWN
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int) or (record.get("kind") == "cited" and key != "mfu" and value.is_integer()):
        return _printed(record, key) or f"{value:,.0f}"
    return _printed(record, key) or (format_metric(key, value) if key in METRICS else format_number(value))
