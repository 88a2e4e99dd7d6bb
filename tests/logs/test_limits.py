"""Each runs in a process whose memory and processor time are capped, so that a missing limit kills it."""

import resource
import subprocess
import sys

import pytest
import zstandard

from perfdocs.util import limits
from support.other_logs import verl_console, verl_values
from support.sandbox import PERFDOCS, megatron_log, table_printer
from support.wandb_files import ended, printed, run_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (700 * limits.MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120,) * 2)


def _capped(project, *arguments):
    command = ["env", "OPENBLAS_NUM_THREADS=1", *PERFDOCS, *arguments]
    done = subprocess.run(command, cwd=project.root, preexec_fn=_cap, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def _zstd(piece, times):
    return zstandard.compress(piece * (64 * limits.MIB // len(piece))) * times


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)
CASES = {
    "line": ("log", lambda: _zstd(b"x", 30), "parse"),
    "decompressed size": ("log", lambda: _zstd(b"x" * 99 + b"\n", 1000), "parse"),
    "JSON size": ("log", lambda: zstandard.compress(b'{\n"a": [\n') + _zstd(b"1,\n", 3), "parse"),
    "JSON nesting": ("log", lambda: b'{"a":' * 100_000, "parse"),
    "W&B record": ("log", lambda: zstandard.compress(run_file(bytes(limits.JSON_BYTES + 1))), "parse"),
    "YAML aliases": ("recipes/a.yaml", lambda: LAUGHS, "lint"),
    "YAML nesting": ("recipes/a.yaml", lambda: "a: " + "[" * 100_000, "lint"),
    "YAML size": ("recipes/a.yaml", lambda: "# x\n" * 3_000_000, "lint"),
    "check length": ("recipes/a.yaml", lambda: {"a": {"checks": ["1 + " * 9999 + "1 < 2"]}}, "lint"),
    "check nesting": ("recipes/a.yaml", lambda: {"a": {"checks": ["-" * 200 + "1 < 2"]}}, "lint"),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_the_answer_is_a_refusal(project, case):
    name, content, command = CASES[case]
    project.write(name, content())
    status, text = _capped(project, command, *([name] if command == "parse" else []))
    assert status == (2 if command == "parse" else 1)
    assert f"error: {name}:" in text
    assert "limit" in text


def test_long_repetitive_lines_take_linear_time(project):
    pieces = [
        "iteration 1/ ",
        "step: 1 ",
        " ",
        "1",
        "1,",
        "a.",
        "Step Time : ",
        "• a: ",
        "token=",
        "[rank1]:",
        "\x1b[",
        "|",
    ]
    markers = "consumed samples step: Training epoch Error: • Step Time : "
    lines = [f"{markers}{piece * (200_000 // len(piece))}\n" for piece in pieces]
    project.write("log", "".join(lines) + megatron_log())
    status, text = _capped(project, "import", "log", "--release", "v1")
    assert (status, "1 added" in text) == (0, True)


@pytest.mark.parametrize(
    "opening", ["timing_s/step: 'actor_rollout_ref': { Training Progress", "{'epoch': %|", "OSError: "]
)
def test_so_they_do_in_the_later_scan_and_in_a_wandb_run(project, opening):
    pieces = ["step:1 - a/", " - a", "1", "a.", "a@", "a@a.", "{}", "{'a': ", "| ", " ", " nan"]
    text = "".join(f"{opening}{piece * (200_000 // len(piece))}\n" for piece in pieces) + verl_console(
        [verl_values()] * 8
    )
    for content in (text, run_file(printed(text), ended())):
        status, said = _capped(
            project, "import", project.write("log", content), "--release", f"v{len(content)}"
        )
        assert (status, "1 added" in said) == (0, True)


def test_running_out_of_memory_is_a_message(project):
    project.write("log", '{"a":[' + "[]," * 15 * limits.MIB + "[]]}")
    status, text = _capped(project, "parse", "log")
    assert (status, "error: log: perfdocs ran out of memory" in text) == (2, True)


def test_an_over_long_line_is_left_out_with_a_warning(project):
    first, *rest = megatron_log().splitlines(keepends=True)
    project.write("log", "".join([first, "." * (limits.LINE_BYTES + 1), "\n", *rest]))
    (run,) = project.json("parse", "log")
    assert (run["reports"], [finding["code"] for finding in run["findings"]]) == (20, ["long-line"])


@pytest.mark.parametrize("keep", ["full", "used"])
def test_a_job_that_printed_an_over_long_line_is_stored(project, keep):
    project.write("perfdocs.yml", f"logs: {keep}")
    command = table_printer(2.0, then=f"print('.' * {limits.LINE_BYTES + 1}, end='')")
    project.recipes(job={"trainer": "command", "command": command})
    (run,) = project.json("run", "job", "--release", "v1")
    (stored,) = project.root.glob("results/v1/job/*/log.gz")
    assert run["step_time_s"] == project.json("parse", stored)[0]["step_time_s"] == 2
