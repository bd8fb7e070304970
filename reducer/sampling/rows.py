"""Candidate rows: their tags, with their records or with where those stand in a file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import texts_from
from reducer.formats.arrow.selection import take
from reducer.formats.batch import Batch
from reducer.formats.codec import Codec, raw_payload
from reducer.kernels.records import read_ranges
from reducer.runtime.buffers import BufferPool
from reducer.runtime.sorting import joined, run_starts
from reducer.runtime.spill import SpillFile
from reducer.sampling.tags import TAG
from reducer.storage.inputs import FileInput

_WINDOWS = BufferPool(1 << 18)


class FileRanges(NamedTuple):
    """Raw records in an input or a spill file. Each has a start and a length."""

    file: FileInput | SpillFile
    ranges: np.ndarray

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray) -> FileRanges:
        """For a batch that has an extent."""
        assert batch.extent
        return cls.between(*batch.extent, *batch.spans(rows))

    @classmethod
    def between(cls, file: FileInput | SpillFile, offset: int, starts: np.ndarray, stops: np.ndarray) -> FileRanges:
        ranges = np.empty((len(starts), 2), np.int64)
        np.add(starts, np.int64(offset), out=ranges[:, 0])
        np.subtract(stops, starts, out=ranges[:, 1])
        return cls(file, ranges)

    def slice(self, start: int, length: int) -> FileRanges:
        return FileRanges(self.file, self.ranges[start : start + length])

    def read_into(self, data: np.ndarray, offsets: np.ndarray) -> None:
        """End to end from `offsets[0]`. The other offsets get where each ends."""
        if isinstance(self.file, SpillFile):
            if not read_ranges(self.file.descriptor, self.ranges, _WINDOWS.take(), data, offsets):
                raise self.file.shortened()
            return
        with open(self.file.path, "rb", buffering=0) as file:
            whole = read_ranges(file.fileno(), self.ranges, _WINDOWS.take(), data, offsets)
        self.file.check_unchanged()
        if not whole:
            raise self.file.changed()


class Rows(NamedTuple):
    """Rows of one codec, by ascending place. On a cluster the records come later, so there may be tags alone.

    Only on their way into or out of a spool is the payload `FileRanges`.
    """

    tags: np.ndarray
    codec: Codec
    payload: pa.RecordBatch | FileRanges | None

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(self.tags.take(rows), self.codec, None if self.payload is None else take(self.payload, rows))

    def filter(self, keep: np.ndarray) -> Rows:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def slice(self, start: int, stop: int) -> Rows:
        payload = None if self.payload is None else self.payload.slice(start, stop - start)
        return Rows(self.tags[start:stop], self.codec, payload)

    def without_costs(self) -> Rows:
        """The records alone, without the columns that limits have added after them."""
        if not isinstance(self.payload, pa.RecordBatch) or self.payload.num_columns == len(self.codec.schema):
            return self
        return self._replace(payload=self.payload.select(range(len(self.codec.schema))))

    def runs(self, keys: np.ndarray) -> Iterator[tuple[int, Rows]]:
        """Each run of rows with one key, and that key."""
        starts = np.flatnonzero(run_starts(keys)).tolist()
        for start, stop in pairwise([*starts, len(keys)]):
            yield int(keys[start]), self.slice(start, stop)

    def in_pieces(self, piece_bytes: int) -> Iterator[Rows]:
        weights = np.cumsum(self.tags["size"] + TAG.itemsize, dtype=np.int64)
        return (rows for _, rows in self.runs(weights // piece_bytes))


def by_codec(pieces: Iterable[Rows]) -> list[Rows]:
    """Concatenate the pieces that share a codec, reading those that are in a file."""
    groups: dict[Codec, list[Rows]] = {}
    for rows in pieces:
        if len(rows.tags):
            groups.setdefault(rows.codec, []).append(rows)
    return [
        Rows(joined([rows.tags for rows in group]), codec, _concatenated([rows.payload for rows in group]))
        for codec, group in groups.items()
    ]


def _concatenated(payloads: list[pa.RecordBatch]) -> pa.RecordBatch | None:
    if payloads[0] is None:
        return None
    if isinstance(payloads[0], FileRanges):
        return _read(payloads)
    return payloads[0] if len(payloads) == 1 else pa.concat_batches(payloads)


def _read(pieces: Sequence[FileRanges]) -> pa.RecordBatch:
    data = np.empty(sum(piece.ranges[:, 1].sum() for piece in pieces), np.uint8)
    offsets, at = np.zeros(sum(len(piece.ranges) for piece in pieces) + 1, np.int32), 0
    for piece in pieces:
        piece.read_into(data, offsets[at:])
        at += len(piece.ranges)
    return raw_payload(texts_from(data, offsets))
