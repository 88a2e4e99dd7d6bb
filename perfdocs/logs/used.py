"""The lines of a log that its figures, facts and status rest on. Read alone, they give the same runs."""

import tempfile
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from perfdocs.logs.console import BuiltinReader, ConsoleReader, UsedLines
from perfdocs.logs.devices import Devices
from perfdocs.logs.failures import Failures
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import LogFile, LogStream
from perfdocs.logs.plain import PlainReader
from perfdocs.logs.reader import Reader
from perfdocs.logs.scanner import Scanner
from perfdocs.model.facts import clean_facts
from perfdocs.project.plugins import blaming, built_in

_STATE_CHARACTERS = 5_000


class _Watched(PlainReader):
    """Notes the lines that a plug-in is given, and those of them that change its state."""

    def __init__(self, file: str, plugin: type[Reader]) -> None:
        super().__init__(file, plugin)
        self.seen: list[int] = []
        self.remembered: list[int] = []
        self._state = repr(vars(self.plugin))

    def _read_line(self, line: str, number: int) -> Mapping[str, Any]:
        found = super()._read_line(line, number)
        self.seen.append(number)
        # A state that has grown large is no longer compared, which would take quadratic time.
        if len(self._state) < _STATE_CHARACTERS:
            before, self._state = self._state, repr(vars(self.plugin))
            self.remembered += [number] if before != self._state else []
        return found


def used_lines(log: LogFile, reader: type[Reader] | None) -> Iterator[bytes]:
    if reader and not issubclass(reader, BuiltinReader):
        with blaming(f"reader.{reader.name}"):
            return picked(log, _of_added_reader(log, reader))
    stream, ours = LogStream(log), [one(log.name) for one in built_in(BuiltinReader).values()]
    consoles = [one for one in ours if isinstance(one, ConsoleReader) and not one.only_refuses]
    own = [one for one in consoles if type(one) is reader]
    # A job's other files may be of another format than the one that leads.
    if table := next((one for one in ours if not own and one.recognises(stream.head)), None):
        return picked(log, table.lines_used(stream))
    used, launches = scanned(stream, own or consoles)
    if own and not launches:
        return used_lines(log, None)
    return picked(log, used)


def scanned(stream: LogStream, readers: list[ConsoleReader]) -> tuple[UsedLines, list[Launch]]:
    failures, used, launches = Failures(stream.name), UsedLines(), []
    devices = Devices()
    # An added reader's markers may hide those of a failure.
    is_added = isinstance(readers[0], PlainReader)
    scanners = (
        [Scanner(readers), Scanner([failures])] if is_added else [Scanner([*readers, failures, devices])]
    )
    for chunk in stream.chunks():
        for scanner in scanners:
            scanner.scan([chunk])
    step_lines = scanners[0].step_lines
    with np.errstate(all="ignore"):
        for reader in readers:
            # Before the reader takes its tables away.
            located = [
                line for one in set(reader.locators().values()) for line in step_lines.line_numbers(one)
            ]
            if found := reader.launches(step_lines, failures):
                launches += found
                used |= dict.fromkeys(located) | reader.lines_behind(found)
    if not launches and (failure := failures.between(0, np.inf)) and failure.line:
        used[failure.line] = None
    return dict.fromkeys(devices.lines.values()) | used, launches


def picked(log: LogFile, used: UsedLines) -> Iterator[bytes]:
    numbers, first = sorted(used), 1
    for chunk in LogStream(log).chunks():
        lines = chunk.splitlines(keepends=True)
        here = numbers[bisect_left(numbers, first) : bisect_left(numbers, first + len(lines))]
        yield b"".join(
            lines[number - first] if (text := used[number]) is None else text.encode(errors="replace")
            for number in here
        )
        first += len(lines)


def needed_keys(settings: Mapping[str, Any], facts_of: Callable[[Mapping[str, Any]], Any]) -> set[str]:
    """The settings without which the facts would be others. Halves are tried first, as most give none."""
    wanted, kept, groups = facts_of(settings), dict(settings), [list(settings)]
    while groups:
        group = groups.pop()
        rest = {key: kept[key] for key in kept.keys() - set(group)}
        try:
            is_spare = facts_of(rest) == wanted
        except Exception:  # A plug-in may count on a setting being there.
            is_spare = False
        if is_spare:
            kept = rest
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return set(kept)


def _of_added_reader(log: LogFile, plugin: type[Reader]) -> UsedLines:
    """A plug-in may remember lines for which it returns nothing, so each choice of lines is tried out."""
    reader = _Watched(log.name, plugin)
    used, launches = scanned(LogStream(log), [reader])
    spare, head = _spare_settings(reader), LogStream(log).head.decode(errors="replace").splitlines(True)
    fewest: UsedLines = {number: None for number in used if number not in spare}
    # Its format may show only in a line that gives nothing.
    sign = next(({number: None} for number, line in enumerate(head, 1) if plugin().may_read(line)), {})
    for more in ((), reader.remembered, [*used, *reader.seen]):
        for lines in (fewest | dict.fromkeys(more), fewest | dict.fromkeys(more) | sign):
            if _reads_alike(log, lines, plugin, launches):
                return lines
    return used | dict.fromkeys([*reader.seen, *range(1, len(head) + 1)])


def _spare_settings(reader: PlainReader) -> set[int]:
    """The lines of each dump that give no fact. One of a later dump stays, as it shows a new launch."""

    def facts_of(settings: Mapping[str, Any]) -> object:
        stated = reader.facts(settings)
        return clean_facts(stated), stated.get("log_interval")

    spare: set[int] = set()
    reports = [record["_line"] for record in reader.records]
    for earlier, group in groupby(reader.banners, lambda banner: bisect_left(reports, banner.line)):
        dump = list(group)
        needed = needed_keys({key: value for one in dump for key, value in one.values.items()}, facts_of)
        lines = [banner.line for banner in dump if needed.isdisjoint(banner.values)]
        spare.update(lines[1:] if earlier and len(lines) == len(dump) else lines)
    return spare


def _reads_alike(log: LogFile, lines: UsedLines, plugin: type[Reader], launches: list[Launch]) -> bool:
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(picked(log, lines))
        copy.flush()
        stream = LogStream(LogFile.of(Path(copy.name)))
        if not plugin().may_read(stream.head.decode(errors="replace")):
            return False
        try:
            found = scanned(stream, [PlainReader(log.name, plugin)])[1]
        except Exception:  # It may count on a line that is gone.
            return False
    return list(map(_essence, found)) == list(map(_essence, launches))


def _essence(launch: Launch) -> object:
    rows = {name: values.tobytes() for name, values in launch.rows.items() if name != "_line"}
    return rows, launch.facts, launch.log_interval, launch.failure and launch.failure.message
