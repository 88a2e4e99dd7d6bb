"""The records of a .wandb file: protobuf messages in a LevelDB log. No library call reads one."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from perfdocs.logs.opening import LogStream
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError, warning

BLOCK_BYTES, FILE_HEADER_BYTES = 32_768, 7
FRAGMENT = struct.Struct("<IHB")
WHOLE, FIRST, MIDDLE, LAST = 1, 2, 3, 4
# Only the fields that we read, by their numbers in W&B's schema. A '*' marks a repeated one.
_SCHEMA = {
    "Item": {
        "key": (1, "bytes"),
        "nested_key": (2, "*bytes"),
        "integer": (5, "sint64"),
        "number": (6, "double"),
        "value_json": (16, "bytes"),
    },
    "Step": {"num": (1, "int64")},
    "Time": {"seconds": (1, "int64")},
    "History": {"item": (1, "*Item"), "step": (2, "Step")},
    "Config": {"update": (1, "*Item")},
    "Run": {"config": (4, "Config"), "start_time": (17, "Time")},
    "Output": {"output_type": (1, "int32"), "line": (3, "bytes")},
    "Logged": {"line": (1, "bytes")},
    "Exit": {"exit_code": (1, "int32")},
    "Environment": {"gpu_type": (18, "bytes"), "cuda_version": (25, "bytes")},
    "Record": {
        "history": (2, "History"),
        "summary": (3, "Config"),
        "output": (4, "Output"),
        "config": (5, "Config"),
        "output_raw": (13, "Output"),
        "run": (17, "Run"),
        "exit": (18, "Exit"),
        "environment": (26, "Environment"),
        "output_logger": (27, "Logged"),
    },
}


@cache
def record_type() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="perfdocs_wandb.proto", package="perfdocs_wandb")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for label, (number, spelled) in fields.items():
            field, kind = message.field.add(name=label, number=number), spelled.removeprefix("*")
            field.label = field.LABEL_OPTIONAL if kind == spelled else field.LABEL_REPEATED
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".perfdocs_wandb.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["perfdocs_wandb.Record"]


def _blocks(stream: LogStream) -> Iterator[bytes]:
    rest = b""
    for data in stream.blocks():
        rest += data
        whole = len(rest) - len(rest) % BLOCK_BYTES
        yield from (rest[start : start + BLOCK_BYTES] for start in range(0, whole, BLOCK_BYTES))
        rest = rest[whole:]
    yield rest


def records(stream: LogStream) -> Iterator[Any | None]:
    """None stands where records were lost. After damage, reading goes on at the next block."""
    parse, pending, is_open, is_cut, damaged_at = record_type().FromString, bytearray(), False, False, None
    for index, block in enumerate(_blocks(stream)):
        position = 0 if index else FILE_HEADER_BYTES
        while position + FRAGMENT.size <= len(block):
            checksum, size, kind = FRAGMENT.unpack_from(block, position)
            end = position + FRAGMENT.size + size
            if len(block) < end <= BLOCK_BYTES:
                break
            # The type is the header's last byte, and the checksum covers it with the data.
            if end > len(block) or not kind or zlib.crc32(block[end - size - 1 : end]) != checksum:
                if block[position:].strip(b"\0") or is_open:
                    damaged_at, is_open = damaged_at or index * BLOCK_BYTES + position, False
                    yield None
                position = len(block)
                break
            if kind in (WHOLE, FIRST):
                pending, is_open = bytearray(), True
            pending += block[end - size : end] if is_open else b""
            if len(pending) > limits.JSON_BYTES:
                cause = f"A W&B record is over the limit of {limits.JSON_BYTES // limits.MIB} MiB."
                raise PerfdocsError(f"{cause} Give the run's files/output.log instead.", stream.name)
            if is_open and kind in (WHOLE, LAST):
                record, is_open = None, False
                with suppress(DecodeError):
                    record = parse(bytes(pending))
                if record is None:
                    damaged_at = damaged_at or index * BLOCK_BYTES + position
                yield record
            position = end
        is_cut = is_open or position < len(block)
    if damaged_at:
        message = f"The record at byte {damaged_at:,} is damaged, and its block is lost. Copy the file again."
        stream.findings.append(warning("damaged-record", message, stream.name))
    elif is_cut:
        cause = "The file ends inside a record, as when a run is killed or still going."
        stream.findings.append(warning("cut-off", f"{cause} Every whole record was read.", stream.name))
