import gzip

import pytest

from support.runs import JOB, release_faults, shown, store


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
