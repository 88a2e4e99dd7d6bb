"""Constructed logs in the forms of each trainer that the real logs do not show."""

import json
import pprint

import pytest

from benchmarks import logs

STEPS = range(1, 11)
RULE = "=" * 25
RL_CONFIG = {
    "cluster": {"gpus_per_node": 8, "num_nodes": 4},
    "grpo": {"max_num_steps": 10, "num_prompts_per_step": 64, "num_generations_per_prompt": 32},
    "policy": {
        "model_name": "Qwen/Qwen3-30B-A3B",
        "precision": "bfloat16",
        "note": "a long text " * 20,
        "megatron_cfg": {"enabled": True, "expert_model_parallel_size": 8, "fp8_cfg": {"enabled": True}},
    },
}


@pytest.fixture
def parse(nowhere):
    def one_run(*pieces, status=0):
        text = "".join(piece if isinstance(piece, str) else "".join(piece) for piece in pieces)
        (run,) = nowhere.json("parse", nowhere.write("log", text), status=status)
        return run

    return one_run


def _rl_step(step, before="", results="  • Loss: 0.0200\n", seconds=40):
    timing = f"⏱️  Timing:\n  • Total step time: {seconds:.2f}s\n  • policy_training: 6.00s (15.0%)\n"
    return f"\n{RULE} Step {step}/10 {RULE}\n{before}\n📊 Training Results:\n{results}\n{timing}"


@pytest.mark.parametrize(
    "dump",
    [
        pprint.pformat(RL_CONFIG),
        f"MasterConfig(policy={RL_CONFIG['policy']}, cluster={RL_CONFIG['cluster']}, "
        "grpo=GRPOConfig(max_num_steps=10, num_prompts_per_step=64, num_generations_per_prompt=32))",
    ],
)
def test_both_styles_of_nemo_rls_configuration(parse, dump):
    config = parse(f"Final config:\n{dump}\n📊 Using log directory: logs/exp_001\n", map(_rl_step, STEPS))[
        "config"
    ]
    assert (config["model"], config["task"], config["gpus"], config["precision"]) == (
        "qwen3-30b-a3b",
        "grpo",
        32,
        "fp8",
    )
    assert (config["parallel"]["ep"], config["generation"]["prompts"]) == (8, 64)


def test_dapo_repeats_its_header_and_a_validating_step_stays_out(parse):
    validation = (
        "📊 Validation Results:\n    • Accuracy: "
        "0.5\n\n  ⏱️  Validation Timing:\n    • Total validation time: 30.00s\n"
    )
    steps = (
        _rl_step(
            n,
            f"Detected 3 prompts\n{RULE} Step {n}/10 {RULE}\n" + validation * (n == 8),
            seconds=90 if n == 8 else 40,
        )
        for n in STEPS
    )
    run = parse(steps)
    assert (run["reports"], run["window"]["reports"], run["step_time_s"]) == (10, 4, 40)


def test_the_kl_error_is_no_failure_and_hides_none(parse):
    metric = "  • Generation KL Error: 0.0007"
    steps = [_rl_step(n, results=f"{metric}\n") for n in STEPS]
    assert parse(steps, f"{metric}\n")["findings"] == []
    died = parse(steps[:9], f"{metric} RuntimeError: CUDA out of memory\n", status=1)
    assert "It ended in: out of memory" in died["findings"][0]["message"]


def test_a_renamed_rate_warns_even_if_a_last_launch_has_no_step(parse):
    rates = "Performance Metrics:\n    - E2E (Tokens/sec): 8000.00\n"
    run = parse((_rl_step(n) + rates for n in STEPS), "Final config:\n{'grpo': {}}\n")
    assert (run["tokens_per_s_per_gpu"], run["findings"][0]["code"]) == (None, "renamed-field")


def test_dpo_writes_its_loss_in_lower_case(parse):
    steps = (
        _rl_step(n, results=f"  • loss: {'nan' if n == 4 else '0.6900'}\n  • sft_loss: 0.0000\n")
        for n in STEPS
    )
    assert parse(steps, status=1)["status"] == "diverged"


def test_the_single_controller_names_its_step_afterwards(parse):
    block = (
        "{0}⏱️  Timing:\n{0}  • Total step time: 40.00s\n{0}  • valid_tokens_per_sec_per_gpu: "
        "900.00s (9%)\n{0}train step {1}/20  ok\n"
    )
    run = parse(block.format("\x1b[36m(SingleControllerActor pid=7)\x1b[0m ", n + 10) for n in STEPS)
    assert (run["window"]["first"], run["step_time_s"], run["stages"]) == (16, 40, {})


