"""The copy of a run's log that the store keeps: without secrets, and trimmed if it is large."""

import gzip
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from perfdocs.logs import json_files, tensorboard
from perfdocs.logs.detect import used_lines
from perfdocs.logs.opening import LogFile, LogStream, raw_blocks
from perfdocs.logs.reader import Reader
from perfdocs.project.settings import Keep
from perfdocs.results.measured import LogIdentity
from perfdocs.util import limits
from perfdocs.util.secrets import LogRedactor, is_secret_name, redact


def raw_sha256(sources: Iterable[LogFile]) -> str:
    """For one file, what sha256sum prints."""
    total = hashlib.sha256()
    for source in sources:
        for block in raw_blocks(source):
            total.update(block)
    return total.hexdigest()


def text_sha256(sources: Iterable[LogFile], first_bytes: int | None = None) -> tuple[str, int]:
    """The digest and size of the decompressed text, or of its beginning."""
    total, size = hashlib.sha256(), 0
    for source in sources:
        for block in LogStream(source).blocks():
            part = block if first_bytes is None else block[: first_bytes - size]
            total.update(part)
            size += len(part)
            if size == first_bytes:
                return total.hexdigest(), size
    return total.hexdigest(), size


def copy_log(
    sources: Sequence[LogFile],
    target: Path,
    known_secrets: list[str],
    reader: type[Reader] | None,
    keep: Keep,
) -> LogIdentity:
    sha256, size = text_sha256(sources)
    if keep == "none":
        return LogIdentity(sha256, size)
    trimmed, appends = keep == "used" or size > limits.STORED_LOG_BYTES, len(sources) == 1
    with target.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as packed:
        for source in sources:
            content = LogStream(source)
            if tensorboard.is_event_file(content.head):
                packed.writelines(_harmless_records(content, known_secrets))
                continue
            redactor = LogRedactor(known_secrets)
            if json_files.is_one_document(content.head):
                trimmed = appends = False
                packed.write(redactor(content.whole()))
                continue
            last = b"\n"
            for chunk in used_lines(source, reader) if trimmed else content.chunks():
                packed.write(redactor(chunk))
                last = chunk[-1:] or last
            packed.write(b"\n" if last != b"\n" and source is not sources[-1] else b"")
    return LogIdentity(sha256, size, appends=appends, trimmed=trimmed)


def _harmless_records(content: LogStream, known_secrets: list[str]) -> Iterator[bytes]:
    """A record cannot be redacted without breaking its checksum, so text is kept only where it is plain."""
    for record, event in tensorboard.events(content):
        values = list(event.summary.value)
        if values and all(tensorboard.scalar(value) is not None for value in values):
            yield record
        elif len(values) == 1 and values[0].tag.endswith("/text_summary"):
            text = b" ".join(values[0].tensor.string_val).decode(errors="replace")
            is_secret = is_secret_name(values[0].tag.partition("/")[0]) or redact(text) != text
            if not is_secret and not any(secret in text for secret in known_secrets):
                yield record
        elif event.file_version:
            yield record
