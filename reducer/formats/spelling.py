"""One text for each value, whatever its type or format: what `Column` compares, and what it gives a person to read.

Arrow values are spelled in Arrow, to the same text as the JSON values that they stand for. Keys' draws depend on it.
"""

import json
import math
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from reducer.arrays import concat_strings, mask_of, numpy_of, offsets_from, pc
from reducer.formats.arrow.text import as_json, as_text, joined_items
from reducer.formats.arrow.types import is_list, is_text, items_of
from reducer.kernels import values as walk

ENCODER = msgspec.json.Encoder(order="sorted")
_FLOAT_DIGITS = 15  # A float holds any number with so many.


def is_sequence(kind: pa.DataType) -> bool:
    """A list, and not a map."""
    return is_list(kind) and not pa.types.is_map(kind)


def objects_of(values: pa.Array) -> list[Any]:
    """The values as JSON would hold them."""
    if isinstance(values.type, pa.JsonType):
        try:
            return list(map(msgspec.json.decode, values.storage.fill_null("null").cast(pa.large_binary()).to_pylist()))
        except ValueError, RecursionError, msgspec.DecodeError:
            pass  # NaN is taken below, and invalid JSON is named.
    return list(map(json.loads, as_json(values, lenient=True).to_pylist()))


def identity_of(value: Any) -> str | None:
    """`Column.identity` for one value. In an object, key order does not count and null is the same as absent."""
    if isinstance(value, Decimal):
        if value != value.to_integral_value() and Decimal(repr(float(value))) != value:
            return format(value, "f").rstrip("0")
        value = int(value) if value == value.to_integral_value() else float(value)
    (text,) = walk.canonical([value], ENCODER.encode, verbatim)
    return text.decode() if isinstance(text, bytes) else text


def verbatim(number: float) -> msgspec.Raw:
    return msgspec.Raw(repr(number) if math.isfinite(number) else json.dumps(number))


def object_identities(objects: list[Any]) -> pa.Array:
    return pa.array(walk.canonical(objects, ENCODER.encode, verbatim), pa.string())


def object_texts(objects: list[Any]) -> pa.Array:
    return pa.array(walk.readable(objects, identity_of), pa.string())


def float_identities(values: pa.Array) -> pa.Array:
    values = values.cast(pa.float64())
    numbers = numpy_of(values.fill_null(0.5) if values.null_count else values)
    whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2.0**63)
    if whole.all():
        return pa.array(numbers.astype(np.int64)).cast(pa.string())
    texts = replaced(values.cast(pa.string()), whole, values, lambda some: some.cast(pa.int64(), safe=False))
    # Outside this range Arrow and Python spell a float differently.
    return replaced(texts, ~(whole | ((np.abs(numbers) >= 1e-4) & (np.abs(numbers) < 1e9))), values, _one_by_one)


def decimal_identities(values: pa.Array) -> pa.Array:
    if values.type.scale < 0:
        return _one_by_one(values)
    texts = values.cast(pa.string())
    if not values.type.scale:
        return texts
    long = mask_of(pc.greater(pc.binary_length(pc.ascii_rtrim(texts, "0")), _FLOAT_DIGITS + 1))
    return replaced(float_identities(texts.cast(pa.float64())), long, values, _one_by_one)


def _one_by_one(values: pa.Array) -> pa.Array:
    return pa.array(list(map(identity_of, values.to_pylist())), pa.string())


def replaced(texts: pa.Array, which: np.ndarray, values: pa.Array, spell: Callable[[pa.Array], pa.Array]) -> pa.Array:
    if not which.any():
        return texts
    return pc.replace_with_mask(texts, which, spell(values.filter(which)).cast(pa.string()))


