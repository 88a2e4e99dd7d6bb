"""A sound file is never called broken, and a finished run is never told to run again."""

import json
import re
import sys

import pytest

from support.plugins import write_events
from support.runs import messages, parse, steps_log
from support.sandbox import megatron_log


@pytest.mark.parametrize(
    ("scalars", "option"),
    [
        ({"learning-rate": 2.5}, "--log-timers-to-tensorboard"),
        ({"reduced_train_loss": 2.5}, "TimingCallback"),
        ({"accuracy": 0.5}, "step_time_s"),
    ],
)
def test_events_without_a_time_name_the_option(nowhere, scalars, option):
    said = nowhere("parse", write_events(nowhere.root / "tb", scalars), status=2).err
    assert (option in said, "again" in said) == (True, False)


@pytest.mark.parametrize("size", [10, 100_000])
def test_json_lines_of_another_format_are_not_broken(nowhere, size):
    log = nowhere.write("log", (json.dumps({"text": "x" * size}) + "\n") * 3)
    assert "format is unknown" in nowhere("parse", log, status=2).err


def test_json_lines_may_open_with_a_long_line(nowhere):
    assert parse(nowhere, steps_log([2.0] * 8, {"gpus": 8, "notes": "x" * 100_000}))["step_time_s"] == 2


def test_json_that_is_broken_in_the_middle_is_called_so(nowhere):
    assert "broken" in nowhere("parse", nowhere.write("log", '{\n"a": ?,\n"b": 1\n}\n'), status=2).err


def test_a_console_that_finished_without_times_is_not_told_to_run_again(nowhere):
    run = parse(nowhere, re.sub(r"elapsed time[^|]*\||throughput[^|]*\|", "", megatron_log()), status=1)
    assert "log each step's time" in messages(run["findings"])["incomplete"]


def test_nor_is_a_job_whose_log_is_refused(project):
    entry = {"loss": 1.6, "learning_rate": 2e-05, "epoch": 0.5}
    project.recipes(job={"trainer": "command", "command": [sys.executable, "-c", f"print({entry})"]})
    done = project("run", "job", "--release", "v1", status=1)
    assert ("report_to" in done.err, "again" in done.out + done.err) == (True, False)
