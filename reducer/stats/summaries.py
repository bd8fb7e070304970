"""What one pass learns about each column. Memory grows with the number of columns, up to a limit, and not with rows.

Any thread may `observe` a batch, which leaves a few numbers for each value. One thread then adds these in order, many
batches at a time, since a numpy call costs more to make than a few thousand rows cost to take in.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.errors import truncate
from reducer.formats.batch import Batch
from reducer.sampling.draws import scrambled
from reducer.stats.columns import ColumnSummary, Observed
from reducer.stats.flattening import Flattened, Flattener, NewNames

MOST_CLASSES = 1000
# Sketches share this many entries between the columns.
_ENTRIES = 250_000
_MOST_ENTRIES, _LEAST_ENTRIES = 1 << 15, 1 << 9
_PENDING_CELLS = 200_000
_CELLS_A_LEAF = 32  # What the objects around a leaf's numbers take.


class Observation(NamedTuple):
    draws: np.ndarray  # From 0 to 1, for each row.
    sizes: np.ndarray
    columns: dict[str, Observed]


class TableSummary:
    """`room` scales its sketches down. Call `flush` before reading it."""

    def __init__(self, room: float, flattener: Flattener) -> None:
        self.rows = self.raw_bytes = 0
        self.names, self._flattener, self._room = flattener.names, flattener, room
        self.columns: dict[str, ColumnSummary] = {}
        self._pending: list[Observation] = []
        self._pending_cells = 0

    def _make_columns(self, flat: Flattened) -> None:
        is_first = not self.columns
        for name in (name for name in flat.leaves if name not in self.columns):
            # More may follow a column that appears late, so it gets less.
            share = _ENTRIES // (len(flat.leaves) + (0 if is_first else 4 * len(self.columns)))
            self.columns[name] = ColumnSummary(
                max(int(min(share, _MOST_ENTRIES) * self._room), _LEAST_ENTRIES),
                min(max(share // 4, _LEAST_ENTRIES // 4), MOST_CLASSES),
            )

    def observe(
        self, batch: Batch, in_order: bool, added: Mapping[str, pa.Array] = {}
    ) -> tuple[Flattened, Observation]:
        """Unless it is called `in_order`, a batch with new names raises `NewNames`."""
        flat = self._flattener.flatten(batch, in_order, added)
        if in_order:
            self._make_columns(flat)
        elif not all(name in self.columns for name in flat.leaves):
            raise NewNames
        draws = scrambled(batch.positions, 0, "summary") / 2.0**64
        with batch.located():
            columns = {name: self.columns[name].observe(leaf, draws) for name, leaf in flat.leaves.items() if len(leaf)}
        return flat, Observation(draws, batch.sizes(), columns)

    def add(self, observation: Observation) -> None:
        for name, observed in observation.columns.items():
            self.columns[name].note_labels(observed.labels)
            self._pending_cells += len(observed.rows) + _CELLS_A_LEAF
        self._pending.append(observation)
        self._pending_cells += len(observation.draws)
        if self._pending_cells > _PENDING_CELLS * self._room:
            self.flush()

    def flush(self) -> None:
        pending, self._pending, self._pending_cells = self._pending, [], 0
        if not pending:
            return
        by_name: dict[str, list[tuple[int, Observed]]] = {}
        start = 0
        for observation in pending:
            for name, observed in observation.columns.items():
                by_name.setdefault(name, []).append((start, observed))
            start += len(observation.draws)
        draws, sizes = (
            np.concatenate([each.draws for each in pending]),
            np.concatenate([each.sizes for each in pending]),
        )
        for name, parts in by_name.items():
            self.columns[name].add(parts, self.rows, draws, sizes)
        self.rows, self.raw_bytes = self.rows + len(draws), self.raw_bytes + int(sizes.sum())

    def notes(self) -> list[str]:
        crowded = (truncate(name) if name else "The record" for name in sorted(self.names.crowded)[:5])
        return [
            f"{name} has too many keys to follow them all; only the first, if common, are covered." for name in crowded
        ]

    def shown(self) -> dict[str, ColumnSummary]:
        """The columns, without the rare ones among free-form keys."""
        rare = {
            name
            for parent in self.names.crowded
            for name in (f"{parent}.{key}" if parent else key for key in self.names.fields[parent])
            if name in self.columns and self.columns[name].present < self.rows / 100
        }
        return {name: column for name, column in self.columns.items() if name not in rare}
