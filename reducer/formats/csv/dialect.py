"""How one CSV input spells its records, and the cells of a single record."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from reducer.formats.codec import MOST_COLUMNS
from reducer.kernels.csv_cells import MARKS, Text

BLANK, LIKE_HEADER, SPANS_LINES, STRAY, LATE_STRAY, LINE_BREAK = MARKS


class Dialect(NamedTuple):
    delimiter: str = ","
    quoted: bool = True
    newline: int = 10  # 13 in files from old Macs.
    escape: str = ""  # Before a quotation mark in a cell, beside doubling it.
    padding: int = 0  # The most spaces after a separator that are not part of the next cell.

    def text(self, data: Any) -> Text:
        return Text(data, ord(self.delimiter), self.newline, self.quoted, ord(self.escape or "\0"), self.padding)


class Record:
    """One record, however malformed. Reading stops one cell past the limit on columns."""

    def __init__(self, raw: bytes, dialect: Dialect) -> None:
        self.raw, self._text = raw, dialect.text(raw)
        bounds = np.empty((2, 1, min(len(raw), MOST_COLUMNS) + 1), np.int32)
        self.width, self.faults = self._text.split(*bounds[:, 0])
        self._starts, self._stops = bounds[:, :, : self.width]

    def spelled(self) -> list[bytes]:
        """The cells as they stand, with any quotation marks."""
        return [self.raw[start:stop] for start, stop in zip(self._starts[0], self._stops[0], strict=True)]

    def paddings(self) -> list[int]:
        """The spaces that were passed over before each cell that follows a separator.

        An empty cell need have none, nor need a quoted one, whose mark most readers want at its very start.
        """
        cells = zip(self.spelled()[1:], (self._starts[0, 1:] - self._stops[0, :-1] - 1).tolist(), strict=True)
        return [spaces for cell, spaces in cells if cell and (spaces or not cell.startswith(b'"'))]

    def cells(self) -> list[str]:
        offsets, out = np.empty(self.width + 1, np.int32), bytearray(len(self.raw))
        self._text.copy_cells(self._starts, self._stops, np.zeros(1, np.int32), offsets, memoryview(out))
        return [out[start:stop].decode(errors="replace") for start, stop in pairwise(offsets.tolist())]
