"""The table of metrics. It gives the figures of a result, their units and their columns."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    heading: str
    meaning: str
    rl_heading: str | None = None


@dataclass(frozen=True, kw_only=True)
class ProjectMetric(Metric):
    """One that perfdocs.yml adds: a statistic, over the window, of a field that the steps hold."""

    tag: str
    factor: float
    statistic: Literal["mean", "median", "min", "max"]


_RATE = "tokens/s/GPU"
METRICS = {
    "step_time_s": Metric(
        "Step time", "s", "Step time (s)", "Seconds for one whole step.", "Total Step time(s)"
    ),
    "tokens_per_s_per_gpu": Metric(
        "Throughput", _RATE, "Tokens / sec / GPU", "Tokens processed in a second, for each device."
    ),
    "valid_tokens_per_s_per_gpu": Metric(
        "Loss-bearing throughput", _RATE, "Valid tokens / sec / GPU", "The same, for tokens that bear loss."
    ),
    "training_tokens_per_s_per_gpu": Metric(
        "Training-stage throughput",
        _RATE,
        "Training tokens / sec / GPU",
        "The rate of the training stage alone.",
    ),
    "generation_tokens_per_s_per_gpu": Metric(
        "Generation-stage throughput",
        _RATE,
        "Generation tokens / sec / GPU",
        "The rate of the generation stage alone.",
    ),
    "tflops_per_gpu": Metric(
        "Model FLOP rate",
        "TFLOP/s/GPU",
        "Model TFLOP / sec / GPU",
        "Trillions of floating-point operations that the model needs, in a second, for each device.",
    ),
    "mfu": Metric(
        "MFU",
        "%",
        "MFU",
        "Model FLOPs utilization: that rate over the dense peak of the GPU at that precision.",
    ),
    "peak_memory_gib": Metric(
        "Peak memory", "GiB", "Peak memory (GiB)", "The most memory that one device held."
    ),
    "mean_seq_length": Metric(
        "Mean sequence length",
        "tokens",
        "G-Average Seq len",
        "The mean number of generated tokens in a sample.",
    ),
    "loss": Metric("Mean loss", "", "Loss", "The mean loss over the window."),
    "reward": Metric("Mean reward", "", "Reward", "The mean reward over the window."),
}
SPEEDS = ("step_time_s", "tokens_per_s_per_gpu", "tflops_per_gpu")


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
