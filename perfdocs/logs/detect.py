"""The table of readers, and choosing among them by a file's content."""

from collections.abc import Callable, Iterator

import numpy as np

from perfdocs.frameworks.generic import csv_table
from perfdocs.frameworks.generic.steps_table import JsonLinesReader, no_speed_column
from perfdocs.frameworks.megatron.console import MegatronReader
from perfdocs.frameworks.nemo2 import NemoReader
from perfdocs.frameworks.nemo_rl.console import NemoRlReader
from perfdocs.frameworks.refused import Lookalikes
from perfdocs.frameworks.torchtitan import TorchtitanReader
from perfdocs.logs import json_files, tensorboard
from perfdocs.logs.console import ConsoleReader
from perfdocs.logs.failures import Failures
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import CHUNK_BYTES, LogFile, LogStream
from perfdocs.logs.read_ahead import read_ahead
from perfdocs.logs.scanner import Scanner
from perfdocs.model.steps import is_report, length
from perfdocs.util.files import parse_json
from perfdocs.util.findings import PerfdocsError, suggest

Found = tuple[str, list[Launch]]

# All of these listen to one scan. The first that finds reports has the file.
CONSOLE_READERS: tuple[type[ConsoleReader], ...] = (
    NemoRlReader,
    MegatronReader,
    TorchtitanReader,
    NemoReader,
    JsonLinesReader,
)
# Formats that a file's first bytes show: the names they answer to, the test, and the reader.
FILE_READERS: tuple[
    tuple[tuple[str, ...], Callable[[LogStream], bool], Callable[[LogStream], Found]], ...
] = (
    (("tensorboard",), tensorboard.is_event_file, tensorboard.read_events),
    (
        ("nemo-rl-metrics", "megatron-golden", "bridge-golden", "jsonl"),
        json_files.is_one_document,
        json_files.read_json,
    ),
    (("csv",), csv_table.is_csv_table, csv_table.read_csv),
)
READER_NAMES = sorted(
    {*(reader.name for reader in CONSOLE_READERS), *(name for names, _, _ in FILE_READERS for name in names)}
)


def check_reader_name(name: str | None) -> None:
    if name is not None and name not in READER_NAMES:
        raise PerfdocsError(f"There is no reader '{name}'. {suggest(name, READER_NAMES)}")


def read_source(source: LogFile, wanted: str | None = None, chunk_bytes: int = CHUNK_BYTES) -> Found:
    check_reader_name(wanted)
    content = LogStream(source, chunk_bytes)
    try:
        with np.errstate(all="ignore"):
            name, launches = _read(content, wanted)
    except PerfdocsError as problem:
        finding = problem.finding
        raise PerfdocsError(
            finding.message, finding.file or source.name, finding.line, finding.code
        ) from None
    for launch in launches:
        launch.sources = [source]
        launch.findings += content.findings
    return name, launches


def _read(content: LogStream, wanted: str | None) -> Found:
    if not content.head:
        cause = "cut off before its first line" if content.findings else "empty"
        raise PerfdocsError(f"The file is {cause}. Check that the job started and wrote here.", code="empty")
    for names, matches, read in FILE_READERS:
        if (wanted is None or wanted in names) and matches(content):
            reading = read(content)
            if wanted in (None, reading[0]):
                return reading
            raise _not_of(wanted)
    readers = [reader(content.name) for reader in CONSOLE_READERS if wanted in (None, reader.name)]
    failures, lookalikes = Failures(content.name), Lookalikes(content.name)
    scanner = Scanner([*readers, failures, lookalikes])
    scanner.scan(read_ahead(content.chunks()))
    if lookalikes.mlperf and not wanted:
        raise lookalikes.mlperf
    readings = []
    for reader in readers:
        launches = reader.launches(scanner.step_lines, failures)
        if any(is_report(launch.rows).any() for launch in launches):
            return reader.name, launches
        readings += [(reader.name, launches)] if launches else []
    if lookalikes.progress_bars:
        raise lookalikes.progress_bars
    if readings:
        return max(readings, key=lambda reading: sum(length(launch.rows) for launch in reading[1]))
    raise _not_of(wanted) if wanted else _unknown(content, failures)


def _not_of(wanted: str | None) -> PerfdocsError:
    return PerfdocsError(f"The {wanted} reader finds nothing here. Leave out --reader to detect the format.")


def _unknown(content: LogStream, failures: Failures) -> PerfdocsError:
    text = content.head.decode(errors="replace")
    if "\0" in text or text.count("\ufffd") > len(text) / 10:
        message = "This is a binary file, not a log. Give a console log, an event file or a table of steps."
        return PerfdocsError(message, code="unknown-format")
    if json_files.opens_as_json(content.head) and '"step"' not in text:
        parse_json(text, content.name)
    header = csv_table.find_header(content.head)
    if header or text.lstrip().startswith('{"step"'):
        return no_speed_column(content.name, header.line if header else None)
    if failure := failures.between(0, np.inf):
        message = (
            f"The log holds no training step, and the job ended in: {failure}. Fix that and run it again."
        )
        return PerfdocsError(message, content.name, failure.line, "no-steps")
    return PerfdocsError(
        f"The format is unknown: no training step of any reader ({', '.join(READER_NAMES)}) was found. "
        "Any trainer can write a CSV table with the columns step and step_time_s.",
        code="unknown-format",
    )


def used_lines(source: LogFile) -> Iterator[bytes]:
    """The lines of a console log that a reader looks at, and all of any other text."""
    content = LogStream(source)
    if any(matches(content) for _, matches, _ in FILE_READERS):
        yield from content.blocks()
        return
    kept: list[bytes] = []
    scanner = Scanner(
        [*(reader(source.name) for reader in CONSOLE_READERS), Failures(source.name)], kept.append
    )
    for chunk in content.chunks():
        scanner.scan([chunk])
        yield b"".join(kept)
        kept.clear()
