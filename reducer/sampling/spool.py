"""The spool: candidate rows on disk, in chunks, each row with a tag. Holds a few hundred bytes a chunk."""

import threading
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, offsets_of, packed, unpacked
from reducer.formats.arrow.selection import take
from reducer.formats.codec import RAW, Codec
from reducer.runtime.spill import Scratch, SpillFile
from reducer.runtime.threads import threaded_map
from reducer.sampling.rows import FileRanges, Rows, by_codec
from reducer.sampling.tags import Chooser, PackedTags, packed_tags, weight_of
from reducer.storage.inputs import FileInput

CHUNK_BYTES = 1 << 20
_FILE_BYTES = 64 << 20
_GROUP_ROWS = 1 << 16
_THREADS = 2


class Chunk(NamedTuple):
    first: int  # Place.
    last: int
    partition: tuple[int, int]
    codec: Codec
    rows: int
    spill: SpillFile
    tags_at: int
    tags_bytes: int
    source: FileInput | SpillFile | None  # Of raw records, whose ranges are packed with the tags.
    schema: pa.Schema | None  # Of any other payload.
    payload_at: int
    payload_bytes: int

    def tags(self) -> PackedTags:
        return PackedTags(self.spill.read(self.tags_at, self.tags_bytes), self.rows)

    def read(self, choose: Chooser | None = None) -> Rows:
        rows = self.opened(choose)
        return by_codec([rows])[0] if len(rows.tags) else rows

    def opened(self, choose: Chooser | None = None) -> Rows:
        """The chosen rows. Raw records are not read yet."""
        all_tags = self.tags()
        rows = np.arange(self.rows) if choose is None else np.flatnonzero(choose(all_tags))
        tags, ranges = all_tags.take(rows)
        if not (len(rows) and (self.source or self.payload_bytes)):
            return Rows(tags, self.codec, None)
        if self.source:
            return Rows(tags, self.codec, FileRanges(self.source, ranges))
        payload = unpacked(self.spill.read(self.payload_at, self.payload_bytes), self.schema)
        return Rows(tags, self.codec, take(payload, rows) if len(rows) < self.rows else payload)


class Spool:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.chunks: list[Chunk] = []
        self._schemas: dict[Codec, pa.Schema] = {}
        self.bytes = 0  # By `weight_of`.
        self.disk_bytes = 0
        self._spills: dict[bool, SpillFile] = {}
        self._opening = threading.Lock()

    def _current(self, apart: bool = False) -> SpillFile:
        """There are several files, so that draining the spool gives the disk back as it goes."""
        with self._opening:
            if apart not in self._spills or self._spills[apart].size > max(_FILE_BYTES, self.bytes // 8):
                self._spills[apart] = SpillFile(self.scratch)
            return self._spills[apart]

    def written(self, rows: Rows, apart: bool = True) -> Rows:
        """With raw records on disk already. Any thread may call it before `add`, which writes to another file."""
        if not (
            rows.codec.schema is RAW and isinstance(rows.payload, pa.RecordBatch) and rows.payload.num_columns == 1
        ):
            return rows
        records, spill = rows.payload.column(0), self._current(apart)
        offsets, at = offsets_of(records), spill.append(bytes_of(records))
        return rows._replace(payload=FileRanges.between(spill, at - int(offsets[0]), offsets[:-1], offsets[1:]))

    def add(self, rows: Rows, partition: tuple[int, int] = (0, 0)) -> None:
        """Rows of one partition must be added in order."""
        if not len(rows.tags):
            return
        tags, codec, payload = self.written(rows, apart=False)
        source, ranges = payload if isinstance(payload, FileRanges) else (None, None)
        data, schema = (b"", None) if source or payload is None else (packed(payload), self._schema_of(rows))
        spill, head, places, weight = self._current(), packed_tags(tags, ranges), tags["place"], weight_of(tags)
        where = (spill, spill.append(head), len(head), source, schema, spill.append(data), len(data))
        self.chunks.append(Chunk(int(places[0]), int(places[-1]), partition, codec, len(tags), *where))
        self.bytes += weight
        self.disk_bytes += len(head) + (weight - tags.nbytes if isinstance(source, SpillFile) else len(data))

    def _schema_of(self, rows: Rows) -> pa.Schema:
        """Chunks share one, since a wide table's takes more memory than the rest of a chunk."""
        payload: pa.RecordBatch = rows.payload
        if payload.num_columns == len(rows.codec.schema):
            return rows.codec.schema
        return self._schemas.setdefault(rows.codec, payload.schema)

    def tags(self) -> Iterator[PackedTags]:
        """All tags by ascending place, some tens of thousands at a time."""
        return self.map(lambda tags: tags)

    def map[Result](self, work: Callable[[PackedTags], Result], group_rows: int = _GROUP_ROWS) -> Iterator[Result]:
        """Over `tags`, on threads if there are many."""
        groups = list(self._groups(group_rows))
        return threaded_map(lambda group: work(_tags_of(*group)), groups, _THREADS if len(groups) > 3 else 1)

    def _groups(self, group_rows: int) -> Iterator[tuple[list[Chunk], bool]]:
        """Runs of chunks, and whether any of them overlap, as in a shuffled spool of several codecs."""
        self.chunks.sort(key=attrgetter("first"))
        held: list[Chunk] = []
        count, last, overlapping = 0, -1, False
        for chunk in self.chunks:
            if count >= group_rows and chunk.first > last:
                yield held, overlapping
                held, count, overlapping = [], 0, False
            held.append(chunk)
            count, overlapping, last = count + chunk.rows, overlapping or chunk.first <= last, max(last, chunk.last)
        if held:
            yield held, overlapping

    def drain(
        self, choose: Chooser | None = None, group_bytes: int = CHUNK_BYTES
    ) -> Iterator[tuple[Rows, tuple[int, int]]]:
        """Empty the spool, yielding the chosen rows and their partition in pieces of about `group_bytes`."""
        chunks = sorted(self.chunks, key=attrgetter("first"), reverse=True)
        self.chunks, self.bytes, self.disk_bytes, self._spills = [], 0, 0, {}
        held: list[Rows] = []
        held_bytes = 0
        while chunks:
            chunk = chunks.pop()
            held.append(chunk.opened(choose))
            held_bytes += weight_of(held[-1].tags)
            # Another partition's rows may yet arrive in the gap between two partitions.
            if held_bytes >= group_bytes or not chunks or chunks[-1].partition != chunk.partition:
                yield from ((rows, chunk.partition) for rows in by_codec(held))
                held, held_bytes = [], 0

    def compact(self, choose: Chooser) -> None:
        for rows, partition in self.drain(choose):
            self.add(rows, partition)


def _tags_of(chunks: list[Chunk], overlapping: bool) -> PackedTags:
    """Neighbours on disk are read together."""
    data, at = np.empty(sum(chunk.tags_bytes for chunk in chunks), np.uint8), 0
    runs: list[tuple[SpillFile, int, int]] = []
    for chunk in chunks:
        joins = runs and runs[-1][0] is chunk.spill and runs[-1][2] == chunk.tags_at
        runs.append((chunk.spill, runs.pop()[1] if joins else chunk.tags_at, chunk.tags_at + chunk.tags_bytes))
    for spill, start, stop in runs:
        spill.read_into(data[at : at + stop - start], start)
        at += stop - start
    return PackedTags(data, sum(chunk.rows for chunk in chunks), overlapping)
