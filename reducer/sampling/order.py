"""The one order of units that every sample is a prefix of. It lives on disk; memory grows only with the strata.

Without strata the order is by draw. With strata a unit stands at (rows before it in its stratum + the stratum's seeded
offset) / the stratum's share, and floors stand first. Rounding quotas instead would let a larger sample lose a row.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from reducer.arrays import offsets_from
from reducer.runtime.sorting import joined, run_starts, sorted_by, stable_order
from reducer.runtime.spill import SpillArray
from reducer.sampling.buckets import DrawBuckets
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.strata import REQUIRED, Quotas

# In the order on disk, rows and bytes are running totals.
UNIT = np.dtype([("draw", "u8"), ("rows", "i8"), ("bytes", "i8"), ("stratum", "u4"), ("position", "f8")])
KEYED_UNIT = np.dtype([*UNIT.descr, ("key", "f8")])


class Prefix(NamedTuple):
    units: int
    rows: int
    bytes: int


class Selection(NamedTuple):
    """A prefix as a test on tags: within a stratum, the order is by draw."""

    thresholds: np.ndarray
    passed_over: np.ndarray  # Sorted draws.
    rows: np.ndarray  # Of each stratum.
    due: np.ndarray  # The rows that each stratum's share would give it.
    units: int

    def holds(self, tags: np.ndarray) -> np.ndarray:
        keep = tags["draw"] <= (self.thresholds[0] if len(self.thresholds) == 1 else self.thresholds[tags["stratum"]])
        return keep & ~np.isin(tags["draw"], self.passed_over) if len(self.passed_over) else keep


class Order:
    """It ends where some stratum's candidates run out. If it is not `complete`, the true order goes on from there."""

    def __init__(
        self, reservoir: Reservoir, quotas: Quotas, too_large: Callable[[np.ndarray], np.ndarray], passed: bool = False
    ) -> None:
        """`too_large` marks the units to pass over. Unless some were `passed` by name, it goes by their size alone."""
        self.quotas, self._too_large = quotas, too_large
        count, self.scratch = len(quotas.shares), reservoir.spool.scratch
        self._spool = reservoir.spool
        reservoir.grow()
        self._candidates, self._ranked = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._passed: list[np.ndarray] = [np.empty(0, UNIT)]
        buckets = DrawBuckets(reservoir)
        longest = np.array([(0, 1, buckets.largest, 0, 0)], UNIT)
        if (
            count == 1
            and reservoir.rows_apart
            and not passed
            and _LazyUnits.suit(buckets)
            and not too_large(longest)[0]
        ):
            self._units: SpillArray | _LazyUnits = _LazyUnits(buckets, quotas)
            self._candidates[0] = self._ranked[0] = len(self._units)
            self.required = int(min(len(self._units), quotas.floors[0]))
        else:
            units = self._positioned(_units(buckets.all_in_order()))
            self._store(sorted_by("position", units, self.scratch) if count > 1 else units, UNIT)
        self.passed_over = joined(self._passed)
        short = np.flatnonzero(self._candidates < reservoir.offered)
        # Where each stratum's candidates run out.
        self._horizons = np.full(count, np.inf)
        self._horizons[short] = quotas.positions(self._ranked[short], short)
        self.has_required = self._horizons.min(initial=np.inf) > REQUIRED
        self._end_at("position", self._horizons.min(initial=np.inf))

    def _store(self, chunks: Iterable[np.ndarray], dtype: np.dtype) -> None:
        self._units, self.required = (stored := SpillArray(self.scratch, dtype)), 0
        rows = size = 0
        for chunk in chunks:
            chunk["rows"], chunk["bytes"] = np.cumsum(chunk["rows"]) + rows, np.cumsum(chunk["bytes"]) + size
            rows, size = chunk["rows"][-1], chunk["bytes"][-1]
            self.required += int(np.count_nonzero(chunk["position"] == REQUIRED))
            stored.append(chunk)

    def _end_at(self, field: str, horizon: float) -> None:
        self.complete = horizon == np.inf
        self._length = len(self._units)
        if self._length and self._entry(self._length - 1)[field] > horizon:
            self._length = bisect_right(range(self._length), horizon, key=lambda at: self._entry(at)[field])

    def rearranged(self, keyed: SpillArray, horizon: float) -> Order:
        """Some of these units, by their `key`, up to the `horizon`. Each stratum's must keep their order."""
        order = copy(self)
        order._store(sorted_by("key", keyed.chunks(), self.scratch), KEYED_UNIT)
        order._end_at("key", horizon)
        return order

    @property
    def all_units(self) -> int:
        """Those beyond its end too."""
        return len(self._units)

    def group_horizon(self, group: int) -> float:
        """The position up to which it has all units of a group of strata."""
        return self._horizons[self.quotas.groups == group].min(initial=np.inf)

    def __len__(self) -> int:
        return self._length

    def _positioned(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        count = len(self._ranked)
        for units in chunks:
            self._candidates += _rows_by_stratum(units, count)
            if (passed := self._too_large(units)).any():
                self._passed.append(units[passed])
                units = units[~passed]
            if len(units):
                strata = units["stratum"] if count > 1 else np.zeros(1, np.int64)
                units["position"] = self.quotas.positions(
                    self._ranked[strata] + amounts_before(units["stratum"], units["rows"], count), strata
                )
                self._ranked += _rows_by_stratum(units, count)
                yield units

    def _entry(self, at: int) -> np.void:
        return self._units.read(at, at + 1)[0]

    def prefix(self, units: int) -> Prefix:
        return (
            Prefix(units, int((last := self._entry(units - 1))["rows"]), int(last["bytes"]))
            if units
            else Prefix(0, 0, 0)
        )

    def longest(self, total: str, most: float) -> int:
        """The units in the longest prefix whose `rows` or `bytes` are at most this."""
        start, stop = self._units.around(total, most) if isinstance(self._units, _LazyUnits) else (0, len(self))
        return bisect_right(
            range(len(self)), most, min(start, len(self)), min(stop, len(self)), key=lambda at: self._entry(at)[total]
        )

    def units(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Units with their own rows and bytes."""
        for at in range(start, stop, 1 << 15):
            before, chunk = self.prefix(at), self._units.read(at, min(at + (1 << 15), stop))
            chunk["rows"], chunk["bytes"] = (
                np.diff(chunk["rows"], prepend=before.rows),
                np.diff(chunk["bytes"], prepend=before.bytes),
            )
            yield chunk

    def members(self, selection: Selection) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The draws and strata of its units, in any order."""
        if not isinstance(self._units, _LazyUnits):
            return ((chunk["draw"], chunk["stratum"]) for chunk in self.units(0, selection.units))
        return self._spool.map(lambda tags: (tags["draw"][held := selection.holds(tags)], tags["stratum"][held]))

    def unit(self, at: int) -> np.void:
        return next(self.units(at, at + 1))[0]

    def selection(self, units: int) -> Selection:
        count = len(self._ranked)
        thresholds, rows = np.zeros(count, np.uint64), np.zeros(count, np.int64)
        if count == 1 and units:
            thresholds[0], rows[0] = self._entry(units - 1)["draw"], self.prefix(units).rows
        for chunk in self.units(0, units if count > 1 else 0):
            np.maximum.at(thresholds, chunk["stratum"], chunk["draw"])
            rows += _rows_by_stratum(chunk, count)
        quotas = self.quotas
        if self._units.dtype == KEYED_UNIT:  # Only within a group do the shares say how many rows are due.
            in_group = (np.bincount(quotas.groups, each)[quotas.groups] for each in (rows, quotas.shares))
            due = quotas.shares * np.divide(*in_group)
        else:
            due = quotas.shares * (self._entry(min(units, self.all_units - 1))["position"] if self.all_units else 0.0)
        return Selection(thresholds, np.sort(self.passed_over["draw"]), rows, due, units)


class _LazyUnits:
    """The rows of one stratum as units with running totals. Only the buckets that are asked for are ever sorted."""

    dtype = UNIT

    def __init__(self, buckets: DrawBuckets, quotas: Quotas) -> None:
        self._buckets, self._quotas = buckets, quotas
        self._before = {"rows": offsets_from(buckets.rows), "bytes": offsets_from(buckets.bytes)}
        self._sorted: dict[int, np.ndarray] = {}

    @staticmethod
    def suit(buckets: DrawBuckets) -> bool:
        """Draws that are not even, such as those of --head, can all be in one."""
        return bool(buckets.rows.max() <= 1 << 18)

    def __len__(self) -> int:
        return int(self._before["rows"][-1])

    def around(self, total: str, most: float) -> tuple[int, int]:
        """The units of the bucket in which a running total passes `most`."""
        at = int(np.searchsorted(self._before[total], most, "right"))
        starts = self._before["rows"]
        return int(starts[max(at - 1, 0)]), int(starts[min(at, len(starts) - 1)])

    def read(self, start: int, stop: int) -> np.ndarray:
        starts = self._before["rows"]
        first, last = np.searchsorted(starts, [start, stop - 1], "right") - 1
        pieces = [self._bucket(at)[max(start - starts[at], 0) : stop - starts[at]] for at in range(first, last + 1)]
        return joined(pieces).copy()

    def _bucket(self, at: int) -> np.ndarray:
        if at not in self._sorted:
            candidates = self._buckets.bucket(at)
            units, ranks = np.zeros(len(candidates), UNIT), np.arange(len(candidates)) + self._before["rows"][at]
            units["draw"], units["rows"] = candidates["draw"], ranks + 1
            units["bytes"] = np.cumsum(candidates["size"], dtype=np.int64) + self._before["bytes"][at]
            units["position"] = self._quotas.positions(ranks, np.zeros(1, np.int64))
            self._sorted = dict([*self._sorted.items()][-2:]) | {at: units}
        return self._sorted[at]


def _units(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Add up the rows that share a draw. A chunk's last unit waits, since it may go on in the next."""
    waiting = np.empty(0, UNIT)
    for chunk in (whole[at : at + (1 << 16)] for whole in chunks for at in range(0, len(whole), 1 << 16)):
        starts = np.flatnonzero(run_starts(chunk["draw"]))
        units = np.empty(len(starts), UNIT)
        if len(starts) == len(chunk):
            units["rows"], units["bytes"] = 1, chunk["size"]
        else:
            units["rows"], units["bytes"] = (
                np.diff(starts, append=len(chunk)),
                np.add.reduceat(chunk["size"], starts, dtype=np.int64),
            )
            chunk = chunk.take(starts)
        units["draw"], units["stratum"] = chunk["draw"], chunk["stratum"]
        if len(waiting) and waiting["draw"][0] == units["draw"][0]:
            units["rows"][0] += waiting["rows"][0]
            units["bytes"][0] += waiting["bytes"][0]
        else:
            yield waiting
        waiting = units[-1:].copy()
        yield units[:-1]
    yield waiting


def _rows_by_stratum(units: np.ndarray, count: int) -> np.ndarray:
    return (
        units["rows"].sum(keepdims=True)
        if count == 1
        else np.bincount(units["stratum"], units["rows"], count).astype(np.int64)
    )


def amounts_before(strata: np.ndarray, amounts: np.ndarray, count: int) -> np.ndarray:
    """For each entry, the sum over the earlier ones that are in its stratum, of `count` strata."""
    if count == 1:
        return np.cumsum(amounts) - amounts
    order = stable_order(strata)
    before = np.cumsum(amounts[order]) - amounts[order]
    result = np.empty(len(strata), np.int64)
    result[order] = before - np.maximum.accumulate(before * run_starts(strata[order]))
    return result
