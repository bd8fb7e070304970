"""Searching and copying bytes, for the other kernels. These call C, so each checks its whole range itself."""

import cython

if cython.compiled:
    from cython.cimports.libc.string import memchr, memcmp, memcpy


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def checked(at: cython.long, count: cython.long, size: cython.long) -> cython.long:
    if at < 0 or count < 0 or count > size - at:
        with cython.gil:
            raise IndexError("a range lies outside its buffer")
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def find(data: cython.const[cython.uchar][::1], byte: cython.uchar, at: cython.long, stop: cython.long) -> cython.long:
    """The first place of `byte` from `at`, or `stop`."""
    if at >= stop:
        return stop
    checked(at, stop - at, data.shape[0])
    if cython.compiled:
        hit: cython.p_void = memchr(cython.address(data[at]), byte, stop - at)
        return at + (cython.cast(cython.p_uchar, hit) - cython.address(data[at])) if hit else stop
    else:
        return at + (bytes(data[at:stop]) + bytes([byte])).index(byte)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def occurrences(
    data: cython.const[cython.uchar][::1], byte: cython.uchar, at: cython.long, stop: cython.long
) -> cython.long:
    """C vectorises the loop of fixed length."""
    checked(at, stop - at, data.shape[0])
    if cython.compiled:
        block = cython.declare(cython.uchar[32])
        total: cython.long = 0
        place: cython.uchar
        while at < stop and data.shape[0] - at >= 32:
            memcpy(block, cython.address(data[at]), 32)
            wanted: cython.uchar = min(stop - at, 32)
            hits: cython.uchar = 0
            for place in range(32):
                hits += (block[place] == byte) & (place < wanted)
            total, at = total + hits, at + 32
        while at < stop:
            total, at = total + (data[at] == byte), at + 1
        return total
    else:
        return bytes(data[at:stop]).count(byte)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def copy(
    data: cython.const[cython.uchar][::1], at: cython.long, count: cython.long, out: cython.uchar[::1], to: cython.long
) -> cython.long:
    """Gives the place in `out` after the copy. The two ranges must not overlap."""
    checked(at, count, data.shape[0])
    checked(to, count, out.shape[0])
    if cython.compiled:
        if count:
            memcpy(cython.address(out[to]), cython.address(data[at]), count)
    else:
        out[to : to + count] = data[at : at + count]
    return to + count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def equal(
    data: cython.const[cython.uchar][::1],
    at: cython.long,
    other: cython.const[cython.uchar][::1],
    other_at: cython.long,
    count: cython.long,
) -> cython.int:
    checked(at, count, data.shape[0])
    checked(other_at, count, other.shape[0])
    if cython.compiled:
        return not count or memcmp(cython.address(data[at]), cython.address(other[other_at]), count) == 0
    else:
        return bytes(data[at : at + count]) == bytes(other[other_at : other_at + count])
