"""Exact duplicates, by a 128-bit hash of each value."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from reducer.arrays import mask_of
from reducer.cleaning.dedup.buffers import BUFFERS, MOST_THREADS, Buffers
from reducer.cleaning.dedup.rows import MATCH, RowLog
from reducer.runtime.hashing import hashes_128
from reducer.runtime.sorting import joined, run_starts, sorted_by
from reducer.runtime.spill import Scratch, SpillArray

_ENTRY = np.dtype([("high", "u8"), ("low", "u8"), ("position", "u8")])


class ExactIndex:
    """Keep the first row with each value. Memory is that of an external sort; disk grows by 24 bytes a row."""

    def __init__(self, scratch: Scratch, buffers: Buffers = BUFFERS) -> None:
        self._scratch, self._run_bytes = scratch, 2 * buffers.chunk_bytes
        self._rows = RowLog(scratch, _ENTRY, buffers)

    def add(self, values: pa.Array, positions: np.ndarray) -> None:
        """Take in strings or bytes at ascending positions, from any thread. A null duplicates nothing."""
        if values.null_count:
            positions = positions[mask_of(values.is_valid())]
            values = values.drop_null()
        entries = np.empty(len(values), _ENTRY)
        entries["position"] = positions
        entries["high"], entries["low"] = hashes_128(values)
        self._rows.append(entries)

    def absorb(self, other: ExactIndex) -> None:
        """Copy in the rows of another index, whose files are then no longer needed."""
        for batch in other._rows.batches():
            self._rows.append(batch)

    def matches(self, threads: int = 1, gone: SpillArray | None = None) -> SpillArray:
        """Each later row with a value and the first row with it, as `MATCH` entries by position.

        The rows in `gone`, an array of the same kind, count as absent.
        """
        found = SpillArray(self._scratch, MATCH)
        repeats = self._repeats(self._rows.in_order(gone), min(threads, MOST_THREADS))
        for chunk in sorted_by("position", repeats, self._scratch, self._run_bytes):
            found.append(chunk)
        return found

    def _repeats(self, chunks: Iterable[np.ndarray], threads: int) -> Iterator[np.ndarray]:
        # The sort takes 64 bits. Rows that share those with an earlier row, but not the other 64, go round again.
        collided = SpillArray(self._scratch, _ENTRY)
        last_first = np.empty(0, _ENTRY)
        for chunk in sorted_by("high", chunks, self._scratch, self._run_bytes, threads):
            entries = joined([last_first, chunk])
            starts = run_starts(entries["high"])
            run_firsts, later = np.flatnonzero(starts), np.flatnonzero(~starts)
            last_first = entries.take(run_firsts[-1:])
            # Of the entries before the n-th later one, all but n start a run.
            repeats, firsts = entries.take(later), entries.take(run_firsts[later - np.arange(len(later)) - 1])
            same = repeats["low"] == firsts["low"]
            collided.append(repeats[~same])
            found = np.zeros(np.count_nonzero(same), MATCH)
            found["similarity"] = 1
            found["position"], found["matched"] = repeats["position"][same], firsts["position"][same]
            yield found
        if len(collided):
            yield from self._repeats(collided.chunks(), threads)
