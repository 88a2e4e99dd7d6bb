import bz2
import gzip
import json
import lzma
import os
import subprocess

import pytest
import zstandard
from tensorboardX import SummaryWriter

import perfdocs
from benchmarks import logs
from perfdocs.logs.scanner import Listener, Scanner
from support.sandbox import PERFDOCS, megatron_log

LOG = megatron_log(1.25)
ROWS = [(step, 9.5 if step < 3 else 1.25) for step in range(1, 11)]


def _figures(sandbox, content, name="log", status=0):
    (run,) = sandbox.json("parse", sandbox.write(name, content), status=status)
    return run["reports"], run["step_time_s"]


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        zstandard.compress,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-le"),
        lambda data: gzip.compress(data.decode().replace("\n", "\r\n").encode("utf-16")),
        lambda data: data.replace(b"|\n", b"|"),
        lambda data: data.replace(b" ", "\xa0".encode()),
    ],
)
def test_packing_changes_nothing(nowhere, pack):
    assert _figures(nowhere, pack(LOG.encode())) == (20, 1.25)


def test_standard_input(project):
    for command in (["parse"], ["import", "--release", "v1"]):
        arguments = [*PERFDOCS, *command, "-", "--format", "json"]
        done = subprocess.run(
            arguments, input=gzip.compress(LOG.encode()), capture_output=True, cwd=project.root
        )
        assert json.loads(done.stdout)[0]["step_time_s"] == 1.25


def test_a_large_log_is_read_whole_and_its_damage_is_reported(nowhere):
    packed = gzip.compress((logs.noise(100_000) * 70 + LOG).encode(), 1)
    assert _figures(nowhere, packed) == (20, 1.25)
    damaged = nowhere.write("damaged.gz", packed[:-8] + bytes(8))
    assert "The file is damaged (CRC check failed" in nowhere("parse", damaged, status=2).err


@pytest.mark.parametrize(
    "table",
    [
        "step;step_time_s\n" + "".join(f"{step};{str(time).replace('.', ',')}\n" for step, time in ROWS),
        "\ufeffBenchmark of May\n\nStep,Step_Time_S\r\n"
        + "".join(f"{step},{time}\r\n\r\n" for step, time in ROWS),
        "step\tstep_time_ms\n" + "".join(f"{step - 1}\t{time * 1000}\n" for step, time in ROWS),
        "".join(json.dumps({"step": step, "step_time_s": time}) + "\n" for step, time in ROWS),
        json.dumps({"timing/train/total_step_time": {step: str(time) for step, time in ROWS}}),
    ],
)
def test_hand_saved_tables(nowhere, table):
    assert _figures(nowhere, table) == (10, 1.25)


def test_an_ambiguous_number_is_refused(nowhere):
    table = "step;tokens_per_s_per_gpu\n" + "".join(f"{step};1,250\n" for step, _ in ROWS)
    assert (
        "decimal mark or a thousands separator"
        in nowhere("parse", nowhere.write("t.csv", table), status=2).err
    )


def test_an_extra_field_is_kept(nowhere):
    (run,) = perfdocs.read_log(
        nowhere.write("log", LOG.replace("loss scale:", "router entropy: 0.5 | loss scale:"))
    )
    assert run.steps["router entropy"].tolist() == [0.5] * 20
    assert run.steps[run.steps.in_window].step.tolist() == list(range(11, 21))


def test_a_renamed_field_warns_and_is_never_zero(nowhere):
    (run,) = nowhere.json(
        "parse", nowhere.write("log", LOG.replace("throughput per GPU (TFLOP/s/GPU)", "TFLOPs/dev"))
    )
    assert run["tflops_per_gpu"] is None
    assert [finding["code"] for finding in run["findings"]] == ["renamed-field"]


def test_requeued_launches_join_by_number_and_not_by_time(nowhere):
    for restart, (first, last) in {0: (1, 12), 2: (11, 22), 10: (21, 32)}.items():
        lines = [logs.report(step, 32, 9 if step == first else 1) for step in range(first, last + 1)]
        path = nowhere.write(f"exp/job/log-acct-x.job_77_{restart}.out", "".join(lines))
        os.utime(path, (1000 - restart, 1000 - restart))
    nowhere.write("exp/job/configs/ConfigContainer.yaml", {"model": {"seq_length": 8192}})
    nowhere.write("exp/job_sbatch.sh", "#SBATCH --nodes=2\n#SBATCH --gpus-per-node=8\n")
    (run,) = nowhere.json("parse", "exp")
    assert (run["reports"], run["step_time_s"], run["tokens_per_s_per_gpu"]) == (32, 1, 128 * 8192 / 16)


def _grpo_console(steps):
    block = (
        "{0} Step {1}/{2} {0}\n\nTraining Results:\n  • Loss: 0.0200\n\nTiming:\n  • Total step time: "
        "{3:.2f}s\n\n"
    )
    return "".join(block.format("=" * 25, step, steps, 40 + step) for step in range(1, steps + 1))


def test_a_step_in_several_files_counts_once(nowhere):
    for name in ("job/123-logs/ray-driver.log", "job/exp/run.log"):
        nowhere.write(name, _grpo_console(10))
    with SummaryWriter(nowhere.root / "job/exp/logs/exp_001/tensorboard") as writer:
        for step in range(1, 11):
            writer.add_scalar("timing/train/total_step_time", 40 + step, step)
            writer.add_scalar("train/token_mult_prob_error", 1.0, step)
    (run,) = perfdocs.read_log(nowhere.root / "job")
    assert (len(run.steps), run.figures["step_time_s"]) == (10, 48)
    assert run.steps["train/token_mult_prob_error"].tolist() == [1] * 10


def test_no_event_is_dropped_from_a_long_file(nowhere):
    with SummaryWriter(nowhere.root / "tb") as writer:
        for step in range(1, 12_001):
            writer.add_scalar("iteration-time", 0.5, step)
    assert nowhere.json("parse", "tb")[0]["reports"] == 12_000


def test_markers_beyond_one_search_all_arrive():
    seen = []

    class Many(Listener):
        def handlers(self):
            return {f"<{n}>": lambda text, line, n=n: seen.append((n, line)) for n in range(150)}

    Scanner([Many()]).scan([b"a <149>\nnoise\n<3> <70>\n"])
    assert seen == [(149, 1), (3, 3), (70, 3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "The file is empty"),
        (bytes(range(256)) * 9, "binary"),
        (b"Dear diary\n", "The format is unknown"),
        (b'{"a": {"1": 2', "cut off"),
    ],
)
def test_an_unreadable_file_gets_one_message_and_spoils_no_other(nowhere, content, cause):
    done = nowhere(
        "parse", nowhere.write("bad", content).name, nowhere.write("good", LOG), "--format", "json", status=2
    )
    assert [run["step_time_s"] for run in done.json] == [1.25]
    assert done.err.startswith("error: bad")
    assert (cause in done.err, done.err.count("\n")) == (True, 1)
