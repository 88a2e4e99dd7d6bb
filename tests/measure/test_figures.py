from math import sqrt

import pytest
from pytest import approx

from support.runs import JOB, NAN, SIZE, messages, parse, steps_log, warmed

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


def test_the_rl_length_for_flops_adds_the_prompt(nowhere):
    columns = {TRAINING: 2, TRAINING_RATE: 1000, LENGTH: 300, "train/mean_prompt_length": warmed(50, 60, 190)}
    run = parse(nowhere, steps_log(warmed(30, 20, 10), GRPO, **columns))
    assert run["tflops_per_gpu"] == approx(1000 * llama_flops(400) / 1e12)


@pytest.mark.parametrize("facts", [{"task": "grpo"}, {"task": "sft", "trainer": "nemo-rl"}])
def test_a_length_that_is_only_a_limit_gives_no_token_rate(nowhere, facts):
    run = parse(nowhere, steps_log(warmed(1, 2, 6), JOB | facts))
    assert (run["step_time_s"], run["tokens_per_s_per_gpu"], run["tflops_per_gpu"]) == (3, None, None)


def test_a_logged_rate_is_total_work_over_total_time(nowhere):
    rates = {"tokens_per_s_per_gpu": warmed(100, 200, 900), "tflops_per_gpu": warmed(10, 20, 90)}
    rates["timing/train/valid_tokens_per_sec_per_gpu"] = warmed(50, 100, 450)
    run = parse(nowhere, steps_log(warmed(4, 3, 1), JOB, step=UNEVEN, **rates))
    assert run["tokens_per_s_per_gpu"] == approx((400 + 2 * 600 + 7 * 900) / 17)
    assert run["valid_tokens_per_s_per_gpu"] == approx(3950 / 17)
    assert (run["tflops_per_gpu"], run["tflops_source"]) == (approx(790 / 17), "logged")


def test_the_median_is_of_the_reports_and_rates_follow_it(nowhere):
    log = steps_log(warmed(1, 2, 9), SIZE, **{TRAINING: warmed(0.5, 1.5, 7)})
    run = parse(nowhere, log, "--statistic", "median")
    assert (run["step_time_s"], run["tokens_per_s_per_gpu"]) == (2, 500)
    assert run["stages"] == {"policy_training": 1.5}


def test_step_time_follows_from_the_token_rate_where_the_work_is_known(nowhere):
    run = parse(nowhere, steps_log(None, SIZE, tokens_per_s_per_gpu=warmed(1000, 500, 200)))
    assert (run["step_time_s"], run["tokens_per_s_per_gpu"]) == approx((8 / 3, 3000 / 8))


@pytest.mark.parametrize("rate", ["tokens_per_s_per_gpu", "tflops_per_gpu"])
def test_rates_without_a_time_take_their_harmonic_mean(nowhere, rate):
    run = parse(nowhere, steps_log(**{rate: warmed(600, 300, 200)}))
    assert (run["step_time_s"], run[rate]) == (None, approx(300))
    assert run["spread"] == {
        "cv": approx(0.5),
        "relative_error": approx(0.5 / sqrt(3)),
        "min_step_time_s": None,
        "max_step_time_s": None,
    }


def test_a_flop_rate_alone_gives_no_token_rate(nowhere):
    run = parse(nowhere, steps_log(None, SIZE, tflops_per_gpu=warmed(600, 300, 200)))
    assert (run["tflops_per_gpu"], run["tokens_per_s_per_gpu"]) == (approx(300), None)


def test_a_trainers_own_token_rate_is_the_last_resort(nowhere):
    column = {"reported_tokens_per_s_per_gpu": warmed(60, 30, 10)}
    assert parse(nowhere, steps_log(warmed(1, 2, 6), **column))["tokens_per_s_per_gpu"] == approx(20)
    assert parse(nowhere, steps_log(warmed(1, 2, 6), SIZE, **column))["tokens_per_s_per_gpu"] == approx(
        1000 / 3
    )


@pytest.mark.parametrize("unknown", SIZE)
def test_a_token_rate_needs_batch_length_and_gpu_count(nowhere, unknown):
    known = {key: value for key, value in JOB.items() if key != unknown}
    run = parse(nowhere, steps_log(warmed(1, 2, 6), known))
    assert (run["tokens_per_s_per_gpu"], run["tflops_per_gpu"], run["tflops_source"]) == (None, None, None)


def test_a_growing_batch_counts_as_logged_unless_it_is_set(nowhere):
    log = steps_log(warmed(1, 2, 5), SIZE, global_batch_size=warmed(None, 16, 40))
    assert parse(nowhere, log)["tokens_per_s_per_gpu"] == approx(8000 / 8)
    assert parse(nowhere, log, "--set", "global_batch_size=16")["tokens_per_s_per_gpu"] == approx(6000 / 8)


@pytest.mark.parametrize(("precision", "peak"), [("bf16", 989), ("fp8", 1979)])
def test_mfu_is_computed_tflops_over_the_peak_at_that_precision(nowhere, precision, peak):
    run = parse(nowhere, steps_log(warmed(1, 2, 3), JOB | {"precision": precision}))
    tflops = 500 * llama_flops(1000) / 1e12
    assert (run["tflops_per_gpu"], run["mfu"]) == approx((tflops, tflops / peak))
    assert (run["tflops_source"], run["peak_tflops"]) == ("computed", peak)


