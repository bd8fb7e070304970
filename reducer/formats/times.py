"""A column as instants: timestamps, ISO text, epoch seconds, and other spellings that have one reading."""

import math
import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import numpy_of, offsets_of
from reducer.errors import DataError, RecordError, opt, truncate
from reducer.formats.column import Column
from reducer.formats.csv.cell_types import characters_of
from reducer.kernels.times import IsoReader

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_SMALL_SECONDS = 1e8  # Until 1973.
# Later than the year 5138 as seconds, and later than 1973 as milliseconds.
_LATEST_SECONDS = 1e11
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_REMEDY = "Write times as ISO text, such as 2024-03-01T14:30:00Z."
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"(?:(?:T|,?\s+|:)(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d)?(?:[.,]\d+)?)\s*(?P<half>[AP]M)?)?\s*(?:Z|UTC|GMT)?"
    # A zone's name alone is refused, since CST and IST each mean several. After an offset it adds nothing.
    r"(?:\s*(?P<sign>[-+])(?P<offset>\d\d?(?::?\d\d)?)(?: \(?[a-z]+\)?)?)?"
)
_DATES = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?:[a-z]+,\s*)?(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3})[a-z]*\.?[-/ ](?P<year>\d{4})",
    r"(?:[a-z]+,\s*)?(?P<month>[a-z]{3})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",  # With points, the day comes first everywhere.
)
_SPELLINGS = (
    *(day + _CLOCK for day in _DATES),
    r"[a-z]{3} (?P<month>[a-z]{3}) +(?P<day>\d\d?)" + _CLOCK + r" (?P<year>\d{4})",  # C's ctime, and Twitter.
)


def microseconds_of(column: Column) -> np.ndarray:
    """Microseconds since 1970 in UTC, which is assumed where no offset is given. The column must have no nulls."""
    values = column.values
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(values.type):
        ticks, per_second = numpy_of(values.view(pa.int64())), _PER_SECOND[values.type.unit]
        return ticks // 1000 if per_second > 10**6 else ticks * (10**6 // per_second)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return _from_seconds(column.numbers())
    texts = values if pa.types.is_string(values.type) else column.identity()
    if len(texts) and _NUMBER.fullmatch(texts[0].as_py()):
        with suppress(pa.ArrowInvalid):
            return _from_seconds(numpy_of(texts.cast(pa.float64())))
    instants, parsed = iso_microseconds(texts)
    if len(rows := np.flatnonzero(~parsed)):
        instants[rows] = _from_other_spellings(texts.take(rows).dictionary_encode(), rows)
    return instants


def iso_microseconds(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The instant of each string, and whether it is an ISO time at all."""
    instants, parsed = np.empty(len(texts), np.int64), np.empty(len(texts), np.uint8)
    if len(texts):
        IsoReader(characters_of(texts)).read(offsets_of(texts), instants, parsed)
    return instants, parsed.view(bool)


class NumberRange(NamedTuple):
    """The least and greatest of a column's times, if all are numbers small enough to mean something but seconds."""

    lowest: float = math.inf
    highest: float = -math.inf

    @classmethod
    def of(cls, column: Column) -> NumberRange:
        """The column must have rows, and `microseconds_of` must have read it."""
        first = Column(column.values[:1]).identity()[0].as_py().strip()
        if _NUMBER.fullmatch(first) and float(first) < _SMALL_SECONDS:
            seconds = microseconds_of(column) / 1e6
            return cls(float(seconds.min()), float(seconds.max()))
        return cls(-math.inf, math.inf)

    def __or__(self, other: NumberRange) -> NumberRange:
        return NumberRange(min(self.lowest, other.lowest), max(self.highest, other.highest))

    def check(self, name: str, window_microseconds: int) -> None:
        """Years, months such as 202403 and Excel's days are no seconds, which shows when they fill no window."""
        if not 1 <= self.lowest <= self.highest < _SMALL_SECONDS:
            return
        window = window_microseconds / 1e6
        straddles = self.lowest >= 1000 and self.highest - self.lowest < window
        if straddles or self.lowest // window == self.highest // window:
            raise DataError(
                f"Column {truncate(name)} holds {self.lowest:.10g} to {self.highest:.10g}. They were read as epoch "
                "seconds, counted from the start of 1970, and so all lie within one window's length.",
                f"If they are years, months or a spreadsheet's days, pass {opt('key')} in place of {opt('window')}, or "
                f"write them as ISO text, such as 2024-03. If they are seconds, shorten {opt('window')}.",
            )


def _from_other_spellings(texts: pa.DictionaryArray, rows: np.ndarray) -> np.ndarray:
    """Each distinct text is read once. `rows` are for errors."""
    distinct, codes = [text.strip() for text in texts.dictionary.to_pylist()], numpy_of(texts.indices)
    instants, parsed = iso_microseconds(pa.array(list(map(_as_iso, distinct)), pa.string()))
    firsts = rows[np.unique(codes, return_index=True)[1]]
    for at in np.flatnonzero(~parsed).tolist():
        text, row = distinct[at], int(firsts[at])
        if not _NUMBER.fullmatch(text):
            ambiguous = re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text)
            cause = "ambiguous: dates spelled so can have the day or the month first" if ambiguous else "not a time"
            raise RecordError(row, f"{truncate(text)} is {cause}.", _REMEDY)
        instants[at] = _from_seconds(np.array([float(text)]), row)[0]
    return instants[codes]


