"""What a published table's own arithmetic says about its rows."""

import statistics
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from perfdocs.model.catalogue import Catalogue, spelling_free
from perfdocs.model.facts import COUNT_KEYS, generation_batch, is_rl
from perfdocs.model.metrics import METRICS, format_number
from perfdocs.recipes.layout import Layout
from perfdocs.results.published import PublishedRow, list_entries
from perfdocs.results.result import Result
from perfdocs.util import cells

PROMPT_TOKENS = 110
THROUGHPUT_TOLERANCE = 0.05
FLOPS_TOLERANCE = 0.015


@dataclass(frozen=True)
class Flag:
    row: PublishedRow
    code: str
    message: str
    # Only the bracketed second configuration is at fault.
    is_minor: bool = False


def as_published(result: Result) -> PublishedRow:
    assert result.citation is not None
    citation = result.citation
    return PublishedRow(
        citation.line, result.release, result.facts, result.figures, citation.printed, citation.bracketed
    )


def audit_rows(
    rows: Sequence[PublishedRow], catalogue: Catalogue, prompt_tokens: float = PROMPT_TOKENS
) -> list[Flag]:
    flags = [*_flops_per_token(rows), *_duplicates(rows)]
    for row in rows:
        own = [*_list_lengths(row), *_throughput(row, prompt_tokens), *_layout(row), *_peak(row, catalogue)]
        flags += own
        if row.bracketed and not own:
            second = _second_configuration(row)
            for flag in (*_throughput(second, prompt_tokens), *_layout(second)):
                flags.append(Flag(row, flag.code, f"In the bracketed values: {flag.message}", is_minor=True))
    return sorted(flags, key=lambda flag: flag.row.line or 0)


def _second_configuration(row: PublishedRow) -> PublishedRow:
    numbers = {
        key: value for key, text in row.bracketed.items() if (value := cells.parse_number(text)) is not None
    }
    return replace(
        row,
        facts=row.facts
        | {key: int(value) for key, value in numbers.items() if key in COUNT_KEYS and 0 <= value < 1e15},
        figures=row.figures | {key: value for key, value in numbers.items() if key in METRICS and value > 0},
        printed=row.printed | row.bracketed,
    )


def _list_lengths(row: PublishedRow) -> Iterator[Flag]:
    for heading, cell in row.printed.items():
        stage, bracket, names = heading.partition("[")
        if bracket and (given := len(list_entries(cell))) != (wanted := len(list_entries(names))):
            message = (
                f"{cell} has {given} entries under the heading {stage.title()} [{names}, "
                f"which names {wanted}."
            )
            yield Flag(row, "list-length", message)


def _throughput(row: PublishedRow, prompt_tokens: float) -> Iterator[Flag]:
    rate, seconds = row.figures.get("tokens_per_s_per_gpu"), row.figures.get("step_time_s")
    if is_rl(row.facts):
        batch, generated = generation_batch(row.facts), row.figures.get("mean_seq_length")
        length, shown = (
            generated and generated + prompt_tokens,
            f"({generated or 0:,.0f} + {prompt_tokens:g} prompt)",
        )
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
        yield Flag(row, "throughput", message)


def _layout(row: PublishedRow) -> Iterator[Flag]:
    # Pages do not print ETP, and 1 is the value that rules out the least.
    layout = Layout({"parallel.etp": 1} | row.facts)
    for violation in layout.size_violations():
        yield Flag(row, "layout", f"The layout is impossible: {violation.message.partition('. ')[0]}.")
    printed = row.printed.get("accumulation", "")
    if printed.isdecimal() and layout.microbatches and int(printed) != layout.microbatches:
        message = (
            f"Gradient accumulation is printed as {printed}, but batch {layout.batch:,} / (micro batch "
            f"{layout.micro_batch} x data parallel {layout.dp}) = {layout.microbatches}."
        )
        yield Flag(row, "accumulation", message)


def _peak(row: PublishedRow, catalogue: Catalogue) -> Iterator[Flag]:
    peak = catalogue.peak_tflops(row.facts.get("system"), row.facts.get("precision"))
    if peak and (tflops := row.figures.get("tflops_per_gpu") or 0) > peak:
        yield Flag(
            row, "impossible-mfu", f"{tflops:,.0f} TFLOP/s is above this GPU's dense peak of {peak:,g}."
        )


def _label(row: PublishedRow) -> str:
    return spelling_free(row.printed.get("model", ""))


def _flops_per_token(rows: Sequence[PublishedRow]) -> Iterator[Flag]:
    groups: dict[Hashable, list[tuple[PublishedRow, float, float]]] = {}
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
                yield Flag(row, "flops-per-token", message)


def _duplicates(rows: Sequence[PublishedRow]) -> Iterator[Flag]:
    first: dict[Hashable, PublishedRow] = {}
    for row in rows:
        lists = tuple(cell for heading, cell in row.printed.items() if "[" in heading)
        precision = spelling_free(row.printed.get("precision", ""))
        earlier = first.setdefault(
            (row.release, _label(row), precision, lists, *sorted(row.facts.items())), row
        )
        if earlier is not row and row.facts:
            figures = "the same" if earlier.figures == row.figures else "other"
            message = f"The row repeats the configuration of line {earlier.line}, with {figures} figures."
            yield Flag(row, "duplicate-row", message)
