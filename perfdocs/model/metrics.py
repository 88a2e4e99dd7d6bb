"""The table of metrics: what each is called, its unit, which way is better, and its tags in logs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    higher_is_better: bool | None


METRICS = {
    "step_time_s": Metric("Step time", "s", False),
    "tokens_per_s_per_gpu": Metric("Throughput", "tokens/s/GPU", True),
    "valid_tokens_per_s_per_gpu": Metric("Loss-bearing throughput", "tokens/s/GPU", True),
    "training_tokens_per_s_per_gpu": Metric("Training-stage throughput", "tokens/s/GPU", True),
    "generation_tokens_per_s_per_gpu": Metric("Generation-stage throughput", "tokens/s/GPU", True),
    "tflops_per_gpu": Metric("Model FLOP rate", "TFLOP/s/GPU", True),
    "mfu": Metric("MFU", "%", True),
    "peak_memory_gib": Metric("Peak memory", "GiB", False),
    "mean_seq_length": Metric("Mean sequence length", "tokens", None),
    "loss": Metric("Mean loss", "", False),
    "reward": Metric("Mean reward", "", True),
}

STAGE_PREFIX = "timing/train/"

# A trainer's own tag -> our column, and the factor that converts to our unit.
TAGS: dict[str, tuple[str, float]] = {
    "elapsed time per iteration (ms)": ("step_time_s", 1e-3),
    "elapsed time per iteration (s)": ("step_time_s", 1),
    "iteration-time": ("step_time_s", 1),
    "timing/train/total_step_time": ("step_time_s", 1),
    "train_step_timing in s": ("step_time_s", 1),
    "train_step_timing": ("step_time_s", 1),
    "time_metrics/end_to_end(s)": ("step_time_s", 1),
    "performance/tokens_per_sec_per_gpu": ("tokens_per_s_per_gpu", 1),
    "tokens_per_sec_per_gpu": ("tokens_per_s_per_gpu", 1),
    "throughput(tps)": ("tokens_per_s_per_gpu", 1),
    "tps": ("tokens_per_s_per_gpu", 1),
    "wps": ("tokens_per_s_per_gpu", 1),
    "timing/train/valid_tokens_per_sec_per_gpu": ("valid_tokens_per_s_per_gpu", 1),
    "throughput per GPU (TFLOP/s/GPU)": ("tflops_per_gpu", 1),
    "throughput/tflops/device": ("tflops_per_gpu", 1),
    "throughput": ("tflops_per_gpu", 1),
    "GPU utilization": ("tflops_per_gpu", 1),
    "performance/train_flops_per_gpu": ("tflops_per_gpu", 1),
    "TFLOPS_per_GPU": ("tflops_per_gpu", 1),
    "TFLOPs": ("tflops_per_gpu", 1),
    "tflops": ("tflops_per_gpu", 1),
    "lm loss": ("loss", 1),
    "lm-loss": ("loss", 1),
    "current loss": ("loss", 1),
    "train/loss": ("loss", 1),
    "reduced_train_loss": ("loss", 1),
    "loss_metrics/global_avg_loss": ("loss", 1),
    "grad norm": ("grad_norm", 1),
    "grad-norm": ("grad_norm", 1),
    "train/grad_norm": ("grad_norm", 1),
    "train/reward": ("reward", 1),
    "global batch size": ("global_batch_size", 1),
    "batch-size": ("global_batch_size", 1),
    "number of skipped iterations": ("skipped", 1),
    "mem-max-allocated-bytes": ("peak_memory_gib", 2**-30),
    "max_memory_allocated": ("peak_memory_gib", 2**-30),
    "memory/mem-max-allocated-gigabytes": ("peak_memory_gib", 1e9 / 2**30),
    "memory/max_reserved(GiB)": ("peak_memory_gib", 1),
}


def format_number(value: float) -> str:
    """Three significant digits at least, thousands separated, never an exponent for a usual figure."""
    size = abs(value)
    if size >= 99.95 or value == 0:
        return f"{value:,.0f}"
    if size < 1e-4:
        return f"{value:.2e}"
    return f"{value:#.3g}"


def format_metric(name: str, value: float | None) -> str:
    if value is None or value != value:
        return "n/a"
    return f"{value:.1%}" if name == "mfu" else format_number(value)
