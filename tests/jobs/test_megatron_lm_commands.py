import json
import re

import pytest

from support.commands import Planner
from support.needs import REPOSITORY

SIZES = {"gpus": 16, "seq_length": 4096, "global_batch_size": 128, "steps": 50}
RECIPE = {"trainer": "megatron-lm", "model": "llama3-8b", "system": "h100", "precision": "bf16"} | SIZES
FP8, MOE, TP = {"precision": "fp8"}, {"model": "mixtral-8x7b"}, {"parallel": {"tp": 2}}
MXFP8, DELAYED = {"precision": "mxfp8", "system": "b200"}, FP8 | {"fp8_scaling": "delayed"}


@pytest.fixture
def command(project):
    return Planner(project, RECIPE)


@pytest.mark.parametrize(
    ("change", "wanted", "unwanted"),
    [
        ({}, "--attention-dropout 0.0 --hidden-dropout 0.0", "--tp-comm-overlap"),
        (TP, "--tp-comm-overlap", "--moe-permute-fusion"),
        ({"parallel": {"tp": 16}}, "--sequence-parallel", "--tp-comm-overlap"),
        (TP | {"options": {"sequence_parallel": False}}, "--bf16", "--tp-comm-overlap"),
        ({"precision": "fp16"}, "--fp16", "--grad-reduce-in-bf16"),
        (MOE, "--moe-token-dispatcher-type alltoall", "--qk-layernorm"),
        (MOE, "--moe-router-force-load-balancing", "--data-path"),
        (
            MOE | {"dataset": "C4", "options": {"data-path": "/c4"}},
            "--data-path /c4",
            "--moe-router-force-load-balancing",
        ),
        ({"options": {"train-data-path": "/c4"}}, "--train-data-path /c4", "--split"),
        (FP8, "--fp8-recipe tensorwise", "--fp8-amax-history-len"),
        (FP8 | {"fp8_scaling": "blockwise"}, "--fp8-recipe blockwise", "--fp8-param-gather"),
        (DELAYED, "--fp8-amax-history-len 1024", "tensorwise"),
        (
            FP8 | {"options": {"use-distributed-optimizer": False}},
            "--overlap-grad-reduce",
            "--fp8-param-gather",
        ),
        (MXFP8, "--fp8-param-gather --reuse-grad-buf-for-mxfp8-param-ag", "tensorwise"),
        ({"options": {"hidden_dropout": 0.1, "manual-gc": False}}, "--hidden-dropout 0.1", "--manual-gc"),
    ],
)
def test_the_defaults_follow_the_recipe(command, change, wanted, unwanted):
    words = command(**change)
    assert (f" {wanted} " in words, f" {unwanted} " in words) == (True, False)


def test_the_manual_lists_every_default(command):
    manual = (REPOSITORY / "docs/reference/trainers.md").read_text()
    for change in (MOE | TP | DELAYED, MXFP8):
        defaults = command(**change).partition("NullTokenizer")[2]
        assert [flag for flag in re.findall(r"--[\w-]+", defaults) if flag not in manual] == []


def test_one_queue_only_before_blackwell(command):
    scripts = [command.plan(**TP, system=system)["script"] for system in ("h100", "gb200")]
    assert ["CUDA_DEVICE_MAX_CONNECTIONS=1" in script for script in scripts] == [True, False]


@pytest.mark.parametrize(
    "change",
    [
        {"dataset": "c4"},
        {"dataset": "mock", "options": {"data-path": "/c4"}},
        DELAYED | {"options": {"fp8-recipe": "tensorwise"}},
        *({"model": name} for name in ("kimi-k2", "deepseek-v4-flash", "gpt-oss-20b", "nemotron-3-super")),
    ],
)
def test_what_is_refused(command, change):
    assert (
        f"cannot honour {'fp8_scaling' if 'precision' in change else next(iter(change))}"
        in command.refusal(**change)
    )


def test_a_config_json_is_built_only_where_its_block_is_known(command):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 128}
    latent = {"model_type": "mixtral", "num_experts": 4, "num_experts_per_tok": 2, "moe_latent_size": 32}
    for name, config in {"a": {"model_type": "qwen2"}, "b": {"model_type": "gemma"}, "c": latent}.items():
        command.project.write(f"{name}.json", json.dumps(sizes | config))
    assert " --add-qkv-bias " in command(model="a.json")
    assert all("from num-layers on" in command.refusal(model=name) for name in ("b.json", "c.json"))
