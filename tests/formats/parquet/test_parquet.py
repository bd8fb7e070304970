"""Parquet files and Arrow streams keep their types, values and metadata."""

import json
from compression import zstd
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.arrow_types import MOMENT, TYPES, WORDS, at_each_depth
from tests.support.tabular import assert_cells_hold, assert_opens_everywhere, by_value, put, reduced, refusal, through


@pytest.fixture
def small_row_groups(sizes):
    sizes["row_group_slices"] = 1


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("route", ["file", "stream"])
def test_every_type_keeps_its_values_at_any_depth(name, route):
    kind, value, plain = TYPES[name]
    table = at_each_depth(kind, value)
    storable = table
    if name in ("string_view", "binary_view"):  # pyarrow writes no view below the top.
        large = pa.large_string() if name == "string_view" else pa.large_binary()
        storable = at_each_depth(large, value).set_column(1, "top", table["top"])
    stored = pq.read_table(put("in.parquet", storable, row_group_size=2))
    source = "in.parquet" if route == "file" else table
    written = pq.read_table(reduced(source, "parquet"))
    assert written.schema == stored.schema
    assert written.to_pylist() == stored.to_pylist()
    expected = [
        {"k": 0, "top": plain, "inner": {"x": plain}, "deep": [{"x": plain}, {"x": None}]},
        {"k": 1, "top": None, "inner": {"x": None}, "deep": []},
        {"k": 2, "top": plain, "inner": {"x": plain}, "deep": [{"x": plain}]},
    ]
    assert through(source, "jsonl") == expected
    assert_cells_hold(through(source, "csv"), expected)
    assert through(source, dedup="top,inner", loaded_budget="1MB") == expected[: 1 if name == "null" else 2]
    assert len(pq.read_table(reduced(source, "parquet", rows=2, shuffle=True))) == 2


def test_decimals_keep_every_digit_as_text():
    digits = "12345678901234567890.123456789012345678"
    source = put("in.parquet", pa.table({"v": [Decimal(digits)]}))
    assert Path(reduced(source)).read_text() == f'{{"v":{digits}}}\n'
    assert through(source, "csv") == [{"v": digits}]


@pytest.mark.parametrize("unit, ticks", [("ns", 1_700_000_000_123_456_789), ("us", 253_402_300_799_000_001)])
def test_int96_keeps_nanoseconds_and_distant_dates(unit, ticks):
    times = pa.array([0, ticks], pa.timestamp(unit))
    table = pa.table({"t": times, "l": pa.ListArray.from_arrays([0, 1, 2], times)})
    source = put("in.parquet", table, use_deprecated_int96_timestamps=True, store_schema=False, row_group_size=1)
    assert pq.read_table(reduced(source, "parquet")).equals(table)


def test_schema_field_and_file_metadata_survive():
    schema = pa.schema([pa.field("k", pa.int32(), False, {"unit": "m"})], {"huggingface": '{"info":{}}'})
    with pq.ParquetWriter("in.parquet", schema) as writer:
        writer.write_table(pa.table({"k": range(9)}, schema))
        writer.add_key_value_metadata({"licence": "CC0"})
    output = reduced("in.parquet", "parquet", rows=3)
    assert pq.read_schema(output) == schema
    assert pq.read_schema(output).field("k").metadata[b"unit"] == b"m"
    assert {b"huggingface": b'{"info":{}}', b"licence": b"CC0"}.items() <= pq.read_metadata(output).metadata.items()


def test_pandas_reads_back_its_index_and_types():
    grades = pd.Categorical(["high", "low", "mid"] * 10, ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"g": grades, "n": pd.array([1, None, 3] * 10, "Int64")}, [f"r{k}" for k in range(30)])
    frame.to_parquet("in.parquet", row_group_size=7)
    sample = pd.read_parquet(reduced("in.parquet", "parquet", rows=20))
    pd.testing.assert_frame_equal(sample, frame.loc[sample.index])


@pytest.mark.parametrize("route", ["file", "stream"])
@pytest.mark.parametrize("kind", [WORDS, TYPES["ordered"][0], pa.string_view()], ids=str)
def test_nothing_of_a_dropped_row_remains(kind, route):
    words = pa.array([f"the secret of row {k:03}" for k in range(100)], kind)
    nested = pa.ListArray.from_arrays(range(101), words)
    table = pa.table({"k": range(100), "w": words, "nested": nested})
    output = reduced(put("in.parquet", table) if route == "file" else table, "parquet", rows=5)
    kept = pq.read_table(output)["k"].to_pylist()
    # Every page, unpacked: a zstd frame starts at each magic number.
    data, seen = Path(output).read_bytes(), b""
    for frame in data.split(b"\x28\xb5\x2f\xfd")[1:]:
        seen += frame + unpacked(b"\x28\xb5\x2f\xfd" + frame)
    assert [k for k in range(100) if b"row %03d" % k in seen] == kept