def test_an_unknown_gpu_gets_no_mfu(nowhere):
    run = parse(nowhere, steps_log(warmed(1, 2, 3), JOB | {"system": "abacus"}, tflops_per_gpu=40))
    assert (run["tflops_per_gpu"], run["peak_tflops"], run["mfu"]) == (approx(40), None, None)


@pytest.mark.parametrize("facts", [{"task": "lora"}, {"model": "unheard-of"}])
def test_lora_and_unknown_models_get_no_computed_tflops(nowhere, facts):
    run = parse(nowhere, steps_log(warmed(1, 2, 3), JOB | facts))
    assert (run["tokens_per_s_per_gpu"], run["tflops_per_gpu"], run["mfu"]) == (500, None, None)


def test_an_mfu_above_100_percent_warns(nowhere):
    unnamed = {key: value for key, value in JOB.items() if key != "model"}
    assert parse(nowhere, steps_log(warmed(1, 1, 1), unnamed, tflops_per_gpu=989))["findings"] == []
    (finding,) = parse(nowhere, steps_log(warmed(1, 1, 1), unnamed, tflops_per_gpu=999))["findings"]
    assert (finding["severity"], finding["code"], finding["file"]) == ("warning", "impossible-mfu", "run.log")
    assert finding["message"].startswith("An MFU of 101% is impossible, so")


def test_a_variation_above_10_percent_warns(nowhere):
    assert parse(nowhere, steps_log(warmed(90.1, 109.9, 100)))["findings"] == []
    run = parse(nowhere, steps_log(warmed(89.9, 110.1, 100)))
    assert [(one["severity"], one["file"]) for one in run["findings"]] == [("warning", "run.log")]
    assert messages(run["findings"]) == {
        "wide-spread": "The spread of step times in the window is wide: a coefficient of variation of 10.1%. "
        "Look for stalls, run longer, or try --statistic median."
    }


def test_equal_steps_have_no_spread(nowhere):
    spread = parse(nowhere, steps_log(warmed(2, 2, 2)))["spread"]
    assert spread == {"cv": 0, "relative_error": 0, "min_step_time_s": 2, "max_step_time_s": 2}


@pytest.mark.parametrize(("half", "independent"), [(15, 30 * 0.1 / 1.9), (100, 200 * 0.05 / 1.95)])
def test_correlation_counts_up_to_95_percent(nowhere, half, independent):
    # One jump in n steps gives r = 1 - 3/n.
    spread = parse(nowhere, steps_log(warmed(*[9] * half, *[11] * half)))["spread"]
    assert spread["relative_error"] == approx(spread["cv"] / sqrt(independent))


def test_a_steady_drift_counts_as_one_step_at_least(nowhere):
    # r = 144/152, which would make these 19 steps count as half of one.
    wave = [1, 2, 3, 4, 4, 4, 3, 2, 1, 0, -1, -2, -3, -4, -4, -4, -3, -2, -1]
    spread = parse(nowhere, steps_log(warmed(*(100 + offset for offset in wave))))["spread"]
    assert spread["relative_error"] == approx(spread["cv"])


def test_a_stage_that_a_step_skips_took_no_time_in_it(nowhere):
    stages = {TRAINING: warmed(3, 2, 0.5), "timing/train/refit": warmed(None, 1, None)}
    stages |= {"timing/train/idle": warmed(0, 0, 0), "timing/train/setup": warmed(None, None, None)}
    run = parse(nowhere, steps_log(warmed(4, 3, 1), step=UNEVEN, loss=2, **stages))
    assert run["stages"] == approx({"idle": 0, "policy_training": 1.05, "refit": 0.2})


def test_the_generation_rate_is_over_the_generation_stage(nowhere):
    columns = {GENERATION: warmed(1, 2, 5), GENERATION_RATE: warmed(400, 200, 80), TRAINING: 3}
    run = parse(nowhere, steps_log(warmed(30, 20, 10), GRPO, **columns))
    assert run["generation_tokens_per_s_per_gpu"] == approx(150)


def test_async_generation_is_over_the_stages_that_it_overlaps(nowhere):
    columns = {
        "timing/train/exposed_generation": warmed(1, None, 3),
        "timing/train/policy_and_reference_logprobs": warmed(1, 2, 4),
        TRAINING: warmed(2, 3, 13),
        GENERATION_RATE: warmed(500, 400, 100),
    }
    run = parse(nowhere, steps_log(warmed(30, 20, 25), GRPO, **columns))
    assert run["generation_tokens_per_s_per_gpu"] == approx(6000 / (4 + 5 + 20))


def test_loss_and_reward_are_means_of_what_the_window_logged(nowhere):
    log = steps_log(
        warmed(1, 2, 3), loss=warmed(4, NAN, 1), skipped=warmed(0, 1, 0), reward=warmed(-1, None, 0.5)
    )
    run = parse(nowhere, log)
    assert (run["loss"], run["reward"], run["mean_seq_length"]) == (2.5, -0.25, None)


def test_peak_memory_is_over_the_whole_run(nowhere):
    memory = [0.25, 0.75, None, 0.5, 0.5, 0.5]
    assert parse(nowhere, steps_log(warmed(1, 2, 3), peak_memory_gib=memory))["peak_memory_gib"] == 0.75
    assert parse(nowhere, steps_log(warmed(1, 2, 3)))["peak_memory_gib"] is None
