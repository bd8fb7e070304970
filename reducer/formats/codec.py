"""What every format provides. A *payload* is a RecordBatch of records as they were read.

For a text format it has one binary column of raw records, each with its line end. A record is parsed only when one of
the methods here is asked to.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, offsets_of
from reducer.errors import RecordError, opt
from reducer.formats.column import Column

MOST_COLUMNS = 10_000
SKIP_HINT = f"Pass {opt('on_error', 'skip')} to drop such records."
TOO_DEEP = "the record is nested too deeply. The limit is 256 levels."
RAW = pa.schema([("record", pa.binary())])

Path = tuple[str, ...]


class InferredType:
    """The columns and kinds of value seen in some records. `a | b` covers both, and `a | a` is `a`."""

    declares_types = True  # If not, its columns give way to those of other formats.

    def __or__(self, other: Any) -> Self:
        raise NotImplementedError

    @cached_property
    def schema(self) -> pa.Schema:
        raise NotImplementedError

    @cached_property
    def categories(self) -> dict[str, list[str | bytes]]:
        """The values that occur in each ordered dictionary that has any."""
        return {}

    @property
    def values_a_row(self) -> int | None:
        """The most columns that a row has, if that is a small share of them. Then `Decoded` has `sparse_arrays`."""
        return None

    def notes(self) -> list[str]:
        """What the summary should say of these types."""
        return []

    def schema_beside(self, declared: Mapping[str, pa.DataType]) -> pa.Schema:
        """The schema in an output where other formats give these columns these types."""
        return self.schema


class Decoded(Protocol):
    """Records parsed in full."""

    @property
    def inferred(self) -> InferredType: ...

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        """Typed columns, given the schema of an inferred type that covers these records."""

    def cells(self) -> dict[str, pa.Array]:
        """Each column as the text of CSV cells."""


class Projection(NamedTuple):
    """Rewrites payloads to other columns. What `apply` gives are payloads of `codec`."""

    codec: Codec
    apply: Callable[[pa.RecordBatch], pa.RecordBatch]


class Codec:
    """Reads the payloads of one kind of input. Codecs that compare equal have payloads that can be concatenated."""

    inferred: type[InferredType]  # What `decode` finds.
    counted_in = "line"  # How a message says where a record stands.
    schema: pa.Schema = RAW  # Of the payload.
    fixed_columns = True  # The header or schema lists every column.

    def sizes(self, payload: pa.RecordBatch) -> np.ndarray:
        """Bytes a record."""
        return np.diff(offsets_of(payload.column(0)))

    def content_sizes(self, payload: pa.RecordBatch, rows: np.ndarray | None = None) -> np.ndarray:
        """`sizes`, perhaps of some rows, whatever the line ends. Where not written, those must not sway the solver."""
        offsets = offsets_of(records := payload.column(0))
        starts, stops = (offsets[:-1], offsets[1:]) if rows is None else (offsets.take(rows), offsets[1:].take(rows))
        return stops - starts - (bytes_of(records).take(stops - (offsets[0] + 2)) == 13)

    def written_as(self, named: str | None) -> str | None:
        """The format for an output whose name shows this one."""
        return named

    def declared_type(self) -> InferredType | None:
        """What the header or schema says, before any record is seen."""
        return None

    def as_json(self, payload: pa.RecordBatch) -> pa.Array:
        """Each record as a JSON object, for a person to read."""
        raise NotImplementedError

    def paths(self, payload: pa.RecordBatch) -> list[Path]:
        """The columns, nested ones too, as far as these records show them."""
        raise NotImplementedError

    def project(self, payload: pa.RecordBatch, paths: Sequence[Path]) -> list[Column]:
        """Only these columns. One that does not exist is all null."""
        raise NotImplementedError

    def columns(self, payload: pa.RecordBatch) -> dict[str, Column]:
        """Every top-level column, with every record checked."""
        raise NotImplementedError

    def projection(
        self, keep: Sequence[Path] | None, drop: Sequence[Path], added: Mapping[str, pa.Scalar]
    ) -> Projection:
        """To the columns in `keep`, in that order, or else all but those in `drop`; then those `added`.

        Values stay as they are. A path that these records lack is passed over.
        """
        raise NotImplementedError

    def decode(self, payload: pa.RecordBatch) -> Decoded:
        raise NotImplementedError

    def faults(self, payload: pa.RecordBatch) -> Iterator[RecordError]:
        """One error for each malformed record."""
        return iter(())

    def check(self, payload: pa.RecordBatch) -> None:
        for fault in self.faults(payload):
            raise fault


class MalformedRecord(RecordError):
    """A record that --on-error skip would drop."""


def raw_payload(records: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([records], schema=RAW)


def is_utf8(records: pa.Array) -> bool:
    data = bytes_of(records)
    if not len(data) or data.max() < 128:
        return True
    try:
        records.view(pa.string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def text_of(record: bytes, index: int) -> str:
    try:
        return record.decode()
    except UnicodeDecodeError as error:
        raise MalformedRecord(
            index,
            f"byte 0x{record[error.start]:02X} is not UTF-8.",
            f"Name the file's encoding, as in {opt('encoding', 'cp1252')}.",
        ) from None