def unpacked(frame):
    return zstd.ZstdDecompressor().decompress(frame)


@pytest.mark.parametrize("ordered", [False, True])
def test_shards_may_together_have_more_words_than_their_dictionary_index_holds(ordered):
    kind = pa.dictionary(pa.int8(), pa.string(), ordered)
    words = [[f"{shard}-{k}" for k in range(100)] for shard in range(3)]
    shards = [put(f"{at}.parquet", pa.table({"w": pa.array(some, kind)})) for at, some in enumerate(words)]
    assert [row["w"] for row in through(shards, "parquet")] == [word for some in words for word in some]


def test_many_row_groups_read_the_same_in_every_library(small_row_groups):
    count = 40_000
    columns = {f"n{at}": np.arange(count) * at for at in range(16)}
    texts = [f"{k} " * 20 for k in range(count)]
    table = pa.table({**columns, "text": texts, "nested": [{"l": [k, None]} for k in range(count)]})
    output = reduced(put("in.parquet", table, row_group_size=9000), "parquet")
    assert pq.read_metadata(output).num_row_groups > 2
    assert_opens_everywhere(output, count)
    assert pq.read_table(output).equals(table)
    assert pl.read_parquet(output).equals(pl.from_arrow(table))
    assert duckdb.read_parquet(output).to_arrow_table().cast(table.schema).equals(table)
    # A filter goes by each row group's statistics and offsets.
    assert duckdb.sql(f"SELECT text FROM '{output}' WHERE n1 = 39998").fetchall() == [(texts[39998],)]
    assert Path(reduced(output, "parquet", threads=1)).read_bytes() == Path(reduced(output, "parquet")).read_bytes()


@pytest.mark.parametrize("options", [{}, {"budget": "40kB"}, {"rows": 3000, "shuffle": True}], ids=str)
def test_ordered_categories_keep_their_order_across_row_groups(options, miniature, small_row_groups):
    order = ["low", "unused", "mid", "high"]
    grades = pd.Categorical(["high"] * 4000 + [None] * 1000 + ["low"] * 3000 + ["mid"] * 2000, order, ordered=True)
    pd.DataFrame({"k": range(10_000), "g": grades, "v": np.sqrt(range(10_000))}).to_parquet("in.parquet")
    output = reduced("in.parquet", "parquet", **options)
    sample = pd.read_parquet(output)
    assert pq.read_metadata(output).num_row_groups > 2
    assert sample["g"].array.equals(grades[sample["k"]].remove_categories("unused"))
    assert list(sample["g"].cat.categories) == ["low", "mid", "high"]


def test_an_empty_sample_keeps_the_schema():
    table = pa.table({"t": ["a"], "w": pa.array(["x"], TYPES["ordered"][0]), "v": pa.array(["x"], WORDS)})
    output = reduced(put("in.parquet", table), "parquet", length="t:5..")
    assert pq.read_schema(output) == table.schema
    assert_opens_everywhere(output, 0)


@pytest.mark.parametrize(
    "column, suffix",
    [
        (pa.array([b"\xff\x00"]), "jsonl"),
        (pa.array([[b"\xff\x00"]]), "csv"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "parquet"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "jsonl"),
        (pa.array([{}], pa.struct([])), "parquet"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "parquet"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "jsonl"),
    ],
)
def test_a_type_that_the_output_cannot_hold_is_refused_by_column(column, suffix):
    assert "'odd'" in refusal(pa.table({"k": [1], "odd": column}), suffix)


def test_bytes_are_compared_by_value_though_they_are_not_text():
    images = [{"bytes": data, "path": None} for data in (b"\xff1", b"text", b"\xff2", b"\xff1")]
    inputs = [
        pa.Table.from_pylist([{"image": image, "raw": image["bytes"]} for image in some])
        for some in (images, images[1:2])
    ]
    for column in ("image", "raw", "*"):
        kept = through(inputs, "parquet", dedup=column, require="image", rejects=f"no-{column}.jsonl")
        assert [row["image"] for row in kept] == images[:3]


