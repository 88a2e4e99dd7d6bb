import gzip

import pytest

import perfdocs
from support.runs import JOB, NAN, release_faults, shown, store, unrendered_page
from support.sandbox import tables


@pytest.fixture
def job(project):
    project.recipes(job=JOB)
    return project


@pytest.mark.parametrize(
    ("times", "median", "rates"),
    [
        ((2, 1), "2.00", "500 to 1,000"),
        ((4, 1, 2), "2.00", "250 to 1,000"),
        ((2, 5, 4, 1), "4.00", "200 to 1,000"),
    ],
)
def test_repeats_show_as_the_median_run_or_the_slower_middle_one(job, times, median, rates):
    for seconds in times:
        store(job, "v1", seconds)
    assert shown(job) == ([median], [f"The median of {len(times)} runs, from {rates} tokens/s/GPU."])


def test_a_run_that_followed_its_recipe_is_evidence(job):
    store(job, "v1", config=JOB)
    assert release_faults(job) == {}


@pytest.mark.parametrize(("key", "value"), [("system", "h200"), ("precision", "fp8"), ("gpus", 4)])
def test_a_run_on_another_system_precision_or_gpu_count_is_no_evidence(job, key, value):
    store(job, "v1", config=JOB | {key: value})
    cause = f"the run did not follow its recipe: {key} was {value} and the recipe says {JOB[key]}."
    assert f"job is stale in v1, as {cause}" in release_faults(job)["stale-row"]


def test_the_stored_log_is_held_to_its_digest(job):
    store(job, "v1")
    (log,) = job.root.glob("results/v1/*/*/log.gz")
    assert job.json("check") == []
    log.write_bytes(gzip.compress(gzip.decompress(log.read_bytes()).replace(b"0.99", b"0.49")))
    found = [(one["code"], one["file"]) for one in job.json("check", status=1)]
    assert found == [("edited", log.relative_to(job.root).as_posix())]


def test_repeats_are_ranked_by_their_rate_before_their_step_time(project):
    project.recipes(job={})
    for seconds, rate in ((1, 100), (2, 300), (3, 200)):
        store(project, "v1", seconds, tokens_per_s_per_gpu=rate)
    assert shown(project)[0] == ["3.00"]


def test_repeats_without_a_rate_are_ranked_by_step_time(project):
    project.recipes(job={})
    for seconds in (3, 1, 4, 2):
        store(project, "v1", seconds)
    assert shown(project) == (["3.00"], ["The median of 4 runs, from 1.00 to 4.00 s."])


@pytest.mark.parametrize("builds", [("rc10", "rc9"), ("rc9", "rc10"), ("26.10-rc1", "26.9-rc2")])
def test_of_builds_named_alike_the_highest_number_stands(job, builds):
    for build in builds:
        store(job, "v1", 1 if "10" in build else 2, "--build", build)
    assert shown(job) == (["1.00"], [])


def test_a_current_result_stands_before_a_later_stale_one(job):
    store(job, "v1", 1)
    job.recipes(job=JOB | {"gpus": 4})
    store(job, "v1", 2)
    job.recipes(job=JOB)
    assert shown(job) == (["1.00"], [])


def test_with_no_current_result_the_latest_stale_ones_stand(job):
    for gpus, seconds in ((8, 9), (8, 9), (4, 2), (4, 3)):
        job.recipes(job=JOB | {"gpus": gpus})
        store(job, "v1", seconds)
    job.recipes(job=JOB | {"gpus": 2})
    assert shown(job) == (
        ["3.00"],
        [
            "job is stale, as its recipe has changed since this run: gpus was 4 and is now 2.",
            "The median of 2 runs, from 667 to 1,000 tokens/s/GPU.",
        ],
    )


def test_stale_runs_of_different_recipes_are_no_repeats(job):
    store(job, "v1", 9)
    job.recipes(job=JOB | {"gpus": 4})
    store(job, "v1", 2)
    job.recipes(other={})
    assert shown(job) == (["2.00"], ["job is stale, as its recipe no longer exists, or cannot be read."])


def test_an_earlier_release_is_never_stale(job):
    store(job, "v0.9", 1)
    job.recipes(job=JOB | {"gpus": 4})
    store(job, "v0.10", 2)
    assert shown(job, "archive/training/v0.9") == (["1.00"], [])
    assert job.json("check", "--release", "v0.9") == []


