import json

import pytest
from pytest import approx

from support.runs import JOB, SIZE, TINY, messages, parse, record, steps_log, store, warmed

# Two layers of attention (4 x 64 x 64), MLP (3 x 64 x 128) and scores (64 x 1,000), then the head.
TINY_FLOPS = 6 * (2 * (16_384 + 24_576 + 64_000) + 64 * 256)
LLAMA_FLOPS = 6 * (7_504_658_432 + 32 * 4096 * 1000)


def conflict(key, first, second):
    return f"{key} is {first} and {second}; the first is used. Correct whichever is wrong."


def test_set_wins_over_the_log(nowhere):
    run = parse(nowhere, steps_log(warmed(2, 2, 2), SIZE), "--set", "gpus=4", "--set", "seq_length=1000")
    assert (run["config"]["gpus"], run["tokens_per_s_per_gpu"]) == (4, 1000)
    assert [(one["severity"], one["file"]) for one in run["findings"]] == [("warning", "run.log")]
    assert messages(run["findings"]) == {"fact-conflict": conflict("gpus", "4 by --set", "8 by the log")}


def test_the_log_wins_over_the_recipe_which_fills_the_gaps(project):
    project.recipes(job=JOB)
    stored = record(project, store(project, "v1", 2, config={"gpus": 4}))
    assert (stored["facts"], stored["figures"]["tokens_per_s_per_gpu"]) == (JOB | {"gpus": 4}, approx(1000))
    assert messages(stored["findings"]) == {
        "fact-conflict": conflict("gpus", "4 by the log", "8 by the recipe")
    }


def test_another_spelling_is_no_conflict_but_other_free_text_is(nowhere):
    logged = {"system": "H100-SXM", "trainer": "mine", "dataset": "/data/c4", "backend": "fsdp2"}
    flags = ("--set=system=h100", "--set=trainer=command", "--set=dataset=c4", "--set=backend=dtensor")
    run = parse(nowhere, steps_log(warmed(2, 2, 2), logged), *flags)
    assert (run["config"]["system"], run["config"]["dataset"]) == ("h100", "c4")
    assert sorted(finding["message"].partition(" by the log")[0] for finding in run["findings"]) == [
        "backend is dtensor by --set and fsdp2",
        "dataset is c4 by --set and /data/c4",
        "trainer is command by --set and mine",
    ]


def test_set_may_name_a_models_config_file(nowhere):
    nowhere.write("tiny/config.json", json.dumps(TINY))
    run = parse(nowhere, steps_log(warmed(1, 2, 3), SIZE), "--set", "model=tiny/config.json")
    assert run["tflops_per_gpu"] == approx(500 * TINY_FLOPS / 1e12)


def test_a_broken_config_file_is_named(nowhere):
    log = nowhere.write("log", steps_log(warmed(1, 2, 3)))
    for content in ("{", "{}"):
        nowhere.write("tiny.json", content)
        assert nowhere("parse", log, "--set", "model=tiny.json", status=2).err.startswith("error: tiny.json")


@pytest.mark.parametrize(
    ("logged", "flags", "flops"),
    [
        (None, [], TINY_FLOPS),
        ({"model": "/checkpoints/latest"}, [], TINY_FLOPS),
        ({"model": "llama3-8b"}, [], LLAMA_FLOPS),
        (None, ["--set", "model=tiny"], TINY_FLOPS),
        (None, ["--set", "model=unheard-of"], None),
    ],
)
def test_flops_follow_the_recipes_architecture_unless_another_model_ran(project, logged, flags, flops):
    project.write("tiny/config.json", json.dumps(TINY))
    project.recipes(job=JOB | {"model": "tiny/config.json"})
    stored = record(project, store(project, "v1", 1, *flags, config=logged))
    assert stored["figures"]["tflops_per_gpu"] == (flops and approx(1000 * flops / 1e12))


@pytest.mark.parametrize(
    ("path", "name"),
    [("models/tiny/config.json", "tiny"), ("models/small.json", "small"), ("config.json", "config")],
)
def test_a_config_file_names_its_model(project, path, name):
    project.write(path, json.dumps(TINY))
    project.recipes(job={"model": path})
    assert record(project, store(project, "v1"))["facts"] == {"model": name}


LAYOUT = {"micro_batch_size": 1, "parallel.fsdp": 0} | {
    f"parallel.{key}": 1 for key in ("tp", "pp", "cp", "ep")
}
GENERATION = {"generation.tp": 1, "generation.pp": 1, "generation.off_policy_steps": 0}


@pytest.mark.parametrize(
    ("fields", "defaults"),
    [
        ({"trainer": "megatron-lm"}, LAYOUT | {"task": "pretrain"}),
        ({"trainer": "nemo-rl", "task": "grpo"}, LAYOUT | GENERATION),
        ({"trainer": "nemo-rl", "task": "dapo", "micro_batch_size": 2}, LAYOUT | GENERATION),
        ({"trainer": "command"}, {}),
        ({"task": "sft"}, {}),
    ],
)
def test_defaults_are_facts_only_where_a_known_trainer_applies_them(project, fields, defaults):
    project.recipes(job=fields)
    assert record(project, store(project, "v1"))["facts"] == defaults | fields


def test_the_recipes_window_holds_unless_one_is_given(project):
    project.recipes(job={"window": "3:5"})
    seconds = [9, 9, 1, 2, 3, 4, 5, 6]
    assert record(project, store(project, "v1", seconds))["figures"]["step_time_s"] == 2
    assert record(project, store(project, "v1", seconds, "--window", "last:3"))["figures"]["step_time_s"] == 5


def test_a_run_states_the_version_of_the_method(project):
    assert record(project, store(project, "v1", recipe=None))["versions"]["method"] == 1
