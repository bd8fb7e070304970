"""How many rows a budget holds, from trial encodings of random rows. Holds a few megabytes of them.

Neighbours compress better than strangers where data is sorted or grouped, so a row's cost depends on how dense the
sample is. There are trials at three densities, and a sample's cost is interpolated between them.
"""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.formats.batch import NUMBER_BITS, Batch
from reducer.formats.codec import Codec
from reducer.formats.writer import Records, Target
from reducer.runtime.spill import Scratch
from reducer.sampling.draws import scrambled

_TRIAL_BYTES = 3 << 20
_RUN_ROWS = 256  # That a trial keeps of each stretch of the input that it draws.
_DENSITIES = (1 / 8, 1)
_LONG_WEIGHT = 100 / 7  # As many digits as a weight usually has.
_AGREEMENT = 1.04
_FILL = 0.995  # What `stream` aims at.


class _Held(NamedTuple):
    codec: Codec
    payload: pa.RecordBatch
    draws: np.ndarray
    sizes: np.ndarray
    loads: np.ndarray  # What each row takes once decoded, however sparse it is.

    def filter(self, keep: np.ndarray) -> _Held:
        return _Held(self.codec, self.payload.filter(keep), *(values[keep] for values in self[2:]))


class _Trial:
    """The rows with the lowest draws, in input order. It draws from at least `least_bytes`."""

    def __init__(self, most_load: float, least_bytes: float) -> None:
        self._most_load, self._held = most_load, list[_Held]()
        self._enough = 2 * most_load / max(least_bytes, 1)
        self.threshold, self._load, self._runs = 1.0, 0, 0

    def pick(self, batch: Batch, draws: np.ndarray, sizes: np.ndarray, columns: int) -> _Held | None:
        if not len(which := np.flatnonzero(draws <= self.threshold)):
            return None
        loads = np.maximum(sizes[which], 4 * columns + 64)
        return _Held(batch.codec, batch.payload.take(which), draws[which], sizes[which], loads)

    def add(self, held: _Held) -> None:
        if not self._held:  # Most rows that it would hold on the way need not be copied.
            self.threshold = min(self.threshold, max(self._enough, float(held.draws.min())))
        self._held.append(held)
        self._load += int(held.loads.sum())
        if self._load > 1.5 * self._most_load or len(self._held) > 256 + self._runs:
            self.thin()

    def thin(self) -> int:
        """Gives the number of rows that stay."""
        if not self._held:
            return 0
        draws, loads = (np.concatenate([getattr(held, name) for held in self._held]) for name in ("draws", "loads"))
        order = np.argsort(draws)
        if (fitting := int(np.searchsorted(np.cumsum(loads[order]), self._most_load))) < len(order):
            self.threshold = min(self.threshold, float(draws[order[fitting]]))
        kept = []
        for codec, run in groupby(self._held, lambda held: held.codec):
            _, payloads, *columns = zip(*run, strict=True)
            joined = _Held(codec, pa.concat_batches(payloads), *map(np.concatenate, columns))
            if len((joined := joined.filter(joined.draws <= self.threshold)).draws):
                kept.append(joined)
        self._held, self._runs, self._load = kept, len(kept), sum(int(held.loads.sum()) for held in kept)
        return sum(len(held.draws) for held in kept)

    def ratio(self, target: Target, rows: float, scratch: Scratch) -> float:
        """Encoded bytes for each raw byte, in a file of the first `rows` that were drawn."""
        draws = np.sort(np.concatenate([held.draws for held in self._held]))
        highest = draws[max(round(min(rows, len(draws))), 1) - 1]
        size, _, raw_bytes = self._encoded(target, lambda held: held.draws <= highest, scratch)
        return size / raw_bytes

    def fixed_share(self, target: Target, scratch: Scratch) -> float:
        """How much of an average row's cost does not grow with its size, from those of the short and the long rows."""
        mean = np.concatenate([held.sizes for held in self._held]).mean()
        if not any((held.sizes > 1.2 * mean).any() for held in self._held):
            return 0
        short = self._encoded(target, lambda held: held.sizes <= mean, scratch)
        long = self._encoded(target, lambda held: held.sizes > mean, scratch)
        a_row, _ = np.linalg.solve([short[1:], long[1:]], [short[0], long[0]])
        return float(np.clip(a_row * (short[1] + long[1]) / (short[0] + long[0]), 0, 1))

    def _encoded(self, target: Target, keep: Callable[[_Held], np.ndarray], scratch: Scratch) -> tuple[int, int, int]:
        """The size of a file of some rows, their number, and their raw size."""
        held = [some for each in self._held if len((some := each.filter(keep(each))).draws)]
        parts = [
            Records(each.codec, each.payload, np.full(len(each.draws), _LONG_WEIGHT) if target.weight_column else None)
            for each in held
        ]
        codecs = list(dict.fromkeys(records.codec for records in parts))
        schema = target.declared_schema(codecs)
        for records in (records for records in parts if target.rows_sway_schema(records.codec)):
            schema |= target.schema_for(records.codec, records.decoded.inferred)
        writer = target.writer(target, schema, codecs)
        part = writer.part([writer.held(writer.piece(records)) for records in parts], True, True, scratch)
        size = sum(map(len, writer.buffers(part))) + len(writer.ending())
        return size, sum(len(each.sizes) for each in held), sum(int(each.sizes.sum()) for each in held)


