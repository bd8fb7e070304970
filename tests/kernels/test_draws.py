import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducer.kernels import draws
from tests.support import naive
from tests.support.kernels import uncompiled

BOTH = pytest.mark.parametrize("kernel", [draws, uncompiled("draws")], ids=["compiled", "uncompiled"])
WORDS = st.integers(0, 2**64 - 1)


def view(values, kind):
    """Its items are Python's integers, which do not overflow."""
    return memoryview(np.array(values, kind))


@BOTH
@given(st.lists(st.integers(0, 2**63), max_size=9), st.integers(0, 2**62), WORDS)
def test_scramble_is_the_naive_draw(kernel, identities, above, seed):
    out = view([0] * len(identities), np.uint64)
    kernel.scramble(view(identities, np.uint64), above, naive.salt(seed, "row"), 1, out)
    assert out.tolist() == [naive.draw(each + above, seed, "row") for each in identities]


@BOTH
@given(st.lists(st.tuples(WORDS, st.integers(0, 2**32 - 1), st.integers(0, 1)), max_size=30), WORDS, WORDS)
def test_scatter_groups_the_admitted_by_bucket(kernel, tags, first, second):
    starts, totals, out = view([0] * 6, np.int64), view([0] * 4, np.int64), view([0] * 60, np.uint64)
    fields = (view([tag[at] for tag in tags], kind) for at, kind in enumerate((np.uint64, np.int64, np.int64)))
    largest = kernel.scatter(*fields, view([first, second], np.uint64), 62, starts, totals, out)
    admitted = [tag for tag in tags if tag[0] <= (first, second)[tag[2]]]
    assert largest == max((size for _, size, _ in admitted), default=0)
    for bucket in range(4):
        own = [tag for tag in admitted if tag[0] >> 62 == bucket]
        words = [word for draw, size, stratum in own for word in (draw, stratum << 32 | size)]
        assert out[2 * starts[bucket] : 2 * starts[bucket + 1]].tolist() == words
        assert totals[bucket] == sum(size for _, size, _ in own)


@BOTH
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 250)), max_size=30), st.integers(0, 300))
def test_slices_follow_the_running_weight(kernel, rows, before):
    expected, total = {}, before
    for place, (_, size) in ((place, row) for place, row in enumerate(rows) if row[0]):
        found = expected.setdefault(total // 100, [total // 100, place, place, 0])
        found[2:], total = (place, found[3] + size), total + max(size, 20) + 3
    out = view(np.zeros((31, 4)), np.uint64)
    fields = (
        view([row[0] for row in rows], np.uint8),
        view(range(len(rows)), np.uint64),
        view([row[1] for row in rows], np.int64),
    )
    assert kernel.cut_slices(*fields, 20, 3, 100, before, out) == (len(expected), total)
    assert out.tolist()[: len(expected)] == list(expected.values())
