"""The part of a column's path that depends on the values: list items, a field of every item, and chat roles."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import mask_of, offsets_from, pc
from reducer.formats.arrow.text import check_utf8
from reducer.formats.arrow.types import is_text, items_of
from reducer.formats.codec import Codec, Path
from reducer.formats.column import Column, ObjectColumn
from reducer.formats.spelling import is_sequence, spoken_by, without_nulls
from reducer.kernels import values as walk

Find = Callable[[str], Path | None]


class Lookup(NamedTuple):
    """A column that a codec can give, and the steps from it to the one named."""

    known: Path
    rest: Path = ()

    @classmethod
    def of(cls, name: str, find: Find) -> Lookup:
        """From the longest prefix that `find` knows. If it knows none, later records may still have the first key."""
        keys = tuple(name.split("."))
        for depth in range(len(keys), 0, -1):
            if known := find(".".join(keys[:depth])):
                return cls(known, keys[depth:])
        return cls(keys[:1], keys[1:])


def project(codec: Codec, payload: pa.RecordBatch, names: Sequence[str], find: Find) -> list[Column]:
    """The named columns, parsing each record once."""
    lookups = [Lookup.of(name, find) for name in names]
    # Where no header lists the columns, a late record may have a key with dots in it.
    dotted = [] if codec.fixed_columns else [each.known + each.rest for each in lookups if each.rest]
    paths = list(dict.fromkeys([*(each.known for each in lookups), *dotted]))
    given = dict(zip(paths, codec.project(payload, paths), strict=True))
    return [
        _either(given.get(known + rest), descend(given[known], rest)) if rest else given[known]
        for known, rest in lookups
    ]


def _either(first: Column | None, second: Column) -> Column:
    if first is None or not first.present().any():
        return second
    pairs = zip(first.objects(), second.objects(), strict=True)
    return ObjectColumn([other if value is None else value for value, other in pairs])


def descend(column: Column, keys: Path) -> Column:
    """What stands at this path in each value, or null. Text that holds JSON, as a CSV cell may, is read as JSON."""
    if not column.structured:
        column = ObjectColumn(parsed_objects(column))
    for key in keys:
        index = int(key) if re.fullmatch(r"-?[0-9]{1,18}", key) else None
        if column.structured and (values := _step(column.values, key, index)) is not None:
            column = Column(check_utf8(values))
        else:
            column = ObjectColumn(walk.step(column.objects(), key, index))
    return column


def list_items(column: Column) -> tuple[Column, np.ndarray, np.ndarray]:
    """The items of the values that are lists, how many each row has, and which rows are lists."""
    if column.structured and is_sequence(column.values.type):
        items, lengths = items_of(column.values)
        return Column(items), lengths, mask_of(column.values.is_valid())
    objects = parsed_objects(column)
    lists = [value if type(value) is list else () for value in objects]
    return (
        ObjectColumn([item for value in lists for item in value]),
        np.fromiter(map(len, lists), np.int64, len(lists)),
        np.fromiter((type(value) is list for value in objects), bool, len(objects)),
    )


def parsed_objects(column: Column) -> list[Any]:
    objects = column.objects() if column.nested or not is_text(column.values.type) else column.values.to_pylist()
    return [_parsed(value) if type(value) is str and value.startswith(("[", "{")) else value for value in objects]


def _parsed(text: str) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()  # Half of a character is not text.
    except ValueError, RecursionError:
        return text
    return value


def _step(values: pa.Array, key: str, index: int | None) -> pa.Array | None:
    """`kernels.values.step` on Arrow values. None if their types leave it to that."""
    kind = values.type
    if pa.types.is_struct(kind):
        return pc.struct_field(values, [kind.names.index(key)]) if key in kind.names else pa.nulls(len(values))
    if not is_sequence(kind):
        return None if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) else pa.nulls(len(values))
    items, lengths = items_of(values)
    if index is not None:
        places = offsets_from(lengths)[:-1] + (index if index >= 0 else lengths.astype(np.int64) + index)
        return items.take(pa.array(places, mask=lengths <= (index if index >= 0 else -index - 1)))
    if (found := _step(items, key, None)) is None:
        return None
    if pa.types.is_struct(items.type) and (found := _with_said(items, key, found)) is None:
        return None
    found, lengths = without_nulls(found, lengths)
    return pa.LargeListArray.from_arrays(offsets_from(lengths), found, mask=pa.array(lengths == 0))


def _with_said(turns: pa.Array, role: str, found: pa.Array) -> pa.Array | None:
    """Fill the nulls of `found` with what this role said."""
    fields = dict(zip(turns.type.names, turns.flatten(), strict=True))
    said = [fields[key] for key in walk.SAID_KEYS if key in fields]
    if any(isinstance(values.type, pa.BaseExtensionType) for values in [*said, found]):
        return None
    spoke = spoken_by(turns, [role.lower()])
    if not (said and spoke.any()):
        return found
    if len(said) > 1 or found.null_count < len(found):
        return None
    return said[0].take(pa.array(np.arange(len(turns)), mask=~spoke))
