import pytest
from pytest import approx

from support.runs import compared, store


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
