"""Reading chosen records from a file."""

import os

import cython

from reducer.kernels.memory import checked, copy

if cython.compiled:
    from cython.cimports.posix.unistd import pread

# A call to the system costs about as much as copying this many bytes.
_GAP_BYTES = cython.declare(cython.long, 12000)


@cython.cfunc
@cython.nogil
@cython.exceptval(-2, check=False)
def read_into(
    file: cython.int, offset: cython.long, count: cython.long, out: cython.uchar[::1], to: cython.long
) -> cython.long:
    checked(to, count, out.shape[0])
    if cython.compiled:
        return pread(file, cython.address(out[to]), count, offset) if count else 0
    else:
        return os.preadv(file, [out[to : to + count]], offset)


def read_ranges(
    file: cython.int,
    ranges: cython.const[cython.long][:, ::1],
    window: cython.uchar[::1],
    out: cython.uchar[::1],
    offsets: cython.int[::1],
) -> bool:
    """Copy ranges of a file end to end, from `offsets[0]` of `out`; the other offsets get where each ends.

    A range is a start and a size. Neighbours are read together, by way of `window`. False if the
    file could not give them all.
    """
    row: cython.long = 0
    last: cython.long
    start: cython.long
    stop: cython.long
    following: cython.long
    to: cython.long = offsets[0]
    whole: cython.bint = True
    with cython.nogil:
        while whole and row < ranges.shape[0]:
            start, last = ranges[row, 0], row + 1
            stop = start + ranges[row, 1]
            while last < ranges.shape[0]:
                following = ranges[last, 0]
                if not 0 <= following - stop <= _GAP_BYTES or following + ranges[last, 1] - start > window.shape[0]:
                    break
                stop, last = following + ranges[last, 1], last + 1
            if last == row + 1:
                whole = read_into(file, start, stop - start, out, to) == stop - start
                to, row = to + stop - start, last
                offsets[row] = to
            else:
                whole = read_into(file, start, stop - start, window, 0) == stop - start
                while row < last:
                    to = copy(window, ranges[row, 0] - start, ranges[row, 1], out, to)
                    row += 1
                    offsets[row] = to
    return whole
