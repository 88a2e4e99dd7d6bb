import gzip
import json
import re
import subprocess

import pytest

import perfdocs
from support.needs import shared
from support.plugins import acme_log, add_plugins, configure, plugin, reader, write_events
from support.runs import parse, steps_log
from support.sandbox import H100, as_flags, megatron_log, table_printer

SPY = """
def read_line(self, line):
    print("saw", repr(line))
    return dict(re.findall(r"(\\w+)=(\\S+)", line))
"""
GREEDY = """
markers = ()
count = 0
def read_line(self, line):
    self.count += 1
    return {"step": self.count, "ms": 1}
"""
SILENT = "def read_line(self, line): return None"
CLAIMED = ("step_time_s", "iteration-time", "elapsed time per iteration (ms)", "tps", "lm loss")
# None of these finds a report.
NEIGHBOURS = {
    "overlapping markers": reader(
        "markers = ('ACME', 'CME st', 'ACME step=', 'iteration', 'step:')", SILENT, name="a"
    ),
    "hundreds of markers": reader("markers = (*(f'={n}' for n in range(600)), 'ACME ')", SILENT, name="a"),
    "crashing read_line": reader("markers = ()\ndef read_line(self, line): 1 / 0", name="a"),
    "exiting read_line": reader("markers = ()\ndef read_line(self, line): sys.exit(0)", name="a"),
    "crashing may_read": reader("def may_read(self, head): 1 / 0", name="a"),
    "crashing constructor": reader("def __init__(self): 1 / 0", name="a"),
    "malformed tags": reader("tags = 3", SILENT, name="a"),
    "malformed markers": reader("markers = (b'ACME', '')\ntags = {}", name="a"),
    "broken import": "import absent_module",
    "exit on import": "sys.exit(1)",
}
INTRUDERS = NEIGHBOURS | {
    "greedy": reader(GREEDY, name="a"),
    "a built-in name": reader(GREEDY, name="megatron"),
    "the built-in tags": reader(f"tags = dict.fromkeys({CLAIMED}, ('step_time_s', 7))", name="a"),
}
NEIGHBOURS = {name: source.replace('"ms"', '"other_ms"') for name, source in NEIGHBOURS.items()}


@pytest.fixture
def acme(project):
    add_plugins(project, ours=reader())
    return project


def lines_seen(project, log, *members):
    add_plugins(project, ours=reader(SPY, *members))
    err = project("parse", project.write("run.log", log)).err
    return [line.removeprefix("saw ") for line in err.splitlines() if line.startswith("saw ")]


def failure(project, *members):
    add_plugins(project, ours=reader(*members))
    return project("parse", project.write("run.log", acme_log()), status=2).err


def test_a_reader_is_found_by_content_and_its_text_becomes_numbers(acme):
    run = parse(acme, acme_log())
    assert (run["reader"], run["status"], run["reports"]) == ("acme", "ok", 10)
    assert (run["step_time_s"], run["loss"], run["config"]["gpus"]) == (0.5, 2.5, 8)


def test_only_a_line_with_a_marker_reaches_read_line(project):
    seen = lines_seen(project, "other\nabc\nxa.cx\n" + acme_log(), "markers = ('ACME ', 'a.c')")
    assert set(seen) == {repr(line) for line in ["xa.cx", *acme_log().splitlines()]}


def test_without_markers_every_line_does(project):
    add_plugins(project, ours=plugin("Reader", "acme", SPY))
    done = project("parse", project.write("run.log", "other\n" + acme_log(fields="step_time_s=2")))
    assert "saw 'other'" in done.err


@pytest.mark.parametrize("dressed", ["\x1b[31m{}\x1b[0m\n", "[rank0]:{}\n", " 0: {}\n", "{}\r\n"])
def test_a_line_has_no_colours_rank_prefix_or_line_end(project, dressed):
    lines = acme_log().splitlines()
    assert set(lines_seen(project, "".join(map(dressed.format, lines)))) == set(map(repr, lines))


def test_each_file_gets_a_new_instance(project):
    counting = "count = 0\ndef read_line(self, line):\n self.count += 1\n return dict(step=self.count, ms=5)"
    add_plugins(project, ours=reader(counting))
    logs = [project.write(f"{n}.log", "ACME step\n" * 10) for n in range(12)]
    assert [run["window"]["last"] for run in project.json("parse", *logs)] == [10] * 12


def test_may_read_gets_the_first_64_kib_as_text(project):
    add_plugins(project, ours=reader("def may_read(self, head): print(type(head), len(head)); return True"))
    done = project("parse", project.write("run.log", "noise\n" * 20_000 + acme_log()))
    assert "<class 'str'> 65536" in done.err


