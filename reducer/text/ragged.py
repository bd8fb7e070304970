"""Rows of unequal length, as one flat array and the offsets at which each row starts and the last one ends."""

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, mask_of, offsets_from, pc, texts_from


def places_in(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Every index of each span, one span after another."""
    bounds = offsets_from(counts)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts)


def from_arrow(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes and offsets of a string or binary array, without copying the bytes. A null is an empty row."""
    values = values.cast(pa.large_binary())
    if not len(values):
        return np.empty(0, np.uint8), np.zeros(1, np.int64)
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, values.offset * 8)
    # Arrow allows a null to have bytes, though few have any.
    if values.null_count and np.diff(offsets)[mask_of(values.is_null())].any():
        return from_arrow(values.fill_null(b""))
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def take_rows(data: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The bytes of the chosen rows, end to end. Arrow copies whole rows, where numpy would index every byte."""
    indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))])
    # The system's pool shares free memory with numpy. Arrow's own would keep a reserve for each thread.
    taken = pc.take(texts_from(data, offsets), indices, memory_pool=pa.system_memory_pool())
    return bytes_of(taken)
