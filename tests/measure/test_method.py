import pytest

from benchmarks import logs
from perfdocs.measure.checks import run_check
from perfdocs.model.steps import from_records
from perfdocs.project.plugins import Plugins
from support.sandbox import megatron_log

RISING = logs.arguments(20) + "".join(logs.report(step, 20, step) for step in range(1, 21))


@pytest.mark.parametrize(
    ("flags", "first", "last", "seconds"),
    [
        ([], 11, 20, 15.5),
        (["--window", "5:8"], 5, 8, 6.5),
        (["--window", "last:3"], 18, 20, 19),
        (["--window", "skip:15"], 16, 20, 18),
    ],
)
def test_every_rate_follows_the_windows_step_time(nowhere, flags, first, last, seconds):
    (run,) = nowhere.json("parse", nowhere.write("log", RISING), *flags)
    assert (run["window"]["first"], run["window"]["last"], run["step_time_s"]) == (first, last, seconds)
    assert run["tokens_per_s_per_gpu"] == pytest.approx(128 * 4096 / 8 / seconds)
    assert run["tflops_per_gpu"] == pytest.approx(500 / seconds, rel=2e-3)


def test_the_median_passes_over_a_stall(nowhere):
    log = nowhere.write(
        "log", "".join(logs.report(step, 20, 50 if step == 15 else 2) for step in range(1, 21))
    )
    (run,) = nowhere.json("parse", log, "--statistic", "median")
    assert (run["step_time_s"], run["tflops_per_gpu"]) == (2, pytest.approx(250))


def test_warm_up_in_the_window_warns(nowhere):
    assert (
        "first two reports" in nowhere("parse", nowhere.write("log", megatron_log()), "--window", "2:9").err
    )


def test_set_wins_over_the_log_and_says_so(nowhere):
    (run,) = nowhere.json("parse", nowhere.write("log", megatron_log()), "--set", "gpus=16")
    assert (run["config"]["gpus"], run["tokens_per_s_per_gpu"]) == (16, 32768)
    assert [finding["code"] for finding in run["findings"]] == ["fact-conflict"]


def test_nothing_is_guessed_from_a_name(nowhere):
    (run,) = nowhere.json("parse", nowhere.write("llama3-8b-h100.log", megatron_log()))
    assert (run["config"]["model"], run["config"]["system"], run["mfu"]) == (None, None, None)


@pytest.mark.parametrize(
    "flags",
    [["--window", "9:3"], ["--set", "gpu=8"], ["--set", "gpus=x"], ["--set", "gpus"], ["--reader", "nope"]],
)
def test_bad_flags_are_usage_errors(nowhere, flags):
    assert nowhere("parse", nowhere.write("log", megatron_log()), *flags, status=2).err.startswith("error: ")


STEPS = from_records([{"step": n, "x": n, "loss": {1: 1, 2: float("nan")}.get(n, 3)} for n in range(1, 11)])


@pytest.mark.parametrize(
    "expression",
    [
        'mean(data["x"]) == 5.5',
        'mean(data["x"], 2) == 6',
        'mean(data["x"], 2, 5) == 3',
        'mean(data["x"], -6, -1) == 7',
        'mean(data["x"], -5) == 8',
        'mean(data["x"], ignore_top_p=0.05) == 5',
        "median(data['x']) == 5.5",
        'ratio_above(data["x"], 8) == 0.3',
        'abs(data["x"]["1"] - max(data["x"])) / len(data["x"]) == 0.9',
        '"10" in data["x"]',
        'data["train/loss"]["10"] <= 3',
        'data["mfu"] > 0.3',
    ],
)
def test_checks_mean_what_they_do_in_nemo_rl(expression):
    assert run_check(expression, STEPS, {}, {"mfu": 0.4}, Plugins())["passed"]


@pytest.mark.parametrize(
    "expression",
    [
        'mean(data["x"]) < 5',
        'max(data["loss"]) < 9',
        'mean(data["absent"]) < 1',
        'mean(data["x"], 20) < 99',
        'data["x"]["11"] < 99',
        'data["mfu"] < 1',
        "1 / 0 < 2",
        "__import__('os').getpid() > 0",
        "data.__class__ != 0",
    ],
)
def test_nan_missing_data_and_code_all_fail(expression):
    assert not run_check(expression, STEPS, {}, {"mfu": None}, Plugins())["passed"]
