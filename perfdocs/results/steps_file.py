"""steps.csv: one row for each report. An empty cell was not logged; nan was logged as NaN."""

import csv
import io
from pathlib import Path

import numpy as np

from perfdocs.model.steps import Mask, Steps, Values, length, logged_names, set_column, take, was_logged
from perfdocs.util.cells import as_csv_text, from_csv_text
from perfdocs.util.files import unreadable
from perfdocs.util.findings import PerfdocsError

_BLOCK_ROWS = 20_000


def write_steps(path: Path, steps: Steps) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        names = logged_names(steps)
        csv.writer(stream, lineterminator="\n").writerow(map(as_csv_text, names))
        for start in range(0, length(steps), _BLOCK_ROWS):
            block = take(steps, slice(start, start + _BLOCK_ROWS))
            columns = [_cells(block[name], was_logged(block, name)) for name in names]
            stream.writelines(f"{','.join(row)}\n" for row in zip(*columns, strict=True))


def _cells(values: Values, logged: Mask) -> list[str]:
    pairs = zip(values.tolist(), logged.tolist(), strict=True)
    return [repr(value).removesuffix(".0") if present else "" for value, present in pairs]


def read_steps(path: Path) -> Steps:
    steps: Steps = {}
    try:
        names, *rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
        columns = zip(*rows, strict=True) if rows else [()] * len(names)
        for name, cells in zip(map(from_csv_text, names), columns, strict=True):
            values = np.array([float(cell or "nan") for cell in cells])
            set_column(steps, name, values, np.array([bool(cell) for cell in cells], bool))
        if not {"step", "in_window"} <= steps.keys():
            raise ValueError("a column is missing")
    except OSError as problem:
        raise unreadable(problem, path) from None
    except (ValueError, csv.Error):
        raise PerfdocsError("The steps are damaged. Restore the file from git.", path) from None
    return steps


def window_of(steps: Steps) -> Steps:
    return take(steps, steps["in_window"] == 1)