def canonical_json(values: pa.Array) -> pa.Array:
    """`object_identities` of a list or struct array. Null stays null."""
    kind = values.type
    if pa.types.is_struct(kind):
        fields = sorted(zip(kind.names, values.flatten(), strict=True), key=lambda field: field[0])
        pairs = [concat_strings(ENCODER.encode(name).decode() + ":", canonical_json(inner)) for name, inner in fields]
        return _valid_as(values, concat_strings("{", _joined(pairs, ",", len(values)), "}"))
    if is_sequence(kind):
        items, lengths = items_of(values)
        texts = joined_items(canonical_json(items).fill_null("null"), lengths, ",")
        return _valid_as(values, concat_strings("[", texts, "]"))
    if pa.types.is_floating(kind):
        return float_identities(values)
    if is_text(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return _valid_as(values, as_json(values))
    objects = objects_of(values)
    spelled = walk.canonical(objects, ENCODER.encode, verbatim)
    return pa.array([ENCODER.encode(text) if type(text) is str else text for text in spelled], pa.string())


def readable_text(values: pa.Array) -> pa.Array:
    """`object_texts` of an Arrow array."""
    kind = values.type
    if pa.types.is_struct(kind):
        fields = dict(zip(kind.names, values.flatten(), strict=True))
        said = [readable_text(fields[key]) for key in walk.SAID_KEYS if key in fields]
        silent = reduce(np.logical_and, (mask_of(text.is_null()) for text in said), mask_of(values.is_valid()))
        texts = _joined(said, "\n", len(values))
        return _valid_as(values, replaced(texts, silent, values, _every_field))
    if is_sequence(kind):
        items, lengths = items_of(values)
        texts, lengths = without_nulls(readable_text(items), lengths)
        return _valid_as(values, joined_items(texts, lengths, "\n"))
    if is_text(kind) or pa.types.is_integer(kind):
        return values.cast(pa.string())
    return float_identities(values) if pa.types.is_floating(kind) else object_texts(objects_of(values))


def _every_field(structs: pa.Array) -> pa.Array:
    return _joined([readable_text(structs.field(name)) for name in sorted(structs.type.names)], "\n", len(structs))


def each_text(values: pa.Array, strings_only: bool, listed: bool = False) -> tuple[pa.Array, np.ndarray]:
    """`Column.texts` of an Arrow array. `listed` says that the values are items of lists."""
    kind, rows = values.type, np.arange(len(values))
    if pa.types.is_struct(kind):
        labels = walk.LABEL_KEYS if listed else ("role",)
        fields = [inner for name, inner in zip(kind.names, values.flatten(), strict=True) if name not in labels]
        texts, owners = zip(*(each_text(inner, strings_only) for inner in fields or [pa.nulls(0)]), strict=True)
        return texts[0] if len(texts) == 1 else pa.concat_arrays(texts), np.concatenate(owners)
    if is_sequence(kind):
        items, lengths = items_of(values)
        found, owner = each_text(items, strings_only, True)
        return found, np.repeat(rows, lengths)[owner]
    if pa.types.is_dictionary(kind):
        return each_text(values.dictionary_decode(), strings_only)
    if isinstance(kind, pa.JsonType) or pa.types.is_map(kind):
        objects = objects_of(values)
        return each_object_text([[item] for item in objects] if listed else objects, strings_only)
    if not is_text(kind) and (strings_only or kind in (pa.null(), pa.binary(), pa.large_binary())):
        return pa.array([], pa.string()), rows[:0]
    return readable_text(values.drop_null()), rows[mask_of(values.is_valid())]


def each_object_text(objects: list[Any], strings_only: bool) -> tuple[pa.Array, np.ndarray]:
    texts, counts = walk.each_text(objects, None if strings_only else identity_of)
    return pa.array(texts, pa.string()), np.repeat(np.arange(len(objects)), np.array(counts, np.int64))


def spoken_by(turns: pa.Array, roles: Collection[str]) -> np.ndarray:
    """Which of these structs are chat turns of one of the roles, given in lower case."""
    spoke = np.zeros(len(turns), bool)
    for key, names in zip(turns.type.names, turns.flatten(), strict=True):
        if key in walk.ROLE_KEYS and not pa.types.is_nested(names.type):
            lower = pc.utf8_lower(readable_text(names))
            spoke |= mask_of(pc.is_in(lower, pa.array(list(roles), pa.string())))
    return spoke


def without_roles(values: pa.Array, roles: frozenset[str]) -> pa.Array | None:
    """`kernels.values.without_roles` of Arrow values. None if their types leave it to that."""
    kind = values.type
    if pa.types.is_struct(kind):
        fields = zip(kind.names, values.flatten(), strict=True)
        kept = {name: without_roles(inner, roles) for name, inner in fields if name.lower() not in roles}
        if not kept or any(inner is None for inner in kept.values()):
            return None
        return pa.StructArray.from_arrays(list(kept.values()), list(kept), mask=values.is_null())
    if is_sequence(kind) and pa.types.is_struct(kind.value_type):
        turns, lengths = items_of(values)
        keep = ~spoken_by(turns, roles)
        ends = offsets_from(keep)[offsets_from(lengths)]
        return values if keep.all() else pa.LargeListArray.from_arrays(ends, turns.filter(keep), mask=values.is_null())
    inner = kind.value_type if is_sequence(kind) else kind
    return None if pa.types.is_map(inner) or isinstance(inner, pa.JsonType) else values


def digested(values: pa.Array) -> pa.Array:
    """The same nesting, with a hash in place of bytes that are not text. Spelled out, they take four times the room."""
    kind = values.type
    if pa.types.is_struct(kind) and kind.num_fields:
        return pa.StructArray.from_arrays(list(map(digested, values.flatten())), kind.names, mask=values.is_null())
    if is_sequence(kind):
        items, lengths = items_of(values)
        return pa.LargeListArray.from_arrays(offsets_from(lengths), digested(items), mask=values.is_null())
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        try:
            return as_text(values.cast(pa.string()))
        except pa.ArrowInvalid:
            return pa.array(list(map(_digest, values.to_pylist())), pa.string())
    return values


def _digest(value: bytes | None) -> str | None:
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return "\0" + xxhash.xxh3_128_hexdigest(value)


def without_nulls(items: pa.Array, lengths: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The items of some lists that are not null, and how many each list has left."""
    if not items.null_count:
        return items, lengths
    return items.drop_null(), np.diff(offsets_from(mask_of(items.is_valid()))[offsets_from(lengths)])


def _joined(parts: Sequence[pa.Array], between: str, count: int) -> pa.Array:
    """The parts of each row that are not null. Arrow's own skipping loses a row that has none."""
    parts = [part for part in parts if part.null_count < count] or [pa.repeat("", count)]
    if len(parts) == 1:
        return parts[0].fill_null("") if parts[0].null_count else parts[0]
    if not any(part.null_count for part in parts):
        return concat_strings(*parts, between=between)
    marked = concat_strings(*(concat_strings(between, part).fill_null("") for part in parts))
    return pc.binary_slice(marked.view(pa.binary()), 1, 2**31).view(pa.string())


def _valid_as(values: pa.Array, texts: pa.Array) -> pa.Array:
    return pc.if_else(values.is_valid(), texts, pa.scalar(None, pa.string())) if values.null_count else texts
