"""A note either takes effect or is an error."""

import pytest

import perfdocs
from support.runs import JOB, store


@pytest.fixture
def run(project):
    return store(project, "v1", recipe=None, config=JOB)


@pytest.mark.parametrize(
    ("file", "release"),
    [
        *((f"results/v1/{name}", "v1") for name in ("notes.yaml", "note.yml", "notes.yml.txt", "bad.yml")),
        ("results/v1/job/notes.yml", "v1"),
        ("results/v1/job/0123456789ab/notes.yml", "v1"),
        ("results/notes.yml", "RELEASE"),
        ("notes.yml", "RELEASE"),
    ],
)
def test_notes_in_another_file_are_an_error(project, run, file, release):
    project.write(file, {run: {"withdrawn": "A slow link."}})
    assert project.codes("check") == ["stray-notes"]
    message = project("render", status=2).err
    assert (file in message, f"Move them to results/{release}/notes.yml" in message) == (True, True)


def test_other_yaml_files_are_left_alone(project, run):
    project.write("results/v1/cluster.yml", "nodes: 4\n# withdrawn: none so far\n")
    project.write("notes.yml", "todo: Buy GPUs.\n")
    assert project.json("check") == []


@pytest.mark.parametrize("verb", ["withdrawn", "accept"])
@pytest.mark.parametrize("reason", ["", "null", "no", "No.", "off", "0", "''"])
def test_a_missing_reason_or_a_denial_is_an_error(project, run, verb, reason):
    project.write("results/v1/notes.yml", f"'{run}':\n  {verb}: {reason}\n")
    message = project("render", status=2).err
    assert ("results/v1/notes.yml:2" in message, "reason" in message) == (True, True)


@pytest.mark.parametrize(
    ("reason", "is_out"), [("yes", True), ("true", True), ("No ECC", True), ("false", False)]
)
def test_the_words_that_worked_still_do(project, run, reason, is_out):
    project.write("results/v1/notes.yml", f"'{run}':\n  withdrawn: {reason}\n")
    assert perfdocs.load_results(project.root).withdrawn.tolist() == [is_out]
