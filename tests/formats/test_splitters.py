"""Records are the same, and start on the same lines, wherever the blocks of a file happen to end."""

import io
import json
import re
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducer.arrays import bytes_of, copied, offsets_of
from reducer.formats.json.split import LineSplitter, NestedSplitter
from reducer.kernels import json_cut
from reducer.storage.streams import Peekable
from tests.support.cutting import split
from tests.support.kernels import uncompiled

SIZES = st.integers(1, 60)  # Of a block.
TEXTS = st.text('a ,;"\\\r\n[]{}é\u2028', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
RECORDS = st.lists(
    st.tuples(st.sampled_from(["", " ", "\n", "\r\n\t\n"]), st.dictionaries(TEXTS, VALUES, max_size=2)), max_size=5
)


def records_and_lines(text, splitter, size):
    cut = [block[:2] for block in split(Peekable(io.BytesIO(text.encode())), splitter, 1 << 20, block_bytes=size)]
    return [(raw.decode(), line) for raws, lines in cut for raw, line in zip(raws.to_pylist(), lines, strict=True)]


@pytest.mark.parametrize("kernel", [json_cut, uncompiled("json_cut")], ids=["compiled", "uncompiled"])
@settings(max_examples=100)
@given(RECORDS, st.sampled_from(["lines", "array", "printed"]), st.sampled_from([None, 1]), SIZES)
def test_json_splits_as_the_json_module_wrote_it(kernel, records, form, indent, size):
    text, expected = "[" * (form == "array"), []
    for space, record in records:
        text += {"array": ",", "lines": "\n", "printed": ""}[form] * bool(expected) + space
        expected.append((record, text.count("\n") + 1))
        text += json.dumps(record, ensure_ascii=False, indent=None if form == "lines" else indent)
    splitter = LineSplitter() if form == "lines" else NestedSplitter(array=form == "array")
    with patch("reducer.formats.json.split.json_cut", kernel):
        found = records_and_lines(text + "\n]" * (form == "array"), splitter, size)
    assert [(json.loads(raw), line) for raw, line in found] == expected
    raws = pa.array([raw for raw, _ in found if form != "lines"], pa.binary())
    offsets = offsets_of(raws)
    lines = copied(kernel.on_one_line, bytes_of(raws), offsets[:-1], offsets[1:])
    assert lines.to_pylist() == [re.sub(r"[\r\n]\s*", "", raw.decode()) + "\n" for raw in raws.to_pylist()]
