"""How long a prefix of the order fits, where only encoding can tell?

Raw bytes are known for every prefix, so the search learns what they encode to: first from trials on slices spread over
a prefix, then from encoding one. It comes from below, so it never looks much beyond the answer, and its steps depend
only on the order and the encoding. That is why pruning, and so pipe or file, cannot change the result.
"""

from typing import NamedTuple

from reducer.budget.meter import Measurement, SizeMeter
from reducer.sampling.order import Order, Prefix

FULL = 0.98
_AIM = 0.99
_TRIAL_AIM = 0.993  # A trial's small, sparse parts compress a little worse than the output's.
_GIVE_UP_FILL = 1.25
# Each trial's share of the raw bytes guessed so far, and the most slices that it encodes.
_TRIALS = ((1.0, 4), (0.8, 24), (1.0, 48))


class Bracket(NamedTuple):
    low: Measurement | None  # A prefix that fits, and is full if one can be.
    high: Measurement | None  # The shortest that is known not to.


class Search:
    """Among the prefixes of `least` to `most` units. If `open_ended`, the true order goes on beyond `most`."""

    def __init__(
        self, order: Order, meter: SizeMeter, least: int, most: int, open_ended: bool, trial_bytes: int
    ) -> None:
        self._order, self._meter, self._least, self._trial_bytes = order, meter, least, trial_bytes
        self._top, self._open_ended, self._cap = order.prefix(most), open_ended, meter.limits.most_bytes or 0

    def run(self, full: float, last_scan: bool) -> Bracket | None:
        """None if it comes to the end of the candidates, and another scan can bring more."""
        out_of_reach = self._top if self._open_ended and not last_scan else None
        if (raw := self._first_guess(out_of_reach)) is None:
            return None
        low = high = earlier = None
        top, steps = self._top, 0
        budget = next((limit.cap for limit in self._meter.limits if limit.name == "budget"), float("inf"))
        while True:
            if high is None and not self._open_ended and top.bytes <= raw * 1.02:
                raw = top.bytes
            prefix = self._prefix_of(raw, low.prefix.units + 1 if low else 0, high.prefix.units - 1 if high else None)
            if prefix == out_of_reach:
                return None
            point = self._meter.measure(self._order, prefix, _GIVE_UP_FILL * budget)
            if point.fill <= 1:
                earlier, low = low and low._replace(files=[]), point
            else:
                high = point._replace(files=[])  # Its drafts give their disk back.
            del point
            if low and low.prefix == top:
                return Bracket(low, None)
            if high and high.prefix.units == (low.prefix.units + 1 if low else self._least):
                return Bracket(low, high)
            if low and low.fill >= full:
                # An input that fits is kept whole, so the whole is tried if it is near.
                near = top.bytes <= max(1.1 * low.prefix.bytes, self._trial_bytes / 2)
                if high or self._open_ended or not near:
                    return Bracket(low, high)
                raw = top.bytes
                continue
            steps += 1
            raw = self._next(low, high, earlier, bisect=steps > 4 and steps % 2 == 1)

    def _prefix_of(self, raw_bytes: float, fewest: int = 0, most: int | None = None) -> Prefix:
        units = max(self._order.longest("bytes", raw_bytes), fewest, self._least)
        return self._order.prefix(min(units, most or self._top.units))

    def _first_guess(self, out_of_reach: Prefix | None) -> float | None:
        raw, least = self._cap / 4, self._trial_bytes / 4
        for reach, slices in _TRIALS if raw > least else ():
            if (prefix := self._prefix_of(raw * reach)) == out_of_reach:
                return None
            if prefix.bytes < least or raw * 0.7 > self._top.bytes:
                break
            least = self._trial_bytes
            slices = int(min(slices, max(8, 8 * raw / self._trial_bytes / 6)))  # A sixth of the sample will do.
            guess, raw = raw, prefix.bytes * _TRIAL_AIM / self._meter.estimate(self._order, prefix, slices)
            # Denser samples can compress better. Look again only if that shows, and a second encoding would cost more.
            if reach < 1 and (abs(raw / guess - 1) < 0.03 or raw < 16 * self._trial_bytes):
                break
        return max(raw, min(self._cap, self._trial_bytes // 8))

    def _next(
        self, low: Measurement | None, high: Measurement | None, earlier: Measurement | None, bisect: bool
    ) -> float:
        if high:
            if bisect:
                return self._order.prefix(((low.prefix.units if low else 0) + high.prefix.units) // 2).bytes
            return _line_through(low, high)
        assert low
        in_proportion = low.prefix.bytes * _AIM / low.fill
        # A footer or a dictionary costs the same at any size, so proportion falls short. Two points show by how much.
        if earlier is None:
            return in_proportion
        reach = _line_through(earlier, low) if low.fill > earlier.fill else float("inf")
        return max(in_proportion, min(reach, 4 * low.prefix.bytes))


def _line_through(first: Measurement | None, second: Measurement) -> float:
    raw, fill = (first.prefix.bytes, first.fill) if first else (0, 0.0)
    return raw + (_AIM - fill) * ((second.prefix.bytes - raw) / (second.fill - fill))
