"""Check proposed pairs against their stored shingles. Holds those of one slice of pairs."""

from dataclasses import dataclass

import numpy as np

from reducer.arrays import offsets_from, slices
from reducer.cleaning.dedup.buffers import Buffers
from reducer.cleaning.dedup.shingles import SCATTERED_READS, ShingleFile, read_scattered
from reducer.cleaning.dedup.verdicts import LINK, rows_of
from reducer.kernels.minhash import jaccard
from reducer.runtime.sorting import distinct
from reducer.runtime.spill import SpillFile

# `start` and `size` are those of the own part's shingles.
HEADER = np.dtype([("position", "u8"), ("fingerprint", "u8"), ("start", "i8"), ("size", "i4"), ("opening", "i4")])

_TABLE_SLOTS = 1 << 16


@dataclass(frozen=True)
class ShingleSets:
    """Every row's set of shingles, by row number."""

    headers: SpillFile
    shingles: ShingleFile
    buffers: Buffers

    def headers_of(self, rows: np.ndarray) -> np.ndarray:
        rows, asked = np.unique(rows, return_inverse=True)
        width, headers = HEADER.itemsize, np.empty(len(rows), HEADER)
        for first in range(0, len(rows), SCATTERED_READS):
            some = rows[first : first + SCATTERED_READS]
            data, places = read_scattered(self.headers, some * width, np.full(len(some), width), self.buffers.gap_bytes)
            data.view(HEADER).take(places // width, out=headers[first : first + len(some)], mode="clip")
        return headers.take(asked)

    def links(self, pairs: np.ndarray, threshold: float) -> np.ndarray:
        """Those of the pairs whose Jaccard similarity reaches the threshold."""
        later, earlier = np.split(self.headers_of(np.concatenate(rows_of(pairs))), 2)
        similarity = (later["fingerprint"] == earlier["fingerprint"]).astype(np.float64)
        unknown = np.flatnonzero(similarity == 0)
        sizes = later["size"][unknown].astype(np.int64) + earlier["size"][unknown]
        for part in slices(offsets_from(sizes), self.buffers.held_shingles, len(pairs)):
            chosen = unknown[part]
            similarity[chosen] = self._jaccard(later.take(chosen), earlier.take(chosen))
        similar = similarity >= threshold
        links = np.empty(np.count_nonzero(similar), LINK)
        links["pair"], links["similarity"] = pairs[similar], similarity[similar]
        return links

    def _jaccard(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        starts, sizes = (np.column_stack([one[field], other[field]]).ravel() for field in ("start", "size"))
        shingles, places = self.shingles.read(starts, sizes)
        spans = np.column_stack([places, places + sizes]).reshape(-1, 4)
        # Sorting takes less memory than a hash table would for a long pair.
        long = np.flatnonzero(sizes.reshape(-1, 2).sum(1) > _TABLE_SLOTS // 2)
        by_sorting = [_sorted_jaccard(shingles[a:b], shingles[c:d]) for a, b, c, d in spans[long].tolist()]
        spans[long] = 0
        similarity = np.empty(len(one))
        jaccard(shingles.data, spans.data, np.zeros(_TABLE_SLOTS, np.uint64).data, similarity.data)
        similarity[long] = by_sorting
        return similarity


def _sorted_jaccard(one: np.ndarray, other: np.ndarray) -> float:
    both = np.append(distinct(one), distinct(other))
    union = len(distinct(both))
    return (len(both) - union) / union
