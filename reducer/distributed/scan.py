"""The sampling pass on a cluster. Workers send tags first; only the records that may be chosen follow."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reducer.budget.estimate import SizeEstimate
from reducer.budget.limits import Limits
from reducer.budget.pruning import MARGIN, PrunedScan, PruningPolicy
from reducer.distributed.cluster import Cluster
from reducer.distributed.fetch import fetch
from reducer.distributed.results import SpilledResult
from reducer.formats.batch import NUMBER_BITS
from reducer.reading.passes import read_into
from reducer.runtime.spill import Scratch, SpillArray, SpillFile
from reducer.runtime.tuning import Tuning
from reducer.sampling.heavy import Unit
from reducer.sampling.rows import Rows
from reducer.sampling.scan import Drawn, Oversize, Scan
from reducer.sampling.scheme import Scheme
from reducer.sampling.strata import Label

_PILOT_BYTES = 64 << 20
_PRESUMED_RATIO = 4  # Raw bytes for each byte of output, where the pilot met nothing to measure.
_TOLERATED_EXCESS = (1 + MARGIN) / 2  # Over the capacity that the workers were told.


class _ReservoirReport(NamedTuple):
    offered: np.ndarray
    offered_bytes: int
    thresholds: np.ndarray
    candidates: SpilledResult[Rows]


class _ScanReport(NamedTuple):
    dropped: Counter[str]
    counts: Counter[tuple[str, Any]]
    oversize: Oversize
    labels: list[Label]
    rows: np.ndarray
    reservoirs: list[_ReservoirReport]
    rejects: SpillFile | None
    key_uses: SpillArray | None
    heavy: dict[int, Unit]
    observed: Any


class _TagScan(PrunedScan):
    """A scan without records, on a worker or on the driver, that starts from rates already known to be enough."""

    def __init__(
        self,
        scheme: Scheme,
        limits: Limits,
        policy: PruningPolicy,
        capacity: float,
        tuning: Tuning,
        rates: list[np.ndarray],
        scratch: Scratch,
    ) -> None:
        super().__init__(scheme, limits, policy, SizeEstimate(capacity), tuning, None, scratch, with_records=False)
        self._scratch = scratch
        for reservoir, known in zip(self.reservoirs, rates, strict=False):
            reservoir.lower(known)

    def result(self) -> _ScanReport:
        self.prune(now=True)
        reports = []
        for each in self.reservoirs:
            each.grow()
            candidates = SpilledResult((rows for rows, _ in each.spool.drain(each.admits)), self._scratch)
            reports.append(_ReservoirReport(each.offered, each.offered_bytes, each.thresholds, candidates))
        labels = list(self.strata.ids)
        return _ScanReport(
            self.dropped,
            self.counts,
            self.oversize,
            labels,
            self.strata.rows,
            reports,
            self.rejects,
            self.key_uses,
            self.heavy.units,
            self.observed,
        )

    def merge_result(self, result: _ScanReport) -> None:
        self.dropped += result.dropped
        self.counts.update(result.counts)
        self.oversize |= result.oversize
        self.observe(result.observed)
        self.heavy.merge(result.heavy)
        ids = self.strata.ids_of(result.labels)
        self.strata.rows[ids] += result.rows
        for reservoir, report in zip(self.reservoirs, result.reservoirs, strict=True):
            reservoir.count(ids, report.offered, report.offered_bytes)
            reservoir.thresholds[ids] = np.minimum(reservoir.thresholds[ids], report.thresholds)
            for rows in report.candidates:
                tags = rows.tags.copy()
                tags["stratum"] = ids[tags["stratum"]]
                partition = int(tags["place"][0]) >> NUMBER_BITS, 0
                reservoir.spool.add(rows._replace(tags=tags[reservoir.admits(tags)]), partition)
                self.prune()
        if self.rejects and result.rejects:
            for block in result.rejects.blocks():
                self.rejects.append(block)
        if self.key_uses is not None and result.key_uses is not None:
            for chunk in result.key_uses.chunks():
                self.key_uses.append(chunk)


class _Pilot(PrunedScan):
    """Reads on the driver until it has a first measure of how many raw bytes fill the output."""

    stage = "Measuring"

    def merge(self, mapped: Drawn) -> None:
        super().merge(mapped)
        self.finished = bool(self.capacities) or self.stored_bytes > _PILOT_BYTES


def scan_on(cluster: Cluster, scheme: Scheme, limits: Limits, policy: PruningPolicy, estimate: SizeEstimate) -> Scan:
    dataset = cluster.dataset
    tuning = dataset.resources.tuning

    def gathered(capacity: float, rates: list[np.ndarray]) -> Scan:
        make = partial(_TagScan, scheme, limits, policy, capacity, tuning)
        scan = cluster.run(
            partial(make, rates), lambda so_far: partial(make, [each.rates for each in so_far.reservoirs])
        )
        scan.prune(now=True)
        fetch(scan, cluster)
        return scan

    if not limits.estimated or policy == PruningPolicy.KEEP_ALL:
        return gathered(np.inf, [])
    pilot = read_into(_Pilot(scheme, limits, policy, estimate, tuning, dataset.total_bytes, dataset.scratch), dataset)
    first = max(pilot.reservoirs, key=lambda each: pilot.capacities.get(each, 0))  # noqa: F821
    capacity = (
        pilot.capacities.get(first)
        or _measured(pilot, estimate)
        or _PRESUMED_RATIO * (limits.most_bytes or _PILOT_BYTES)
    )
    rates = [first.rates] * scheme.route.samples
    del pilot, first
    if policy == PruningPolicy.GUESS:
        return gathered(capacity, rates)
    # The first rows have misled once. The next step would send the driver the whole input, so this one must hold.
    while True:
        capacity *= 2
        scan = gathered(capacity, [])
        measured = _measured(scan, estimate)
        if measured <= capacity * _TOLERATED_EXCESS or not any(each.pruned for each in scan.reservoirs):
            return scan
        capacity = measured
        del scan


def _measured(scan: Scan, estimate: SizeEstimate) -> float:
    filled = (each for each in scan.reservoirs if any(each.admits(tags).any() for tags in each.spool.tags()))
    return max((estimate.capacity(each, scan.catalog.codecs, True) for each in filled), default=0)
