"""Small repositories that are laid out like Megatron-Bridge's and NeMo RL's. Each is a dict of its files."""

from itertools import product

FUNCTIONS = "src/megatron/bridge/perf_recipes"
LIBRARY = "src/megatron/bridge/recipes/llama/base.py"

_PRECISIONS = """\
from dataclasses import dataclass
import torch

@dataclass
class Precision:
    bf16: bool = False
    dtype: torch.dtype | None = None
    fp8: str | None = None
    fp8_recipe: str = "tensorwise"

def named(name):
    scaling = {"fp8_cs": "tensorwise", "fp8_sc": "blockwise", "fp8_mx": "mxfp8"}.get(name)
    return Precision(True, torch.bfloat16, *(("hybrid", scaling) if scaling else ()))
"""
_LIBRARY = """\
import os
from megatron.bridge import AutoBridge
from megatron.bridge.training.config import Container, Section

def base(hub_name="meta-llama/Meta-Llama-3-8B"):
    cfg = Container(
        train=Section(train_iters=20, micro_batch_size=1),
        checkpoint=Section(save=os.path.join(os.getcwd(), "out")),
    )
    cfg.model = AutoBridge.from_hf_pretrained(hub_name).to_megatron_provider()
    cfg.model.seq_length = cfg.dataset.seq_length = 4096
    cfg.model.apply_rope_fusion = True
    return cfg
"""
_SHARED = """\
def with_batch(cfg, size):
    cfg.train.global_batch_size = size
    return cfg
"""
_HEAD = """\
from megatron.bridge.perf_recipes.environment import EVERYWHERE
from megatron.bridge.perf_recipes.shared import with_batch
from megatron.bridge.recipes.llama.base import base
from megatron.bridge.training.mixed_precision import named
"""
_PARSER = 'add_argument("-t", "--time_limit", default="00:30:00")\nadd_argument("-E", "--env")\n'
_BRIDGE = {
    "src/megatron/bridge/training/mixed_precision.py": _PRECISIONS,
    "src/megatron/bridge/recipes/__init__.py": "raise SystemExit('It imports every model.')\n",
    LIBRARY: _LIBRARY,
    "scripts/performance/argument_parser.py": _PARSER,
}


def function(name, precision="bf16", batch=128, *lines):
    body = [
        f'cfg = with_batch(base(), {batch})\n    cfg.mixed_precision = named("{precision}")',
        'cfg.env_vars = {**EVERYWHERE, "MAX_CONNECTIONS": 8}',
        *lines,
        "return cfg",
    ]
    return f"\n\ndef {name}():\n" + "".join(f"    {line}\n" for line in body)


def bridge_functions(**modules):
    """Each keyword is a system, with its recipes' code."""
    files = {f"{FUNCTIONS}/llama/{system}/llama.py": _HEAD + code for system, code in modules.items()}
    own = {"environment.py": 'EVERYWHERE = {"HIGH_PRIORITY": 1}\n', "shared.py": _SHARED}
    return _BRIDGE | files | {f"{FUNCTIONS}/{name}": text for name, text in own.items()}


def many_functions():
    """400 recipes that assign 150 settings each, as Bridge's own do."""
    systems, precisions = ("h100", "b200", "gb200", "gb300"), ("bf16", "fp8_cs", "fp8_sc", "fp8_mx")
    own = [f"cfg.model.own_setting_{number} = {number}" for number in range(30)]
    modules = {
        system: "".join(
            function(f"model{model}_pretrain_8gpu_{system}_{one.replace('_', '')}_config", one, 128, *own)
            for model, one in product(range(25), precisions)
        )
        for system in systems
    }
    shared = "".join(f"    cfg.model.shared_setting_{number} = {number}\n" for number in range(110))
    return bridge_functions(**modules) | {LIBRARY: _LIBRARY.replace("    return", f"{shared}    return")}


