"""The index of the test items, and the search for them in texts. Memory grows with the items' tokens.

An item is found in one of three ways, by the length of its own part, which is what its templates leave:
by runs of eight tokens that cover enough of it; whole, if it is shorter; or as the whole text, if under five.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_from
from reducer.cleaning.leaks.ngrams import ANCHOR_TOKENS, AnchorFilter, Postings, hashes_at
from reducer.runtime.sorting import distinct, joined, run_starts
from reducer.text.ragged import from_arrow, places_in
from reducer.text.tokens import SLICE_BYTES, token_slices

RUN_TOKENS = 8
TEMPLATE_ITEMS = 8  # A run that so many items have, or half of a small set, is a template wherever it stands.
LEAST_BARE_TOKENS = 3  # An own part under this is no question without its template: "France", "4".

LEAK = np.dtype([("row", "i8"), ("item", "i8"), ("overlap", "f8")])


class Items(NamedTuple):
    tokens: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray  # Of each item's own part, in `tokens`.
    stops: np.ndarray


class ItemIndex:
    def __init__(self, items: Items, overlap: float) -> None:
        tokens, offsets, starts, stops = items
        self._overlap, self._offsets = overlap, offsets
        runs, hashes, own = _telling_runs(items)
        self._own_before = offsets_from(own).astype(np.int32)
        self._own_counts = self._own_before[stops] - self._own_before[starts]
        by_runs = self._own_counts >= RUN_TOKENS
        wanted = np.repeat(by_runs, np.diff(offsets))[runs]
        runs, hashes = runs[wanted], hashes[wanted]
        self._runs = Postings(hashes, runs)
        del hashes, own, wanted

        lengths, bodies = np.diff(offsets), stops - starts
        # A few words before a short question, such as "What is the", are part of it.
        alone = (bodies >= RUN_TOKENS) | ((bodies >= ANCHOR_TOKENS) & (lengths - bodies >= RUN_TOKENS))
        self._whole_items = np.flatnonzero(~by_runs & (lengths >= ANCHOR_TOKENS))
        firsts = np.where(alone, starts, offsets[:-1])[self._whole_items]
        self._widths = np.where(alone, bodies, lengths)[self._whole_items]
        self._whole_hashes = hashes_at(tokens, firsts, self._widths)
        anchors = _rarest_anchors(tokens, firsts, self._widths)
        self._leads = anchors - firsts
        self._wholes = Postings(hashes_at(tokens, anchors, ANCHOR_TOKENS), np.arange(len(anchors)))
        self._filter = AnchorFilter(tokens, np.append(runs, anchors))

        tiny = np.flatnonzero((lengths > 0) & (lengths < ANCHOR_TOKENS))
        bare = np.flatnonzero(~alone & (bodies >= LEAST_BARE_TOKENS) & (bodies < lengths))
        firsts, widths = np.append(offsets[tiny], starts[bare]), np.append(lengths[tiny], bodies[bare])
        self._texts = Postings(hashes_at(tokens, firsts, widths), np.append(tiny, bare))

    @property
    def has_short_items(self) -> bool:
        return len(self._texts) > 0

    def leaks(self, texts: pa.Array, slice_bytes: int = SLICE_BYTES, whole_only: bool = False) -> np.ndarray:
        """Each text and item that it holds, as LEAK entries in no order. With `whole_only`, the short items alone."""
        found = [np.empty(0, LEAK)]
        for first_row, tokens, offsets in _tokenised(texts, slice_bytes):
            parts = self._as_whole_texts(tokens, offsets)
            if not whole_only:
                places = self._filter.hits(tokens)
                rows = np.searchsorted(offsets, places, "right") - 1
                parts = itertools.chain(
                    parts, *(way(tokens, offsets, places, rows) for way in (self._by_runs, self._whole))
                )
            for rows, items, overlaps in parts:
                leaks = np.empty(len(rows), LEAK)
                leaks["row"], leaks["item"], leaks["overlap"] = first_row + rows, items, overlaps
                found.append(leaks)
        return joined(found)

    def _by_runs(self, tokens: np.ndarray, offsets: np.ndarray, places: np.ndarray, rows: np.ndarray) -> _Found:
        inside = places + RUN_TOKENS <= offsets[rows + 1]
        rows, hashes = rows[inside], hashes_at(tokens, places[inside], RUN_TOKENS)
        if not (parts := [distinct(rows[hits] << 32 | runs) for hits, runs in self._runs.joined(hashes)]):
            return
        words = distinct(np.concatenate(parts))
        rows, runs = words >> 32, words & 0xFFFFFFFF
        items = np.searchsorted(self._offsets, runs, "right") - 1
        # A run covers the tokens up to the next one, at most eight.
        stops = runs + np.minimum(np.diff(words, append=words[-1] + RUN_TOKENS), RUN_TOKENS)
        firsts = np.flatnonzero(run_starts(rows << 32 | items))
        covered = np.add.reduceat(self._own_before[stops] - self._own_before[runs], firsts)
        overlaps = covered / self._own_counts[items[firsts]]
        enough = (overlaps > self._overlap) | (overlaps == 1)
        yield rows[firsts[enough]], items[firsts[enough]], overlaps[enough]

    def _whole(self, tokens: np.ndarray, offsets: np.ndarray, places: np.ndarray, rows: np.ndarray) -> _Found:
        for hits, numbers in self._wholes.joined(hashes_at(tokens, places, ANCHOR_TOKENS)) if len(self._wholes) else ():
            starts, widths, row = places[hits] - self._leads[numbers], self._widths[numbers], rows[hits]
            inside = np.flatnonzero((starts >= offsets[row]) & (starts + widths <= offsets[row + 1]))
            same = inside[hashes_at(tokens, starts[inside], widths[inside]) == self._whole_hashes[numbers[inside]]]
            words = distinct(row[same] << 32 | self._whole_items[numbers[same]])
            yield words >> 32, words & 0xFFFFFFFF, 1.0

    def _as_whole_texts(self, tokens: np.ndarray, offsets: np.ndarray) -> _Found:
        if self.has_short_items:
            lengths = np.diff(offsets)
            rows = np.flatnonzero((lengths > 0) & (lengths < RUN_TOKENS))
            for hits, items in self._texts.joined(hashes_at(tokens, offsets[rows], lengths[rows])):
                yield rows[hits], items, 1.0


_Found = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | float]]  # Rows, items and overlaps.


def _tokenised(texts: pa.Array, slice_bytes: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Slices of whole texts: the first one's row, the tokens and their offsets."""
    for rows, group in itertools.groupby(
        token_slices(*from_arrow(texts), slice_bytes, operators=True), lambda part: part[0]
    ):
        (_, tokens, offsets), *more = group
        if more:
            tokens = np.concatenate([tokens, *(part[1] for part in more)])
            offsets = np.array([0, len(tokens)])
        yield rows.start, tokens, offsets


