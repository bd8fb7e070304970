import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducer.kernels import tags
from reducer.sampling.tags import TAG, PackedTags, packed_tags
from tests.support.kernels import uncompiled

BOTH = pytest.mark.parametrize("kernel", [tags, uncompiled("tags")], ids=["compiled", "uncompiled"])
WORDS = st.sampled_from([0, 1, 255, 256, 2**32, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)
ROWS = st.lists(st.tuples(*[WORDS] * 6), min_size=1, max_size=6)


def words(rows, width):
    return memoryview(np.array(rows, np.uint64).reshape(-1, width))


def packed(kernel, rows):
    out = memoryview(bytearray(kernel.packed_bytes(len(rows))))
    return out[: kernel.pack(words([row[:4] for row in rows], 4), words([row[4:] for row in rows], 2), out)]


@BOTH
@given(ROWS, ROWS)
def test_any_tags_come_back_by_row_and_by_column(kernel, first, second):
    data = kernel.Packed(memoryview(bytes(packed(kernel, first)) + bytes(packed(kernel, second))))
    found, ranges = words([[0] * 4] * len(first), 4), words([[0] * 2] * len(first), 2)
    data.rows(memoryview(np.arange(len(first))), found, ranges)
    assert [(*tag, *span) for tag, span in zip(found.tolist(), ranges.tolist(), strict=True)] == first
    for column in (0, 1):
        data.column(column, out := memoryview(np.zeros(len(first + second), np.uint64)))
        assert out.tolist() == [row[column] for row in first + second]


@BOTH
def test_nothing_is_read_or_written_outside_a_buffer(kernel):
    rows = [(at << 40, at, at, at, at, at) for at in range(5)]
    data, out = packed(kernel, rows), memoryview(np.zeros(5, np.uint64))
    for call in (
        lambda: kernel.Packed(data[:-1]).column(0, out),
        lambda: kernel.Packed(data).column(0, out[:4]),
        lambda: kernel.Packed(data).rows(memoryview(np.array([5])), words([[0] * 4], 4), words([[0] * 2], 2)),
        lambda: kernel.pack(words([row[:4] for row in rows], 4), words([[0] * 2] * 5, 2), data[:130]),
    ):
        with pytest.raises(IndexError):
            call()


@BOTH
def test_tags_are_filled_from_the_chosen_rows(kernel):
    out, draws = words([[9] * 4] * 2, 4), memoryview(np.array([7, 8, 2**64 - 1], np.uint64))
    rows, numbers, lines, sizes = (memoryview(np.array(each)) for each in ([0, 2], [3, 4, 5], [4, 6, 9], [10, 20]))
    kernel.fill_tags(rows, draws, numbers, lines, 100, sizes, out)
    assert out.tolist() == [[7, 103, 104, 10], [2**64 - 1, 105, 109, 20]]


def test_a_short_row_takes_under_16_bytes_with_its_range():
    count, rng = 50_000, np.random.default_rng(0)
    given = np.zeros(count, TAG)
    given["draw"], given["size"] = rng.integers(2**63, size=count), rng.integers(30, 60, count)
    given["place"] = np.arange(count) + 10**9
    given["line"] = given["place"] + 1
    ranges = np.stack([10**11 + np.cumsum(given["size"]), given["size"]], axis=1).astype(np.int64)
    found = PackedTags(data := packed_tags(given, ranges), count)
    assert len(data) < 16 * count
    assert all(np.array_equal(found[name], given[name]) for name in TAG.names)
    assert all(map(np.array_equal, found.take(np.arange(count)), (given, ranges), strict=True))
