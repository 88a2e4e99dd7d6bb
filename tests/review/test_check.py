import shutil
import subprocess
import sys

import pytest

from perfdocs.importing import rereading
from support.sandbox import H100, table_printer, tree_bytes

JOB = {"trainer": "command", "command": table_printer(), "gpus": 8}


@pytest.fixture
def run(project):
    stored = project.add_run("v1")
    assert project.json("check", "--release", "v1") == []
    return stored


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("run.json", '"step_time_s": 1.0', '"step_time_s": 0.9'),
        ("run.json", '"first": 11', '"first": 12'),
        ("run.json", '"system": "h100"', '"system": "gb200"'),
        ("steps.csv", "\n20,", "\n21,"),
    ],
)
def test_a_hand_edit_fails(project, run, file, old, new):
    project.edit(f"{run['path']}/{file}", old, new)
    assert set(project.codes("check")) == {"edited"}


def test_a_missing_file_fails(project, run):
    (project.root / run["path"] / "log.gz").unlink()
    assert project.codes("check") == ["missing-file"]


def test_an_edited_cited_row_fails(project):
    page = project.write("p.csv", "model,Tokens/s/GPU\nm,1581\n")
    (cited,) = project.json("cite", page, "--source", "https://example.com/p", "--release", "v1")
    project.edit(cited["file"], "1581", "1681")
    assert project.codes("check") == ["edited"]


def test_a_newer_reader_that_disagrees_only_warns(project, run, monkeypatch):
    def slower_reader(*arguments):
        runs = read_job(*arguments)
        runs[0].rows["step_time_s"] = runs[0].rows["step_time_s"] * 2
        return runs

    read_job = rereading.read_job
    monkeypatch.setattr(rereading, "__version__", "99.0")
    assert project.json("check") == []
    monkeypatch.setattr(rereading, "read_job", slower_reader)
    assert project.codes("check", status=0) == ["reader-disagrees"]
    monkeypatch.setattr(rereading, "MOST_REREAD", 1)
    project.add_run("v2")

    def reread(*flags):
        return [one["file"].split("/")[1] for one in project.json("check", *flags)]

    assert (reread(), reread("--release", "v1")) == (["v2"], ["v1", "v2"])


def test_a_page_that_is_out_of_date_fails(project, run):
    project("render")
    project.add_run("v2")
    assert {(one["code"], one["file"]) for one in project.json("check", status=1)} >= {
        ("outdated-page", "docs/performance/training.md"),
        ("outdated-page", "docs/performance/archive/training/v1.md"),
    }
    project("render")
    assert project.json("check") == []


def test_a_fresh_clone_passes_without_its_ignored_files(project, run):
    project("render")
    project.commit()
    project.git("clean", "-fdxq")
    assert not (project.root / "docs/performance/evidence").exists()
    assert project.json("check") == []
    project("render", "--check")


def test_an_mfu_above_100_percent_fails(project):
    project.add_run("v1", facts=H100 | {"system": "a100"})
    assert project.codes("check") == ["impossible-mfu"]


def test_a_release_needs_current_passing_results_or_waivers(project):
    project.recipes(done=JOB, missing=JOB | {"gpus": 16})
    project.write("recipes/suites/all.txt", "done\nmissing\n")
    project.write("perfdocs.yml", {"release": {"suites": ["all"]}})
    assert project.codes("check", "--release", "v1") == ["no-results", "missing-result", "missing-result"]
    project("run", "done", "--release", "v1")
    assert project.codes("check", "--release", "v1") == ["missing-result"]
    project.write(
        "perfdocs.yml", {"release": {"suites": ["all"], "waivers": {"missing": "no nodes this week"}}}
    )
    assert project.codes("check", "--release", "v1", status=0) == ["waived"]
    project.edit("recipes/own.yaml", "gpus: 8", "gpus: 4")
    assert project.codes("check", "--release", "v1") == ["stale-row", "waived"]
    assert project.json("check") == []
    assert "unknown-suite" in project.codes("check", "--suite", "absent")


def test_a_check_added_later_is_applied_to_the_stored_steps(project):
    project.recipes(job=JOB)
    project("run", "job", "--release", "v1")
    project.recipes(job=JOB | {"checks": ['max(data["loss"]) < 0.5']})
    assert project.codes("check", "--release", "v1") == ["no-results"]


def test_annotations_cannot_be_broken_out_of(project):
    project.write("recipes/a,b.yaml", 'job:\n  "x\\n::error::forged": 1\n')
    (line,) = project("check", "--format", "github", status=1).out.splitlines()
    assert line.startswith("::error file=recipes/a%2Cb.yaml,line=2,title=unknown-key::")


def test_a_log_of_another_configuration_is_no_evidence_for_a_recipe(project):
    project.recipes(job={"global_batch_size": 256})
    project.add_run("v1", "--recipe", "job")
    (finding,) = project.json("check", "--release", "v1", status=1)
    assert (
        "did not follow its recipe: global_batch_size was 128 and the recipe says 256" in finding["message"]
    )


def test_pages_that_are_made_in_several_processes_are_the_same(project):
    for release in ("v1", "v2"):
        project.add_run(release)
    project("render")
    alone = tree_bytes(project.root / "docs")
    for folder in ("docs/performance", ".perfdocs"):
        shutil.rmtree(project.root / folder)
    script = "import perfdocs.output.render as r, perfdocs.cli.main as m; r._WORTH_FORKING = 0; m.main()"
    for command in ("render", "check"):
        subprocess.run([sys.executable, "-c", script, command], cwd=project.root, check=True)
    assert tree_bytes(project.root / "docs") == alone
