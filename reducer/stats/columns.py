"""What one pass learns about one column, in sketches of a fixed size."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import pc
from reducer.stats.leaves import Leaf, NestedLeaf, ObjectLeaf, TextLeaf
from reducer.stats.sketches import BottomK, KmvSketch

PREFIX_BYTES = 64
_MOST_OPENING_ROWS = 1 << 14


class MeasureSummary:
    """One number for each value, such as its length: a uniform sample, the extremes, and how it runs down the file."""

    def __init__(self, capacity: int) -> None:
        self.sample = BottomK(capacity)
        self.count = self.rises = self.falls = 0
        self.total, self.least, self.most, self._last = 0.0, np.inf, -np.inf, np.nan
        self.opening = np.full(min(capacity, _MOST_OPENING_ROWS), np.nan)

    def add(self, values: np.ndarray, rows: np.ndarray, draws: np.ndarray) -> None:
        if not (finite := np.isfinite(values)).all():
            values, rows, draws = values[finite], rows[finite], draws[finite]
        if not len(values):
            return
        self.count += len(values)
        with np.errstate(over="ignore", invalid="ignore"):
            self.total += float(values.sum())
        self.least, self.most = min(self.least, float(values.min())), max(self.most, float(values.max()))
        self.rises += int(np.count_nonzero(values[1:] > values[:-1]) + (values[0] > self._last))
        self.falls += int(np.count_nonzero(values[1:] < values[:-1]) + (values[0] < self._last))
        self._last = values[-1]
        _note_opening(self.opening, rows, values)
        which = self.sample.wanted(draws)
        self.sample.add(draws[which], values[which])


def _note_opening(opening: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    if rows[0] < len(opening):
        opening[rows[rows < len(opening)]] = values[rows < len(opening)]


class Class(NamedTuple):
    hash: int
    label: str
    rows: int
    raw_bytes: float = 0  # Of those rows. Not known of a common value.


class _Texts(NamedTuple):
    rises: int
    falls: int
    first: bytes  # Its prefix, like the next.
    last: bytes
    draws: np.ndarray  # Of the prefixes.
    prefixes: np.ndarray


class Observed(NamedTuple):
    """What is kept of one leaf."""

    type: str
    rows: np.ndarray
    hashes: np.ndarray | None
    measures: dict[str, np.ndarray]
    labels: dict[int, str] | None  # Of values that may be new. None if they cannot be classes.
    texts: _Texts | None


class ColumnSummary:
    def __init__(self, capacity: int, most_classes: int) -> None:
        self.capacity, self.most_classes = capacity, min(most_classes, capacity)
        self.types: Counter[str] = Counter()
        self.distinct = KmvSketch(capacity)
        self.measures: dict[str, MeasureSummary] = {}
        self.labels: dict[int, str] | None = {}  # By hash. None once there are too many to be classes.
        self.prefixes = BottomK(capacity // 4)
        self.rises = self.falls = 0  # Of text.
        self.changes = 0  # Values that differ from the one before.
        self.opening = np.full(min(capacity, _MOST_OPENING_ROWS), np.nan)
        self._known = np.empty(0, np.uint64)  # The labels' hashes, in order.
        self._class_bytes: Counter[int] = Counter()
        self._last_text: bytes | None = None
        self._last_hash = np.empty(0, np.uint64)

    @property
    def present(self) -> int:
        return self.types.total()

    def observe(self, leaf: Leaf, draws: np.ndarray) -> Observed:
        """Changes nothing. What it reads may be out of date, and then it only keeps more than it need."""
        if isinstance(leaf, ObjectLeaf):
            return Observed(leaf.type, leaf.rows, None, {}, None, None)
        measures = {"number": leaf.numbers, "time": leaf.times, "length": leaf.lengths}
        is_open = self.labels is not None and not isinstance(leaf, NestedLeaf)
        return Observed(
            leaf.type,
            leaf.rows,
            leaf.hashes,
            {name: values for name, values in measures.items() if values is not None},
            new_labels(leaf, self._known, self.most_classes) if is_open else None,
            self._texts(leaf, draws) if isinstance(leaf, TextLeaf) else None,
        )

    def _texts(self, leaf: TextLeaf, draws: np.ndarray) -> _Texts:
        draws, measured = draws if len(draws) == len(leaf) else draws[leaf.rows], leaf.measured
        which = self.prefixes.wanted(draws)
        prefixes = measured.prefixes(np.concatenate([which, [0, len(leaf) - 1]]), PREFIX_BYTES)
        return _Texts(measured.rises, measured.falls, prefixes[-2], prefixes[-1], draws[which], prefixes[:-2])

    def note_labels(self, labels: dict[int, str] | None) -> None:
        if self.labels is None or labels == {}:
            return
        if labels is None or len(merged := self.labels | labels) > self.most_classes:
            self.labels = None
        else:
            self.labels, self._known = merged, np.sort(np.fromiter(merged, np.uint64, len(merged)))

    def add(self, parts: Sequence[tuple[int, Observed]], first_row: int, draws: np.ndarray, sizes: np.ndarray) -> None:
        """Each part comes with its batch's place in `draws` and `sizes`."""

        def rows_of(some: Sequence[tuple[int, Observed]]) -> np.ndarray | slice:
            if sum(len(part.rows) for _, part in some) == len(draws):
                return slice(None)
            return np.concatenate([part.rows + start for start, part in some])

        numbers = np.arange(first_row, first_row + len(draws))
        for _, part in parts:
            self.types[part.type] += len(part.rows)
        if hashed := [(start, part) for start, part in parts if part.hashes is not None]:
            rows = rows_of(hashed)
            self._add_hashes(
                np.concatenate([np.asarray(part.hashes) for _, part in hashed]), numbers[rows], sizes[rows]
            )
        for name in dict.fromkeys(name for _, part in parts for name in part.measures):
            some = [(start, part) for start, part in parts if name in part.measures]
            rows, values = rows_of(some), np.concatenate([part.measures[name] for _, part in some])
            if name not in self.measures:
                self.measures[name] = MeasureSummary(self.capacity)
            self.measures[name].add(values, numbers[rows], draws[rows])
        if texts := [part.texts for _, part in parts if part.texts]:
            self._add_texts(texts)

    def _add_hashes(self, hashes: np.ndarray, rows: np.ndarray, sizes: np.ndarray) -> None:
        self.changes += int(np.count_nonzero(hashes[1:] != hashes[:-1])) + int((hashes[:1] != self._last_hash).sum())
        self._last_hash = hashes[-1:].copy()
        self.distinct.add(hashes)
        if self.labels is not None:
            _note_opening(self.opening, rows, hashes)
            by_class = np.bincount(np.searchsorted(self._known, hashes), sizes, len(self._known))
            self._class_bytes.update(dict(zip(self._known.tolist(), by_class.tolist(), strict=True)))

    def _add_texts(self, parts: list[_Texts]) -> None:
        edges = [(earlier.last, later.first) for earlier, later in pairwise(parts)]
        edges += [] if self._last_text is None else [(self._last_text, parts[0].first)]
        self.rises += sum(part.rises for part in parts) + sum(before < after for before, after in edges)
        self.falls += sum(part.falls for part in parts) + sum(before > after for before, after in edges)
        self._last_text = parts[-1].last
        self.prefixes.add(*(np.concatenate(each) for each in zip(*(part[-2:] for part in parts), strict=True)))

    def main(self, name: str) -> MeasureSummary | None:
        """The measure, if most values have it. Text that spells numbers or times is measured as those."""
        measure = self.measures.get(name)
        if name == "length":
            return None if self.main("number") or self.main("time") or not (measure and measure.count) else measure
        return measure if measure and 2 * measure.count > self.present else None

    def classes(self) -> list[Class] | None:
        """Largest first, if the column has few values and they repeat."""
        hashes, counts = self.distinct.counts()
        if not self.labels or len(hashes) > max(self.present / 2, 1):
            return None
        pairs = zip(hashes.tolist(), counts.tolist(), strict=True)
        found = [Class(key, self.labels[key], rows, self._class_bytes[key]) for key, rows in pairs]
        return sorted(found, key=lambda each: (-each.rows, each.label))

    def common(self) -> list[Class]:
        """Like `classes` for text with many values: those with about 0.5% of the rows or more, by estimate."""
        prefixes, counts = np.unique(self.prefixes.values(), return_counts=True)
        often = np.flatnonzero(counts >= max(0.005 * counts.sum(), 8))
        whole = [at for at in often[np.argsort(-counts[often], kind="stable")] if len(prefixes[at]) < PREFIX_BYTES]
        if not whole:
            return []
        labels = [prefixes[at].decode() for at in whole]
        hashes = TextLeaf("text", pa.array(labels), np.arange(len(labels))).hashes.tolist()
        rows = np.rint(counts[whole] / counts.sum() * self.types["text"]).astype(int).tolist()
        return list(map(Class, hashes, labels, rows, strict=True))


def prefixes_of(texts: pa.Array) -> pa.Array:
    return pc.binary_slice(texts.view(pa.binary()), 0, PREFIX_BYTES)


def new_labels(leaf: Leaf, known: np.ndarray, most: int) -> dict[int, str] | None:
    """The leaf's values by hash, but for the `known` hashes, which are in order. None if they are more than `most`."""
    hashes, unknown = leaf.hashes, leaf.rows
    if len(known):
        unknown = np.flatnonzero(known.take(np.searchsorted(known, hashes), mode="clip") != hashes)
        if not len(unknown):
            return {}
    new, firsts = np.unique(hashes[unknown] if len(known) else hashes, return_index=True)
    if len(new) > most:
        return None
    return dict(zip(new.tolist(), leaf.labels(unknown[firsts] if len(known) else firsts), strict=True))