def _telling_runs(items: Items) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts and hashes of the runs that are no template, and a flag for each token that is in none."""
    tokens, _, starts, stops = items
    counts = np.maximum(stops - starts - RUN_TOKENS + 1, 0)
    runs = places_in(starts, counts).astype(np.int32)
    hashes = hashes_at(tokens, runs, RUN_TOKENS)
    # Items with the same own part count once. Each gets a number, which stands below the top of a run's hash.
    texts, numbers = np.unique(hashes_at(tokens, starts, stops - starts), return_inverse=True)
    bits, least = len(texts).bit_length(), min(TEMPLATE_ITEMS, max(-(-len(texts) // 2), 2))
    keys = distinct(hashes >> bits << bits | np.repeat(numbers.astype(np.uint64), counts)) >> bits
    common = distinct(keys[least - 1 :][keys[least - 1 :] == keys[: 1 - least]])
    del keys
    repeated = np.zeros(len(runs), bool)
    if len(common):
        repeated = common.take(np.searchsorted(common, hashes >> bits), mode="clip") == hashes >> bits
    own = np.zeros(len(tokens), bool)
    own[places_in(starts, stops - starts)] = True
    for step in range(RUN_TOKENS):
        own[runs[repeated] + step] = False
    return runs[~repeated], hashes[~repeated], own


def _rarest_anchors(tokens: np.ndarray, starts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Where each span has the five tokens that the fewest spans have, so that a hit leaves few to check."""
    if not len(starts):
        return starts
    counts = widths - ANCHOR_TOKENS + 1
    places = places_in(starts, counts)
    _, which, frequencies = np.unique(hashes_at(tokens, places, ANCHOR_TOKENS), return_inverse=True, return_counts=True)
    return np.minimum.reduceat(frequencies[which] << 32 | places, offsets_from(counts)[:-1]) & 0xFFFFFFFF
