import bz2
import gzip
import lzma
import zlib

import pytest
import zstandard

from perfdocs.logs.opening import LogFile, LogStream
from perfdocs.util.findings import PerfdocsError

TEXT = b"".join(b"step %d\n" % step for step in range(30_000))
each_format = pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]
)


@pytest.fixture
def read(tmp_path):
    def bytes_and_codes(data, name="log"):
        (tmp_path / name).write_bytes(data)
        stream = LogStream(LogFile.of(tmp_path / name))
        return b"".join(stream.blocks()), [finding.code for finding in stream.findings]

    return bytes_and_codes


@each_format
def test_joined_streams_are_one_log_whatever_its_name(read, pack):
    assert read(pack(TEXT) + pack(b"end\n"), "log.gz") == (TEXT + b"end\n", [])


@pytest.mark.parametrize("text", [TEXT, b"BZh is a word\n"], ids=["log", "like bzip2"])
def test_plain_text_stays_plain_whatever_its_name(read, text):
    assert read(text, "log.bz2") == (text, [])


@each_format
def test_a_cut_is_reported_and_what_precedes_it_is_read(read, pack):
    assert read(pack(TEXT) + pack(TEXT)[:11]) == (TEXT, ["cut-off"])


def test_no_byte_before_a_cut_is_lost(read):
    cut = gzip.compress(TEXT)[:5000]
    assert read(cut) == (zlib.decompressobj(wbits=31).decompress(cut), ["cut-off"])


@each_format
def test_damage_is_refused(read, pack):
    packed = pack(TEXT)
    with pytest.raises(PerfdocsError, match="damaged"):
        read(packed[:10] + b"\xff" * 200 + packed[210:])
