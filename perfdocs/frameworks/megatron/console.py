"""Console logs of Megatron-LM, its forks and Megatron-Bridge."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from perfdocs.frameworks.megatron.arguments import argument_rows, bridge_settings, facts_from_arguments
from perfdocs.frameworks.megatron.job_folder import NemoRunFolder
from perfdocs.logs.console import RATE_TAGS, ConsoleReader, whole_lines
from perfdocs.logs.launches import Launch
from perfdocs.logs.lines import NUMBER, rank_spans
from perfdocs.logs.scanner import Block, Handler, Locator, Spans, StepLines
from perfdocs.model.facts import clean_facts
from perfdocs.model.steps import (
    Steps,
    Tags,
    column,
    last_usable,
    length,
    logged_names,
    set_column,
    take,
    usable,
    was_logged,
)

TAGS: Tags = {
    **RATE_TAGS,
    "elapsed time per iteration (ms)": ("step_time_s", 1e-3),
    **dict.fromkeys(("elapsed time per iteration (s)", "iteration-time"), "step_time_s"),
    **dict.fromkeys(("throughput per GPU (TFLOP/s/GPU)", "throughput/tflops/device"), "tflops_per_gpu"),
    **dict.fromkeys(("throughput", "GPU utilization"), "tflops_per_gpu"),
    **dict.fromkeys(("lm loss", "lm-loss"), "loss"),
    **dict.fromkeys(("grad norm", "grad-norm"), "grad_norm"),
    **dict.fromkeys(("global batch size", "batch-size"), "global_batch_size"),
    "number of skipped iterations": "skipped",
    "mem-max-allocated-bytes": ("peak_memory_gib", 2**-30),
    "memory/mem-max-allocated-gigabytes": ("peak_memory_gib", 1e9 / 2**30),
}
_ITERATION = re.compile(r"iteration {1,12}+(\d{1,15}+)/ {0,12}+(\d{1,15}+) {0,4}+\|")
# Primus prints current/average pairs, and forks add units: the first number is the value.
_FIELD = re.compile(rf" {{0,8}}+([^:|]{{1,100}}+): {{0,20}}+({NUMBER})(?![\d.,])")
_STEP_TIME = re.compile(
    rf"Step Time : {{1,8}}+({NUMBER})s GPU utilization: {{1,8}}+({NUMBER})(?:MODEL_)?TFLOP"
)
_PEAK_MEMORY = re.compile(
    r"\| (?:max allocated: (\d{1,12}\.?\d{0,20}+) |mem-max-allocated-gigabytes: (\d{1,12}\.?\d{0,20}+) )"
)
_FORK_RATE = re.compile(r"tokens? ?(?:/|per)(?=.{0,30}gpu)(?=.{0,30}(?:/s|sec))", re.I)
_AUXILIARY_LOSS = re.compile(r"scale|balanc|z.loss|mtp|aux|indexer|kl", re.I)


def _iteration_spans(text: str) -> list[Spans]:
    starts = list(_ITERATION.finditer(text))
    records = []
    for start, end in zip(starts, [*(later.start() for later in starts[1:]), len(text)], strict=False):
        ranks = rank_spans(text[: starts[0].start()][:300])
        record = Spans({"step": start.span(1), "_planned": start.span(2), **ranks})
        position = start.end()
        # Only a field with its closing bar is whole.
        while (bar := text.find("|", position, end)) >= 0:
            if field := _FIELD.match(text, position, bar):
                label = field[1].strip()
                name = "reported_tokens_per_s_per_gpu" if _FORK_RATE.match(label) else label
                record.add(name, field.span(2), TAGS)
                if label.endswith("nan iterations"):
                    record.constants["_closed"] = 1
            position = bar + 1
        if text.endswith("\n") and not text[position:end].strip():
            record.constants["_ended"] = 1
        records.append(record)
    return records


def _step_time_spans(text: str) -> list[Spans]:
    return [Spans({"step_time_s": m.span(1), "tflops_per_gpu": m.span(2)}) for m in _STEP_TIME.finditer(text)]


class MegatronReader(ConsoleReader):
    name = "megatron"
    tags = TAGS
    rounding = (0.000051, 0.0)
    job_folder = NemoRunFolder()

    def __init__(self, file: str) -> None:
        super().__init__(file)
        self._step_times: Steps = {}
        self._world: dict[str, Any] = {}

    def locators(self) -> dict[str, Locator]:
        return {
            "consumed samples": _iteration_spans,
            "elapsed time per": _iteration_spans,
            "Step Time :": _step_time_spans,
        }

    def handlers(self) -> dict[str, Handler]:
        return {
            "using world size": self._world_size,
            "- arguments -": self._arguments,
            "config.ConfigContainer": self._bridge_dump,
            "Configuration Summary (Non": self._bridge_dump,
            "before the start of training step]": self._training_starts,
            "Starting training loop at": self._training_starts,
            "iterations) memory (": self._memory,
        }

    def _world_size(self, text: str, number: int) -> None:
        if size := re.search(r"using world size: (\d{1,9}),", text):
            self._world = {"world_size": size[1]}
            self.note(number, values=dict(self._world))

    def _arguments(self, text: str, number: int) -> Block | None:
        if "--- arguments ---" not in text:
            return None
        values, self._world = {"trainer": "megatron-lm"} | self._world, {}
        return argument_rows(self.note(number, values=values, replaces=True).values)

    def _bridge_dump(self, text: str, number: int) -> Block | None:
        is_summary = "Configuration Summary" in text
        if not is_summary and "_target_: " not in text:
            return None
        return bridge_settings(self.note(number, replaces=True).values, text, is_summary=is_summary)

    def _training_starts(self, text: str, number: int) -> None:
        values = {}
        if date := re.search(r"datetime: (\d{4}-\d\d-\d\d)", text):
            values["date"] = date[1]
        if start := re.search(r"loop at iteration (\d{1,15})", text):
            values |= {"first_iteration": start[1], "trainer": "megatron-bridge"}
        self.note(number, values=values)

    def _memory(self, text: str, number: int) -> None:
        if peak := _PEAK_MEMORY.search(text):
            # Megatron's "MB" are MiB; Bridge's gigabytes are decimal.
            self.memory_gib.append(
                (number, float(peak[1]) / 1024 if peak[1] else float(peak[2]) * 1e9 / 2**30)
            )

    def facts(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return facts_from_arguments(settings)

    def owns(self, tags: Collection[str]) -> bool:
        return any(tag in tags for tag in ("iteration-time", "lm loss", "learning-rate"))

    def container_facts(self, settings: Mapping[str, str]) -> Mapping[str, Any]:
        # Only Megatron-LM writes its arguments to TensorBoard.
        return self.facts({**settings, "trainer": "megatron-lm"}) if "world_size" in settings else {}

    def interpret(self, launch: Launch) -> None:
        launch.facts = clean_facts({"gpus": last_usable(launch.rows, "world-size")}) | launch.facts

    def rows(self, step_lines: StepLines) -> Steps:
        rows = whole_lines(step_lines.table(_iteration_spans))
        self._step_times = step_lines.table(_step_time_spans)
        if not length(rows):
            return self._numbered_step_times()
        self._warn_of_renamed_fields(rows)
        if "loss" not in rows:
            self._adopt_renamed_loss(rows)
        # Megatron leaves a NaN loss out of the line.
        set_column(
            rows, "loss", column(rows, "loss"), was_logged(rows, "loss") | ~(column(rows, "skipped") > 0)
        )
        if length(self._step_times) and "tflops_per_gpu" not in rows and "step_time_s" in rows:
            rows["tflops_per_gpu"] = _matched_tflops(rows, self._step_times)
        return rows

    def _warn_of_renamed_fields(self, rows: Steps) -> None:
        for name, hint, what in (
            ("step_time_s", "time", "step time"),
            ("tflops_per_gpu", "tflop", "TFLOP/s"),
        ):
            lookalikes = [label for label in logged_names(rows) if hint in label.lower() and label != name]
            if name not in rows and (lookalikes or name == "step_time_s"):
                seen = f"; '{lookalikes[0]}' may be it under another name" if lookalikes else ""
                message = (
                    f"The iteration lines have no known field for the {what}{seen}. Convert them to CSV."
                )
                self.warn_once("renamed-field", message, rows["_line"][0])

    def _adopt_renamed_loss(self, rows: Steps) -> None:
        for label in [
            label
            for label in logged_names(rows)
            if "loss" in label.lower() and not _AUXILIARY_LOSS.search(label)
        ][:1]:
            set_column(rows, "loss", rows[label], was_logged(rows, label))
            message = f"The lines have no 'lm loss', so '{label}' is taken as the loss. Check that it is."
            self.warn_once("renamed-field", message, rows["_line"][0])

    def _numbered_step_times(self) -> Steps:
        """Rank 0 of a multi-node Bridge job prints only Step Time lines, which have no step number."""
        rows, self._step_times = self._step_times, {}
        lines = rows["_line"]
        rows["step"] = np.zeros(len(lines))
        cuts = sorted({0, len(lines), *np.searchsorted(lines, [one.line for one in self.banners]).tolist()})
        for first, end in pairwise(cuts):
            values, _ = self.settings_between(lines[first - 1] if first else 0, lines[first])
            interval = clean_facts({"steps": values.get("log_interval")}).get("steps", 1)
            start = int(values.get("first_iteration", 0)) // interval
            rows["step"][first:end] = (start + np.arange(1.0, end - first + 1)) * interval
        if len(lines):
            self.trainer = "megatron-bridge"
            self.warn_once(
                "coarse-step-time",
                "The log has only Step Time lines: times are rounded to 10 ms and there is no loss to judge. "
                "Give the last rank's log too.",
                None,
            )
        return rows

    def finish(self, launch: Launch) -> None:
        launch.omits_nan_loss = True
        batches = column(launch.rows, "global_batch_size")
        if "global_batch_size" not in launch.facts and usable(batches[-1:]).any():
            launch.facts |= clean_facts({"global_batch_size": float(batches[-1])})
        if length(self._step_times):
            launch.facts.setdefault("trainer", "megatron-bridge")


def _matched_tflops(rows: Steps, step_times: Steps) -> Any:
    """Give each Step Time line to a nearby iteration line with the same time.

    The two come from different ranks, so either may be first, and either may be missing.
    """
    step_times = take(step_times, usable(step_times["step_time_s"]))
    if length(step_times) == length(rows):
        tolerance = 0.0051 + 0.005 * rows["step_time_s"]
        if np.all(np.abs(step_times["step_time_s"] - rows["step_time_s"]) <= tolerance):
            return step_times["tflops_per_gpu"]
    times = rows["step_time_s"].tolist()
    tflops = np.full(len(times), np.nan)
    following = np.searchsorted(rows["_line"], step_times["_line"]).tolist()
    free = 0
    pairs = zip(
        following, step_times["step_time_s"].tolist(), step_times["tflops_per_gpu"].tolist(), strict=True
    )
    for near, seconds, value in pairs:
        start = max(free, near - 64)
        for index in range(start, min(len(times), start + 128)):
            if abs(times[index] - seconds) <= 0.0051 + 0.005 * seconds:
                tflops[index] = value
                # A match far ahead may be chance, so it does not rule out the rows before it.
                free = index + 1 if index <= max(near, start) + 2 else free
                break
    return tflops
