"""XXH3 of each value of a string or binary array, without the interpreter's lock. A null hashes as the empty string."""

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_of
from reducer.kernels.hashing import Hasher


def xxh3_64(values: pa.Array) -> np.ndarray:
    return _hashed(values, 0)[0]


def hashes_128(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """xxh3-64, and 64 more bits."""
    return _hashed(values, len(values))


def _hashed(values: pa.Array, seconds: int) -> tuple[np.ndarray, np.ndarray]:
    hashes, second = np.empty(len(values), np.uint64), np.empty(seconds, np.uint64)
    if len(values):
        values = values.fill_null("") if values.null_count else values
        values = values if values.type in (pa.string(), pa.binary()) else values.cast(pa.binary())
        data = np.frombuffer(values.buffers()[2] or b"", np.uint8)
        Hasher(data.data).hash_values(offsets_of(values).data, hashes.data, second.data)
    return hashes, second
