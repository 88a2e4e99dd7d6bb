"""Console logs of NeMo RL: sync and async GRPO, DAPO, SFT and DPO. And the same series as JSON."""

import re
from pprint import pformat
from typing import Any

from perfdocs.frameworks.nemo_rl.job_folder import RayFolder
from perfdocs.frameworks.nemo_rl.keys import config_in_dump, facts_in, only_facts
from perfdocs.frameworks.nemo_rl.tags import TAGS, interpret_tags
from perfdocs.logs.console import BuiltinReader, ConsoleReader
from perfdocs.logs.json_files import as_points, sections_of
from perfdocs.logs.launches import Launch
from perfdocs.logs.lines import NUMBER, without_prefix
from perfdocs.logs.scanner import Block, Handler, StepLines
from perfdocs.logs.series import launch_from_series
from perfdocs.model.steps import STAGE_PREFIX, Steps, column, from_records, valid_steps

_HEADER = re.compile(r"={10} (Step|Epoch) (\d{1,12})/(\d{1,12}) =")
_HEADING = re.compile(r"(Validation)[^:]{0,80}:|(Training Results|Timing|Performance Metrics):")
# The bullet may have been through a Windows code page.
_BULLET = re.compile(
    rf"(?:•|â€¢|ΓÇó|\ufffd|  [-?]) ([A-Za-z][^:\n]{{0,80}}+): ({NUMBER})(s|%| TFLOPS| steps|(?=[\s(\[]))"
    rf"(?: \(({NUMBER}) TFLOPS per rank)?"
)
_DUMP_LINE = re.compile(r" +(?:['\"\[{(\d-]|None|True|False|\w{1,60}[=(])")
_LABELS = {
    "Total step time": "timing/train/total_step_time",
    "Loss": "train/loss",
    **dict.fromkeys(("Avg Reward", "Avg Total Reward"), "train/reward"),
    "Avg Filtered Reward": "train/filtered_reward",
    "Generation KL Error": "train/gen_kl_error",
    "Mean Generation Length": "train/mean_gen_tokens_per_sample",
    "Mean Total Tokens per Sample": "train/mean_total_tokens_per_sample",
    "E2E (Samples/sec/gpu)": "performance/samples_per_sec_per_gpu",
    "E2E (Samples/sec)": "performance/samples_per_sec",
    "E2E (Tokens/sec/gpu)": "performance/tokens_per_sec_per_gpu",
    "E2E (Tokens/sec)": "performance/tokens_per_sec",
    "Generation Worker Group (Tokens/sec/gpu)": "performance/generation_tokens_per_sec_per_gpu",
    "Generation Worker Group (Tokens/sec)": "performance/generation_tokens_per_sec",
    "Training FLOPS": "performance/train_flops_per_gpu",
    "Training Model Floating Point Utilization": "performance/train_fp_utilization",
}
_PREFIXES = {"Timing": STAGE_PREFIX, "Training Results": "train/", "Performance Metrics": "performance/"}


