"""A render that uses its caches gives what a first one gives, whatever happened in between."""

import os
import shutil
import sys
from subprocess import PIPE, Popen

import pytest

from perfdocs.output.shelf import Shelf
from perfdocs.project.project import open_project
from perfdocs.results.stamps import release_stamps
from support.needs import REPOSITORY
from support.sandbox import H100, Sandbox, eventually, tree_bytes

CHECK = 'min(data["lm loss"]) > 100'
OTHER = H100 | {"model": "qwen3-30b-a3b"}


def _assert_as_if_cold(project, tmp_path):
    warm = project("render")
    shutil.rmtree(cold := tmp_path / "cold", ignore_errors=True)
    shutil.copytree(project.root, cold, ignore=shutil.ignore_patterns(".perfdocs", "performance"))
    assert Sandbox(cold)("render").err.splitlines()[:-1] == warm.err.splitlines()[:-1]
    assert tree_bytes(project.root / "docs") == tree_bytes(cold / "docs")


def _on_the_shelf(project):
    """The releases that the next render would not load."""
    shelf = Shelf(opened := open_project(project.root), release_stamps(opened))
    results, known = shelf.results().arranged, shelf.digests()
    return {one.release for one in results} - {one.release for one in results if one not in known}


def _file_of(project, run, name):
    (path,) = project.root.glob(f"results/*/*/{run['id']}/{name}")
    return path


