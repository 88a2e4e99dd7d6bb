"""steps.csv: one row for each report. An empty cell was not logged; nan was logged as NaN."""

import csv
import io
from pathlib import Path

import numpy as np

from perfdocs.model.steps import LOGGED_NAN, Steps, Values, length, was_logged
from perfdocs.util.cells import as_csv_text, from_csv_text
from perfdocs.util.files import unreadable
from perfdocs.util.findings import PerfdocsError

_BLOCK_ROWS = 20_000


def write_steps(path: Path, steps: Steps) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        csv.writer(stream, lineterminator="\n").writerow(map(as_csv_text, steps))
        for start in range(0, length(steps), _BLOCK_ROWS):
            columns = [_cells(values[start : start + _BLOCK_ROWS]) for values in steps.values()]
            stream.writelines(f"{','.join(row)}\n" for row in zip(*columns, strict=True))


def _cells(values: Values) -> list[str]:
    pairs = zip(values.tolist(), was_logged(values).tolist(), strict=True)
    return [repr(value).removesuffix(".0") if present else "" for value, present in pairs]


def read_steps(path: Path) -> Steps:
    special = {"": np.nan, "nan": LOGGED_NAN}
    try:
        names, *rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
        matrix = np.array(
            [[special[cell] if cell in special else float(cell) for cell in row] for row in rows]
        )
        columns = matrix.reshape(len(rows), len(names)).T.copy()
        steps = dict(zip(map(from_csv_text, names), columns, strict=True))
        if not {"step", "in_window"} <= steps.keys():
            raise ValueError("a column is missing")
    except OSError as problem:
        raise unreadable(problem, path) from None
    except (ValueError, csv.Error):
        raise PerfdocsError("The steps are damaged. Restore the file from git.", path) from None
    return steps
