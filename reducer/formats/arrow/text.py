"""Arrow values as text: JSON for any type, and plain text for a CSV cell. Exact, and vectorised at every depth."""

import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa

from reducer.arrays import concat_strings, matches, numpy_of, offsets_from, offsets_of, pc, positions_of, texts_from
from reducer.errors import RecordError, opt, truncate
from reducer.formats.arrow.types import fits_parquet, is_list, is_text, items_of, parquet_type

_ENCODER = msgspec.json.Encoder()
_WRITE_PARQUET = f"Write Parquet, which holds it as it is, or leave it out with {opt('drop')}."
_PLAIN_TYPES = {pa.type_for_alias(name).id for name in ("bool", "int32", "int64", "float", "double", "string")}
_NOT_UTF8 = "a string is not UTF-8, so the file is damaged or was written wrongly."


@contextmanager
def in_column(name: str) -> Iterator[None]:
    """Name the column in a RecordError raised inside."""
    try:
        yield
    except RecordError as error:
        raise RecordError(error.index, f"in {truncate(name)}, {error.texts[0]}", error.texts[1]) from None


def check_utf8(array: pa.Array) -> pa.Array:
    """Parquet's reader takes strings on trust."""
    if is_text(array.type):
        try:
            array.validate(full=True)
        except pa.ArrowInvalid:
            raise RecordError(-1, _NOT_UTF8) from None
    return array


def as_text(array: pa.Array, lenient: bool = False) -> pa.Array:
    """Strings as they are, times in ISO 8601, and anything else as JSON. Null stays null.

    A value with no form as text, such as an image's bytes, is an error; or if `lenient` is spelled as Python shows it.
    """
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary_decode(), lenient)
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if name := parquet_type(kind):
        return _parquet_text(array.storage, name, lenient)
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(array.cast(pa.bool_()) if isinstance(kind, pa.Bool8Type) else array.storage, lenient)
    if pa.types.is_struct(kind) or is_list(kind):
        return pc.if_else(array.is_valid(), as_json(array, lenient), pa.scalar(None, pa.string()))
    if pa.types.is_floating(kind):
        return _float_text(array.cast(pa.float64()))
    if pa.types.is_duration(kind):
        return concat_strings(array.cast(pa.string()), kind.unit)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _time_text(array)
    try:
        return array.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        if lenient:
            return pa.array(list(map(_shown, array.to_pylist())), pa.string())
        remedy = _WRITE_PARQUET if fits_parquet(kind) else "Cast it to another type first."
        raise RecordError(-1, f"a value of type {kind} has no form as text.", remedy) from None


def _parquet_text(storage: pa.Array, name: str, lenient: bool) -> pa.Array:
    if name == "INTERVAL":
        return pa.array([value and _interval_text(value) for value in storage.to_pylist()], pa.string())
    if name == "TIME(UTC)":
        return concat_strings(as_text(storage), "Z")
    if not lenient and storage.null_count < len(storage):
        raise RecordError(-1, f"a value of Parquet's type {name} has no form as text.", _WRITE_PARQUET)
    return as_text(storage, lenient)


def _interval_text(value: bytes) -> str:
    """In ISO 8601. Months, days and time stay apart, since none is a fixed number of the next."""
    months, days, milliseconds = struct.unpack("<III", value)
    return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"


def _shown(value: object) -> str | None:
    """Bytes that are text stay so, as they do in a batch where all are."""
    try:
        return None if value is None else value.decode() if isinstance(value, bytes) else repr(value)
    except UnicodeDecodeError:
        return repr(value)


