"""A batch of records, with what is needed to find columns in it and to say where a record stands."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_of
from reducer.errors import DataError, RecordError, near_matches, truncate
from reducer.formats import paths
from reducer.formats.arrow.selection import take
from reducer.formats.codec import SKIP_HINT, TOO_DEEP, Codec, MalformedRecord, Path, Projection
from reducer.formats.column import Column
from reducer.storage.inputs import FileInput

# A position is the input's ordinal above this many bits of the record's number.
NUMBER_BITS = 40
BYTE_PLACE = 1 << NUMBER_BITS - 1  # Added to a record's byte, where that stands in for its line.
_RECORDS_SHOWING_NAMES = 1000
_FEW_COLUMNS = 32
_LONG_HEAD_BYTES = 4 << 20
FILE, BLOCK = "@file", "@block"


class Origin:
    """One input, once it is open. `head` is its first records, which show JSON's column names."""

    def __init__(
        self, name: str, ordinal: int, format: str, codec: Codec, head: pa.RecordBatch, notes: Sequence[str] = ()
    ) -> None:
        self.notes = notes  # What the summary should say of how it was read.
        self.name, self.ordinal, self.format, self.codec = name, ordinal, format, codec
        self._head = head.slice(0, _RECORDS_SHOWING_NAMES)
        self._found: dict[str, Path | None] = {}
        self.label, self.constants = name, dict[str, pa.Scalar]()
        self.source_name = FILE  # The column that says where a row came from.
        self.projections: dict[Any, Projection] = {}  # The latest that was made for its records.
        if not codec.fixed_columns and head.get_total_buffer_size() > _LONG_HEAD_BYTES and self._own_paths:
            del self._head  # A long record would be held to the end of the run.

    def place_in(self, label: str, constants: Mapping[str, pa.Scalar]) -> None:
        """Give it the value of FILE, and the columns that its folders name. A column of its own wins over those."""
        self.label = label
        self.constants = {name: value for name, value in constants.items() if not self._owns(name)}

    def _owns(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self._own_paths)

    def constant(self, name: str, block: int) -> pa.Scalar | None:
        """The value of a column that the records themselves do not hold."""
        if name in (FILE, BLOCK):
            return pa.scalar(self.label if name == FILE else f"{self.label}:{block}")
        return self.constants.get(path[0]) if self.constants and (path := self.find(name)) else None

    def is_flat(self, names: Collection[str] | None = None) -> bool:
        """Whether these columns, or a few that are all, hold scalars in the first records. Others take more room."""
        paths = list(self._own_paths.values()) if names is None else [self.find(name) for name in names]
        if not paths:
            return True
        if None in paths or len(paths) > _FEW_COLUMNS or not hasattr(self, "_head"):
            return False
        try:
            return not any(column.nested for column in self.codec.project(self._head[:16], list(filter(None, paths))))
        except RecordError, RecursionError:
            return False

    def lacks(self, name: str) -> DataError:
        return DataError(f"{self.name} has no column {truncate(name)}.", near_matches(name, self.paths))

    @cached_property
    def paths(self) -> dict[str, Path]:
        return self._own_paths | {name: (name,) for name in self.constants}

    @cached_property
    def _own_paths(self) -> dict[str, Path]:
        """Dotted names. A column really named `a.b` wins over field b of a."""
        paths = self.codec.paths(self._head)
        return {".".join(path): path for path in [*paths, *sorted(paths, key=len, reverse=True)]}

    def find(self, name: str) -> Path | None:
        """The column of this name, or else the only one that differs in case and surrounding spaces."""
        if name in (FILE, BLOCK):
            return (name,)
        if name not in self._found:
            alike = [known for known in self.paths if known.strip().casefold() == name.strip().casefold()]
            if name not in self.paths and len(alike) > 1:
                both = " or ".join(map(truncate, alike))
                raise DataError(f"{self.name}: the column {truncate(name)} could be {both}.", "Spell it exactly.")
            self._found[name] = self.paths.get(name) or (self.paths[alike[0]] if alike else None)
        return self._found[name]


class Extent(NamedTuple):
    """Where a buffer of raw records stands in a file that is cheap to read again."""

    file: FileInput
    offset: int