def _edit_unseen(path, old, new):
    """As `rsync --times` would: the size and the time stay."""
    before, text = path.stat(), path.read_text()
    assert old in text
    assert len(old) == len(new)
    path.write_text(text.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def runs(project):
    """Three versions, with builds, a renamed recipe, and runs that have no recipe."""
    project.recipes(old=H100)
    first = project.add_run("v1", "--recipe", "old", "--build", "rc1")
    project.recipes(job=H100)
    found = [first, project.add_run("v1", "--recipe", "job", "--build", "rc2", seconds=1.1)]
    for release in ("v1", "v2", "v3"):
        found.append(project.add_run(release, "--build", "rc2", facts=OTHER, seconds=2))
    found += (project.add_run(release, "--recipe", "job") for release in ("v2", "v3"))
    project("render")
    return found


EDITS = {
    "a new result": lambda project, _: project.add_run("v3", "--recipe", "job", "--build", "b", seconds=3),
    "an old result": lambda project, _: project.add_run("v1", "--recipe", "job", "--build", "rc3", seconds=3),
    "a new version": lambda project, _: project.add_run("v4", "--recipe", "job"),
    "a trial": lambda project, _: project.add_run("pr-1", "--recipe", "job"),
    "the newest version removed": lambda project, _: shutil.rmtree(project.root / "results/v3"),
    "a run removed": lambda project, runs: shutil.rmtree(_file_of(project, runs[1], "run.json").parent),
    "a log removed": lambda project, runs: _file_of(project, runs[1], "log.gz").unlink(),
    "a note": lambda project, runs: project.write("results/v1/notes.yml", {runs[1]["id"]: {"note": "Warm."}}),
    "a record edited": lambda project, runs: _edit_unseen(
        _file_of(project, runs[1], "run.json"), "rc2", "rc0"
    ),
    "steps edited": lambda project, runs: project.edit(
        _file_of(project, runs[5], "steps.csv"), ",3.0", ",13.0"
    ),
    "the old name taken again": lambda project, _: project.recipes(job=H100, old=H100 | {"gpus": 64}),
    "a recipe edited": lambda project, _: project.recipes(job=H100 | {"gpus": 64}),
    "a check added": lambda project, _: project.recipes(job=H100 | {"checks": [CHECK]}),
    "other pages": lambda project, _: project.write(
        "perfdocs.yml", {"pages": {"qwen": {"select": {"model": "qwen*"}}}}
    ),
    "a version released": lambda project, _: project("release", "v3"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_after_an_edit_and_after_taking_it_back(project, runs, tmp_path, edit):
    inputs, before = ("results", "recipes"), project.read("perfdocs.yml")
    for name in inputs:
        shutil.copytree(project.root / name, tmp_path / "before" / name)
    EDITS[edit](project, runs)
    _assert_as_if_cold(project, tmp_path)
    project.write("perfdocs.yml", before)
    # Files that the edit left alone keep their stamps.
    for name in inputs:
        now, then = tree_bytes(project.root / name), tree_bytes(tmp_path / "before" / name)
        for file in now.keys() - then.keys():
            (project.root / name / file).unlink()
        for file, data in then.items() - now.items():
            project.write(f"{name}/{file}", data)
    _assert_as_if_cold(project, tmp_path)


def test_an_archived_run_fails_again_when_its_check_comes_back(project, tmp_path):
    project.recipes(job=H100 | {"checks": [CHECK]})
    project.add_run("v1", "--recipe", "job", status=1)
    for release in ("v1", "v2"):
        project.add_run(release, facts=OTHER)
    for checks in ([], [CHECK], []):
        project.recipes(job=H100 | {"checks": checks})
        _assert_as_if_cold(project, tmp_path)
        assert ("Llama" in project.read("docs/performance/archive/training/v1.md")) == (not checks)


def test_an_edit_that_keeps_a_files_size_and_time_is_seen(project, runs, tmp_path):
    _edit_unseen(_file_of(project, runs[5], "steps.csv"), ",3.0", ",4.0")
    _edit_unseen(project.root / "docs/performance/training.md", "Llama", "Alpac")
    project("render", "--force")
    _assert_as_if_cold(project, tmp_path)


def test_only_a_release_that_changed_is_loaded(project, runs):
    assert _on_the_shelf(project) == {"v1", "v2", "v3"}
    project.add_run("v2", "--recipe", "job")
    assert _on_the_shelf(project) == {"v1", "v3"}
    project("render")
    assert len(list((project.root / ".perfdocs/releases").iterdir())) == 3
    project.write("perfdocs.yml", {"repeats": "alike"})
    assert not _on_the_shelf(project)


@pytest.mark.parametrize("sample", ["1", "2", "2-pruned", "3"])
def test_every_stored_format_is_kept(nowhere, sample):
    shutil.copytree(REPOSITORY / "tests/formats" / sample, nowhere.root, dirs_exist_ok=True)
    nowhere("render")
    assert _on_the_shelf(nowhere) == {path.name for path in (nowhere.root / "results").iterdir()}
    pages = tree_bytes(nowhere.root / "docs")
    shutil.rmtree(nowhere.root / ".perfdocs/render")
    nowhere("render")
    assert tree_bytes(nowhere.root / "docs") == pages


@pytest.mark.parametrize("damage", [b"", b"[1]", b"\x80\x05\x95", b'{"a": 1}'])
def test_damaged_caches_are_made_again(project, runs, tmp_path, damage):
    for path in (project.root / ".perfdocs").glob("re*/**/*"):
        if path.is_file():
            path.write_bytes(damage)
    _assert_as_if_cold(project, tmp_path)


def test_a_pickle_that_came_with_a_copy_is_not_opened_and_the_gate_opens_none(project, runs, tmp_path):
    proof = tmp_path / "opened"
    for path in (project.root / ".perfdocs/releases").iterdir():
        path.write_text(f"cos\nmakedirs\n(V{proof}\ntR.")
    project("check")
    project("render", "--check")
    # At the same place, as in CI.
    shutil.copytree(project.root.rename(tmp_path / "theirs"), project.root)
    project("render")
    assert not proof.exists()


def test_a_helper_process_ends_with_a_killed_command():
    """It would hold the lock of the pages for ever."""
    program = (
        "import os, time; from perfdocs.util.parallel import meanwhile\n"
        "with meanwhile(lambda: print(flush=True) or bytes(10**7)): time.sleep(600)"
    )
    with Popen([sys.executable, "-c", program], stdout=PIPE) as command:
        command.stdout.readline()
        command.kill()
        os.set_blocking(command.stdout.fileno(), False)
        eventually(lambda: command.stdout.read() == b"")
