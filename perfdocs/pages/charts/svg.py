"""Drawing a chart as SVG: the same bytes each time, and legible on a phone, in light and in dark."""

import math
import textwrap
from collections.abc import Callable
from html import escape
from itertools import groupby
from typing import Any

from perfdocs.pages.charts.data import Bars, Chart, Lines
from perfdocs.util.findings import printable

# As wide as a phone's column, so that its text is not scaled down there.
_WIDTH, _MARGIN, _LINE = 360, 10, 16
_LARGEST_SCALE = 1.3
_LETTER, _LETTERS = 7.2, 47
_PLOT_HEIGHT = 150
_COLOURS = ("#3b82d6", "#d9772b", "#2a9d76", "#b565c9", "#d65a6f", "#a08f22")
_DASHES = ("none", "6 3", "2 2", "8 3 2 3", "10 4", "1 4")
# It brings its own background, since not every browser tells an image which scheme its page has.
_STYLE = (
    "svg{--paper:#fff;--ink:#24292f;font:13px Helvetica,Arial,sans-serif}"
    "@media(prefers-color-scheme:dark){svg{--paper:#1e2129;--ink:#e6e8ec}}"
    "text{fill:var(--ink,#24292f)}.paper{fill:var(--paper,#fff)}"
    ".ink{stroke:var(--ink,#24292f);fill:none}.grid{opacity:.15}"
)
Scale = Callable[[float], float]


class _Canvas:
    def __init__(self) -> None:
        self._elements = [f"<style>{_STYLE}</style>"]
        self.add("rect", "paper", width="100%", height="100%")
        # Where the next line of text goes.
        self.y = 4.0

    def add(self, tag: str, kind: str = "", words: str = "", **given: Any) -> None:
        """Only `words` may be a user's text."""
        values = "".join(
            f' {key.replace("_", "-")}="{one:{".1f" if isinstance(one, float) else ""}}"'
            for key, one in given.items()
        )
        opening = f'<{tag}{values} class="{kind}"' if kind else f"<{tag}{values}"
        self._elements.append(f"{opening}>{escape(words, quote=False)}</{tag}>" if words else f"{opening} />")

    def text(self, x: float, y: float, words: str, anchor: str = "start", **style: Any) -> None:
        self.add("text", words=printable(words), x=x, y=y, text_anchor=anchor, **style)

    def paragraph(self, words: str, indent: int = 0, **style: Any) -> None:
        # Bold letters are wider.
        letters = _LETTERS * (0.88 if "font_weight" in style else 1) - indent / _LETTER
        for line in textwrap.wrap(words, round(letters), max_lines=4, placeholder=" \u2026"):
            self.y += _LINE
            self.text(_MARGIN + indent, self.y, line, **style)

    def svg(self) -> bytes:
        height = round(self.y + _MARGIN)
        sizes = f'width="{_WIDTH * _LARGEST_SCALE:.0f}" height="{height * _LARGEST_SCALE:.0f}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {sizes} viewBox="0 0 {_WIDTH} {height}">'
        return f"{opening}{''.join(self._elements)}</svg>".encode(errors="replace")


def draw(chart: Chart) -> bytes:
    canvas = _Canvas()
    canvas.paragraph(chart.title, font_weight="bold")
    _bars(canvas, chart) if isinstance(chart, Bars) else _lines(canvas, chart)
    return canvas.svg()


def _bars(canvas: _Canvas, chart: Bars) -> None:
    """Each label stands above its bar, which leaves the bar the whole width."""
    canvas.paragraph(chart.unit)
    longest = max(value for _, value, _, _ in chart.bars) or 1
    for label, value, colour, words in chart.bars:
        canvas.y += 4
        canvas.paragraph(label)
        length = (_WIDTH - 2 * _MARGIN - 70) * value / longest
        canvas.add(
            "rect", x=_MARGIN, y=canvas.y + 4, width=length, height=12, fill=_COLOURS[colour % len(_COLOURS)]
        )
        canvas.y += 15
        canvas.text(_MARGIN + length + 5, canvas.y, words)


