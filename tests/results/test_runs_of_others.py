"""`import --credit`, `--keep` and `{file}` in `--source`."""

import hashlib
from html import unescape

import pytest
from markdown import markdown

from support.needs import shared, shared_cases
from support.plugins import configure
from support.sandbox import H100, as_flags, megatron_log, tables

STEPS = "step,step_time_s,loss,power,bluebird\n" + "".join(f"{n},2.{n},3.0,600,7\n" for n in range(1, 10))


def stored(project, run):
    return sorted(path.name for path in (project.root / run["path"]).iterdir())


def header(project, run):
    return set(project.read(f"{run['path']}/steps.csv").splitlines()[0].split(","))


def test_one_import_keeps_no_log_while_the_others_do(project):
    own, theirs = project.add_run("v1"), project.add_run("v1", "--keep", "none", seconds=2.0)
    assert stored(project, own) == ["log.gz", "run.json", "steps.csv"]
    assert stored(project, theirs) == ["run.json", "steps.csv"]


def test_figures_keeps_only_the_columns_of_figures_and_of_the_projects_metrics(project):
    configure(project, metrics={"watts": {"tag": "power"}})
    (run,) = project.json("import", project.write("a.csv", STEPS), "--release", "v1", "--keep", "figures")
    assert stored(project, run) == ["run.json", "steps.csv"]
    assert header(project, run) & {"step_time_s", "loss", "power", "bluebird"} == {
        "step_time_s",
        "loss",
        "power",
    }
    assert "600" in project.page()
    assert project.codes("check", status=0) == []


def test_a_run_of_a_recipe_keeps_every_column_for_its_checks(project):
    project.recipes(small={"trainer": "command", "command": ["true"], "model": "llama3-8b", "gpus": 1})
    flags = ("--release", "v1", "--recipe", "small", "--keep", "figures")
    (run,) = project.json("import", project.write("a.csv", STEPS), *flags)
    assert (stored(project, run), "bluebird" in header(project, run)) == (["run.json", "steps.csv"], True)


@pytest.mark.parametrize(("name", "case"), shared_cases("corpus/expected.json"))
def test_the_figures_of_real_logs_follow_from_the_few_columns(project, name, case):
    project("import", shared("corpus") / name, "--release", "v1", "--keep", "figures", status=None)
    assert len(list(project.root.glob("results/v1/*/*/steps.csv"))) >= len(case["runs"])
    assert "edited" not in project.codes("check", status=None)


def test_a_longer_log_keeps_its_credit_and_is_still_not_stored(project):
    log = megatron_log(steps=20)
    cut = "".join(log.splitlines(keepends=True)[:-4])
    flags = ("--credit", "Acme", "--keep", "figures", *as_flags(H100))
    project("import", project.write("a.log", cut), "--release", "v1", *flags, status=None)
    (run,) = project.json("import", project.write("a.log", log), "--release", "v1")
    assert (run["action"], stored(project, run)) == ("superseded", ["run.json", "steps.csv"])
    assert "Run by Acme." in project.page()


def test_other_flags_name_the_credit_that_they_drop(project):
    log = project.write("a.log", megatron_log())
    project("import", log, "--release", "v1", "--credit", "Acme", "--keep", "none")
    (run,) = project.json("import", log, "--release", "v1", "--build", "rc1")
    assert any("--credit Acme --keep none" in finding["message"] for finding in run["findings"])


def test_a_credit_is_text_on_the_row_and_its_evidence_and_parts_the_pages(project):
    configure(
        project, pages={name: {"select": {"credited": name == "theirs"}} for name in ("ours", "theirs")}
    )
    project.add_run("v1", gpus=8)
    run = project.add_run("v1", "--credit", "*Acme* Labs", gpus=16)
    for name, gpus in (("ours", "8"), ("theirs", "16")):
        assert [row["#-GPUs"] for row in tables(project.page(name))["H100 BF16"]] == [gpus]
    (evidence,) = project.root.glob(f"docs/performance/evidence/v1/*{run['id']}.md")
    for html in map(markdown, (project.page("theirs"), evidence.read_text())):
        assert "Run by *Acme* Labs." in unescape(html)


def test_the_lines_above_a_table_hold_for_all_of_its_rows(project):
    configure(project, pages={"training": {"value_labels": {"trainer": {"acme": "Acme Train"}}}})
    project.add_run("v1", "--set", "dataset=c4", "--set", "trainer=acme", gpus=8)
    assert "- Trainer: Acme Train\n- Dataset: c4\n" in project.page()
    project.add_run("v1", gpus=16)
    assert "- Dataset: c4; unknown for some rows\n" in project.page()


@pytest.mark.parametrize("credit", [" ", "two\nlines", "x" * 301])
def test_a_credit_is_one_line(project, credit):
    project("import", project.write("a.log", megatron_log()), "--release", "v1", "--credit", credit, status=2)
    assert not list(project.root.glob("results/*/*"))


def test_each_log_of_a_folder_links_to_its_own_file(project):
    logs = [project.write(f"runs/{n} gpus.log", megatron_log(gpus=n, seed=n)) for n in (8, 16)]
    project("import", "runs", "--release", "v1", "--source", "https://example.com/runs/{file}")
    project("render")
    pages = [path.read_text() for path in project.root.glob("docs/performance/evidence/v1/*.md")]
    for log in logs:
        (page,) = (page for page in pages if hashlib.sha256(log.read_bytes()).hexdigest() in page)
        assert f"https://example.com/runs/{log.name.replace(' ', '%20')}" in page


def test_a_trainer_that_is_only_read_has_its_own_name_on_a_page(project):
    project.add_run("v1", "--set", "trainer=hf-trainer")
    assert "- Trainer: Hugging Face Trainer\n" in project.page()
