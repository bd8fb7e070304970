"""Taking rows of a batch. Arrow's own way is two to five times as slow for long texts and for embeddings."""

import numpy as np
import pyarrow as pa

from reducer.arrays import copied, numpy_of, offsets_from, offsets_of
from reducer.kernels.json_values import spellings
from reducer.kernels.parquet import copy_ranges

_MOST_COLUMNS = 64  # With more, one call for the whole batch costs less.
_LONG_BYTES = 32
_TEXTS = (pa.string().id, pa.binary().id)
_LISTS = (pa.ListType, pa.LargeListType)


def take(batch: pa.RecordBatch, rows: np.ndarray) -> pa.RecordBatch:
    if not 0 < batch.num_columns <= _MOST_COLUMNS or not len(rows):
        return batch.take(rows)
    own = [_taken(column, rows) for column in batch.columns]
    others = [at for at, column in enumerate(own) if column is None]
    if len(others) == len(own):
        return batch.take(rows)
    rest = iter(batch.select(others).take(rows).columns if others else ())
    return pa.RecordBatch.from_arrays([column or next(rest) for column in own], schema=batch.schema)


def _taken(array: pa.Array, rows: np.ndarray) -> pa.Array | None:
    """None where Arrow should do it."""
    if array.type.id in _TEXTS and not array.null_count and (data := array.buffers()[2]):
        offsets = offsets_of(array)
        if offsets[-1] - offsets[0] > _LONG_BYTES * len(array):
            starts, stops = offsets.take(rows), offsets[1:].take(rows)
            return copied(spellings, np.frombuffer(data, np.uint8), starts, stops, array.type)
    if not isinstance(array.type, _LISTS) or array.null_count or not len(items := array.values) or items.null_count:
        return None
    if not (pa.types.is_floating(items.type) or pa.types.is_integer(items.type)):
        return None
    offsets, width = numpy_of(array.offsets), items.type.byte_width
    starts = offsets[:-1][rows].astype(np.int64)
    lengths = offsets[1:][rows] - starts
    values = np.empty(lengths.sum() * width, np.uint8)
    copy_ranges(numpy_of(items).view(np.uint8), starts * width, lengths * width, values)
    taken = pa.Array.from_buffers(items.type, len(values) // width, [None, pa.py_buffer(values)])
    return type(array).from_arrays(offsets_from(lengths), taken, array.type)
