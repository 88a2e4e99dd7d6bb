"""A perfdocs reader for MaxText's console, metrics file and TensorBoard tags."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import perfdocs

REPORT = re.compile(r"completed step: (\d+), (.*)")
SETTING = re.compile(r"(?:Config param (\w+)|(Num_devices)): ([^,]*)")


class MaxTextReader(perfdocs.Reader):
    name = "maxtext"
    markers = ("completed step: ", "Config param ", "Num_devices: ")
    tags: ClassVar = {
        # On the console.
        "seconds": "step_time_s",
        "TFLOP/s/device": "tflops_per_gpu",
        "Tokens/s/device": "tokens_per_s_per_gpu",
        # In the metrics file and in TensorBoard.
        "perf/step_time_seconds": "step_time_s",
        "perf/per_device_tflops_per_sec": "tflops_per_gpu",
        "perf/per_device_tokens_per_sec": "tokens_per_s_per_gpu",
        "learning/loss": "loss",
        "learning/grad_norm": "grad_norm",
    }

    def read_line(self, line: str) -> dict[str, str] | None:
        if report := REPORT.search(line):
            # Ray ends a line with "[repeated 9x across cluster]".
            return {"step": report[1], **dict(re.findall(r"([^,: ][^,:]*): ([^, ]+)", report[2]))}
        if setting := SETTING.search(line):
            return {setting[1] or setting[2]: setting[3].strip()}
        return None

    def facts(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        quantized = settings.get("quantization", "").removeprefix("QuantizationType.").lower()
        precision = settings.get("dtype") if quantized in ("", "none") else quantized
        tasks = [task for task in ("dpo", "sft") if settings.get(f"use_{task}") == "True"]
        return {
            "trainer": "maxtext",
            # "default" is MaxText's word for a model that its settings describe.
            "model": None if settings.get("model_name") == "default" else settings.get("model_name"),
            "task": tasks[0] if tasks else None,
            "precision": "fp8" if "fp8" in quantized else precision,
            "gpus": settings.get("Num_devices"),
            "seq_length": settings.get("max_target_length"),
            "global_batch_size": settings.get("global_batch_size_to_train_on"),
            "steps": settings.get("steps"),
        }

    def step_shift(self, first: int, last: int, facts: Mapping[str, Any]) -> int:
        # Pre-training counts from 0 to steps - 1, and post-training from 1 to steps.
        is_from_one = last == facts.get("steps") or (first == 1 and facts.get("task") == "dpo")
        return 0 if is_from_one else 1
