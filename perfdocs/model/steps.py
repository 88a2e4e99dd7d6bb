"""Steps as columns of floats. pandas is too slow to import for `parse`, so a table is a plain dict."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfdocs.model.metrics import TAGS
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
Steps = dict[str, Values]

# A plain NaN is a value that was not logged. A NaN that the trainer did log means divergence,
# and is told apart by its payload bits, which copying keeps.
_LOGGED_NAN_BITS = 0x7FF8_0000_0000_0001
LOGGED_NAN = float(np.array(_LOGGED_NAN_BITS).view(np.float64))

RATE_COLUMNS = ("tokens_per_s_per_gpu", "tflops_per_gpu")
_OUR_COLUMNS = ("step", "launch", "covers", "excluded")


def logged(value: float) -> float:
    return LOGGED_NAN if value != value else value


def was_logged(values: Values) -> Mask:
    return np.asarray(~np.isnan(values) | (values.view(np.int64) == _LOGGED_NAN_BITS))


def usable(values: Values) -> Mask:
    return np.asarray(np.isfinite(values) & (values > 0))


def length(table: Steps) -> int:
    return len(next(iter(table.values()), ()))


def column(table: Steps, name: str) -> Values:
    return table[name] if name in table else np.full(length(table), np.nan)


def take(table: Steps, rows: Any) -> Steps:
    if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
        return dict(table)
    return {name: values[rows] for name, values in table.items()}


def concat(tables: Sequence[Steps]) -> Steps:
    if len(tables) == 1:
        return dict(tables[0])
    names = list(dict.fromkeys(name for table in tables for name in table))
    require_size(sum(map(length, tables)), len(names))
    return {name: np.concatenate([column(table, name) for table in tables]) for name in names}


def from_records(records: Sequence[dict[str, float]]) -> Steps:
    names = list(dict.fromkeys(name for record in records for name in record))
    require_size(len(records), len(names))
    return {name: np.array([record.get(name, np.nan) for record in records], dtype=float) for name in names}


def require_size(rows: int, columns: int) -> None:
    if columns > limits.TABLE_COLUMNS or rows * columns > limits.TABLE_CELLS:
        raise PerfdocsError(
            f"The log has {columns:,} fields over {rows:,} steps, which is past the limit of "
            f"{limits.TABLE_COLUMNS:,} fields or {limits.TABLE_CELLS:,} values. Split it, "
            "or log fewer fields."
        )


def column_name(tag: str) -> tuple[str, float]:
    """Our column for a trainer's tag, and the factor to our unit. An unknown tag keeps its name."""
    if tag in _OUR_COLUMNS or tag.startswith("_"):
        return f"log/{tag}", 1
    return TAGS.get(tag, (tag, 1))


def is_report(table: Steps) -> Mask:
    """A step with no finite time or rate is no report."""
    timed = usable(column(table, "step_time_s"))
    for name in RATE_COLUMNS:
        if name in table and (name == "tokens_per_s_per_gpu" or not timed.any()):
            timed |= usable(table[name])
    return timed & (column(table, "step") >= 1)


def valid_steps(table: Steps) -> Steps:
    steps = column(table, "step")
    return take(table, (steps >= 0) & (steps < limits.LARGEST_STEP) & (steps == np.floor(steps)))
