"""The one loop that goes back: scan and solve, and scan again with less pruning if the candidates ran out."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from reducer.budget.estimate import SizeEstimate, TrialEstimate
from reducer.budget.limits import Limits
from reducer.budget.meter import SizeMeter
from reducer.budget.pruning import PrunedScan, PruningPolicy, policies_for
from reducer.budget.search import FULL
from reducer.budget.solver import Solution, Solver, Unsolved
from reducer.formats.schema import OutputSchema
from reducer.reading.dataset import Dataset
from reducer.reading.passes import Runner
from reducer.runtime.tuning import Tuning
from reducer.sampling.scan import Scan
from reducer.sampling.scheme import Scheme
from reducer.sampling.shuffle import shuffled
from reducer.sampling.validation import validate
from reducer.writing.encoder import Encoder

Scanner = Callable[[Scheme, Limits, PruningPolicy, SizeEstimate], Scan]
SolverFactory = Callable[[SizeMeter, Tuning, bool, float], Solver]


def _estimate_of(job: Job) -> SizeEstimate:
    return TrialEstimate(job.limits, job.scheme.route.files[0].target, job.dataset)


def _meter_of(job: Job, scan: Scan, sample: int, shared: OutputSchema) -> SizeMeter:
    files = job.scheme.route.files
    encoders = [Encoder(file.target, scan.catalog.codecs_of(file.inputs), job.dataset, shared) for file in files]
    return SizeMeter(scan, scan.reservoirs[sample], job.limits, encoders)


class Job(NamedTuple):
    dataset: Dataset
    scheme: Scheme
    limits: Limits
    shuffle: bool = False
    full: float = FULL
    estimate: Callable[[Job], SizeEstimate] = _estimate_of
    meter: Callable[[Job, Scan, int, OutputSchema], SizeMeter] = _meter_of
    solver: SolverFactory = Solver


def fit(job: Job, scanner: Scanner | None = None) -> list[Solution]:
    """A solution for each of the route's samples. Without a `scanner`, the scans run on this machine."""
    scanner = scanner or partial(_scan_here, job.dataset)
    policies = policies_for(job.scheme, job.limits, job.dataset)
    for policy in policies:
        estimate = job.estimate(job)
        solutions = _solve(job, scanner(job.scheme, job.limits, policy, estimate), last_scan=policy == policies[-1])
        if solutions is not Unsolved.MORE_CANDIDATES:
            return solutions
    raise AssertionError("after the last scan the solver makes do")


def _scan_here(dataset: Dataset, scheme: Scheme, limits: Limits, policy: PruningPolicy, estimate: SizeEstimate) -> Scan:
    scan = partial(PrunedScan, scheme, limits, policy, estimate, dataset.resources.tuning, dataset.total_bytes)
    return Runner(dataset).run(lambda scratch: scan(scratch).plan(dataset))


def _solve(job: Job, scan: Scan, last_scan: bool) -> list[Solution] | Unsolved:
    tuning, route = job.dataset.resources.tuning, job.scheme.route
    validate(scan, job.dataset)
    for reservoir in scan.reservoirs if job.shuffle else ():
        reservoir.spool = shuffled(reservoir.spool, reservoir.admits, job.scheme.method.seed, tuning.shuffle_bytes)
    solutions: dict[int, Solution] = {}
    shared = OutputSchema()
    # The samples have one schema, so one is solved again if another needs a wider one.
    while stale := [
        at
        for at in range(route.samples)
        if at not in solutions or not solutions[at].measured.files[0].schema.same(shared)
    ]:
        meter = job.meter(job, scan, stale[0], shared)
        if isinstance(solution := job.solver(meter, tuning, last_scan, job.full).solve(), Unsolved):
            return solution
        solutions[stale[0]], shared = solution, solution.measured.files[0].schema
    return [solutions[at] for at in range(route.samples)]
