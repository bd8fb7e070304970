"""Reading any text format, a block at a time. Holds one block a thread, or one record if that is longer.

A plain file's blocks are read on all threads at once. They then take turns for what depends on the block before: the
hash, finding where records end, and numbering them. Whatever the pass does with the records overlaps again.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import texts_from
from reducer.formats.batch import Batch, Extent, Origin, located
from reducer.formats.codec import Codec, raw_payload
from reducer.formats.reader import Fingerprint, Partition, Reader, ReadSettings, Step, fingerprint_of
from reducer.formats.splitting import HEADROOM, Block, Cutter, Splitter, buffers_for
from reducer.runtime.buffers import BufferPool
from reducer.storage.inputs import FileInput, Input
from reducer.storage.streams import Hashed, Peekable

LOOK_BYTES = 1 << 16
_PAGE_BYTES = 4096
_FIRST_BYTES = 1 << 18
_MOST_ROWS = 1 << 16  # Of a batch.


class Start(NamedTuple):
    """What a text format finds before its first record."""

    format: str
    codec: Codec
    splitter: Splitter
    line: int  # That the stream now stands at, from 1.
    notes: Sequence[str] = ()


def skip_lines(text: Peekable, count: int, newline: bytes | None = None) -> None:
    while count and (head := text.peek(LOOK_BYTES)):
        newline = newline or (b"\r" if b"\r" in head and b"\n" not in head else b"\n")
        *passed, rest = head.split(newline, count)
        count -= len(passed)
        text.read(len(head) - (0 if count else len(rest)))


class TextReader(Reader):
    """`text` is `stored` once decompressed and decoded, and stands at the first record."""

    def __init__(
        self, input: Input, ordinal: int, settings: ReadSettings, stored: Hashed, text: Peekable, start: Start | None
    ) -> None:
        self._input, self._settings, self._stored, self._text = input, settings, stored, text
        self._turn: Future[None] = Future()  # Done when the latest block has been cut.
        self._turn.set_result(None)
        self._count = self._accounted = 0
        self._last: tuple[bytes, int] | None = None  # The latest record, and its line.
        if start is None:
            return
        self._file = input if isinstance(input, FileInput) and text is stored else None
        self._offset, cutter = stored.position, partial(Cutter, record_bytes=settings.resources.record_bytes)
        self._cutter = cutter(start.splitter, line=start.line, offset=self._offset)
        size = min(settings.resources.tuning.block_bytes, _FIRST_BYTES)
        # A file's head is only looked at, and read again with its first block: among many shards, steps are the cost.
        looks = self._file and (input.size or 0) >= self._offset + size
        head_cutter = cutter(deepcopy(start.splitter), line=start.line, offset=self._offset) if looks else self._cutter
        first, self._ended = None, False
        while not first and not self._ended:
            buffer = np.empty(HEADROOM + size + 1, np.uint8)
            first = head_cutter.cut(buffer, self._read_stream(buffer), self._ended)
        head = first.records if first else pa.array([], pa.binary())
        self.origin = Origin(input.name, ordinal, start.format, start.codec, raw_payload(head), start.notes)
        self._line_bytes, self._first = head_cutter.line_bytes, None if looks else first
        self._first_record = first and (head[0].as_py(), int(first.lines[0]))
        self._ended &= not looks

    def _read_stream(self, buffer: np.ndarray) -> int:
        filled = self._text.readinto(buffer[HEADROOM:-1])
        self._ended = HEADROOM + filled < len(buffer) - 1
        return filled

    def partitions(self) -> Iterator[Partition]:
        if self.origin:
            yield Partition(0, self._steps())

    def _steps(self) -> Iterator[Step]:
        if self._first_record:
            self._check(*self._first_record)
        if self._first:
            yield self._batches(self._first, self._stored.count).copy
        self._first = self._first_record = None
        if self._ended:
            return
        # A line takes tens of bytes while it is cut and drawn, so short lines get short blocks.
        buffers = self.buffers or buffers_for(self._settings.resources.tuning.block_bytes)
        most = buffers.size_bytes - HEADROOM - 1
        size = min(max(int(self._line_bytes * _MOST_ROWS * 7 / 8), _FIRST_BYTES), most)
        size -= size % _PAGE_BYTES if size > _FIRST_BYTES else 0
        if self._file:
            end = self._file.size or 0
            for offset in range(self._offset, end + 1, size):
                yield partial(self._read_range, buffers, offset, min(size, end - offset), size, self._next_turn())
        while not (self._ended or self._file):
            buffer = buffers.take()[: HEADROOM + size + 1]
            filled = self._read_stream(buffer)
            yield self._in_turn(partial(self._cut, buffer, filled, self._ended, self._stored.count))

    def _next_turn(self) -> tuple[Future[None], Future[None]]:
        before, self._turn = self._turn, Future()
        return before, self._turn

    def _in_turn(self, work: Step) -> Step:
        return partial(_take_turn, self._next_turn(), lambda: work)

    def _read_range(
        self, buffers: BufferPool, offset: int, length: int, size: int, turn: tuple[Future[None], Future[None]]
    ) -> list[Batch]:
        def read() -> Step:
            assert self._file
            buffer = buffers.take()
            data = buffer[HEADROOM : HEADROOM + length]
            if self._stored.read_at(data, offset) < length:
                raise self._file.changed()

            def cut() -> list[Batch]:
                self._stored.add(data[self._stored.count - offset :])
                return self._cut(buffer, length, length < size, offset + length)

            return cut

        return _take_turn(turn, read)

    def _cut(self, buffer: np.ndarray, filled: int, last: bool, stored_bytes: int) -> list[Batch]:
        block = self._cutter.cut(buffer, filled, last)
        return self._batches(block, stored_bytes) if block else []

    def _batches(self, block: Block, stored_bytes: int) -> list[Batch]:
        """`stored_bytes` of the input had been read when the block was."""
        assert self.origin
        extent, batches = None, []
        if self._file and self._settings.cached and block.offset is not None:
            extent = Extent(self._file, block.offset)
        for start in range(0, len(block.records), _MOST_ROWS):
            records, lines = block.records[start : start + _MOST_ROWS], block.lines[start : start + _MOST_ROWS]
            numbers = np.arange(self._count, self._count + len(records))
            share, self._accounted = stored_bytes - self._accounted, stored_bytes
            batches.append(Batch(self.origin, raw_payload(records), numbers, lines, 0, share, extent))
            self._count += len(records)
        self._last = block.records[-1].as_py(), int(block.lines[-1])
        return batches

    def _check(self, record: bytes, line: int) -> None:
        """The first and last records show a wrong format and a cut-off file, whichever rows are chosen."""
        if self.origin and self._settings.options.on_error == "fail":
            for fault in self.origin.codec.faults(raw_payload(texts_from(record, np.array([0, len(record)])))):
                raise located(fault, self._input.name, self.origin.codec, line)

    def fingerprint(self) -> Fingerprint:
        self._turn.result()
        fingerprint = fingerprint_of(self._input, self._stored)
        if self._last:
            self._check(*self._last)
        return fingerprint


def _take_turn(turn: tuple[Future[None], Future[None]], prepare: Callable[[], Step]) -> list[Batch]:
    """Run what `prepare` gives once the block before is done. A failure passes to all later blocks."""
    before, own = turn
    try:
        work = prepare()
        before.result()
        batches = work()
    except BaseException as error:
        own.set_exception(error)
        raise
    own.set_result(None)
    return batches
