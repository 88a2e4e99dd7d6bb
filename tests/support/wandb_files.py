"""Constructed .wandb files. They are encoded by hand, so that a wrong number in the reader's schema shows."""

import json
import struct
import zlib

BLOCK = 32_768
ADDRESS = "some.one@example.com"


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _items(values, key_field=2):
    return b"".join(
        _field(1, _field(key_field, key) + _field(16, json.dumps(one))) for key, one in values.items()
    )


def history(step, values, key_field=2):
    """Old files have the name in field 1."""
    return _field(2, _items({"_step": step} | values, key_field))


def config(values):
    return _field(5, _items(values, 1))


def summary(values):
    return _field(3, _items(values, 1))


def printed(text, is_stdout=True):
    return _field(13, _field(1, int(is_stdout)) + _field(3, text))


def environment(gpu="NVIDIA H100 80GB HBM3", count=4, argument="--fast"):
    return _field(26, _field(5, argument) + _field(10, ADDRESS) + _field(18, gpu) + _field(19, count))


def ended(code=0):
    return _field(18, _field(1, code))


def run_file(*records):
    data = bytearray(b":W&B\xe1\xbe\0")
    for record in records:
        rest, is_first = memoryview(record), True
        while rest or is_first:
            if BLOCK - len(data) % BLOCK < 7:
                data += bytes(-len(data) % BLOCK)
            room = BLOCK - len(data) % BLOCK - 7
            piece, rest = rest[:room], rest[room:]
            kind = (2 if rest else 1) if is_first else (3 if rest else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + piece), len(piece), kind) + piece
            is_first = False
    return bytes(data)
