"""Finding JSON records: one a line, the items of an array, or objects printed over several lines."""

import re

import numpy as np
import pyarrow as pa

from reducer.arrays import copied, texts_from
from reducer.errors import RecordError, opt
from reducer.formats.json.wrapper import Suffix
from reducer.formats.splitting import Cut
from reducer.kernels import json_cut, json_values

_WRAPPED_HINT = f"If one object wraps the records, name their list with {opt('field')}."


class LineSplitter:
    newline = 10
    overlong_hint = f"JSONL has one record a line. {_WRAPPED_HINT}"

    def __init__(self) -> None:
        self._room = 1 << 10  # For as many lines as the last block had, and some more.

    def cut(self, data: np.ndarray, last: bool) -> Cut:
        parts, used, line = [], 0, 0
        while True:
            found = np.empty((3, self._room), np.int32)
            count, used, line = json_cut.lines(data.data, used, line, found.data)
            parts.append(found[:, :count])
            if count < self._room:
                break
            self._room *= 4
        starts, stops, lines = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        self._room = len(lines) * 9 // 8 + 64
        if np.array_equal(starts[1:], stops[:-1]):
            records = texts_from(data, np.concatenate([starts[:1] if len(starts) else np.zeros(1, np.int32), stops]))
        else:
            records = copied(json_values.spellings, data, starts, stops).view(pa.binary())
        return Cut(records, lines.astype(np.int64), used, line)


class NestedSplitter:
    """Splits by counting brackets outside strings. Each record comes out trimmed, with a newline after it.

    What follows an array goes to `suffix`, if it stands in a wrapper.
    """

    newline = 10
    overlong_hint = f"A quotation mark or bracket may be unclosed. {_WRAPPED_HINT}"

    def __init__(self, array: bool, suffix: Suffix | None = None) -> None:
        self._array, self._suffix = array, suffix
        self._opened = self._closed = self._any_item = False

    def cut(self, data: np.ndarray, last: bool) -> Cut:
        used = 0
        if self._array and not self._opened:
            used = _after_space(data, 0)
            self._opened = used < len(data)
            used += self._opened
        starts = stops = np.empty(0, np.int32)
        if not self._closed:
            starts, stops, used = self._records(data, used)
        try:
            used = self._rest(data, used, last)
        except RecordError as error:
            raise RecordError(int(np.count_nonzero(data[: error.index] == 10)), *error.texts) from None
        newlines = np.flatnonzero(data[:used] == 10)
        records = copied(json_cut.as_lines, data, starts, stops).view(pa.binary())
        return Cut(records, np.searchsorted(newlines, starts), used, len(newlines))

    def _records(self, data: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray, int]:
        brackets, room = json_cut.Brackets(data.data, start), len(data) // 64 + 1
        parts: list[np.ndarray] = []
        while not parts or parts[-1].shape[1] == room:
            found = np.empty((2, room), np.int32)
            parts.append(found[:, : brackets.records(self._array, found.data)])
        starts, stops = np.concatenate(parts, axis=1)
        self._closed = self._array and brackets.depth < 0
        if self._closed and data[brackets.at - 1] != ord("]"):
            line = int(np.count_nonzero(data[: brackets.at] == 10))
            raise RecordError(line, "a } closes nothing.", "Check the brackets.")
        if self._closed and not self._any_item and len(starts) == 1 and starts[0] == stops[0]:
            starts, stops = starts[:0], stops[:0]  # The empty array.
        self._any_item |= len(starts) > 0
        return starts, stops, brackets.at

    def _rest(self, data: np.ndarray, used: int, last: bool) -> int:
        """Take what belongs to no record. A RecordError's index is a place in `data`."""
        if self._closed and self._suffix:
            used = self._suffix.take(data, used, last)
            if not self._suffix.ended:
                return used
        if self._closed and (used := _after_space(data, used)) < len(data):
            if self._suffix:
                raise RecordError(used, f"there is more after the object, and {opt('field')} reads only one.")
            raise RecordError(used, "there is more after the array's closing ]. A record must be a JSON object.")
        if last and used < len(data):
            raise RecordError(used, "the file ends inside this record, so it is truncated or a bracket is unclosed.")
        if last and self._array and not self._closed:
            raise RecordError(used - 1, "the array has no closing ], so the file is truncated.")
        return used


def _after_space(data: np.ndarray, at: int) -> int:
    return found.start() if (found := re.compile(rb"[^ \t\r\n]").search(data.data, at)) else len(data)
