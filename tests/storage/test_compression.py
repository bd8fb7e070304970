"""Compressed inputs are read whole, within the memory that their windows need."""

import io
import lzma
import random
from compression import zstd
from pathlib import Path
from types import SimpleNamespace

import pytest

from reducer.storage.compression import Decompressing, compressed, compression_of
from tests.support.tabular import refusal, through

KINDS = ["gz", "zst", "xz", "bz2"]


def with_window(data, log):
    """As `zstd --long` writes from a pipe: the frame does not say how much it holds."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: log})
    return packer.compress(data) + packer.flush()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("harder", [0, 1, 2])
def test_members_read_as_one_stream_in_pieces_of_any_size(kind, harder):
    generator = random.Random(0)
    parts = [generator.randbytes(size).hex().encode() for size in (0, 1, 150_000, 0, 70)]
    data = b"".join(bytes(compressed([part], kind, harder)) for part in parts) + bytes(2000)
    assert compression_of(data[:10]) == kind
    for size in (13, 1 << 20):
        reader = Decompressing(io.BytesIO(data), kind)
        assert b"".join(iter(lambda reader=reader, size=size: reader.read(size), b"")) == b"".join(parts)


@pytest.mark.parametrize(
    ("data", "window"),
    [
        (with_window(b"x", 27), 1 << 27),
        (zstd.compress(bytes(70_000)), 70_000 + 256),
        (lzma.compress(b"x", preset=1), 1 << 20),
        (lzma.compress(b"x", filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 3 << 20}]), 3 << 20),
    ],
    ids=["zstd", "zstd of a known size", "xz", "xz of an odd size"],
)
def test_the_window_is_read_from_the_header(data, window):
    assert Decompressing(io.BytesIO(data), compression_of(data[:10])).window_bytes == window


def test_room_is_asked_for_before_a_later_member_outgrows_it():
    def require(needed_bytes, subject):
        asked.append((needed_bytes, made))

    data, asked, made = zstd.compress(bytes(500)) + with_window(bytes(3_000_000), 24), [], 0
    reader = Decompressing(io.BytesIO(data), "zst", SimpleNamespace(bytes=1_000_000, require=require))
    while piece := reader.read(100_000):
        made += len(piece)
    assert made == 3_000_500 and len(asked) == 1
    assert asked[0][0] >= 1 << 24 and 500_000 < asked[0][1] <= 1_000_500


def test_a_window_that_passes_a_given_cap_is_refused_with_a_size_that_does():
    line = b'{"text": "%s"}\n' % (b"x" * 5000)
    Path("large.jsonl.zst").write_bytes(with_window(line * 12_000, 26))
    message = refusal("large.jsonl.zst", rows=5, memory="150MB")
    assert "compression window" in message
    assert len(through("large.jsonl.zst", rows=5, memory=message.split("--memory ")[1].split(",")[0])) == 5
    Path("small.jsonl.zst").write_bytes(with_window(line * 9, 30))
    assert len(through("small.jsonl.zst", memory="150MB")) == 9