def test_a_renamed_recipe_keeps_its_results(job):
    store(job, "v1", 1)
    job.recipes(renamed=JOB)
    assert release_faults(job, recipe="renamed") == {}
    store(job, "v1", 2, recipe="renamed")
    assert shown(job) == (["2.00"], ["The median of 2 runs, from 500 to 1,000 tokens/s/GPU."])


def test_twin_recipes_keep_their_own_rows_in_the_order_of_their_numbers(project):
    project.recipes(job10=JOB, job9=JOB)
    store(project, "v1", 2, recipe="job10")
    store(project, "v1", 1, recipe="job9")
    store(project, "v2", 1, recipe="job9")
    store(project, "v2", 2, recipe="job10")
    found = project.json("compare", "v1", "v2")
    assert [(one["name"], one["new"]["step_time_s"]) for one in found] == [("job9", 1), ("job10", 2)]


def test_a_recipes_own_runs_are_its_evidence_before_a_twins(project):
    project.commit()
    project.recipes(job=JOB, twin=JOB, third=JOB)
    own, twins = store(project, "v1", 1), store(project, "v1", 2, recipe="twin")
    evidence = project.json("diff", "HEAD")["evidence"]
    found = {name: (one["after"]["id"], one["after"]["runs"]) for name, one in evidence.items()}
    assert found == {"job": (own, 1), "twin": (twins, 1), "third": (twins, 2)}


def test_a_run_without_a_recipe_is_never_stale(job):
    store(job, "v1", 1, recipe=None, config=JOB)
    assert shown(job) == (["1.00"], [])


def test_only_failures_after_the_shown_run_are_pointed_out(job):
    store(job, "v1", 5, loss=NAN, status=1)
    store(job, "v1", 1)
    store(job, "v1", 6, loss=NAN, status=1)
    assert shown(job) == (["1.00"], ["1 later run of this recipe failed; the evidence gives the cause."])


def test_a_failed_run_is_no_evidence_and_the_gate_says_why(job):
    store(job, "v1", loss=NAN, status=1)
    faults = release_faults(job)
    assert list(faults) == ["no-results", "missing-result"]
    assert "Its last run: The run diverged: the loss is not finite at step 1." in faults["missing-result"]


def test_an_accepted_run_stands_with_its_reason(job):
    store(job, "v1", 1, "--accept", "a known spike", loss=NAN)
    assert shown(job) == (["1.00"], ["Accepted, though the run is diverged: a known spike"])
    assert release_faults(job) == {}


def test_a_withdrawn_run_is_no_evidence_even_if_accepted(job):
    run = store(job, "v1", 1, "--accept", "fine")
    job.write("results/v1/notes.yml", {run: {"withdrawn": "A slow link."}})
    assert "Its last run: Withdrawn: A slow link." in release_faults(job)["missing-result"]


def test_a_superseded_run_is_no_evidence(job):
    store(job, "v1")
    job("import", "logs/0.jsonl", "--release", "v1", "--set", "gpus=4")
    assert "Its last run: Superseded by another import of its log." in release_faults(job)["missing-result"]


def test_a_check_added_later_sees_the_stored_steps_and_figures(job):
    store(job, "v1", 2, loss=[6, 5, 4, 3, 2, 1])
    job.recipes(job=JOB | {"checks": ['max(data["loss"]) == 6', "step_time_s < 2.1"]})
    assert release_faults(job) == {}
    job.recipes(job=JOB | {"checks": ['max(data["loss"]) == 6', "step_time_s < 1.9"]})
    assert "It fails the check step_time_s < 1.9." in release_faults(job)["missing-result"]


def test_a_check_added_later_joins_those_that_the_run_passed(job):
    job.recipes(job=JOB | {"checks": ["step_time_s > 1"]})
    store(job, "v1", 2)
    job.recipes(job=JOB | {"checks": ["step_time_s > 1", "step_time_s < 3"]})
    assert release_faults(job) == {}


def test_a_check_added_later_is_not_applied_to_a_stale_run(job):
    store(job, "v1", 2)
    job.recipes(job=JOB | {"gpus": 4, "checks": ["step_time_s < 1"]})
    assert list(release_faults(job)) == ["stale-row"]