def _ticks(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    """Round numbers, from at or below `low` to at or above `high`."""
    rough = max((high - low) / most, least_step) or abs(high) / 100 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))
    first = math.floor(low / step)
    return [step * number for number in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _tick(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (end - start) * ((value - low) / (high - low) if high > low else 0.5)


def _lines(canvas: _Canvas, chart: Lines) -> None:
    canvas.paragraph(chart.y_label)
    xs = [x for _, own, _ in chart.series for x in own]
    ys = [y for _, _, own in chart.series for y in own if not math.isnan(y)]
    low, high = min(0, *ys) if chart.from_zero else min(ys), max(ys)
    room = max(0, chart.least_span * high - (high - low)) / 2
    ticks = _ticks(low - room, high + room, 4, max(map(abs, ys)) / 500)
    left, right = _MARGIN + 6 + _LETTER * max(len(_tick(tick)) for tick in ticks), _WIDTH - _MARGIN
    top = canvas.y + 12 + _LINE * bool(chart.rules)
    bottom = top + _PLOT_HEIGHT
    across, up = _scale(min(xs), max(xs), left + 6, right - 6), _scale(ticks[0], ticks[-1], bottom, top)
    for first, last in chart.shaded:
        start, end = max(across(first), left), min(across(last), right)
        canvas.add(
            "rect", x=start, y=top, width=end - start, height=_PLOT_HEIGHT, fill=_COLOURS[2], opacity="0.2"
        )
    for tick in ticks:
        canvas.add("path", "ink grid", d=f"M{left:.1f} {up(tick):.1f}H{right}")
        canvas.text(left - 5, up(tick) + 4, _tick(tick), "end")
    for x, _ in chart.rules:
        canvas.add("path", "ink", d=f"M{across(x):.1f} {top - 4:.1f}V{bottom:.1f}", stroke_dasharray="4 3")
    _labels(canvas, [(across(x), words) for x, words in chart.rules], top - 8)
    for number, (_, places, values) in enumerate(chart.series):
        _series(canvas, list(zip(map(across, places), map(up, values), strict=True)), chart, number)
    for x, y in chart.ringed:
        canvas.add("circle", "ink", cx=across(x), cy=up(y), r=6)
    steps = (tick for tick in _ticks(min(xs), max(xs), 5, 1) if min(xs) <= tick <= max(xs))
    named = [(float(x), name) for x, name in enumerate(chart.x_names)] or [
        (tick, _tick(tick)) for tick in steps
    ]
    named.sort(key=lambda label: label[0] in dict(chart.rules))
    for x in _labels(canvas, [(across(x), name) for x, name in named], bottom + 18):
        canvas.add("path", "ink", d=f"M{x:.1f} {bottom:.1f}v4")
    canvas.y = bottom + 36
    canvas.text(
        (left + right) / 2, canvas.y, chart.x_label + " (the window is shaded)" * bool(chart.shaded), "middle"
    )
    for number, (label, _, _) in enumerate(chart.series):
        if label:
            _series(canvas, [(_MARGIN + 2.0, canvas.y + 12), (_MARGIN + 24.0, canvas.y + 12)], chart, number)
            canvas.paragraph(label, 32)


def _series(canvas: _Canvas, points: list[tuple[float, float]], chart: Lines, number: int) -> None:
    """The line breaks where a value is missing."""
    colour = _COLOURS[(chart.colours[number] if chart.colours else number) % len(_COLOURS)]
    dashes = _DASHES[number % len(_DASHES)]
    for is_gap, group in groupby(points, lambda point: math.isnan(point[1])):
        if not is_gap:
            stretch = list(group)
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in stretch)
            canvas.add(
                "polyline", points=path, fill="none", stroke=colour, stroke_width=2, stroke_dasharray=dashes
            )
            for x, y in stretch if len(points) <= 60 or len(stretch) == 1 else ():
                canvas.add("circle", cx=x, cy=y, r=2.5, fill=colour)


def _labels(canvas: _Canvas, labels: list[tuple[float, str]], y: float) -> list[float]:
    """As many as fit, from the last one back. Returns where those stand."""
    taken: dict[float, tuple[float, float]] = {}
    for x, words in reversed(labels):
        words = words if len(words) <= 16 else f"{words[:5]}\u2026{words[-10:]}"
        half = _LETTER * len(words) / 2
        middle = min(max(x, half + 2), _WIDTH - half - 2)
        if all(abs(middle - other) >= half + width + 8 for other, width in taken.values()):
            canvas.text(middle, y, words, "middle")
            taken[x] = middle, half
    return list(taken)
