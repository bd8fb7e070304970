"""Arrow values as text: JSON for any type, and plain text for a CSV cell. Exact, and vectorised at every depth."""

from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reducer.arrays import glued, matches, numpy_of, offsets_from, positions_of, texts_from
from reducer.errors import RecordError
from reducer.formats.arrow_types import is_list, is_text, items_of

_ENCODER = msgspec.json.Encoder()
_TO_PARQUET = "Write Parquet, which holds it as it is."


def as_text(array: pa.Array) -> pa.Array:
    """Strings as they are, times in ISO 8601, and anything else as JSON. Null stays null."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_text(array.dictionary_decode())
    if isinstance(kind, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        return as_text(array.cast(pa.bool_()) if isinstance(kind, pa.Bool8Type) else array.storage)
    if pa.types.is_nested(kind):
        return pc.if_else(array.is_valid(), as_json(array), pa.scalar(None, pa.string()))
    if pa.types.is_floating(kind):
        return _float_text(array.cast(pa.float64()))
    if pa.types.is_duration(kind):
        return glued(array.cast(pa.string()), kind.unit)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _time_text(array)
    try:
        return array.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise RecordError(-1, f"a value of type {kind} has no form as text. {_TO_PARQUET}") from None


def as_json(array: pa.Array) -> pa.Array:
    """JSON text for each value, `null` included."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return as_json(array.dictionary_decode())
    if isinstance(kind, pa.JsonType):
        return pc.replace_substring_regex(as_text(array), r"[\r\n]", " ").fill_null("null")
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return as_json(array.cast(pa.bool_()) if isinstance(kind, pa.Bool8Type) else array.storage)
    if pa.types.is_struct(kind):
        text = objects_json([field.name for field in kind], array.flatten(), len(array))
    elif is_list(kind):
        items, lengths = items_of(array)
        if pa.types.is_map(kind):
            text = _bracketed("{", glued(_quoted(as_text(items.field(0))), ":", as_json(items.field(1))), lengths, "}")
        else:
            text = _bracketed("[", as_json(items), lengths, "]")
    elif pa.types.is_nested(kind):
        raise RecordError(-1, f"a value of type {kind} has no form as text.")
    elif any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return as_text(array).fill_null("null")
    else:
        return _quoted(array if is_text(kind) else as_text(array))
    return pc.if_else(array.is_valid(), text, "null") if array.null_count else text


def objects_json(names: list[str], columns: list[pa.Array], count: int, end: str = "}") -> pa.Array:
    if not names:
        return pa.repeat("{" + end, count)
    keys = [("," if at else "{") + _ENCODER.encode(name).decode() + ":" for at, name in enumerate(names)]
    return glued(*(part for key, column in zip(keys, columns, strict=True) for part in (key, as_json(column))), end)


def joined_items(items: pa.Array, lengths: np.ndarray, between: str) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(offsets_from(lengths).astype(np.int32), items), between)


def _bracketed(opening: str, items: pa.Array, lengths: np.ndarray, closing: str) -> pa.Array:
    return glued(opening, joined_items(items, lengths, ","), closing)


def _quoted(texts: pa.Array) -> pa.Array:
    data = np.frombuffer(_ENCODER.encode_lines(texts.to_pylist()), np.uint8)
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
