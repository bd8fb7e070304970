"""The spool: candidate rows on disk, in chunks, each row with a tag. Holds a few hundred bytes a chunk."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import packed, texts_from, unpacked
from reducer.formats.arrow.selection import take
from reducer.formats.batch import NUMBER_BITS, Batch
from reducer.formats.codec import Codec, raw_payload
from reducer.kernels.records import read_ranges
from reducer.runtime.buffers import BufferPool
from reducer.runtime.sorting import joined, run_starts
from reducer.runtime.spill import Scratch, SpillFile
from reducer.storage.inputs import FileInput

# `place` orders the output: a row's position, or a scramble of it. `line` is its input's ordinal above its line.
TAG = np.dtype([("draw", "u8"), ("place", "u8"), ("line", "u8"), ("size", "u4"), ("stratum", "u4")])
CHUNK_BYTES = 1 << 20
_FILE_BYTES = 64 << 20

_WINDOWS = BufferPool(1 << 18)

Chooser = Callable[[np.ndarray], np.ndarray]  # From tags to a mask.


class Rows(NamedTuple):
    """Rows of one codec, by ascending place. On a cluster the records come later, so there may be tags alone."""

    tags: np.ndarray
    codec: Codec
    payload: pa.RecordBatch | None

    def take(self, rows: np.ndarray) -> Rows:
        return Rows(self.tags.take(rows), self.codec, None if self.payload is None else take(self.payload, rows))

    def filter(self, keep: np.ndarray) -> Rows:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def slice(self, start: int, stop: int) -> Rows:
        payload = None if self.payload is None else self.payload.slice(start, stop - start)
        return Rows(self.tags[start:stop], self.codec, payload)

    def without_costs(self) -> Rows:
        """The records alone, without the columns that limits have added after them."""
        if self.payload is None or self.payload.num_columns == len(self.codec.schema):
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


def tags_of(
    batch: Batch, rows: np.ndarray | slice, draws: np.ndarray, sizes: np.ndarray, strata: np.ndarray | int
) -> np.ndarray:
    tags, above = np.empty(len(draws), TAG), batch.origin.ordinal << NUMBER_BITS
    tags["draw"], tags["size"], tags["stratum"] = draws, sizes, strata
    tags["place"], tags["line"] = batch.numbers[rows] + above, batch.lines[rows] + above
    return tags


def by_codec(pieces: Iterable[Rows]) -> list[Rows]:
    """Concatenate the pieces that share a codec."""
    groups: dict[Codec, list[Rows]] = {}
    for rows in pieces:
        if len(rows.tags):
            groups.setdefault(rows.codec, []).append(rows)
    return [
        Rows(joined([rows.tags for rows in group]), codec, None if group[0].payload is None else _concatenated(group))
        for codec, group in groups.items()
    ]


def _concatenated(group: list[Rows]) -> pa.RecordBatch:
    return group[0].payload if len(group) == 1 else pa.concat_batches([rows.payload for rows in group])


def weight_of(tags: np.ndarray) -> int:
    """Bytes that these rows take with their tags."""
    return int(tags["size"].sum(dtype=np.int64)) + tags.nbytes


class FileRanges(NamedTuple):
    """Records left in their file. Each has a start and a size."""

    file: FileInput
    ranges: np.ndarray

    @classmethod
    def of(cls, batch: Batch, rows: np.ndarray) -> FileRanges | None:
        """None if the batch's records are not cheap to read again."""
        ranges = batch.file_ranges(rows)
        return None if ranges is None or batch.extent is None else cls(batch.extent.file, ranges)

    def read(self) -> pa.RecordBatch:
        data, offsets = np.empty(self.ranges[:, 1].sum(), np.uint8), np.zeros(len(self.ranges) + 1, np.int32)
        with open(self.file.path, "rb", buffering=0) as file:
            whole = read_ranges(file.fileno(), self.ranges, _WINDOWS.take(), data, offsets)
        self.file.check_unchanged()
        if not whole:
            raise self.file.changed()
        return raw_payload(texts_from(data, offsets))


