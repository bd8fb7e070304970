"""Moving between Arrow arrays, numpy and raw bytes without copying."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa


class _Compute:
    """pyarrow.compute, imported when it is first used. That takes a tenth of the start, and a plain copy never does."""

    def __getattr__(self, name: str) -> Any:
        import pyarrow.compute

        setattr(self, name, function := getattr(pyarrow.compute, name))
        return function


pc = _Compute()

_STEP_BYTES = 4 << 20
_NUMBERS = {pa.type_for_alias(name).id: name for name in ("int32", "int64", "uint64", "float32", "float64")}


def texts_from(data: Any, offsets: np.ndarray, kind: pa.DataType | None = None) -> pa.Array:
    """An array whose value i is `data[offsets[i]:offsets[i + 1]]`. Binary by default; strings are not validated."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind or pa.binary(), len(offsets) - 1, buffers)


def copied(
    kernel: Callable[..., None],
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    kind: pa.DataType | None = None,
) -> pa.Array:
    """Ranges of a buffer, by way of a kernel that may add a byte to each. By default they are strings, unchecked."""
    out = np.empty(int((stops - starts).sum()) + len(starts), np.uint8)
    offsets = np.empty(len(starts) + 1, np.int32)
    kernel(data.data, starts.data, stops.data, out.data, offsets.data)
    return texts_from(out, offsets, kind or pa.string())


def offsets_of(texts: pa.Array) -> np.ndarray:
    """The offsets of a string or binary array (not the large kinds) into its data buffer."""
    return np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, texts.offset * 4)


def bytes_of(texts: pa.Array) -> np.ndarray:
    """All values of a string or binary array, end to end."""
    if not len(texts):
        return np.empty(0, np.uint8)
    offsets = offsets_of(texts)
    return np.frombuffer(texts.buffers()[2], np.uint8, offsets[-1] - offsets[0], offsets[0])


def offsets_from(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def slices(offsets: np.ndarray, most_items: int, most_rows: int) -> Iterator[slice]:
    """Cut the rows into consecutive groups within both limits. A row above `most_items` is a group by itself."""
    start = 0
    while start < len(offsets) - 1:
        fitting = int(np.searchsorted(offsets, offsets[start] + most_items, "right")) - 1
        stop = min(max(fitting, start + 1), start + most_rows)
        yield slice(start, stop)
        start = stop


def numpy_of(array: pa.Array) -> np.ndarray:
    """Plain numbers bypass `to_numpy`, which imports pandas if it is installed."""
    if (kind := _NUMBERS.get(array.type.id)) and len(array) and not array.null_count:
        values = np.frombuffer(array.buffers()[1], kind, len(array), array.offset * array.type.byte_width)
        values.flags.writeable = False
        return values
    return array.to_numpy(zero_copy_only=False)


def mask_of(flags: pa.Array) -> np.ndarray:
    """A boolean array as numpy, with null as false."""
    return numpy_of(flags.fill_null(False) if flags.null_count else flags)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return mask_of(pc.match_substring_regex(texts, pattern))


def concat_strings(*parts: pa.Array | str, between: str = "") -> pa.Array:
    """Join strings row by row. A row is null if any part is."""
    return pc.binary_join_element_wise(*parts, between)


def combine_chunks(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def positions_of(data: np.ndarray, byte: int) -> np.ndarray:
    """Where a byte occurs. Where hits are sparse, it first finds the groups of eight bytes that have one."""
    found = []
    for start in range(0, len(data), _STEP_BYTES):
        some = data[start : start + _STEP_BYTES]
        hits = np.empty(-(-len(some) // 8) * 8, bool)
        hits[len(some) :] = False
        np.equal(some, byte, out=hits[: len(some)])
        if np.count_nonzero(hits[:8192]) > 96:
            positions = np.flatnonzero(hits)
        else:
            words = hits.view(np.uint64)
            groups = np.flatnonzero(words != 0)
            bits = np.flatnonzero(words[groups].view(bool))
            positions = (groups[bits >> 3] << 3) + (bits & 7)
        found.append(positions + start if start else positions)
    return found[0] if len(found) == 1 else np.concatenate([np.empty(0, np.int64), *found])


def packed(batch: pa.RecordBatch) -> pa.Buffer:
    """The batch in one buffer. Only a whole IPC stream can carry dictionaries, and it costs more to write."""
    if not _has_dictionary(batch.schema):
        return batch.serialize()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def unpacked(data: Any, schema: pa.Schema) -> pa.RecordBatch:
    if _has_dictionary(schema):
        return pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch()
    return pa.ipc.read_record_batch(pa.py_buffer(data), schema)


def _has_dictionary(schema: pa.Schema) -> bool:
    return pa.DictionaryType in map(type, schema.types)