class NemoRlReader(ConsoleReader):
    """A report is a block of lines, and exists from its 'Total step time' on."""

    name = trainer = "nemo-rl"
    tags = TAGS
    rounding = (0.0051, 0.0)
    has_fixed_length = False
    job_folder = RayFolder()
    telltale_tags = (f"{STAGE_PREFIX}*",)

    def __init__(self, file: str) -> None:
        super().__init__(file)
        self._reports: list[dict[str, float]] = []
        self._current: dict[str, float] = {}
        self._section: str | None = None
        self._step_limit: int | None = None
        self._begin_launch()

    def _begin_launch(self) -> None:
        self._first_report = len(self._reports)
        self._epoch = self._epochs = 0
        self._earlier_epoch_steps: int | None = 0
        self._current = {}

    def handlers(self) -> dict[str, Handler]:
        bullets = ("• ", "â€¢ ", "ΓÇó ", "s/sec", "Total step time", " Loss: ")
        return {
            "Final config:": self._dump,
            **dict.fromkeys(("= Step ", "= Epoch "), self._header),
            "train step ": self._closing_counter,
            **dict.fromkeys(("Saving checkpoint for step", "Starting validation at step"), self._hint),
            "Max number of steps has": self._reached_last_step,
            **dict.fromkeys((" Results", " Timing:", "Performance Metrics:"), self._heading),
            **dict.fromkeys(bullets, self._bullet),
        }

    def _dump(self, text: str, number: int) -> Block:
        banner = self.note(number, replaces=True)
        self._step_limit = None
        self._begin_launch()
        lines: list[str] = []
        attempts = 0

        def line(text: str, number: int) -> bool:
            nonlocal attempts
            body = without_prefix(text).rstrip()
            if "Using log directory" in body or _HEADER.search(body) or attempts > 20:
                cause = "The configuration dump cannot be read, so its facts are unknown."
                self.warn_once("config-unreadable", f"{cause} Give them with --set.", banner.line)
                return False
            if not (_DUMP_LINE.match(body) if lines else body.lstrip().startswith(("{", "MasterConfig("))):
                return True
            lines.append(body)
            if not body.endswith(("}", ")")):
                return True
            attempts += 1
            if (config := config_in_dump("\n".join(lines))) is None:
                return True
            banner.values = dict(facts_in(config))
            # No line of a nested dump can be read without the others, so it is written anew.
            self.used[number] = pformat(only_facts(config), width=200) + "\n"
            self._step_limit = banner.values.get("steps")
            return False

        return line

    def recognised(self) -> bool:
        return bool(self._current or self._epoch) or any(banner.values for banner in self.banners)

    def _last_step(self) -> int:
        return int(self._reports[-1]["step"]) if len(self._reports) > self._first_report else 0

    def _header(self, text: str, number: int) -> None:
        if not (header := _HEADER.search(text)) or "│" in text:
            return
        self.used[number] = None
        counter, total = int(header[2]), int(header[3])
        self._section = None
        if header[1] == "Epoch":
            if counter <= self._epoch:
                self.note(number)
                self._begin_launch()
            self._epoch, self._epochs = counter, total
            self._earlier_epoch_steps = self._last_step() or None
            return
        if self._earlier_epoch_steps is None:
            self._earlier_epoch_steps = (self._epoch - 1) * total
        step = self._earlier_epoch_steps + counter
        self._current = {"step": step, "_planned": self._last_planned_step(total)}

    def _last_planned_step(self, epoch_steps: int) -> int:
        """A header's total is the smaller of an epoch and the step limit; only a second epoch tells which."""
        limit = self._step_limit
        if not self._epoch:
            return epoch_steps
        remaining = (self._epochs - self._epoch + 1) if limit or self._epoch > 1 else 1
        planned = (self._earlier_epoch_steps or 0) + remaining * epoch_steps
        return min(planned, limit or planned)

    def _closing_counter(self, text: str, number: int) -> None:
        """The single controller names a step after its timing block."""
        counter = re.search(r"\btrain step (\d{1,12})/(\d{1,12})\s", text)
        if counter and "_line" in self._current:
            self.used[number] = None
            self._current |= {"step": int(counter[1]), "_planned": int(counter[2])}

    def _hint(self, text: str, number: int) -> None:
        hint = re.search(r"step (\d{1,12})\D", text)
        if not hint or "step" not in self._current or "_line" in self._current or not int(hint[1]):
            return
        self.used[number] = None
        self._current["excluded"] = 1
        # These lines give the global step, which a resume into a later epoch needs.
        shift = int(hint[1]) - int(self._current["step"])
        if shift and self._epoch > 1:
            self._earlier_epoch_steps = (self._earlier_epoch_steps or 0) + shift
            for report in (*self._reports[self._first_report :], self._current):
                report["step"] += shift

    def _reached_last_step(self, text: str, number: int) -> None:
        if self._last_step():
            self.used[number] = None
            self._reports[-1]["_planned"] = self._last_step()

    def _heading(self, text: str, number: int) -> None:
        if not (heading := _HEADING.search(text[:2000])) or "│" in text:
            return
        self.used[number] = None
        self._section = heading[2]
        if heading[1] and "step" in self._current and "_line" not in self._current:
            self._current["excluded"] = 1

    def _bullet(self, text: str, number: int) -> None:
        if "│" in text:
            return
        for label, value, unit, per_rank in _BULLET.findall(text[-4000:]):
            if label == "Total step time" and unit == "s":
                self._begin_report(number)
            if self._section is None or (label == "Training FLOPS" and not per_rank):
                continue
            tag = _LABELS.get(label) or _PREFIXES[self._section] + _tag_of(label)
            if tag.startswith(STAGE_PREFIX) and unit != "s":
                continue
            self.used[number] = None
            amount = float((per_rank or value).replace(",", ""))
            self._current[self.column_of(tag)[0]] = amount / 100 if unit == "%" else amount

    def _begin_report(self, number: int) -> None:
        if "_line" in self._current:
            self._current = {}
        self._current.setdefault("step", self._last_step() + 1)
        self._current["_line"] = number
        self._section = "Timing"
        self._reports.append(self._current)

    def rows(self, step_lines: StepLines) -> Steps:
        return valid_steps(from_records(self._reports))

    def interpret(self, launch: Launch) -> None:
        interpret_tags(launch, rounding=0)

    def finish(self, launch: Launch) -> None:
        interpret_tags(launch, rounding=0.005)
        launch.log_interval = 1
        if "performance/tokens_per_sec" in launch.rows and "tokens_per_s_per_gpu" not in launch.rows:
            cause = "The performance block has no 'E2E (Tokens/sec/gpu)'."
            line = next(iter(column(launch.rows, "_line")), None)
            self.warn_once("renamed-field", f"{cause} Import the run's metrics.json instead.", line)


class MetricsReader(BuiltinReader):
    """The metrics.json that NeMo RL's test scripts make from a run's TensorBoard files."""

    name = "nemo-rl-metrics"

    def read_document(self, document: Any) -> list[Launch] | None:
        tagged = sections_of(document) if isinstance(document, dict) and "step" not in document else {}
        if not any(tag.startswith(("train/", "timing/")) for tag in tagged):
            return None
        series = {tag: as_points(values) for tag, values in tagged.items()}
        return [launch_from_series(series, NemoRlReader(self.file))]


def _tag_of(label: str) -> str:
    if " " not in label:
        return label
    return re.sub(r"[^a-z0-9]+", "_", label.lower().replace("/", " per ")).strip("_")
