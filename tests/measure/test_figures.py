from math import sqrt

import pytest
from pytest import approx

from support.runs import JOB, SIZE, parse, steps_log, warmed

TRAINING, GENERATION = "timing/train/policy_training", "timing/train/generation"
TRAINING_RATE = "performance/policy_training_tokens_per_sec_per_gpu"
GENERATION_RATE = "performance/generation_tokens_per_sec_per_gpu"
LENGTH = "train/mean_total_tokens_per_sample"
# The window's three reports cover 1, 2 and 7 steps.
UNEVEN = [1, 2, 3, 4, 6, 13]
GRPO = JOB | {"task": "grpo"}


def llama_flops(length):
    """For a token of Llama 3 8B: 7,504,658,432 weights multiply it, and 32 layers attend to half the rest."""
    return 6 * (7_504_658_432 + 32 * 2 * 4096 * length / 2)


def test_step_time_is_weighted_by_the_steps_that_a_report_covers(nowhere):
    run = parse(nowhere, steps_log(warmed(4, 3, 1), SIZE, step=UNEVEN))
    assert run["step_time_s"] == approx((4 + 2 * 3 + 7 * 1) / 10)
    assert run["tokens_per_s_per_gpu"] == approx(10_000 / 17)


@pytest.mark.parametrize(
    ("seconds", "independent"),
    [
        # Of 7 neighbouring pairs, 6 deviate alike and 1 does not: r = 5/8, and 8 (1 - r) / (1 + r) = 24/13.
        ((9, 9, 9, 9, 11, 11, 11, 11), 24 / 13),
        # 4 alike and 3 not: r = 1/8.
        ((9, 9, 11, 11, 9, 9, 11, 11), 56 / 9),
        # Steps that alternate never count as more than there are.
        ((9, 11, 9, 11, 9, 11, 9, 11), 8),
    ],
)
def test_correlation_between_steps_widens_the_error(nowhere, seconds, independent):
    variation = 0.1 * sqrt(8 / 7)
    assert parse(nowhere, steps_log(warmed(*seconds)))["spread"] == {
        "cv": approx(variation),
        "relative_error": approx(variation / sqrt(independent)),
        "min_step_time_s": 9,
        "max_step_time_s": 11,
    }


def test_logged_rl_tflops_are_over_the_training_stage(nowhere):
    columns = {TRAINING: warmed(1, 2, 5), "tflops_per_gpu": warmed(400, 200, 80)}
    run = parse(nowhere, steps_log(warmed(30, 20, 10), GRPO, **columns))
    assert (run["tflops_per_gpu"], run["tflops_source"]) == (approx(1200 / 8), "logged")


def test_computed_rl_tflops_are_over_the_training_stage(nowhere):
    columns = {TRAINING: warmed(1, 2, 5), TRAINING_RATE: warmed(4000, 2000, 800), LENGTH: warmed(1, 200, 699)}
    run = parse(nowhere, steps_log(warmed(30, 20, 10), GRPO, tokens_per_s_per_gpu=200, **columns))
    assert (run["training_tokens_per_s_per_gpu"], run["mean_seq_length"]) == approx((1500, 300))
    assert run["tflops_per_gpu"] == approx(1500 * llama_flops(300) / 1e12)
    assert run["tflops_source"] == "computed"
