"""The JSON kernels may refuse anything, but what they accept they must read as the exact path does."""

import json
import random

import pyarrow as pa
import pytest

from reducer.errors import DataError, RecordError
from reducer.formats.json import projection, scanned
from tests.support.json_cases import (
    CODEC,
    LONG,
    NUMBERS,
    check_case,
    check_reading,
    check_rewriting,
    payload_of,
)
from tests.support.kernels import uncompiled

USUAL = b'{"i":1,"f":0.5,"s":"a","b":true,"n":null,"l":[1.5],"o":{"k":"v"},"u":18446744073709551615,"e":[]}\n'
WORDS = rb"""
    -0 01 1. .5 +1 - 1e 1e+ -NaN -I true false null nul tru "" "7" "\u00e9" "\ud83d" "\ude00" "\ud83d\u0041" "\u00g0"
    "\ud83d\ude00" "\x" [] [null] [1] [9007199254740993] ["a"] [[]] [1,] [,1] {} {"k":null} {"k":1} {"j":"v"} {,}
    {"k":"v","k":"w"} {"k":1,} {"k"} 1}{"i":2 1,
"""
VALUES = [*WORDS.split(), *NUMBERS.encode().split(), *(b"%d" % n for n in LONG), b'"\xff"', b'"\t"', b"1 2", b""]


@pytest.fixture(params=["compiled", "uncompiled"])
def cases(request, monkeypatch):
    if request.param == "compiled":
        return 500
    monkeypatch.setattr(scanned, "Scan", uncompiled("json_scan").Scan)
    for module in (scanned, projection):
        monkeypatch.setattr(module, "json_values", uncompiled("json_values"))
    return 150


def test_random_records_are_read_and_rewritten_as_the_exact_path_would(cases):
    for seed in range(cases):
        check_case(random.Random(seed))


@pytest.mark.parametrize("key", ["i", "f", "o"])
def test_any_value_is_refused_or_read_exactly(cases, key):
    for value in VALUES:
        check_reading([USUAL, b'{"%s":%s}\n' % (key.encode(), value)], [(key,)])


@pytest.mark.parametrize(
    "record",
    [
        USUAL[:-1].decode(),
        json.dumps({"é": [{"role": "中\n😀"}], "x": [float("nan"), -1e-7, None], "mixed": [1, "a"]}),
        " { } \r",
    ],
)
def test_ordinary_records_take_the_fast_path(record):
    assert isinstance(CODEC.decode(payload_of([record.encode() + b"\n"])), scanned.ScannedRecords)


@pytest.mark.parametrize("count", [15, 16, 17, 18, 254, 255, 256, 257, 258])
def test_both_paths_agree_at_the_limits_of_depth_and_keys(count):
    keyed = {"a": {str(key): key for key in range(count)}}
    check_reading([json.dumps(keyed).encode() + b"\n"], [("a",), ("a", str(count - 1))])
    check_reading([b'{"a":' * count + b"1" + b"}" * count + b"\n"], [("a",)])
    check_reading([b'{"a":' + b"[" * count + b'"a b", 1.50' + b"]" * count + b"}\n"], [("a",)])


def test_what_is_kept_is_copied_as_it_is_spelled():
    record = b'{"id": 1.50, "meta": {"s\\u006furce": "\\u00e9", "x": 1}, "big": 1e400, "id": 2.50}\r\n'

    def rewritten(keep, drop, added):
        return CODEC.projection(keep, drop, added).apply(payload_of([record])).column(0)[0].as_py()

    assert rewritten([("meta", "source"), ("id",)], [], {}) == b'{"meta":{"s\\u006furce": "\\u00e9"},"id": 2.50}\n'
    assert rewritten(None, [("id",), ("meta", "source")], {}) == b'{"meta": {"x": 1}, "big": 1e400}\r\n'
    assert rewritten([("none",)], [], {"n": pa.scalar(1)}) == b'{"n":1}\n'
    with pytest.raises(DataError, match="already have a column 'big'"):
        rewritten(None, [], {"big": pa.scalar(1)})


def test_a_record_too_deep_to_rewrite_is_not_passed_on_whole():
    with pytest.raises(RecordError, match="nested too deeply"):
        check_rewriting([b'{"secret":1,"a":' + b"[" * 300 + b"]" * 300 + b"}\n"], None, [("secret",)], {})


def test_rare_keys_keep_their_rows():
    values = [1, 2.5, "é\n", True, [1], 2**64 - 1, None]
    rows = [{f"k{n % 21}": values[n % 7] if n % 5 else None, f"mixed{n % 13}": values[n % 3]} for n in range(63)]
    check_reading([json.dumps(row).encode() + b"\n" for row in rows], [("k1",)])


@pytest.mark.parametrize(
    "model",
    [b'{"i":1,"a long key":"a","l":[1],"o":{"k":2}}\n', b' { "i" : 1 , "s": "a"\t}\r\n', b'{"i":1,"i":2}\n'],
)
def test_a_record_that_differs_from_the_one_before_in_any_one_byte_is_read_exactly(cases, model):
    for at in range(len(model) - 1):
        for new in [b"", b" ", b'"', b",", b"}", b"7", b"x", b":"][: cases // 50]:
            for changed in (model[:at] + new + model[at + 1 :], model[:at] + new + model[at:]):
                check_reading([model, changed, model], [("i",)])


@pytest.mark.parametrize("keys", [62, 63, 64, 65, 130])
def test_alike_records_of_many_keys_are_read_exactly(cases, keys):
    records = [json.dumps({f"k{key}": key * row for key in range(keys)}).encode() + b"\n" for row in range(3)]
    check_reading(records, [("k0",), (f"k{keys - 1}",)])
