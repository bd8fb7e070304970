"""Rewriting JSON records to other keys. What stays is copied byte for byte."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import concat_strings, copied, pc, texts_from
from reducer.errors import DataError, truncate
from reducer.formats.arrow.text import as_json
from reducer.formats.codec import TOO_DEEP, MalformedRecord, Path, raw_payload
from reducer.formats.json.exact import parse_record
from reducer.formats.json.scanned import Node, Scanned
from reducer.formats.json.values import json_text
from reducer.formats.sparse import SparseArray
from reducer.kernels import json_values

_SPACE = " \t\r\n"


class Rewriter(NamedTuple):
    keep: Sequence[Path] | None
    drop: Sequence[Path]
    added: Mapping[str, pa.Scalar]

    def apply(self, payload: pa.RecordBatch) -> pa.RecordBatch:
        """A malformed record stays as it is, to be reported only if it is written."""
        records = payload.column(0)
        levels = max(map(len, [*(self.keep or ()), *self.drop]), default=1)
        scanned = Scanned(records, levels, lists=False)
        if scanned.sound:
            return raw_payload(self._rewritten(records, scanned, levels)) if len(records) else payload
        for row in np.flatnonzero(scanned.refused).tolist():
            try:
                parse_record(records[row].as_py(), row)
            except MalformedRecord:
                continue
            raise MalformedRecord(row, TOO_DEEP)
        sound = scanned.refused == 0
        return raw_payload(pc.replace_with_mask(records, sound, self.apply(payload.filter(sound)).column(0)))

    def _rewritten(self, records: pa.Array, scanned: Scanned, levels: int) -> pa.Array:
        if self.keep is not None:
            members = _kept([scanned.top()], scanned, scanned.offsets[:-1], self.keep)
            records = _between("{", members, "}\n", len(records)).view(pa.binary())
        if self.drop:
            records = _without(scanned if self.keep is None else Scanned(records, levels, lists=False), self.drop)
        if not self.added:
            return records
        top = (Scanned(records, 1, lists=False) if self.keep is not None or self.drop else scanned).top()
        for name in self.added:
            if _named([top], name):
                raise DataError(f"The records already have a column {truncate(name)}.", "Rename one of the two.")
        members = [f"{json_text(name)}:{as_json(pa.repeat(value, 1))[0]}" for name, value in self.added.items()]
        return with_members(records, ",".join(members)).view(pa.binary())


def with_members(records: pa.Array, *members: pa.Array | str) -> pa.Array:
    """Objects, one a line, with this text before the closing brace."""
    closed = pc.ascii_rtrim(records.view(pa.string()), _SPACE).view(pa.binary())
    unclosed = pc.ascii_rtrim(pc.binary_slice(closed, 0, -1).view(pa.string()), _SPACE)
    return concat_strings(unclosed, pc.if_else(pc.ends_with(unclosed, "{"), "", ","), *members, "}\n")


def _named(parents: list[Node], name: str) -> list[Node]:
    """One node for each spelling of the key."""
    return [child for parent in parents for child in parent.children if child.key and child.name == name]


def _members(node: Node, scanned: Scanned) -> tuple[np.ndarray, np.ndarray]:
    """Where each of a node's values stands, with its key."""
    starts, stops = node.all_spans()
    json_values.to_keys(scanned.data.data, starts.data, len(node.key))
    return starts, stops


def _spans(nodes: list[Node], scanned: Scanned) -> tuple[np.ndarray, np.ndarray]:
    starts, stops = map(np.concatenate, zip(*(_members(node, scanned) for node in nodes), strict=True))
    order = np.argsort(starts, kind="stable")
    return starts[order], stops[order]


def _kept(parents: list[Node], scanned: Scanned, holders: np.ndarray, paths: Sequence[Path]) -> list[pa.Array]:
    """Each kept member of the values that start at `holders`, or null. Of a repeated key, the last."""
    members = []
    for name, below in _branches(paths).items():
        if not (nodes := _named(parents, name)):
            continue
        starts, stops = _spans(nodes, scanned)
        if all(below):
            inner = _between("", _kept(nodes, scanned, starts, below), "", len(starts))
            inner = pc.if_else(pc.equal(inner, ""), pa.scalar(None, pa.string()), inner)
            texts = concat_strings(f"{json_text(name)}:{{", inner, "}")
        else:
            texts = copied(json_values.spellings, scanned.data, starts, stops)
        rows = np.searchsorted(holders, starts, "right") - 1
        members.append(
            texts if np.array_equal(rows, np.arange(len(holders))) else SparseArray(texts, rows).dense(len(holders))
        )
    return members


def _between(opening: str, members: list[pa.Array], closing: str, count: int) -> pa.Array:
    """Each row's members that are not null, with commas."""
    if members and not any(member.null_count for member in members):  # Then one copy does it.
        return concat_strings(opening, *[part for member in members for part in (",", member)][1:], closing)
    joined = pc.binary_join_element_wise(pa.repeat("", count), *members, ",", null_handling="skip")
    return concat_strings(opening, pc.ascii_ltrim(joined, ","), closing)


def _branches(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """What is left of the paths, by their first key. A key that is really named `a.b` stands for field b of a."""
    branches: dict[str, list[Path]] = {}
    for path in paths:
        branches.setdefault(path[0], []).append(path[1:])
        branches.setdefault(".".join(path), []).extend([()] * (len(path) > 1))
    return branches


def _dropped(parents: list[Node], paths: Sequence[Path]) -> Iterator[Node]:
    for name, below in _branches(paths).items():
        nodes = _named(parents, name)
        yield from _dropped(nodes, below) if all(below) else nodes


def _without(scanned: Scanned, paths: Sequence[Path]) -> pa.Array:
    data, offsets = scanned.data, scanned.offsets
    if not (nodes := list(_dropped([scanned.top()], paths))):
        return texts_from(data, offsets)
    starts, stops = _spans(nodes, scanned)
    out, out_offsets = np.empty(len(data) - int((stops - starts).sum()), np.uint8), np.empty_like(offsets)
    json_values.without_members(data.data, offsets.data, starts.data, stops.data, out.data, out_offsets.data)
    return texts_from(out, out_offsets)
