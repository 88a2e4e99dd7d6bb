"""Secrets by every way in, looked for in all that is stored, rendered or printed."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from support.plugins import configure, write_events
from support.runs import JOB, record, release_faults, steps_log, store, warmed
from support.sandbox import megatron_log, table_printer, tree_bytes
from support.secrets import FORMS, SECRET, kept_in


@pytest.fixture
def project(project, monkeypatch):
    # A secret that an earlier test's recipe held would be known by its value.
    monkeypatch.setattr("perfdocs.util.secrets.scrubber._remembered", set())
    configure(project, logs="full")
    return project


def published(project):
    project("render")
    return kept_in(project, "results", "docs")


def test_a_log_is_kept_without_its_secrets(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "only-known-by-value")
    lines = "\n".join([*FORMS.values(), "hello only-known-by-value", megatron_log()])
    (run,) = project.json("import", project.write("a.log", lines), "--release", "v1")
    text = published(project)
    assert (run["step_time_s"], "hello [redacted]" in text, SECRET in text) == (1, True, False)


@pytest.mark.parametrize(
    "flags",
    [
        ("--set", f"command=train --api-key {SECRET}"),
        ("--build", f"https://me:{SECRET}@example.com/image"),
        ("--source", f"https://example.com/a.log?sig={SECRET}"),
        ("--accept", f"Rerun with HF_TOKEN={SECRET}"),
    ],
)
def test_a_flag_of_import_is_kept_without_its_secret(project, flags):
    log = project.write("a.log", megatron_log() + "CUDA out of memory\n")
    done = project("import", log, "--release", "v1", *flags, "--format", "json")
    assert SECRET not in published(project) + done.out + done.err


def test_a_note_is_shown_without_its_secret(project):
    run = store(project, "v1", recipe=None, config=JOB)
    project.write("results/v1/notes.yml", {run: {"note": f"Data at https://example.com/d?sig={SECRET}"}})
    assert "Data at" in project.page()
    assert SECRET not in kept_in(project, "docs")


def test_a_cited_address_is_kept_without_its_token(project):
    table = project.write("t.md", "| Model | System | Tokens/sec/GPU |\n|--|--|--|\n| Ours | H100 | 1581 |\n")
    project("cite", table, "--release", "v1", "--source", f"https://example.com/t.md?token={SECRET}")
    text = published(project)
    assert ("https://example.com/t.md" in text, SECRET in text) == (True, False)


def test_the_text_in_an_event_file_is_kept_without_its_secret(project):
    texts = {"wandb_api_key": SECRET, "world_size": 8}
    events = write_events(project.root / "tb", {"iteration-time": 2.0, "lm loss": 3.0}, texts=texts)
    project("import", events, "--release", "v1")
    (log,) = project.root.glob("results/v1/*/*/log.gz")
    (run,) = project.json("parse", log)
    assert (run["step_time_s"], run["config"]["gpus"], run["findings"]) == (2, 8, [])
    assert SECRET not in published(project)


@pytest.mark.parametrize("name", ["WANDB_API_KEY", "OPENAI_KEY"])
def test_a_recipes_secret_reaches_the_job_and_nothing_else(project, name):
    command = table_printer(then=f"print('#', os.environ['{name}'])")
    project.recipes(job={"trainer": "command", "command": command, "env": {name: SECRET}})
    shown = project("recipes", "job").out + project("run", "job", "--release", "v1", "--dry-run").out
    project("run", "job", "--release", "v1")
    text = published(project)
    assert ("# [redacted]" in text, SECRET in text + shown) == (True, False)


def test_a_recipes_command_options_and_notes_are_kept_without_their_secrets(project):
    fields = {
        "command": [*table_printer(), "--hf-token", SECRET],
        "options": {"judge_api_key": SECRET},
        "notes": f"See https://me:{SECRET}@example.com/wiki",
    }
    project.recipes(job={"trainer": "command", **fields})
    commands = [("recipes", "job"), ("run", "job", "--release", "v1", "--dry-run")]
    commands += [("run", "job", "--release", "v1"), ("jobs",), ("check",)]
    printed = [project(*command, status=None) for command in commands]
    text = published(project) + "".join(done.out + done.err for done in printed)
    assert ("--hf-token" in text, SECRET in text) == (True, False)


def test_a_harmless_name_and_build_are_kept(project):
    flags = ("--name", "mask-token-ablation", "--build", "example.com/team/token:26.08-rc1")
    stored = record(project, store(project, "v1", 1, *flags, recipe=None, config=JOB))
    assert (stored["name"], stored["build"]) == flags[1::2]


def test_a_field_named_like_a_token_leaves_the_log_as_it_was(project):
    log = project.write("a.log", steps_log(warmed(2, 2, 2), JOB, **{"ms/token": 0.15}))
    project("import", log, "--release", "v1")
    (stored,) = project.root.glob("results/v1/*/*/log.gz")
    assert gzip.decompress(stored.read_bytes()) == log.read_bytes()


@pytest.mark.parametrize(
    ("before", "after", "is_stale"),
    [
        ("options: {max_token: 128}", "options: {max_token: 8192}", True),
        ("options: {eos_token: <|end|>}", "options: {eos_token: <|stop|>}", True),
        ("options: {sort_key: length}", "options: {sort_key: source}", True),
        (f"env: {{HF_TOKEN: {SECRET}}}", f"env: {{HF_TOKEN: {SECRET[::-1]}}}", False),
        (f"env: {{HF_TOKEN: {SECRET}}}", "env: {}", False),
        (f"env: {{ARGS: --api-key {SECRET} -n 1}}", f"env: {{ARGS: --api-key {SECRET[::-1]} -n 1}}", False),
        (f"env: {{ARGS: --api-key {SECRET} -n 1}}", f"env: {{ARGS: --api-key {SECRET} -n 2}}", True),
        ("options: {dropout: 0.1}", "options: {dropout: 0.10}", False),
        ("options: {betas: [0.9, 1]}", "options: {betas: [0.90, 1.0]}", False),
        ("options: {dropout: 0.1}", "options: {dropout: 0.11}", True),
        ("options: {cuda_version: 12.1}", "options: {cuda_version: 12.10}", True),
    ],
    ids=lambda value: str(value).replace(SECRET, "one").replace(SECRET[::-1], "other"),
)
def test_only_a_real_change_makes_a_result_stale(project, before, after, is_stale):
    project.write("recipes/own.yaml", f"job:\n  model: llama3-8b\n  {before}\n")
    store(project, "v1")
    project.edit("recipes/own.yaml", before, after)
    project("render")
    assert list(release_faults(project)) == ["stale-row"] * is_stale


def test_a_secret_in_a_record_of_format_1_is_not_shown_and_the_record_stays(nowhere):
    shutil.copytree(Path(__file__).parents[1] / "formats/1", nowhere.root, dirs_exist_ok=True)
    path = nowhere.root / "results/v1/launched/0cd61fad3726/run.json"
    stored = json.loads(path.read_text())
    stored["recipe"]["fields"]["env.OPENAI_KEY"] = SECRET
    stored["provenance"]["command"] += f" # {SECRET}"
    path.write_text(json.dumps(stored))
    before = tree_bytes(nowhere.root / "results")
    assert "stale" not in nowhere.page("sample")
    text = kept_in(nowhere, "docs")
    assert ("env.OPENAI_KEY" in text, SECRET in text) == (True, False)
    assert tree_bytes(nowhere.root / "results") == before


@pytest.mark.parametrize("known_by", ["shell", "recipe"])
def test_a_value_that_became_known_as_a_secret_later_is_not_published(project, monkeypatch, known_by):
    value = f"bluebird77{known_by}"
    project.write("perfdocs.yml", {"logs": "full", "pages": {"all": {"columns": ["model", "setting.mode"]}}})
    project.recipes(job={"model": "llama3-8b", "notes": f"Ran with {value}."})
    settings = f"  mode ...... {value}\n  wandb_exp_name ...... {value}\n  seq_length"
    log = project.write("run.log", megatron_log().replace("  seq_length", settings, 1) + f"hello {value}\n")
    for release in ("v1", "v2", "v3"):
        flags = ("--recipe", "job", "--label", f"who={value}", "--build", value)
        project("import", log, "--release", release, *flags)
        if release == "v1":
            project.recipes(job={"model": "llama3-8b", "notes": f"Really {value}."})
            project("release", "v1")
    assert value in project.page("archive/all/v1")
    if known_by == "shell":
        monkeypatch.setenv("OUR_PASSWORD", value)
    else:
        project.write("recipes/other.yaml", {"other": {"model": "m", "env": {"OUR_PASSWORD": value}}})
    project("render")
    for name, data in tree_bytes(project.root / "docs").items():
        assert value.encode() not in (gzip.decompress(data) if name.endswith(".gz") else data), name
    assert project.json("check") == []


def test_the_texts_of_the_settings_are_shown_without_their_secrets(project):
    address = f"https://me:{SECRET}@example.com/data"
    text = f"Data at {address}"
    page = {
        "title": text,
        "intro": f"{text} and only-known-by-value",
        "headings": {"platform": text},
        "column_labels": {"gpus": text},
        "value_labels": {"precision": {"bf16": text}},
        "links": {"model": {"llama3-8b": address}},
        "setup": [{"label": text, "text": text, "link": address}],
    }
    configure(
        project,
        pages={"training": page},
        release={"waivers": {"job": text}},
        harmless={"env.COLOUR": text},
        systems={"h100": {"label": text}},
        models={"llama3-8b": {"label": text}},
        metrics={"power": {"label": text, "unit": text, "meaning": text}},
        clusters={"ours": {"env": {"MY_API_KEY": "only-known-by-value"}}},
    )
    project.recipes(job=JOB | {"env": {"COLOUR": "red"}})
    store(project, "v1", power=300)
    project.recipes(job=JOB | {"env": {"COLOUR": "blue"}})
    project("build")
    shown = kept_in(project, "docs", "site")
    assert ("Data at" in shown, SECRET in shown, "only-known-by-value" in shown) == (True, False, False)


@pytest.mark.parametrize("keep", ["full", "used"])
def test_no_log_is_kept_with_an_e_mail_address(project, keep):
    configure(project, logs=keep)
    address = "some.one@example.com"
    console = f"Logged in as {address}\n{megatron_log()}ValueError: {address} may not write here\n"
    project.write("in/wandb/run-20260102_100000-bb/files/output.log", console)
    table = steps_log(warmed(1, 1, 1), JOB, {"owner": address}, by=f"Run by\n{address}")
    project.write("in/steps.jsonl", table)
    write_events(project.root / "in/a/b", {"iteration-time": 2.0, "lm loss": 3.0}, texts={"owner": address})
    runs = project.json("import", "in", "--release", "v1")
    assert (len(runs), "some.one" in kept_in(project, "results")) == (3, False)
    for run in runs:
        assert project.json("parse", f"{run['path']}/log.gz")[0]["step_time_s"] == run["step_time_s"]
