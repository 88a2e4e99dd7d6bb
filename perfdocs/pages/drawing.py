"""Drawing a chart as SVG: the same bytes each time, and legible on a light or a dark page."""

import io
import textwrap
import warnings
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from perfdocs.model.metrics import format_number
from perfdocs.pages.charts import Bars, Chart, Lines
from perfdocs.util.text import printable

# The background is transparent, and this grey has a contrast of 4 to 1 with both white and slate.
_INK = "#7b8089"
_COLOURS = ("#3b82d6", "#d9772b", "#2a9d76", "#b565c9", "#d65a6f", "#a08f22")
_MARKERS = "osD^vP"
_ROUND = (1, 2, 5, 10)
_WIDTH_INCHES = 6.0
_STYLE: dict[str, Any] = {
    "svg.hashsalt": "perfdocs",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK),
    "grid.color": _INK,
}


def draw(chart: Chart) -> bytes:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's browser draws the text, so a glyph missing from the font here does not matter.
        warnings.simplefilter("ignore")
        figure = _bars(chart) if isinstance(chart, Bars) else _lines(chart)
        figure.suptitle(_wrapped(chart.title, 56), x=0.015, ha="left", fontweight="bold", fontsize=11)
        svg = io.BytesIO()
        metadata = {"Date": None, "Creator": None, "Format": None, "Type": None}
        figure.savefig(svg, format="svg", transparent=True, metadata=metadata)
        return svg.getvalue()


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" \u2026", break_on_hyphens=False)


def _canvas(height_inches: float) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH_INCHES, height_inches), layout="constrained")
    return figure, figure.add_subplot()


def _tick(value: float, position: int | None = None) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _bars(chart: Bars) -> Figure:
    labels = [_wrapped(label, 38) for label, _, _ in chart.bars]
    values = [value for _, value, _ in chart.bars]
    lines = max(label.count("\n") for label in labels) + 1
    figure, axes = _canvas(0.95 + len(labels) * (0.12 + 0.15 * lines))
    colours = [_COLOURS[number % len(_COLOURS)] for _, _, number in chart.bars]
    bars = axes.barh(range(len(values)), values, 0.68, color=colours)
    axes.bar_label(bars, [format_number(value) for value in values], padding=4)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlim=(0, max(values) * 1.22), ylim=(len(values) - 0.4, -0.6), xlabel=chart.unit)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set(major_locator=MaxNLocator(4, steps=_ROUND), major_formatter=FuncFormatter(_tick))
    return figure


def _lines(chart: Lines) -> Figure:
    named = [_wrapped(label, 64) for label, _, _ in chart.series if label]
    figure, axes = _canvas(2.7 + 0.21 * sum(label.count("\n") + 1 for label in named))
    lines = []
    for number, (_, x, y) in enumerate(chart.series):
        marker = _MARKERS[number % len(_MARKERS)] if len(x) <= 60 else None
        lines += axes.plot(x, y, color=_COLOURS[number % len(_COLOURS)], marker=marker, markersize=4)
    for first, last in chart.shaded:
        axes.axvspan(first, last, color=_COLOURS[2], alpha=0.2, linewidth=0)
    if chart.x_names:
        every = -(-len(chart.x_names) // 7)
        places = range((len(chart.x_names) - 1) % every, len(chart.x_names), every)
        axes.set_xticks(places, [_wrapped(chart.x_names[place], 12) for place in places])
    else:
        locator = MaxNLocator(6, steps=_ROUND, integer=True)
        axes.xaxis.set(major_locator=locator, major_formatter=FuncFormatter(_tick))
    if chart.from_zero:
        axes.set_ylim(0, 1.1 * max(max(y) for _, _, y in chart.series) or 1)
    axes.yaxis.set(major_locator=MaxNLocator(5, steps=_ROUND), major_formatter=FuncFormatter(_tick))
    axes.set(xlabel=chart.x_label + (" (the window is shaded)" if chart.shaded else ""), ylabel=chart.y_label)
    axes.grid(axis="y")
    if named:
        figure.legend(lines, named, loc="outside lower left")
    return figure
