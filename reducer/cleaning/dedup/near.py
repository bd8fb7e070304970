"""Near-duplicates: MinHash bands propose pairs, and the Jaccard similarity of their shingle sets decides."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from reducer.cleaning.dedup.buckets import CROWD, NEAREST, Buckets
from reducer.cleaning.dedup.buffers import BUFFERS, MOST_THREADS, Buffers
from reducer.cleaning.dedup.jaccard import HEADER, ShingleSets
from reducer.cleaning.dedup.minhash import Bands
from reducer.cleaning.dedup.rows import MATCH, RowLog, SortedKeys
from reducer.cleaning.dedup.shingles import ShingleFile, own_spans
from reducer.cleaning.dedup.templates.cutting import Template
from reducer.cleaning.dedup.templates.peeling import Peeling
from reducer.cleaning.dedup.verdicts import LINK, RowSet, deciding_links, rows_of
from reducer.errors import DataError, opt
from reducer.runtime.sorting import regrouped, sorted_by
from reducer.runtime.spill import Scratch, SpillArray, SpillFile
from reducer.runtime.threads import threaded_map

MOST_ROUNDS = 8
MOST_ROWS = 2**32 - 1  # A pair of row numbers is one 64-bit word.


class NearIndex:
    """Keep each row that resembles no earlier row that stays.

    Memory grows by about a byte a row at most. Disk grows by four bytes a token and some hundreds a row.
    """

    def __init__(self, scratch: Scratch, similarity: float, buffers: Buffers = BUFFERS) -> None:
        self._scratch, self._similarity, self._buffers = scratch, similarity, buffers
        self._bands = Bands.for_similarity(similarity)
        self._store = ShingleFile(scratch, self._bands, buffers)
        self._rows = RowLog(scratch, self._store.entry, buffers)
        # Known once `matches` has run: those with the most rows, and the number of all.
        self.templates: list[Template] = []
        self.template_count = 0

    def add(self, values: pa.Array, positions: np.ndarray) -> None:
        """Take in texts at ascending positions, from any thread. A null or blank text duplicates nothing."""
        for entries in regrouped(self._store.add(values, positions), self._buffers.chunk_bytes):
            self._rows.append(entries)

    def absorb(self, other: NearIndex) -> None:
        """Copy in the rows of another index, whose files are then no longer needed. Not while `add` runs."""
        if other._similarity != self._similarity:
            raise ValueError("both indexes must be built for the same similarity")
        shift = self._store.file.size // 4
        for block in other._store.file.blocks():
            self._store.file.append(block)
        for batch in other._rows.batches():
            batch["start"] += shift
            self._rows.append(batch)

    def matches(self, threads: int = 1, gone: SpillArray | None = None) -> SpillArray:
        """Each row that goes, an earlier row that stays and their similarity, as `MATCH` entries by position.

        The rows in `gone`, an array of the same kind, count as absent.
        """
        if len(self._rows) > MOST_ROWS:
            raise DataError(
                f"The input has more than the {MOST_ROWS:,} rows that {opt('near_dedup')} can take.", "Split the input."
            )
        threads = min(threads, MOST_THREADS)
        peeling = Peeling(lambda: self._rows.in_order(gone), self._store, threads)
        self.templates, self.template_count = peeling.templates, peeling.count
        sets = ShingleSets(SpillFile(self._scratch), self._store, self._buffers)
        keys = self._keys(peeling.entries(), sets)
        buckets = Buckets(self._scratch, keys, self._bands.count + 1, len(self._rows), threads, self._buffers)
        found = SpillArray(self._scratch, MATCH)
        for links in self._search(buckets, sets, threads).chunks(self._buffers.checked_pairs * LINK.itemsize):
            later, earlier = map(sets.headers_of, rows_of(links["pair"]))
            entries = np.empty(len(links), MATCH)
            entries["position"], entries["matched"] = later["position"], earlier["position"]
            entries["similarity"], entries["opening"] = links["similarity"], earlier["opening"]
            found.append(entries)
        return found

    def _keys(self, rows: Iterator[np.ndarray], sets: ShingleSets) -> Iterator[np.ndarray]:
        """Number the rows by writing their headers in order, and yield their keys, which differ between contexts."""
        for entries in rows:
            headers, (starts, stops) = np.empty(len(entries), HEADER), own_spans(entries, entries["start"])
            headers["position"], headers["fingerprint"] = entries["position"], entries["fingerprint"]
            headers["start"], headers["size"], headers["opening"] = starts, stops - starts, entries["opening"]
            sets.headers.append(headers.view(np.uint8))
            # As one more band, the fingerprint brings copies together even when all their other buckets are crowded.
            yield np.column_stack([entries["fingerprint"], entries["keys"]]) + entries["context"][:, None]

    def _search(self, buckets: Buckets, sets: ShingleSets, threads: int) -> SpillArray:
        """The link that decides each dropped row.

        The first round pairs each row with the first of its buckets, which settles a flood of copies at one check
        each. Later rounds pair the rows that are left with one another. Every round decides afresh from all links
        so far, because a new link can drop a row that another was dropped for.
        """
        links, deciding = SpillArray(self._scratch, LINK), SpillArray(self._scratch, LINK)
        dropped = RowSet(len(self._rows))
        checked: list[SpillArray] = []
        for round_number in range(MOST_ROUNDS):
            pairs = buckets.pairs(dropped, CROWD, NEAREST) if round_number else buckets.pairs(dropped, 0, 0)
            known = len(links)
            checked.append(self._unchecked(pairs, checked))
            work = checked[-1].chunks(self._buffers.checked_pairs * 8)
            for similar in threaded_map(lambda some: sets.links(some, self._similarity), work, threads):
                links.append(similar)
            if len(links) > known:
                dropped, deciding = RowSet(len(self._rows)), SpillArray(self._scratch, LINK)
                for chunk in deciding_links(
                    sorted_by("pair", links.chunks(), self._scratch, self._buffers.chunk_bytes), dropped
                ):
                    deciding.append(chunk)
            elif round_number:
                break
        return deciding

    def _unchecked(self, pairs: Iterator[np.ndarray], checked: list[SpillArray]) -> SpillArray:
        fresh = SpillArray(self._scratch, np.uint64)
        earlier_rounds = [SortedKeys(done.chunks(1 << 18)) for done in checked]
        for chunk in pairs:
            for earlier in earlier_rounds:
                chunk = chunk[earlier.lacks(chunk)]
            fresh.append(chunk)
        return fresh
