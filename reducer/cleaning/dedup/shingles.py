"""Texts as sequences of shingle hashes on disk, and the entry that describes each. Holds one slice of text.

A text of n tokens is n + 2 hashes of 32 bits: one for every three tokens, as if two blanks stood at each end. So hash
i stands for token i when read from the front, and likewise from the back. Templates are found and cut off in these
sequences, with no second look at the text. What is left after the cuts is the row's own part.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_from, slices
from reducer.cleaning.dedup.buffers import Buffers
from reducer.cleaning.dedup.minhash import Bands
from reducer.kernels.minhash import fingerprints, hash_shingles, read_ranges
from reducer.kernels.templates import edge_hashes
from reducer.runtime.spill import Scratch, SpillFile
from reducer.text.ragged import from_arrow
from reducer.text.tokens import token_slices

PADS = 2
KEY_TOKENS = 8
TIE_BITS = 20
SCATTERED_READS = 2048  # More at once get narrower gaps, which bounds what is read for nothing.


class Side(NamedTuple):
    name: str  # Also the field that counts the tokens cut from this side.
    step: int

    @property
    def key(self) -> str:
        """The field that hashes the own part's outer KEY_TOKENS, above TIE_BITS of its fingerprint; 0 if shorter."""
        return f"{self.name}_key"

    def edges(self, entries: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """Where each row's own part begins, seen from this side, if its hashes begin at `starts`."""
        return starts + (entries["opening"] if self.step > 0 else entries["tokens"] + 1 - entries["ending"])

    def hashes(self, shingles: np.ndarray, edges: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
        """A hash of the `width` tokens from each edge, or 0 where the length is less."""
        hashes = np.empty(len(edges), np.uint64)
        edge_hashes(shingles.data, edges.data, lengths.data, self.step, width, hashes.data)
        return hashes


SIDES = OPENING, ENDING = Side("opening", 1), Side("ending", -1)


def grouping_keys(groups: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Integers that sort into groups, and within a group bring equal members together in no telling order."""
    return groups >> TIE_BITS << TIE_BITS | members >> 64 - TIE_BITS


def own_lengths(entries: np.ndarray) -> np.ndarray:
    return (entries["tokens"] - entries["opening"] - entries["ending"]).astype(np.int64)


def own_spans(entries: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shingles that lie wholly in each row's own part. A part shorter than a shingle is one."""
    firsts = starts + np.minimum(entries["opening"] + PADS, entries["tokens"] + 1)
    return firsts, firsts + np.maximum(own_lengths(entries) - PADS, 1)


class ShingleFile:
    """The hashes of many texts. Any thread may add or read."""

    def __init__(self, scratch: Scratch, bands: Bands, buffers: Buffers) -> None:
        self.scratch = scratch
        self.file, self._bands, self.buffers = SpillFile(scratch), bands, buffers
        self.entry = np.dtype(
            [
                ("position", "u8"),
                ("start", "i8"),  # In the file, counted in hashes.
                ("fingerprint", "u8"),  # Equal when the own parts have the same shingles, each equally often.
                ("wrapper", "u8"),  # A hash of the cut templates that say nothing about the row.
                ("context", "u8"),  # A hash of the others. Rows are compared only within a context.
                *((side.key, "u8") for side in SIDES),
                *((name, "i4") for name in ("tokens", "opening", "ending", "unused")),
                ("keys", "u8", (bands.count,)),
            ]
        )

    def add(self, texts: pa.Array, positions: np.ndarray) -> Iterator[np.ndarray]:
        """Store the texts that have a token, and yield their entries."""
        parts = token_slices(*from_arrow(texts), self.buffers.text_bytes, operators=True)
        for rows, group in itertools.groupby(parts, lambda part: part[0]):
            if rows.stop - rows.start == 1:
                shingles = _of_one_text(tokens for _, tokens, _ in group)
                counts = np.array([len(shingles) - PADS])
            else:
                ((_, tokens, offsets),) = group
                shingles, counts = _hashed(tokens, offsets), np.diff(offsets)
            present = np.flatnonzero(counts)
            entries, starts = np.zeros(len(present), self.entry), offsets_from(counts + PADS)[present]
            entries["position"], entries["tokens"] = positions[rows][present], counts[present]
            entries["start"] = self.file.append(shingles) // 4 + starts
            self.sketch(entries, shingles, starts)
            yield entries

    def sketch(self, entries: np.ndarray, shingles: np.ndarray, starts: np.ndarray) -> None:
        """Fill in the fields that follow from the rows' own parts."""
        firsts, stops = own_spans(entries, starts)
        sums = np.empty(len(entries), np.uint64)
        fingerprints(shingles.data, firsts.data, stops.data, sums.data)
        entries["fingerprint"], entries["keys"] = sums, self._bands.keys(shingles, firsts, stops)
        for side in SIDES:
            hashes = side.hashes(shingles, side.edges(entries, starts), own_lengths(entries), KEY_TOKENS)
            entries[side.key] = grouping_keys(hashes, sums) * (hashes != 0)

    def read(self, starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An array that holds these spans of the file, and where each starts in it."""
        data, places = read_scattered(self.file, starts * 4, counts.astype(np.int64) * 4, self.buffers.gap_bytes)
        return data.view(np.uint32), places // 4

    def read_from(self, side: Side, edges: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An array that holds so many hashes inward from each edge, and where each edge is in it."""
        back = (counts - 1) * (side == ENDING)
        shingles, places = self.read(edges - back, counts)
        return shingles, places + back

    def read_rows(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.read(entries["start"], entries["tokens"] + PADS)

    def in_slices(self, entries: np.ndarray) -> Iterator[slice]:
        """Consecutive rows that can be held together."""
        return slices(offsets_from(entries["tokens"] + PADS), self.buffers.held_shingles, len(entries))


def read_scattered(
    file: SpillFile, offsets: np.ndarray, sizes: np.ndarray, gap_bytes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bytes that hold all these records, and the place of each. Repeats are read once, and neighbours in one call."""
    order = np.argsort(offsets)
    starts = offsets[order]
    stops = np.maximum.accumulate(starts + sizes[order])
    opens = np.append(True, starts[1:] > stops[:-1] + min(gap_bytes, SCATTERED_READS * gap_bytes // len(starts)))
    firsts, read = starts[opens], np.cumsum(opens) - 1
    bounds = offsets_from(stops[np.roll(opens, -1)] - firsts)
    data, places = np.empty(bounds[-1], np.uint8), np.empty(len(order), np.int64)
    if not read_ranges(file.descriptor, firsts.data, bounds.data, data.data):
        raise file.shortened()
    places[order] = starts + (bounds[:-1] - firsts)[read]
    return data, places


def _hashed(tokens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    shingles = np.empty(len(tokens) + PADS * (len(offsets) - 1), np.uint32)
    hash_shingles(tokens.data, offsets.data, shingles.data)
    return shingles


def _of_one_text(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Each part is hashed behind the end of the one before, so that no shingle is lost at a cut."""
    found, carried = [], np.zeros(PADS, np.uint64)
    for part in parts:
        tokens = np.append(carried, part)
        shingles, carried = _hashed(tokens, np.array([0, len(tokens)])), tokens[-PADS:]
        found.append(shingles[PADS:-PADS])
    return np.concatenate([*found, shingles[-PADS:]])
