"""A Parquet file as partitions: one for each row group, or for a run of small ones."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import xxhash

from reducer.formats.arrow.codec import ArrowCodec
from reducer.formats.arrow.metadata import RangeIndex
from reducer.formats.arrow.sizes import coalesced, in_blocks
from reducer.formats.arrow.stream import numbered, origin_of
from reducer.formats.arrow.types import has_dictionary
from reducer.formats.batch import Batch
from reducer.formats.parquet import int96
from reducer.formats.parquet.annotations import annotated
from reducer.formats.parquet.columns import Leaf, needed_leaves, schema_of
from reducer.formats.parquet.fetching import fetched
from reducer.formats.parquet.footer import Footer, ReadAt, parsed, starts_of
from reducer.formats.parquet.forecast import Forecast
from reducer.formats.parquet.row_groups import RowGroups, opened
from reducer.formats.reader import Fingerprint, Partition, Reader, ReadSettings, fingerprint_of
from reducer.formats.room import Room
from reducer.runtime.buffers import BufferPool
from reducer.storage.inputs import Input
from reducer.storage.streams import Hashed

_BLOCKS_A_PARTITION = 4
_FOOTER_BYTES_A_PARTITION = 1 << 18
_COLUMN_BATCH_BYTES = 4 << 10  # Each column of a batch costs time, so a wide table's batches are larger.
_HASH_BYTES = 1 << 20
_HASH_BUFFERS = BufferPool(_HASH_BYTES)


def _reader_of(file: pa.NativeFile) -> ReadAt:
    return lambda offset, length: file.read_at(length, offset)


class ParquetReader(Reader):
    def __init__(self, input: Input, ordinal: int, settings: ReadSettings) -> None:
        self._input, self._settings = input, settings
        self._room, self._block_bytes = Room(settings.resources, input.name), settings.resources.tuning.block_bytes
        if input.size == 0:
            return
        self._file = None if input.remote and input.ranged else input.open_random_access()
        self._footer = Footer(_reader_of(self._file) if self._file else input.read_at, input.size or 0, self._room)
        self.block_count = len(self._footer.groups)
        self._kept: Sequence[int] | None = None
        self._stored: Hashed | None = None
        self._hashing = threading.Lock()
        head = self._footer.of([])
        self._metadata = metadata = parsed(head)
        whole = self._schema("us", head)
        self._leaves = needed_leaves(whole, metadata.schema, settings)
        times = [leaf for leaf in self._leaves if leaf.physical == "INT96" and not int96.is_from_spark(metadata)]
        fine = int96.nanosecond_columns(partial(self._read_as, times), input.name) if times else ()
        self._unit = "ns" if fine else "us"
        for field in self._schema("ns", head) if fine else ():
            whole = whole.set(whole.get_field_index(field.name), field) if field.name in fine else whole
        self._index = RangeIndex(schema_of(whole, self._leaves), metadata.num_rows)
        self._codec = ArrowCodec(self._index.schema, input.name, whole)
        self.origin = origin_of(input.name, ordinal, "parquet", self._codec, self._room.notes)

    def _schema(self, int96_unit: str, head: bytes) -> pa.Schema:
        metadata = self._metadata
        schema = opened(pa.BufferReader(b""), metadata, int96_unit).schema_arrow
        # What was added to the footer after the schema was stored is not in the schema.
        added = {key: value for key, value in (metadata.metadata or {}).items() if key != b"ARROW:schema"}
        schema = schema.with_metadata(added | (schema.metadata or {})) if added else schema
        return annotated(schema, head, metadata.created_by or "")

    def keep_blocks(self, numbers: Sequence[int]) -> None:
        self._kept = numbers

    def _runs(self) -> Iterator[list[int]]:
        if self._kept is not None:
            yield from ([int(number)] for number in self._kept)
            return
        groups = self._footer.groups
        shares = np.maximum(
            groups["bytes"] / (_BLOCKS_A_PARTITION * self._block_bytes),
            (groups["end"] - groups["start"]) / _FOOTER_BYTES_A_PARTITION,
        )
        run: list[int] = []
        held = 0.0
        for number, share in enumerate(shares.tolist()):
            if run and held + share > 1:
                yield run
                run, held = [], 0
            run.append(number)
            held += share
        yield from filter(None, [run])

    def _forecasts(self, leaves: Sequence[Leaf]) -> Iterator[tuple[RowGroups, pa.NativeFile, Forecast]]:
        runs = (RowGroups(self._footer, run, leaves, self._metadata.num_columns) for run in self._runs())
        runs = (run for run in runs if run.rows.any())
        files: Iterator[tuple[RowGroups, pa.NativeFile]]
        if self._file:
            files = ((run, self._file) for run in runs)
        else:
            ranges = ((run, starts_of(run.needed), run.needed["stored"]) for run in runs)
            files = fetched(self._input, ranges, self._settings.scratch)
        for run, file in files:
            yield run, file, Forecast(_reader_of(file), run.needed, run.rows, leaves, self._room)

    def _planned(self, leaves: Sequence[Leaf]) -> Iterator[tuple[RowGroups, int, partial[Iterator[pa.RecordBatch]]]]:
        """Each run of row groups, the memory that it holds, and what reads it given the unit of INT96."""
        forecasts = self._forecasts(leaves)
        scale = 1 if self._settings.resources.tight else min(self.block_scale, 2)
        batch_bytes = max(scale * self._block_bytes, min(_COLUMN_BATCH_BYTES * len(leaves), 4 * self._block_bytes))
        for run, file, forecast in forecasts:
            held = forecast.held_bytes
            if self._room.refuses(held) and self._file:  # The size that is named should do for all the file.
                held = max([held, *(later.held_bytes for _, _, later in forecasts)])
            self._room.require(held, "a page")
            yield run, held + 4 * batch_bytes, partial(run.batches, file, forecast, batch_bytes, self._settings)

    def _read_as(self, leaves: Sequence[Leaf], units: Sequence[str]) -> Iterator[Sequence[pa.RecordBatch]]:
        for _, _, read in self._planned(leaves):
            yield from zip(*map(read, units), strict=True)

    def partitions(self) -> Iterator[Partition]:
        if self.origin is None:
            return
        firsts = np.cumsum(self._footer.groups["rows"]) - self._footer.groups["rows"]
        expands = any(map(has_dictionary, self._codec.declared.types))
        for run, held, read in self._planned(self._leaves):
            first, batches = int(firsts[run.numbers[0]]), read(self._unit)
            if expands:
                batches = in_blocks(batches, self._block_bytes)
            payloads = coalesced(map(self._codec.payload, self._index.added(batches, first)), self._block_bytes)
            stored = run.chunks["stored"].sum() / run.rows.sum()
            block = 0 if self._kept is None else run.numbers[0]
            steps = numbered(self.origin, payloads, first, stored, block).steps
            if self._kept is None and not self._input.remote:
                steps = chain(steps, [partial(self._hash_to, int(starts_of(run.chunks[-1]).max()))])
            yield Partition(first, steps, held)

    def _hash_to(self, offset: int) -> list[Batch]:
        """While those bytes are in the cache, and other threads have work."""
        if self._hashing.acquire(blocking=False):
            try:
                stored = self._stored = self._stored or Hashed(self._input.open())
                buffer = _HASH_BUFFERS.take()
                while stored.count < offset and stored.readinto(buffer):
                    pass
            finally:
                self._hashing.release()
        return []

    def fingerprint(self) -> Fingerprint:
        if self.origin is None:
            return Fingerprint(None, 0)
        if self._kept is not None:
            return Fingerprint("skim_xxh3_128:" + self._skim_hash(self._kept), self._input.size)
        if not self._input.remote:
            self._hashing.acquire()  # For good: a step of another partition may come after this one.
            return fingerprint_of(self._input, self._stored or Hashed(self._input.open()))
        # Hashing all of it would download it twice.
        self._input.check_unchanged()
        return Fingerprint("footer_xxh3_128:" + self._footer.hash(), self._input.size)

    def _skim_hash(self, kept: Sequence[int]) -> str:
        digest = xxhash.xxh3_128(f"{self._input.size} {list(map(int, kept))}".encode() + self._footer.data)
        file: pa.NativeFile = self._file
        for number in () if self._input.remote else kept:
            chunks = RowGroups(self._footer, [number], [], self._metadata.num_columns).chunks[0]
            for start, length in zip(starts_of(chunks).tolist(), chunks["stored"].tolist(), strict=True):
                for at in range(start, start + length, _HASH_BYTES):
                    digest.update(file.read_at(min(_HASH_BYTES, start + length - at), at))
        self._input.check_unchanged()
        return digest.hexdigest()
