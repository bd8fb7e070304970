"""A sample: the chosen rows of a spool, cut into slices that depend on nothing but those rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from reducer.kernels.draws import cut_slices
from reducer.sampling.rows import Rows, by_codec
from reducer.sampling.spool import Spool
from reducer.sampling.tags import Chooser, PackedTags


class Slice(NamedTuple):
    first: int  # Place.
    last: int
    bytes: int
    length: int = 1  # In usual slices: more than one if it holds a long record.


class Sample:
    """Holds one slice and the chunks that it is cut from."""

    def __init__(self, spool: Spool, choose: Chooser, weights: np.ndarray) -> None:
        self.spool, self.choose, self.weights = spool, choose, weights
        self._slices: dict[tuple[int, int, int], list[Slice]] = {}

    def slices(self, slice_bytes: int, least: int = 0, extra: int = 0) -> list[Slice]:
        """Once decoded, a row is taken to have its raw size, but at least `least`, plus `extra`."""
        if (key := (slice_bytes, least, extra)) not in self._slices:
            self._slices[key] = self._cut(*key)
        return self._slices[key]

    def _cut(self, slice_bytes: int, least: int, extra: int) -> list[Slice]:
        found: list[list[int]] = []
        total = 0

        def fields(tags: PackedTags) -> tuple[np.ndarray, ...]:
            return np.ascontiguousarray(self.choose(tags)).view(np.uint8), tags["place"], tags["size"]

        for chosen, places, sizes in self.spool.map(fields):
            out = np.empty((len(chosen), 4), np.uint64)
            count, total = cut_slices(chosen, places, sizes, least, extra, slice_bytes, total, out)
            new = out[:count].tolist()
            if new and found and new[0][0] == found[-1][0]:
                _, new[0][1], _, begun = found.pop()
                new[0][3] += begun
            found += new
        self._reach = list(accumulate((chunk.last for chunk in self.spool.chunks), max))
        return [Slice(first, last, size, max(round(size / slice_bytes), 1)) for _, first, last, size in found]

    def read(self, slices: Iterable[Slice], with_costs: bool = False) -> Iterator[list[Rows]]:
        """The rows of each slice, by codec. The slices must ascend."""
        chunks, held = self.spool.chunks, dict[int, Rows]()
        for wanted in slices:
            at, pieces, earlier, held = bisect_left(self._reach, wanted.first), [], held, {}
            while at < len(chunks) and chunks[at].first <= wanted.last:
                if chunks[at].last >= wanted.first:
                    rows = earlier.get(at) or chunks[at].opened(self.choose)
                    if chunks[at].last > wanted.last:
                        held[at] = rows
                    whole = wanted.first <= chunks[at].first and at not in held
                    pieces.append(rows if whole else _within(rows, wanted))
                at += 1
            yield by_codec(pieces if with_costs else map(Rows.without_costs, pieces))


def _within(rows: Rows, wanted: Slice) -> Rows:
    places = rows.tags["place"]  # numpy would copy them to search them.
    return rows.slice(bisect_left(places, wanted.first), bisect_right(places, wanted.last))


def all_parts(slices: list[Slice], count: int) -> list[list[Slice]]:
    parts: list[list[Slice]] = [[]]
    held = 0
    for piece in slices:
        if held and held + piece.length > count:
            parts.append([])
            held = 0
        parts[-1].append(piece)
        held += piece.length
    return parts


def stretched_parts(slices: list[Slice], count: int) -> list[list[Slice]]:
    """A part costs some bytes however short it is, so a short last one joins the one before."""
    parts = all_parts(slices, count)
    if len(parts) > 1 and 2 * sum(piece.length for piece in parts[-1]) <= count:
        parts[-2:] = [parts[-2] + parts[-1]]
    return parts


def spread_parts(slices: list[Slice], count: int, most: int) -> list[list[Slice]]:
    """At most `most` slices, evenly spread, in at least two parts."""
    chosen = min(most, len(slices))
    picks = [slices[(2 * at + 1) * len(slices) // (2 * chosen)] for at in range(chosen)]
    return all_parts(picks, min(count, max(most // 2, 1)))


def middle_part(slices: list[Slice], count: int) -> list[list[Slice]]:
    """One part just as an output would hold it."""
    start = max(len(slices) - count, 0) // 2
    return all_parts(slices[start : start + count], count)[:1]
