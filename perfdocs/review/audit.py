"""What a published table's own arithmetic, and the project's recipes, say about its rows."""

import statistics
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from perfdocs.model.catalogue import Catalogue, builtin_catalogue, spelling_free
from perfdocs.model.facts import DEFAULTS, Facts, clean_facts, generation_batch, is_rl
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.model.releases import newest_version
from perfdocs.project.project import Project
from perfdocs.recipes.book import load_book
from perfdocs.recipes.layout import Layout
from perfdocs.recipes.recipe import Recipe, facts_of
from perfdocs.results.cited import Cited
from perfdocs.results.load import Result
from perfdocs.results.published import list_entries, read_published
from perfdocs.util import cells
from perfdocs.util.findings import Finding, error, warning

if TYPE_CHECKING:
    import pandas as pd

PROMPT_TOKENS = 110
THROUGHPUT_TOLERANCE = 0.05
FLOPS_TOLERANCE = 0.015


def audit_page(page: Path, project: Project | None, prompt_tokens: float) -> list[Finding]:
    catalogue = project.catalogue if project else builtin_catalogue()
    rows, findings = read_published(page, catalogue)
    flagged = audit_rows(rows, catalogue, prompt_tokens)
    if project and project.settings.audit_against_recipes:
        # Today's recipes say nothing about the earlier releases on a page.
        newest = newest_version(row.release for row in rows)
        current = [row for row in rows if row.release in ("", newest) or newest is None]
        flagged += audit_against_recipes(current, load_book(project).require_sound().recipes.values())
    for row, found in flagged:
        message = f"{found.message} Check the row against its run."
        findings.append(replace(found, message=message, file=str(page), line=row.line))
    return sorted(findings, key=lambda finding: finding.line or 0)


def audit_notes(results: "pd.DataFrame", catalogue: Catalogue) -> dict[Result, list[str]]:
    """For each cited row, what the arithmetic of each source's own table says."""
    notes: dict[Result, list[str]] = {}
    for _, table in results[results.kind == "cited"].groupby("source"):
        for row, finding in audit_rows(list(table.index), catalogue):
            notes.setdefault(row, []).append(f"Shown as published. {finding.message}")
    return notes


def audit_rows(
    rows: Sequence[Cited], catalogue: Catalogue, prompt_tokens: float = PROMPT_TOKENS
) -> list[tuple[Cited, Finding]]:
    flagged = [*_flops_per_token(rows), *_duplicates(rows)]
    for row in rows:
        own = [*_list_lengths(row), *_throughput(row, prompt_tokens), *_layout(row), *_peak(row, catalogue)]
        if row.bracketed and not own:
            second = _second_configuration(row)
            faults = (*_throughput(second, prompt_tokens), *_layout(second))
            own = [warning(one.code, f"In the bracketed values: {one.message}") for one in faults]
        flagged += [(row, finding) for finding in own]
    return flagged


def _second_configuration(row: Cited) -> Cited:
    parsed = {key: cells.parse_number(text) for key, text in row.bracketed.items()}
    figures = row.figures | {key: one for key, one in parsed.items() if key in METRICS and one and one > 0}
    facts, printed = row.facts | clean_facts(parsed), row.printed | row.bracketed
    return replace(row, facts=facts, figures=figures, printed=printed)


def _list_lengths(row: Cited) -> Iterator[Finding]:
    for heading, cell in row.printed.items():
        stage, bracket, names = heading.partition("[")
        if bracket and (given := len(list_entries(cell))) != (wanted := len(list_entries(names))):
            named = f"{stage.title()} [{names}"
            message = f"{cell} has {given} entries under the heading {named}, which names {wanted}."
            yield error("list-length", message)


def _throughput(row: Cited, prompt_tokens: float) -> Iterator[Finding]:
    rate, seconds = row.figures.get("tokens_per_s_per_gpu"), row.figures.get("step_time_s")
    if is_rl(row.facts):
        batch, generated = generation_batch(row.facts), row.figures.get("mean_seq_length")
        length = generated and generated + prompt_tokens
        shown = f"({generated or 0:,.0f} + {prompt_tokens:g} prompt)"
    else:
        batch, length = row.facts.get("global_batch_size"), row.facts.get("seq_length")
        shown = f"{length or 0:,}"
    if not (rate and seconds and batch and length and (gpus := row.facts.get("gpus"))):
        return
    implied = batch * length / seconds / gpus
    if abs(rate / implied - 1) > THROUGHPUT_TOLERANCE:
        message = (
            f"{format_number(rate)} tokens/s/GPU is {rate / implied - 1:+.0%} from what the row implies: "
            f"{batch:,} samples x {shown} tokens / {seconds:g} s / {gpus:,} GPUs = {format_number(implied)}."
        )
        yield error("throughput", message)


