"""A run that did not follow its recipe says so for good. Only later edits of the recipe are forgiven."""

import pytest

from support.runs import JOB, compared, shown, store

ARCHIVE = "archive/training/v1"
DEPARTURES = {
    "model was llama3-70b": {"model": "llama3-70b"},
    "precision was fp8": {"precision": "fp8"},
    "gpus was 4": {"gpus": 4},
    "architecture.layers was 16": {"architecture": {"layers": 16}},
}


@pytest.mark.parametrize("words", DEPARTURES)
def test_the_archive_and_a_comparison_keep_the_footnote(project, words):
    project.recipes(job=JOB)
    store(project, "v1", config=JOB | DEPARTURES[words])
    assert len(shown(project)[1]) == 1
    store(project, "v2", config=JOB)
    (note,) = shown(project, ARCHIVE)[1]
    assert f"did not follow its recipe: {words} and the recipe said" in note
    assert f"Old: {note}" in compared(project)["notes"]


def test_a_later_edit_is_forgiven_and_hides_no_departure(project):
    project.recipes(job=JOB)
    store(project, "v1", config=JOB)
    store(project, "v2", config=JOB | {"precision": "fp8"})
    project.recipes(job=JOB | {"global_batch_size": 16})
    assert shown(project, ARCHIVE)[1] == []
    assert "did not follow its recipe: precision was fp8" in shown(project)[1][1]


def test_archiving_does_not_bring_a_stray_run_forward(project):
    project.recipes(job=JOB)
    store(project, "v1", 1.0, config=JOB)
    store(project, "v1", 2.0, config=JOB | {"precision": "fp8"})
    store(project, "v2", config=JOB)
    assert shown(project, ARCHIVE) == (["1.00"], [])


def test_a_run_that_stopped_short_says_so_in_the_archive(project):
    project.recipes(job=JOB | {"steps": 50})
    store(project, "v1", 1.0, "--set", "steps=6", config=JOB)
    store(project, "v2", config=JOB, recipe=None)
    assert "steps was 6 and the recipe said 50" in shown(project, ARCHIVE)[1][0]
