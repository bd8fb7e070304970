"""The one rule for widening a schema over JSON values, and for choosing the Arrow type that holds them exactly."""

from collections.abc import Mapping
from functools import cached_property

import pyarrow as pa

from reducer.errors import DataError
from reducer.formats.codec import MOST_COLUMNS, InferredType
from reducer.kernels.json_scan import KINDS

BOOLEAN, STRING, FLOAT, LIST, OBJECT, INTEGER, NEGATIVE, BEYOND_FLOAT, BEYOND_INT64, INEXACT, NULL = KINDS

MOST_NESTED_KEYS = 256
MOST_TYPED_LEVELS = 16


class InferredJson(InferredType):
    """What was seen at one place in the records. `widest` is the most keys in any one object there."""

    def __init__(
        self,
        kinds: int = 0,
        item: InferredJson | None = None,
        fields: Mapping[str, InferredJson] | None = None,
        widest: int = 0,
    ) -> None:
        self.kinds, self.item, self.fields, self.widest = kinds, item, fields or {}, widest

    def __or__(self, other: InferredJson) -> InferredJson:
        """Gives `self` if that covers `other`, so that a wide schema is not built again for every slice."""
        kinds = self.kinds | other.kinds
        if kinds == LIST:
            item = (self.item or InferredJson()) | (other.item or InferredJson())
            return self if item is self.item else InferredJson(LIST, item)
        if kinds != OBJECT:
            return self if kinds == self.kinds else InferredJson(kinds)
        widened = {}
        for key, inferred in other.fields.items():
            known = self.fields.get(key)
            if (both := known | inferred if known else inferred) is not known:
                widened[key] = both.bounded()
        if kinds == self.kinds and not widened and other.widest <= self.widest:
            return self
        return InferredJson(OBJECT, None, {**self.fields, **widened}, max(self.widest, other.widest))

    def bounded(self) -> InferredJson:
        """Forget the keys of a nested object that has too many, so that an inferred type stays small."""
        if len(self.fields) > MOST_NESTED_KEYS:
            return InferredJson(INEXACT)
        return InferredJson(LIST, self.item.bounded()) if self.item else self

    @property
    def values_a_row(self) -> int | None:
        most = 1 << self.widest.bit_length()  # Rounded up, so that a slightly fuller record changes nothing.
        return most if len(self.fields) > 32 * most else None

    @cached_property
    def type(self) -> pa.DataType:
        kinds = self.kinds
        if kinds == LIST and self.item:
            return pa.list_(pa.field("element", self.item.type))
        if kinds == OBJECT:
            free_form = len(self.fields) > min(max(32, 4 * self.widest), MOST_NESTED_KEYS)
            if self.fields and not free_form:
                return pa.struct([(key, inferred.type) for key, inferred in self.fields.items()])
        elif not kinds & ~(INTEGER | NEGATIVE | BEYOND_FLOAT):
            return pa.int64() if kinds else pa.null()
        elif not kinds & ~(INTEGER | BEYOND_FLOAT | BEYOND_INT64):
            return pa.uint64()
        elif not kinds & ~(FLOAT | INTEGER | NEGATIVE):
            return pa.float64()
        return {STRING: pa.string(), BOOLEAN: pa.bool_()}.get(kinds) or pa.json_()

    @cached_property
    def schema(self) -> pa.Schema:
        if len(self.fields) > MOST_COLUMNS:
            raise DataError(
                f"The records have more than {MOST_COLUMNS:,} different top-level keys, too many for columns.",
                "Write JSONL instead.",
            )
        return pa.schema([(key, inferred.type) for key, inferred in self.fields.items()])


def integer_kinds(lowest: int, highest: int) -> int:
    return (
        INTEGER
        | NEGATIVE * (lowest < 0)
        | BEYOND_FLOAT * (max(highest, -lowest) > 2**53)
        | BEYOND_INT64 * (highest >= 2**63)
        | INEXACT * (highest >= 2**64 or lowest < -(2**63))
    )