def test_may_read_saves_the_pass(project):
    err = failure(project, SPY, "def may_read(self, head): return False")
    assert "The format is unknown" in err
    assert "saw " not in err


def test_facts_get_the_gathered_settings_and_bad_ones_are_left_out(project):
    facts = """
    def facts(self, settings):
        tp = settings["split"]
        return {"gpus": settings["cards"], "parallel.tp": tp, "seq_length": "long", "colour": "red"}
    """
    add_plugins(project, ours=reader(facts))
    config = parse(project, "ACME cards=4\n" + acme_log(banner="split=2"))["config"]
    assert (config["gpus"], config["parallel"]["tp"], config["seq_length"]) == (4, 2, None)
    assert "colour" not in config


@pytest.mark.parametrize(("first", "last"), [(0, 10), (1, 10), (100, 109)])
def test_only_a_count_from_0_is_shifted_by_default(acme, first, last):
    assert parse(acme, acme_log(range(first, first + 10)))["window"]["last"] == last


def test_step_shift_gets_the_first_and_last_step_and_the_facts(project):
    shift = "def step_shift(self, first, last, facts): return 1000 * facts['gpus'] + 10 * first + last"
    add_plugins(project, ours=reader(shift))
    assert parse(project, acme_log())["window"]["last"] == 8020 + 10


@pytest.mark.parametrize(
    ("fields", "figure", "value"),
    [
        ("step_time_s=2", "step_time_s", 2),
        ("step_time_ms=2000", "step_time_s", 2),
        ("tokens_per_s_per_gpu=7", "tokens_per_s_per_gpu", 7),
        ("tflops_per_gpu=7", "tflops_per_gpu", 7),
        ("ms=1 reward=3", "reward", 3),
        ("ms=1 peak_memory_gib=3", "peak_memory_gib", 3),
    ],
)
def test_a_report_may_use_column_names(acme, fields, figure, value):
    assert parse(acme, acme_log(fields=fields))[figure] == pytest.approx(value)


def test_a_tag_may_name_the_column_of_milliseconds(project):
    add_plugins(project, ours=reader("tags = {'ms': 'step_time_ms'}"))
    assert parse(project, acme_log())["step_time_s"] == 0.5


def test_an_excluded_report_stays_out_of_the_window(acme):
    log = acme_log().replace("step=10 ms=500", "step=10 ms=9000 excluded=1")
    assert parse(acme, log)["step_time_s"] == 0.5


def test_a_skipped_step_does_not_diverge(acme):
    log = acme_log().replace("step=2 ms=500 loss=2.5", "step=2 ms=500 loss=nan skipped=1")
    assert parse(acme, log)["status"] == "ok"
    assert parse(acme, log.replace(" skipped=1", ""), status=1)["status"] == "diverged"


def test_a_report_needs_a_time_or_a_rate(acme):
    assert parse(acme, acme_log() + "ACME step=11 loss=2\n")["reports"] == 10


def test_an_untimed_line_does_not_erase_its_steps_report(acme):
    log = acme_log().replace("step=8 ms=500 loss=2.5\n", "step=8 ms=1000\nACME step=8 eval_loss=2\n")
    run = parse(acme, log)
    assert (run["reports"], run["step_time_s"]) == (10, pytest.approx(0.6))


def test_other_numbers_are_kept_for_checks(acme):
    acme.recipes(job=H100 | {"checks": ['max(data["heat"]) < 80']})
    for heat, status in [(70, 0), (90, 1)]:
        log = acme.write(f"{heat}.log", acme_log(fields=f"ms=500 heat={heat}"))
        (run,) = acme.json("import", log, "--release", "v1", "--recipe", "job", status=status)
        assert ",heat" in acme.read(f"results/v1/job/{run['id']}/steps.csv")


def test_settings_after_a_report_begin_a_launch(acme):
    resumed = acme_log(fields="ms=500") + acme_log(range(11, 21), fields="ms=1000")
    run = parse(acme, resumed)
    assert (run["window"], run["step_time_s"]) == ({"first": 6, "last": 20, "reports": 10}, 0.75)
    other = acme.write("other.log", acme_log() + acme_log(range(11, 21), banner="gpus=4"))
    assert [run["config"]["gpus"] for run in acme.json("parse", other)] == [8, 4]


def test_ranks_are_one_report_with_the_last_ranks_values(acme):
    run = parse(acme, "".join(f"0: ACME step={n} ms=1\n1: ACME step={n} ms=500\n" for n in range(1, 11)))
    assert (run["reports"], run["step_time_s"]) == (10, 0.5)


