"""Encoding one row group, as a Parquet file of its own."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reducer.arrays import numpy_of
from reducer.formats.arrow.types import is_bytes, is_list, items_of, row_bytes
from reducer.formats.parquet.annotations import Annotations
from reducer.formats.parquet.thrift import MAGIC
from reducer.runtime.hashing import xxh3_64
from reducer.runtime.sorting import distinct
from reducer.runtime.spill import Scratch, SpillFile

_LONG_ROW_BYTES = 1 << 18
_LONG_VALUE_BYTES = 128
_ITEM = ".list.element"
_PAGE_BYTES = 1 << 20
_FEW_ROWS = 1000
_VALUES_JUDGED = 512
_HELD_BYTES = 12 << 20
_BUFFER_BYTES = 1 << 18


class EncodedFile(io.RawIOBase):
    """What pyarrow writes. Its table is held until it is whole, so all but the last few megabytes go to disk."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._held = scratch, list[bytes]()
        self._spill: SpillFile | None = None
        self._spilled = self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._held.append(data)
        self._size += len(data)
        while self._size - self._spilled > _HELD_BYTES:
            self._spill = self._spill or SpillFile(self._scratch)
            self._spill.append(self._held.pop(0))
            self._spilled = self._spill.size
        return len(data)

    def _bytes(self, start: int, stop: int) -> Iterator[Any]:
        if self._spill:
            yield from self._spill.blocks(start, min(stop, self._spilled))
        at = self._spilled
        for data in self._held:
            if start < at + len(data) and at < stop:
                yield memoryview(data)[max(start - at, 0) : stop - at]
            at += len(data)

    def footer(self) -> bytes:
        end = self._size - len(MAGIC) - 4
        return b"".join(self._bytes(end - int.from_bytes(b"".join(self._bytes(end, end + 4)), "little"), end))

    def body(self, footer: bytes) -> tuple[int, Iterator[Any]]:
        """The length and the bytes of what lies between the first magic number and the footer."""
        end = self._size - len(MAGIC) - 4 - len(footer)
        return end - len(MAGIC), self._bytes(len(MAGIC), end)


def encoded(table: pa.Table, annotations: Annotations, level: int, scratch: Scratch) -> EncodedFile:
    table = table.cast(annotations.schema) if annotations else table
    firsts = [column.chunk(0) for column in table.columns] if len(table) else []
    leaves = [
        (path, values, len(table) / max(len(first), 1))
        for name, first in zip(table.column_names, firsts, strict=False)
        for path, values in _leaves(name, first)
    ]
    repetitive = [path for path, values, scale in leaves if _repeats(values, scale)]
    lengths = [_mean_bytes(values) for _, values, _ in leaves]
    # Statistics hold copies of the least and greatest values, in each page and in the footer, and nobody filters on
    # long ones or on a list's items. Many rows in one group cannot be very long.
    unordered, has_long_rows = (
        annotations.unordered_leaves,
        len(table) < _FEW_ROWS and table.nbytes > _LONG_ROW_BYTES * len(table),
    )
    statistics = [
        path
        for leaf, (path, _, _) in enumerate(leaves)
        if not (has_long_rows or leaf in unordered or path.endswith(_ITEM) or lengths[leaf] > _LONG_VALUE_BYTES)
    ]
    file = EncodedFile(scratch)
    with pa.output_stream(file, buffer_size=_BUFFER_BYTES) as sink:
        writer = pq.ParquetWriter(
            sink,
            table.schema,
            compression="zstd",
            compression_level=level,
            data_page_version="1.0",
            use_dictionary=repetitive,
            write_statistics=len(statistics) == len(leaves) or statistics,
            # A page ends only between these batches, and whoever writes or reads it holds it whole. One that a single
            # batch fills is copied less often.
            data_page_size=_PAGE_BYTES // 2,
            write_batch_size=int(min(max(_PAGE_BYTES / max([*lengths, 1]), 1), 4096)),
            write_page_index=False,
            store_decimal_as_integer="VARIANT" in annotations,  # Its specification asks for that.
        )
        with writer:
            if len(table):
                writer.write_table(table, row_group_size=len(table))
    return file


def _leaves(path: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(path, array.storage)
    elif pa.types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _leaves(f"{path}.{field.name}", child)
    elif is_list(kind):
        yield from _leaves(path + (".key_value" if pa.types.is_map(kind) else _ITEM), items_of(array)[0])
    else:
        yield path, array


def _mean_bytes(values: pa.Array) -> float:
    """Of byte arrays, and otherwise 0."""
    has_bytes = is_bytes(values.type) and values.null_count < len(values)
    return np.sum(row_bytes(values)) / len(values) if has_bytes else 0


def _distinct_count(values: pa.Array) -> int:
    """The usual types do without pyarrow.compute, whose import would be an eighth of a small job."""
    if pa.types.is_string(values.type):
        return len(distinct(xxh3_64(values)))
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return len(distinct(numpy_of(values).view(f"u{values.type.byte_width}")))
    return len(values.unique())


def _repeats(array: pa.Array, scale: float) -> bool:
    """Whether a dictionary pays, judged by how often the first values repeat. `scale` times as many follow."""
    if pa.types.is_dictionary(array.type) or array.null_count == len(array):
        return pa.types.is_dictionary(array.type)
    try:
        sample = array[: _VALUES_JUDGED if len(array) > 1 else 0]
        sample = sample.drop_null() if sample.null_count else sample
        repeats = len(sample) - _distinct_count(sample)
    except pa.ArrowNotImplementedError:  # Views and short decimals cannot be counted.
        return True
    # Among n values of d distinct ones, about n * n / 2d repeat. A dictionary pays if d is a quarter of them.
    return repeats > 0 and len(sample) ** 2 / (2 * repeats) < max(len(array) * scale / 4, len(sample))