def _layout(row: Cited) -> Iterator[Finding]:
    # Pages do not print ETP, and 1 is the value that rules out the least.
    layout = Layout({"parallel.etp": 1, **row.facts})
    for violation in layout.size_violations():
        yield error("layout", f"The layout is impossible: {violation.message.partition('. ')[0]}.")
    printed = row.printed.get("accumulation", "")
    if printed.isdecimal() and layout.microbatches and int(printed) != layout.microbatches:
        message = (
            f"Gradient accumulation is printed as {printed}, but batch {layout.batch:,} / (micro batch "
            f"{layout.micro_batch} x data parallel {layout.dp}) = {layout.microbatches}."
        )
        yield error("accumulation", message)


def _peak(row: Cited, catalogue: Catalogue) -> Iterator[Finding]:
    peak = catalogue.peak_tflops(row.facts.get("system"), row.facts.get("precision"))
    if peak and (tflops := row.figures.get("tflops_per_gpu") or 0) > peak:
        yield error("impossible-mfu", f"{tflops:,.0f} TFLOP/s is above this GPU's dense peak of {peak:,g}.")


def _label(row: Cited) -> str:
    return spelling_free(row.printed.get("model", ""))


def _flops_per_token(rows: Sequence[Cited]) -> Iterator[tuple[Cited, Finding]]:
    groups: dict[Hashable, list[tuple[Cited, float, float]]] = {}
    for row in rows:
        tflops, tokens = row.figures.get("tflops_per_gpu"), row.figures.get("tokens_per_s_per_gpu")
        if tflops and tokens and _label(row) and not is_rl(row.facts):
            key = (row.release, row.facts.get("task"), row.facts.get("seq_length"), _label(row))
            groups.setdefault(key, []).append((row, tflops, tokens))
    for group in groups.values():
        median = statistics.median(1000 * tflops / tokens for _, tflops, tokens in group)
        for row, tflops, tokens in group:
            if abs((gflops := 1000 * tflops / tokens) / median - 1) > FLOPS_TOLERANCE:
                message = (
                    f"{tflops:,g} TFLOP/s / {tokens:,g} tokens/s = {gflops:,.2f} GFLOP per token, "
                    f"{gflops / median - 1:+.1%} from the median of this model's rows, {median:,.2f}."
                )
                yield row, error("flops-per-token", message)


def _duplicates(rows: Sequence[Cited]) -> Iterator[tuple[Cited, Finding]]:
    first: dict[Hashable, Cited] = {}
    for row in rows:
        earlier = first.setdefault(row.configuration, row)
        if earlier is not row and row.facts:
            figures = "the same" if earlier.figures == row.figures else "other"
            message = f"The row repeats the configuration of line {earlier.line}, with {figures} figures."
            yield row, error("duplicate-row", message)


# These say which benchmark a row is. The rest says how it was set up, and must then agree.
_IDENTITY = ("task", "system", "precision", "gpus", "generation.off_policy_steps")
_SETUP = (
    *("seq_length", "global_batch_size", "micro_batch_size", "generation.batch_size", "generation.precision"),
    *(f"parallel.{key}" for key in ("tp", "cp", "ep", "pp", "vp")),
    *("generation.tp", "generation.pp"),
)


def audit_against_recipes(rows: list[Cited], recipes: Iterable[Recipe]) -> Iterator[tuple[Cited, Finding]]:
    by_model: dict[str, list[tuple[Recipe, Facts]]] = {}
    for recipe in recipes:
        own = facts_of(recipe.stored)
        implied = {"parallel.vp": 1, "generation.batch_size": generation_batch(own)}
        facts = clean_facts({**DEFAULTS, **implied, **own})
        by_model.setdefault(spelling_free(facts.get("model", "")), []).append((recipe, facts))
    by_model.pop("", None)
    for row in rows:
        candidates = [
            (recipe, _differences(row.facts, facts, _SETUP))
            for recipe, facts in by_model.get(spelling_free(row.facts.get("model", "")), ())
            if "gpus" in row.facts and not _differences(row.facts, facts, _IDENTITY)
        ]
        if not candidates:
            continue
        # Another length is more likely another recipe than a slip.
        recipe, wrong = min(candidates, key=lambda pair: ("seq_length" in pair[1], len(pair[1])))
        if wrong:
            details = "; ".join(f"{key} is {page} here and {own} there" for key, (page, own) in wrong.items())
            message = f"The row differs from the recipe {recipe.origin}: {details}."
            yield row, error("recipe-mismatch", message)


def _differences(page: Facts, recipe: Facts, keys: Iterable[str]) -> dict[str, tuple[object, object]]:
    pairs = {key: (page.get(key), recipe.get(key)) for key in keys if key in page and key in recipe}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