@pytest.mark.parametrize(
    "log", [acme_log(banner="steps=20"), acme_log() + "torch.OutOfMemoryError: CUDA out of memory.\n"]
)
def test_a_log_that_ends_early_or_in_an_error_is_incomplete(acme, log):
    assert parse(acme, log, status=1)["status"] == "incomplete"


def test_the_last_word_of_an_unended_line_is_left_out(acme):
    run = parse(acme, acme_log(fields="ms=500 loss=25").removesuffix("5\n"))
    assert (run["reports"], run["loss"]) == (10, 25)


@pytest.mark.parametrize("log", [gzip.compress(acme_log().encode()), acme_log().encode("utf-16")], ids="zu")
def test_compression_and_encoding_change_nothing(acme, log):
    assert parse(acme, log) == parse(acme, acme_log())


def test_compressed_standard_input_reaches_a_later_reader(project):
    add_plugins(project, first=reader(SILENT, name="a"), ours=reader())
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": False}
    process = project.start("parse", "-", "--format", "json", **pipes)
    (run,) = json.loads(process.communicate(gzip.compress(acme_log().encode()))[0])
    assert (run["reader"], run["step_time_s"]) == ("acme", 0.5)


def test_a_large_log_is_stored_as_the_lines_that_were_used(acme):
    log = acme.write("big.log", acme_log().replace("ACME step=5", ("x" * 99 + "\n") * 90_000 + "ACME step=5"))
    acme("import", log, "--release", "v1", *as_flags(H100))
    (stored,) = acme.root.glob("results/v1/*/*/log.gz")
    assert len(gzip.decompress(stored.read_bytes())) < 2000
    assert parse(acme, stored.read_bytes()) == parse(acme, acme_log())


def test_run_and_read_log_use_the_projects_reader(acme, monkeypatch):
    command = [*table_printer()[:2], f"print({acme_log()!r})"]
    acme.recipes(job={"trainer": "command", "command": command})
    assert acme.json("run", "job", "--release", "v1")[0]["step_time_s"] == 0.5
    monkeypatch.chdir(acme.root)
    assert perfdocs.read_log(acme.write("run.log", acme_log()))[0].reader == "acme"


def test_check_warns_when_the_reader_now_disagrees(acme):
    acme("import", acme.write("run.log", acme_log()), "--release", "v1", *as_flags(H100))
    acme("render")
    assert acme.json("check") == []
    acme.edit("ours.py", "0.001", "0.0025")
    assert [finding["severity"] for finding in acme.json("check")] == ["warning"]


def test_importing_again_with_a_mended_reader_stores_the_new_figure(acme):
    command = ("import", acme.write("run.log", acme_log()), "--release", "v1", *as_flags(H100))
    acme(*command)
    acme.edit("ours.py", "0.001", "0.0025")
    assert parse(acme, acme_log())["step_time_s"] == 1.25
    acme(*command)
    results = perfdocs.load_results(acme.root)
    assert results[results.shown].step_time_s.tolist() == [1.25]


def test_tags_alone_serve_json_lines(project):
    add_plugins(project, ours=plugin("Reader", "acme", "tags = {'ms': ('step_time_s', 0.001), 'l': 'loss'}"))
    run = parse(project, steps_log(ms=[500] * 10, l=2))
    assert (run["reader"], run["step_time_s"], run["loss"]) == ("acme", 0.5, 2)


def test_tags_alone_serve_tensorboard_and_texts_are_its_settings(project):
    add_plugins(project, ours=plugin("Reader", "acme", "tags = {'ms': ('step_time_s', 0.001)}"))
    (run,) = project.json("parse", write_events(project.root / "tb", {"ms": 500}, texts={"gpus": 4}))
    assert (run["step_time_s"], run["config"]["gpus"]) == (0.5, 4)


def test_a_container_goes_to_the_reader_with_a_tag_for_its_time(project):
    add_plugins(project, first=plugin("Reader", "a", "tags = {'l': 'loss'}"), ours=reader())
    lines = project.write("run.jsonl", steps_log(ms=[500] * 10, l=2))
    runs = project.json("parse", lines, write_events(project.root / "tb", {"ms": 500, "l": 2}))
    assert [(run["step_time_s"], run["loss"]) for run in runs] == [(0.5, None)] * 2


