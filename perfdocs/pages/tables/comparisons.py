"""Comparisons in words, for the changes page and the terminal."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from perfdocs.model.catalogue import Catalogue
from perfdocs.model.metrics import METRICS, format_metric
from perfdocs.pages import markdown
from perfdocs.pages.labels import benchmark_label, model_label, setup_label
from perfdocs.recipes.recipe import Change, shown
from perfdocs.results.shown.rows import Row
from perfdocs.results.shown.variants import alike
from perfdocs.review.learning import NOT_COMPARABLE
from perfdocs.review.stages import stage_text
from perfdocs.review.verdict import Comparison, remarks
from perfdocs.util.findings import counted

NUMERIC = (False, True, True, False, True, False, False)
_MOST_DIFFERENCES, _MOST_ON_A_SCREEN, _END = 8, 14, 40
_HARMS = {"worse": "learns worse", "more memory": "more memory"}


def comparison_headings(old: str, new: str) -> list[str]:
    return ["Benchmark", old, new, "Unit", "Change", "Verdict", "What else differs"]


def distinct_labels(rows: Sequence[Row], catalogue: Catalogue) -> list[str]:
    """One name may run on several systems, and rows of two releases were never told apart."""
    labels = {row: benchmark_label(row.name, row.result, row.variant, catalogue) for row in rows}
    for group in alike(rows, labels.get):
        setups = [setup_label(row.result, catalogue) for row in group]
        for row, setup in zip(group, setups, strict=True):
            labels[row] += f", {setup if setups.count(setup) == 1 else row.result.id}"
    return list(labels.values())


def listed(changes: dict[str, Change], most: int = _MOST_DIFFERENCES) -> list[str]:
    words = [f"{key} {_brief(old)} \u2192 {_brief(new)}" for key, (old, new) in changes.items()]
    return [*words[:most], f"and {len(words) - most} more"] if words[most:] else words


def _brief(value: object) -> str:
    """Long values, such as paths and image names, tend to differ at their ends."""
    text = shown(value)
    return text if len(text) <= 2 * _END else f"{text[:_END]}\u2026{text[-_END:]}"


def speed_text(comparison: Comparison) -> str:
    change = f" ({comparison.change_text} {_what_changed(comparison.metric)})" if comparison.metric else ""
    return comparison.verdict + change + ", accepted" * bool(comparison.accepted_slowdown)


def _excuse(comparison: Comparison) -> str | None:
    return "accepted" if comparison.accepted_slowdown or (comparison.harm and comparison.accepted) else None


def learning_text(comparison: Comparison) -> str:
    gap = None if comparison.learning == NOT_COMPARABLE else comparison.loss_gap
    accepted = ", accepted" if comparison.learning == "worse" and comparison.accepted else ""
    return f"{comparison.learning}{'' if gap is None else f' (loss {gap:+z.1%})'}{accepted}"


def memory_text(comparison: Comparison) -> str:
    return f"{comparison.memory} ({comparison.memory_change:+.1%})" if comparison.memory else "unknown"


def comparison_rows(comparisons: Sequence[Comparison], catalogue: Catalogue) -> list[list[str]]:
    return list(map(_cells, comparisons, distinct_labels([one.row for one in comparisons], catalogue)))


def _cells(comparison: Comparison, label: str) -> list[str]:
    metric, differences = comparison.shown_metric, listed(comparison.differences)
    kinds = "/".join(dict.fromkeys(row.result.kind for row in (comparison.old, comparison.new) if row))
    # A table need not say of each row that logs no loss that it cannot be judged.
    has_curves = comparison.harm or comparison.has_common_steps
    notes = [note for note in remarks(comparison) if has_curves or note != comparison.learning_note]
    return [
        f"{label} ({kinds})",
        *_figures(comparison),
        METRICS[metric].unit,
        comparison.change_text,
        ", ".join(
            filter(
                None, [comparison.verdict, comparison.harm and _HARMS[comparison.harm], _excuse(comparison)]
            )
        ),
        " ".join([f"{'; '.join(differences)}." if differences else "", *notes]).strip(),
    ]


def _figures(comparison: Comparison) -> list[str]:
    """With as many digits as it takes for the printed change to follow from the printed figures."""
    old, new = comparison.figure(comparison.old), comparison.figure(comparison.new)
    texts = [format_metric(comparison.shown_metric, value) for value in (old, new)]
    if not (old and new and comparison.change is not None):
        return texts
    for decimals in range(max(len(text.partition(".")[2]) for text in texts), 10):
        before, after = (float(text.replace(",", "")) for text in texts)
        if before and round(after / before - 1, 3) == round(comparison.change, 3):
            break
        texts = [f"{value:,.{decimals + 1}f}" for value in (old, new)]
    return texts


def noise_note(comparisons: Sequence[Comparison]) -> str | None:
    """Said once for a whole table."""
    single = [note for comparison in comparisons if (note := comparison.single_run_note)]
    if len(set(single)) == 1 and len(single) == sum(one.metric is not None for one in comparisons):
        return single[0]
    return f"In {counted(len(single), 'comparison')}, a side has only one run." if single else None


def comparison_table(comparisons: Sequence[Comparison], old: str, new: str, catalogue: Catalogue) -> Markup:
    return markdown.table(comparison_headings(old, new), comparison_rows(comparisons, catalogue), NUMERIC)


def _what_changed(metric: str) -> str:
    """A rate's unit names it, and a time's does not."""
    return {"step_time_s": "step time", "time_to_train_min": "time to train"}.get(
        metric, METRICS[metric].unit
    )


def comparison_screen(comparison: Comparison, old: str, new: str, catalogue: Catalogue) -> Iterator[str]:
    """One comparison, for a terminal."""
    unit = METRICS[comparison.shown_metric].unit
    sides = zip(
        ("Old", "New"), (old, new), (comparison.old, comparison.new), _figures(comparison), strict=True
    )
    for side, name, row, figure in sides:
        assert row and row.run
        span = ", steps {first}-{last}".format(**row.run.window) if row.run.window["reports"] else ""
        yield f"{side}: {name}"
        yield f"  {figure} {unit}{span}; {model_label(row.run, catalogue)}, {setup_label(row.run, catalogue)}"
    ratio = f"{comparison.speed_up:.3f}x, " if comparison.speed_up else ""
    what = _what_changed(comparison.shown_metric)
    tolerance = f"tolerance {100 * (comparison.tolerance or 0):g}%"
    yield from ("", f"Speed: {comparison.verdict} ({ratio}{comparison.change_text} {what}; {tolerance})")
    yield from (
        f"  {note}" for note in (comparison.single_run_note, stage_text(comparison.moved_stages)) if note
    )
    yield ", as ".join(filter(None, [f"Learning: {learning_text(comparison)}", comparison.learning_reason]))
    yield from (f"Memory: {memory_text(comparison)}", *comparison.notes, "")
    differences = comparison.differences | comparison.seeds
    yield "What differs:" if differences else "No fact, label or setting is known to differ."
    yield from (f"  {line}" for line in listed(differences, _MOST_ON_A_SCREEN))
    if len(comparison.differences) > _MOST_ON_A_SCREEN:
        yield "  --format json lists all."
