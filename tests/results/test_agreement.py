"""`check`, the page, `compare` and `load_results` agree on which runs count."""

import re

import pytest

import perfdocs
from support.runs import JOB, release_faults, store, unrendered_page
from support.sandbox import tables

CHECKED = JOB | {"checks": ['data["loss"] < 3']}
IN = {"check": True, "page": True, "compare": True, "passing": True, "shown": True}
OUT = dict.fromkeys(IN, False)


def page_rows(page):
    """The rows of measured runs, by run id."""
    rows = [row for section in tables(page).values() for row in section]
    return {re.search(r"-(\w{12})\.md", row["Source"])[1]: row for row in rows if "measured" in row["Source"]}


def results(project):
    return perfdocs.load_results(project.root).set_index("id")


def counted_by(project, run, release, other, page="training"):
    """Which of the four count this run. `other` is a release with a run that counts."""
    compared = project("compare", other, release, "--format", "json", status=None)
    comparisons = [] if f"{release} has no passing result" in compared.err else compared.json
    row = results(project).loc[run]
    return {
        "check": "missing-result" not in release_faults(project, release),
        "page": run in page_rows(unrendered_page(project, page)),
        "compare": run in [one["new"]["id"] for one in comparisons if one["new"]],
        "passing": row.passing,
        "shown": row.shown,
    }


def test_removing_a_failed_check_takes_the_run_back_everywhere(project):
    project.recipes(job=CHECKED)
    store(project, "v1", loss=2)
    run = store(project, "v2", loss=4, status=1)
    assert counted_by(project, run, "v2", "v1") == OUT
    project.recipes(job=JOB)
    assert counted_by(project, run, "v2", "v1") == IN
    project("render")
    assert project.json("check", "--release", "v2", "--suite", "required") == []


def test_a_later_check_takes_the_run_out_everywhere_and_the_page_falls_back(project):
    project.recipes(job=JOB)
    old = store(project, "v1", loss=2)
    run = store(project, "v2", loss=4)
    assert counted_by(project, run, "v2", "v1") == IN
    project.recipes(job=CHECKED)
    assert counted_by(project, run, "v2", "v1") == OUT
    page = unrendered_page(project)
    assert ("Release **v1**" in page, list(page_rows(page))) == (True, [old])
    assert results(project).shown[old]


def test_a_later_check_leaves_an_archived_version_alone(project):
    project.recipes(job=JOB)
    old = store(project, "v1", loss=4)
    store(project, "v2", loss=2)
    assert counted_by(project, old, "v1", "v2", page="archive/training/v1") == IN
    project.recipes(job=CHECKED)
    assert counted_by(project, old, "v1", "v2", page="archive/training/v1") == IN


def test_the_four_agree_on_a_version_that_a_later_check_brings_out_of_the_archive(project):
    project.recipes(job=JOB)
    store(project, "v1", loss=2)
    middle = store(project, "v2", loss=4)
    store(project, "v3", loss=4)
    project.recipes(job=CHECKED)
    assert counted_by(project, middle, "v2", "v1") in (IN, OUT)


def test_a_cited_rows_mfu_is_the_same_on_the_page_and_in_load_results(project):
    header = "Model,System,Precision,Tokens / sec / GPU,Model TFLOP / sec / GPU\n"
    table = project.write("t.csv", header + "a,H100,BF16,1000,494.5\nb,H100,BF16,1000,\nc,Abacus,BF16,9,9\n")
    project("cite", table, "--source", "https://example.com/t", "--release", "v1")
    rows = [row for section in tables(unrendered_page(project)).values() for row in section]
    assert {row["Model"]: row.get("MFU", "n/a") for row in rows} == {"a": "50.0%", "b": "n/a", "c": "n/a"}
    assert results(project).set_index("model").mfu.dropna().to_dict() == {"a": pytest.approx(0.5)}


def test_stale_and_shown_match_the_page(project):
    project.recipes(job=JOB, edited=JOB | {"model": "qwen3-8b"}, rerun=JOB | {"model": "qwen3-32b"})
    median = [store(project, "v2", seconds) for seconds in (1, 2, 3)][1]
    archived = store(project, "v1", recipe="edited")
    stale = store(project, "v2", recipe="edited")
    store(project, "v2", recipe="rerun")
    longer = JOB | {"seq_length": 2000}
    project.recipes(job=JOB, edited=longer | {"model": "qwen3-8b"}, rerun=longer | {"model": "qwen3-32b"})
    current = store(project, "v2", recipe="rerun")
    on_page = {run: "stale" in str(row) for run, row in page_rows(unrendered_page(project)).items()}
    assert on_page == {median: False, stale: True, current: False}
    frame = results(project)
    assert frame[frame.shown].stale.to_dict() == on_page | {archived: False}
    assert frame.passing.all()