def test_text_that_is_not_utf8_or_not_json_is_never_written_as_such():
    broken = pa.array([b"caf\xe9"]).view(pa.string())
    for suffix in ("jsonl", "csv"):
        assert "'t'" in refusal(put("in.parquet", pa.table({"t": broken})), suffix)
    assert "'t'" in refusal("in.parquet", dedup="t", length="t:1..")
    assert "'j'" in refusal(pa.table({"j": pa.array(["{cut"], pa.json_())}))
    assert "'j'" in refusal(pa.table({"j": pa.array(["{cut"], pa.json_())}), "parquet", key="j", rows=1)


@pytest.mark.parametrize(
    "thing", [pa.chunked_array([[1]]), pl.Series([1]), {"k": [1]}, 7, [[1]]], ids=lambda given: type(given).__name__
)
def test_what_is_no_table_is_refused(thing):
    assert refusal(thing)


@pytest.mark.parametrize(
    "first, second",
    [
        (pa.array([1], pa.int8()), pa.array([2**40])),
        (pa.array([2**24 + 1], pa.int32()), pa.array([0.5], pa.float32())),
        (pa.array([None]), pa.array([["a"]])),
        (pa.array([[]]), pa.array([[{"a": 1}]])),
        (pa.array(["a"], WORDS), pa.array(["b"], pa.string_view())),
        (pa.array([{"a": 1, "b": "x"}]), pa.array([{"c": [1], "a": 0.5}])),
        (pa.array([[{"a": None}]]), pa.array([[{"b": 1, "a": {"c": 1}}]])),
        (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), pa.array([[1, 2, 300]])),
        (pa.array([Decimal("1.5")]), pa.array([Decimal("100.125")])),
        (pa.array([MOMENT], pa.timestamp("ms")), pa.array([MOMENT], pa.timestamp("us"))),
        (
            pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
            pa.array([[("a", 0.5)]], pa.map_(pa.string(), pa.float64())),
        ),
    ],
)
def test_inputs_are_united_by_name(first, second):
    shards = [put("a.parquet", pa.table({"v": first, "a": [1]})), put("b.parquet", pa.table({"b": [2], "v": second}))]
    expected = [{"v": first[0].as_py(), "a": 1}, {"v": second[0].as_py(), "b": 2}]
    assert by_value(through(shards, "parquet")) == by_value(expected)
    assert by_value(through(shards[::-1], "parquet")) == by_value(expected[::-1])


@pytest.mark.parametrize(
    "first, second",
    [
        (pa.array([1]), pa.array(["1"])),
        (pa.array([2**53 + 1]), pa.array([0.5])),
        (pa.array([-1]), pa.array([2**63], pa.uint64())),
        (pa.array([True]), pa.array([1])),
        (pa.array([Decimal("0.1")]), pa.array([0.1])),
        (pa.array(["a"]), pa.array([b"a"])),
        (pa.array([MOMENT]), pa.array([MOMENT], pa.timestamp("us", "UTC"))),
        (
            pa.array([[("a", Decimal("0.1"))]], pa.map_(pa.string(), pa.decimal128(1, 1))),
            pa.array([[("a", 0.5)]], pa.map_(pa.string(), pa.float64())),
        ),
    ],
)
def test_types_that_cannot_be_united_exactly_are_refused_with_both(first, second):
    shards = [put("a.parquet", pa.table({"v": first})), put("b.parquet", pa.table({"v": second}))]
    message = refusal(shards, "parquet")
    assert "'v'" in message and all(str(getattr(one.type, "item_type", one.type)) in message for one in (first, second))
    assert len(through(shards)) == 2


def test_a_damaged_file_is_refused_by_name():
    whole = Path(put("whole.parquet", pa.table({"k": range(5000)}), write_page_checksum=True)).read_bytes()
    for damaged in (whole[:-9], whole[:3], whole[:900] + bytes(50) + whole[950:], b"k\n1\n"):
        assert refusal(put("in.parquet", damaged)).startswith("in.parquet is damaged")


def test_repeated_names_and_too_many_columns_are_refused():
    assert "two columns named 'a'" in refusal(pa.table([[1], [2]], ["a", "a"]))
    assert "limit is 10,000" in refusal(pa.table({f"c{at}": [1] for at in range(10_001)}))


def test_parquet_on_a_pipe_is_read_as_the_file_is(command):
    table = pa.table({"t": [json.dumps([k] * 9) for k in range(60_000)]})
    data = Path(put("in.parquet", table, row_group_size=500, compression="none")).read_bytes()
    piped = command("stream", "-", "-", "--rows", 900, stdin=data).stdout
    assert piped == Path(reduced("in.parquet", "parquet", rows=900)).read_bytes()
