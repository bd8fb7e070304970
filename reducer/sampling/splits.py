"""Splits: one sample divided among files, by a second draw for each unit. Memory grows with strata times splits."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap

import numpy as np

from reducer.formats.writer import Target
from reducer.runtime.sorting import sorted_by
from reducer.sampling.draws import salt, scrambled, thresholds_for
from reducer.sampling.order import Order, Selection, amounts_before
from reducer.sampling.routes import OutputFile, Route
from reducer.sampling.tags import Chooser

_UNIT = np.dtype([("draw", "u8"), ("cell", "i8")])
_CELL_BITS = 14


class Splits(Route):
    """`by_chance`, a unit's split depends on nothing else. Otherwise each stratum's units are counted out."""

    def __init__(self, target: Target, shares: Sequence[float], seed: int, by_chance: bool) -> None:
        self.files = [OutputFile(target)] * len(shares)
        self._shares, self._seed, self._by_chance = np.array(shares) / sum(shares), seed, by_chance

    def divide(self, order: Order, selection: Selection) -> list[Chooser]:
        """A split is a range of the second draw in each stratum: above one edge, and up to the next."""
        if self._by_chance:
            edges = np.tile(thresholds_for(np.cumsum(self._shares)), (len(selection.rows), 1))
            edges[:, -1] = thresholds_for(1)
        else:
            edges = self._edges(order, selection)
        edges = np.hstack([np.zeros((len(edges), 1), np.uint64), edges])
        return [partial(self._holds, selection, edges[:, at], edges[:, at + 1]) for at in range(len(self._shares))]

    def _second_draws(self, draws: np.ndarray) -> np.ndarray:
        return scrambled(draws, self._seed, "split", least=1)

    def _holds(self, selection: Selection, above: np.ndarray, top: np.ndarray, tags: np.ndarray) -> np.ndarray:
        draws, strata = self._second_draws(tags["draw"]), tags["stratum"] if len(top) > 1 else 0
        return selection.holds(tags) & (draws > above[strata]) & (draws <= top[strata])

    def _edges(self, order: Order, selection: Selection) -> np.ndarray:
        """The second draws are counted by their top bits, so only the few near an edge are sorted."""
        count = len(selection.rows)
        bits = max(_CELL_BITS - count.bit_length(), 1)

        def units() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            """Each one's second draw, and its cell: its stratum above those bits."""
            for draws, strata in order.members(selection):
                draws = self._second_draws(draws)
                yield draws, (draws >> np.uint64(64 - bits)).view(np.int64) + (strata.astype(np.int64) << bits)

        cells = np.zeros(count << bits, np.int64)
        for _, own in units():
            cells += np.bincount(own, minlength=len(cells))
        sizes = cells.reshape(count, -1).sum(axis=1)
        # A stratum's number depends on which thread met it first, and its offset only on its label.
        by_label, ends = np.argsort(order.quotas.offsets), np.empty((count, len(self._shares)), np.int64)
        offsets = scrambled((order.quotas.offsets[by_label] * 2**53).astype(np.uint64), self._seed, "split") / 2.0**64
        ends[by_label] = np.cumsum(apportioned(sizes[by_label], self._shares, offsets, self._seed), axis=1)
        near = np.zeros(len(cells), bool)
        near[np.searchsorted(np.cumsum(cells), (ends + (np.cumsum(sizes) - sizes)[:, None])[ends > 0])] = True
        # The units of each cell's stratum that come before it and are not sorted.
        skipped = np.cumsum((cells * ~near).reshape(count, -1), axis=1).ravel()

        def entries(draws: np.ndarray, own: np.ndarray) -> np.ndarray:
            return np.rec.fromarrays([draws[wanted := near[own]], own[wanted]], _UNIT).view(np.ndarray)

        edges, seen = np.zeros(ends.shape, np.uint64), np.zeros(count, np.int64)
        for chunk in sorted_by("draw", starmap(entries, units()), order.scratch):
            strata = chunk["cell"] >> bits
            before = seen[strata] + amounts_before(strata, np.ones(len(chunk), np.int64), count)
            ranks = skipped[chunk["cell"]] + before + 1
            seen += np.bincount(strata, minlength=count)
            for at in range(len(self._shares)):
                last = ranks == ends[strata, at]
                edges[strata[last], at] = chunk["draw"][last]
        return edges


def apportioned(sizes: np.ndarray, shares: np.ndarray, offsets: np.ndarray, seed: int) -> np.ndarray:
    """Whole units for each stratum and split, so that every cell and every split's total is within one of its due.

    Such a controlled rounding always exists (Baranyai, 1975). Each stratum is first rounded systematically, from its
    own offset, which favours no split. Single units then move along chains of splits until the totals are right.
    """
    due = np.round(np.outer(sizes, shares), 6)
    ends = np.floor(np.round(np.cumsum(due, axis=1), 5) + offsets[:, None])
    ends[:, -1] = sizes
    counts, totals = np.diff(ends, axis=1, prepend=0).astype(np.int64), np.round(sizes.sum() * shares, 6)
    first = salt(seed, "apportion") % max(len(sizes), 1)
    while True:
        found = counts.sum(axis=0)
        over, under = found > np.ceil(totals), found < np.floor(totals)
        if not (over.any() or under.any()):
            return counts
        givers, takers = (over, found < np.ceil(totals)) if over.any() else (found > np.floor(totals), under)
        can_give, can_take = counts > np.floor(due), counts < np.ceil(due)
        links = can_give.T.astype(np.float32) @ can_take.astype(np.float32) > 0
        for giver, taker in _chain(links, givers, takers):
            able = np.flatnonzero(can_give[:, giver] & can_take[:, taker])
            stratum = able[np.searchsorted(able, first) % len(able)]
            counts[stratum, giver] -= 1
            counts[stratum, taker] += 1


def _chain(links: np.ndarray, starts: np.ndarray, goals: np.ndarray) -> list[tuple[int, int]]:
    """The steps of a shortest path."""
    paths: dict[int, list[tuple[int, int]]] = {at: [] for at in np.flatnonzero(starts).tolist()}
    waiting = list(paths)
    for at in waiting:
        if goals[at]:
            return paths[at]
        for following in np.flatnonzero(links[at]).tolist():
            if following not in paths:
                paths[following] = [*paths[at], (at, following)]
                waiting.append(following)
    raise AssertionError("a controlled rounding always exists")
