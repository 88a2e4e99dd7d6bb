"""The number in a published cell, with what people write around it: ~5.7k, 457 ms, 41.2%, 310 +- 4."""

import re
from dataclasses import dataclass

from perfdocs.results.headings import MEMORY, RATE, STEP_TIME, TFLOPS
from perfdocs.util import cells

_CELL = re.compile(
    r"([~\u2248]?) ?([-+\u2212]?[\d.][\d.,' \u2019]*+(?:e[-+]?\d{1,3})?) ?"
    r"([^\d\xb1+]*+)(?:(?:\xb1|\+/?-) ?[\d.,]++ ?(\D*+))?",
    re.I,
)
_PER_GPU = "(?:/(?:gpu|chip|device))?"
_TOKENS = f"(?: ?(?:tps|(?:tokens?|tok)/s(?:ec)?){_PER_GPU})?"
_PER_STEP = "(?:/(?:it|iter|step))?"
# For each field, the units that a cell may name, with the power of ten to the field's own.
_UNITS = {
    STEP_TIME: {f"(?:s|secs?|seconds?){_PER_STEP}": 0, f"ms{_PER_STEP}": -3},
    RATE: {_TOKENS: 0, f"k{_TOKENS}": 3, f"m{_TOKENS}": 6},
    TFLOPS: {f"tflops?(?:/s(?:ec)?)?{_PER_GPU}": 0, "k": 3},
    MEMORY: {"gib": 0},
    "mfu": {"%": -2},
}


@dataclass(frozen=True)
class TypedNumber:
    digits: str
    unit: str
    is_approximate: bool

    def exponent(self, field: str) -> int | None:
        """None for no unit, and for one that the field cannot have."""
        units = _UNITS.get(RATE if field.endswith(RATE) else field, {}) if self.unit else {}
        return next((one for unit, one in units.items() if re.fullmatch(unit, self.unit, re.I)), None)


def written(cell: str) -> TypedNumber | None:
    if not (found := _CELL.fullmatch(cell.strip("*_ "))):
        return None
    about, digits, unit, spread_unit = found.groups("")
    # The spread's own unit may be another, as in 310 +- 2%.
    return TypedNumber(digits.strip(), unit.strip() or spread_unit.strip(" %"), bool(about))


def last_digit(printed: str) -> float:
    """What the last digit of a stored figure is worth: 0.01 for 92.80, and 100 for 12.3k."""
    number = written(printed)
    if not number or cells.parse_number(number.digits) is None:
        return 1
    whole, _, decimals = number.digits.replace(",", "").partition(".")
    zeros = len(whole) - len(whole.rstrip("0")) if number.is_approximate and not decimals else 0
    return float(f"1e{zeros - len(decimals) + (number.exponent(RATE) or 0)}")
