"""JSON to Arrow with no Python object a value: what `values` does, from the places that a `Scan` has noted.

It gives the exact path's types and arrays, or raises `Unconfirmed`, which sends the records there.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, concat_strings, copied, offsets_of, pc
from reducer.formats.arrow.types import leaves
from reducer.formats.codec import Path, is_utf8
from reducer.formats.column import Column, ObjectColumn
from reducer.formats.json import inference
from reducer.formats.json.exact import parse_checked
from reducer.formats.json.inference import LIST, NULL, OBJECT, InferredJson
from reducer.formats.json.values import Field, cells_from, json_array
from reducer.formats.sparse import SparseArray
from reducer.kernels import json_values
from reducer.kernels.json_scan import Scan

ALL_KEYS = 2**31 - 1
_STEP_VALUES = 1 << 16


class Unconfirmed(Exception):
    """Only the exact path can say what these records hold."""


def _name_of(key: bytes) -> str:
    name = key[1:-1].decode(errors="surrogateescape")
    return json.loads(f'"{name}"') if "\\" in name else name


class Scanned:
    """Records, scanned to `levels` below the top. `refused` marks those that the scan did not find to be objects."""

    def __init__(self, records: pa.Array, levels: int, most_keys: int = ALL_KEYS, lists: bool = True) -> None:
        self.data = bytes_of(records)
        offsets = offsets_of(records) if len(records) else np.zeros(1, np.int32)
        self.offsets = offsets - offsets[0]
        self.scan, self.refused = Scan(self.data.data, levels, most_keys, lists), np.empty(len(records), np.uint8)
        self.sound = not self.scan.records(self.offsets.data, self.refused.data)

    def paths(self) -> list[Path]:
        """Of a scan without lists, in order of first appearance."""
        paths: list[Path] = [()]
        for parent, key, *_ in self.scan.facts()[1:]:
            paths.append((*paths[parent], _name_of(key)))
        return list(dict.fromkeys(paths[1:]))

    def top(self) -> Node:
        """The records themselves, which must be sound."""
        nodes: list[Node] = []
        for number, (parent, key, kinds, count, widest) in enumerate(self.scan.facts()):
            nodes.append(node := Node(self, number, key, kinds, count, widest))
            if number:
                nodes[parent].children.append(node)
        return nodes[0]


class Node:
    """The values at one place in the records, nulls aside. `key` is as it is spelled, and empty for items."""

    def __init__(self, scanned: Scanned, number: int, key: bytes, kinds: int, count: int, widest: int) -> None:
        self._scanned, self._number, self.key, self._widest = scanned, number, key, widest
        self.kinds, self._has_nulls, self.count = kinds & ~NULL, bool(kinds & NULL), count  # With the nulls.
        self.children: list[Node] = []

    @property
    def name(self) -> str:
        return _name_of(self.key)

    @cached_property
    def fields(self) -> dict[str, Node]:
        keys = [child for child in self.children if child.key]
        fields = {child.name: child for child in keys}
        if len(fields) < len(keys):  # A key has two spellings.
            raise Unconfirmed
        return fields

    def inferred(self, level: int = 0) -> InferredJson:
        if self.kinds not in (LIST, OBJECT):
            return InferredJson(self.kinds)
        if level > inference.MOST_TYPED_LEVELS or (level and len(self.children) > inference.MOST_NESTED_KEYS):
            return InferredJson(inference.INEXACT)
        if self.kinds == LIST:
            return InferredJson(LIST, self.children[0].inferred(level + 1))
        fields = {name: child.inferred(level + 1) for name, child in self.fields.items()}
        return InferredJson(OBJECT, None, fields, self._widest)

    def _steps(self, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        value = 0
        for done in range(0, self.count, size):
            starts, stops = np.empty((2, min(size, self.count - done)), np.int32)
            value = self._scanned.scan.spans(self._number, value, starts.data, stops.data)
            yield starts, stops

    def all_spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each value starts and stops, nulls too."""
        return next(self._steps(self.count)) if self.count else (np.empty(0, np.int32), np.empty(0, np.int32))

    def _present(self, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._has_nulls:
            return starts, stops
        present = self._scanned.data[starts] != ord("n")
        return starts[present], stops[present]

    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        return self._present(*self.all_spans())

    def only(self, kinds: int) -> bool:
        """Whether the values, and all that they hold, are of these kinds."""
        noted = bool(self.children) or not self.kinds & (LIST | OBJECT)
        return noted and not self.kinds & ~kinds and all(child.only(kinds) for child in self.children)

    def rows_among(self, holders: np.ndarray) -> np.ndarray | None:
        """Which of the objects or records that start at `holders` has each value. None if all have one."""
        if self.count == len(holders) and not self._has_nulls:
            return None
        return holders.searchsorted(self._spans()[0], "right") - 1

    def texts(self, kernel: Callable[..., None]) -> pa.Array:
        return copied(kernel, self._scanned.data, *self._spans())

    def objects(self) -> list[Any]:
        items = bytes_of(concat_strings(self.texts(json_values.spellings), ","))
        return parse_checked(b"".join([b"[", items[:-1].data, b"]"]))

    def array(self, kind: pa.DataType) -> pa.Array:
        """The values as `kind`, which must be the type of an inferred type that covers them."""
        if not self.kinds:
            return pa.nulls(0, kind)
        if isinstance(kind, pa.JsonType):
            return json_array(self.objects())
        if self.kinds == inference.STRING:
            return self.texts(json_values.strings)
        if self.kinds == LIST:
            return self._lists(kind)
        if self.kinds == OBJECT:
            return pa.StructArray.from_arrays(self.field_arrays(kind), fields=list(kind))
        if self.kinds == inference.BOOLEAN:
            return pa.array(self._scanned.data[self._spans()[0]] == ord("t"))
        return self._numbers(kind)

    def _numbers(self, kind: pa.DataType) -> pa.Array:
        """A step at a time, since one record can hold millions."""
        data, whole, count = self._scanned.data, pa.types.is_integer(kind), 0
        numbers = np.empty(self.count, np.uint64 if whole else np.float64)
        for starts, stops in starmap(self._present, self._steps(_STEP_VALUES)):
            out, count = numbers[count : count + len(starts)], count + len(starts)
            if whole:
                json_values.integers(data.data, starts.data, stops.data, out.data)
            elif json_values.floats(data.data, starts.data, stops.data, out.data):
                left = np.flatnonzero(np.isnan(out))
                out[left] = copied(json_values.spellings, data, starts[left], stops[left]).cast(kind).to_numpy()
        return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(numbers)])

    def _lists(self, kind: pa.ListType) -> pa.Array:
        item, starts = self.children[0], self._spans()[0]
        offsets = np.zeros(len(starts) + 1, np.int32)
        for item_starts, _ in item._steps(max(_STEP_VALUES, len(starts))):
            offsets[:-1] += item_starts.searchsorted(starts)
        offsets[-1] = item.count
        rows = np.flatnonzero(self._scanned.data[item.all_spans()[0]] != ord("n")) if item._has_nulls else None
        return pa.ListArray.from_arrays(offsets, SparseArray(item.array(kind.value_type), rows).dense(item.count), kind)

    def field_arrays(self, fields: pa.StructType | pa.Schema) -> list[pa.Array]:
        holders = self._spans()[0]
        return [
            SparseArray(child.array(field.type), child.rows_among(holders)).dense(len(holders))
            if (child := self.fields.get(field.name))
            else pa.nulls(len(holders), field.type)
            for field in fields
        ]

    def cells(self) -> pa.Array:
        if self.kinds == inference.STRING:
            return self.texts(json_values.strings)
        if not self.only(~(inference.STRING | inference.FLOAT | OBJECT)):  # Which can be spelled in several ways.
            return cells_from(self.objects())
        texts = self.texts(json_values.spellings)
        for space in " \n\r\t" if self.kinds & LIST else "":
            texts = pc.replace_substring(texts, space, "") if bytes_of(texts).min() <= 32 else texts
        return texts


