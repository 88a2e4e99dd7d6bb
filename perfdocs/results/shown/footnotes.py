"""The footnotes of a row: all that a reader should know before trusting its figures."""

from collections.abc import Iterator

from perfdocs.measure.doubts import FOOTNOTED
from perfdocs.measure.method import Window
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.recipes.recipe import StoredRecipe
from perfdocs.results.cited import UNKNOWN_NOTE, Cited
from perfdocs.results.measured import Measured
from perfdocs.results.shown.rows import Row
from perfdocs.util.findings import counted, first_sentence

UNREAD_NOTE = "The source has a note on this row."
# With step times that vary by more than this share, a stall or two decide the mean.
_UNEVEN = 0.5


def notes_of(row: Row) -> list[str]:
    return list(dict.fromkeys(_notes(row)))


def _notes(row: Row) -> Iterator[str]:
    result = row.result
    recipe = row.recipe.stored if row.recipe else row.run.recipe if row.run else None
    if recipe and row.run and row.run.standing:
        recipe = {**recipe, "fields": recipe["fields"] | row.run.standing.fields}
    credits = (one.credit for one in (result, *row.repeats))
    yield from (f"Run by {credit.removesuffix('.')}." for credit in credits if credit)
    if row.stale:
        yield f"{row.name} is stale, as {row.stale}."
    if row.departure:
        yield f"This run of {row.name} did not follow its recipe: {row.departure}."
    # Every repeat has a say in which run is the median.
    limits = {
        one: list(_overrides(one, recipe)) for one in (result, *row.repeats) if isinstance(one, Measured)
    }
    for one, own in limits.items():
        yield from (
            note if note in limits.get(row.run or one, ()) else f"In run {one.id}, a repeat. {note}"
            for note in own
        )
    if len(row.repeats) > 1:
        yield f"The median of {len(row.repeats)} runs{_repeat_range(row)}."
    if row.later_failures:
        later = counted(len(row.later_failures), "later run")
        is_cancelled = any("ended in: cancelled" in (run.failure or "") for run in row.later_failures)
        what = "gave no result" if is_cancelled else "failed"
        yield f"{later} of this {'recipe' if recipe else 'benchmark'} {what}; the evidence gives the cause."
    written = (recipe["fields"].get("notes") if recipe else None) or []
    yield from [written] if isinstance(written, str) else written
    if result.note:
        yield result.note
    if isinstance(result, Cited) and result.footnote:
        if said := result.footnote.replace(UNKNOWN_NOTE, "").strip():
            yield f"From the source: {said}"
        # A note of the project's own gives its fact.
        if UNKNOWN_NOTE in result.footnote and not result.note:
            yield UNREAD_NOTE


def _overrides(run: Measured, recipe: StoredRecipe | None) -> Iterator[str]:
    """What a person decided against the log, the recipe or the outcome, and what limits a figure."""
    if run.admitted:
        flaw = "fails a check" if run.failed_checks else f"is {run.status}"
        yield f"Accepted{'' if flaw == 'is ok' else f', though the run {flaw}'}: {run.admitted}"
    for finding in run.findings:
        conflict = finding.message.partition("; the first is used")[0]
        is_set = (
            finding.code == "fact-conflict" and " by --set and " in conflict and conflict.endswith("the log")
        )
        # A date places a run in a history, and limits no figure.
        if is_set and not conflict.startswith("date is "):
            yield f"Set against the log: {conflict}."
        # Under a recipe, another model shows as a departure from it.
        if finding.code in FOOTNOTED and not (recipe and finding.code == "other-model"):
            yield first_sentence(finding.message)
    shortest, longest = (run.spread.get(f"{end}_step_time_s") for end in ("min", "max"))
    if run.window["statistic"] == "mean" and (run.spread.get("cv") or 0) > _UNEVEN and shortest and longest:
        span = f"{format_number(shortest)} to {format_number(longest)} s"
        yield f"Its figures are means over very uneven steps, which took from {span}."
    # A recipe with no window leaves it to the project.
    planned = recipe and (recipe["fields"].get("window") or (Window.spec if "window" in run.given else None))
    used = run.window
    if planned not in (None, used["spec"]):
        steps = f" (steps {used['first']} to {used['last']})" if used["reports"] else ""
        yield f"Measured over the window {used['spec']}{steps}, where its recipe says {planned}."


def _repeat_range(row: Row) -> str:
    for metric in ("tokens_per_s_per_gpu", "step_time_s", "time_to_train_min"):
        values = [value for result in row.repeats if (value := result.figures.get(metric))]
        if len(values) == len(row.repeats):
            low, high = format_number(min(values)), format_number(max(values))
            span = f"each at {low}" if low == high else f"from {low} to {high}"
            return f", {span} {METRICS[metric].unit}"
    return ""
