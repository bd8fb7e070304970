"""Filling the corpus: a prefix of one order, in which negatives stand by rank and then all others by hash."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from reducer.fitting import Fit, Fitter
from reducer.plan import Plan
from reducer.reading.batch import Batch
from reducer.retrieval.gathering import Drawn, DrawnScan
from reducer.retrieval.lookup import Places
from reducer.retrieval.parts import Part
from reducer.sampling.draws import draws_of
from reducer.sampling.order import Prefix
from reducer.sampling.pool import Caution
from reducer.sampling.solver import FULL, Shortfall
from reducer.sink.encoder import Encoder
from reducer.storage.outputs import Output

# The room left for the manifest may go partly unused, so the corpus must come closer to its own share.
_FULL = 0.986


class Filled(NamedTuple):
    fit: Fit
    named: np.ndarray  # For each document written that is required or a negative, its id's hash.


class _Fitter(Fitter):
    def measure(self, prefix: Prefix) -> float:
        fill = super().measure(prefix)
        return FULL - 1e-6 if FULL <= fill < _FULL else fill

    def draws_written(self, highest: int) -> np.ndarray:
        assert self._written
        selection = self._order.selection(self._written[0].units)
        tags = self._pool.spool.tags()
        return np.concatenate([each["draw"][selection.holds(each) & (each["draw"] <= highest)] for each in tags])


def fill_corpus(
    corpus: Part, required: np.ndarray, negatives: np.ndarray, seed: int, room: float, output: Output
) -> Filled:
    """Write the `required` documents, which must fit, and as many more as do. Memory grows with the two lists."""
    named = np.concatenate([required, negatives])
    places, plan = Places(named), Plan.parse({"budget": "none" if room == np.inf else int(room)})

    def draw(batch: Batch, ids: np.ndarray) -> Drawn:
        place = places.of(ids)
        by_hash = np.maximum(draws_of(ids, seed, "key"), np.uint64(len(named) + 1))
        draws = np.where(place < 0, by_hash, (place + 1).astype(np.uint64))
        return Drawn(batch, draws, (place >= 0) & (place < len(required)))

    for caution in Caution:
        with suppress(Shortfall):
            scan, encoder = DrawnScan(corpus, draw, plan, caution), Encoder(corpus.target, corpus.dataset)
            fitter = _Fitter(scan, scan.pools[0], encoder, output, corpus.dataset, caution != Caution.KEEP_ALL)
            fit = fitter.fit()
            return Filled(fit, named[fitter.draws_written(len(named)) - np.uint64(1)])
    raise AssertionError("the last try cannot fall short")
