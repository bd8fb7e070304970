"""Finding the keys or windows that hold many of the rows. Holds some thousands of counts, whatever the input's size.

This is lossy counting (Manku and Motwani, 2002): a count is never too high, and at most a 500th of the rows too low.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from reducer.formats.batch import Batch
from reducer.formats.column import Column
from reducer.runtime.sorting import run_starts
from reducer.runtime.spill import Scratch
from reducer.sampling.rows import Rows
from reducer.sampling.spool import Spool

HEAVY_SHARE = 0.01
_COUNTED_SHARE = 1 / 1000  # Of a batch. A unit with less in it is not counted there.
_MOST_COUNTS = 4000
_SPECIMEN_BYTES = 4 << 20


class UnitCounts(NamedTuple):
    """Of one batch."""

    draws: list[int]
    rows: list[int]
    raw_bytes: list[int]
    values: Column  # That of each unit's first row.

    @classmethod
    def of(cls, batch: Batch, draws: np.ndarray, values: Column, pinned: np.ndarray | None) -> Self | None:
        """Pinned rows are kept whatever their size, so they are not counted."""
        least = int(len(draws) * _COUNTED_SHARE)
        ordered = np.sort(draws if pinned is None else draws[~pinned])
        often = (
            np.unique(ordered[least:][ordered[least:] == ordered[: len(ordered) - least]])
            if len(ordered) > least
            else ()
        )
        if not len(often):
            return None
        at = np.minimum(np.searchsorted(often, draws), len(often) - 1)
        rows = np.flatnonzero(often[at] == draws)
        rows = rows[np.argsort(at[rows], kind="stable")]
        starts = np.flatnonzero(run_starts(at[rows]))
        sizes = np.add.reduceat(batch.content_sizes(rows), starts, dtype=np.int64)
        in_order, is_first = np.argsort(rows[starts]), np.zeros(len(draws), bool)
        is_first[rows[starts]] = True
        counts = (each[in_order].tolist() for each in (draws[rows[starts]], np.diff(starts, append=len(rows)), sizes))
        return cls(*counts, values.filter(is_first))  # type: ignore[call-arg]


@dataclass(slots=True)
class Unit:
    rows: int = 0
    raw_bytes: int = 0  # As read.
    value: str | None = None  # Of its column, in one of its rows.
    specimen_bytes: int = 0  # As read, of those of its rows that were kept to be measured.


class HeavyUnits:
    """Keeps a specimen of the rows of each heavy unit whose raw bytes pass `doubtful_bytes`."""

    def __init__(self, doubtful_bytes: float | None, scratch: Scratch) -> None:
        self.units: dict[int, Unit] = {}
        self.specimens = Spool(scratch)
        self._doubtful_bytes = np.inf if doubtful_bytes is None else doubtful_bytes

    def add(self, counts: UnitCounts, rows_so_far: int) -> list[int]:
        """Gives the draws of the units whose rows in this batch `keep` should get."""
        doubtful, values = [], None
        for at, (draw, rows, raw_bytes) in enumerate(zip(*counts[:3], strict=True)):
            if (unit := self.units.get(draw)) is None:
                unit = self.units[draw] = Unit()
            unit.rows += rows
            unit.raw_bytes += raw_bytes
            if unit.rows > rows_so_far * HEAVY_SHARE / 2:
                if unit.value is None:
                    values = counts.values.identity() if values is None else values
                    unit.value = values[at].as_py()[:200]
                if unit.raw_bytes > self._doubtful_bytes and unit.specimen_bytes < _SPECIMEN_BYTES:
                    unit.specimen_bytes += raw_bytes
                    doubtful.append(draw)
        self._thin()
        return doubtful

    def keep(self, rows: Rows) -> None:
        self.specimens.add(rows, (0, len(self.specimens.chunks)))

    def merge(self, units: dict[int, Unit]) -> None:
        """Counts from another machine, which sends no specimens."""
        for draw, other in units.items():
            unit = self.units.setdefault(draw, Unit())
            unit.rows, unit.raw_bytes = unit.rows + other.rows, unit.raw_bytes + other.raw_bytes
            unit.value = other.value if unit.value is None else unit.value
        self._thin()

    def _thin(self) -> None:
        if len(self.units) > _MOST_COUNTS:
            largest = sorted(self.units.items(), key=lambda item: -item[1].rows)
            self.units = dict(largest[: _MOST_COUNTS // 4])

    def largest(self, rows_in: int) -> list[tuple[int, Unit]]:
        """The units that hold over a hundredth of the rows, the largest first."""
        heavy = (item for item in self.units.items() if item[1].rows > rows_in * HEAVY_SHARE)
        return sorted(heavy, key=lambda item: (-item[1].rows, item[1].value or ""))
