import pytest

from support.runs import SIZE, parse, steps_log


def launch(first, last, config=SIZE, **columns):
    """Each step takes as many seconds as its number."""
    steps = list(range(first, last + 1))
    return steps_log(steps, config, step=steps, **columns)


@pytest.mark.parametrize(("reports", "first"), [(6, 4), (7, 5), (8, 5), (9, 6)])
def test_the_later_half_rounds_down(nowhere, reports, first):
    run = parse(nowhere, launch(1, reports))
    assert run["window"] == {"first": first, "last": reports, "reports": reports - first + 1}
    assert run["step_time_s"] == (first + reports) / 2


def test_a_resume_continues_the_run_and_each_launch_gives_its_later_half(nowhere):
    run = parse(nowhere, launch(1, 6) + launch(7, 14))
    assert (run["reports"], run["window"]) == (14, {"first": 4, "last": 14, "reports": 7})
    assert run["step_time_s"] == pytest.approx((4 + 5 + 6 + 11 + 12 + 13 + 14) / 7)


@pytest.mark.parametrize("change", [{"gpus": 4}, {"global_batch_size": 16}, {"seq_length": 2000}])
def test_a_resume_with_another_configuration_is_a_new_run(nowhere, change):
    runs = nowhere.json("parse", nowhere.write("log", launch(1, 6) + launch(7, 14, SIZE | change)))
    assert [run["step_time_s"] for run in runs] == [5, 12.5]
    assert [run["tokens_per_s_per_gpu"] for run in runs] == pytest.approx([1000 / 5, 2000 / 12.5])
