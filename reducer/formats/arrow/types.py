"""Rules over Arrow types: the plain form that records travel in, the bytes a row takes, and uniting two schemas."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from reducer.arrays import numpy_of, offsets_from, pc
from reducer.errors import DataError, truncate

PARQUET = "parquet"  # The vendor of opaque types that stand for Parquet's. Their parameters may follow a colon.
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType, pa.MapType)
_LARGE = {pa.large_string().id, pa.large_binary().id, pa.large_list(pa.null()).id}
_UNVIEWED = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_bytes(kind: pa.DataType) -> bool:
    return is_text(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def is_list(kind: pa.DataType) -> bool:
    """Lists of any layout, and maps."""
    return isinstance(kind, _LISTS)


def items_of(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The items of a list or map array, and how many each row has."""
    if pa.types.is_map(array.type):
        array = array.view(pa.list_(array.type.field(0)))
    if array.null_count or not isinstance(array.type, pa.ListType | pa.LargeListType):
        return array.flatten(), numpy_of(pc.list_value_length(array).fill_null(0))
    return array.flatten(), _lengths(array)


def _lengths(array: pa.Array) -> np.ndarray:
    """Of values that have offsets. What lies under a null counts too."""
    width = 8 if array.type.id in _LARGE else 4
    if not len(array):
        return np.zeros(0, f"i{width}")
    offsets = np.frombuffer(array.buffers()[1], f"i{width}", len(array) + 1, array.offset * width)
    return offsets[1:] - offsets[:-1]


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def parquet_type(kind: pa.DataType) -> str | None:
    """The name of the Parquet type that this one stands for, if Arrow lacks it."""
    return kind.type_name if isinstance(kind, pa.OpaqueType) and kind.vendor_name.split(":")[0] == PARQUET else None


def has_dictionary(kind: pa.DataType) -> bool:
    return any(pa.types.is_dictionary(inner) for _, inner in leaves("", kind))


def leaf_count(kind: pa.DataType) -> int:
    """The columns that Parquet stores it in."""
    kind = getattr(kind, "storage_type", kind)
    return sum(leaf_count(kind.field(at).type) for at in range(kind.num_fields)) or 1


def rebuilt(
    kind: pa.DataType,
    leaf: Callable[[pa.DataType], pa.DataType],
    is_whole: Callable[[pa.DataType], bool] | None = None,
) -> pa.DataType:
    """The same nesting with `leaf` applied to each innermost type, and to each struct that `is_whole`."""

    def field(inner: pa.Field) -> pa.Field:
        return inner.with_type(rebuilt(inner.type, leaf, is_whole))

    if pa.types.is_struct(kind):
        return leaf(kind) if is_whole and is_whole(kind) else pa.struct(map(field, kind))
    if pa.types.is_map(kind):
        return pa.map_(field(kind.key_field), field(kind.item_field), kind.keys_sorted)
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(field(kind.value_field), getattr(kind, "list_size", -1))
    return pa.large_list(field(kind.value_field)) if pa.types.is_large_list(kind) else leaf(kind)


def _unviewed(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        values = _unviewed(kind.value_type)
        # Parquet gives back no other kind of dictionary.
        return pa.dictionary(kind.index_type, values, kind.ordered) if is_bytes(values) else values
    return kind if isinstance(kind, pa.BaseExtensionType) else _UNVIEWED.get(kind, kind)


def storable(kind: pa.DataType) -> pa.DataType:
    """Without views below the top: pyarrow cannot write those to Parquet, and Polars exports them."""
    return kind if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind) else rebuilt(kind, _unviewed)


def plain(kind: pa.DataType) -> pa.DataType:
    """Without dictionaries and views, which would carry dropped rows' values along with the kept ones.

    A top-level ordered dictionary stays, since its order is part of the data; unused values go when it is written.
    """
    if pa.types.is_dictionary(kind) and kind.ordered:
        return pa.dictionary(pa.int32(), _unviewed(kind.value_type), True)
    return rebuilt(kind, lambda inner: _unviewed(inner.value_type if pa.types.is_dictionary(inner) else bare(inner)))


def bare(kind: pa.DataType) -> pa.DataType:
    """Parquet's ENUM is just text to everything else, and a TIME that says nothing of its zone is just a time."""
    return kind.storage_type if parquet_type(kind) in ("ENUM", "TIME") else kind


