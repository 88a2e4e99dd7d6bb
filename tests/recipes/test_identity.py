import json

import pytest

from support.runs import JOB, TINY, release_faults, store


def test_the_architecture_is_part_of_what_ran(project):
    project.write("tiny/config.json", json.dumps(TINY))
    project.recipes(job=JOB | {"model": "tiny/config.json"})
    store(project, "v1")
    assert release_faults(project) == {}
    project.write("tiny/config.json", json.dumps(TINY | {"num_hidden_layers": 4}))
    cause = "since this run: architecture.num_hidden_layers was 2 and is now 4."
    assert cause in release_faults(project)["stale-row"]


def edited(project, before, after):
    """The fields that `diff` reports for an edit, and whether the edit calls for a new run."""
    project.recipes(job=before)
    project.commit()
    project.recipes(job=after)
    found = project.json("diff", "HEAD")
    return found["changed"].get("job", {}), found["needs_run"] == ["job"]


def test_how_a_run_is_judged_or_shown_is_not_part_of_it(project):
    project.recipes(job=JOB)
    store(project, "v1")
    judging = {
        "checks": ["mfu > 0"],
        "notes": "a note",
        "window": "last:3",
        "tolerance": 0.1,
        "time_limit": "10",
    }
    changed, needs_run = edited(project, JOB, JOB | judging)
    assert (changed.keys(), needs_run) == (judging.keys(), False)
    assert release_faults(project) == {}


def test_an_absent_field_equals_its_default(project):
    project.recipes(job=JOB)
    store(project, "v1")
    defaults = {"task": "pretrain", "micro_batch_size": 1, "window": "later-half"}
    defaults["parallel"] = dict.fromkeys(("tp", "pp", "cp", "vp", "ep", "etp"), 1) | {"fsdp": 0}
    assert edited(project, JOB, JOB | defaults) == ({}, False)
    assert release_faults(project) == {}


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ({"parallel": {"tp": 2}}, {"parallel": {"tp": 2, "etp": 2}}, {}),
        ({"parallel": {"tp": 2}}, {"parallel": {"tp": 2, "etp": 1}}, {"parallel.etp": [None, 1]}),
        ({"generation": {"tp": 1, "pp": 1, "off_policy_steps": 0}}, {}, {}),
        ({}, {"micro_batch_size": 2}, {"micro_batch_size": [1, 2]}),
        ({"task": "sft"}, {}, {"task": ["sft", "pretrain"]}),
        ({"options": {"a": 1, "b": 2}}, {"options": {"b": 2, "a": 1}}, {}),
        ({"options": {"lr": 1.25}}, {"options": {"lr": 1.5}}, {"options.lr": [1.25, 1.5]}),
        ({"model": "llama3-8b"}, {"model": "llama3-70b"}, {"model": ["llama3-8b", "llama3-70b"]}),
    ],
)
def test_an_edit_needs_a_run_only_if_it_changes_what_runs(project, before, after, changed):
    assert edited(project, before, after) == (changed, bool(changed))


def test_order_spelling_ancestry_and_secrets_keep_a_result_current(project):
    project.recipes(job={"gpus": 8, "options": {"scale": 2, "name": "a"}})
    store(project, "v1")
    base = {"options": {"name": "a", "scale": 2.0}, "env": {"HF_TOKEN": "a-made-up-value"}}
    project.recipes(_base=base, job={"extends": "_base", "gpus": 8})
    assert release_faults(project) == {}


def test_a_models_config_file_counts_by_its_content_not_its_path(project):
    project.write("a/config.json", json.dumps(TINY))
    project.write("b/config.json", json.dumps(TINY))
    project.write("c/config.json", json.dumps(TINY | {"hidden_size": 128}))
    before = {"model": "a/config.json"}
    assert edited(project, before, {"model": "b/config.json"}) == (
        {"model": ["a/config.json", "b/config.json"]},
        False,
    )
    changed, needs_run = edited(project, before, {"model": "c/config.json"})
    assert (changed["architecture.hidden_size"], needs_run) == ([64, 128], True)
    assert edited(project, before, {"model": "llama3-8b"}) == (
        {"model": ["a/config.json", "llama3-8b"]},
        True,
    )
    assert edited(project, {"model": "llama3-8b"}, before) == (
        {"model": ["llama3-8b", "a/config.json"]},
        True,
    )


def test_a_trainers_config_file_counts_by_its_content_less_its_logging(project):
    config = {"grpo": {"num_prompts_per_step": 4, "seed": 1}, "logger": {"log_dir": "here"}}
    project.write("a.yaml", config)
    project.recipes(job=JOB | {"config": "a.yaml"})
    store(project, "v1")
    project.write("b.yaml", config | {"logger": {"log_dir": "there"}})
    project.recipes(job=JOB | {"config": "b.yaml"})
    assert release_faults(project) == {}
    project.edit("b.yaml", "seed: 1", "seed: 2")
    assert "since this run: config.grpo.seed was 1 and is now 2." in release_faults(project)["stale-row"]


def test_a_stale_row_gives_values_as_they_are_written(project):
    project.recipes(job={"dataset": "c4", "options": {"tags": ["é"]}})
    store(project, "v1")
    project.recipes(job={"options": {"tags": True}})
    cause = 'dataset was c4 and is now unset; options.tags was ["é"] and is now true.'
    assert cause in release_faults(project)["stale-row"]


@pytest.mark.parametrize(
    "scaling",
    [
        {"rope_type": "yarn", "factor": 2.5, "original_max_position_embeddings": 4096},
        {"type": "yarn", "factor": "2.5", "original_length": 4096},
    ],
)
def test_rope_scaling_has_two_spellings(project, scaling):
    project.recipes(job={"model": "llama3-8b", "seq_length": 10_240, "rope_scaling": scaling})
    assert project.json("lint") == []
    project.edit("recipes/own.yaml", "10240", "10241")
    (finding,) = project.json("lint", status=1)
    assert "context of 4096 x rope factor 2.5." in finding["message"]


def test_a_fault_is_placed_in_the_recipe_that_has_it_at_its_own_field_if_any(project):
    base = "_base:\n  trainer: megatron-lm\n  gpus: 8\n  parallel: {pp: 3}\n"
    project.write(
        "recipes/own.yaml", base + "own:\n  extends: _base\n  parallel: {pp: 5}\nheir:\n  extends: _base\n"
    )
    lines = {one["message"].partition(":")[0]: one["line"] for one in project.json("lint", status=1)}
    assert lines == {"own": 7, "heir": 8}


def test_an_inherited_change_names_where_it_was_made(project):
    project.write("recipes/own.yaml", "_base:\n  gpus: 8\njob:\n  extends: _base\n")
    project.commit()
    project.edit("recipes/own.yaml", "8", "4")
    assert project.json("diff", "HEAD")["origins"] == {
        "job": {"gpus": "inherited from _base (recipes/own.yaml:2)"}
    }
