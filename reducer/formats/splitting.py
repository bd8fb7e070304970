"""Cutting a stream of text into blocks of whole records. Holds one block, or one record if that is longer."""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_of
from reducer.errors import RecordError, opt
from reducer.quantities import readable_size
from reducer.runtime.buffers import BufferPool

# Before the bytes in a buffer, for the unfinished record of the one before. Its pages take memory only once used.
HEADROOM = 2 << 20


def buffers_for(block_bytes: int) -> BufferPool:
    return BufferPool(HEADROOM + block_bytes + 1)


class Cut(NamedTuple):
    """The whole records at the start of a block. Lines count from 0 at the block's first byte."""

    records: pa.Array
    lines: np.ndarray
    bytes_used: int
    lines_used: int


class Splitter(Protocol):
    newline: int
    overlong_hint: str

    def cut(self, data: np.ndarray, last: bool) -> Cut:
        """`data` starts where the previous cut ended. The last block ends in a newline, and must be used up.

        A RecordError's index is a line.
        """


class Block(NamedTuple):
    records: pa.Array
    lines: np.ndarray  # That each record starts on.
    offset: int | None  # Of the records' buffer in the stream, if they stand there just as they do in it.


class Cutter:
    """Takes a text's buffers in order, from this line and offset. A RecordError's index is a line of the file."""

    def __init__(self, splitter: Splitter, record_bytes: int, line: int = 1, offset: int = 0) -> None:
        self._splitter, self._record_bytes, self._line, self._offset = splitter, record_bytes, line, offset
        self._rest: list[np.ndarray] = []  # Of a record that has not ended.
        self._rest_bytes = self._searched_bytes = 0
        self.line_bytes = 1.0  # The mean in the latest block.

    def cut(self, buffer: np.ndarray, filled: int, last: bool) -> Block | None:
        """The records that end in this buffer, which has `filled` bytes after its headroom and one to spare."""
        size = self._rest_bytes + filled
        # Waiting until a long record has doubled keeps its rescans linear.
        if not last and size < 2 * self._searched_bytes and size <= self._record_bytes:
            self._rest.append(buffer[HEADROOM : HEADROOM + filled].copy())
            self._rest_bytes = size
            return None
        data = self._joined(buffer, filled)
        unended = last and (not size or data[size - 1] != self._splitter.newline)
        if unended:
            data[size] = self._splitter.newline
        try:
            cut = self._splitter.cut(data[: size + unended], last)
        except RecordError as error:
            if size > self._record_bytes and not error.index:
                raise self._overlong(0) from None
            raise RecordError(self._line + error.index, *error.texts) from None
        if size > self._record_bytes:
            self._check_lengths(cut, size)
        in_place = len(cut.records) and not unended and cut.records.buffers()[2].address == data.ctypes.data
        block = Block(cut.records, cut.lines + self._line, self._offset if in_place else None)
        self._line, self._offset = self._line + cut.lines_used, self._offset + cut.bytes_used
        self._rest = [data[cut.bytes_used : size].copy()]
        self._rest_bytes = self._searched_bytes = len(self._rest[0])
        self.line_bytes = size / max(cut.lines_used, 1)
        return block if len(cut.records) else None

    def _joined(self, buffer: np.ndarray, filled: int) -> np.ndarray:
        rest, self._rest = self._rest, []
        if self._rest_bytes > HEADROOM or len(rest) > 1:
            return np.concatenate([*rest, buffer[HEADROOM : HEADROOM + filled + 1]])
        data = buffer[HEADROOM - self._rest_bytes :]
        if rest:
            data[: self._rest_bytes] = rest[0]
        return data

    def _check_lengths(self, cut: Cut, size: int) -> None:
        lengths = np.r_[np.diff(offsets_of(cut.records)) - 1 if len(cut.records) else [], [size - cut.bytes_used]]
        if len(overlong := np.flatnonzero(lengths > self._record_bytes)):
            raise self._overlong(int(np.append(cut.lines, cut.lines_used)[overlong[0]]))

    def _overlong(self, line: int) -> RecordError:
        return RecordError(
            self._line + line,
            f"the record is longer than {readable_size(self._record_bytes)}, an eighth of {opt('memory')}.",
            f"{self._splitter.overlong_hint} If it really is that long, raise {opt('memory')}.",
        )
