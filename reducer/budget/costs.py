"""Limits on a sum over the rows, such as tokens. Costs are found only for the units that the solver comes to."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Self

import numpy as np
import pyarrow as pa

from reducer.arrays import numpy_of
from reducer.budget.limits import Limit, Sizes
from reducer.errors import RecordError, opt, truncate
from reducer.formats.batch import Batch
from reducer.formats.codec import Codec
from reducer.formats.column import Column
from reducer.runtime.sorting import joined
from reducer.runtime.spill import SpillArray
from reducer.sampling.order import Order, Prefix
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.rows import Rows
from reducer.sampling.scheme import Cost
from reducer.sampling.spool import Spool
from reducer.sampling.tags import Chooser
from reducer.writing.slices import Sample, spread_parts

_KNOWN = np.dtype([("draw", "u8"), ("cost", "f8")])
_FIRST_WAVE_UNITS = 64
_MOST_WAVE_UNITS = 1 << 19
_TRIAL_SLICE_BYTES = 1 << 14
_SLACK = 1 + 1e-12  # A sum of floats may pass its true value by this factor.


class CostLimit(Limit):
    """`cost` gives each candidate a column, the `place`-th such in the spool, that `amounts` turns into numbers."""

    _spool: Spool
    _known: SpillArray
    doubtful_bytes = 0.0

    def __init__(self, name: str, cap: float, cost: Cost, place: int) -> None:
        self.name, self.cap, self.cost, self._column = name, cap, cost, f"\0{place}"

    def amounts(self, values: pa.Array) -> np.ndarray:
        return numpy_of(values)

    def settled(self, rows_in: int, overhead: int | None, reservoir: Reservoir) -> Self:
        own = copy(self)
        own._spool, own._known = reservoir.spool, SpillArray(reservoir.spool.scratch, _KNOWN)
        return own

    def _read(self, sample: Sample) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The tags and the costs of its rows."""
        for chunk in sample.spool.chunks:
            if len((rows := chunk.read(sample.choose)).tags):
                yield rows.tags, self._of(rows)

    def _of(self, rows: Rows) -> np.ndarray:
        assert isinstance(rows.payload, pa.RecordBatch)
        return self.amounts(rows.payload[self._column])

    def cost_of(self, sample: Sample) -> float:
        return sum(float(amounts.sum()) for _, amounts in self._read(sample))

    def capacity(self, sample: Sample, bound: bool) -> float:
        slices = sample.slices(_TRIAL_SLICE_BYTES)
        picked = [piece for part in spread_parts(slices, 1, 16 if bound else 6) for piece in part]
        cost = sum(self._of(rows).sum() for group in sample.read(picked, with_costs=True) for rows in group)
        # So few rows say little of the rest, and candidates that are not needed cost only disk.
        return self.cap * sum(piece.bytes for piece in picked) / max(cost, 1e-30) * (2 if bound else 1.3)

    def costs(self, draws: np.ndarray) -> np.ndarray:
        """Of the units with these draws. Each is found once, and then kept on disk."""
        by_draw = np.argsort(draws)
        wanted, costs = draws[by_draw], np.full(len(draws), np.nan)
        for known in self._known.chunks() if len(draws) else ():
            at, found = _places(wanted, known["draw"])
            costs[at[found]] = known["cost"][found]
        if len(missing := wanted[np.isnan(costs)]):
            new = np.zeros(len(missing), _KNOWN)
            new["draw"] = missing
            sample = Sample(self._spool, lambda tags: _places(missing, tags["draw"])[1], np.ones(1))
            for tags, amounts in self._read(sample):
                np.add.at(new["cost"], np.searchsorted(missing, tags["draw"]), amounts)
            self._known.append(new)
            costs[np.isnan(costs)] = new["cost"]
            self.oversize = np.union1d(self.oversize, missing[new["cost"] > self.cap * _SLACK])
        result = np.empty(len(draws))
        result[by_draw] = costs
        return result

    def too_large(self, units: np.ndarray) -> np.ndarray:
        return np.isin(units["draw"], self.oversize)

    def longest(self, order: Order, most: int) -> int | None:
        waves, units, total = Waves(self, order.units(0, most), order), 0, 0.0
        while wave := waves.toward(self.cap):
            ends = np.cumsum(wave[1]) + total
            if (fitting := int(np.searchsorted(ends, self.cap * _SLACK, "right"))) < len(ends):
                return units + fitting
            units, total = units + len(ends), ends[-1]
        return None

    def by_stratum(self, order: Order, units: int, holds: Chooser | None = None) -> np.ndarray:
        """The total over the first units of the order, or over those of them that a route's file `holds`."""
        totals = np.zeros(len(order.quotas.shares))
        for start in range(0, units, _MOST_WAVE_UNITS):
            chunk = joined(list(order.units(start, min(start + _MOST_WAVE_UNITS, units))))
            chunk = chunk[holds(chunk)] if holds else chunk
            totals += np.bincount(chunk["stratum"], self.costs(chunk["draw"]), len(totals))
        return totals

    def needed(self, prefix: Prefix, sizes: Sizes) -> float:
        return sizes.costs.get(self.name, 0)


