"""Reading the top of a CSV file: its dialect, any title above the header, and the column names."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from reducer.errors import RecordError, opt, truncate
from reducer.formats.codec import MOST_COLUMNS, text_of
from reducer.formats.csv import rows
from reducer.formats.csv.cell_types import is_number
from reducer.formats.csv.cells import Cells
from reducer.formats.csv.codec import CsvCodec
from reducer.formats.csv.dialect import Dialect, Record
from reducer.formats.csv.rows import Row
from reducer.formats.csv.split import CsvSplitter
from reducer.options import ReadOptions

_ROWS_JUDGED = 50
_DELIMITERS = ",;\t|"
_ANY_PADDING = 1 << 30


class Head(NamedTuple):
    codec: CsvCodec
    splitter: CsvSplitter
    lines: int  # Before the first record.
    notes: list[str]


class _Reading:
    """The first rows in one dialect, and where a table would start in them."""

    def __init__(self, head: bytes, dialect: Dialect, has_header: bool) -> None:
        self.dialect = dialect
        cut = CsvSplitter(dialect, strict=None).cut(np.frombuffer(head, np.uint8), last=False)
        records = [Record(raw, dialect) for raw in cut.records[:_ROWS_JUDGED].to_pylist()]
        self.rows = [Row(each.cells(), each, int(line)) for each, line in zip(records, cut.lines, strict=False)]
        widths = Counter(len(row.cells) for row in reversed(self.rows))
        self.width, self.spare = widths.most_common(1)[0][0] if widths else 0, 0
        if has_header and self.width > 1 and (spare := self._empty_last_columns()):
            table = cut.records[next(at for at, each in enumerate(records) if each.width == self.width) :]
            if (
                Cells(table, dialect, self.width - spare, spare, ()).sound
                >= Cells(table, dialect, self.width, 0, ()).sound
            ):
                self.width, self.spare = self.width - spare, spare
                self.rows = [self._trimmed(row) for row in self.rows]
        self.start = next((at for at in range(len(self.rows)) if self._starts_table(at)), 0)
        table = self.rows[self.start :]
        self.agreement = sum(len(row.cells) == self.width for row in table) / max(len(table), 1)

    def _empty_last_columns(self) -> int:
        """Those with neither a name nor a value, as a separator after every row leaves."""
        table = [row.cells for row in self.rows if len(row.cells) == self.width]
        used = next((at for at in range(self.width, 1, -1) if any(cells[at - 1] for cells in table)), 1)
        # In a column of SQL statements, the last semicolon is text.
        return self.width - used if used > 1 or len(self.rows[0].cells) == self.width else 0

    def _trimmed(self, row: Row) -> Row:
        fits = len(row.cells) <= self.width + self.spare and not any(row.cells[self.width :])
        return row._replace(cells=row.cells[: self.width]) if fits else row

    def gap_before(self, at: int) -> bool:
        above = self.rows[at - 1]
        return self.rows[at].line > above.line + above.record.raw.count(self.dialect.newline)

    def _starts_table(self, at: int) -> bool:
        row, below = self.rows[at], self.rows[at + 1 : at + 7]
        if len(row.cells) != self.width:
            return False
        set_off = len(below) > 1 and self.gap_before(at + 1)
        if row.filled == 1 < self.width and row.cells[0].strip():  # A spreadsheet pads a title to the table's width.
            headers = (rows.is_header(other, self.rows[at + 1 :]) for other in below if other.filled > 1)
            return not (set_off or any(headers))
        return not (set_off and not self.gap_before(at + 2) and rows.is_header(below[0], self.rows[at + 1 :]))

    @property
    def has_title(self) -> bool:
        """Whether what stands above the table can only be a title."""
        above, (first, *below) = self.rows[: self.start], self.rows[self.start :]
        if self.agreement < 0.8 or (any(map(is_number, first.cells)) and not rows.is_numbered(first)):
            return False
        double_spaced = below and all(map(self.gap_before, range(self.start + 1, len(self.rows))))
        set_off = self.gap_before(self.start) and not double_spaced
        comments = all(row.record.raw.startswith(b"#") for row in above)
        lone = comments or all(row.filled == 1 for row in above)
        if rows.is_header(first, below) or rows.is_numbered(first):
            # It may be the header itself, above a row whose numbers are all missing.
            doubtful = rows.may_be_names(above[-1]) and (len(above) == 1 or len(above[-1].cells) == self.width)
            return lone or (set_off and not doubtful)
        # Nothing shows that the next row is a header, so this one might be, above cells that should have been quoted.
        return comments or (lone and set_off and (" " in above[0].cells[0].strip() or above[0].record.width > 1))


def _reading(head: bytes, dialect: Dialect, has_header: bool) -> _Reading:
    """With padding if a space follows every separator in the table: one, or any number if they line up columns."""
    separator = dialect.delimiter.encode()
    lines = [line.rstrip(b"\r" + separator) for line in head.split(bytes([dialect.newline]), 16)[:16]]
    counts = ([line.count(separator + after) for after in (b"", b" ", b'"')] for line in lines)
    if any(spaced and total == spaced + quoted for total, spaced, quoted in counts):
        padded = _Reading(head, dialect._replace(padding=_ANY_PADDING), has_header)
        spaces = [row.record.paddings() for row in padded.rows[padded.start :]]
        if spaces and spaces[0] and all(map(all, spaces)):
            return padded if max(spaces[0]) > 1 else _Reading(head, dialect._replace(padding=1), has_header)
    return _Reading(head, dialect, has_header)


def read_head(head: bytes, options: ReadOptions, tabs_first: bool, bom: bytes) -> Head | None:
    """None if `head` holds no whole row. A RecordError's index is a line of `head`, from 0."""
    first_end = re.search(rb"\r+\n|\r|\n", re.sub(rb'"[^"]*"', b"", head[: 1 << 16]))
    newline = 13 if first_end and first_end[0] == b"\r" else 10
    delimiters = options.delimiter or ("\t" if tabs_first and b"\t" in head else _DELIMITERS)
    declared = b""
    if found := re.match(rb"sep=([^\r\n])(\r*\n|\r)", head):  # Excel's way to name the separator.
        # It becomes an empty row, so that lines keep their numbers.
        head, declared, delimiters = head[found.start(2) :], found[0], options.delimiter or chr(found[1][0])
    present = [delimiter for delimiter in delimiters if delimiter.encode() in head] or [delimiters[0]]
    dialect = Dialect(",", not options.no_quotes, newline, (options.escape or "").strip('"') * (not options.no_quotes))
    readings = [_reading(head, dialect._replace(delimiter=each), not options.no_header) for each in present]
    readings = [reading for reading in readings if reading.rows]
    if not readings:
        return None
    reading, start = _choose(readings, options, delimiters if declared else "\t" if tabs_first else ",")
    dialect, titles, (first, *below) = reading.dialect, reading.rows[:start], reading.rows[start:]
    if len(first.cells) > MOST_COLUMNS:
        raise RecordError(first.line, f"there are too many columns. The limit is {MOST_COLUMNS:,}.")
    names, header = ([""] * len(first.cells), b"") if options.no_header else (first.cells, first.record.raw)
    text_of(header, first.line)
    if header and options.skip_rows is None:
        _check_header(first, below)
    preamble = bom + (declared if declared[4:5] == dialect.delimiter.encode() else b"")
    codec = CsvCodec(_unique(names), dialect, header, reading.spare * (len(names) == reading.width), preamble)
    headings = [declared, *(title.record.raw for title in titles), header]
    splitter = CsvSplitter(
        dialect,
        options.on_error == "fail",
        list(filter(None, headings)) if header and rows.cannot_recur(first, below) else (),
        doubts_quotes=not options.escape and not rows.shows_quoting([first, *below], dialect.delimiter),
    )
    return Head(codec, splitter, first.line + header.count(newline), _notes(titles, first))


