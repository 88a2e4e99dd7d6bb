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
