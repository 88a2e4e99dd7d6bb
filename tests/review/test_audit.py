import json
import re

import pytest

from support.needs import REPOSITORY, shared, shared_cases

HEADER = (
    "| Model | #-GPUs | GBS | MBS | Sequence Length | TP | PP | EP | Tokens / sec / GPU | Step time (s) |\n"
    + "|-" * 10
    + "|\n"
)


def _lines(entries):
    return {entry["line"] for entry in entries}


@pytest.mark.parametrize(("name", "case"), shared_cases("published/expected.json"))
def test_published_pages(nowhere, name, case):
    flagged = _lines(nowhere.json("audit", shared("published") / name, status=1 if case["must_flag"] else 0))
    assert _lines(case["must_flag"]) <= flagged <= _lines(case["must_flag"] + case["may_flag"])


def _as_recipe(name, values):
    model = re.sub(r"^[a-z]+-|-\d+n\dg.*", "", name)
    layout = zip(
        ("tp", "cp", "ep", "pp"),
        json.loads(values["training_tp_cp_ep_pp_vp"].replace(",n/a", "")),
        strict=True,
    )
    generation = dict(zip(("tp", "pp"), json.loads(values["generation_tp_pp"]), strict=True))
    generation |= {"prompts": values["generation_batch_size"] // 32, "samples_per_prompt": 32}
    generation |= {"off_policy_steps": int(values["policy"][0]) if "Off" in values["policy"] else 0}
    return {key: values[key] for key in ("gpus", "seq_length", "global_batch_size")} | {
        "model": model,
        "task": name.partition("-")[0],
        "system": "h100" if values["gpus_per_node"] == 8 else "gb200",
        "precision": "fp8" if values["training_fp8"] else "bf16",
        "parallel": dict(layout),
        "generation": generation,
    }


def test_rows_are_held_against_their_recipes(project):
    recipes = json.loads(shared("reference/nemo-rl-v0.6-recipes.json").read_text())
    project.recipes(**{name: _as_recipe(name, values) for name, values in recipes.items()})
    case = json.loads(shared("published/expected.json").read_text())["nemo-rl-v0.6.md"]
    findings = project.json("audit", shared("published/nemo-rl-v0.6.md"), status=1)
    mismatches = {one["line"]: one["message"] for one in findings if one["code"] == "recipe-mismatch"}
    assert mismatches.keys() == _lines(case["against_recipes"])
    assert all(f"recipe {one['recipe']} (" in mismatches[one["line"]] for one in case["against_recipes"])


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ("| m | 8 | 8 | 1 | 1000 | 1 | 1 | 1 | 1,200 | 1.0 |\n", "throughput"),
        ("| m | 8 | 8 | 1 | 1000 | 3 | 1 | 1 | 1,000 | 1.0 |\n", "layout"),
        ("| m | 8 | 8 | 1 | 1000 | 1 | 1 | 1 | 1,000 | 1.0 |\n" * 2, "duplicate-row"),
        ("| m | 8 | 8 | 1 | 1000 | 1 | 1 | 1,000 | 1.0 |\n", "cell-count"),
    ],
)
def test_each_kind_of_slip(nowhere, rows, code):
    assert set(nowhere.codes("audit", nowhere.write("page.md", HEADER + rows))) == {code}


def test_the_prompt_length_is_settable(nowhere):
    header = "| G-Average Seq len | #-GPUs | G-GBS | Tokens / sec / GPU | Total Step time(s) |\n|-|-|-|-|-|\n"
    page = nowhere.write("page.md", header + "| 1,000 | 8 | 8 | 2,000 | 1.0 |\n")
    assert nowhere.codes("audit", page) == ["throughput"]
    assert nowhere.json("audit", page, "--prompt-tokens", "1000") == []


def test_a_page_with_no_table(nowhere):
    assert "holds no table" in nowhere("audit", nowhere.write("page.md", "# Hello\n"), status=2).err


def test_a_flagged_cited_row_keeps_its_figure_and_gets_the_arithmetic():
    page = (REPOSITORY / "docs/performance/nemo-rl.md").read_text()
    assert "| 58.7 | 231 |" in page
    assert "512 samples x (5,721 + 110 prompt) tokens / 231 s / 256 GPUs = 50.5" in page


def _audit(nowhere, header, *rows, status=0):
    lines = (header, "|".join("-" * (header.count("|") + 1)), *rows)
    page = nowhere.write("page.md", "".join(f"| {line} |\n" for line in lines))
    return nowhere("audit", page, "--format", "json", status=status)


def test_it_says_how_many_rows_each_check_reached(nowhere):
    header = "Model | GPUs | GBS | Seq len | TP | s/it | TPS/GPU"
    done = _audit(nowhere, header, "m | 8 | 8 | 1000 | 1 | 1.00 | 1000", "n | 8 | 8 | 1000 | 1 | n/a | 10000")
    assert done.json == []
    assert "Read 2 rows. Rows that each check reached: throughput 1, flops-per-token 0," in done.err
    assert "layout 2, accumulation 0," in done.err
    assert "No check reached the tokens/s/GPU of 1 row." in done.err


def test_a_sound_layout_and_a_lone_row_check_no_speed(nowhere):
    done = _audit(nowhere, "Model | GPUs | TP | TPS/GPU | TFLOPS/GPU", "m | 8 | 2 | 99999 | 400")
    assert [(one["severity"], one["code"]) for one in done.json] == [("warning", "nothing-checked")]


@pytest.mark.parametrize(
    ("seconds", "rate", "status"),
    [("0.3", "3,900", 0), ("0.30", "3,900", 1), ("0.30", "4k", 0), ("0.3", "39,000", 1)],
)
def test_the_last_printed_digit_is_allowed_for(nowhere, seconds, rate, status):
    header = "GPUs | GBS | Seq len | s/it | TPS/GPU"
    done = _audit(nowhere, header, f"8 | 8 | 1000 | {seconds} | {rate}", status=status)
    assert done.codes == ["throughput"] * status


@pytest.mark.parametrize(
    ("rates", "status"), [((5120, 2560, 1280), 0), ((5121, 2561, 1280), 1), ((5120, 2560, 1408), 1)]
)
def test_whole_sequences_a_second_are_allowed_for(nowhere, rates, status):
    rows = (
        f"m | {tp} | 64 | 8192 | {rate} | {tflops}"
        for tp, rate, tflops in zip((1, 2, 4), rates, (2048, 1024, 492), strict=True)
    )
    done = _audit(nowhere, "Model | TP | GPUs | Seq len | TPS/GPU | TFLOPS/GPU", *rows, status=status)
    assert done.codes == ["flops-per-token"] * status


def test_rounding_is_no_finding_on_the_archive(nowhere):
    findings = nowhere.json("audit", shared("published/megatron-bridge-archive.md"), status=1)
    assert [one["line"] for one in findings if one["severity"] == "error"] == [499, 532]


def test_local_batches_accumulate(nowhere):
    rows = ("32 | 128 | 1 | 4 | 2 | 2 | 5", "32 | 128 | 1 | 8 | 2 | 8 | 5")
    (finding,) = _audit(nowhere, "GPUs | GBS | MBS | LBS | PP | GA | s/it", *rows, status=1).json
    assert finding["line"] == 4
    assert "batch 128 / (local batch 8 x data parallel 16) = 1." in finding["message"]


def test_an_mfu_above_the_whole(nowhere):
    assert _audit(nowhere, "s/it | MFU", "1 | 120%", status=1).codes == ["impossible-mfu"]
