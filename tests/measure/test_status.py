import pytest

from benchmarks import logs
from support.runs import NAN, SIZE, messages, parse, steps_log

SECONDS = [9, 5, 2, 1.01, 0.99, 1]
ADMIT = "Run it again, or admit it with --accept REASON."


def megatron(last, planned, interval=1):
    banner = logs.arguments(planned).replace(
        f"log_interval {'.' * 36} 1", f"log_interval {'.' * 36} {interval}"
    )
    steps = range(interval, last + 1, interval)
    return banner + "".join(logs.report(step, planned, 1 + step / 1000) for step in steps)


@pytest.mark.parametrize("column", ["loss", "grad_norm"])
def test_a_skipped_steps_nan_is_no_divergence(nowhere, column):
    values = {column: [3, NAN, 2, 2, 2, 2]}
    assert parse(nowhere, steps_log(SECONDS, skipped=[0, 1, 0, 0, 0, 0], **values))["status"] == "ok"
    elsewhere = steps_log(SECONDS, skipped=[1, 0, 0, 0, 0, 0], **values)
    assert parse(nowhere, elsewhere, status=1)["status"] == "diverged"


@pytest.mark.parametrize(("planned", "interval"), [(8, 1), (80, 10), (89, 10)])
def test_a_run_within_a_log_interval_of_its_plan_is_ok(nowhere, planned, interval):
    run = parse(nowhere, megatron(8 * interval, planned, interval))
    assert (run["status"], run["findings"]) == ("ok", [])


@pytest.mark.parametrize(("planned", "interval"), [(9, 1), (90, 10)])
def test_a_run_a_whole_log_interval_short_is_incomplete(nowhere, planned, interval):
    run = parse(nowhere, megatron(8 * interval, planned, interval), status=1)
    assert run["status"] == "incomplete"
    assert messages(run["findings"]) == {
        "incomplete": f"The run stopped at step {8 * interval} of {planned}. {ADMIT}"
    }


def test_a_window_of_three_reports_gives_a_figure_and_one_of_two_does_not(nowhere):
    enough = parse(nowhere, steps_log(SECONDS, SIZE), "--window", "last:3")
    assert (enough["status"], enough["step_time_s"]) == ("ok", pytest.approx(1))
    short = parse(nowhere, steps_log(SECONDS, SIZE), "--window", "last:2", status=1)
    assert (short["status"], short["step_time_s"], short["tokens_per_s_per_gpu"]) == (
        "incomplete",
        None,
        None,
    )
    assert messages(short["findings"]) == {
        "incomplete": "The window holds 2 of 6 reports, and a figure needs 3. Widen the window."
    }
