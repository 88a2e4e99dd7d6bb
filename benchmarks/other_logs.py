"""A constructed NeMo RL console, and constructed tables of steps."""

import json
import random

_TIMERS = {
    "generation": 0.62,
    "policy_training": 0.17,
    "policy_and_reference_logprobs": 0.08,
    "prepare_for_generation/total": 0.06,
    "prepare_for_generation/transfer_and_update_weights": 0.05,
    "training_prep": 0.01,
    "logprob_inference_prep": 0.01,
    "data_processing": 0.001,
    "reward_calculation": 0.0005,
}
_STAGES = (
    "Preparing batch",
    "Generating responses",
    "Processing rewards",
    "Computing logprobs",
    "Training policy",
)
_RATES = {"E2E": 1, "Policy Training": 5.9, "Training Worker Group": 4, "Generation Worker Group": 1.6}


def rl_step(step, steps, chance):
    """A step of sync GRPO on 64 GPUs, with all of its bullets, its progress lines and two lines of actors."""
    seconds, length = 95 * chance.gauss(1, 0.05), chance.gauss(1000, 60)
    rate = 2048 * (length + 120) / seconds / 64
    timers = sorted(((share * seconds * chance.gauss(1, 0.1), name) for name, share in _TIMERS.items()))
    lines = [
        f"\n{'=' * 25} Step {step}/{steps} {'=' * 25}",
        *(f"▶ {stage}..." for stage in _STAGES),
        *(
            f"\x1b[36m(VllmWorker pid={chance.randrange(10**5)})\x1b[0m Sleep mode freed "
            f"{chance.uniform(40, 60):.2f} GiB"
            f"\x1b[32m [repeated {chance.randrange(64)}x across cluster]\x1b[0m"
            for _ in range(2)
        ),
        "\n📊 Training Results:",
        f"  • Loss: {chance.gauss(0.01, 0.02):.4f}",
        f"  • Generation KL Error: {chance.uniform(0, 0.002):.4f}",
        f"  • Avg Reward: {chance.random():.4f}",
        f"  • Mean Generation Length: {length:.4f}",
        "\n⏱️  Timing:",
        f"  • Total step time: {seconds:.2f}s",
        *(f"  • {name}: {time:.2f}s ({100 * time / seconds:.1f}%)" for time, name in reversed(timers)),
        "\n🔍 Performance Metrics:",
        f"  • Mean Total Tokens per Sample: {length + 2:.2f}",
        "  • Throughputs (per GPU):",
        f"    - E2E (Samples/sec/gpu): {2048 / seconds / 64:.2f}",
        *(f"    - {name} (Tokens/sec/gpu): {rate * factor:.2f}" for name, factor in _RATES.items()),
        "  • Throughputs (per Group):",
        f"    - E2E (Samples/sec): {2048 / seconds:.2f}",
        *(f"    - {name} (Tokens/sec): {64 * rate * factor:.2f}" for name, factor in _RATES.items()),
        f"  • Training FLOPS: {rate * 18:.2f} TFLOPS ({rate * 18 / 64:.2f} TFLOPS per rank)",
        f"  • Training Model Floating Point Utilization: {rate * 18 / 64 / 9.89:.2f}%",
    ]
    return "\n".join(lines) + "\n"


def write_rl(path, steps=50_000):
    chance = random.Random(0)
    with path.open("w", encoding="utf-8") as log:
        log.writelines(rl_step(step, steps, chance) for step in range(1, steps + 1))


def table_rows(steps):
    chance = random.Random(0)
    for step in range(1, steps + 1):
        seconds, loss = chance.gauss(1, 0.02), 2 + 9 / step**0.3 + chance.gauss(0, 0.02)
        yield {
            "step": step,
            "step_time_s": round(seconds, 4),
            "tokens_per_s_per_gpu": round(65536 / seconds, 1),
            "tflops_per_gpu": round(500 / seconds, 1),
            "loss": round(loss, 6),
            "grad_norm": round(loss / 3, 3),
        }


def write_csv(path, steps=500_000):
    with path.open("w") as table:
        table.write(",".join(next(table_rows(1))) + "\n")
        table.writelines(",".join(map(str, row.values())) + "\n" for row in table_rows(steps))


def write_json_lines(path, steps=500_000):
    with path.open("w") as table:
        table.writelines(json.dumps(row) + "\n" for row in table_rows(steps))