def fits_parquet(kind: pa.DataType) -> bool:
    if pa.types.is_union(kind) or pa.types.is_interval(kind) or (pa.types.is_struct(kind) and not kind.num_fields):
        return False
    return all(fits_parquet(kind.field(at).type) for at in range(kind.num_fields))


def leaves(name: str, kind: pa.DataType) -> Iterator[tuple[str, pa.DataType]]:
    """Each innermost type with its dotted name."""
    if not kind.num_fields:
        yield name, kind
    for at in range(kind.num_fields):
        inner = kind.field(at)
        yield from leaves(f"{name}.{inner.name}" if pa.types.is_struct(kind) else name, inner.type)


def row_bytes(array: pa.Array) -> np.ndarray | int:
    """About what each row takes in memory; one number if all take the same. Independent of how rows are batched."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return row_bytes(array.storage)
    if pa.types.is_struct(kind):
        return sum(map(row_bytes, array.flatten()), 0)
    if is_list(kind):
        items, lengths = items_of(array)
        each = row_bytes(items)
        return 4 + (lengths * each if isinstance(each, int) else np.diff(offsets_from(each)[offsets_from(lengths)]))
    if is_bytes(kind):
        return 4 + (numpy_of(pc.binary_length(array).fill_null(0)) if array.null_count else _lengths(array))
    return 1 if pa.types.is_null(kind) or pa.types.is_nested(kind) else max(kind.bit_width // 8, 1)


def loaded_bytes(table: pa.Table) -> int:
    """The table's size once read back from a file: readers give every array a validity bitmap."""

    def missing_bitmaps(array: pa.Array) -> int:
        array = getattr(array, "storage", array)
        inner = (
            array.flatten() if pa.types.is_struct(array.type) else [items_of(array)[0]] if is_list(array.type) else []
        )
        own = 0 if array.buffers()[0] else (len(array) + 7) // 8
        return own + sum(map(missing_bitmaps, inner))

    return table.nbytes + sum(missing_bitmaps(chunk) for column in table.columns for chunk in column.chunks)


def unify_schemas(first: pa.Schema, second: pa.Schema) -> pa.Schema:
    """The columns of both, by name, each in a type that holds both sides exactly. Keeps the first's metadata."""
    if first.equals(second):
        return first
    return pa.schema(_united_fields(list(first), list(second), ""), first.metadata or second.metadata)


def _united_fields(first: list[pa.Field], second: list[pa.Field], above: str) -> list[pa.Field]:
    ours, theirs = ({field.name: field for field in fields} for fields in (first, second))
    return [
        _united_field(ours[name], theirs[name], above + name)
        if name in ours and name in theirs
        else field.with_nullable(True)
        for name, field in (ours | theirs | ours).items()
    ]


def _united_field(first: pa.Field, second: pa.Field, name: str) -> pa.Field:
    a, b = first.type, second.type
    if a != b:
        a, b = (kind.value_type if pa.types.is_dictionary(kind) else plain(kind) for kind in (a, b))
    if a == b or pa.types.is_null(a) or pa.types.is_null(b):
        kind = b if pa.types.is_null(a) else a
    elif pa.types.is_struct(a) and pa.types.is_struct(b):
        kind = pa.struct(_united_fields(list(a), list(b), name + "."))
    elif pa.types.is_map(a) and pa.types.is_map(b):
        kind = pa.map_(_united_field(a.key_field, b.key_field, name), _united_field(a.item_field, b.item_field, name))
    elif is_list(a) and is_list(b) and not (pa.types.is_map(a) or pa.types.is_map(b)):
        kind = pa.list_(_united_field(a.value_field, b.value_field, name))
    else:
        kind = _promoted(a, b, name)
    return first.with_type(kind).with_nullable(first.nullable or second.nullable)


def _promoted(a: pa.DataType, b: pa.DataType, name: str) -> pa.DataType:
    """Arrow's promotion, except where it turns text to bytes or decimals to floats. Casts then check each value."""
    if is_text(a) == is_text(b) and pa.types.is_decimal(a) == pa.types.is_decimal(b):
        try:
            schemas = [pa.schema([("", kind)]) for kind in (a, b)]
            return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        except pa.ArrowTypeError, pa.ArrowInvalid:
            pass
    raise DataError(
        f"Column {truncate(name)} is {a} in one input and {b} in another.",
        "Reduce them apart, or write JSONL, which holds both.",
    )
