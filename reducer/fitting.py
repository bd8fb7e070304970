"""Fitting one output: choose the prefix of a pool's order that meets every size, and write it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from reducer.errors import SizeError
from reducer.plan import Plan
from reducer.quantities import readable_size
from reducer.reading.batch import NUMBER_BITS, place
from reducer.reading.dataset import Dataset
from reducer.sampling.order import Order, Prefix, Selection
from reducer.sampling.pool import MOST_PASSED_OVER, Pool
from reducer.sampling.sample import Sample
from reducer.sampling.scan import Scan
from reducer.sampling.solver import FULL, Search, Shortfall
from reducer.sampling.spool import Chooser, Spool
from reducer.sink.encoder import Encoded, Encoder, PartChooser, middle_part, spread_parts
from reducer.storage.outputs import Output, naming


class Fit(NamedTuple):
    rows: np.ndarray  # Of each stratum.
    weights: np.ndarray  # NaN for a stratum without rows.
    encoded: Encoded
    bound_by: str | None
    notes: list[str]


def fills(plan: Plan, encoded: Encoded) -> dict[str, float]:
    caps = {"budget": (plan.budget, encoded.bytes), "loaded_budget": (plan.loaded_budget, encoded.loaded_bytes)}
    return {name: size / cap for name, (cap, size) in caps.items() if cap}


def capacity_of(plan: Plan, encoder: Encoder, spool: Spool, choose: Chooser, bound: bool) -> float:
    """Raw bytes of such rows that fill the output. Neighbours may compress better, so a bound tries those too."""
    if encoder.overhead() is not None and plan.budget:
        return plan.budget
    sample = Sample(spool, choose, np.ones(1 << 17))
    trials: list[PartChooser] = (
        [partial(spread_parts, most=24), middle_part] if bound else [partial(spread_parts, most=4)]
    )
    results = [encoder.encode(sample, parts) for parts in trials]
    return max(result.raw_bytes / max(*fills(plan, result).values(), 1e-30) for result in results)


def _row_cap(scan: Scan) -> tuple[int | None, str | None]:
    """The most rows, and the option that says so. With strata, a fraction is a count, which keeps their shares."""
    plan = scan.plan
    caps = [(plan.rows, "rows")] if plan.rows else []
    if plan.fraction and plan.stratify:
        caps.append((int(plan.fraction * scan.strata.rows.sum() + 0.5), "fraction"))
    return min(caps) if caps else (None, None)


class Fitter:
    """`may_retry`: the input can be read again, so running out of candidates raises Shortfall."""

    def __init__(
        self, scan: Scan, pool: Pool, encoder: Encoder, output: Output, dataset: Dataset, may_retry: bool
    ) -> None:
        self._scan, self._plan, self._pool = scan, scan.plan, pool
        self._encoder, self._output, self._dataset, self._may_retry = encoder, output, dataset, may_retry
        self._quotas, self._overhead = scan.strata.quotas(), encoder.overhead()
        self._passed: list[int] = []
        self._written: tuple[Prefix, Encoded] | None = None
        self.cap_bytes = min(filter(None, (self._plan.budget, self._plan.loaded_budget)), default=0)
        self._row_cap, self._row_option = _row_cap(scan)

    def fit(self) -> Fit:
        while True:
            self._order, self._written = Order(self._pool, self._quotas, self._too_large), None
            prefix, bound_by, blocker = self._search()
            if blocker is None or len(self._passed) >= MOST_PASSED_OVER or not self._is_oversize(blocker):
                break
            self._passed.append(int(blocker["draw"]))
        if prefix is None or (self._plan.min_per_stratum and self._misses_floors(prefix)):
            raise self._too_small()
        if self._written is None or self._written[0] != prefix:
            self._write(prefix, np.inf)
        assert self._written
        selection, encoded = self._order.selection(prefix.units), self._written[1]
        if max(fills(self._plan, encoded).values(), default=0) > 1:
            raise self._needs("Not even the header or footer fits", encoded)
        return Fit(
            selection.rows,
            self._weights(selection),
            encoded,
            bound_by,
            self._notes(prefix, selection, encoded, bound_by),
        )

    def _too_large(self, units: np.ndarray) -> np.ndarray:
        passed = (
            np.isin(units["draw"], np.array(self._passed, np.uint64)) if self._passed else np.zeros(len(units), bool)
        )
        if self._row_cap and self._plan.unit != "row":
            passed |= units["rows"] > self._row_cap
        if self._overhead is not None and self.cap_bytes:
            passed |= units["bytes"] > self.cap_bytes - self._overhead
        return passed & np.isfinite(self._quotas.floors[units["stratum"]]) if passed.any() else passed

    def _search(self) -> tuple[Prefix | None, str | None, np.void | None]:
        """The prefix, or None if none will do; the option that bound it; and a unit that may be too large by itself."""
        order, plan = self._order, self._plan
        most = len(order) if self._row_cap is None else order.longest("rows", self._row_cap)
        more = not order.complete or self._scan.finished
        open_ended = more and most == len(order) and order.prefix(most).rows != self._row_cap
        if self._may_retry and (not order.has_required or (open_ended and not (self.cap_bytes and most))):
            raise Shortfall
        bound_by = self._row_option if most < len(order) or order.prefix(most).rows == self._row_cap else None
        bound_by = bound_by or next((name for name in ("fraction", "every") if name in plan.given), None)
        if most < order.required:
            return None, None, None
        if not most:
            nothing_fits = len(order.passed_over) or self._scan.tally.oversize_rows
            return None if nothing_fits else order.prefix(0), bound_by, None
        if not self.cap_bytes:
            return order.prefix(most), bound_by, None
        if self._overhead is not None:
            units = min(order.longest("bytes", self.cap_bytes - self._overhead), most)
            if units == most and open_ended and self._may_retry:
                raise Shortfall
            return (
                order.prefix(units) if units >= order.required else None,
                "budget" if units < most else bound_by,
                None,
            )
        low, high = Search(order, self, max(order.required, 1), most, open_ended, self._may_retry).run()
        if low is None:
            assert high
            passable = (
                chunk[np.isfinite(self._quotas.floors[chunk["stratum"]])] for chunk in order.units(0, high.prefix.units)
            )
            largest = [chunk[np.argmax(chunk["bytes"])] for chunk in passable if len(chunk)]
            hopeless = not self._passed and self._is_oversize(self._smallest(most))
            return None, None, None if hopeless else max(largest, key=lambda unit: unit["bytes"], default=None)
        if low.prefix.units == most and not open_ended:
            return low.prefix, bound_by, None
        assert self._written
        tightest = fills(plan, self._written[1])
        blocker = next(order.units(low.prefix.units, most))[0] if low.fill < FULL and low.prefix.units < most else None
        return low.prefix, max(tightest, key=tightest.__getitem__), blocker

    def estimate(self, prefix: Prefix, slices: int) -> float:
        trial = self._encoder.encode(self._sample(prefix), partial(spread_parts, most=slices))
        return max(fills(self._plan, trial).values()) * prefix.bytes / trial.raw_bytes

    def measure(self, prefix: Prefix) -> float:
        return max(fills(self._plan, self._write(prefix, 1.25 * (self._plan.budget or np.inf))).values())

    def _write(self, prefix: Prefix, give_up_at: float) -> Encoded:
        with naming(self._output.shown):
            encoded = self._encoder.encode(self._sample(prefix), file=self._output.file, give_up_at=give_up_at)
        self._written = prefix, encoded
        return encoded

    def _sample(self, prefix: Prefix) -> Sample:
        selection = self._order.selection(prefix.units)
        return Sample(self._pool.spool, selection.holds, self._weights(selection))

    def _weights(self, selection: Selection) -> np.ndarray:
        """Rows in for each row kept. A stratum due less than one row gets it only by chance, so it counts for more."""
        if self._plan.head:
            return np.ones(len(selection.rows))
        due = selection.position * self._quotas.shares
        by_chance = bool(self._plan.stratify) & (self._quotas.floors == 0) & (due > 0) & (due < 1)
        by_chance &= selection.rows.sum() < self._scan.strata.rows.sum()
        kept = np.where(selection.rows > 0, selection.rows * np.where(by_chance, due, 1), np.nan)
        return self._scan.strata.rows / kept

    def _alone(self, unit: np.void) -> Encoded:
        draw, rows = unit["draw"], self._scan.strata.rows
        return self._encoder.encode(Sample(self._pool.spool, lambda tags: tags["draw"] == draw, rows / unit["rows"]))

    def _is_oversize(self, unit: np.void) -> bool:
        return max(fills(self._plan, self._alone(unit)).values()) > 1

    def _smallest(self, most: int) -> np.void:
        chunks = self._order.units(0, min(most, max(self._order.longest("bytes", 4 << 20), 1)))
        return min((chunk[np.argmin(chunk["bytes"])] for chunk in chunks), key=lambda unit: unit["bytes"])

    def _misses_floors(self, prefix: Prefix) -> bool:
        """A floor can be missed only where its stratum's units were passed over."""
        owed = np.minimum(self._quotas.floors, self._pool.gate.offered)
        return bool((self._order.selection(prefix.units).rows < owed).any())

    def _floors_do_not_fit(self) -> SizeError:
        plan = self._plan
        self._order = Order(self._pool, self._quotas, lambda units: np.zeros(len(units), bool))
        prefix = self._order.prefix(self._order.required)
        given = [flag for flag, on in (("--keep-ids", plan.keep_ids), ("--keep-all", plan.keep_all)) if on]
        given += [f"the floors of --min-per-stratum {plan.min_per_stratum}"] * bool(plan.min_per_stratum)
        problem = f"What must be kept ({' and '.join(given)}) takes {prefix.rows:,} rows"
        if self._row_cap is not None and prefix.rows > self._row_cap:
            return SizeError(f"{problem}, and the size allows {self._row_cap:,}. Pass --rows {prefix.rows} or more.")
        return self._needs(f"{problem}, which do not fit", self._encoder.encode(self._sample(prefix)))

    def _too_small(self) -> SizeError:
        order, unit = self._order, self._plan.unit
        if self._quotas.floors.any():
            return self._floors_do_not_fit()
        problem = f"Not even one {unit} fits"
        if len(order):
            return self._needs(problem, self._alone(next(order.units(0, 1))[0]))
        if not len(order.passed_over):
            assert self._scan.tally.smallest_oversize
            return self._needs(problem, self._of_size(self._scan.tally.smallest_oversize[0]))
        smallest = order.passed_over[np.argmin(order.passed_over["bytes" if self.cap_bytes else "rows"])]
        if self._row_cap and smallest["rows"] > self._row_cap:
            return SizeError(f"{problem} in {self._row_cap:,} rows. Pass --rows {smallest['rows']} or more.")
        return self._needs(problem, self._alone(smallest))

    def _of_size(self, raw_bytes: int) -> Encoded:
        return Encoded(raw_bytes + (self._overhead or 0), 0, raw_bytes, self._encoder.base, None)

    def _needs(self, problem: str, encoded: Encoded) -> SizeError:
        sizes = {"budget": encoded.bytes, "loaded_budget": encoded.loaded_bytes}
        over = [
            f"--{name.replace('_', '-')} {sizes[name]:.0f}"
            for name, fill in fills(self._plan, encoded).items()
            if fill > 1
        ]
        return SizeError(f"{problem}. Pass {' '.join(over) or 'a larger size'} or more (in bytes).")

    def _where(self, draw: int) -> str:
        tags = next(tags[found] for tags in self._pool.spool.tags() if (found := tags["draw"] == draw).any())
        return self._line(int(tags["line"].min()))

    def _line(self, code: int) -> str:
        ordinal, line = divmod(code, 1 << NUMBER_BITS)
        return place(self._dataset.sources[ordinal].input.name, next(iter(self._dataset.codecs)), line)

    def _notes(self, prefix: Prefix, selection: Selection, encoded: Encoded, bound_by: str | None) -> list[str]:
        order, unit, tally, notes = self._order, self._plan.unit, self._scan.tally, []
        fill = max(fills(self._plan, encoded).values(), default=1)
        following = next(order.units(prefix.units, prefix.units + 1))[0] if prefix.units < len(order) else None
        passed = order.passed_over
        if following is not None and len(self._quotas.shares) == 1:
            passed = passed[passed["draw"] < following["draw"]]
        if count := len(passed) + tally.oversize_rows:
            where = (
                self._where(passed["draw"][0]) if len(passed) else self._line((tally.smallest_oversize or (0, 0))[1])
            )
            notes.append(
                f"Passed over {count:,} {unit}{'s' * (count > 1)} larger than the whole size, such as at {where}."
            )
        short_of_rows = bound_by == self._row_option and self._row_cap and prefix.rows < FULL * self._row_cap
        if following is not None and ((bound_by in ("budget", "loaded_budget") and fill < FULL) or short_of_rows):
            rows = f"{following['rows']:,} rows, " if unit != "row" else ""
            notes.append(
                f"The next {unit} in the order is too large to fit ({rows}{readable_size(following['bytes'])}, at "
                f"{self._where(following['draw'])}). Taking smaller ones instead would favour them."
            )
        elif following is None and not order.complete and fill < FULL and prefix.rows != self._row_cap:
            notes.append(
                "The candidates kept from the pipe ran out before the output was full. Read from a file to fill it."
            )
        return notes
