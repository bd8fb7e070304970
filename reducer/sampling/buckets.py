"""Candidates by ranges of their draws, on disk. Draws are even, so one pass stands in for most of a sort.

Holds one run of tags, and a count for each bucket of each run.
"""

from collections.abc import Iterator

import numpy as np

from reducer.kernels.draws import scatter
from reducer.runtime.sorting import joined, sorted_by
from reducer.runtime.spill import SpillArray
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.tags import PackedTags

CANDIDATE = np.dtype([("draw", "u8"), ("size", "u4"), ("stratum", "u4")])
_BUCKET_ROWS = 1 << 13
_MOST_BITS = 10
_RUN_ROWS = 1 << 17


class DrawBuckets:
    def __init__(self, reservoir: Reservoir) -> None:
        spool, thresholds = reservoir.spool, reservoir.thresholds
        top = int(thresholds.max(initial=0))
        bits = min((sum(chunk.rows for chunk in spool.chunks) // _BUCKET_ROWS).bit_length() + 1, _MOST_BITS)
        shift = max(top.bit_length() - bits, 0)
        count, self._scratch = (top >> shift) + 1, spool.scratch
        self._entries = SpillArray(spool.scratch, CANDIDATE)
        self._runs: list[np.ndarray] = []  # Where each bucket starts in the entries, and the last ends.
        self.rows, self.bytes, self.largest = np.zeros(count, np.int64), np.zeros(count, np.int64), 0

        def dealt(tags: PackedTags) -> tuple[np.ndarray, np.ndarray, int]:
            starts, totals, out = (
                np.zeros(count + 2, np.int64),
                np.zeros(count, np.int64),
                np.empty(2 * len(tags), np.uint64),
            )
            largest = scatter(tags["draw"], tags["size"], tags["stratum"], thresholds, shift, starts, totals, out)
            return starts[:-1] + self._entries.append(out[: 2 * starts[-1]].view(CANDIDATE)), totals, largest

        for starts, totals, largest in spool.map(dealt, _RUN_ROWS):
            self._runs.append(starts)
            self.rows += np.diff(starts)
            self.bytes += totals
            self.largest = max(self.largest, largest)

    def in_order(self, first: int, stop: int) -> Iterator[np.ndarray]:
        """The candidates of these buckets by ascending draw, in chunks that are not empty."""
        return sorted_by("draw", self._pieces(first, stop), self._scratch)

    def _pieces(self, first: int, stop: int) -> Iterator[np.ndarray]:
        return (self._entries.read(int(starts[first]), int(starts[stop])) for starts in self._runs)

    def all_in_order(self) -> Iterator[np.ndarray]:
        # Small sorts stay in the processor's cache.
        edges = np.flatnonzero(np.diff(np.cumsum(self.rows) // (4 * _BUCKET_ROWS), prepend=-1)).tolist()
        for first, stop in zip(edges, [*edges[1:], len(self.rows)], strict=True):
            yield from self.in_order(first, stop)

    def bucket(self, at: int) -> np.ndarray:
        return joined([np.empty(0, CANDIDATE), *self.in_order(at, at + 1)])
