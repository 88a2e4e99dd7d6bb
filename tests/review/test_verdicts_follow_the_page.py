"""A change follows from the two figures shown, and what is doubtful about either goes with it."""

import re

import pytest

from support.runs import JOB, compared, store, unrendered_page, warmed
from support.sandbox import H100, tables


def _rates(project, release, *rates):
    for rate in rates:
        store(project, release, warmed(None, None, None), config=H100, tokens_per_s_per_gpu=rate)


def _row(project):
    (row,) = next(iter(tables(unrendered_page(project, "changes")).values()))
    return row


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ((9900, 10000, 10100), (9380, 9400, 9900), "-6.0%"),
        ((10010, 10020, 10030), (7000, 10030, 10040), "+0.1%"),
    ],
)
def test_with_repeats_the_change_is_between_the_two_runs_shown(project, old, new, change):
    project.recipes(job={})
    _rates(project, "v1", *old)
    _rates(project, "v2", *new)
    row = _row(project)
    assert (row["v1"], row["v2"], row["Change"].split()[0]) == (f"{old[1]:,}", f"{new[1]:,}", change)
    assert row["Verdict"] != "same"


@pytest.mark.parametrize(
    ("new", "verdict"),
    [(9500, "same"), (9496, "same"), (9490, "slower"), (10500, "same"), (10510, "faster")],
)
def test_the_tolerance_applies_to_the_change_as_printed(project, new, verdict):
    project.recipes(job={})
    _rates(project, "v1", 10000)
    _rates(project, "v2", new)
    assert compared(project)["verdict"] == verdict


def test_figures_get_the_digits_that_the_change_needs(project):
    project.recipes(job={})
    store(project, "v1", 1.004, config=H100)
    store(project, "v2", 1.056, config=H100)
    row = _row(project)
    assert (row["v1"], row["v2"], row["Change"].split()[0]) == ("1.004", "1.056", "+5.2%")


def test_a_verdict_of_slower_lies_outside_the_printed_uncertainty(project):
    project.recipes(job={})
    _rates(project, "v1", 10000, 12000, 14000)
    _rates(project, "v2", 4000, 5000, 6000)
    change, uncertainty = map(float, re.findall(r"[\d.]+", _row(project)["Change"]))
    assert (compared(project)["verdict"], uncertainty < change) == ("slower", True)


def test_when_several_rows_could_pair_none_is_picked(project):
    for release, seconds, tp in (("v1", 2, 1), ("v1", 4, 2), ("v2", 3, 4)):
        store(project, release, seconds, recipe=None, config=JOB | {"parallel": {"tp": tp}})
    done = project("compare", "v1", "v2", "--format", "json")
    assert sorted(one["verdict"] for one in done.json) == ["added", "removed", "removed"]
    assert all("several rows could pair" in one["notes"][0] for one in done.json)
    assert "several rows could pair" in done.err
    assert "several rows could pair" in unrendered_page(project, "changes")


def test_unnamed_models_of_other_architectures_are_not_compared(project):
    for release, layers in (("v1", 2), ("v2", 4)):
        config = {"system": "h100", "precision": "bf16", "architecture": {"layers": layers}}
        store(project, release, layers, recipe=None, config=config)
    assert sorted(one["verdict"] for one in project.json("compare", "v1", "v2")) == ["added", "removed"]


def test_a_footnote_on_either_side_goes_with_the_comparison(project):
    project.recipes(job={"notes": "Forced balancing."})
    old = store(project, "v1", 2, config=JOB)
    store(project, "v2", 2, "--accept", "A noisy node.", config=JOB)
    project.write("results/v1/notes.yml", {old: {"note": "A cold cache."}})
    wanted = ["Both: Forced balancing.", "Old: A cold cache.", "New: Accepted: A noisy node."]
    assert compared(project)["notes"][:3] == wanted
    assert " ".join(wanted) in _row(project)["What else differs"]


def test_what_audit_says_of_a_cited_row_goes_with_the_comparison(project):
    for release, rate in (("v1", 9000), ("v2", 1000)):
        table = f"model,GPUs,GBS,Sequence Length,Step time (s),Tokens/s/GPU\nm,8,8,1000,1,{rate}\n"
        project(
            "cite", project.write("t.csv", table), "--source", "https://example.com/p", "--release", release
        )
    assert compared(project)["notes"][0].startswith("Old: Shown as published. 9,000 tokens/s/GPU is +800%")
