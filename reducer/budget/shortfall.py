"""Saying why nothing fits, and why what does fit falls short of the size."""

from collections.abc import Callable

import numpy as np

from reducer.budget.fairness import heavy_needs, raised
from reducer.budget.limits import Sizes
from reducer.budget.meter import Measurement, SizeMeter
from reducer.budget.search import FULL
from reducer.errors import SizeError, opt
from reducer.quantities import readable_size
from reducer.sampling.order import Order, Prefix
from reducer.sampling.strata import PINNED


def needs(problem: str, meter: SizeMeter, sizes: Sizes) -> SizeError:
    own = {limit.name: limit.needed(Prefix(0, 0, 0), sizes) for limit in meter.limits}
    options = raised(meter, own, *heavy_needs(meter))
    in_bytes = any(limit.most_bytes and own[limit.name] > limit.cap for limit in meter.limits)
    return SizeError(f"{problem}.", f"Pass {options or 'a larger size'} or more{' (in bytes)' * in_bytes}.")


def _needs_rows(problem: str, meter: SizeMeter, rows: int) -> SizeError:
    heavy = meter.scan.heavy.largest(int(meter.scan.strata.rows.sum()))
    return SizeError(f"{problem}.", f"Pass {opt('rows', max([rows, *(unit.rows for _, unit in heavy)]))} or more.")


def too_small(meter: SizeMeter, order: Order) -> SizeError:
    """An error that gives a size that would do."""
    if meter.quotas.floors.any():
        return _floors_do_not_fit(meter)
    problem, row_cap = f"Not even one {meter.scan.scheme.method.unit} fits", meter.limits.most_rows
    if len(order):
        return needs(problem, meter, meter.alone(order.unit(0)))
    if not len(order.passed_over):
        return needs(problem, meter, Sizes(meter.scan.oversize.size + (meter.overhead or 0), 0))
    smallest = order.passed_over[np.argmin(order.passed_over["bytes" if meter.limits.estimated else "rows"])]
    if row_cap and smallest["rows"] > row_cap:
        return _needs_rows(f"{problem} in {row_cap:,} rows", meter, int(smallest["rows"]))
    return needs(problem, meter, meter.alone(smallest))


def _floors_do_not_fit(meter: SizeMeter) -> SizeError:
    order = Order(meter.reservoir, meter.quotas, lambda units: np.zeros(len(units), bool))
    prefix, allocation, row_cap = order.prefix(order.required), meter.scan.scheme.allocation, meter.limits.most_rows
    given = [opt("keep_ids")] * (PINNED in meter.scan.strata.ids) + [opt("keep_all")] * bool(allocation.whole)
    given += [f"the floors of {opt('min_per_stratum', allocation.floor)}"] * bool(allocation.floor)
    problem = f"What must be kept ({' and '.join(given)}) takes {prefix.rows:,} rows"
    if row_cap is not None and prefix.rows > row_cap:
        return _needs_rows(f"{problem}, and the size allows {row_cap:,}", meter, prefix.rows)
    return needs(f"{problem}, which do not fit", meter, meter.measure(order, prefix).sizes)


def notes_on(meter: SizeMeter, order: Order, measured: Measurement, place_of: Callable[[int], str]) -> list[str]:
    prefix, noun, oversize, notes = measured.prefix, meter.scan.scheme.method.unit, meter.scan.oversize, []

    def where(unit: np.void) -> str:
        all_tags = meter.reservoir.spool.tags()
        lines = next(tags["line"][found] for tags in all_tags if (found := tags["draw"] == unit["draw"]).any())
        return place_of(int(lines.min()))

    following = order.unit(prefix.units) if prefix.units < len(order) else None
    passed = order.passed_over
    if following is not None and len(meter.quotas.shares) == 1:
        passed = passed[passed["draw"] < following["draw"]]
    if count := len(passed) + oversize.rows:
        example = where(passed[0]) if len(passed) else place_of(oversize.line)
        notes.append(
            f"Passed over {count:,} {noun}{'s' * (count > 1)} larger than the whole size, such as at {example}."
        )
    fills = [limit.needed(prefix, measured.sizes) / limit.cap for limit in meter.limits if limit.cap]
    if fills and max(fills) < FULL:
        if following is not None:
            rows = f"{following['rows']:,} rows, " if noun != "row" else ""
            notes.append(
                f"The next {noun} in the order is too large to fit ({rows}{readable_size(following['bytes'])} raw, at "
                f"{where(following)}). Taking smaller ones instead would favour them."
            )
        elif not order.complete:
            notes.append(
                "The candidates kept from the pipe ran out before the output was full. Read a file to fill it."
            )
    return notes
