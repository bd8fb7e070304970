"""Models, each an opening or ending in one stored row, and cutting them from other rows. Holds one slice of rows."""

from typing import NamedTuple

import numpy as np

from reducer.arrays import offsets_from, slices
from reducer.cleaning.dedup.shingles import KEY_TOKENS, TIE_BITS, ShingleFile, Side, own_lengths
from reducer.cleaning.dedup.templates.groups import template_lengths
from reducer.kernels.templates import common_runs
from reducer.runtime.sorting import joined, run_starts

# `edge` is a place in the shingle file. `whole` is the mean length of the own parts in which the model was found.
MODEL = np.dtype(
    [("key", "u8"), ("edge", "i8"), ("length", "i8"), ("whole", "f8"), ("position", "u8"), ("outer", "i8")]
)


class Template(NamedTuple):
    rows: int
    place: str  # opening, middle or ending.
    tokens: int
    position: int  # Of a row that has it.
    outer: int  # That row's tokens before it; for an ending, after it.


def described(model: np.void, side: Side, rows: int) -> Template:
    return Template(int(rows), side.name, int(model["length"]), int(model["position"]), int(model["outer"]))


def models_of(samples: np.ndarray, side: Side, least_rows: int, store: ShingleFile) -> np.ndarray:
    """The template of each group that has one. `samples` come from `sampled`, and the models are in their order."""
    sizes = np.diff(np.flatnonzero(run_starts(samples[side.key] >> TIE_BITS)), append=len(samples))
    large = sizes >= least_rows
    samples, groups = samples.compress(np.repeat(large, sizes)), offsets_from(sizes[large])
    found = [np.empty(0, MODEL)]
    for part in slices(offsets_from(samples["tokens"])[groups], store.buffers.held_shingles, len(groups)):
        bounds = groups[part.start : part.stop + 1]
        rows, bounds = samples[bounds[0] : bounds[-1]], bounds - bounds[0]
        models = np.empty(len(bounds) - 1, MODEL)
        models["length"], chosen = template_lengths(rows, *store.read_rows(rows), bounds, side)
        models["whole"] = np.add.reduceat(own_lengths(rows), bounds[:-1]) / np.diff(bounds)
        rows = rows.take(chosen)
        models["key"], models["edge"] = rows[side.key] >> TIE_BITS, side.edges(rows, rows["start"])
        models["position"], models["outer"] = rows["position"], rows[side.name]
        found.append(models.compress(models["length"] > 0))
    return joined(found)


class HeldRows:
    """Some entries with their shingles. Cuts change the entries in place, and `sketch` must follow them."""

    def __init__(self, entries: np.ndarray, store: ShingleFile) -> None:
        self._entries, self._store = entries, store
        self._shingles, self._starts = store.read_rows(entries)

    def cut(self, side: Side, models: np.ndarray, field: str) -> int:
        """Cut from each row as much as it has of its model, or of the one model, and add a hash of that to `field`.

        A row that strays from a long template still loses what it has of it. Gives the number of rows cut.
        """
        rows = self._entries
        text, places = self._store.read_from(side, models["edge"], models["length"])
        lengths, sums = np.minimum(own_lengths(rows), models["length"]), np.empty(len(rows), np.uint64)
        edges, places = side.edges(rows, self._starts), np.broadcast_to(places, len(rows)).copy()
        common_runs(self._shingles.data, edges.data, text.data, places.data, side.step, lengths.data, sums.data)
        has = lengths >= np.minimum(models["length"], KEY_TOKENS)
        rows[side.name] += lengths * has
        rows[field] += sums * has
        return int(np.count_nonzero(has))

    def sketch(self) -> None:
        self._store.sketch(self._entries, self._shingles, self._starts)