def _notes(titles: list[Row], first: Row) -> list[str]:
    if not titles:
        return []
    title = titles[0].record.raw.decode(errors="replace").rstrip("\r\n" + _DELIMITERS)
    more = f" and {len(titles) - 1:,} more row{'s' * (len(titles) > 2)} were" if titles[1:] else " was"
    return [f"{truncate(title)}{more} passed over as a title; the table starts on line {first.line + 1:,}."]


def _check_header(first: Row, below: list[Row]) -> None:
    if rows.is_data(first, below):
        raise RecordError(
            first.line,
            "the first row holds values like the rows below it, so it may not be a header.",
            f"Pass {opt('no_header', True)} if it is data, or {opt('skip_rows', first.line)} if it is the header.",
        )
    if rows.is_above_header(first, below):
        raise RecordError(
            first.line,
            "this row names only some columns and the next may name them all.",
            f"Pass {opt('skip_rows', below[0].line)} if the next is the header, or {opt('skip_rows', first.line)} if "
            "this is.",
        )


def _choose(readings: list[_Reading], options: ReadOptions, usual: str) -> tuple[_Reading, int]:
    """The dialect, and the row that the table starts at."""
    tables = [reading for reading in readings if reading.width > 1 and options.skip_rows is None]
    if not any(table.start == 0 and table.agreement >= 0.8 for table in tables):
        for table in sorted(tables, key=lambda table: (table.start, -table.width)):
            if table.start and table.has_title:
                return table, table.start
    split = [reading for reading in readings if reading.rows[0].record.width > 1]
    if split:

        def merit(reading: _Reading) -> tuple[bool, int, bool]:
            width = len(reading.rows[0].cells)
            return width == reading.width, width, reading.agreement == 1

        best, *others = sorted(split, key=merit, reverse=True)
        if others and merit(others[0]) == merit(best):
            both = " and ".join(repr(reading.dialect.delimiter) for reading in (best, others[0]))
            raise RecordError(
                best.rows[0].line, f"the separator is ambiguous: {both} both fit.", f"Pass {opt('delimiter')}."
            )
        tables = [best] * (best in tables and best.start > 0 and best.rows[0].filled > 1)
    for table in tables if split or not options.delimiter else ():
        if table.agreement == 1 and len(table.rows) - table.start > 1:
            raise _title_or_header(table)
    if split:
        return best, 0
    single = next((reading for reading in readings if reading.dialect.delimiter == usual), readings[0])
    if not options.delimiter:  # One column: other separators in its cells are text.
        single.dialect = single.dialect._replace(delimiter=usual)
    single.dialect = single.dialect._replace(padding=0)
    return single, 0


def _title_or_header(table: _Reading) -> RecordError:
    first, width = table.rows[0], len(table.rows[0].cells)
    found = f"has {width:,} cell{'s' * (width > 1)} and those below have {table.width:,} cells"
    otherwise = f"{opt('delimiter', 'tab')} for one column" if width == 1 else "give the header a name for each column"
    if width == table.width:
        found, otherwise = "stands above another that could be a header", f"{opt('skip_rows', first.line)} if not"
    return RecordError(
        first.line,
        f"this row {found}, so it may be a title or the header.",
        f"Pass {opt('skip_rows', table.rows[table.start].line)} for a title, or {otherwise}.",
    )


def _unique(names: list[str]) -> tuple[str, ...]:
    """Name blank columns by their place and number repeated ones, without taking a name that the header has."""
    given, used = set(names), dict[str, None]()
    for place, name in enumerate(names, 1):
        stem = candidate = name if name.strip() else f"column_{place}"
        count = 1
        while candidate in used or (candidate != name and candidate in given):
            count += 1
            candidate = f"{stem}_{count}"
        used[candidate] = None
    return tuple(used)
