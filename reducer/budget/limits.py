"""Limits: each has a name, a cap and the cost of some rows. A sample is the longest prefix that meets them all."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from reducer.errors import opt
from reducer.sampling.order import Order, Prefix
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.scheme import Cost
from reducer.sampling.tags import Chooser
from reducer.writing.slices import Sample


class Sizes(NamedTuple):
    """What some rows take once they are encoded, and of each limit that has costs of its own."""

    bytes: float
    loaded_bytes: float
    costs: Mapping[str, float] = MappingProxyType({})


class Limit:
    """Its cost is either counted along the order, by `longest`, or known only by encoding, in `used`."""

    most_rows: int | None = None  # These three bound any sample, so that candidates can be pruned during the scan.
    most_share: float | None = None
    most_bytes: int | None = None
    doubtful_bytes = np.inf  # The raw bytes from which a unit may not fit alone.
    cost: Cost | None = None  # What it needs to know of each candidate.
    oversize = np.empty(0, np.uint64)  # The draws of the units that `longest` has found to be too large.

    def __init__(self, name: str, cap: float) -> None:
        self.name, self.cap = name, cap

    def settled(self, rows_in: int, overhead: int | None, reservoir: Reservoir) -> Limit:
        """The limit after the scan. `overhead` is what an output that copies its records takes beyond them."""
        return self

    def capacity(self, sample: Sample, bound: bool) -> float:
        """The raw bytes of rows like these that would reach the cap, if that takes no encoding to tell."""
        return np.inf

    def too_large(self, units: np.ndarray) -> np.ndarray:
        """Which units are known not to fit, even alone."""
        return np.zeros(len(units), bool)

    def arranged(self, order: Order) -> Order:
        """The order, if the shares of strata are shares of this limit."""
        return order

    def longest(self, order: Order, most: int) -> int | None:
        """The units in the longest prefix that fits, of the first `most`. None if more would fit too."""
        return None

    def used(self, sizes: Sizes) -> float | None:
        return None

    def cost_of(self, sample: Sample) -> float:
        """For a limit that has a `cost`, like the next."""
        return 0

    def by_stratum(self, order: Order, units: int, holds: Chooser | None = None) -> np.ndarray:
        raise NotImplementedError

    def needed(self, prefix: Prefix, sizes: Sizes) -> float:
        """The cap that these rows would take."""
        raise NotImplementedError

    def raised_to(self, cap: float) -> str:
        """The option, for a message."""
        return opt(self.name, math.ceil(cap))


class RowLimit(Limit):
    def __init__(self, name: str, cap: int) -> None:
        self.name, self.cap, self.most_rows = name, cap, cap

    def too_large(self, units: np.ndarray) -> np.ndarray:
        return units["rows"] > max(self.cap, 1)

    def longest(self, order: Order, most: int) -> int | None:
        units = order.longest("rows", self.cap)
        return units if units < most or (units == most and order.prefix(units).rows == self.cap) else None

    def needed(self, prefix: Prefix, sizes: Sizes) -> float:
        return prefix.rows


class ShareLimit(Limit):
    """A share of the rows as a count, which keeps the shares of strata."""

    def __init__(self, name: str, share: float) -> None:
        self.name, self.most_share = name, share

    def settled(self, rows_in: int, overhead: int | None, reservoir: Reservoir) -> Limit:
        assert self.most_share
        return RowLimit(self.name, int(self.most_share * rows_in + 0.5))


class ByteLimit(Limit):
    """The output's bytes, footer and compression included."""

    def __init__(self, name: str, cap: int) -> None:
        self.name, self.cap, self.most_bytes = name, cap, cap
        self.doubtful_bytes = cap / 16  # Keys, escapes and offsets can make a record several times its size.

    def settled(self, rows_in: int, overhead: int | None, reservoir: Reservoir) -> Limit:
        return self if overhead is None else CopiedByteLimit(self.name, self.cap, overhead)

    def used(self, sizes: Sizes) -> float:
        return sizes.bytes

    def needed(self, prefix: Prefix, sizes: Sizes) -> float:
        return self.used(sizes)


class CopiedByteLimit(ByteLimit):
    """An output that copies its records needs no encoding to be measured."""

    def __init__(self, name: str, cap: float, overhead: int) -> None:
        super().__init__(name, int(cap))
        self._room = cap - overhead

    def too_large(self, units: np.ndarray) -> np.ndarray:
        return units["bytes"] > self._room

    def longest(self, order: Order, most: int) -> int | None:
        return units if (units := order.longest("bytes", self._room)) < most else None


class LoadedLimit(ByteLimit):
    """The sample's size as an Arrow table."""

    def used(self, sizes: Sizes) -> float:
        return sizes.loaded_bytes


class Limits(list[Limit]):
    @property
    def costs(self) -> list[Limit]:
        return [limit for limit in self if limit.cost]

    @property
    def estimated(self) -> bool:
        """Whether only a trial can tell how many candidates are enough."""
        return bool(self.most_bytes or self.costs)

    @property
    def most_rows(self) -> int | None:
        return _least(limit.most_rows for limit in self)

    @property
    def most_bytes(self) -> int | None:
        return _least(limit.most_bytes for limit in self)

    @property
    def measures_loaded(self) -> bool:
        return any(isinstance(limit, LoadedLimit) for limit in self)

    def fills(self, sizes: Sizes) -> dict[str, float]:
        """The share taken of each limit that encoding shows."""
        return {limit.name: used / limit.cap for limit in self if (used := limit.used(sizes)) is not None}

    def fill(self, sizes: Sizes) -> float:
        return max(self.fills(sizes).values(), default=0)


def _least(caps: Iterable[int | None]) -> int | None:
    return min((cap for cap in caps if cap is not None), default=None)
