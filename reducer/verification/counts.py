"""Counting a dataset's rows into the cells of binnings. Memory grows with the number of cells, and not with rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from reducer.sampling.draws import scrambled
from reducer.stats.leaves import Leaf
from reducer.verification.binning import Binning, QuantileBins

_BUCKET_CELLS = 1_000_000
_FEWEST_BUCKETS, _MOST_BUCKETS = 32, 1024


class Weighing(NamedTuple):
    """For each row of a batch. None is 1 for all, or for `units` that each row was drawn alone."""

    weights: np.ndarray | None  # What the row counts for in a share.
    swings: np.ndarray | None  # What it counts for in a share's standard deviation.
    units: np.ndarray | None


class Binned(NamedTuple):
    """One column of one batch."""

    cells: np.ndarray
    moments: np.ndarray

    @classmethod
    def of(cls, binning: Binning, leaf: Leaf | None, count: int, weighing: Weighing, in_order: bool) -> Binned:
        cells, moments = np.zeros(count, np.int16), np.zeros(4)
        if leaf:
            rows, found = binning.cells(leaf, in_order)
            cells[rows] = found
            if isinstance(binning, QuantileBins) and binning.measure == "length":
                rows, values = binning.values(leaf)
                weights = np.ones(len(rows)) if weighing.weights is None else weighing.weights[rows]
                moments[:] = weights.sum(), (weights**2).sum(), (weights * values).sum(), (weights * values**2).sum()
        return cls(cells, moments)


class CellCounts:
    """One binning's cells.

    Rows that are drawn together vary together. Keeping each key's counts would not be bounded, so keys are hashed to
    buckets with a random sign: the squares of the buckets' sums then estimate those of the keys' (Alon, Matias and
    Szegedy, 1996).
    """

    def __init__(self, binning: Binning) -> None:
        self.binning = binning
        self.rows, self.weights, self._squares = np.zeros((3, binning.cell_count))
        self._buckets = np.zeros((0, binning.cell_count))
        self.moments = np.zeros(4)  # Of lengths: the sums of weights, their squares, and weighted values and squares.

    def make_buckets(self, count: int) -> None:
        if not len(self._buckets):
            self._buckets = np.zeros((count, self.binning.cell_count))

    def add(self, binned: Binned, weighing: Weighing, buckets: np.ndarray | None) -> None:
        cells = binned.cells
        self.moments += binned.moments
        size = self.binning.cell_count
        counted = np.bincount(cells, minlength=size)
        self.rows += counted
        self.weights += counted if weighing.weights is None else np.bincount(cells, weighing.weights, size)
        if buckets is not None and weighing.swings is not None:
            np.add.at(self._buckets.reshape(-1), buckets * size + cells, weighing.swings)
        else:
            self._squares += counted if weighing.swings is None else np.bincount(cells, weighing.swings**2, size)

    def shares(self) -> np.ndarray:
        """Of each subgroup."""
        return np.minimum(self.binning.subgroups(self.weights) / self.weights.sum(), 1)

    def variances(self, shares: np.ndarray, grouped: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
        """For each subgroup, the sum over units of their squared departure from `shares`, over the squared total."""
        grouped = grouped or self.binning.subgroups
        if buckets := len(self._buckets):
            departures = grouped(self._buckets) - self._buckets.sum(axis=1, keepdims=True) * shares
            # Few buckets give a rough estimate. This is what Student's t adds at 4.5 standard deviations.
            squares = (departures**2).sum(axis=0) * (1 + 11 / buckets)
        else:
            inside = grouped(self._squares)
            squares = inside * (1 - shares) ** 2 + (self._squares.sum() - inside) * shares**2
        return squares / self.weights.sum() ** 2


class TableCounts:
    """The cells of every binning, for one dataset."""

    def __init__(self, binnings: Sequence[Binning]) -> None:
        cells = max(sum(binning.cell_count for binning in binnings), 1)
        self._buckets = min(max(_BUCKET_CELLS // cells, _FEWEST_BUCKETS), _MOST_BUCKETS)
        self.counts = [CellCounts(binning) for binning in binnings]
        self.rows, self.weight, self.heaviest = 0, 0.0, 0.0
        self.columns: set[str] = set()
        self.fixed_columns = True  # A header or schema lists them.

    def add(self, columns: Iterable[str], binned: Sequence[Binned], count: int, weighing: Weighing) -> None:
        self.rows += count
        self.weight += count if weighing.weights is None else float(weighing.weights.sum())
        self.heaviest = max(self.heaviest, 1 if weighing.weights is None else float(weighing.weights.max()))
        self.columns.update(columns)
        buckets = None
        if weighing.units is not None:
            for counts in self.counts:
                counts.make_buckets(self._buckets)
            bits = scrambled(weighing.units, 0, "bucket")
            buckets = ((bits >> np.uint64(1)) % np.uint64(self._buckets)).astype(np.int64)
            signs = np.where(bits & np.uint64(1), 1.0, -1.0)
            weighing = weighing._replace(swings=signs if weighing.swings is None else signs * weighing.swings)
        for counts, own in zip(self.counts, binned, strict=True):
            counts.add(own, weighing, buckets)
