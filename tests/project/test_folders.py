"""`results` and `recipes` in perfdocs.yml move those folders for every command."""

import pytest

import perfdocs
from support.sandbox import H100, as_flags, megatron_log


@pytest.fixture
def moved(project):
    project.git("init")
    project.git("clean", "-fdq", "results", "recipes")
    project.write("perfdocs.yml", {"results": "perf/kept", "recipes": "perf/plans"})
    project.write("perf/plans/own.yaml", {"job": {"gpus": 8}})
    project.write("perf/plans/suites/all.txt", "job\n")
    return project


def test_every_command_follows_them(moved):
    log = moved.write("a.log", megatron_log())
    done = moved("import", log, "--release", "v1", "--recipe", "job", *as_flags(H100))
    assert "Runs in perf/kept/v1:" in done.err
    moved.write("t.csv", "Model,Tokens/sec/GPU\nLlama 3 8B,5\n")
    (cited,) = moved.json("cite", "t.csv", "--source", "https://example.com", "--release", "v1")
    assert cited["file"].startswith("perf/kept/v1/")
    moved("build")
    assert moved.json("check", "--suite", "all") == []
    assert all(path.startswith("perf/kept/v1/") for path in perfdocs.load_results(moved.root).path)
    moved.commit()
    moved.edit("perf/plans/own.yaml", "8", "16")
    assert "perf/plans/own.yaml" in moved("diff", "HEAD").out
    assert not [name for name in ("results", "recipes") if (moved.root / name).exists()]


def test_messages_name_them(moved):
    moved.add_run("v1")
    assert "perf/kept/ has no release" in moved("render", "--release", "v2", status=2).err
    assert "perf/kept" in [one["file"] for one in moved.json("check", "--release", "v2", status=1)]
    moved.write(".gitignore", "kept/\n")
    assert "'!/perf/kept/'" in moved("render").err
    moved.git("clean", "-fdxq", "perf/kept")
    assert moved("render", status=2).err.count("error: perf/kept: The folder is missing") == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("results: ../out", "inside the project"),
        ("recipes: results", "Keep them apart"),
        ("results: docs", "'output' (docs/performance) lies in 'results' (docs)"),
    ],
)
def test_a_folder_outside_the_project_or_inside_another_is_refused(project, settings, words):
    project.write("perfdocs.yml", settings)
    message = project("render", status=2).err
    assert (message.startswith("error: perfdocs.yml:1:"), words in message) == (True, True)
