"""Tags: what is known of each candidate without reading its record. On disk one takes about 16 bytes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reducer.formats.batch import NUMBER_BITS, Batch
from reducer.kernels.tags import Packed, fill_tags, pack, packed_bytes

# `place` orders the output: a row's position, or a scramble of it. `line` is its input's ordinal above its line.
TAG = np.dtype([("draw", "u8"), ("place", "u8"), ("line", "u8"), ("size", "u4"), ("stratum", "u4")])
_COLUMNS = {name: at for at, name in enumerate(TAG.names or ())}
_NO_RANGES = np.empty((0, 2), np.uint64)

Chooser = Callable[[Any], np.ndarray]  # From an array of TAG, or `PackedTags`, to a mask.


def tags_of(batch: Batch, rows: np.ndarray, draws: np.ndarray, sizes: np.ndarray, strata: np.ndarray | None) -> Any:
    """`draws` and `strata` have an entry for each row of the batch, and `sizes` for each of `rows`."""
    tags, above = np.empty(len(rows), TAG), batch.origin.ordinal << NUMBER_BITS
    fill_tags(rows, draws, batch.numbers, batch.lines, above, np.asarray(sizes, np.int64), _words(tags))
    if strata is not None:
        tags["stratum"] = strata.take(rows)
    return tags


def weight_of(tags: np.ndarray) -> int:
    """Bytes that these rows take in memory with their tags."""
    return int(tags["size"].sum(dtype=np.int64)) + tags.nbytes


def packed_tags(tags: np.ndarray, ranges: np.ndarray | None) -> np.ndarray:
    out = np.empty(packed_bytes(len(tags)), np.uint8)
    words = _words(np.ascontiguousarray(tags))
    return out[: pack(words, _NO_RANGES if ranges is None else np.ascontiguousarray(ranges).view(np.uint64), out)]


class PackedTags:
    """What `packed_tags` gave for some chunks, end to end. A field is unpacked when it is first asked for."""

    def __init__(self, data: np.ndarray, count: int, overlapping: bool = False) -> None:
        self._packed, self._count = Packed(data), count
        self._fields: dict[str, np.ndarray] = {}
        self._order = np.argsort(self._column("place")) if overlapping else None

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._fields:
            values = self._column(name) + self._column("place") if name == "line" else self._column(name)
            values = values if self._order is None else values.take(self._order)
            self._fields[name] = values.view(np.int64) if name in ("size", "stratum") else values
        return self._fields[name]

    def _column(self, name: str) -> np.ndarray:
        self._packed.column(_COLUMNS[name], out := np.empty(self._count, np.uint64))
        return out

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of one chunk: tags, and ranges that mean something only if it was packed with some."""
        tags, ranges = np.empty(len(rows), TAG), np.empty((len(rows), 2), np.int64)
        self._packed.rows(rows, _words(tags), ranges.view(np.uint64))
        return tags, ranges


def _words(tags: np.ndarray) -> np.ndarray:
    return tags.view(np.uint64).reshape(-1, 4)
