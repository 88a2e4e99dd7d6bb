"""Tagged series, as containers hold them. The framework whose tags they are gives them meaning."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np

from perfdocs.logs.console import ConsoleReader
from perfdocs.logs.launches import Launch
from perfdocs.logs.plain import PlainReader
from perfdocs.logs.reader import Reader
from perfdocs.model.facts import clean_facts
from perfdocs.model.metrics import SPEEDS
from perfdocs.model.steps import Series, Steps, require_size, set_column
from perfdocs.project.plugins import Plugins, built_in
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError


def is_keyed_by_step(tag: str) -> bool:
    return not (tag.startswith("ray/") or tag.endswith((" vs samples", " vs tokens")))


def owner_of(tags: Collection[str], file: str, plugins: Plugins) -> ConsoleReader:
    """Series that no reader owns are read as a table of steps."""
    readers = {name: reader(file) for name, reader in built_in(ConsoleReader).items()}
    if owner := next((reader for reader in readers.values() if reader.owns(tags)), None):
        return owner
    if any(name in tags for name in SPEEDS):
        return readers["jsonl"]
    for plugin in plugins.added(Reader)[0]:
        # `lint` names one that cannot be made. Here it must not stop the others.
        with suppress(PerfdocsError):
            if (reader := PlainReader(file, plugin)).owns(tags):
                return reader
    return readers["jsonl"]


def launch_from_series(series: Series, owner: ConsoleReader, settings: Mapping[str, str] = {}) -> Launch:
    own_axes = {tag: points for tag, points in series.items() if not is_keyed_by_step(tag)}
    series = {tag: points for tag, points in series.items() if is_keyed_by_step(tag)}
    steps = sorted({step for points in series.values() for step in points if 0 <= step < limits.LARGEST_STEP})
    require_size(len(steps), len(series))
    facts = clean_facts({"trainer": owner.trainer, **owner.container_facts(settings)})
    shift = owner.step_shift(steps[0], steps[-1], facts) if steps else 0
    rows: Steps = {"step": np.array(steps, float) + shift}
    for tag, points in series.items():
        name, factor = owner.column_of(tag)
        if name in rows:
            name, factor = tag if tag not in rows else f"log/{tag}", 1
        values = np.array([points.get(step, np.nan) for step in steps]) * factor
        set_column(rows, name, values, np.array([step in points for step in steps], bool))
    launch = Launch(rows, facts, last_planned_step=facts.get("steps"), own_axes=own_axes)
    launch.default_to_column("global_batch_size", "global_batch_size")
    owner.interpret(launch)
    return launch
