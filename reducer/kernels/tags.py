"""Making the tags of candidates, and packing them for disk.

A packed chunk is its number of rows, each column's least value and width, and then the columns. A column holds how far
each value is above its least, in as few bytes as will do, which is none if all are equal. The columns are the draw, the
place, the line less the place, the size, the stratum, and of the record's range its start and its length less the size.
"""

import cython

from reducer.kernels.memory import checked
from reducer.kernels.mixing import word_at

if cython.compiled:
    from cython.cimports.libc.string import memcpy

ALL = cython.declare(cython.ulong, 0xFFFFFFFFFFFFFFFF)
HALF = cython.declare(cython.ulong, 0xFFFFFFFF)
HEAD = cython.declare(cython.long, 8 * (1 + 2 * 7))


def fill_tags(
    rows: cython.const[cython.long][::1],
    draws: cython.const[cython.ulong][::1],
    numbers: cython.const[cython.long][::1],
    lines: cython.const[cython.long][::1],
    above: cython.long,
    sizes: cython.const[cython.long][::1],
    tags: cython.ulong[:, ::1],
) -> None:
    """For these rows of `draws`, `numbers` and `lines`, in stratum 0. `sizes` has an entry for each tag."""
    at: cython.long
    with cython.nogil:
        for at in range(rows.shape[0]):
            row: cython.long = rows[at]
            tags[at, 0], tags[at, 3] = draws[row], sizes[at] & HALF
            tags[at, 1], tags[at, 2] = numbers[row] + above, lines[row] + above


def packed_bytes(rows: int) -> int:
    """The most that `pack` can need."""
    return HEAD + 8 * (7 * rows + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def put_word(word: cython.ulong, out: cython.uchar[::1], to: cython.long) -> cython.int:
    checked(to, 8, out.shape[0])
    if cython.compiled:
        memcpy(cython.address(out[to]), cython.address(word), 8)
    else:
        out[to : to + 8] = word.to_bytes(8, "little")
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=True)
def field(
    tags: cython.const[cython.ulong][:, ::1],
    ranges: cython.const[cython.ulong][:, ::1],
    row: cython.long,
    column: cython.long,
) -> cython.ulong:
    if column < 2:
        return tags[row, column]
    if column == 2:
        return tags[row, 2] - tags[row, 1] & ALL
    if column < 5:
        return tags[row, 3] & HALF if column == 3 else tags[row, 3] >> 32
    return ranges[row, 0] if column == 5 else ranges[row, 1] - (tags[row, 3] & HALF) & ALL


def pack(
    tags: cython.const[cython.ulong][:, ::1], ranges: cython.const[cython.ulong][:, ::1], out: cython.uchar[::1]
) -> int:
    """Gives the bytes used. A tag is four words, and `ranges` may be shorter than `tags` only to say there are none."""
    count: cython.long = tags.shape[0]
    to: cython.long = HEAD
    row: cython.long
    column: cython.long
    with cython.nogil:
        put_word(count, out, 0)
        for column in range(7):
            least: cython.ulong = ALL
            most: cython.ulong = 0
            for row in range(count if column < 5 or ranges.shape[0] >= count else 0):
                value: cython.ulong = field(tags, ranges, row, column)
                least, most = min(least, value), max(most, value)
            width: cython.long = 0
            while width < 8 and most > least and most - least >> 8 * width:
                width += 1
            put_word(least, out, 8 + 16 * column)
            put_word(width, out, 16 + 16 * column)
            for row in range(count if width else 0):
                put_word(field(tags, ranges, row, column) - least, out, to)
                to += width
        put_word(0, out, to)  # So that a whole word can be read at the last value.
    return to + 8


@cython.final
@cython.cclass
class Packed:
    """Packed chunks, end to end."""

    data: cython.const[cython.uchar][::1]
    count: cython.long  # These describe the chunk that `enter` was last given.
    starts: cython.long[8]
    widths: cython.long[8]
    leasts: cython.ulong[8]
    masks: cython.ulong[8]

    def __init__(self, data: cython.const[cython.uchar][::1]) -> None:
        self.data = data
        self.starts, self.widths, self.leasts, self.masks = [0] * 8, [0] * 8, [0] * 8, [0] * 8

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def enter(self, at: cython.long) -> cython.long:
        """Gives where the next chunk starts."""
        column: cython.long
        self.count = word_at(self.data, at) & HALF
        start: cython.long = at + HEAD
        for column in range(7):
            width: cython.long = min(word_at(self.data, at + 16 + 16 * column), 8)
            self.starts[column], self.widths[column] = start, width
            self.leasts[column] = word_at(self.data, at + 8 + 16 * column)
            self.masks[column] = ALL >> 64 - 8 * width if width else 0
            start += width * self.count
        checked(start, 8, self.data.shape[0])
        return start + 8

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def value(self, row: cython.long, column: cython.long) -> cython.ulong:
        word: cython.ulong = word_at(self.data, self.starts[column & 7] + row * self.widths[column & 7])
        return (word & self.masks[column & 7]) + self.leasts[column & 7] & ALL

    def column(self, column: cython.long, out: cython.ulong[::1]) -> None:
        """Of all the chunks, as it is packed."""
        data: cython.const[cython.uchar][::1] = self.data
        at: cython.long = 0
        to: cython.long = 0
        row: cython.long
        with cython.nogil:
            while at < data.shape[0]:
                at = self.enter(at)
                start: cython.long = self.starts[column & 7]
                width: cython.long = self.widths[column & 7]
                mask: cython.ulong = self.masks[column & 7]
                least: cython.ulong = self.leasts[column & 7]
                for row in range(self.count):
                    out[to + row] = (word_at(data, start + row * width) & mask) + least & ALL
                to += self.count

    def rows(
        self, rows: cython.const[cython.long][::1], tags: cython.ulong[:, ::1], ranges: cython.ulong[:, ::1]
    ) -> None:
        """Some rows of the first chunk, as `pack` was given them."""
        at: cython.long
        with cython.nogil:
            self.enter(0)
            for at in range(rows.shape[0]):
                row: cython.long = rows[at]
                checked(row, 1, self.count)
                place: cython.ulong = self.value(row, 1)
                size: cython.ulong = self.value(row, 3)
                tags[at, 0], tags[at, 1] = self.value(row, 0), place
                tags[at, 2], tags[at, 3] = self.value(row, 2) + place & ALL, size | self.value(row, 4) << 32 & ALL
                ranges[at, 0], ranges[at, 1] = self.value(row, 5), self.value(row, 6) + size & ALL
