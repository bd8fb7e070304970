"""What the headers in an Arrow IPC file say of its batches, which pyarrow does not tell before it has unpacked them.

The headers are FlatBuffers. The field numbers are those of Message.fbs and File.fbs in Arrow's specification.
"""

import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

FILE_MAGIC = b"ARROW1"
_FOOTER_DICTIONARIES, _FOOTER_BATCHES = 2, 3
_MESSAGE_HEADER, _DICTIONARY_BATCH = 2, 1
_BATCH_ROWS, _BATCH_BUFFERS, _BATCH_COMPRESSION = 0, 2, 3
_CODECS = {0: "lz4", 1: "zstd"}


class Packing(NamedTuple):
    """Of one batch. `held_bytes` is what unpacking it takes; one that is not compressed is read where it stands."""

    rows: int = 0
    compression: str | None = None
    held_bytes: int = 0


class _Table:
    """The table that the offset at `at` points to."""

    def __init__(self, data: Any, at: int = 0) -> None:
        self._data, self._at = data, at + _number("I", data, at)
        self._slots = self._at - _number("i", data, self._at)

    def _field(self, number: int) -> int | None:
        slot = 4 + 2 * number
        offset = _number("H", self._data, self._slots + slot) if slot < _number("H", self._data, self._slots) else 0
        return self._at + offset if offset else None

    def integer(self, number: int, layout: str) -> int:
        return 0 if (at := self._field(number)) is None else _number(layout, self._data, at)

    def table(self, number: int) -> _Table | None:
        return None if (at := self._field(number)) is None else _Table(self._data, at)

    def structs(self, number: int, layout: str) -> Iterator[tuple[int, ...]]:
        if (at := self._field(number)) is not None:
            at += _number("I", self._data, at)
            for item in range(_number("I", self._data, at)):
                yield _unpacked(layout, self._data, at + 4 + item * struct.calcsize("<" + layout))


def _unpacked(layout: str, data: Any, at: int) -> tuple[int, ...]:
    if not 0 <= at <= len(data) - struct.calcsize("<" + layout):
        raise pa.ArrowInvalid("a header points outside the file")
    return struct.unpack_from("<" + layout, data, at)


def _number(layout: str, data: Any, at: int) -> int:
    return _unpacked(layout, data, at)[0]


def is_file_flavour(data: pa.Buffer) -> bool:
    return data[: len(FILE_MAGIC)].to_pybytes() == FILE_MAGIC


def packings(data: pa.Buffer) -> Iterator[Packing]:
    """Of each batch and dictionary in a file of either flavour."""
    if not is_file_flavour(data):
        return map(_packing, pa.ipc.MessageReader.open_stream(data))
    end = len(data) - len(FILE_MAGIC) - 4
    footer = _Table(data, end - _number("i", data, end))
    blocks = (block for field in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES) for block in footer.structs(field, "qi4xq"))
    return (_packing(pa.ipc.read_message(data[offset:])) for offset, _, _ in blocks)


def _packing(message: pa.ipc.Message) -> Packing:
    batch = _Table(message.metadata).table(_MESSAGE_HEADER) if message.type != "schema" else None
    rows = batch.integer(_BATCH_ROWS, "q") if batch and message.type == "record batch" else 0
    if batch and message.type == "dictionary":
        batch = batch.table(_DICTIONARY_BATCH)
    if not batch or not (compression := batch.table(_BATCH_COMPRESSION)):
        return Packing(rows)
    # Each buffer starts with its length unpacked, or with -1 if it was left as it is.
    lengths = (_number("q", message.body, offset) for offset, size in batch.structs(_BATCH_BUFFERS, "qq") if size)
    return Packing(
        rows, _CODECS.get(compression.integer(0, "b")), len(message.body) + sum(max(length, 0) for length in lengths)
    )
