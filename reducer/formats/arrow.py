"""Records that are Arrow already: Parquet files and Arrow streams."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reducer.errors import DataError, RecordError, clipped
from reducer.formats.arrow_text import as_text
from reducer.formats.arrow_types import plain, row_bytes, united
from reducer.formats.codec import MOST_COLUMNS, Codec, Path
from reducer.formats.column import Column, ObjectColumn


class ArrowShape:
    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema

    def __or__(self, other: "ArrowShape") -> "ArrowShape":
        return ArrowShape(united(self.schema, other.schema))


class ArrowCodec(Codec):
    """`declared` is the input's schema; payloads have its plain form."""

    family = "arrow"

    def __init__(self, declared: pa.Schema, name: str) -> None:
        if len(declared) > MOST_COLUMNS:
            raise DataError(f"{name} has {len(declared):,} columns, and the limit is {MOST_COLUMNS:,}.")
        if repeated := [column for column, count in Counter(declared.names).items() if count > 1]:
            raise DataError(f"{name} has two columns named {clipped(repeated[0])}. Rename one.")
        self.declared = declared
        self.schema = pa.schema([field.with_type(plain(field.type)) for field in declared])

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ArrowCodec) and self.declared.equals(other.declared))

    def __hash__(self) -> int:
        return len(self.declared)

    def payload(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch if batch.schema.equals(self.schema) else batch.cast(self.schema)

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
        return [_descended(payload.to_struct_array(), path) for path in paths]

    def columns(self, payload: pa.RecordBatch) -> dict[str, Column]:
        return dict(zip(self.schema.names, map(Column, payload.columns), strict=True))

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
    return Column(values)


class ArrowRecords:
    def __init__(self, payload: pa.RecordBatch, declared: pa.Schema) -> None:
        self._payload, self._declared = payload, declared

    @cached_property
    def shape(self) -> ArrowShape:
        return ArrowShape(self._declared)

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        return dict(zip(self._declared.names, self._payload.columns, strict=True))

    def cells(self) -> dict[str, pa.Array]:
        cells = {}
        for name, array in self.arrays(self._declared).items():
            try:
                cells[name] = as_text(array)
            except RecordError as error:
                raise DataError(f"Column {clipped(name)}: {error.problem}") from None
        return cells
