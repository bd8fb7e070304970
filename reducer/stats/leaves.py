"""One column's values in one batch, and what is measured on them. The answers are the same in any format."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import matches, numpy_of, pc
from reducer.errors import RecordError
from reducer.formats.arrow.types import items_of
from reducer.formats.column import Column, ObjectColumn
from reducer.formats.times import iso_microseconds, microseconds_of
from reducer.kernels.summaries import NUMBER_LIKE, TIME_LIKE
from reducer.stats.hashing import LEAST_VECTOR_ITEMS, is_long_vector, number_hashes, text_hashes, vector_hashes
from reducer.stats.texts import MeasuredTexts

LONGEST_LABEL = 200
_NUMBER = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,3})?$"


class Leaf:
    """The values that are not null, and the `rows` of the batch that hold them.

    A measure is a float for each value, with NaN where it does not apply, or None if it applies to none.
    """

    nan_rows: np.ndarray | None = None  # NaN counts as null here, and as a value where whole rows are compared.

    def __init__(self, type: str, values: Any, rows: np.ndarray) -> None:
        self.type, self.values, self.rows = type, values, rows

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        return None

    @cached_property
    def times(self) -> np.ndarray | None:
        """Microseconds since 1970."""
        return None

    @cached_property
    def lengths(self) -> np.ndarray | None:
        return None

    @cached_property
    def hashes(self) -> np.ndarray:
        """Equal when `Column.identity` is: the one rule for when two values are the same."""
        return TextLeaf("text", self.column().identity(), self.rows).hashes

    def take(self, which: np.ndarray) -> Leaf:
        values = [self.values[at] for at in which] if isinstance(self.values, list) else self.values.take(which)
        return type(self)(self.type, values, self.rows[which])

    def column(self) -> Column:
        return ObjectColumn(self.values) if isinstance(self.values, list) else Column(self.values)

    def labels(self, which: np.ndarray) -> list[str]:
        labels = self.take(which).column().identity().to_pylist()
        return [label if len(label) <= LONGEST_LABEL else label[:LONGEST_LABEL] + "..." for label in labels]


class ObjectLeaf(Leaf):
    """Objects whose fields are leaves of their own."""


class NumberLeaf(Leaf):
    @cached_property
    def numbers(self) -> np.ndarray:
        return numpy_of(self.values).astype(np.float64)

    @cached_property
    def hashes(self) -> np.ndarray:
        return number_hashes(self.values, self.numbers)


class TimeLeaf(Leaf):
    @cached_property
    def times(self) -> np.ndarray:
        return microseconds_of(Column(self.values)).astype(np.float64)


class TextLeaf(Leaf):
    """Text that spells a number or an ISO time is measured as that too, since a conversion may have typed it."""

    @cached_property
    def measured(self) -> MeasuredTexts:
        return MeasuredTexts(self.values)

    def _like(self, kind: int, count: int) -> tuple[np.ndarray | slice, pa.Array]:
        if count == len(self):
            return slice(None), self.values
        return (which := np.flatnonzero(self.measured.kinds == kind)), self.values.take(which)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        if not self.measured.numbers:
            return None
        (which, texts), found = self._like(NUMBER_LIKE, self.measured.numbers), np.full(len(self), np.nan)
        found[which] = numpy_of(pc.if_else(matches(texts, _NUMBER), texts, "nan").cast(pa.float64()))
        return found

    @cached_property
    def times(self) -> np.ndarray | None:
        if not self.measured.times:
            return None
        (which, texts), found = self._like(TIME_LIKE, self.measured.times), np.full(len(self), np.nan)
        instants, parsed = iso_microseconds(texts)
        found[which] = instants if parsed.all() else np.where(parsed, instants, np.nan)
        return found

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.measured.lengths

    @cached_property
    def hashes(self) -> np.ndarray:
        return text_hashes(self.values, self.measured.hashes, self.numbers)


class BinaryLeaf(Leaf):
    @cached_property
    def lengths(self) -> np.ndarray:
        return numpy_of(pc.binary_length(self.values)).astype(np.float64)


class NestedLeaf(Leaf):
    """Lists and what else has no parts by name. A vector's length is its items, and any other's is that of its text."""

    scalars: Leaf | None = None  # Those of its values that are not nested.

    @cached_property
    def lengths(self) -> np.ndarray | None:
        if self.type == "vector":
            sizes = list(map(len, self.values)) if isinstance(self.values, list) else items_of(self.values)[1]
            return np.array(sizes, np.float64)
        try:
            return self.column().lengths()
        except RecordError:  # It holds bytes that are no text.
            return None

    @cached_property
    def hashes(self) -> np.ndarray:
        if isinstance(self.values, list):
            long = np.fromiter(map(is_long_vector, self.values), bool, len(self))
        else:
            long = (
                items_of(self.values)[1] >= LEAST_VECTOR_ITEMS if self.type == "vector" else np.zeros(len(self), bool)
            )
        hashes = np.empty(len(self), np.uint64)
        if long.any():
            vectors = self.values if long.all() else self.take(np.flatnonzero(long)).values
            if isinstance(vectors, list):
                vectors = pa.array([np.array(vector, np.float64) for vector in vectors], pa.list_(pa.float64()))
            hashes[long] = vector_hashes(vectors)
        if not long.all():
            others = self.take(np.flatnonzero(~long)) if long.any() else self
            hashes[~long] = Leaf(self.type, others.values, others.rows).hashes
        return hashes
