"""Writing an Arrow IPC file. Each part is one record batch."""

import io
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import combine_chunks, packed, unpacked
from reducer.formats.arrow.reader import IpcCodec
from reducer.formats.arrow.tables import recoded
from reducer.formats.arrow.types import bare, no_rows, plain, rebuilt
from reducer.formats.writer import Piece, TableWriter
from reducer.runtime.spill import Scratch, SpillFile
from reducer.runtime.tuning import Tuning


class _Part(NamedTuple):
    batch: pa.RecordBatch
    last: bool
    scratch: Scratch


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self._buffers: list[Any] = []

    def writable(self) -> bool:
        return True

    def write(self, buffer: Any) -> int:
        self._buffers.append(buffer)
        return len(buffer)

    def drain(self) -> list[Any]:
        buffers, self._buffers = self._buffers, []
        return buffers


class IpcWriter(TableWriter):
    """In the flavour and compression of a first input that is Arrow too; otherwise a file, not compressed."""

    _file: Any = None
    _waiting: _SharedDictionaries | None = None

    @cached_property
    def _is_stream(self) -> bool:
        name, model = self.target.name.lower(), self.target.model
        return name.endswith(".arrows") or (
            isinstance(model, IpcCodec) and model.is_stream and not name.endswith(".feather")
        )

    @cached_property
    def _sink(self) -> _Sink:
        return _Sink()

    def slices_a_part(self, tuning: Tuning) -> int:
        return 4

    def held(self, piece: Piece) -> Any:
        # Arrow writes its buffers as they are, and what lies under a null or beside a slice may be of a dropped row.
        rows = np.arange(len(piece[0]))
        return super().held([array.take(rows) for array in piece])

    def part(self, pieces: list[Any], first: bool, last: bool, scratch: Scratch) -> _Part:
        table = self.table(pieces)
        batch = no_rows(table.schema)
        if len(table):
            batch = pa.RecordBatch.from_arrays(list(map(combine_chunks, table.columns)), schema=table.schema)
        schema = pa.schema(map(self._written, batch.schema), batch.schema.metadata)
        return _Part(batch if schema.equals(batch.schema) else batch.cast(schema), last, scratch)

    def _written(self, field: pa.Field) -> pa.Field:
        """A file has a dictionary only as a column of its own."""
        nested = field.type.num_fields and not self._is_stream
        return field.with_type(plain(field.type) if nested else rebuilt(field.type, bare))

    def buffers(self, part: _Part) -> Iterator[Any]:
        batch = part.batch
        if self._file is None:
            compression = self.target.model.compression if isinstance(self.target.model, IpcCodec) else None
            options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
            new = pa.ipc.new_stream if self._is_stream else pa.ipc.new_file
            self._file = new(self._sink, batch.schema, options=options)
            if not self._is_stream and not part.last and any(map(pa.types.is_dictionary, batch.schema.types)):
                self._waiting = _SharedDictionaries(batch.schema, part.scratch)
        if self._waiting:
            self._waiting.add(batch)
        for ready in [batch] if not self._waiting else self._waiting.batches() if part.last else []:
            if len(ready):
                self._file.write_batch(ready)
            yield from self._sink.drain()

    def ending(self) -> bytes:
        self._file.close()
        return b"".join(self._sink.drain())


class _SharedDictionaries:
    """A file has one dictionary a column, ahead of its batches, so those wait on disk until all words are known.

    The format allows additions to a dictionary, but Polars reads none.
    """

    def __init__(self, schema: pa.Schema, scratch: Scratch) -> None:
        self._schema, self._spill = schema, SpillFile(scratch)
        self._spans: list[tuple[int, int]] = []
        self._words = {
            at: pa.nulls(0, kind.value_type) for at, kind in enumerate(schema.types) if pa.types.is_dictionary(kind)
        }

    def add(self, batch: pa.RecordBatch) -> None:
        data = packed(batch)
        self._spans.append((self._spill.append(data), len(data)))
        for at, words in self._words.items():
            self._words[at] = pa.concat_arrays([words, batch.column(at).dictionary]).unique()

    def batches(self) -> Iterator[pa.RecordBatch]:
        for span in self._spans:
            columns = unpacked(self._spill.read(*span), self._schema).columns
            for at, words in self._words.items():
                columns[at] = recoded(pa.chunked_array([columns[at]]), words)
            yield pa.RecordBatch.from_arrays(columns, schema=self._schema)
