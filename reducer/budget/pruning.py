"""Pruning candidates during the scan, so that what is spilled follows the output's size and not the input's.

Pruning only ever saves disk. The order knows where the candidates run out, and the solver says so if it gets there.
"""

from enum import Enum

import numpy as np

from reducer.budget.estimate import SizeEstimate
from reducer.budget.limits import Limits
from reducer.reading.dataset import Dataset
from reducer.reading.passes import LONG_STEP
from reducer.runtime.spill import Scratch
from reducer.runtime.tuning import Tuning
from reducer.sampling.reservoir import Histogram, Reservoir, rates_holding
from reducer.sampling.scan import Drawn, Scan
from reducer.sampling.scheme import Scheme
from reducer.sampling.tags import TAG
from reducer.storage.inputs import FileInput

MOST_PASSED_OVER = 256  # Units that only encoding shows to be too large. Each costs a search.
MARGIN = 1.3  # Candidates kept for each that is needed.
_WASTE = 2.6  # Spooled for each byte of live candidates, before the spool is compacted.
_GUESS_MARGIN = 1.2
_FILTERED_GUESS_MARGIN = 2.2  # In ordered data, a filter may pass far more of the first rows than of the rest.


class PruningPolicy(Enum):
    GUESS = "prune at once, as far as the first rows and the input's size suggest"
    PROOF = "prune only while the candidates left are measured to fill the output"
    KEEP_ALL = "never prune"


def policies_for(scheme: Scheme, limits: Limits, dataset: Dataset) -> list[PruningPolicy]:
    """For each scan that may be needed. A pipe has one, so it is never pruned on a guess."""
    if dataset.replayable:
        guessable = limits.estimated and not scheme.method.stops_early
        return list(PruningPolicy)[0 if guessable else 1 :]
    # The slack for a stratum counts on rows being drawn one by one.
    return [PruningPolicy.KEEP_ALL if scheme.method.column and scheme.stratifier.axes else PruningPolicy.PROOF]


def _rows_wanted(most_rows: int) -> float:
    """A little more than asked: strata fill by rank and not by draw, and oversize units are passed over."""
    return most_rows * 1.02 + MOST_PASSED_OVER + 50


