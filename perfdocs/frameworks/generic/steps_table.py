"""A plain table of steps, as JSON Lines or CSV, so that any trainer can take part."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from perfdocs.frameworks import nemo2, torchtitan
from perfdocs.frameworks.megatron import console as megatron
from perfdocs.frameworks.nemo_rl import tags as nemo_rl
from perfdocs.logs.console import ConsoleReader
from perfdocs.logs.failures import Failures
from perfdocs.logs.json_files import objects_in, sections_of
from perfdocs.logs.launches import Launch
from perfdocs.logs.scanner import Handler, StepLines
from perfdocs.model.facts import COUNT_KEYS, clean_facts, flatten
from perfdocs.model.metrics import SPEEDS
from perfdocs.model.steps import Steps, Tags, column_name, from_records, length, numbers_in, take, valid_steps
from perfdocs.util.findings import PerfdocsError

# A table may be headed by these trainers' own tags, and a check may use them on any log.
TAGS: Tags = {**megatron.TAGS, **nemo_rl.TAGS, **nemo2.TAGS, **torchtitan.TAGS}
KNOWN_COLUMNS = ("step", *SPEEDS, "loss", "grad_norm", "reward", "skipped", "excluded", "peak_memory_gib")
_SPELLINGS: dict[str, tuple[str, float]] = {re.sub("_", "", name): (name, 1) for name in KNOWN_COLUMNS} | {
    "iteration": ("step", 1),
    "rank": ("_rank", 1),
    "steptimems": ("step_time_s", 1e-3),
    **dict.fromkeys(("steptimesec", "steptimeseconds"), ("step_time_s", 1)),
    **dict.fromkeys(("tokenssgpu", "tokenssecgpu", "tokenspersecpergpu"), ("tokens_per_s_per_gpu", 1)),
    "tflopsgpu": ("tflops_per_gpu", 1),
}


def table_column(heading: str) -> tuple[str, float]:
    return _SPELLINGS.get(re.sub(r"[\W_]+", "", heading.lower())) or column_name(heading.strip(), TAGS)


class TableReader(ConsoleReader):
    """Takes rows one by one; the subclasses find them in a file."""

    def rows(self, step_lines: StepLines) -> Steps:
        rows = valid_steps(from_records(self.records))
        if not length(rows) or not any(name in rows for name in SPEEDS):
            return {}
        if length(rows) > 2 and np.all(np.diff(rows["step"]) < 0):
            rows = take(rows, slice(None, None, -1)) | {"_line": rows["_line"]}
        if rows["step"].min() == 0:
            rows["step"] = rows["step"] + 1
        return rows

    def finish(self, launch: Launch) -> None:
        for key in COUNT_KEYS:
            if key in launch.rows and key != "steps" and len(set(launch.rows[key].tolist())) == 1:
                launch.facts = clean_facts({key: float(launch.rows[key][0])}) | launch.facts


class JsonLinesReader(TableReader):
    name = "jsonl"
    tags = TAGS

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(('"step"', '"Step"', '{"config"'), self._line)

    def _line(self, text: str, number: int) -> None:
        try:
            with suppress(RecursionError):
                for count, entry in enumerate(objects_in(text), 1):
                    self.add(entry, number)
                    if self.banners and self.banners[-1].line == number:
                        self.used[number] = _only_facts(entry) if count == 1 else None
        except ValueError:
            if text.endswith("\n") and self.records and text.lstrip().startswith("{"):
                message = "A line is not whole JSON and was passed over. Mend it."
                self.warn_once("broken-line", message, number)

    def read_document(self, document: Any) -> list[Launch] | None:
        if isinstance(document, dict) and "step" not in document:
            return None
        for number, entry in enumerate(document if isinstance(document, list) else [document], 1):
            if isinstance(entry, dict):
                self.add(entry, number)
        if launches := self.launches(StepLines(), Failures(self.file)):
            return launches
        raise no_speed_column(self.file, None)

    def near_miss(self, head: bytes) -> PerfdocsError | None:
        return no_speed_column(self.file, None) if head.lstrip().startswith(b'{"step"') else None

    def add(self, entry: dict[str, Any], number: int) -> None:
        if isinstance(entry.get("config"), dict) and "step" not in entry:
            stated = sections_of(entry).get("environment", {})
            environment = {key: str(item) for key, item in stated.items()}
            self.note(number, values=flatten(entry["config"]), environment=environment, replaces=True)
        elif "step" in (record := numbers_in(flatten(entry), table_column)):
            self.add_record({"_line": number} | record)

    def recognised(self) -> bool:
        return any(clean_facts(banner.values) for banner in self.banners)


def _only_facts(entry: dict[str, Any]) -> str | None:
    """A line of settings without those that give no fact, if it has any."""
    given = flatten(entry["config"])
    facts = {key: value for key, value in given.items() if key == "log_interval" or clean_facts({key: value})}
    rest = {key: entry[key] for key in entry.keys() & {"environment"}}
    is_all_used = facts == given and len(entry) == 1 + len(rest)
    return None if is_all_used else json.dumps({"config": facts, **rest}) + "\n"


def no_speed_column(file: str, line: int | None) -> PerfdocsError:
    needs = "'step', and 'step_time_s', 'step_time_ms' or 'tokens_per_s_per_gpu'"
    message = f"The table has no step with a time or a rate. It needs {needs}."
    return PerfdocsError(message, file, line, "no-steps")