class Forecast(NamedTuple):
    raw_bytes: float  # Of the input, that the budget holds.
    sure: bool  # Neither the sample's density nor its size changes the cost of a row by much.


class Trials:
    def __init__(self, scratch: Scratch, room: float, stored_bytes: int) -> None:
        self._scratch = scratch
        self._trials = [_Trial(_TRIAL_BYTES * room, stored_bytes * density) for density in (1, *_DENSITIES)]

    def pick(self, batch: Batch, draws: np.ndarray, sizes: np.ndarray, columns: int) -> list[_Held | None]:
        """For any thread. `draws` are uniform from 0 to 1."""
        uniform, *dense = self._trials
        picked, first = [uniform.pick(batch, draws, sizes, columns)], batch.origin.ordinal << NUMBER_BITS
        for density, trial in zip(_DENSITIES, dense, strict=True):
            span = round(_RUN_ROWS / density)
            low, high = int(batch.numbers[0]) // span, int(batch.numbers[-1]) // span
            of_stretch = scrambled(np.arange(first + low, first + high + 1), 0, "stretch") / 2.0**64
            if of_stretch.min() > trial.threshold:
                picked.append(None)
                continue
            # A row's own draw breaks the tie, so that a stretch of long rows can be cut short.
            own = np.where(draws < density, of_stretch[batch.numbers // span - low] + draws * 1e-9, 2)
            picked.append(trial.pick(batch, own, sizes, columns))
        return picked

    def add(self, picked: Sequence[_Held | None]) -> None:
        for trial, held in zip(self._trials, picked, strict=True):
            if held:
                trial.add(held)

    def fixed_share(self, target: Target) -> float:
        return self._trials[0].fixed_share(target, self._scratch)

    def forecast(self, target: Target, budget_bytes: int, rows_in: int, raw_bytes: float, in_runs: bool) -> Forecast:
        """`in_runs` says that the method keeps neighbours together."""
        uniform, *dense = self._trials
        trial_rows, room = uniform.thin(), _FILL * budget_bytes
        ratio = uniform.ratio(target, trial_rows, self._scratch)
        rows = room / ratio / raw_bytes * rows_in
        if rows < trial_rows or trial_rows == rows_in:
            trial = dense[-1] if in_runs and dense[-1].thin() else uniform
            # A small file compresses worse, and its footer counts for more, so the trial is cut down to the budget.
            for _ in range(3 if rows < trial_rows else 0):
                rows = room / trial.ratio(target, rows, self._scratch) / raw_bytes * rows_in
            return Forecast(rows / rows_in * raw_bytes, not in_runs)
        points = [(math.log(trial_rows / rows_in), ratio)]
        for density, trial in zip(_DENSITIES, dense, strict=True):
            if density > trial_rows / rows_in and (held := trial.thin()):
                points.append((math.log(density), trial.ratio(target, held, self._scratch)))
        densities, ratios = zip(*points, strict=True)
        found = ratios[-1]
        for _ in range(0 if in_runs else 4):
            found = float(np.interp(math.log(room / found / raw_bytes), densities, ratios))
        rivals = (ratio, found, uniform.ratio(target, trial_rows / 2, self._scratch))
        return Forecast(room / found, max(rivals) < _AGREEMENT * min(rivals))
