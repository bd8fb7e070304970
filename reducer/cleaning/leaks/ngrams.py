"""Hashes of runs of tokens, and the two structures that look them up."""

from collections.abc import Iterator

import numpy as np

from reducer.arrays import offsets_from, slices
from reducer.kernels.ngrams import add_five_grams, ngram_hashes, probe_five_grams
from reducer.text.ragged import places_in

ANCHOR_TOKENS = 5  # What the kernel probes for.
_BLOOM_BITS = 32  # At least, for each n-gram. Two are set, which lets at most one stranger in 200 through.
_JOINED_PAIRS = 1 << 18


def hashes_at(tokens: np.ndarray, starts: np.ndarray, widths: np.ndarray | int) -> np.ndarray:
    hashes, widths = np.empty(len(starts), np.uint64), np.full(len(starts), widths, np.int64)
    ngram_hashes(tokens.data, starts.astype(np.int64, copy=False).data, widths.data, hashes.data)
    return hashes


class AnchorFilter:
    """A Bloom filter of the five tokens at each of `starts`."""

    def __init__(self, tokens: np.ndarray, starts: np.ndarray) -> None:
        self._words = np.zeros(1 << (len(starts) * _BLOOM_BITS // 64).bit_length(), np.uint64)
        add_five_grams(tokens.data, starts.astype(np.int64, copy=False).data, self._words.data)

    def hits(self, tokens: np.ndarray) -> np.ndarray:
        """The places at which an anchor may start."""
        places = np.empty(len(tokens), np.int64)
        return places[: probe_five_grams(tokens.data, self._words.data, places.data)]


class Postings:
    """A multimap from hashes to numbers. A directory by the top bits spares a search its misses of the cache."""

    def __init__(self, hashes: np.ndarray, numbers: np.ndarray) -> None:
        order = np.argsort(hashes)
        self._hashes, self._numbers = hashes[order], numbers.astype(np.int32)[order]
        bits = max(len(hashes).bit_length() - 1, 1)
        self._shift = 64 - bits
        sizes = np.bincount((self._hashes >> self._shift).view(np.int64), minlength=1 << bits)
        self._directory = offsets_from(sizes).astype(np.int32)

    def __len__(self) -> int:
        return len(self._hashes)

    def joined(self, hashes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The index of each of `hashes` beside each of its numbers, a bounded part at a time. No part is empty."""
        buckets = (hashes >> self._shift).view(np.int64)
        firsts = self._directory.take(buckets)
        counts = self._directory.take(buckets + 1) - firsts
        for part in slices(offsets_from(counts), _JOINED_PAIRS, len(hashes)):
            places = places_in(firsts[part], counts[part])
            asked = np.repeat(np.arange(part.start, part.stop), counts[part])
            if len(same := np.flatnonzero(self._hashes.take(places) == hashes.take(asked))):
                yield asked[same], self._numbers.take(places[same]).astype(np.int64)
