"""Finding CSV records without parsing them.

Only runs of quotation marks decide whether a newline is inside a cell. An even run changes nothing. An odd run at the
start of a cell opens a quoted cell or closes the one that is open. An odd run elsewhere closes it, or is plain text as
in `5" nail`; either way what follows is outside. So the state is the parity of the first kind since the last of the
second, which numpy computes for a whole block.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reducer.arrays import positions_of, texts_from
from reducer.errors import RecordError
from reducer.formats.splitting import Cut, windows, without
from reducer.runtime.sorting import run_starts

STRAY_QUOTE = (
    "a quoted cell has text after its closing quotation mark, or an earlier one is never closed. "
    "If quotation marks are ordinary text in this file, pass --no-quotes."
)


class Dialect(NamedTuple):
    delimiter: str = ","
    quoted: bool = True
    newline: int = 10  # 13 in files from old Macs.


class Quotes(NamedTuple):
    starts: np.ndarray  # Of each run of quotation marks.
    inside: np.ndarray  # Before the first run, and after each.
    strays: np.ndarray  # Where text follows a closing mark.


def quotes_in(data: np.ndarray, dialect: Dialect) -> Quotes:
    """`data` starts at the start of a record."""
    marks = positions_of(data, ord('"')) if dialect.quoted else np.empty(0, np.int64)
    if not len(marks):
        return Quotes(marks, np.zeros(1, bool), marks)
    if _simply_alternate(data, marks, dialect):
        return Quotes(marks, np.tile([False, True], len(marks) // 2 + 1), marks[:0])
    firsts = np.flatnonzero(run_starts(marks - np.arange(len(marks))))
    starts, lengths = marks[firsts], np.diff(firsts, append=len(marks))
    separates = np.zeros(256, bool)
    separates[[ord(dialect.delimiter), dialect.newline]] = True
    opens, odd = separates[data[starts - 1]] | (starts == 0), (lengths & 1).astype(bool)
    toggles = np.cumsum(odd & opens, dtype=np.int32)
    inside = np.concatenate([[False], ((toggles - np.maximum.accumulate(toggles * (odd & ~opens))) & 1).astype(bool)])
    after = (starts + lengths)[~inside[1:] & (inside[:-1] | opens)]
    after = after[after < len(data)]
    separates[[10, 13]] = True
    return Quotes(starts, inside, after[~separates[data[after]]])


def _simply_alternate(data: np.ndarray, marks: np.ndarray, dialect: Dialect) -> bool:
    """Whether every other mark opens a cell and the rest close one, as in CSV that a library wrote."""
    before, after = data.take(marks[0::2] - 1), data.take(marks[1::2] + 1, mode="clip")
    before[0] = before[0] if marks[0] else dialect.newline
    edges = b'"' + dialect.delimiter.encode() + bytes([dialect.newline])
    return not before.tobytes().translate(None, edges) and not after.tobytes().translate(None, edges + b"\r\n")


class CsvSplitter:
    overlong_hint = "A quotation mark may be unclosed; if they are ordinary text in this file, pass --no-quotes."

    def __init__(self, dialect: Dialect, strict: bool | None) -> None:
        """A stray quotation mark can swallow rows, so if `strict` it is refused even in a record that is not chosen.

        If False it is refused only where it has joined lines, since skipping those would lose sound rows. None is for
        trying a dialect, and refuses none.
        """
        self.newline, self._dialect, self._strict = dialect.newline, dialect, strict
        self._blank = rf"^[ \t\r\n{re.escape(dialect.delimiter)}]*$"
        self._blank_byte = np.zeros(256, bool)
        self._blank_byte[list(b" \t\r\n" + dialect.delimiter.encode())] = True

    def _scan(self, data: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For each window: where records start and on which lines, and the same for stray marks."""
        zero, line, inside = np.zeros(1, np.int64), 0, False
        yield zero, zero, zero[:0], zero[:0]
        for start, stop in windows(data, ord('"')):
            window = data[start:stop]
            if inside or (start and data[start - 1] not in (self.newline, ord(self._dialect.delimiter))):
                begun = list(b'"' * inside + b"\xff")  # Stands for the part of this cell that came before.
                window, start = np.insert(window, 0, begun), start - len(begun)
            newlines, quotes = positions_of(window, self.newline), quotes_in(window, self._dialect)
            closing = np.flatnonzero(~quotes.inside[np.searchsorted(quotes.starts, newlines)])
            stray_lines = np.searchsorted(newlines, quotes.strays) + line
            yield newlines[closing] + (start + 1), closing + (line + 1), quotes.strays + start, stray_lines
            line, inside = line + len(newlines), bool(quotes.inside[len(quotes.starts)])

    def cut(self, data: np.ndarray, last: bool) -> Cut:
        offsets, lines, strays, stray_lines = map(np.concatenate, zip(*self._scan(data), strict=True))
        if self._strict is not None and len(strays):
            faulty = lines[np.searchsorted(offsets, strays, "right") - 1]
            if len(faulty := faulty[self._strict | (stray_lines > faulty)]):
                raise RecordError(int(faulty[0]), STRAY_QUOTE)
        if last and offsets[-1] < len(data):
            raise RecordError(
                int(lines[-1]),
                "a quotation mark is never closed. Close it, or pass --no-quotes if they are ordinary text here.",
            )
        suspects = (
            self._blank_byte[data[offsets[:-1]]] & self._blank_byte[data[np.maximum(offsets[1:] - 2, offsets[:-1])]]
        )
        records, starts = without(texts_from(data, offsets), lines[:-1], suspects, self._blank)
        return Cut(records, starts, int(offsets[-1]), int(lines[-1]))
