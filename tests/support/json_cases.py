"""Random JSON records, often damaged, and what the kernels must agree with the exact path about."""

import json
from contextlib import suppress

import pyarrow as pa

from reducer.errors import RecordError
from reducer.formats.codec import raw_payload
from reducer.formats.column import ObjectColumn
from reducer.formats.json.codec import JsonCodec
from reducer.formats.json.exact import parse_record
from reducer.formats.json.values import JsonRecords, json_text

CODEC = JsonCodec()
KEYS = ["a", "b", "c", "é", "", 'q"', "a longer key"]
NUMBERS = """
    0 -1 7 123456789 2.0 2.75 1e2 1E+2 -1.5e-7 -0.0 0.1234567890123456789012 1e400 -1e400 1e-400 4.9e-324 NaN Infinity
    -Infinity 1e22 1e23 9007199254740993.0 0.000000000000000000000001 123456789012345678.5 1.7976931348623157e308
"""
LONG = [sign * (2**power + step) for sign in (1, -1) for power in (53, 63, 64, 70) for step in (-1, 0, 1)]
STRINGS = rb"a bc 1234567 \" \\ \/ \b \f \n \r \t \u00e9 \u0000 \uD7FF \ue000 \u07ff \ud83d\ude00 \uDBFF\uDFFF } , :"
PIECES = [*STRINGS.split(), " é中😀".encode(), b"\x7f"]
DAMAGE = [*(bytes([byte]) for byte in b'{}[]",:\\ \t\0\x1f\xff\xc3-+.e019ntfuNIg'), b"", b"-0", rb"\ud83d", rb"\ude00"]


def value_from(rng, kinds, path):
    """A place mostly keeps its kind of value, as in real records."""
    choices = "nbiIfFslo" if len(path) < 3 else "nbiIfFs"
    kind = kinds.setdefault(path, rng.choice(choices)) if rng.random() < 0.9 else rng.choice("nnn" + choices)
    if kind == "l":
        return b"[%s]" % b", ".join(value_from(rng, kinds, (*path, None)) for _ in range(rng.randrange(4)))
    if kind == "o":
        return object_from(rng, kinds, path)
    if kind == "s":
        return b'"%s"' % b"".join(rng.choices(PIECES, k=rng.randrange(6)))
    spelled = {
        "n": ["null"],
        "b": ["true", "false"],
        "i": [rng.randrange(-9, 10 ** rng.randrange(16))],
        "I": LONG,
        "f": NUMBERS.split(),
        "F": [rng.random() * 10 ** rng.randrange(-30, 30), round(rng.uniform(-99, 99), rng.randrange(17))],
    }
    return str(rng.choice(spelled[kind])).encode()


def object_from(rng, kinds, path=()):
    keys = rng.sample(KEYS, rng.randrange(4)) if rng.random() < 0.98 else ["a", "b", "a"]
    space, escape = rng.choice([b"", b"", b" ", b"\t \r"]), rng.random() < 0.02
    if kinds.get("alike") and not path:  # The scan takes such records by a shorter way.
        keys, space = kinds.setdefault("layout", (keys, space))
    spelled = [(json.dumps(key, ensure_ascii=escape).encode(), value_from(rng, kinds, (*path, key))) for key in keys]
    return b"{%s}" % b",".join(space.join([b"", key, b":", value, b""]) for key, value in spelled)


def records_from(rng):
    kinds = {"alike": rng.random() < 0.5}
    records = [object_from(rng, kinds) for _ in range(rng.randrange(1, 6))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        record = records[row := rng.randrange(len(records))]
        at = rng.randrange(len(record) + 1)
        records[row] = record[:at] + rng.choice(DAMAGE) + record[at + rng.choice([0, 1, 1, 999]) :]
    return [record + rng.choice([b"\n", b"\r\n"]) for record in records]


def payload_of(records):
    return raw_payload(pa.array([b"before", *records], pa.binary())[1:])


def exactly(records):
    """Each record's object, or None if it is malformed."""
    objects = [None] * len(records)
    for row, record in enumerate(records):
        with suppress(RecordError):
            objects[row] = parse_record(record, row)
    return objects


def facts(inferred):
    fields = [(key, facts(child)) for key, child in inferred.fields.items()]
    return inferred.kinds, inferred.widest, inferred.item and facts(inferred.item), fields


def spelled(arrays):
    """Arrays as text, in which NaN equals NaN and -0.0 is not 0.0."""
    for array in arrays.values():
        array.validate(full=True)
    return repr({name: (array.type, array.to_pylist()) for name, array in arrays.items()})


def at_path(value, path):
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def kept(record, paths):
    found = {}
    for key in dict.fromkeys(path[0] for path in paths if path[0] in record):
        below = [path[1:] for path in paths if path[0] == key]
        if not all(below):
            found[key] = record[key]
        elif isinstance(record[key], dict) and (inner := kept(record[key], below)):
            found[key] = inner
    return found


def dropped(value, paths):
    if not isinstance(value, dict):
        return value
    left = [key for key in value if (key,) not in paths]
    return {key: dropped(value[key], [path[1:] for path in paths if path[:1] == (key,)]) for key in left}


def check_reading(records, paths):
    """Faults, types, arrays, cells and projected columns."""
    objects = exactly(records)
    assert [fault.index for fault in CODEC.faults(payload_of(records))] == [
        row for row, record in enumerate(objects) if record is None
    ]
    payload = payload_of([record for record, parsed in zip(records, objects, strict=True) if parsed is not None])
    objects = [record for record in objects if record is not None]
    if len(objects) < len(records):
        with suppress(RecordError):
            CODEC.decode(payload_of(records))
            raise AssertionError("a malformed record was decoded")
    exact, fast = JsonRecords(objects), CODEC.decode(payload)
    assert facts(fast.inferred) == facts(exact.inferred)
    wider = exact.inferred | JsonRecords([{"a": 0.5, "b": {"new": 1}, "c": [None], "new": "x"}]).inferred
    for schema in (exact.inferred.schema, wider.schema):
        assert spelled(fast.arrays(schema)) == spelled(exact.arrays(schema))
    assert spelled(fast.cells()) == spelled(exact.cells())
    for path, column in zip(paths, CODEC.project(payload, paths), strict=True):
        expected = ObjectColumn([at_path(record, path) for record in objects])
        assert column.identity() == expected.identity()
        assert column.text() == expected.text()
        assert column.present().tolist() == expected.present().tolist()


def check_rewriting(records, keep, drop, added):
    rewrite = CODEC.projection(keep, drop, {name: pa.scalar(value) for name, value in added.items()}).apply
    rewritten = rewrite(payload_of(records)).column(0).to_pylist()
    for before, after, record, found in zip(records, rewritten, exactly(records), exactly(rewritten), strict=True):
        if record is None:
            assert after == before or not before.isascii()  # Bytes that are not UTF-8 may go with their column.
        else:
            expected = dropped(record if keep is None else kept(record, keep), drop) | added
            assert (json_text(found), after[-1:]) == (json_text(expected), b"\n")


def check_case(rng):
    def paths():
        return [tuple(rng.choices(KEYS[:4], k=rng.randrange(1, 3))) for _ in range(rng.randrange(4))]

    records = records_from(rng)
    check_reading(records, paths())
    check_rewriting(records, rng.choice([None, paths()]), paths(), rng.choice([{}, {"from": 'x"', "year": 2024}]))