CONSTANTS = "scripts/performance/configs/llama/llama_workload_base_configs.py"
_WORKLOAD = """\
from dataclasses import dataclass

@dataclass
class Workload:
    num_gpus: int = 1
    global_batch_size: int = 1
    tensor_model_parallel_size: int = 1
    cuda_graph_impl: str | None = None
"""
_BUILDER = """\
import configs.llama
from megatron.bridge.recipes.llama.base import base
from megatron.bridge.training.mixed_precision import named

def llama3_8b_pretrain_config_h100(precision, config_variant):
    chosen = getattr(configs.llama, f"llama3_8b_pretrain_config_h100_{precision}_{config_variant}".upper())
    cfg = base()
    cfg.mixed_precision = named(precision)
    cfg.train.global_batch_size = chosen.global_batch_size
    cfg.model.tensor_model_parallel_size = chosen.tensor_model_parallel_size
    cfg.model.cuda_graph_impl = chosen.cuda_graph_impl
    return cfg
"""


def bridge_constants(code, exported):
    head = "from dataclasses import replace\nfrom utils.utils import Workload\n\n"
    exports = f"from .llama_workload_base_configs import {', '.join(exported)}\n"
    return _BRIDGE | {
        CONSTANTS: head + code,
        "scripts/performance/configs/llama/__init__.py": exports + "from .builders import *\n",
        "scripts/performance/configs/llama/builders.py": _BUILDER,
        "scripts/performance/utils/utils.py": _WORKLOAD,
    }


SCRIPTS, CONFIGS = "tests/test_suites/llm/performance", "examples/configs/recipes/llm/performance"
RL_BASE = "examples/configs/base.yaml"
_RL_BASE = """\
grpo: {num_prompts_per_step: 8, num_generations_per_prompt: 4, max_num_steps: 1000000}
policy:
  model_name: Qwen/Qwen3-32B
  precision: bfloat16
  max_total_sequence_length: 4096
  train_global_batch_size: 32
  train_micro_batch_size: 1
  megatron_cfg: {enabled: true, tensor_model_parallel_size: 1, apply_rope_fusion: true}
  generation:
    max_new_tokens: ${policy.max_total_sequence_length}
    vllm_cfg: {tensor_parallel_size: 1}
cluster: {num_nodes: 1, gpus_per_node: 8}
"""
_RL_COMMON = """\
set -euo pipefail
NAME=${NAME:-$(basename "$0" .sh)}
OUT=$HERE/$NAME
YAML=$(echo "$HERE/$NAME.yaml" | sed s,tests/test_suites,examples/configs/recipes,)
mkdir -p "$OUT"
"""


def rl_script(before="", overrides="", block=""):
    return f"""\
#!/bin/bash
HERE=$(cd "$(dirname "$0")" && pwd)
source $HERE/common.env
{before}
# ===== BEGIN CONFIG =====
NUM_NODES=1
MAX_STEPS=10
NUM_RUNS=$(( MAX_STEPS / 10 ))  # Jobs in the chain
NUM_MINUTES=90
{block}
# ===== END CONFIG =====
cd $HERE/../../../..
uv run examples/run_grpo.py --config $YAML \\
    grpo.max_num_steps=$MAX_STEPS logger.log_dir=$OUT/logs {overrides} \\
    $@ 2>&1 | tee $OUT/run.log
if [[ $(jq last $OUT/metrics.json) -ge $MAX_STEPS ]]; then
    grep -q Step $OUT/run.log
    uv run tests/check_metrics.py $OUT/metrics.json \\
        'max(data["step_time_s"]) < 100' "data['loss']['$MAX_STEPS'] < 3"
    rm -rf "$OUT/checkpoints"
fi
"""


def nemo_rl(**suites):
    """Each keyword is a suite, with its recipes' names."""
    files = {RL_BASE: _RL_BASE, f"{SCRIPTS}/common.env": _RL_COMMON, "nemo_rl/__init__.py": ""}
    for suite, names in suites.items():
        files[f"tests/test_suites/{suite}.txt"] = "# A comment\n" + "".join(
            f"{SCRIPTS}/{one}.sh\n" for one in names
        )
        files |= {f"{SCRIPTS}/{name}.sh": rl_script() for name in names}
        files |= {f"{CONFIGS}/{name}.yaml": "defaults: ../../../base.yaml\n" for name in names}
    return files
