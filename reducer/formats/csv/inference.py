"""The types of a CSV input's columns, which only its cells can show."""

import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.errors import some, truncate
from reducer.formats.arrow.types import is_text, plain
from reducer.formats.codec import InferredType
from reducer.formats.csv.cell_types import GROUPED, INTEGER, type_of

_MOST_NOTES = 3
# Decimal commas, grouped thousands, currencies, percentages and spaces.
_OTHER_SPELLING = re.compile(
    r"\s*[-+−(]?[$€£¥]?\s?(?:\d+|\d{1,3}([,. '\xa0\u202f])\d{3}(?:\1\d{3})*)(?:[.,]\d+)?\s?[$€£%)]?\s*"
)


class NonNumbers(NamedTuple):
    """A column's cells that are neither numbers nor empty. If there are none, `first` is a number like 1.250."""

    cells: int
    first: bytes  # Its start, if it is long.
    same: bool  # Whether all equal the first.
    figures: bool  # Whether all have digits and no letter.

    def __or__(self, other: NonNumbers) -> NonNumbers:
        if not (self.cells and other.cells):
            return other if other.cells else self
        same = self.same and other.same and self.first == other.first
        return NonNumbers(self.cells + other.cells, self.first, same, self.figures and other.figures)

    def note(self, kinds: int, numbers: int) -> str | None:
        """What to say, if these are few or one spelling in what is otherwise a column of this many numbers."""
        first = self.first.decode(errors="replace")
        if kinds == GROUPED:
            return f"is written as decimals, though the point in {truncate(first)} could also group thousands"
        if kinds == GROUPED | INTEGER:
            return f"is written as text, because the point in {truncate(first)} may be decimal or group thousands"
        respelled = self.figures and not first.isdigit() and _OTHER_SPELLING.fullmatch(first)
        if self.cells and (respelled or numbers > self.cells or (self.same and numbers)):
            return f"is written as text, because the cell {truncate(first)} is not plainly a number"
        return None


class InferredCsv(InferredType):
    """For each column, the kinds of cell seen. How many are numbers, and what the others are, only sway the notes."""

    declares_types = False

    def __init__(
        self, names: tuple[str, ...], kinds: np.ndarray, numbers: np.ndarray, others: Mapping[str, NonNumbers]
    ) -> None:
        self._names, self._kinds, self._numbers, self._others = names, kinds.astype(np.uint8), numbers, others

    def __or__(self, other: InferredCsv) -> InferredCsv:
        others = dict(self._others)
        for name, more in other._others.items():
            others[name] = others[name] | more if name in others else more
        if self._names == other._names:
            return InferredCsv(self._names, self._kinds | other._kinds, self._numbers + other._numbers, others)
        places = {name: at for at, name in enumerate(dict.fromkeys(self._names + other._names))}
        kinds, numbers = np.zeros((2, len(places)), np.int64)
        for side in (self, other):
            own = np.array([places[name] for name in side._names], np.intp)
            kinds[own] |= side._kinds
            numbers[own] += side._numbers
        return InferredCsv(tuple(places), kinds, numbers, others)

    @cached_property
    def schema(self) -> pa.Schema:
        return _schema(self._names, self._kinds.tobytes())

    def schema_beside(self, declared: Mapping[str, pa.DataType]) -> pa.Schema:
        fields = zip(self.schema, self._kinds.tolist(), strict=True)
        return pa.schema(_giving_way(field, kinds, declared.get(field.name)) for field, kinds in fields)

    def notes(self) -> list[str]:
        columns = zip(self._names, self._kinds.tolist(), self._numbers.tolist(), strict=True)
        found = {name: self._others[name].note(kinds, count) for name, kinds, count in columns if name in self._others}
        names = [name for name, note in found.items() if note]
        notes = [f"Column {truncate(name)} {found[name]}." for name in names[:_MOST_NOTES]]
        return notes + [f"There are such cells in {some(names[_MOST_NOTES:])} too."] * (len(names) > _MOST_NOTES)


@lru_cache(maxsize=8)
def _schema(names: tuple[str, ...], kinds: bytes) -> pa.Schema:
    """Every slice of a table asks for the same one, which with thousands of columns takes milliseconds to make."""
    return pa.schema(zip(names, map(type_of, kinds), strict=True))


def _giving_way(field: pa.Field, kinds: int, other: pa.DataType | None) -> pa.Field:
    if other is None:
        return field
    if is_text(plain(other.value_type if pa.types.is_dictionary(other) else other)):
        return field.with_type(pa.string())
    return field if kinds else field.with_type(pa.null())
