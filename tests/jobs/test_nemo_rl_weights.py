import re

import pytest

from benchmarks.repositories import SCRIPTS, rl_script
from support import teams
from support.commands import CLUSTER, RUN, Planner
from support.sandbox import Sandbox

ADVICE = "Follow the guide to convert it"


@pytest.fixture
def command(project):
    return Planner(project, {"trainer": "nemo-rl", "task": "grpo", "system": "h100", "gpus": 8})


def with_config(command, loaded, **change):
    if loaded is None:
        return change
    policy = {"model_name": loaded, "tokenizer": {"name": loaded}}
    command.project.write("configs/rl.yaml", {"grpo": {"max_num_steps": 3}, "policy": policy})
    return change | {"config": "configs/rl.yaml"}


@pytest.mark.parametrize(
    ("loaded", "model", "weights"),
    [
        (None, "qwen3-8b", "Qwen/Qwen3-8B"),
        (None, "/converted/Qwen3-8B", "/converted/Qwen3-8B"),
        (None, "meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.1-8B-Instruct"),
        (None, "llama-3.1-8b-instruct", "meta-llama/Llama-3.1-8B-Instruct"),
        ("Qwen/Qwen2.5-1.5B", "qwen3-8b", "Qwen/Qwen3-8B"),
        ("Qwen/Qwen3-8B", "/converted/Qwen3-8B", "/converted/Qwen3-8B"),
        (ADVICE, "/converted/DeepSeek-V3", "/converted/DeepSeek-V3"),
        ("/converted/bf16", "deepseek-v3", None),
        ("/converted/Qwen3-8B", "qwen3-8b", None),
        ("${oc.env:CHECKPOINT}", "qwen3-8b", None),
        ("someone/DeepSeek-V3-0324-BF16", "deepseek-v3", None),
    ],
)
def test_the_weights_are_those_that_the_recipe_means(command, loaded, model, weights):
    words = command(**with_config(command, loaded, model=model))
    given = re.findall(r"\+\+policy\.(?:model_name|tokenizer\.name)=(\S+)", words)
    assert given == ([] if weights is None else [weights] * (2 if loaded else 1))


@pytest.mark.parametrize(
    ("loaded", "model", "reason"),
    [
        (ADVICE, None, "is a placeholder"),
        (ADVICE, "deepseek-v3", "is a placeholder"),
        ("/path/to/checkpoint", "qwen3-8b", "is a placeholder"),
        (None, "/path/to/Qwen3-8B", "is a placeholder"),
        (None, "deepseek-v3", "needs it in BF16"),
        (None, "toy-llama", "no Hugging Face name"),
        ("/converted/Qwen3-32B", "qwen3-8b", "a checkpoint of qwen3-32b"),
    ],
)
def test_what_is_refused(command, loaded, model, reason):
    assert reason in command.refusal(**with_config(command, loaded, model=model))


def test_the_option_gives_the_checkpoint_and_its_tokenizer(command):
    words = command(
        **with_config(command, ADVICE, model="deepseek-v3", options={"policy.model_name": "/bf16"})
    )
    assert sorted(re.findall(r"\+\+policy\.(\S*name)=/bf16 ", words)) == ["model_name", "tokenizer.name"]


def test_a_teams_script_does_not_fall_back_on_a_placeholder(tmp_path):
    script = rl_script("MODEL=${CHECKPOINT:-/path/to/checkpoint}", "policy.model_name=$MODEL")
    cluster = CLUSTER | {"env": {"HF_HOME": "/hf", "HF_DATASETS_CACHE": "/hf"}}
    project = teams.nemo_rl(
        Sandbox(tmp_path), {f"{SCRIPTS}/{teams.GRPO}.sh": script}, clusters={"ours": cluster}
    )
    project.recipes(job={"extends": teams.GRPO})
    assert "path in CHECKPOINT" in project(*RUN, status=1).err
