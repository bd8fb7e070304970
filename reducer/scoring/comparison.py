"""The rule that compares a run with a reference."""

import math
from typing import NamedTuple

from reducer.scoring.means import Interval, Mean
from reducer.scoring.result import Comparison
from reducer.stats.margins import rows_for_margin

VERDICTS = ("fail", "inconclusive", "pass")  # The worst first.


class Difference(NamedTuple):
    """A run's mean less a reference's."""

    value: float
    interval: Interval | None
    variance_a_row: float  # With as many rows in each run.
    least_rows: int
    base_mean: float
    base_rows: int

    @classmethod
    def between(cls, run: Mean, base: Mean) -> Difference:
        """Of independent runs, by Newcombe's method, which keeps the lean of each run's interval."""
        value, interval = run.mean - base.mean, None
        if run.interval and base.interval:
            below = math.hypot(run.mean - run.interval[0], base.interval[1] - base.mean)
            above = math.hypot(run.interval[1] - run.mean, base.mean - base.interval[0])
            interval = value - below, value + above
        variance = sum((each.planning_variance or 0) * each.rows for each in (run, base))
        return cls(value, interval, variance, min(run.rows, base.rows), base.mean, base.rows)


def compared(difference: Difference, within: float, beyond: float) -> Comparison:
    """Pass if the difference is `within` and its interval rules out `beyond`; fail the other way round.

    Asking the whole interval to lie within 1 point would never pass against 5,000 rows, whose own margin is wider.
    """
    gap, needed = round(abs(difference.value), 12), None
    verdict, reason = "inconclusive", "the rows cannot give an interval"
    if difference.interval:
        low, high = difference.interval
        if gap <= round(within, 12):
            room, is_settled = beyond - gap, max(-low, high) <= beyond
            settled = "pass", "the difference is small, and its interval rules out a failing one"
        elif gap > round(beyond, 12):
            room, is_settled = gap - within, max(low, -high) >= within
            settled = "fail", "the difference is large, and its interval rules out a passing one"
        else:
            room = max(min(gap - within, beyond - gap), (beyond - within) / 4)
            is_settled = high - low <= 2 * room
            settled = verdict, "the difference lies between the two limits, where more rows are unlikely to move it"
        verdict, reason = settled if is_settled else (verdict, "the interval is too wide to settle it")
        if not is_settled and room > 0:
            needed = max(rows_for_margin(difference.variance_a_row, room), difference.least_rows + 1)
    return Comparison(
        verdict=verdict,
        reason=reason,
        base_mean=difference.base_mean,
        base_rows=difference.base_rows,
        difference=difference.value,
        interval=difference.interval,
        pass_within=within,
        fail_beyond=beyond,
        rows_needed=needed,
    )
