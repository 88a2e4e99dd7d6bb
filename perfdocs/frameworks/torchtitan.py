"""Console logs of torchtitan, from its first step line to today's."""

import math
import re
from collections.abc import Iterator

import numpy as np

from perfdocs.logs.console import RATE_TAGS, ConsoleReader, whole_lines
from perfdocs.logs.launches import Launch
from perfdocs.logs.lines import NUMBER
from perfdocs.logs.scanner import Handler, Locator, Spans, StepLines, reports_in
from perfdocs.model.steps import Steps, Tags, column, is_report, length

TAGS: Tags = {
    **RATE_TAGS,
    "time_metrics/end_to_end(s)": "step_time_s",
    **dict.fromkeys(("throughput(tps)", "wps"), "tokens_per_s_per_gpu"),
    **dict.fromkeys(("current loss", "loss_metrics/global_avg_loss"), "loss"),
    "memory/max_reserved(GiB)": "peak_memory_gib",
}
# "validate step:" and a fork's "final step:" are summaries, not training steps.
_STEP = re.compile(r"(?<![\w/])(?<![a-z] )step: {1,12}+(?P<step>\d{1,15}+),? {1,4}+(?=(?:current )?loss: )")
_FIELD = re.compile(rf"((?:current )?[A-Za-z][\w/()]{{0,40}}+): {{1,12}}+({NUMBER})(GiB|%|,? |\n)")
_NAMES = {"iter": "step_time_s", "memory": "peak_memory_gib", "mfu": "logged_mfu_percent"}
_SETTINGS = {
    "micro_batch_size": r"local batch size (\d+)",
    "global_batch_size": r"global batch size (\d+)",
    "seq_length": r"(?:sequence|context) length (\d+)",
    "steps": r"total steps (\d+)",
    "tokens_per_step": r"(?<!\d)(\d{1,15}+) tokens per train step",
}
_DATA_DIMENSIONS = ("dp", "dp_replicate", "dp_shard", "dp_shard_mod_ep", "dp_shard_in_ep")


def _step_spans(text: str) -> Iterator[Spans]:
    for record, start, end in reports_in(text, _STEP):
        for field in _FIELD.finditer(text, start, end):
            record.add(_NAMES.get(field[1], field[1]), field.span(2), TAGS)
            if field[1] == "mfu":
                break
        if "logged_mfu_percent" in record.spans or "mfu: N/A" in text[start:end]:
            record.constants["_closed"] = 1
        yield record


class TorchtitanReader(ConsoleReader):
    name = trainer = "torchtitan"
    tags = TAGS
    telltale_tags = ("loss_metrics/*",)

    def locators(self) -> dict[str, Locator]:
        return {"step: ": _step_spans}

    def handlers(self) -> dict[str, Handler]:
        formats = ("8Linear", "Float8 tensorwise", "Float8 training active", "] nvfp4_")
        return {
            **dict.fromkeys(("Starting job: ", "torchtitan version"), self._job_starts),
            "device mesh with": self._mesh,
            "CUDA capacity: ": self._device,
            " total parameters": self._model,
            **dict.fromkeys(("Trainer is initialized", "Training starts at step"), self._settings),
            **dict.fromkeys(formats, self._quantised),
        }

    def _job_starts(self, text: str, number: int) -> None:
        if "INFO" in text:
            version = re.search(r"torchtitan version: (\S{1,40})", text)
            self.note(number, environment={"torchtitan": version[1]} if version else {}, replaces=True)

    def _mesh(self, text: str, number: int) -> None:
        sizes = {name: int(size) for name, size in re.findall(r"\b(\w{2,20})=(\d{1,6})\b", text[:1000])}
        if listed := re.search(r"with [\[(]([^\])]{1,200})[\])], [\[(]([\d, ]{1,80})[\])]", text[:1000]):
            counts = map(int, re.findall(r"\d{1,6}", listed[2]))
            sizes = dict(zip(re.findall(r"\w+", listed[1]), counts, strict=False))
        if not sizes:
            return
        values: dict[str, object] = {f"parallel.{name}": sizes.get(name, 1) for name in ("tp", "pp", "cp")}
        # Expert parallelism borrows GPUs from the other dimensions.
        values["gpus"] = math.prod(sizes.get(name, 1) for name in (*_DATA_DIMENSIONS, "tp", "pp", "cp"))
        values["parallel.ep"] = sizes.get("ep")
        if date := re.search(r"\d{4}-\d\d-\d\d", text[:200]):
            values["date"] = date[0]
        self.note(number, values=values)

    def _device(self, text: str, number: int) -> None:
        if device := re.search(r"CUDA capacity: (.{1,80}?)(?: \(\d+\))? with", text):
            self.note(number, values={"system": device[1]}, environment={"device": device[1]})

    def _model(self, text: str, number: int) -> None:
        if model := re.search(r"Model (\S{1,40} \S{1,40}) size: ([\d,]{0,20})", text):
            values = {"model": model[1], "architecture.parameters": model[2].replace(",", "")}
            self.note(number, values=values, starts_launch=False)

    def _settings(self, text: str, number: int) -> None:
        found = {key: re.search(pattern, text[:1000]) for key, pattern in _SETTINGS.items()}
        values = {key: int(match[1][:15]) for key, match in found.items() if match}
        if values.get("tokens_per_step") and values.get("seq_length"):
            sequences, rest = divmod(values["tokens_per_step"], values["seq_length"])
            values |= {} if rest else {"global_batch_size": sequences}
        self.note(number, values=values)

    def _quantised(self, text: str, number: int) -> None:
        if "INFO" in text:
            precision = "nvfp4" if "nvfp4_" in text else "mxfp8" if "MXFP8" in text else "fp8"
            self.note(number, values={"precision": precision}, starts_launch=False)

    def rows(self, step_lines: StepLines) -> Steps:
        rows = whole_lines(step_lines.table(_step_spans))
        # Pipeline stages that do not hold the loss print a negative whole number in its place.
        loss = column(rows, "loss")
        placeholder = np.isfinite(loss) & (loss < 0) & (loss == np.floor(loss))
        if placeholder.any():
            rows["loss"] = np.where(placeholder, np.nan, loss)
            rows["_real_loss"] = (~placeholder).astype(float)
        return rows

    def finish(self, launch: Launch) -> None:
        if length(launch.rows) and not is_report(launch.rows).any():
            cause = "The step lines have no 'tps', 'wps' or 'iter' field, so there is no speed."
            self.warn_once("renamed-field", f"{cause} Convert them to CSV.", launch.rows["_line"][0])
