"""A batch as leaves: its columns, and the fields of its objects under dotted names."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain, compress, islice
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import mask_of
from reducer.errors import DataError, RecordError
from reducer.formats.arrow.types import is_list, is_text
from reducer.formats.batch import Batch
from reducer.formats.column import CellColumn, Column, ObjectColumn, identity_of
from reducer.formats.json.values import transposed
from reducer.stats.leaves import BinaryLeaf, Leaf, NestedLeaf, NumberLeaf, ObjectLeaf, TextLeaf, TimeLeaf

MOST_COLUMNS = 1000
MOST_NESTED_COLUMNS = 500  # Apart from the others, so that free-form keys in the record leave room for them.
MOST_FIELDS = 100  # Of one nested object.
MOST_LEVELS = 4
_SCALARS = {
    frozenset([str]): pa.string(),
    frozenset([int]): pa.int64(),
    frozenset([bool]): pa.bool_(),
    frozenset([float]): pa.float64(),
    frozenset([int, float]): pa.float64(),
}
_Found = Iterator[tuple[str, Leaf, int]]  # Name, leaf and level.


class Flattened(NamedTuple):
    leaves: dict[str, Leaf]  # A column that is all null here has an empty leaf.
    top: dict[str, Leaf]  # The record's own columns.
    unfollowed: dict[str, Column]  # What else the records hold.


class NewNames(Exception):
    """The batch has names that only the thread which sees batches in order may admit."""


class Names:
    """The first names that were met, up to a limit, so that free-form keys cannot fill memory.

    `fields` holds them by the object that has them, and `crowded` the objects that had more. The record itself is "".
    """

    def __init__(self) -> None:
        self.fields: dict[str, dict[str, None]] = {}
        self.crowded: set[str] = set()
        self.closed = False
        self._room = {False: MOST_COLUMNS, True: MOST_NESTED_COLUMNS}

    def known(self, parent: str, keys: Collection[str]) -> Collection[str]:
        """For any thread."""
        # Read in this order: an object is marked as crowded once its names are final.
        is_final, known = self.closed or parent in self.crowded, self.fields.get(parent, {})
        if not is_final and not all(key in known for key in keys):
            raise NewNames
        return known

    def admit(self, parent: str, keys: Collection[str]) -> Collection[str]:
        known, nested = self.fields.setdefault(parent, {}), bool(parent)
        room = min(self._room[nested], MOST_FIELDS - len(known)) if nested else self._room[nested]
        new = list(islice((key for key in keys if key not in known), room + 1))
        known.update(dict.fromkeys(new[:room]))
        self._room[nested] -= len(new[:room])
        if len(new) > room:
            self.crowded.add(parent)
        return known


Respell = Callable[[str, pa.Array], pa.Array | list[Any]]


class Flattener:
    """`respell` may put other values, or parsed JSON, in the place of a named column's."""

    def __init__(self, names: Names | None = None, respell: Respell = lambda name, values: values) -> None:
        self.names, self._respell = names or Names(), respell

    def flatten(self, batch: Batch, in_order: bool = False, added: Mapping[str, pa.Array] = {}) -> Flattened:
        """Runs on any thread, and raises `NewNames` if the batch must be given again `in_order`."""
        walk = _Walk(self.names.admit if in_order else self.names.known, self._respell)
        rows, unfollowed = np.arange(len(batch)), dict[str, Column]()
        with batch.located():
            if (arrays := _arrays(batch, walk)) is not None:
                found, known = list(walk.arrow_fields("", arrays, rows, 0)), self.names.fields.get("", {})
                unfollowed = {name: Column(array) for name, array in arrays.items() if name not in known}
            else:
                objects = list(map(json.loads, batch.codec.as_json(batch.payload).to_pylist()))
                found = list(walk.json_fields("", objects, rows, 0))
                if "" in self.names.crowded:
                    unfollowed[""] = ObjectColumn([_without(self.names.fields[""], record) for record in objects])
            more = {name: pa.repeat(value, len(batch)) for name, value in batch.origin.constants.items()} | dict(added)
            found += walk.arrow_fields("", more, rows, 0) if more else ()
        top = {name: leaf for name, leaf, level in found if not level}
        # A column really named `a.b` wins over field b of a.
        return Flattened({name: leaf for name, leaf, _ in found} | top, top, unfollowed)


def _arrays(batch: Batch, walk: _Walk) -> dict[str, pa.Array] | None:
    """None if the records' keys are too many or too sparse to take a cell in every row."""
    records = batch.codec.decode(batch.payload)
    if not batch.codec.fixed_columns:
        try:
            names = records.inferred.schema.names
        except DataError:
            return None
        known = walk.followed("", names)
        if len(batch) * len(names) > batch.payload.nbytes // 4 or not all(name in known for name in names):
            return None
    arrays = records.arrays(records.inferred.schema)
    if not records.inferred.declares_types:
        arrays |= {name: CellColumn(cells).identity() for name, cells in arrays.items() if is_text(cells.type)}
    return arrays


