"""TensorBoard event files, record by record, with every checksum checked and no point dropped."""

import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from perfdocs.frameworks.megatron.arguments import facts_from_arguments
from perfdocs.logs.launches import Launch
from perfdocs.logs.opening import LogStream
from perfdocs.logs.series import TaggedPoints, is_keyed_by_step, launch_from_series
from perfdocs.model.facts import clean_facts
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError, warning

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
# TensorFlow's DataType numbers, with the struct code and the proto field for each.
_TENSOR_TYPES = {
    1: ("<f", "float_val"),
    2: ("<d", "double_val"),
    3: ("<i", "int_val"),
    9: ("<q", "int64_val"),
}


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def is_event_file(content: LogStream) -> bool:
    if len(content.head) < _HEADER.size or content.head[4:8] != bytes(4):
        return False
    from google_crc32c import value as crc32c

    return bool(_masked(crc32c(content.head[:8])) == _HEADER.unpack_from(content.head)[1])


def _records(content: LogStream) -> Iterator[bytes]:
    """Each sound record with its framing. After damage, reading goes on at the next sound header."""
    from google_crc32c import value as crc32c

    buffer, offset = b"", 0
    damaged_at: list[int] = []
    for block in content.blocks():
        buffer += block
        position = 0
        while position + _HEADER.size <= len(buffer):
            size, checksum = _HEADER.unpack_from(buffer, position)
            if size > limits.JSON_BYTES or _masked(crc32c(buffer[position : position + 8])) != checksum:
                damaged_at = damaged_at or [offset + position]
                # A real length has four zero bytes on top, and is not itself zero.
                candidate = buffer.find(bytes(4), position + 5)
                position = max(position + 1, (candidate if candidate >= 0 else len(buffer) - 3) - 4)
                continue
            end = position + _HEADER.size + size
            if end + _CHECKSUM.size > len(buffer):
                break
            if (
                _masked(crc32c(buffer[position + _HEADER.size : end]))
                == _CHECKSUM.unpack_from(buffer, end)[0]
            ):
                yield buffer[position : end + _CHECKSUM.size]
            else:
                damaged_at = damaged_at or [offset + position]
            position = end + _CHECKSUM.size
        buffer, offset = buffer[position:], offset + position
    if damaged_at or buffer:
        state, at = ("damaged", damaged_at[0]) if damaged_at else ("cut off", offset)
        message = f"The record at byte {at:,} is {state}; every sound record was read. Copy the file again."
        content.findings.append(warning("damaged-record", message, content.name))


def events(content: LogStream) -> Iterator[tuple[bytes, Any]]:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from tensorboardX.proto.event_pb2 import Event

    for record in _records(content):
        try:
            yield record, Event.FromString(record[_HEADER.size : -_CHECKSUM.size])
        except DecodeError:
            message = "A record is no TensorBoard event and was passed over. Check where the file came from."
            content.findings[:] = dict.fromkeys(
                [*content.findings, warning("damaged-record", message, content.name)]
            )


def scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    if value.tensor.dtype not in _TENSOR_TYPES:
        return None
    code, field = _TENSOR_TYPES[value.tensor.dtype]
    if len(value.tensor.tensor_content) == struct.calcsize(code):
        return float(struct.unpack(code, value.tensor.tensor_content)[0])
    numbers = getattr(value.tensor, field)
    return float(numbers[0]) if len(numbers) == 1 else None


def read_events(content: LogStream) -> tuple[str, list[Launch]]:
    segments: list[TaggedPoints] = [{}]
    arguments: dict[str, str] = {}
    started = None
    for _, event in events(content):
        started = started or event.wall_time
        for value in event.summary.value:
            tag, number = str(value.tag), scalar(value)
            if number is not None and is_keyed_by_step(tag):
                if _goes_back(segments[-1].get(tag), event.step, tag):
                    segments.append({})
                segments[-1].setdefault(tag, {})[event.step] = number
            elif tag.endswith("/text_summary") and value.tensor.string_val:
                # Megatron-LM writes each of its arguments as a text summary.
                arguments[tag.removesuffix("/text_summary")] = value.tensor.string_val[0].decode(
                    errors="replace"
                )
    if not segments[0]:
        raise PerfdocsError(
            "This TensorBoard file holds no scalars. Give the event file that the last rank wrote.",
            content.name,
            code="no-steps",
        )
    stated = facts_from_arguments(arguments | {"trainer": "megatron-lm"}) if "world_size" in arguments else {}
    if started and 0 < started < 4e9:
        stated["date"] = datetime.fromtimestamp(started, UTC).date().isoformat()
    launches = [launch_from_series(series) for series in segments]
    for launch in launches:
        launch.facts |= clean_facts(stated)
        launch.last_planned_step = launch.facts.get("steps")
    return "tensorboard", launches


def _goes_back(points: dict[int, float] | None, step: int, tag: str) -> bool:
    # Only NeMo counts from zero. Elsewhere step 0 holds set-up values, which may come late.
    counts = step > 0 or tag in ("reduced_train_loss", "train_step_timing in s")
    return bool(points and counts and step < next(reversed(points)))