@pytest.mark.parametrize("key", ["seq_length", "global_batch_size", "micro_batch_size", "parallel.tp"])
def test_a_run_of_another_size_or_layout_is_no_evidence(project, key):
    project.recipes(
        job={"seq_length": 4, "global_batch_size": 4, "micro_batch_size": 4, "parallel": {"tp": 4}}
    )
    store(project, "v1", config={key: 8})
    assert f"follow its recipe: {key} was 8 and the recipe says 4." in release_faults(project)["stale-row"]


def test_a_logs_own_name_for_the_dataset_does_not_count_against_it(project):
    project.recipes(job=JOB | {"dataset": "c4"})
    store(project, "v1", config={"dataset": "/data/c4"})
    assert release_faults(project) == {}


@pytest.mark.parametrize(("count", "ending"), [(6, ""), (8, "; and 2 more")])
def test_a_stale_row_names_six_changes_at_most(job, count, ending):
    store(job, "v1")
    job.recipes(job=JOB | {"notes": "tuned", "options": {f"o{n}": n for n in range(count)}})
    named = "; ".join(f"options.o{n} was unset and is now {n}" for n in range(6))
    assert f"since this run: {named}{ending}. Run" in release_faults(job)["stale-row"]


def cite(project, release, rows):
    table = project.write("table.csv", f"Model,System,Precision,Tokens/s/GPU,Model TFLOP/s/GPU\n{rows}")
    project("cite", table, "--source", "https://example.com/table", "--release", release)


def test_cited_rows_are_never_repeats_and_a_page_works_out_their_mfu(project):
    cite(project, "v1", "m,H100,BF16,1000,494.5\nm,H100,BF16,2000,\nm,Abacus,BF16,3000,100\n")
    page = unrendered_page(project)
    rows = [row for rows in tables(page).values() for row in rows]
    found = {row["Tokens / sec / GPU"].replace(",", ""): row.get("MFU", "n/a") for row in rows}
    assert found == {"1000": "50.0%", "2000": "n/a", "3000": "n/a"}
    assert "Peak for MFU: 989 TFLOP/s" in page


def test_a_measured_row_shows_its_stored_mfu_and_rl_is_kept_apart(project):
    project.recipes(job=JOB, rl=JOB | {"task": "grpo"})
    store(project, "v1", tflops_per_gpu=247.25)
    store(project, "v1", recipe="rl", tflops_per_gpu=100)
    page = unrendered_page(project)
    assert [row["MFU"] for rows in tables(page).values() for row in rows] == ["25.0%"]
    assert "Peak for MFU: 989 TFLOP/s" in page


def test_load_results_tells_measured_from_cited(job):
    store(job, "v1", 1, "--build", "rc1", loss=NAN, status=1)
    cite(job, "v2", "m,H100,BF16,1000,494.5\n")
    results = perfdocs.load_results(job.root)
    assert results[["kind", "status", "passing"]].values.tolist() == [
        ["measured", "diverged", False],
        ["cited", "ok", True],
    ]
    assert results.build.fillna("none").tolist() == ["rc1", "none"]
    assert [source.rpartition("/")[2] for source in results.source] == ["0.jsonl", "table"]


def test_a_run_without_a_figure_is_no_repeat_but_may_stand_alone(job):
    store(job, "v1", [9, 2, 1], "--accept", "too short")
    assert shown(job)[1] == ["Accepted, though the run is incomplete: too short"]
    store(job, "v1", 2)
    assert shown(job) == (["2.00"], [])


def test_a_row_carries_todays_notes_of_its_recipe(job):
    store(job, "v1")
    job.recipes(job=JOB | {"notes": "Tuned by hand."})
    assert shown(job) == (["1.00"], ["Tuned by hand."])


def test_a_run_that_fails_a_later_check_is_no_evidence_in_a_diff(job):
    run = store(job, "v1", 2)
    job.commit()
    job.recipes(job=JOB | {"checks": ["step_time_s < 1"]})
    evidence = job.json("diff", "HEAD")["evidence"]["job"]
    assert (evidence["before"]["id"], evidence["after"]) == (run, None)
