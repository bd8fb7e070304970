"""Shuffling out of core: rows get scrambled places, and are dealt into piles by them until a pile fits in memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from reducer.formats.codec import Codec
from reducer.runtime.sorting import sorted_by
from reducer.sampling.draws import scrambled
from reducer.sampling.rows import FileRanges, Rows, by_codec
from reducer.sampling.spool import CHUNK_BYTES, Chunk, Spool
from reducer.sampling.tags import TAG, Chooser
from reducer.storage.inputs import FileInput

_LEFT = np.dtype([("place", "u8"), ("tag", f"V{TAG.itemsize}"), ("range", "i8", 2)])
_CHUNK_ROWS = 1 << 13
_MOST_BITS = 7  # Each pile is an open file.


def shuffled(spool: Spool, choose: Chooser, seed: int, pile_bytes: int) -> Spool:
    """The chosen rows in an order that does not depend on their draws. Empties `spool`."""
    sources = {(chunk.source, chunk.codec) for chunk in spool.chunks}
    if len(sources) == 1 and isinstance((only := sources.pop())[0], FileInput):
        return _ranges_shuffled(spool, choose, seed, only[0], only[1])

    def placed(rows: Rows) -> Rows:
        tags = rows.tags.copy()
        tags["place"] = scrambled(tags["place"], seed, "shuffle")
        return rows._replace(tags=tags)

    result, size = Spool(spool.scratch), spool.bytes
    for rows in _in_order(
        (placed(rows) for rows, _ in spool.drain(choose, pile_bytes * 2 // 3)), size, 64, result, pile_bytes
    ):
        for piece in rows.in_pieces(CHUNK_BYTES):
            result.add(piece)
    return result


def _ranges_shuffled(spool: Spool, choose: Chooser, seed: int, file: FileInput, codec: Codec) -> Spool:
    """Records that are all still in one file stay there."""

    def entries(chunk: Chunk) -> np.ndarray:
        all_tags = chunk.tags()
        tags, ranges = all_tags.take(np.flatnonzero(choose(all_tags)))
        found = np.empty(len(tags), _LEFT)
        found["tag"], found["range"] = tags.view(_LEFT["tag"]), ranges
        found["place"] = scrambled(tags["place"], seed, "shuffle")
        return found

    result = Spool(spool.scratch)
    for run in sorted_by("place", map(entries, spool.chunks), spool.scratch):
        for some in np.split(run, range(_CHUNK_ROWS, len(run), _CHUNK_ROWS)):
            tags = some["tag"].copy().view(TAG)
            tags["place"] = some["place"]
            result.add(Rows(tags, codec, FileRanges(file, some["range"])))
    return result


def _in_order(pieces: Iterable[Rows], size: int, bits_left: int, like: Spool, pile_bytes: int) -> Iterator[Rows]:
    if size <= pile_bytes or not bits_left:
        yield from map(_sorted, by_codec(pieces))
        return
    bits = min((2 * size // pile_bytes).bit_length(), _MOST_BITS, bits_left)
    piles = [Spool(like.scratch) for _ in range(1 << bits)]
    for rows in map(_sorted, pieces):
        digits = (rows.tags["place"] >> np.uint64(bits_left - bits)) % np.uint64(len(piles))
        for digit, run in rows.runs(digits):
            piles[digit].add(run)
    for pile in piles:
        size = pile.bytes if sum(chunk.rows for chunk in pile.chunks) > 1 else 0
        yield from _in_order(
            (rows for rows, _ in pile.drain(None, pile_bytes * 2 // 3)), size, bits_left - bits, like, pile_bytes
        )


def _sorted(rows: Rows) -> Rows:
    return rows.take(np.argsort(rows.tags["place"]))
