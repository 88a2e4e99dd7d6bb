"""How far a published figure may be from the measured one, by the way that its table rounds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from perfdocs.results.cited import Cited
from perfdocs.results.headings import RATE
from perfdocs.results.page_numbers import last_digit


class Rounding:
    def __init__(self, rows: Sequence[Cited]) -> None:
        tables: dict[Hashable, list[Cited]] = defaultdict(list)
        for row in (row for row in rows if row.figures.get(RATE)):
            tables[row.release, row.table].append(row)
        self._in_whole_sequences: set[Cited] = set()
        for table in tables.values():
            whole = [row for row in table if _is_whole_sequences(row)]
            # One row can be so by chance.
            if len(whole) > max(len(table) / 2, 1):
                self._in_whole_sequences.update(whole)

    def bounds(self, row: Cited, name: str) -> tuple[float, float]:
        """The least and the most that the figure may have been."""
        value, unit = row.figures[name] or 0, last_digit(row.printed.get(name, ""))
        if name == RATE and row in self._in_whole_sequences:
            unit = max(unit, _one_sequence(row))
        half = min(unit, value) / 2
        return value - half, value + half


def _one_sequence(row: Cited) -> float:
    """The tokens/s/GPU of a job that does one sequence in a second."""
    return row.facts.get("seq_length", 0) / row.facts["gpus"] if "gpus" in row.facts else 0


def _is_whole_sequences(row: Cited) -> bool:
    rate, unit = row.figures[RATE] or 0, _one_sequence(row)
    return unit > 1 and abs(rate - round(rate / unit) * unit) <= 0.5
