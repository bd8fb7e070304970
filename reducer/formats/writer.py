"""What a format's writer provides. Records become pieces, and pieces become parts that are written end to end."""

from collections.abc import Container, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, packed, unpacked
from reducer.errors import DataError, opt, truncate
from reducer.formats.arrow.tables import conformed, stored_schema, table_of
from reducer.formats.arrow.types import plain
from reducer.formats.batch import Origin
from reducer.formats.codec import Codec, Decoded, InferredType
from reducer.formats.registry import writer_class
from reducer.formats.schema import OutputSchema
from reducer.runtime.spill import Scratch
from reducer.runtime.tuning import Tuning
from reducer.storage.compression import compressed

Piece = list[pa.Array]  # Some rows: the columns of a table, or one array of lines.


class Target(NamedTuple):
    """How one output is written."""

    format: str
    compression: str | None = None
    model: Codec | None = None  # The first input's, if it has the output's format. Its dialect is kept.
    weight_column: str | None = None
    measures_loaded: bool = False
    harder: int = 0  # 1 or 2: how much more time to spend on compressing, as a replay that no longer fits must.
    stretched: bool = False  # Whether a short last part joins the one before it.
    name: str = ""  # The output's, whose suffix may choose a flavour of the format.

    @classmethod
    def like(cls, first: Origin, format: str | None, compression: str | None, **more: Any) -> Target:
        """Without a `format`, the output gets the first input's."""
        format = format or first.format
        return cls(format, compression, first.codec if format == first.format else None, **more)

    @property
    def writer(self) -> type[Writer]:
        return writer_class(self.format)

    def copies(self, codec: Codec) -> bool:
        """Whether records of this codec can go to the output byte for byte."""
        return not self.weight_column and self.writer.can_copy(self, codec)

    def needs_types(self, codec: Codec) -> bool:
        return self.measures_loaded or self.writer.needs_types(codec)

    def rows_sway_schema(self, codec: Codec) -> bool:
        return self.needs_types(codec) or (self.writer.has_header and not codec.fixed_columns)

    def schema_for(self, codec: Codec, inferred: InferredType) -> OutputSchema:
        header = inferred.schema.names if self.writer.has_header else ()
        return OutputSchema({codec.inferred: inferred} if self.needs_types(codec) else {}, header)

    def declared_schema(self, codecs: Iterable[Codec]) -> OutputSchema:
        """What headers and schemas say, so that an input's columns are in the output even if none of its rows are."""
        schema = OutputSchema()
        for codec in codecs:
            if declared := codec.declared_type():
                self.writer.check_types(declared.schema)
                schema |= self.schema_for(codec, declared)
        return schema


class Records:
    """Chosen rows of one codec on their way to a writer. They are parsed at most once."""

    def __init__(self, codec: Codec, payload: pa.RecordBatch, weights: np.ndarray | None) -> None:
        self.codec, self.payload = codec, payload
        self.weights = None if weights is None else pa.array(weights)

    @cached_property
    def decoded(self) -> Decoded:
        return self.codec.decode(self.payload)

    def check(self) -> None:
        if "decoded" not in self.__dict__:
            self.codec.check(self.payload)


class Writer:
    """Writes one output in one schema. `piece`, `held` and `part` run on several threads at once."""

    has_header = False

    def __init__(self, target: Target, schema: OutputSchema, codecs: list[Codec]) -> None:
        self.target, self.schema, self._codecs = target, schema, codecs

    @staticmethod
    def can_copy(target: Target, codec: Codec) -> bool:
        return False

    @staticmethod
    def needs_types(codec: Codec) -> bool:
        """Whether writing these records takes a type for each column, decided over all kept rows."""
        return False

    @staticmethod
    def check_types(schema: pa.Schema) -> None:
        """Refuse a declared type that the format cannot hold."""

    @property
    def overhead(self) -> int | None:
        """If the output is just this many bytes and the raw records, that number."""
        return None

    def slices_a_part(self, tuning: Tuning) -> int:
        raise NotImplementedError

    def weigh(self, sizes: np.ndarray) -> np.ndarray:
        """About what rows take once decoded, however sparse they are."""
        return np.maximum(sizes, max(self.row_bytes, 32))

    @property
    def row_bytes(self) -> int:
        return 8 * self.schema.width

    def piece(self, records: Records) -> Piece:
        raise NotImplementedError

    def held(self, piece: Piece) -> Any:
        """The piece as it waits for the rest of its part."""
        return piece

    def part(self, pieces: list[Any], first: bool, last: bool, scratch: Scratch) -> Any:
        raise NotImplementedError

    def buffers(self, part: Any) -> Iterable[Any]:
        """The output's next bytes. It is given the parts in order."""
        return part

    def ending(self) -> bytes:
        return b""

    def check_weight_name(self, names: Container[str | None]) -> None:
        if self.target.weight_column in names:
            name = truncate(self.target.weight_column or "")
            raise DataError(f"The input already has a column {name}.", f"Give {opt('weight_column')} another name.")


class TableWriter(Writer):
    """Makes Arrow tables: for typed formats, and to measure any format's loaded size."""

    @staticmethod
    def needs_types(codec: Codec) -> bool:
        return True

    @cached_property
    def stored(self) -> pa.Schema:
        schema = stored_schema(self.schema.arrow)
        self.check_weight_name(schema.names)
        return schema.append(pa.field(self.target.weight_column, pa.float64())) if self.target.weight_column else schema

    @cached_property
    def _plain(self) -> pa.Schema:
        return pa.schema([(field.name, plain(field.type)) for field in self.stored])

    def piece(self, records: Records) -> Piece:
        arrays = records.decoded.arrays(self.schema.by_format[records.codec.inferred])
        if not len(self.stored):
            raise DataError("The chosen records have no fields, so they make no columns.", "Write JSONL instead.")
        if self.target.weight_column:
            arrays = {**arrays, self.target.weight_column: records.weights}
        return conformed(arrays, self._plain, len(records.payload))

    def held(self, piece: Piece) -> pa.RecordBatch | pa.Buffer:
        batch = pa.RecordBatch.from_arrays(piece, schema=self._plain)
        # Thousands of small arrays, left among the large ones that parsing frees, fragment the heap.
        return packed(batch) if self.schema.wide else batch

    def table(self, pieces: list[Any]) -> pa.Table:
        batches = [unpacked(piece, self._plain) for piece in pieces] if self.schema.wide else pieces
        return table_of(pa.Table.from_batches(batches, self._plain), self.stored, self.schema.categories)


class TextWriter(Writer):
    """Its pieces are lines. Each part of a compressed output is a member of its own."""

    @cached_property
    def copies(self) -> bool:
        return all(map(self.target.copies, self._codecs))

    @property
    def overhead(self) -> int | None:
        return len(self.opening()) if self.copies and not self.target.compression else None

    def slices_a_part(self, tuning: Tuning) -> int:
        return 8 if self.target.compression else 4

    def opening(self) -> bytes:
        return b""

    def text(self, pieces: list[Piece], first: bool, last: bool) -> list[Any]:
        return [self.opening()] * first + [bytes_of(lines) for (lines,) in pieces]

    def part(self, pieces: list[Piece], first: bool, last: bool, scratch: Scratch) -> list[Any]:
        buffers = self.text(pieces, first, last)
        return (
            [compressed(buffers, self.target.compression, self.target.harder)] if self.target.compression else buffers
        )
