"""Records that are Arrow already: Parquet files, Arrow files and Arrow streams."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from reducer.arrays import pc
from reducer.errors import DataError, truncate
from reducer.formats.arrow.pruning import pruned
from reducer.formats.arrow.text import as_text, check_utf8, in_column, objects_json
from reducer.formats.arrow.types import no_rows, plain, row_bytes, storable, unify_schemas
from reducer.formats.codec import MOST_COLUMNS, Codec, InferredType, Path, Projection
from reducer.formats.column import Column, ObjectColumn

Words = dict[str | bytes, bool]  # A dictionary's values in order, and whether each occurs.


def _capacity(kind: pa.DictionaryType) -> int:
    return (1 << (kind.index_type.bit_width - pa.types.is_signed_integer(kind.index_type))) - 1


def _words_in(values: pa.Array, ordered: bool) -> Words:
    known: Words = dict.fromkeys(values.dictionary.drop_null().to_pylist(), False) if ordered else {}
    return known | dict.fromkeys(values.unique().drop_null().to_pylist(), True)


class InferredArrow(InferredType):
    """A schema, and the words of its dictionaries where they bear on the output.

    pandas gives each shard the narrowest index that its own words need, and the sample has those of all. And readers
    order categories as they meet them, so every row group must list all the kept words of an ordered dictionary.
    """

    def __init__(self, declared: pa.Schema, words: Mapping[str, Words] | None = None) -> None:
        self._declared, self._words = declared, words or {}

    def __or__(self, other: InferredArrow) -> InferredArrow:
        declared, words = unify_schemas(self._declared, other._declared), {}
        for name in {**self._words, **other._words}:
            ours, theirs = (inferred._words.get(name, {}) for inferred in (self, other))
            if pa.types.is_dictionary(kind := declared.field(name).type):
                enough = not kind.ordered and len(ours) > _capacity(kind)
                words[name] = ours if enough else ours | theirs | {word: True for word in ours if ours[word]}
        return InferredArrow(declared, words)

    @cached_property
    def schema(self) -> pa.Schema:
        schema = self._declared
        for name, words in self._words.items():
            if sum(words.values()) > _capacity(kind := schema.field(name).type):
                wider = schema.field(name).with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
                schema = schema.set(schema.get_field_index(name), wider)
        return schema

    @cached_property
    def categories(self) -> dict[str, list[str | bytes]]:
        ordered = {name: words for name, words in self._words.items() if self._declared.field(name).type.ordered}
        return {name: used for name, words in ordered.items() if (used := list(filter(words.get, words)))}


class ArrowCodec(Codec):
    """`declared` is the input's schema; payloads have its plain form. If not all are read, `whole` has all columns."""

    inferred = InferredArrow
    counted_in = "row"

    def __init__(self, declared: pa.Schema, name: str, whole: pa.Schema | None = None) -> None:
        if len(declared) > MOST_COLUMNS:
            raise DataError(f"{name} has {len(declared):,} columns, and the limit is {MOST_COLUMNS:,}.")
        if repeated := [column for column, count in Counter(declared.names).items() if count > 1]:
            raise DataError(f"{name} has two columns named {truncate(repeated[0])}.", "Rename one.")
        if packed := [field.name for field in declared if pa.types.is_run_end_encoded(field.type)]:
            raise DataError(f"{name}: the column {truncate(packed[0])} is run_end_encoded.", "Decode it first.")
        self._declare(declared)
        self._unread = [] if whole is None or whole.equals(declared) else list(whole)

    def _declare(self, declared: pa.Schema) -> None:
        self.declared = pa.schema([field.with_type(storable(field.type)) for field in declared], declared.metadata)
        self.schema = pa.schema([field.with_type(plain(field.type)) for field in self.declared])
        # The dictionaries whose words bear on the output.
        dictionaries = (field for field in self.declared if pa.types.is_dictionary(field.type))
        self._watched = [field for field in dictionaries if field.type.ordered or field.type.bit_width < 32]
        sizes = list(map(row_bytes, no_rows(self.schema).columns))
        varying = [at for at, size in enumerate(sizes) if not isinstance(size, int)]
        self._row_layout = 1 + sum(size for size in sizes if isinstance(size, int)), varying

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, ArrowCodec) and self.declared.equals(other.declared))

    def __hash__(self) -> int:
        return len(self.declared)

    def payload(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if batch.schema.equals(self.schema):
            return batch
        for at, (found, field) in enumerate(zip(batch.schema, self.declared, strict=True)):
            if pa.types.is_dictionary(found.type) and not pa.types.is_dictionary(field.type):
                values = batch.column(at).dictionary_decode()  # No cast decodes nested values, as of pandas' bands.
                batch = batch.set_column(at, found.with_type(values.type), values)
        for schema in (self.declared, self.schema):  # A dictionary of views cannot be decoded in one step.
            batch = batch if batch.schema.equals(schema) else batch.cast(schema)
        return batch

    def sizes(self, payload: pa.RecordBatch) -> np.ndarray:
        fixed, varying = self._row_layout
        sizes = np.full(len(payload), fixed)
        for at in varying:
            sizes += row_bytes(payload.column(at))
        return sizes

    def content_sizes(self, payload: pa.RecordBatch, rows: np.ndarray | None = None) -> np.ndarray:
        return self.sizes(payload) if rows is None else self.sizes(payload).take(rows)

    def declared_type(self) -> InferredArrow:
        return InferredArrow(self.declared)

    def as_json(self, payload: pa.RecordBatch) -> pa.Array:
        return objects_json(payload.schema.names, payload.columns, len(payload), lenient=True)

    def paths(self, payload: pa.RecordBatch) -> list[Path]:
        def below(fields: Sequence[pa.Field], above: Path) -> Iterator[Path]:
            for field in fields:
                yield (*above, field.name)
                if pa.types.is_struct(field.type):
                    yield from below(list(field.type), (*above, field.name))

        return list(dict.fromkeys(below([*self.schema, *self._unread], ())))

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

    def projection(
        self, keep: Sequence[Path] | None, drop: Sequence[Path], added: Mapping[str, pa.Scalar]
    ) -> Projection:
        def columns(rows: pa.RecordBatch) -> tuple[list[pa.Field], list[pa.Array]]:
            fields, arrays = pruned(list(rows.schema), rows.columns, keep, drop)
            if taken := [field.name for field in fields if field.name in added]:
                raise DataError(
                    f"The input already has a column {truncate(taken[0])}.", "Give the new one another name."
                )
            fields += [pa.field(name, value.type) for name, value in added.items()]
            return fields, arrays + [pa.repeat(value, len(rows)) for value in added.values()]

        def apply(payload: pa.RecordBatch) -> pa.RecordBatch:
            if not codec.schema:
                return payload.select([])  # Which still knows its number of rows.
            return pa.RecordBatch.from_arrays(columns(payload)[1], schema=codec.schema)

        codec = copy.copy(self)
        codec._unread = []
        codec._declare(pa.schema(columns(no_rows(self.declared))[0], self.declared.metadata))
        return Projection(codec, apply)

    def decode(self, payload: pa.RecordBatch) -> ArrowRecords:
        return ArrowRecords(payload, self.declared, self._watched)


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
    def __init__(self, payload: pa.RecordBatch, declared: pa.Schema, watched: list[pa.Field]) -> None:
        self._payload, self._declared, self._watched = payload, declared, watched

    @cached_property
    def inferred(self) -> InferredArrow:
        words = {field.name: _words_in(self._payload[field.name], field.type.ordered) for field in self._watched}
        return InferredArrow(self._declared, words)

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        return dict(zip(self._declared.names, self._payload.columns, strict=True))

    def cells(self) -> dict[str, pa.Array]:
        cells = {}
        for name, array in self.arrays(self._declared).items():
            with in_column(name):
                cells[name] = as_text(check_utf8(array))
        return cells
