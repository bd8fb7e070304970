"""Decoded records as Arrow tables in a layout's schema."""

from collections.abc import Mapping

import pyarrow as pa

from reducer.arrays import combine_chunks, pc
from reducer.errors import DataError, truncate
from reducer.formats.arrow.metadata import described
from reducer.formats.arrow.types import plain


def conformed(arrays: Mapping[str, pa.Array], schema: pa.Schema, count: int) -> list[pa.Array]:
    """The schema's columns; null where these records have none."""
    return [_as_type(field.name, arrays.get(field.name), field.type, count) for field in schema]


def _as_type(name: str, array: pa.Array | None, kind: pa.DataType, count: int) -> pa.Array:
    if array is None or pa.types.is_null(array.type):
        return pa.nulls(count, kind)
    try:
        return array if array.type == kind else array.cast(kind)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError:
        raise DataError(
            f"Column {truncate(name)} is {array.type} in one input, and {kind}, which another needs, does not "
            "hold its values exactly.",
            "Reduce them apart, or write JSONL.",
        ) from None


def stored_schema(schema: pa.Schema) -> pa.Schema:
    """The schema as declared, but plain where Arrow cannot cast back to it."""

    def stored(field: pa.Field) -> pa.Field:
        if (kind := plain(field.type)) != field.type:
            try:
                pa.nulls(1, kind).cast(field.type)
            except pa.ArrowNotImplementedError:
                return field.with_type(kind)
        return field

    return pa.schema(map(stored, schema), schema.metadata)


def table_of(table: pa.Table, schema: pa.Schema, categories: Mapping[str, list[str | bytes]]) -> pa.Table:
    """`table` has the columns of `schema` in their plain types."""
    columns = []
    for field, column in zip(schema, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = recoded(column, pa.array(categories.get(field.name, []), column.type.value_type))
        columns.append(
            column
            if column.type == field.type
            else _as_type(field.name, combine_chunks(column), field.type, len(column))
        )
    return pa.Table.from_arrays(columns, schema=described(schema))


def recoded(column: pa.ChunkedArray, dictionary: pa.Array) -> pa.Array:
    """With just these words in its dictionary, so that nothing of a dropped row is written."""
    indices = [pc.index_in(chunk.dictionary, dictionary).take(chunk.indices) for chunk in column.chunks]
    joined = combine_chunks(pa.chunked_array(indices, pa.int32())).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(joined, dictionary, ordered=column.type.ordered)