class Chunk(NamedTuple):
    first: int  # Place.
    last: int
    partition: tuple[int, int]
    codec: Codec
    schema: pa.Schema | None  # Of its payload.
    spill: SpillFile
    tags_at: int
    rows: int
    payload_at: int
    payload_bytes: int
    source: FileInput | None = None  # If the records stay in their file, and the payload is their ranges.

    def tags(self) -> np.ndarray:
        return self.spill.read(self.tags_at, self.rows * TAG.itemsize).view(TAG)

    def ranges(self) -> np.ndarray:
        return self.spill.read(self.payload_at, self.payload_bytes).view(np.int64).reshape(-1, 2)

    def read(self, choose: Chooser | None = None) -> Rows:
        return self.opened(choose)(0, 2**64 - 1)

    def opened(self, choose: Chooser | None = None) -> Callable[[int, int], Rows]:
        """Gives the chosen rows from a first to a last place. Records in their file are read only when asked for."""
        tags = self.tags()
        rows = np.arange(len(tags)) if choose is None else np.flatnonzero(choose(tags))
        payload = ranges = None
        if len(rows) and self.source:
            ranges = self.ranges().take(rows, axis=0)
        elif len(rows) and self.payload_bytes:
            payload = unpacked(self.spill.read(self.payload_at, self.payload_bytes), self.schema)
        chosen = Rows(tags, self.codec, payload)
        chosen = chosen.take(rows) if len(rows) < len(tags) else chosen
        places = np.ascontiguousarray(chosen.tags["place"])

        def between(first: int, last: int) -> Rows:
            start, stop = int(places.searchsorted(np.uint64(first))), int(places.searchsorted(np.uint64(last), "right"))
            piece = chosen.slice(start, stop)
            if ranges is None or self.source is None or start == stop:
                return piece
            return piece._replace(payload=FileRanges(self.source, ranges[start:stop]).read())

        return between


class Spool:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.chunks: list[Chunk] = []
        self._schemas: dict[Codec, pa.Schema] = {}
        self.bytes = 0  # By `weight_of`.
        self._spill: SpillFile | None = None

    def add(self, rows: Rows, partition: tuple[int, int] = (0, 0), left: FileRanges | None = None) -> None:
        """Rows of one partition must be added in order."""
        if not len(rows.tags):
            return
        # Several files, so that draining the spool gives the disk back as it goes.
        if self._spill is None or self._spill.size > max(_FILE_BYTES, self.bytes // 8):
            self._spill = SpillFile(self.scratch)
        spill, places = self._spill, rows.tags["place"]
        data = b"" if rows.payload is None else packed(rows.payload)
        data = left.ranges.view(np.uint8).ravel() if left else data
        tags_at = spill.append(np.ascontiguousarray(rows.tags).view(np.uint8))
        where = (spill, tags_at, len(places), spill.append(data), len(data), left and left.file)
        self.chunks.append(Chunk(int(places[0]), int(places[-1]), partition, rows.codec, self._schema_of(rows), *where))
        self.bytes += weight_of(rows.tags)

    def _schema_of(self, rows: Rows) -> pa.Schema | None:
        """Chunks share one, since a wide table's takes more memory than the rest of a chunk."""
        if rows.payload is None or rows.payload.num_columns == len(rows.codec.schema):
            return rows.codec.schema
        return self._schemas.setdefault(rows.codec, rows.payload.schema)

    def tags(self, group_bytes: int = 1 << 20) -> Iterator[np.ndarray]:
        """All tags by ascending place, about `group_bytes` at a time."""
        self.chunks.sort(key=attrgetter("first"))
        held: list[np.ndarray] = []
        count, last, overlapping = 0, -1, False
        for chunk in [*self.chunks, None]:
            if held and (chunk is None or (count * TAG.itemsize >= group_bytes and chunk.first > last)):
                tags = joined(held)
                yield tags.take(np.argsort(tags["place"])) if overlapping else tags
                held, count, overlapping = [], 0, False
            if chunk:
                held.append(chunk.tags())
                # Only a shuffled spool of several codecs has chunks that overlap.
                count, overlapping, last = count + chunk.rows, overlapping or chunk.first <= last, max(last, chunk.last)

    def drain(
        self, choose: Chooser | None = None, group_bytes: int = CHUNK_BYTES
    ) -> Iterator[tuple[Rows, tuple[int, int]]]:
        """Empty the spool, yielding the chosen rows and their partition in pieces of about `group_bytes`."""
        chunks = sorted(self.chunks, key=attrgetter("first"), reverse=True)
        self.chunks, self.bytes, self._spill = [], 0, None
        held: list[Rows] = []
        held_bytes = 0
        while chunks:
            chunk = chunks.pop()
            held.append(chunk.read(choose))
            held_bytes += weight_of(held[-1].tags)
            # Another partition's rows may yet arrive in the gap between two partitions.
            if held_bytes >= group_bytes or not chunks or chunks[-1].partition != chunk.partition:
                yield from ((rows, chunk.partition) for rows in by_codec(held))
                held, held_bytes = [], 0

    def compact(self, choose: Chooser) -> None:
        for rows, partition in self.drain(choose):
            self.add(rows, partition)