@pytest.fixture
def built_in_logs(project):
    titan = "[titan] 2026-01-01 10:00:00,000 - root - INFO - step: {}  loss:  2.5  memory: 1.00GiB(1.00%)  "
    titan += "tps: 9,000  tflops: 400.00  mfu: 40.00%\n"
    return [
        project.write("megatron.log", megatron_log()),
        project.write("titan.log", "".join(map(titan.format, range(1, 11)))),
        project.write("late.log", "noise\n" * 20_000 + megatron_log()),
        project.write("steps.jsonl", steps_log([1.0] * 10)),
        project.write("steps.csv", "step,step_time_s\n" + "".join(f"{n},1\n" for n in range(1, 11))),
        write_events(project.root / "tb", {"iteration-time": 1, "lm loss": 2}),
    ]


@pytest.mark.parametrize("intruder", INTRUDERS)
def test_no_added_reader_changes_a_log_that_a_built_in_one_understands(project, built_in_logs, intruder):
    before = project("parse", *built_in_logs, "--format", "json")
    assert [run["reader"] for run in before.json[:2]] == ["megatron", "torchtitan"]
    add_plugins(project, theirs=INTRUDERS[intruder])
    assert project("parse", *built_in_logs, "--format", "json") == before


def test_an_added_reader_is_not_even_imported_for_those(project, built_in_logs):
    add_plugins(project, theirs="print('imported')\n" + reader())
    assert [log.name for log in built_in_logs if "imported" in project("parse", log).err] == []


def test_a_greedy_reader_changes_no_real_log(project):
    logs = [shared(f"corpus/{name}") for name in ("megatron", "torchtitan", "tensorboard")]
    before = project.json("parse", *logs, status=None)
    add_plugins(project, theirs=INTRUDERS["greedy"])
    after = project.json("parse", *logs, status=None)
    read = [run for run in before if run["reports"]]
    assert read
    assert [run["source"] for run in read if run not in after] == []


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_a_reader_that_finds_nothing_changes_no_other_plug_ins_log(acme, neighbour):
    logs = [
        acme.write("run.log", acme_log()),
        acme.write("run.jsonl", steps_log(ms=[500] * 10)),
        write_events(acme.root / "tb", {"ms": 500}),
    ]
    before = acme.json("parse", *logs)
    add_plugins(acme, a=NEIGHBOURS[neighbour], ours=reader())
    assert acme.json("parse", *logs) == before


def test_the_first_reader_that_finds_a_report_has_the_file_unless_one_is_named(project):
    add_plugins(project, a=reader(GREEDY, name="a"), ours=reader())
    assert parse(project, acme_log())["reader"] == "a"
    assert parse(project, acme_log(), "--reader", "acme")["step_time_s"] == 0.5


def test_naming_a_reader_skips_the_built_in_ones(acme):
    mixed = megatron_log() + acme_log()
    assert parse(acme, mixed)["reader"] == "megatron"
    assert parse(acme, mixed, "--reader", "acme")["step_time_s"] == 0.5
    assert "Did you mean 'acme'?" in acme("parse", "run.log", "--reader", "acne", status=2).err


@pytest.mark.parametrize("method", ["may_read", "read_line", "facts", "step_shift"])
def test_a_failure_is_one_message_with_the_line_that_failed(project, method):
    (message,) = failure(project, f"def {method}(self, *_): 1 / 0").splitlines()
    line = len(project.read("ours.py").splitlines())
    assert f"reader.acme failed at ours.py:{line}, with ZeroDivisionError" in message


@pytest.mark.parametrize("method", ["read_line", "facts", "step_shift"])
def test_a_wrong_return_type_names_the_method(project, method):
    message = failure(project, f"def {method}(self, *_): return 'text'").split("The plug-in")[1]
    # A file of perfdocs's own may be named like the method.
    assert method in re.sub(r"\w+\.py", "", message)


@pytest.mark.parametrize("member", ["markers", "tags"])
def test_a_malformed_member_is_named(project, member):
    assert member in failure(project, f"{member} = 3").split("The plug-in")[1]


def test_the_readers_that_were_tried_include_the_added_one(project):
    assert "acme" in failure(project, "markers = ('ACNE ',)")


def test_a_reader_may_refuse_in_its_own_words(project):
    err = failure(project, "def read_line(self, line): raise perfdocs.PerfdocsError('Too old. Upgrade.')")
    assert "Too old. Upgrade." in err
    assert "failed at" not in err


def test_results_outlive_their_reader(acme):
    acme("import", acme.write("run.log", acme_log()), "--release", "v1", *as_flags(H100))
    acme("render")
    configure(acme, plugins=[])
    assert acme.json("check") == []
    assert perfdocs.load_results(acme.root).step_time_s.tolist() == [0.5]
