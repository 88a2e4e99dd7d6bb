"""Whole-file JSON: NeMo RL's metrics.json and the golden values of Megatron-LM and Megatron-Bridge."""

import json
import re
from typing import Any

from perfdocs.frameworks.generic.steps_table import launches_from_objects
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import LogStream
from perfdocs.logs.series import TaggedPoints, launch_from_series
from perfdocs.util.cells import parse_number
from perfdocs.util.files import parse_json
from perfdocs.util.findings import PerfdocsError, warning

_OPENING = re.compile(rb"\s*+(?:\{\s*+[\"}]|\[\s*+[{\]])")


def opens_as_json(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def is_one_document(content: LogStream) -> bool:
    """False for JSON Lines, and for a console log that merely begins with some JSON."""
    if not opens_as_json(content.head):
        return False
    text = content.head.decode(errors="replace").lstrip()
    try:
        _, end = json.JSONDecoder().raw_decode(text)
    except json.JSONDecodeError as problem:
        return "\n" not in text[problem.pos :].rstrip()
    except (RecursionError, ValueError):
        return True
    return not text[end:].strip()


def read_json(content: LogStream) -> tuple[str, list[Launch]]:
    data = parse_json(content.whole().decode(errors="replace"), content.name)
    if isinstance(data, list) or "step" in data:
        return "jsonl", launches_from_objects(data if isinstance(data, list) else [data], content.name)
    for wrapper in ("current", "baseline"):
        if isinstance(data.get(wrapper), dict):
            data = data[wrapper]
            break
    entries = {key: value for key, value in data.items() if isinstance(value, dict)}
    if any("values" in entry for entry in entries.values()):
        return "megatron-golden", [_megatron_golden(data, entries, content.name)]
    if any(_step(key) is not None for key in entries):
        return "bridge-golden", [_bridge_golden(data, entries)]
    if any(key.startswith(("train/", "timing/")) for key in entries):
        return "nemo-rl-metrics", [launch_from_series({tag: _points(one) for tag, one in entries.items()})]
    raise PerfdocsError(
        "This JSON is neither golden values nor a NeMo RL metrics.json. Give a log, or a table of steps.",
        content.name,
        code="unknown-format",
    )


def _step(key: Any) -> int | None:
    return int(key) if re.fullmatch(r"[0-9]{1,15}", str(key)) else None


def _number(value: Any) -> float | None:
    """The text "nan" marks a point that was not logged. A bare NaN was logged."""
    if isinstance(value, str):
        return None if "nan" in value.lower() else parse_number(value)
    return (
        float(value) if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e300) else None
    )


def _points(values: dict[Any, Any], shift: int = 0) -> dict[int, float]:
    pairs = ((_step(key), _number(value)) for key, value in values.items())
    return {step + shift: value for step, value in pairs if step is not None and value is not None}


def _megatron_golden(data: dict[str, Any], entries: dict[str, Any], file: str) -> Launch:
    series: TaggedPoints = {}
    for tag, entry in entries.items():
        values, start = entry.get("values"), _step(entry.get("start_step")) or 0
        if isinstance(values, list):
            interval = _step(entry.get("step_interval")) or 1
            values = {(start or 1) + index * interval: value for index, value in enumerate(values)}
        if isinstance(values, dict):
            series[tag] = _points(values)
    launch = launch_from_series(series)
    launch.facts["trainer"] = "megatron-lm"
    if "iteration_timing_avg" in data and "iteration-time" not in series:
        message = "These golden values hold only an average time, which has no window. Use the run's log."
        launch.findings.append(warning("no-step-times", message, file))
    return launch


def _bridge_golden(data: dict[str, Any], entries: dict[str, Any]) -> Launch:
    by_tag: dict[str, dict[str, Any]] = {}
    for key, entry in entries.items():
        for tag, value in entry.items():
            by_tag.setdefault(tag, {})[key] = value
    launch = launch_from_series({tag: _points(values, shift=1) for tag, values in by_tag.items()})
    launch.facts["trainer"] = "megatron-bridge"
    if (gigabytes := _number(data.get("max_alloc"))) and 0 < gigabytes < 1e9:
        launch.peak_memory_gib = gigabytes * 1e9 / 2**30
    return launch