def _from_seconds(seconds: np.ndarray, first_row: int = 0) -> np.ndarray:
    if len(seconds) and _all_read_as_dates(seconds):
        problem = f"{seconds[0]:.0f} is ambiguous: it may be a date without hyphens, or epoch seconds in 1970."
        raise RecordError(first_row, f"{problem} {_REMEDY}")
    if not (fine := np.abs(seconds) < _LATEST_SECONDS).all():
        row = int(np.argmin(fine))
        if not np.isfinite(seconds[row]):
            raise RecordError(first_row + row, f"{seconds[row]} is not a time.", _REMEDY)
        raise RecordError(
            first_row + row,
            f"{seconds[row]:.0f} is not a time in epoch seconds; it may be milliseconds.",
            "Convert it to seconds or ISO text.",
        )
    whole = np.floor(seconds)
    return whole.astype(np.int64) * 10**6 + np.round((seconds - whole) * 1e6).astype(np.int64)


def _all_read_as_dates(numbers: np.ndarray) -> bool:
    """As 20240301 does. Seconds counted from zero pass such numbers too, but hardly ever hold nothing else."""
    if not 1900_01_01 <= numbers[0] <= 2100_12_31:
        return False
    year, month, day = numbers // 10_000, numbers // 100 % 100, numbers % 100
    return bool(((abs(year - 2000) <= 100) & np.isin(month, range(1, 13)) & np.isin(day, range(1, 32))).all())


def _as_iso(text: str) -> str:
    """The text as it is, if it has no known spelling or names a month, week or hour that does not exist."""
    with suppress(ValueError):
        for spelling in _SPELLINGS:
            if found := re.fullmatch(spelling, text, re.IGNORECASE):
                month = int(found["month"]) if found["month"].isdigit() else _MONTHS.index(found["month"].lower()) + 1
                hour, offset = int(found["hour"] or 0), (found["offset"] or "").replace(":", "")
                if found["half"]:
                    hour = range(13).index(hour) % 12 + 12 * (found["half"].upper() == "PM")
                zone = f"{found['sign']}{'0' * (len(offset) % 2)}{offset}" if offset else ""
                return f"{found['year']}-{month:02}-{int(found['day']):02}T{hour:02}{found['minutes'] or ':00'}{zone}"
        if found := re.fullmatch(r"(\d{4}-?W\d\d(?:-?\d)?|\d{4}-\d\d-\d\d)(?:\D(\d.*))?", text):  # A week's day.
            return f"{date.fromisoformat(found[1])}T{found[2] or '00'}"
        if found := re.fullmatch(r"(\d{4})-(\d{3})(T.+)?", text):  # A day of the year.
            day = datetime.strptime(found[1] + found[2], "%Y%j").date()
            return f"{day}{found[3] or ''}" if day.year == int(found[1]) else text
    return text
