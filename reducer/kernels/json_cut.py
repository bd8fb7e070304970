# cython: initializedcheck=False
"""Finding where JSON records end, by lines or by brackets. Nothing here checks that they are JSON."""

import cython

from reducer.kernels.memory import copy, find


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_space(byte: cython.uchar) -> cython.bint:
    return byte <= 32 and byte in (32, 10, 13, 9)


def lines(
    data: cython.const[cython.uchar][::1], at: cython.long, line: cython.long, found: cython.int[:, ::1]
) -> tuple[int, int, int]:
    """Put the start, stop and number of lines that are not blank in the rows of `found`, until it is full.

    Gives their count, and the place and line reached.
    """
    count: cython.long = 0
    size: cython.long = data.shape[0]
    with cython.nogil:
        while count < found.shape[1]:
            place: cython.long = at
            while place < size and is_space(data[place]):
                place += 1
                if data[place - 1] == 10:
                    at, line = place, line + 1
            if (place := find(data, 10, place, size) + 1) > size:
                break
            found[0, count], found[1, count], found[2, count] = at, place, line
            at, line, count = place, line + 1, count + 1
    return count, at, line


@cython.final
@cython.cclass
class Brackets:
    """Walks over text, counting brackets outside strings. It never rests inside a string."""

    data: cython.const[cython.uchar][::1]
    at = cython.declare(cython.long, visibility="readonly")
    depth = cython.declare(cython.long, visibility="readonly")
    deepest: cython.long

    def __init__(self, data: cython.const[cython.uchar][::1], at: int = 0, depth: int = 0) -> None:
        self.data, self.at, self.depth, self.deepest = data, at, depth, depth

    @cython.ccall
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def walk(self, item: cython.bint) -> cython.int:
        """Go just past the bracket that brings the depth to 0, or for an `item` the comma or bracket after it.

        Gives that byte, or 0 if the data ends first.
        """
        at: cython.long = self.at
        size: cython.long = self.data.shape[0]
        depth: cython.long = self.depth
        last: cython.int = 0
        while at < size and not last:
            byte: cython.uchar = self.data[at]
            at += 1
            if byte == ord('"'):
                stop: cython.long = at
                while (stop := find(self.data, ord('"'), stop, size)) < size:
                    slashes: cython.long = 0
                    while self.data[stop - slashes - 1] == ord("\\"):
                        slashes += 1
                    if not slashes & 1:
                        break
                    stop += 1
                if stop == size:
                    at -= 1
                    break
                at = stop + 1
            elif byte | 32 == ord("{"):  # [ and ] differ from { and } in this bit alone.
                depth += 1
                self.deepest = max(self.deepest, depth)
            elif byte | 32 == ord("}"):
                depth -= 1
                last = byte if depth + item <= 0 else 0
            elif item and not depth and byte == ord(","):
                last = byte
        self.at, self.depth = at, depth
        return last

    def nesting(self) -> int:
        """The most levels in all the rest."""
        with cython.nogil:
            while self.walk(False):
                pass
        return self.deepest

    def records(self, items: cython.bint, found: cython.int[:, ::1]) -> int:
        """Put the start and stop of whole records, trimmed, in the rows of `found`, and give their count.

        It ends when that is full, after the last of an array's `items`, or else at the start of what is left.
        """
        count: cython.long = 0
        with cython.nogil:
            while count < found.shape[1] and not (items and self.depth < 0):
                start: cython.long = self.at
                while start < self.data.shape[0] and is_space(self.data[start]):
                    start += 1
                self.at, self.depth = start, 0
                if not self.walk(items):
                    self.at, self.depth = start, 0
                    break
                stop: cython.long = self.at - items
                while stop > start and is_space(self.data[stop - 1]):
                    stop -= 1
                found[0, count], found[1, count] = start, stop
                count += 1
        return count


def as_lines(
    data: cython.const[cython.uchar][::1],
    starts: cython.const[cython.int][::1],
    stops: cython.const[cython.int][::1],
    out: cython.uchar[::1],
    offsets: cython.int[::1],
) -> None:
    """Copy these ranges, each with a newline after it."""
    row: cython.long
    with cython.nogil:
        offsets[0] = 0
        for row in range(starts.shape[0]):
            to: cython.long = copy(data, starts[row], stops[row] - starts[row], out, offsets[row])
            out[to], offsets[row + 1] = 10, to + 1


def on_one_line(
    data: cython.const[cython.uchar][::1],
    starts: cython.const[cython.int][::1],
    stops: cython.const[cython.int][::1],
    out: cython.uchar[::1],
    offsets: cython.int[::1],
) -> None:
    """As `as_lines`, but without the line ends in each range and the white space that follows them."""
    row: cython.long
    to: cython.long = 0
    with cython.nogil:
        offsets[0] = 0
        for row in range(starts.shape[0]):
            at: cython.long = starts[row]
            newline: cython.long = at
            while at < stops[row]:
                if newline <= at:
                    newline = find(data, 10, at, stops[row])
                stop: cython.long = find(data, 13, at, newline)
                at, to = stop, copy(data, at, stop - at, out, to)
                while at < stops[row] and is_space(data[at]):
                    at += 1
            out[to], to = 10, to + 1
            offsets[row + 1] = to
