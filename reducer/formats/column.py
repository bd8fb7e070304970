"""One column of a batch, read by value: the same answers whichever format or spelling the values came in."""

from collections.abc import Collection
from functools import cached_property
from itertools import compress
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, mask_of, matches, numpy_of, offsets_of, pc
from reducer.errors import RecordError, truncate
from reducer.formats import spelling
from reducer.formats.arrow.text import as_text
from reducer.formats.arrow.types import is_text
from reducer.formats.csv import cell_types
from reducer.formats.spelling import identity_of as identity_of
from reducer.kernels import values as walk

_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"


class Column:
    """Typed Arrow values. Every method gives one entry a row, and a RecordError's index is a row."""

    def __init__(self, values: pa.Array) -> None:
        self.values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values

    def __len__(self) -> int:
        return len(self.values)

    def filter(self, keep: np.ndarray) -> Column:
        return type(self)(self.values.filter(keep))

    @property
    def nested(self) -> bool:
        """Whether values can be lists or objects, or are of several types."""
        kind = self.values.type
        return isinstance(kind, pa.JsonType) or pa.types.is_nested(getattr(kind, "storage_type", kind))

    @property
    def structured(self) -> bool:
        """Whether `values` are Arrow lists or structs. Other nested values are walked as `objects`."""
        return pa.types.is_struct(self.values.type) or spelling.is_sequence(self.values.type)

    def objects(self) -> list[Any]:
        """The values as JSON would hold them."""
        return spelling.objects_of(self.values)

    def identity(self) -> pa.Array:
        """Strings that are equal when the values are: 17, 17.0 and "17" all give `17`. Null stays null."""
        if self.structured:
            return spelling.canonical_json(self.values)
        if self.nested:
            return spelling.object_identities(self.objects())
        kind = self.values.type
        if pa.types.is_floating(kind):
            return spelling.float_identities(self.values)
        if pa.types.is_decimal(kind):
            return spelling.decimal_identities(self.values)
        if pa.types.is_timestamp(kind):
            return pc.replace_substring_regex(as_text(self.values), r"(?:\.0+|(\.\d*[1-9])0*)(Z?)$", r"\1\2")
        return as_text(self.values, lenient=True)

    def fingerprints(self) -> pa.Array:
        """`identity`, but quick on bytes such as images, for callers that only compare."""
        values = spelling.digested(self.values)
        return (self if values is self.values else Column(values)).identity()

    def text(self, without_roles: Collection[str] = ()) -> pa.Array:
        """What a person would read. Chat messages and lists give their strings, one a line.

        `without_roles` are left out: their turns in a list, and an object's keys of those names.
        """
        if without_roles and self.nested:
            roles = frozenset(map(str.lower, without_roles))
            if self.structured and (kept := spelling.without_roles(self.values, roles)) is not None:
                return spelling.readable_text(kept)
            return spelling.object_texts(walk.without_roles(self.objects(), roles))
        if self.structured:
            return spelling.readable_text(self.values)
        return spelling.object_texts(self.objects()) if self.nested else self.identity()

    def texts(self, strings_only: bool = False) -> tuple[pa.Array, np.ndarray]:
        """Each text on its own, at any depth and without chat roles, and the row of each. They are in no set order.

        Numbers, booleans and times count as they are spelled, unless `strings_only`. Bytes never do.
        """
        return spelling.each_text(self.values, strings_only)

    def lengths(self) -> np.ndarray:
        """Characters of `text`, as floats, with NaN for null."""
        texts = self.text()
        if len(texts) and not texts.null_count and bytes_of(texts).max(initial=0) < 128:
            return np.diff(offsets_of(texts)).astype(np.float64)
        return numpy_of(pc.utf8_length(texts)).astype(np.float64)

    def numbers(self) -> np.ndarray:
        """Floats, with NaN for null or blank. Text that is no number is an error."""
        if not self.nested and (pa.types.is_integer(kind := self.values.type) or pa.types.is_floating(kind)):
            return numpy_of(self.values).astype(np.float64)
        texts = pc.utf8_trim_whitespace(self.identity())
        present = mask_of(pc.not_equal(texts, ""))
        wrong = present & ~matches(texts, _NUMBER)
        if wrong.any():
            row = int(np.argmax(wrong))
            raise RecordError(row, f"{truncate(texts[row].as_py())} is not a number.")
        return numpy_of(pc.if_else(present, texts, pa.scalar(None, pa.string())).cast(pa.float64()))

    def present(self) -> np.ndarray:
        """Which values are not null, NaN, white space, or an empty list or object."""
        if self.structured and spelling.is_sequence(self.values.type):
            return mask_of(pc.greater(pc.list_value_length(self.values), 0))
        if self.structured and not any(isinstance(field.type, pa.JsonType) for field in self.values.type):
            fields = [mask_of(field.is_valid()) for field in self.values.flatten()]
            return np.logical_or.reduce([np.zeros(len(self), bool), *fields])
        if self.nested:
            return np.array(walk.present(self.objects()), bool)
        if is_text(self.values.type):
            return mask_of(pc.greater(pc.binary_length(self.values), 0)) & ~mask_of(pc.utf8_is_space(self.values))
        return ~numpy_of(self.values.is_null(nan_is_null=True))


class CellColumn(Column):
    """CSV cells. An empty cell is null, and one that is plainly a number or a boolean counts by its value."""

    def __init__(self, cells: pa.Array) -> None:
        super().__init__(cell_types.nulled(cells))

    def identity(self) -> pa.Array:
        kinds = cell_types.cell_kinds(self.values)
        floats = spelling.replaced(self.values, kinds == cell_types.FLOAT, self.values, spelling.float_identities)
        return spelling.replaced(floats, kinds == cell_types.BOOLEAN, self.values, pc.ascii_lower)

    def text(self, without_roles: Collection[str] = ()) -> pa.Array:
        return self.values

    def texts(self, strings_only: bool = False) -> tuple[pa.Array, np.ndarray]:
        texts, rows = super().texts()
        if strings_only and (typed := cell_types.cell_kinds(texts) != cell_types.TEXT).any():
            return texts.filter(~typed), rows[~typed]
        return texts, rows


class ObjectColumn(Column):
    """Parsed JSON values. If all are scalars of one type they become an Arrow array, once that is asked for."""

    def __init__(self, objects: list[Any]) -> None:
        self._objects = objects

    def __len__(self) -> int:
        return len(self._objects)

    def filter(self, keep: np.ndarray) -> Column:
        return ObjectColumn(list(compress(self._objects, keep.tolist())))

    def lengths(self) -> np.ndarray:
        if self._types == {str}:  # Python knows them already.
            return np.fromiter(map(len, self._objects), np.float64, len(self))
        return super().lengths()

    def fingerprints(self) -> pa.Array:
        return self.identity()

    def texts(self, strings_only: bool = False) -> tuple[pa.Array, np.ndarray]:
        return spelling.each_object_text(self._objects, strings_only)

    def present(self) -> np.ndarray:
        return np.array(walk.present(self._objects), bool)

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self._objects))

    @cached_property
    def _scalars(self) -> pa.Array | None:
        types = self._types - {NoneType} or {str}
        kind = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}.get(types.pop())
        try:
            return None if types or kind is None else pa.array(self._objects, kind)
        except OverflowError:
            return None

    @cached_property
    def values(self) -> pa.Array:
        """For nested or mixed values, their identities."""
        return self.identity() if self._scalars is None else self._scalars

    @property
    def nested(self) -> bool:
        return self._scalars is None

    @property
    def structured(self) -> bool:
        return False

    def objects(self) -> list[Any]:
        return self._objects
