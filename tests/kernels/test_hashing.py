import random

import numpy as np
import pyarrow as pa
import pytest
import xxhash

from reducer.arrays import bytes_of, offsets_of
from reducer.kernels import hashing
from reducer.runtime.hashing import hashes_128, xxh3_64
from tests.support.kernels import uncompiled

LENGTHS = [*range(330), 1023, 1024, 1025, 1088, 1089, 2048, 2049, 5000]


def values_of(seed):
    generator = random.Random(seed)
    return [bytes([generator.choice([0, 255])]) * size if seed == 0 else generator.randbytes(size) for size in LENGTHS]


@pytest.mark.parametrize("seed", range(3))
def test_hashes_are_those_of_the_xxhash_library_compiled_or_not(seed):
    values = pa.array(values_of(seed))
    hashes, second = hashes_128(values)
    assert hashes.tolist() == xxh3_64(values).tolist() == list(map(xxhash.xxh3_64_intdigest, values.to_pylist()))
    plain = np.empty((2, len(values)), np.uint64)
    hasher = uncompiled("hashing").Hasher(bytes_of(values).data)
    hasher.hash_values(offsets_of(values).data, plain[0].data, plain[1].data)
    assert np.array_equal(plain, [hashes, second])


def test_every_bit_of_a_value_changes_both_hashes():
    values = [(1 << bit).to_bytes(size, "little") for size in (1, 3, 5, 12, 40, 200, 300) for bit in range(8 * size)]
    assert len(np.unique(hashes_128(pa.array(values)))) == 2 * len(values)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_any_string_array_can_be_hashed(kind):
    assert xxh3_64(pa.array(["x", "é", ""], kind)[1:]).tolist() == list(
        map(xxhash.xxh3_64_intdigest, ["é".encode(), b""])
    )
    assert len(xxh3_64(pa.array([], kind))) == 0


@pytest.mark.parametrize("offsets", [[0, 11], [-1, 3], [5, 2]])
def test_a_value_outside_the_data_is_refused(offsets):
    with pytest.raises(IndexError):
        hashing.Hasher(bytes(10)).hash_values(np.array(offsets, np.int32), np.empty(1, "u8"), np.empty(0, "u8"))