BRIDGE_YAML = """\
------- Task Configuration -------
_target_: megatron.bridge.training.config.ConfigContainer
mixed_precision:
  _target_: megatron.bridge.training.mixed_precision.MixedPrecisionConfig
  bf16: true
  fp8: e4m3
  fp8_recipe: mxfp8
model:
  seq_length: 4096
  tensor_model_parallel_size: 1
  expert_model_parallel_size: 8
train:
  global_batch_size: 128
----------------------------------
"""
BRIDGE_SUMMARY = """\
Configuration Summary (Non-Default Values vs Megatron Core)
[model] Non-default values (vs Mcore TransformerConfig):
  bf16: True  (Mcore default: False)
  expert_model_parallel_size: 8  (Mcore default: 1)
  fp8: 'e4m3'  (Mcore default: None)
  fp8_recipe: 'mxfp8'  (Mcore default: 'delayed')
Other Configuration Values:
[train]:
  global_batch_size: 128
[dataset]:
  seq_length: 4096
"""


@pytest.mark.parametrize("dump", [BRIDGE_YAML, BRIDGE_SUMMARY])
def test_both_styles_of_bridges_configuration_and_its_memory(parse, dump):
    memory = (
        "[Rank 0] (after 1 iterations) memory (GB) | mem-allocated-gigabytes: "
        "9.0 | mem-max-allocated-gigabytes: 53.687 | mem-alloc-retires: 0\n"
    )
    run = parse(dump, memory, (logs.report(n, 10, 1) for n in STEPS))
    config = run["config"]
    assert (
        config["precision"],
        config["seq_length"],
        config["parallel"]["tp"],
        config["parallel"]["ep"],
    ) == ("mxfp8", 4096, 1, 8)
    assert (config["gpus"], run["tokens_per_s_per_gpu"]) == (None, None)
    assert run["peak_memory_gib"] == pytest.approx(50, rel=1e-4)


def test_bridges_first_rank_has_only_step_time_lines(parse):
    run = parse("Step Time : 1.25s GPU utilization: 640.0MODEL_TFLOP/s/GPU\n" * 10)
    assert (run["step_time_s"], run["tflops_per_gpu"], run["findings"][0]["code"]) == (
        1.25,
        640,
        "coarse-step-time",
    )


@pytest.mark.parametrize(
    ("line", "figure", "value"),
    [
        ("step: {n}  loss: 7.1234  iter:  0.5000  data: 0.0100  lr: 0.0003", "step_time_s", 0.5),
        ("step: {n}  loss:  7.1234  wps: 1,234  peak_memory: 50.10%", "tokens_per_s_per_gpu", 1234),
        (
            "step: {n}  loss:  7.1234  memory: 12.34GiB(56.78%)  wps: 1,234  mfu: 30.00%",
            "peak_memory_gib",
            12.34,
        ),
        (
            "step: {n}  loss: -4.00000  grad_norm:  1.2  memory: 1.00GiB(1.00%)  tps: 9  tflops: "
            "1,366.83  mfu: N/A",
            "tflops_per_gpu",
            1366.83,
        ),
    ],
)
def test_torchtitans_versions(parse, line, figure, value):
    validation = "validate step: {n}  loss:  9.0000  memory: 99.00GiB(99.00%)  tps: 99,999"
    run = parse(
        f"2024-03-01 10:00:00,000 - root - INFO - {one.format(n=n)}\n"
        for n in STEPS
        for one in (line, validation)
    )
    assert (run["reader"], run["reports"], run[figure]) == ("torchtitan", 10, pytest.approx(value))


def test_bridges_golden_values_count_from_zero(parse):
    values = {
        str(n - 1): {"lm loss": 2.0, "elapsed time per iteration (ms)": 250.0, "GPU utilization": 400.0}
        for n in STEPS
    }
    run = parse(json.dumps({"current": values | {"max_alloc": 53.687, "job_id": "7"}}))
    assert (run["window"]["last"], run["step_time_s"], run["tflops_per_gpu"]) == (10, 0.25, 400)


def test_megatrons_older_golden_values_are_lists(parse):
    series = {"start_step": 0, "end_step": 50, "step_interval": 5, "values": [9.0] + [0.5] * 9}
    assert parse(json.dumps({"iteration-time": series, "lm loss": series}))["step_time_s"] == 0.5