class _Siblings(Node):
    """The scalars of several nodes of one kind, a node after another."""

    def __init__(self, nodes: list[Node]) -> None:
        super().__init__(nodes[0]._scanned, -1, b"", nodes[0].kinds, 0, 0)
        starts, stops = zip(*(node._spans() for node in nodes), strict=True)
        self._counts, self._joined = list(map(len, starts)), (np.concatenate(starts), np.concatenate(stops))

    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        return self._joined

    def places(self, holders: np.ndarray) -> np.ndarray:
        """Where each value stands in the nodes' columns, end to end."""
        firsts = np.repeat(np.arange(len(self._counts)) * len(holders), self._counts)
        return firsts + holders.searchsorted(self._joined[0], "right") - 1


class ScannedRecords:
    def __init__(self, records: pa.Array, paths: Sequence[Path] | None = None) -> None:
        """`paths` are the only columns that will be asked for."""
        depth = max(map(len, paths or ()), default=1)
        most_keys = ALL_KEYS if depth > 1 else inference.MOST_NESTED_KEYS + 1
        # Scalars need no notes on what lies deeper. The first record mostly shows whether the columns are scalars.
        for some in (records[:1], records) if paths is not None else ():
            self._take(Scanned(some, depth, lists=False))
            if any(node.kinds & (LIST | OBJECT) for path in paths or () for node in self._nodes(path)):
                break
            if len(some) == len(records):
                return
        self._take(Scanned(records, inference.MOST_TYPED_LEVELS + depth, most_keys))

    def _take(self, scanned: Scanned) -> None:
        if not (len(scanned.refused) and scanned.sound) or scanned.scan.doubtful:
            raise Unconfirmed
        self._top, self._starts = scanned.top(), scanned.offsets[:-1]

    @cached_property
    def inferred(self) -> InferredJson:
        return self._top.inferred()

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        return dict(zip(schema.names, self._top.field_arrays(schema), strict=True))

    def sparse_arrays(self, schema: pa.Schema) -> dict[str, SparseArray]:
        return {
            name: SparseArray(node.array(schema.field(name).type), node.rows_among(self._starts))
            for name, node in self._top.fields.items()
        }

    def cells(self) -> dict[str, pa.Array]:
        """Rare scalar fields of one kind are made together, since each would cost a dozen calls for a few values."""
        fields, count, rare = self._top.fields, len(self._starts), dict[int, list[str]]()
        for name, node in fields.items():
            if node.kinds and not node.kinds & (LIST | OBJECT) and 8 * node.count < count:
                rare.setdefault(node.kinds, []).append(name)
        made: dict[str, pa.Array] = {}
        for names in rare.values():
            nodes = _Siblings([fields[name] for name in names])
            cells = SparseArray(nodes.cells(), nodes.places(self._starts)).dense(len(names) * count)
            made.update((name, cells.slice(at * count, count)) for at, name in enumerate(names))
        return {name: made[name] if name in made else self._spread(node.cells(), node) for name, node in fields.items()}

    def _spread(self, array: pa.Array, node: Node) -> pa.Array:
        return SparseArray(array, node.rows_among(self._starts)).dense(len(self._starts))

    def columns(self) -> dict[str, Column]:
        return {name: self._column(node) for name, node in self._top.fields.items()}

    def _nodes(self, path: Path) -> list[Node]:
        """A key that is really named `a.b` stands for field b of a."""
        nested: Node | None = self._top
        for key in path:
            nested = nested and nested.fields.get(key)
        return [node for node in {nested, self._top.fields.get(".".join(path))} if node]

    def column(self, path: Path) -> Column:
        if len(nodes := self._nodes(path)) > 1:
            raise Unconfirmed
        return self._column(nodes[0] if nodes else None)

    def _column(self, node: Node | None) -> Column:
        count = len(self._starts)
        if node is None or not node.kinds:
            return Column(pa.nulls(count, pa.string()))
        kind = node.inferred(1).type
        try:
            if any(isinstance(leaf, pa.JsonType) for _, leaf in leaves("", kind)):
                rows = node.rows_among(self._starts)
                return ObjectColumn(Field(node.objects(), None if rows is None else rows.tolist()).spread(count))
            values = node.array(kind)
            if not (node.kinds == inference.STRING and is_utf8(values)):
                values.validate(full=True)
        except ValueError:  # It is not UTF-8.
            raise Unconfirmed from None
        return Column(self._spread(values, node))
