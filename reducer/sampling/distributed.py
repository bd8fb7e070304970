"""The sampling pass on a cluster. Workers send tags first; only the records that may be chosen follow."""

from collections.abc import Iterator
from functools import partial
from itertools import tee
from typing import NamedTuple

import numpy as np

from reducer.formats.codec import Codec
from reducer.reading.batch import NUMBER_BITS
from reducer.reading.engine import Engine, fetch_rows, fill
from reducer.runtime.scratch import Ledger, Scratch, Tape
from reducer.sampling.pool import Caution, Foresight, Pool
from reducer.sampling.scan import Judged, Rules, Scan, Tally
from reducer.sampling.spool import CHUNK_BYTES, Chooser, Rows, Spool
from reducer.sampling.strata import Label

_FETCH_BYTES = 24 << 20


class _PoolReport(NamedTuple):
    offered: np.ndarray
    offered_bytes: int
    thresholds: np.ndarray
    candidates: list[Rows]


class _Report(NamedTuple):
    tally: Tally
    labels: list[Label]
    rows: np.ndarray
    pools: list[_PoolReport]
    rejects: Tape | None
    key_uses: Ledger | None


class _TagScan(Scan):
    """A scan without records, on a worker or on the driver, that starts from rates already known to be enough."""

    def __init__(
        self, rules: Rules, caution: Caution, capacity: float, rates: list[np.ndarray], scratch: Scratch
    ) -> None:
        super().__init__(rules, Foresight(caution, partial(_constant, capacity), lambda: None), False, scratch)
        for pool, known in zip(self.pools, rates, strict=False):
            pool.gate.lower(known)

    def result(self) -> _Report:
        reports = []
        for pool in self.pools:
            pool.gate.grow()
            candidates = [rows for rows, _ in pool.spool.drain(pool.gate.admits, 8 * CHUNK_BYTES)]
            reports.append(_PoolReport(pool.gate.offered, pool.offered_bytes, pool.gate.thresholds, candidates))
        return _Report(self.tally, list(self.strata.ids), self.strata.rows, reports, self.rejects, self.key_uses)

    def absorb(self, result: _Report) -> None:
        self.tally.rows_read += result.tally.rows_read
        self.tally.dropped += result.tally.dropped
        self.tally.note_oversize(result.tally.oversize_rows, result.tally.smallest_oversize)
        ids = self.strata.ids_of(result.labels)
        self.strata.rows[ids] += result.rows
        for pool, report in zip(self.pools, result.pools, strict=True):
            pool.gate.offer(ids, report.offered)
            pool.gate.thresholds[ids] = np.minimum(pool.gate.thresholds[ids], report.thresholds)
            pool.offered_bytes += report.offered_bytes
            for rows in report.candidates:
                tags = rows.tags.copy()
                tags["stratum"] = ids[tags["stratum"]]
                pool.add(rows._replace(tags=tags[pool.gate.admits(tags)]), (int(tags["place"][0]) >> NUMBER_BITS, 0))
        if self.rejects and result.rejects:
            for block in result.rejects.blocks():
                self.rejects.append(block)
        if self.key_uses is not None and result.key_uses is not None:
            for chunk in result.key_uses.chunks():
                self.key_uses.append(chunk)


class _Pilot(Scan):
    """Reads on the driver until it has a first measure of how many raw bytes fill the output."""

    stage = "Measuring"

    def add(self, judged: Judged) -> None:
        super().add(judged)
        self.finished = any(pool.capacity for pool in self.pools) or self.tally.rows_read > 10**6


def _constant(capacity: float, spool: Spool, choose: Chooser, bound: bool) -> float:
    return capacity


def distributed_scan(rules: Rules, foresight: Foresight, engine: Engine) -> Scan:
    """Workers have no encoder, so they go by the driver's measure. If it proves too low, the next try allows far more."""
    plan, dataset = rules.plan, engine.dataset
    capacity, rates = np.inf, []
    if (plan.budget or plan.loaded_budget) and foresight.caution != Caution.KEEP_ALL:
        pilot = _Pilot(rules, foresight, True, dataset.scratch)
        measured = max(fill(pilot, dataset).pools, key=lambda pool: pool.capacity or 0)
        capacity = (measured.capacity or np.inf) * (1 if foresight.caution == Caution.GUESS else 8)
        rates = [measured.gate.rates] * plan.fold_count if foresight.caution == Caution.GUESS else []
    make = partial(_TagScan, rules, foresight.caution, capacity)
    shares_files = bool(plan.rejects or plan.deduplicates or (plan.key and plan.stratify))
    scan = engine.run(
        partial(make, rates), shares_files, lambda so_far: partial(make, [pool.gate.rates for pool in so_far.pools])
    )
    for pool in scan.pools:
        if foresight.caution != Caution.KEEP_ALL:
            pool.review()
        pool.spool = _fetched(pool, engine)
    return scan


def _fetched(pool: Pool, engine: Engine) -> Spool:
    spool, sources = Spool(pool.spool.scratch), engine.dataset.sources
    asked, pieces = tee(_pieces(pool))
    tasks = ((sources[ordinal], (tags["place"] % (1 << NUMBER_BITS)).astype(np.int64)) for ordinal, _, tags in asked)
    for (ordinal, codec, tags), payload in zip(pieces, engine.map(fetch_rows, tasks), strict=True):
        for rows in Rows(tags, codec, payload).in_pieces(CHUNK_BYTES):
            spool.add(rows, (ordinal, 0))
    return spool


def _pieces(pool: Pool) -> Iterator[tuple[int, Codec, np.ndarray]]:
    for rows, (ordinal, _) in pool.spool.drain(pool.gate.admits, 8 * _FETCH_BYTES):
        for piece in rows.in_pieces(_FETCH_BYTES):
            yield ordinal, rows.codec, piece.tags