class PrunedScan(Scan):
    """Reviews each reservoir whenever it has grown by half. `total_bytes` is the inputs' size, if it is known."""

    def __init__(
        self,
        scheme: Scheme,
        limits: Limits,
        policy: PruningPolicy,
        estimate: SizeEstimate,
        tuning: Tuning,
        total_bytes: int | None,
        scratch: Scratch,
        with_records: bool = True,
    ) -> None:
        super().__init__(scheme, with_records, scratch)
        self._limits, self.policy, self._estimate, self._tuning = limits, policy, estimate, tuning
        if not (scheme.method.stops_early or scheme.cleaning.tokenises):
            self.block_scale = 2 if scheme.costs else LONG_STEP
        self._total_bytes = total_bytes if policy == PruningPolicy.GUESS else None
        self.capacities: dict[Reservoir, float] = {}  # As last estimated.
        # The spool's bytes and chunks at which to look again.
        self._due = dict.fromkeys(self.reservoirs, (float(tuning.review_bytes), 20_000))
        shares = [limit.most_share for limit in limits if limit.most_share]
        if shares and not scheme.allocation.shares and policy != PruningPolicy.KEEP_ALL:
            for reservoir in self.reservoirs:
                reservoir.lower(min(shares) * scheme.route.samples)

    def plan(self, dataset: Dataset) -> PrunedScan:
        """Where footers give the number of rows, a row limit gives its threshold before a page is read."""
        scheme, most = self.scheme, self._limits.most_rows
        plain = scheme.method.draws_rows_apart and not (scheme.method.in_order or scheme.cleaning.columns)
        drops = scheme.cleaning.filters or scheme.chance or scheme.allocation.shares
        if most and plain and not drops and self.policy != PruningPolicy.KEEP_ALL and (rows := dataset.declared_rows()):
            wanted = _rows_wanted(most)
            for reservoir in self.reservoirs:
                reservoir.lower((wanted + 8 * wanted**0.5) * scheme.route.samples / rows)
        return self

    def merge(self, mapped: Drawn) -> None:
        super().merge(mapped)
        self.prune()
        if self.scheme.method.stops_early and len(self.strata):
            reservoir, spare = self.reservoirs[0], MOST_PASSED_OVER if self._limits.estimated else 0
            self.finished = reservoir.pruned or reservoir.offered.sum() >= (self._limits.most_rows or np.inf) + spare

    def prune(self, now: bool = False) -> None:
        for reservoir, (most_bytes, most_chunks) in self._due.items() if self.policy != PruningPolicy.KEEP_ALL else ():
            crowded = len(reservoir.spool.chunks) > most_chunks
            if now or crowded or reservoir.spool.bytes >= most_bytes:
                self._review(reservoir, crowded)

    def _review(self, reservoir: Reservoir, crowded: bool) -> None:
        spool, limits, histogram = reservoir.spool, self._limits, reservoir.histogram()
        rates = np.ones(len(histogram.rows))
        if limits.most_rows:
            rates = rates_holding(histogram.rows, _rows_wanted(limits.most_rows))
        reservoir.lower(np.maximum(rates, rates_holding(histogram.bytes, self._reach_bytes)))
        pause, left = 0.0, isinstance(spool.chunks[-1].source, FileInput) if spool.chunks else False
        # A trial holds a long record several times over, beside the scan's blocks. Left in its file, it takes no disk.
        long = histogram.bytes.sum() > 2 * self._tuning.block_bytes * histogram.rows.sum() and left
        guessed = self.policy == PruningPolicy.GUESS and reservoir in self.capacities
        # After a guess, another trial is worth its time only where it can save real disk.
        large = (spool.disk_bytes if guessed else spool.bytes) > (limits.most_bytes or 0) / 2
        if limits.estimated and not long and (large or (rates.max() == 1 and not (guessed and left))):
            pause = self._lower_for_bytes(reservoir, histogram)
        live, most_chunks = reservoir.histogram(), self._due[reservoir][1]
        live_bytes = live.bytes.sum() + live.rows.sum() * TAG.itemsize
        wasteful = spool.bytes > _WASTE * live_bytes + self._tuning.slack_bytes and spool.disk_bytes > live_bytes / 8
        if crowded or wasteful:
            spool.compact(reservoir.admits)
            most_chunks = 2 * len(spool.chunks) + 20_000
        due = max(1.5 * live_bytes, pause * live_bytes / max(live.bytes.sum(), 1), self._tuning.review_bytes)
        self._due[reservoir] = spool.bytes + due - live_bytes, most_chunks

    @property
    def _reach_bytes(self) -> float:
        """The raw bytes that the solver may look at, whatever the answer."""
        # Any key or window may yet grow too large and be passed over, and a pipe has no second try.
        spare = 12 if self.scheme.method.column and self.policy == PruningPolicy.PROOF else 1
        return max(spare * self._tuning.reach_bytes, (self._limits.most_bytes or 0) / 3)

    def _lower_for_bytes(self, reservoir: Reservoir, histogram: Histogram) -> float:
        """Returns the raw bytes of candidates at which it is worth looking again."""
        first = reservoir not in self.capacities
        capacity = self.capacities[reservoir] = self._estimate.capacity(reservoir, self.catalog.codecs, not first)
        enough = max(capacity * MARGIN, self._reach_bytes)
        if not first:
            reservoir.lower(rates_holding(histogram.bytes, enough))
        elif self._total_bytes and self.stored_bytes and len(reservoir.rates) == 1:
            margin = _FILTERED_GUESS_MARGIN if self.scheme.cleaning.filters else _GUESS_MARGIN
            wanted = max(capacity, self._reach_bytes) * margin
            rate = max(wanted / reservoir.offered_bytes, self._tuning.guessed_rows / reservoir.offered.sum())
            reservoir.lower(rate * self.stored_bytes / (self._total_bytes * self.scheme.share_read))
        return enough * (1.02 if self.scheme.method.stops_early else 1.5)
