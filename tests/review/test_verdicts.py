import json
from math import copysign, exp, expm1, sqrt

import pytest
from pytest import approx

from support.runs import JOB, SIZE, TINY, around, compared, store


@pytest.fixture
def job(project):
    """Its recipe says nothing, so each log gives its own facts."""
    project.recipes(job={})
    return project


def test_step_times_of_equal_work_are_compared(job):
    store(job, "v1", 1, config={"gpus": 8})
    store(job, "v2", 2, config={"gpus": 8})
    found = compared(job)
    assert (found["verdict"], found["metric"], found["change"]) == ("slower", "step_time_s", approx(1))
    assert (found["old_value"], found["new_value"]) == approx((1, 2))


@pytest.mark.parametrize("key", ["gpus", "seq_length", "global_batch_size", "generation.batch_size"])
def test_step_times_of_unequal_work_are_not_compared(job, key):
    store(job, "v1", 1, config={key: 8})
    store(job, "v2", 2, config={key: 16})
    found = compared(job)
    assert (found["verdict"], found["change"], found["differences"]) == ("inconclusive", None, {key: [8, 16]})
    assert found["notes"] == ["There is no token rate on both sides, and no step time for the same work."]


def steady(seconds):
    return around(seconds, share=0)


def cite(project, release, **cells):
    cells = {"Model": "m", "System": "H100"} | cells
    table = project.write("table.csv", f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n")
    project("cite", table, "--source", f"https://example.com/{release}", "--release", release)


@pytest.mark.parametrize(
    ("seconds", "verdict"),
    [(1.054, "slower"), (1.052, "same"), (1, "same"), (0.96, "same"), (0.94, "faster")],
)
def test_only_a_change_beyond_the_tolerance_counts(job, seconds, verdict):
    store(job, "v1", steady(1), config=SIZE)
    store(job, "v2", steady(seconds), config=SIZE)
    found = compared(job)
    assert (found["verdict"], found["metric"], found["tolerance"]) == (verdict, "tokens_per_s_per_gpu", 0.05)
    assert (found["old_value"], found["new_value"], found["change"]) == approx(
        (1000, 1000 / seconds, 1 / seconds - 1)
    )
    assert found["notes"] == ["Only one run on each side: noise between runs is taken as 1%."]


@pytest.mark.parametrize(
    ("seconds", "verdict"), [(1.15, "slower"), (1.12, "inconclusive"), (1, "inconclusive")]
)
def test_the_uncertainty_joins_each_runs_error_and_the_noise_between_runs(job, seconds, verdict):
    store(job, "v1", around(1, share=0.03))
    store(job, "v2", around(seconds, share=0.09))
    found = compared(job)
    bound = 2.33 * sqrt(0.03**2 / 3 + 0.09**2 / 3 + 2 * 0.01**2)
    assert (found["verdict"], found["uncertainty"]) == (verdict, approx(expm1(bound), rel=2e-3))


def test_same_needs_an_uncertainty_within_the_tolerance_or_5_percent(job):
    # With v1, these have uncertainties of 4.7% and 5.5%.
    for release, share in (("v1", 0), ("v2", 0.024), ("v3", 0.031)):
        store(job, release, around(1, share))
    assert compared(job, "--tolerance", "1%")["verdict"] == "same"
    assert compared(job, new="v3")["verdict"] == "inconclusive"
    assert compared(job, "--tolerance", "6%", new="v3")["verdict"] == "same"


def test_a_recipes_tolerance_wins_over_the_flag_even_once_the_recipe_is_gone(job):
    store(job, "v1", steady(1))
    job.recipes(job={"tolerance": "20%"})
    store(job, "v2", steady(1.1))
    for recipes, tolerance, verdict in (
        ({"job": {}}, 0.07, "slower"),
        ({"job": {"tolerance": 0}}, 0, "slower"),
        ({"other": {}}, 0.2, "same"),
    ):
        job.recipes(**recipes)
        found = compared(job, "--tolerance", "7%")
        assert (found["tolerance"], found["verdict"]) == (approx(tolerance), verdict)


@pytest.mark.parametrize(
    ("old", "new", "bound"),
    [
        # Each run's distance from its side's mean, in percent. Repeats that agree leave the 1% between runs.
        # The median of 1, 2, 3 and 5 runs has 1, 0.68, 0.45 and 0.314 of one run's variance.
        ([0, 0, 0], [0, 0, 0], 2.33 * sqrt(0.9)),
        # Scatter is pooled with that 1%, which counts as four degrees of freedom, under Student's t.
        ([0], [-1, 1], 3.36 * sqrt((2 + 4) / 5 * 1.68)),
        ([-1, 0, 1], [0], 3.14 * sqrt((2 + 4) / 6 * 1.45)),
        ([-1, 1], [-1, 0, 1], 3.00 * sqrt((4 + 4) / 7 * 1.13)),
        ([-1, 0, 1], [-2, 0, 2], 2.90 * sqrt((10 + 4) / 8 * 0.9)),
        ([-1, 0, 1], [-2, -1, 0, 1, 2], 2.76 * sqrt((12 + 4) / 10 * 0.764)),
        # Wide scatter speaks for itself.
        ([0], [-10, 0, 10], 2.33 * sqrt(100 * 1.45)),
    ],
)
def test_repeats_narrow_the_uncertainty_unless_they_scatter(job, old, new, bound):
    for release, distances in (("v1", old), ("v2", new)):
        for distance in distances:
            store(job, release, steady(exp(distance / 100)))
    found = compared(job)
    assert found["uncertainty"] == approx(abs(expm1(copysign(bound, found["change"]) / 100)), rel=2e-3)
    single = [side for side, runs in (("old", old), ("new", new)) if len(runs) == 1]
    assert [note for note in found["notes"] if "The median of" not in note] == [
        f"Only one run on the {side} side: noise between runs is taken as 1%." for side in single
    ]


def test_a_rate_on_one_side_only_leaves_the_step_time(job):
    store(job, "v1", 2)
    store(job, "v2", 1, tokens_per_s_per_gpu=500)
    found = compared(job)
    assert (found["verdict"], found["metric"], found["change"]) == ("faster", "step_time_s", approx(-0.5))


def test_added_and_removed_rows_show_their_best_figure(project):
    project.recipes(gone={"system": "a100"}, fresh=JOB)
    store(project, "v1", 2, recipe="gone")
    store(project, "v2", 4, recipe="fresh")
    keys = ("verdict", "metric", "old_value", "new_value")
    assert {one["name"]: [one[key] for key in keys] for one in project.json("compare", "v1", "v2")} == {
        "fresh": ["added", "tokens_per_s_per_gpu", None, approx(250)],
        "gone": ["removed", "step_time_s", approx(2), None],
    }


@pytest.mark.parametrize(("tflops", "change"), [(102.9, None), (104, 0.04), (80, -0.2)])
def test_tflops_are_never_judged_but_flops_per_token_are_watched(job, tflops, change):
    store(job, "v1", tokens_per_s_per_gpu=1000, tflops_per_gpu=50)
    store(job, "v2", tokens_per_s_per_gpu=2000, tflops_per_gpu=tflops)
    found = compared(job)
    assert (found["change"], found["flops_per_token_change"]) == (approx(1), change and approx(change))
    assert found["notes"][:-1] == [
        f"FLOPs per token changed by {change:+.0%} for this model, so TFLOP/s and MFU do not compare: "
        "the formula, the architecture or the length differs."
        for change in filter(None, [change])
    ]


def test_flops_per_token_in_rl_are_the_training_stages(job):
    for release, rate in (("v1", 5000), ("v2", 4000)):
        stage = {
            "timing/train/policy_training": 0.5,
            "performance/policy_training_tokens_per_sec_per_gpu": rate,
        }
        store(job, release, config={"task": "grpo"}, tokens_per_s_per_gpu=1000, tflops_per_gpu=100, **stage)
    assert compared(job)["flops_per_token_change"] == approx(0.25)


@pytest.mark.parametrize(
    ("memory", "change", "notes"),
    [(50.9, 0.018, []), (48.5, -0.03, ["Peak memory changed by -3%."]), (None, None, [])],
)
def test_a_change_in_memory_is_noted_from_2_percent(job, memory, change, notes):
    store(job, "v1", peak_memory_gib=50)
    store(job, "v2", peak_memory_gib=memory)
    found = compared(job)
    assert (found["memory_change"], found["notes"][:-1]) == (change and approx(change), notes)


@pytest.mark.parametrize(("length", "differences"), [(1049, {}), (940.2, {"mean_seq_length": [1000, 940]})])
def test_generated_lengths_differ_from_5_percent(job, length, differences):
    for release, mean in (("v1", 1000), ("v2", length)):
        store(job, release, tokens_per_s_per_gpu=500, **{"train/mean_total_tokens_per_sample": mean})
    assert compared(job)["differences"] == differences


def test_what_else_differs_between_two_runs_is_named(job):
    job.recipes(job={"options": {"fused": False}, "notes": "before"})
    old = {
        "steps": 5,
        "dataset": "c4",
        "parallel.tp": 2,
        "generation.prompts": 2,
        "generation.samples_per_prompt": 4,
    }
    store(job, "v1", 1, "--build", "rc1", "--set", "container=a", config=old, environment={"torch": "2.8"})
    job.recipes(job={"options": {"fused": True}, "notes": "after"})
    new = {
        "steps": 6,
        "backend": "b",
        "parallel.tp": 2,
        "parallel.vp": 3,
        "parallel.ep": 4,
        "generation.batch_size": 16,
    }
    flags = ("--build", "rc2", "--set", "container=b", "--window", "last:3", "--statistic", "median")
    store(job, "v2", 1, *flags, config=new, environment={"torch": "2.9"})
    assert compared(job)["differences"] == {
        "options.fused": [False, True],
        "parallel.vp": [1, 3],
        "parallel.ep": [1, 4],
        "generation.batch_size": [8, 16],
        "container": ["a", "b"],
        "build": ["rc1", "rc2"],
        "window": ["later-half", "last:3"],
        "statistic": ["mean", "median"],
        "torch": ["2.8", "2.9"],
    }


def test_a_build_named_after_its_container_is_named_once(job):
    store(job, "v1", 1, "--build", "a", "--set", "container=a")
    store(job, "v2", 1, "--build", "b", "--set", "container=b")
    assert compared(job)["differences"] == {"container": ["a", "b"]}


def test_a_layout_that_is_unknown_differs_from_nothing(job):
    store(job, "v1")
    store(job, "v2", config={"parallel.ep": 4})
    assert compared(job)["differences"] == {}


def test_a_moved_model_config_is_no_difference_in_what_ran(job):
    for release in ("v1", "v2"):
        job.write(f"{release}/tiny.json", json.dumps(TINY))
        job.recipes(job={"model": f"{release}/tiny.json"})
        store(job, release)
    assert compared(job)["differences"] == {}


def test_cited_rows_have_only_the_noise_between_runs_and_name_their_variant(project):
    cite(project, "v1", **{"Tokens/s/GPU": 1000})
    cite(project, "v2", **{"Model": "m (large batch)", "Tokens/s/GPU": 900})
    found = compared(project)
    assert (found["verdict"], found["change"]) == ("slower", approx(-0.1))
    assert found["uncertainty"] == approx(-expm1(-2.33 * sqrt(2) / 100), rel=2e-3)
    assert found["differences"] == {"model variant": ["none", "large batch"]}


def test_a_cited_row_and_a_measured_one_compare_by_what_both_know(project):
    cite(project, "v1", **{"Tokens/s/GPU": 500, "#-GPUs": 8, "GBS": 4})
    project.recipes(job=SIZE | {"model": "m", "system": "h100"})
    store(project, "v2")
    found = compared(project)
    assert (found["verdict"], found["change"]) == ("faster", approx(1))
    assert found["differences"] == {"global_batch_size": [4, 8]}