def _without(known: Collection[str], record: dict[str, Any]) -> dict[str, Any] | None:
    return {key: identity_of(value) for key, value in record.items() if key not in known and value is not None} or None


class _Walk(NamedTuple):
    followed: Callable[[str, Collection[str]], Collection[str]]
    respell: Respell

    def json_fields(self, parent: str, objects: list[dict[str, Any]], rows: np.ndarray, level: int) -> _Found:
        known = self.followed(parent, keys := dict.fromkeys(chain.from_iterable(objects)))
        if not all(key in known for key in keys):
            objects = [{key: value for key, value in record.items() if key in known} for record in objects]
        for key, field in transposed(objects).items():
            own_rows = rows if field.rows is None else rows[field.rows]
            yield from self._json(f"{parent}.{key}" if level else key, field.values, own_rows, level)

    def _json(self, name: str, values: list[Any], rows: np.ndarray, level: int) -> _Found:
        types = frozenset(map(type, values))
        if NoneType in types:
            present = [value is not None for value in values]
            values, rows, types = list(compress(values, present)), rows[present], types - {NoneType}
        if not types & {list, dict}:
            yield from self._arrow(name, _scalars(values, types), rows, level)
            return
        if dict in types and level + 1 < MOST_LEVELS and name:
            are = [type(value) is dict for value in values]
            if len(types) == 1:
                yield name, ObjectLeaf("object", values, rows), level
            yield from self.json_fields(name, list(compress(values, are)), rows[are], level + 1)
            if len(types) == 1:
                return
        if types == {list}:
            items = set(map(type, islice(chain.from_iterable(values), 1000)))
            kind = "vector" if items <= {int, float, NoneType} else "list"
        else:
            kind = "object" if types == {dict} else "mixed"
        leaf = NestedLeaf(kind, values, rows)
        if plain_types := types - {list, dict}:
            are = [type(value) in plain_types for value in values]
            leaf.scalars = _leaf(_scalars(list(compress(values, are)), plain_types), rows[are])
        yield name, leaf, level

    def arrow_fields(self, parent: str, arrays: dict[str, pa.Array], rows: np.ndarray, level: int) -> _Found:
        known = self.followed(parent, arrays)
        for key in filter(known.__contains__, arrays):
            yield from self._arrow(f"{parent}.{key}" if level else key, arrays[key], rows, level)

    def _arrow(self, name: str, values: pa.Array, rows: np.ndarray, level: int) -> _Found:
        values, nan_rows = self.respell(name, Column(values).values), None
        if isinstance(values, list):
            yield from self._json(name, values, rows, level)
            return
        if values.null_count:
            values, rows = values.drop_null(), rows[mask_of(values.is_valid())]
        if pa.types.is_floating(kind := values.type):
            values = values if kind == pa.float64() else values.cast(pa.float64())
            if (is_nan := np.isnan(values.to_numpy())).any():
                values, rows, nan_rows = values.filter(~is_nan), rows[~is_nan], rows[is_nan]
        if len(values) and pa.types.is_struct(kind) and level + 1 < MOST_LEVELS and name:
            yield name, ObjectLeaf("object", values, rows), level
            yield from self.arrow_fields(name, dict(zip(kind.names, values.flatten(), strict=True)), rows, level + 1)
        elif (objects := _as_json(values)) is not None:
            yield from self._json(name, objects, rows, level)
        else:
            leaf = _leaf(values, rows) if len(values) else Leaf("null", values, rows)
            leaf.nan_rows = nan_rows
            yield name, leaf, level


def _as_json(values: pa.Array) -> list[Any] | None:
    if isinstance(values.type, pa.JsonType) or pa.types.is_map(values.type):
        with suppress(ValueError, RecordError):
            return Column(values).objects()
    return None


def _scalars(values: list[Any], types: frozenset[type]) -> pa.Array:
    with suppress(OverflowError, pa.ArrowInvalid):
        if types in _SCALARS:
            return pa.array(values, _SCALARS[types])
    return ObjectColumn(values).identity()


def _leaf(values: pa.Array, rows: np.ndarray) -> Leaf:
    kind = values.type
    if pa.types.is_string(kind):
        return TextLeaf("text", values, rows)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return NumberLeaf("integer" if pa.types.is_integer(kind) else "float", values, rows)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return TimeLeaf("time", values, rows)
    if Column(values).nested:
        item = kind.value_type if is_list(kind) else pa.string()
        numeric = pa.types.is_integer(item) or pa.types.is_floating(item) or pa.types.is_null(item)
        return NestedLeaf("vector" if numeric else "list" if is_list(kind) else "object", values, rows)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        try:
            values = values.cast(pa.binary()).cast(pa.string())  # Some writers store text without saying so.
        except pa.ArrowInvalid:
            return BinaryLeaf("binary", values, rows)
    name = "boolean" if pa.types.is_boolean(kind) else "float" if pa.types.is_decimal(kind) else "text"
    return TextLeaf(name, Column(values).identity(), rows)