def as_json(array: pa.Array, lenient: bool = False) -> pa.Array:
    """JSON text for each value, `null` included."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_json(array.dictionary_decode(), lenient)
    if isinstance(kind, pa.JsonType):
        return pc.replace_substring_regex(_checked_json(as_text(array).fill_null("null")), r"[\r\n]", " ")
    if isinstance(kind, pa.BaseExtensionType) and not (isinstance(kind, pa.UuidType) or parquet_type(kind)):
        return as_json(array.cast(pa.bool_()) if isinstance(kind, pa.Bool8Type) else array.storage, lenient)
    if pa.types.is_struct(kind):
        text = objects_json([field.name for field in kind], array.flatten(), len(array), lenient=lenient)
    elif is_list(kind):
        items, lengths = items_of(array)
        if pa.types.is_map(kind):
            pairs = concat_strings(_quoted(as_text(items.field(0), lenient)), ":", as_json(items.field(1), lenient))
            text = _bracketed("{", pairs, lengths, "}")
        else:
            text = _bracketed("[", as_json(items, lenient), lengths, "]")
    elif any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return as_text(array).fill_null("null")
    else:
        return _quoted(array if is_text(kind) else as_text(array, lenient))
    return pc.if_else(array.is_valid(), text, "null") if array.null_count else text


def _checked_json(texts: pa.Array) -> pa.Array:
    """No writer checks what it is given for a JSON column."""
    try:
        for text in texts.to_pylist():
            json.loads(text)
    except ValueError:
        raise RecordError(-1, "a value of this JSON column is not valid JSON.", "Cast the column to text.") from None
    return texts


def objects_json(
    names: list[str], columns: list[pa.Array], count: int, end: str = "}", lenient: bool = False
) -> pa.Array:
    if not names:
        return pa.repeat("{" + end, count)
    if len(names) > 32:
        return _wide_objects_json(names, columns, count, end, lenient)
    parts: list[pa.Array | str] = []
    for name, column in zip(names, columns, strict=True):
        with in_column(name):
            parts += [("," if parts else "{") + _ENCODER.encode(name).decode() + ":", as_json(column, lenient)]
    return concat_strings(*parts, end)


def _wide_objects_json(names: list[str], columns: list[pa.Array], count: int, end: str, lenient: bool) -> pa.Array:
    """Columns of one plain type are spelled together, since thousands of short ones would cost several calls each."""
    groups: dict[int, list[int]] = {}
    for at, column in enumerate(columns):
        kind = column.type.id
        groups.setdefault(kind if kind in _PLAIN_TYPES else -1 - at, []).append(at)
    width = len(names)
    keys = concat_strings(pa.array(["{"] + [","] * (width - 1)), _quoted(pa.array(names, pa.string())), ":")
    texts, taken = [keys, pa.array([end])], width + 1
    order = np.empty((count, 2 * width + 1), np.int32)
    order[:, ::2] = np.arange(width + 1)
    for places in groups.values():
        with in_column(names[places[0]]) if len(places) == 1 else nullcontext():
            values = pa.concat_arrays([columns[at] for at in places]) if places[1:] else columns[places[0]]
            texts.append(as_json(values, lenient))
        order[:, 1::2][:, places] = np.arange(taken, taken + len(values)).reshape(len(places), count).T
        taken += len(values)
    pieces = pa.concat_arrays(texts).take(order.ravel())
    return texts_from(pieces.buffers()[2], offsets_of(pieces)[:: 2 * width + 1], pa.string())


def joined_items(items: pa.Array, lengths: np.ndarray, between: str) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(offsets_from(lengths).astype(np.int32), items), between)


def _bracketed(opening: str, items: pa.Array, lengths: np.ndarray, closing: str) -> pa.Array:
    return concat_strings(opening, joined_items(items, lengths, ","), closing)


def _quoted(texts: pa.Array) -> pa.Array:
    try:
        data = np.frombuffer(_ENCODER.encode_lines(texts.to_pylist()), np.uint8)
    except UnicodeDecodeError:
        raise RecordError(-1, _NOT_UTF8) from None
    return pc.ascii_rtrim(texts_from(data, np.concatenate([[0], positions_of(data, 10) + 1]), pa.string()), "\n")


def _float_text(array: pa.Array) -> pa.Array:
    """The shortest text that reads back as the same float, with NaN and Infinity as Python writes them."""
    text, values = array.cast(pa.string()), numpy_of(array.fill_null(0.5))
    if (values == np.trunc(values)).any():
        text = pc.replace_substring_regex(text, r"^-?\d+$", r"\0.0")
    if not np.isfinite(values).all():
        text = pc.replace_substring(pc.replace_substring(text, "inf", "Infinity"), "nan", "NaN")
    return text


def _time_text(array: pa.Array) -> pa.Array:
    if getattr(array.type, "tz", None):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    text = array.cast(pa.string())
    if (distant := matches(text, "^<")).any():  # Arrow spells no year beyond 32767.
        zone: Literal["UTC", "naive"] = "UTC" if getattr(array.type, "tz", None) else "naive"
        spelled = np.datetime_as_string(numpy_of(array.filter(distant)), timezone=zone)
        text = pc.replace_with_mask(text, distant, pa.array(spelled.tolist(), pa.string()))
    return pc.replace_substring(text, " ", "T")
