"""The columns and types that an output needs, which only its rows can show."""

from collections.abc import Iterable, Mapping
from functools import cached_property, reduce

import pyarrow as pa

from reducer.formats.arrow.types import leaves, unify_schemas
from reducer.formats.codec import InferredType

_MANY_COLUMNS = 32


class OutputSchema:
    """What was inferred of each input format whose types matter, and the columns of an output that has a header."""

    def __init__(
        self, inferred: Mapping[type[InferredType], InferredType] | None = None, header: Iterable[str] = ()
    ) -> None:
        self.inferred, self.header = inferred or {}, list(dict.fromkeys(header))

    def __bool__(self) -> bool:
        return bool(self.inferred or self.header)

    def __or__(self, other: OutputSchema) -> OutputSchema:
        inferred = dict(self.inferred)
        for kind, found in other.inferred.items():
            inferred[kind] = inferred[kind] | found if kind in inferred else found
        return OutputSchema(inferred, [*self.header, *other.header])

    def same(self, other: OutputSchema) -> bool:
        """Whether both give the same output."""
        if (list(self.inferred), self.header, self.categories) != (
            list(other.inferred),
            other.header,
            other.categories,
        ):
            return False
        alike = all(schema.equals(other.by_format[kind]) for kind, schema in self.by_format.items())
        return alike and self.values_a_row == other.values_a_row

    @property
    def values_a_row(self) -> int | None:
        return next(iter(self.inferred.values())).values_a_row if len(self.inferred) == 1 else None

    def notes(self) -> list[str]:
        return [note for each in self.inferred.values() for note in each.notes()]

    @cached_property
    def categories(self) -> dict[str, list[str | bytes]]:
        return {name: values for each in self.inferred.values() for name, values in each.categories.items()}

    @cached_property
    def by_format(self) -> dict[type[InferredType], pa.Schema]:
        if len(self.inferred) == 1:
            return {kind: each.schema for kind, each in self.inferred.items()}
        fields = (field for each in self.inferred.values() if each.declares_types for field in each.schema)
        declared = {field.name: field.type for field in fields if field.type != pa.null()}
        return {kind: each.schema_beside(declared) for kind, each in self.inferred.items()}

    @cached_property
    def arrow(self) -> pa.Schema:
        return reduce(unify_schemas, self.by_format.values()) if self.inferred else pa.schema([])

    @cached_property
    def leaves(self) -> list[tuple[str, pa.DataType]]:
        """The innermost columns of every format."""
        fields = (field for each in self.inferred.values() for field in each.schema)
        return [leaf for field in fields for leaf in leaves(field.name, field.type)]

    @property
    def width(self) -> int:
        return len(self.leaves) + len(self.header)

    @property
    def wide(self) -> bool:
        return self.width > _MANY_COLUMNS
