"""Writing Parquet. Each part is one row group."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa

from reducer.errors import DataError, truncate
from reducer.formats.arrow.metadata import described
from reducer.formats.arrow.types import fits_parquet
from reducer.formats.parquet.annotations import Annotations
from reducer.formats.parquet.encoding import EncodedFile, encoded
from reducer.formats.parquet.stitching import Stitcher
from reducer.formats.parquet.thrift import MAGIC, with_trailer
from reducer.formats.sparse import RUN_BYTES, SparseArray, SparseBatch, sparse_table
from reducer.formats.writer import Records, TableWriter
from reducer.runtime.spill import Scratch
from reducer.runtime.tuning import Tuning


class ParquetWriter(TableWriter):
    @staticmethod
    def check_types(schema: pa.Schema) -> None:
        for field in schema:
            if not fits_parquet(field.type):
                raise DataError(
                    f"Column {truncate(field.name)} is {field.type}, which Parquet cannot hold.",
                    "Cast it to another type.",
                )

    def slices_a_part(self, tuning: Tuning) -> int:
        """A row group costs bytes and time for each column."""
        return tuning.row_group_slices * (2 if self.schema.wide else 1)

    @cached_property
    def _sparse(self) -> bool:
        """Nulls take next to nothing in Parquet, so rows that are mostly null must not take more on their way there."""
        return bool(self.schema.values_a_row) and len(self._codecs) == 1 and not self.target.measures_loaded

    @property
    def row_bytes(self) -> int:
        if not self._sparse:
            return super().row_bytes
        return RUN_BYTES * (self.schema.values_a_row or 0) * self.schema.width // len(self.schema.arrow)

    def piece(self, records: Records) -> Any:
        if not self._sparse:
            return super().piece(records)
        columns = records.decoded.sparse_arrays(self.schema.arrow)  # type: ignore[attr-defined]
        if self.target.weight_column:
            columns[self.target.weight_column] = SparseArray(records.weights, None)
        return SparseBatch(len(records.payload), columns)

    def held(self, piece: Any) -> Any:
        return piece if self._sparse else super().held(piece)

    def table(self, pieces: list[Any]) -> pa.Table:
        return sparse_table(pieces, self.stored) if self._sparse else super().table(pieces)

    def part(self, pieces: list[Any], first: bool, last: bool, scratch: Scratch) -> EncodedFile:
        return encoded(self.table(pieces), self._annotations, (1, 9, 16)[self.target.harder], scratch)

    @cached_property
    def _annotations(self) -> Annotations:
        return Annotations(described(self.stored))

    @cached_property
    def _stitcher(self) -> Stitcher:
        return Stitcher()

    def buffers(self, part: EncodedFile) -> Iterator[Any]:
        if not self._stitcher:
            yield MAGIC
        body_bytes, body = part.body(footer := part.footer())
        self._stitcher.add(footer, body_bytes)
        yield from body

    def ending(self) -> bytes:
        return with_trailer(self._annotations.restored(self._stitcher.footer()))
