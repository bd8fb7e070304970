"""MinHash signatures, cut into the LSH bands that propose pairs of similar texts.

This is plain MinHash (Broder, 1997), with one multiplication for each permutation. One-permutation hashing is cheaper
on long texts, but on short ones most of its bins are empty, and filling them from one another ties the bands together,
so that the recall below would no longer follow from the arithmetic.
"""

import math
from dataclasses import dataclass

import numpy as np

from reducer.kernels.minhash import band_keys
from reducer.kernels.ngrams import ngram_hashes
from reducer.plan import LEAST_SIMILARITY

RECALL_AT_THRESHOLD, WANTED_RECALL = 0.96, 0.99  # The least, and what more bands are added for if there is room.
# Signatures only propose pairs, so they can be short. They grow where bands would otherwise be too narrow to keep
# unrelated texts apart.
USUAL_PERMUTATIONS, MOST_PERMUTATIONS = 48, 75
SELECTIVE_WIDTH = 5


def _multipliers(count: int = 80) -> np.ndarray:
    """Odd, so that each permutes the 32-bit integers. Fixed, because cleaning must not depend on a seed."""
    hashes, ones = np.empty(count, np.uint64), np.ones(count, np.int64)
    ngram_hashes(np.arange(1, count + 1, dtype=np.uint64).data, np.arange(count).data, ones.data, hashes.data)
    return (hashes >> 32).astype(np.uint32) | 1


_MULTIPLIERS = _multipliers()


@dataclass(frozen=True)
class Bands:
    """Two texts are proposed as a pair when they agree on all `width` MinHashes of any of `count` bands."""

    count: int
    width: int

    @classmethod
    def for_similarity(cls, similarity: float) -> Bands:
        """The widest affordable bands, which propose the fewest dissimilar pairs, that reach the least recall."""
        if not LEAST_SIMILARITY <= similarity <= 1:
            raise ValueError(f"similarity must be from {LEAST_SIMILARITY} to 1, not {similarity}")
        if similarity == 1:
            return cls(0, 1)  # Copies meet through their fingerprint.

        def reaching(recall: float, width: int) -> int:
            return math.ceil(math.log(1 - recall) / math.log1p(-(similarity**width)))

        width = next(
            width
            for width in range(USUAL_PERMUTATIONS, 0, -1)
            if width * reaching(RECALL_AT_THRESHOLD, width)
            <= (USUAL_PERMUTATIONS if width > SELECTIVE_WIDTH else MOST_PERMUTATIONS)
        )
        return cls(min(reaching(WANTED_RECALL, width), MOST_PERMUTATIONS // width), width)

    @property
    def permutations(self) -> int:
        return self.count * self.width

    def keys(self, shingles: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """One 64-bit key for each span of shingles and each band."""
        keys = np.empty((len(starts), self.count), np.uint64)
        if self.count:
            band_keys(shingles.data, starts.data, stops.data, _MULTIPLIERS.data, self.width, keys.data)
        return keys
