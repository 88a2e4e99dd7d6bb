"""Constructed logs of MLPerf, Automodel, veRL and Hugging Face Trainer."""

import json
from datetime import timedelta


def _event(key, at, value=None, **metadata):
    return f":::MLLOG {json.dumps({'time_ms': at, 'key': key, 'value': value, 'metadata': metadata})}\n"


def mlperf_log(minutes, steps=12, every=1, start=0):
    """With no minutes, it is aborted."""
    start += 1_750_000_000_000
    stated = {"submission_benchmark": "llama31_405b", "global_batch_size": 16, "max_sequence_length": 100}
    lines = [*(_event(key, start - 9000, value) for key, value in stated.items()), _event("run_start", start)]
    for step in range(1, steps + 1):
        stats = {"train_step_time": 2.0, "reduced_train_loss": 3 + start % 997 / 1000}
        lines.append(_event("tracked_stats", start + step, stats, step=16.0 * step * every))
        lines.append(_event("tracked_stats", start + step, {"train_step_time": 9.0}, step=16 * step))
    status = "success" if minutes else "aborted"
    return "".join([*lines, _event("run_stop", start + (minutes or 5) * 60_000, status=status)])


def automodel_lines(steps):
    """Each step as its tokens and seconds."""
    entries = (
        {
            "step": n,
            "loss": 2.5,
            "tps": tokens / s,
            "tps_per_gpu": tokens / s / 2,
            "mfu": 600,
            "num_tokens_per_step": tokens,
        }
        for n, (tokens, s) in enumerate(steps)
    )
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def automodel_console(steps, planned=10, epochs=2):
    info = "2026-08-10 15:48:59 | INFO | root | "
    details = ("Experiment_details:", "User: someone", "World size: 8", "Model name: meta-llama/Llama-3.1-8B")
    config = "step_scheduler:\n  global_batch_size: 32\npeft:\n  dim: 8\n"
    plan = f"{info}- Number of epochs: {epochs}\n{info}- Max train steps: {planned}\n"
    lines = (
        f"{info}step {n} | epoch 0 | loss 0.6407 | mem 31.55 GiB | tps 8000.00(2000.00/gpu) | n 9\n"
        f"{info}[val] step {n} | epoch 0 | loss 9.1 | tps 1.00\n"
        for n in range(steps)
    )
    return "".join([*(f"{info}{line}\n" for line in details), config, plan, *lines])


RAY = "\x1b[36m(TaskRunner pid=7)\x1b[0m "
VERL_CONFIG = {
    "actor_rollout_ref": {
        "actor": {"strategy": "megatron", "megatron": {"tensor_model_parallel_size": 2}, "use_kl_loss": True},
        "model": {"path": "meta-llama/Llama-3.1-8B"},
        "rollout": {"n": 4, "tensor_model_parallel_size": 4},
    },
    "algorithm": {"adv_estimator": "grpo"},
    "data": {"train_batch_size": 16},
    "trainer": {"n_gpus_per_node": 8, "nnodes": 1},
}


def verl_values(seconds=10.0, tokens=80_000):
    """Of one step on 8 GPUs."""
    return {
        "actor/pg_loss": -0.01,
        "actor/grad_norm": 0.5,
        "timing_s/generate_sequences": 5.0,
        "timing_s/gen": 5.0,
        "timing_s/update_actor": 2.0,
        "timing_s/step": seconds,
        "perf/total_num_tokens": tokens,
        "perf/throughput": tokens / seconds / 8,
    }


def verl_console(steps, opening=""):
    """Each step as its values."""
    lines = (
        " - ".join(
            f"{key}:{value}" for key, value in {"step": n, "training/global_step": n, **values}.items()
        )
        for n, values in enumerate(steps, 1)
    )
    return "".join(f"{RAY}{line}\n" for line in [*opening.splitlines(), *lines])


def json_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def llama_factory_rows(count=12, every=10, seconds=30, planned=None):
    """A row for each `every` steps, which take `seconds` together."""
    return [
        {
            "current_steps": n * every,
            "total_steps": planned or count * every,
            "loss": 2.5,
            "lr": 1e-5,
            "epoch": 0.1,
            "elapsed_time": str(timedelta(seconds=n * seconds)),
        }
        for n in range(1, count + 1)
    ]
