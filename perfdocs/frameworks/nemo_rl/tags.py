"""What NeMo RL's tags tell about a launch, wherever they were logged."""

import numpy as np

from perfdocs.logs.launches import Launch
from perfdocs.model.facts import clean_facts
from perfdocs.model.steps import Tags, column, logged_names, usable, was_logged

TAGS: Tags = {
    "timing/train/total_step_time": "step_time_s",
    "performance/tokens_per_sec_per_gpu": "tokens_per_s_per_gpu",
    "timing/train/valid_tokens_per_sec_per_gpu": "valid_tokens_per_s_per_gpu",
    "performance/train_flops_per_gpu": "tflops_per_gpu",
    "train/loss": "loss",
    "train/critic/loss": "critic_loss",
    "train/grad_norm": "grad_norm",
    "train/reward": "reward",
}


def interpret_tags(launch: Launch, rounding: float) -> None:
    """Mark the steps that validate or save, and recover facts. `rounding` is the error of a logged number."""
    rows = launch.rows
    excluded = column(rows, "excluded") == 1
    for name in logged_names(rows):
        if name == "timing/train/checkpointing" or name.startswith(("timing/validation", "validation")):
            excluded |= was_logged(rows, name)
    rows["excluded"] = excluded.astype(float)

    facts: dict[str, object] = {"trainer": "nemo-rl"}
    is_sync = "timing/train/generation" in rows and "timing/train/exposed_generation" not in rows
    if "reward" in rows or is_sync or "timing/train/exposed_generation" in rows:
        facts["task"] = "dapo" if "timing/train/dynamic_sampling" in rows else "grpo"
        facts["task"] = "ppo" if "critic_loss" in rows else facts["task"]
        facts["generation.off_policy_steps"] = 0 if is_sync else None
    elif "train/preference_loss" in rows:
        facts["task"] = "dpo"
    elif "train/num_unmasked_tokens" in rows:
        facts["task"] = "sft"

    job_rate, gpu_rate = column(rows, "performance/tokens_per_sec"), column(rows, "tokens_per_s_per_gpu")
    both = usable(job_rate) & usable(gpu_rate - rounding)
    job_rate, gpu_rate = job_rate[both], gpu_rate[both]
    least, most = (job_rate - rounding) / (gpu_rate + rounding), (job_rate + rounding) / (gpu_rate - rounding)
    facts["gpus"] = _only_whole_number(least, most)
    samples, seconds = column(rows, "performance/samples_per_sec"), column(rows, "step_time_s")
    both = usable(samples) & usable(seconds)
    samples, seconds = samples[both], seconds[both]
    if "generation.prompts" not in launch.facts:
        least, most = (samples - rounding) * (seconds - rounding), (samples + rounding) * (seconds + rounding)
        facts["generation.batch_size"] = _only_whole_number(least, most)
    launch.is_task_guessed = "task" not in launch.facts
    launch.facts = clean_facts(facts) | launch.facts


def _only_whole_number(lows: np.ndarray, highs: np.ndarray) -> int | None:
    """The one whole number inside every step's interval, allowing for float32."""
    if not len(lows):
        return None
    low, high = np.ceil(lows.max() * (1 - 1e-5)), np.floor(highs.min() * (1 + 1e-5))
    return int(low) if low == high and 0 < low < 1e12 else None
