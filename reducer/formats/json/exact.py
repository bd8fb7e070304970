"""The authority on what JSON says. msgspec parses a payload at once; what it refuses, such as NaN, goes to `json`."""

import json
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, offsets_of
from reducer.formats.codec import TOO_DEEP, MalformedRecord, text_of
from reducer.kernels.json_cut import Brackets

# The parsers go as deep as the thread's stack allows, which differs between machines.
_MOST_LEVELS = 1000
_OBJECTS = msgspec.json.Decoder(dict)


def parse_records(records: pa.Array, first: int = 0) -> list[dict[str, Any]]:
    """An error's index counts from `first`."""
    if (objects := _parse_together(records)) is not None:
        return objects
    return [parse_record(record, index) for index, record in enumerate(records.to_pylist(), first)]


def parse_checked(text: bytes) -> Any:
    """Any value that is known to be JSON."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)


def _one_object_each(records: pa.Array) -> bool:
    """Whether a parser that ignores line ends, and finds as many values as there are records, has found one in each.

    Inside a JSON value } is never followed by {, so it is enough that every record starts and ends with a brace.
    """
    data, offsets = bytes_of(records), offsets_of(records)
    offsets = (offsets - offsets[0]).astype(np.intp)
    lasts = offsets[1:] - 2
    return bool((data[offsets[:-1]] == ord("{")).all() and (data[lasts - (data[lasts] == 13)] == ord("}")).all())


def _parse_together(records: pa.Array) -> list[Any] | None:
    """Parse all records in one call, or give None if that does not prove each to be one JSON object."""
    if not len(records):
        return []
    if not _one_object_each(records) or Brackets(bytes_of(records).data).nesting() > _MOST_LEVELS:
        return None
    try:
        parsed = _OBJECTS.decode_lines(bytes_of(records).data)
    except ValueError, RecursionError, msgspec.DecodeError:
        return None
    return parsed if len(parsed) == len(records) else None


def parse_record(record: bytes, index: int) -> dict[str, Any]:
    if Brackets(memoryview(record)).nesting() > _MOST_LEVELS:
        raise MalformedRecord(index, TOO_DEEP)
    try:
        return _OBJECTS.decode(record)
    except ValueError, RecursionError, msgspec.DecodeError:
        text = text_of(record, index).rstrip("\r\n")
    try:
        value = json.loads(text)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        raise MalformedRecord(index, TOO_DEEP) from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])[1:-1]
        raise MalformedRecord(index, f"{half} is half of a character (a lone surrogate), which is not text.") from None
    except json.JSONDecodeError as error:
        if not text:
            raise MalformedRecord(index, "the array has a comma with no record after it.") from None
        if error.msg == "Extra data" and text[error.pos - 1] == "\r":
            raise MalformedRecord(
                index, "lines end in CR alone, and JSONL needs LF or CR LF.", "Convert them."
            ) from None
        if error.msg.startswith("Unterminated"):
            raise MalformedRecord(index, "the record ends inside a string.") from None
        problem = (
            "it ends too early"
            if error.pos >= len(text)
            else f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        )
        raise MalformedRecord(index, f"the record is not valid JSON: {problem}.") from None
    except ValueError:
        raise MalformedRecord(index, "a number has more than 4,300 digits.") from None
    if not isinstance(value, dict):
        kind = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}.get(type(value), "a number")
        raise MalformedRecord(index, f"the record is {kind}, not a JSON object.")
    return value
