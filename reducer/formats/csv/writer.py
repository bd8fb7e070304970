"""Writing CSV and TSV."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of
from reducer.errors import RecordError
from reducer.formats.arrow.text import as_text
from reducer.formats.codec import Codec
from reducer.formats.csv.codec import CsvCodec
from reducer.formats.csv.dialect import Record
from reducer.formats.csv.lines import csv_lines
from reducer.formats.writer import Piece, Records, Target, TextWriter


def _delimiter(target: Target) -> str:
    if target.format == "tsv":
        return "\t"
    return target.model.dialect.delimiter if isinstance(target.model, CsvCodec) else ","


class CsvWriter(TextWriter):
    has_header = True

    @staticmethod
    def can_copy(target: Target, codec: Codec) -> bool:
        return isinstance(codec, CsvCodec) and codec.dialect.delimiter == _delimiter(target)

    @cached_property
    def _model(self) -> CsvCodec | None:
        """The first input, if the output has just its columns."""
        first = self._codecs[0]
        return first if isinstance(first, CsvCodec) and list(first.names) == self.schema.header else None

    @cached_property
    def copies(self) -> bool:
        model = self._model
        return model is not None and all(
            self.target.copies(codec)
            and isinstance(codec, CsvCodec)
            and (codec.names, codec.dialect) == (model.names, model.dialect)
            for codec in self._codecs
        )

    def opening(self) -> bytes:
        return (self.target.model.preamble if isinstance(self.target.model, CsvCodec) else b"") + self._header

    @cached_property
    def _header(self) -> bytes:
        model, names = self._model, self.schema.header
        if model and (self.copies or not model.header):
            return model.header
        self.check_weight_name(names)
        names = Record(model.header, model.dialect).cells()[: len(names)] if model else names
        names = [*names, *filter(None, [self.target.weight_column])]
        cells = [pa.array([name], pa.string()) for name in names]
        return bytes_of(csv_lines(cells, _delimiter(self.target))).tobytes() if cells else b""

    def weigh(self, sizes: np.ndarray) -> np.ndarray:
        """A column that a record lacks takes one separator."""
        sparse = self.schema.wide and not self.schema.inferred and not any(each.fixed_columns for each in self._codecs)
        return sizes + self.schema.width if sparse else super().weigh(sizes)

    def piece(self, records: Records) -> Piece:
        if self.copies:
            records.check()
            return [records.payload.column(0)]
        columns = list(map(records.decoded.cells().get, self.schema.header))
        if records.weights is not None:
            columns.append(as_text(records.weights))
        if not columns:
            raise RecordError(0, "the chosen records have no fields, so they make no columns.", "Write JSONL instead.")
        if columns[0] is None:
            columns[0] = pa.nulls(len(records.payload), pa.string())
        return [csv_lines(columns, _delimiter(self.target))]
