"""Records that are Arrow already: Parquet files and Arrow streams."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reducer.errors import DataError, clipped
from reducer.formats.arrow_text import as_text, check_utf8, in_column
from reducer.formats.arrow_types import plain, row_bytes, storable, united
from reducer.formats.codec import MOST_COLUMNS, Codec, Path
from reducer.formats.column import Column, ObjectColumn


def _index_capacity(kind: pa.DataType) -> int | None:
    """How many values a dictionary with a narrow index can hold."""
    if pa.types.is_dictionary(kind) and kind.index_type.bit_width < 32:
        return 1 << (kind.index_type.bit_width - pa.types.is_signed_integer(kind.index_type))
    return None


class ArrowShape:
    """`words` are the values seen in each narrow dictionary, or None once they outnumber what its index holds.

    pandas gives each shard the narrowest index that its own categories need, and the sample has those of all.
    """

    def __init__(self, declared: pa.Schema, words: Mapping[str, frozenset[Any] | None] | None = None) -> None:
        self._declared, self._words = declared, words or {}

    def __or__(self, other: "ArrowShape") -> "ArrowShape":
        declared, words = united(self._declared, other._declared), {}
        for name in {**self._words, **other._words}:
            ours, theirs = (shape._words.get(name, frozenset()) for shape in (self, other))
            if capacity := _index_capacity(declared.field(name).type):
                both = None if ours is None or theirs is None else ours | theirs
                words[name] = both if both is not None and len(both) < capacity else None
        return ArrowShape(declared, words)

    @cached_property
    def schema(self) -> pa.Schema:
        schema = self._declared
        for at in (schema.get_field_index(name) for name, words in self._words.items() if words is None):
            field = schema.field(at)
            schema = schema.set(
                at, field.with_type(pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered))
            )
        return schema


class ArrowCodec(Codec):
    """`declared` is the input's schema; payloads have its plain form."""

    family = "arrow"

    def __init__(self, declared: pa.Schema, name: str) -> None:
        if len(declared) > MOST_COLUMNS:
            raise DataError(f"{name} has {len(declared):,} columns, and the limit is {MOST_COLUMNS:,}.")
        if repeated := [column for column, count in Counter(declared.names).items() if count > 1]:
            raise DataError(f"{name} has two columns named {clipped(repeated[0])}. Rename one.")
        if packed := [field.name for field in declared if pa.types.is_run_end_encoded(field.type)]:
            raise DataError(f"{name}: the column {clipped(packed[0])} is run_end_encoded. Decode it first.")
        self.declared = pa.schema([field.with_type(storable(field.type)) for field in declared], declared.metadata)
        self.schema = pa.schema([field.with_type(plain(field.type)) for field in self.declared])

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ArrowCodec) and self.declared.equals(other.declared))

    def __hash__(self) -> int:
        return len(self.declared)

    def payload(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for schema in (self.declared, self.schema):  # A dictionary of views cannot be decoded in one step.
            batch = batch if batch.schema.equals(schema) else batch.cast(schema)
        return batch

    def sizes(self, payload: pa.RecordBatch) -> np.ndarray:
        return np.broadcast_to(sum(map(row_bytes, payload.columns), 1), len(payload))

    def paths(self, payload: pa.RecordBatch) -> list[Path]:
        def below(fields: Sequence[pa.Field], above: Path) -> Iterator[Path]:
            for field in fields:
                yield (*above, field.name)
                if pa.types.is_struct(field.type):
                    yield from below(list(field.type), (*above, field.name))

        return list(below(list(self.schema), ()))

    def project(self, payload: pa.RecordBatch, paths: Sequence[Path]) -> list[Column]:
        columns = []
        for path in paths:
            with in_column(".".join(path)):
                columns.append(_descended(payload.to_struct_array(), path))
        return columns

    def columns(self, payload: pa.RecordBatch) -> dict[str, Column]:
        columns = {}
        for name, values in zip(self.schema.names, payload.columns, strict=True):
            with in_column(name):
                columns[name] = Column(check_utf8(values))
        return columns

    def decode(self, payload: pa.RecordBatch) -> "ArrowRecords":
        return ArrowRecords(payload, self.declared)


def _descended(values: pa.Array, path: Path) -> Column:
    for depth, key in enumerate(path):
        if pa.types.is_struct(values.type) and values.type.get_field_index(key) >= 0:
            values = pc.struct_field(values, [values.type.get_field_index(key)])
        elif pa.types.is_map(values.type) or isinstance(values.type, pa.JsonType):
            objects = Column(values).objects()
            for inner in path[depth:]:
                objects = [value.get(inner) if type(value) is dict else None for value in objects]
            return ObjectColumn(objects)
        else:
            return Column(pa.nulls(len(values), pa.string()))
    return Column(check_utf8(values))


class ArrowRecords:
    def __init__(self, payload: pa.RecordBatch, declared: pa.Schema) -> None:
        self._payload, self._declared = payload, declared

    @cached_property
    def shape(self) -> ArrowShape:
        narrow = (field.name for field in self._declared if _index_capacity(field.type))
        words = {name: frozenset(self._payload[name].unique().drop_null().to_pylist()) for name in narrow}
        return ArrowShape(self._declared, words)

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        return dict(zip(self._declared.names, self._payload.columns, strict=True))

    def cells(self) -> dict[str, pa.Array]:
        cells = {}
        for name, array in self.arrays(self._declared).items():
            with in_column(name):
                cells[name] = as_text(check_utf8(array))
        return cells