class Waves:
    """Goes through some units in order, costing about as many at a time as it takes to reach a total."""

    def __init__(self, limit: CostLimit, chunks: Iterator[np.ndarray], order: Order) -> None:
        self._limit, self._chunks, self._floors = limit, chunks, order.quotas.floors
        self._waiting: list[np.ndarray] = []
        self.total, self._units = 0.0, 0

    def toward(self, total: float) -> tuple[np.ndarray, np.ndarray] | None:
        """The next units and their costs, or None at the end. One that will be passed over counts for nothing."""
        count = _FIRST_WAVE_UNITS
        if self._units:
            # Far from the goal the mean is uncertain, so the step stops short. Near it, it goes just past.
            left = (total - self.total) * self._units / max(self.total, 1e-30)
            count = int(
                min(left * 1.02 + 8 if left < 0.2 * self._units else 0.9 * left + 8, 16 * self._units, _MOST_WAVE_UNITS)
            )
        count = max(count, 8)
        while sum(map(len, self._waiting)) < count and (chunk := next(self._chunks, None)) is not None:
            self._waiting.append(chunk)
        if not sum(map(len, self._waiting)):
            return None
        units = joined(self._waiting)
        units, self._waiting = units[:count], [units[count:]]
        costs = self._limit.costs(units["draw"])
        costs[(costs > self._limit.cap * _SLACK) & np.isfinite(self._floors[units["stratum"]])] = 0
        self.total, self._units = self.total + float(costs.sum()), self._units + len(units)
        return units, costs


def _places(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    at = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return at, ordered[at] == values


class ColumnCost(Cost):
    """A column's numbers, which must all be there and not negative."""

    def __init__(self, column: str) -> None:
        self.columns = self.checked = (column,)

    def _numbers(self, batch: Batch, column: Column) -> np.ndarray:
        with batch.located(name := self.columns[0]):
            numbers = column.numbers()
            if not (sound := np.isfinite(numbers) & (numbers >= 0)).all():
                row = int(np.argmin(sound))
                if np.isnan(numbers).all() and not batch.origin.find(name):
                    raise batch.origin.lacks(name)
                if np.isnan(numbers[row]):
                    raise RecordError(row, "the value is missing.", f"Pass {opt('require')} with it to drop such rows.")
                raise RecordError(
                    row, f"{numbers[row]:g} cannot count towards a sum.", f"Drop such rows with {opt('where')}."
                )
        return numbers

    def check(self, batch: Batch, columns: Mapping[str, Column]) -> None:
        self._numbers(batch, columns[self.columns[0]])

    def values(self, batch: Batch, codec: Codec, written: pa.RecordBatch) -> pa.Array:
        return pa.array(self._numbers(batch, batch.project(self.columns)[self.columns[0]]))


class SumLimit(CostLimit):
    def __init__(self, column: str, cap: float, place: int) -> None:
        super().__init__(f"max_sum {column}", cap, ColumnCost(column), place)
        self._summed = column

    def raised_to(self, cap: float) -> str:
        return opt("max_sum", truncate(f"{self._summed}={np.ceil(cap * 1e6) / 1e6:.15g}", 200))