@dataclass(frozen=True)
class Batch:
    origin: Origin
    read: pa.RecordBatch  # The payload as it was read.
    numbers: np.ndarray  # Each record's place in its input, from 0. Blank lines and headers do not count.
    lines: np.ndarray  # The line that each record starts on, or for Parquet its row; from 1.
    partition: int = 0  # Batches of one input and partition arrive in order.
    stored_bytes: int = 0  # How much of the input as stored this batch accounts for.
    extent: Extent | None = None
    block: int = 0  # In a skim, which of the input's blocks it is from.
    left: np.ndarray | None = None  # The rows of `read` that are left, once some have been dropped.

    @cached_property
    def payload(self) -> pa.RecordBatch:
        """Copied only when it is asked for, since most rows that pass a filter are never drawn."""
        return self.read if self.left is None else take(self.read, self.left)

    def with_payload(self, payload: pa.RecordBatch, **changes: Any) -> Batch:
        return replace(self, read=payload, left=None, extent=None, **changes)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def codec(self) -> Codec:
        return self.origin.codec

    @property
    def positions(self) -> np.ndarray:
        return self.numbers.astype(np.uint64) + np.uint64(self.origin.ordinal << NUMBER_BITS)

    def sizes(self) -> np.ndarray:
        sizes = self.codec.sizes(self.read)
        return sizes if self.left is None else sizes.take(self.left)

    def content_sizes(self, rows: np.ndarray) -> np.ndarray:
        return self.codec.content_sizes(self.read, self._as_read(rows))

    def spans(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where these raw records start and stop in the buffer that was read."""
        rows, offsets = self._as_read(rows), offsets_of(self.read.column(0))
        return offsets.take(rows), offsets[1:].take(rows)

    def _as_read(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.left is None else self.left.take(rows)

    def filter(self, keep: np.ndarray) -> Batch:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def take(self, rows: np.ndarray) -> Batch:
        """The rows must ascend."""
        if len(rows) == len(self):
            return self
        return replace(self, numbers=self.numbers.take(rows), lines=self.lines.take(rows), left=self._as_read(rows))

    def project(self, names: Sequence[str]) -> dict[str, Column]:
        """The named columns, parsing nothing else. A column that this input lacks is all null."""
        values = {name: self.origin.constant(name, self.block) for name in names}
        columns = {name: self._repeated(value) for name, value in values.items() if value is not None}
        if stored := [name for name in values if name not in columns]:
            with self.located():
                columns.update(
                    zip(stored, paths.project(self.codec, self.payload, stored, self.origin.find), strict=True)
                )
        return {name: columns[name] for name in values}

    def columns(self) -> dict[str, Column]:
        """Every top-level column; this checks every record."""
        constants = {name: self._repeated(value) for name, value in self.origin.constants.items()}
        with self.located():
            return self.codec.columns(self.payload) | constants

    def _repeated(self, value: pa.Scalar) -> Column:
        return Column(pa.repeat(value, len(self)))

    def without_faults(self) -> tuple[Batch, list[RecordError]]:
        """The well-formed records, and an error for each of the others, indexed in this batch."""
        faults = list(self.codec.faults(self.payload))
        with self.located():
            # Any other fault shows that the input is misread, and skipping would lose sound rows.
            for fault in (fault for fault in faults if not isinstance(fault, MalformedRecord)):
                raise fault
        keep = np.ones(len(self), bool)
        keep[[fault.index for fault in faults]] = False
        return self.filter(keep), faults

    @contextmanager
    def located(self, column: str | None = None) -> Iterator[None]:
        """Give a RecordError raised inside its file and line."""
        try:
            yield
        except RecursionError:
            raise DataError(f"Near {place(self.origin.name, self.codec, int(self.lines[0]))}: {TOO_DEEP}") from None
        except RecordError as error:
            line = int(self.lines[error.index]) if error.index >= 0 else None
            raise located(error, self.origin.name, self.codec, line, column) from None


def place(name: str, codec: Codec | None, line: int | None) -> str:
    if line is not None and line >= BYTE_PLACE:
        return f"{name}, byte {line - BYTE_PLACE}"
    return name if line is None else f"{name}, {codec.counted_in if codec else 'line'} {line}"


def located(
    error: RecordError, name: str, codec: Codec | None, line: int | None, column: str | None = None
) -> DataError:
    within = f", column {truncate(column)}" if column else ""
    problem, remedy = error.texts
    if isinstance(error, MalformedRecord) and codec:
        remedy = f"{remedy} {SKIP_HINT}".lstrip()
    return DataError(f"{place(name, codec, line)}{within}: {problem}", remedy)
