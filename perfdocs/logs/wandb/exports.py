"""A chart that was exported as CSV. It has no configuration and no ending, and may be a sample."""

import csv
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from perfdocs.logs.json_files import as_step
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import LogStream
from perfdocs.logs.series import launch_from_series, owner_of
from perfdocs.model.metrics import SPEEDS
from perfdocs.model.steps import Series, is_report, require_size
from perfdocs.project.plugins import Plugins
from perfdocs.util.findings import PerfdocsError, warning

_INSTEAD = "Give the run's folder or its .wandb file"


def read_export(stream: LogStream, plugins: Plugins) -> list[Launch]:
    rows = _rows(stream)
    axis, *headings = next(rows, None) or [""]
    if axis == "Name":
        cause = "This is W&B's export of its table of runs, which has no steps."
        raise PerfdocsError(f"{cause} {_INSTEAD}.", code="no-speed")
    named = {at: heading.rpartition(" - ") for at, heading in enumerate(headings, 1)}
    tags = {at: tag for at, (_, _, tag) in named.items() if not tag.endswith(("__MIN", "__MAX", "_step"))}
    owner = owner_of(set(tags.values()), stream.name, plugins)
    lacking = f"This is a W&B chart export with no step time or rate. {_INSTEAD}, or export such a chart."
    if not any(owner.column_of(tag)[0] in SPEEDS for tag in tags.values()):
        raise PerfdocsError(lacking, code="no-speed")
    if len({named[at][0] for at in tags}) > 1 or not axis.lower().endswith("step"):
        cause = "This W&B chart export holds several runs, or its x axis is not the step."
        raise PerfdocsError(f"{cause} {_INSTEAD}, or export one run by step.", code="refused-format")
    series: Series = {tag: {} for tag in tags.values()}
    for count, row in enumerate(rows, 1):
        require_size(count, len(series))
        if len(row) > len(headings) and (step := as_step(row[0])) is not None:
            for at, tag in tags.items():
                with suppress(ValueError):
                    series[tag][step] = float(row[at])
    launch = launch_from_series(series, owner)
    if not (reports := is_report(launch.rows)).any():
        raise PerfdocsError(lacking, code="no-speed")
    is_sampled = len(set(np.diff(launch.rows["step"][reports])[1:-1].tolist())) > 1
    doubt = "seems to be a sample of the steps, and " * is_sampled + "does not show how the run ended"
    launch.findings.append(
        warning("chart-export", f"This W&B chart export {doubt}. {_INSTEAD}.", stream.name)
    )
    return [launch]


def _rows(stream: LogStream) -> Iterator[list[str]]:
    """Every cell is quoted, so a strict reading notices a row that is cut."""
    for chunk in stream.chunks():
        for line in chunk.decode(errors="replace").split("\n"):
            with suppress(csv.Error):
                if line and not line.endswith(","):
                    yield next(csv.reader([line], strict=True))
