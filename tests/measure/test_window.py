import pytest

import perfdocs
from support.runs import SIZE, messages, parse, steps_log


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


def window_steps(sandbox, log, window=None):
    (run,) = perfdocs.read_log(sandbox.write("log", log), window=window)
    return run.steps.step[run.steps.in_window].tolist()


@pytest.mark.parametrize(
    ("window", "steps"),
    [
        ("later-half", [4, 5, 6, 11, 12, 13, 14]),
        ("5:8", [5, 6, 7, 8]),
        ("5:5", [5]),
        ("12:", [12, 13, 14]),
        (":3", [1, 2, 3]),
        ("last:1", [14]),
        (" LAST:9 ", list(range(6, 15))),
        ("last:99", list(range(1, 15))),
        ("skip:5", [6, 12, 13, 14]),
        ("skip:0", list(range(1, 15))),
    ],
)
def test_each_kind_of_window_takes_its_reports(nowhere, window, steps):
    assert window_steps(nowhere, launch(1, 6) + launch(7, 14), window) == steps


@pytest.mark.parametrize("window", ["9:8", "last:0", "last:", "skip:", ":", "5", "first:3", "3:4:5"])
def test_a_malformed_window_is_refused(nowhere, window):
    done = nowhere("parse", nowhere.write("log", launch(1, 6)), "--window", window, status=2)
    assert f"'{window}' is no window." in done.err


def test_a_launch_of_fewer_than_six_reports_adds_nothing(nowhere):
    assert window_steps(nowhere, launch(1, 6) + launch(7, 11)) == [4, 5, 6]


def test_a_resume_replaces_the_steps_that_it_repeats(nowhere):
    again = steps_log([2] * 6, SIZE, step=list(range(7, 13)))
    (run,) = perfdocs.read_log(nowhere.write("log", launch(1, 9) + again))
    assert run.steps.step_time_s.tolist() == [1, 2, 3, 4, 5, 6, *[2] * 6]
    assert run.steps.launch.tolist() == [1] * 6 + [2] * 6
    assert [run.steps[name].dtype.kind for name in ("step", "launch", "covers")] == ["i", "i", "i"]


def test_a_return_to_the_first_step_is_a_new_run(nowhere):
    runs = nowhere.json("parse", nowhere.write("log", launch(1, 6) + launch(1, 8)).name)
    assert [(run["reader"], run["step_time_s"]) for run in runs] == [("jsonl", 5), ("jsonl", 6.5)]
    assert all(run["source"].startswith("log") for run in runs)


def test_excluded_reports_drop_out_after_the_half_is_taken(nowhere):
    log = launch(1, 10, excluded=[1, 1, 1, 0, 0, 0, 0, 1, 0, 0])
    assert window_steps(nowhere, log) == [6, 7, 9, 10]
    assert parse(nowhere, log, "--window", "7:10")["step_time_s"] == pytest.approx(26 / 3)


@pytest.mark.parametrize(
    ("window", "warns"), [("2:6", True), ("3:6", False), ("8:14", True), ("9:14", False)]
)
def test_a_window_with_one_of_a_launchs_first_two_reports_warns(nowhere, window, warns):
    findings = parse(nowhere, launch(1, 6) + launch(7, 14), "--window", window)["findings"]
    warning = "The window holds one of a launch's first two reports, which include warm-up. Start it later."
    assert messages(findings).get("warm-up-in-window") == (warning if warns else None)
    assert {(one["severity"], one["file"]) for one in findings} == {("warning", "run.log")}
