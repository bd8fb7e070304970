"""Loops over the draws of candidates."""

import cython

_ALL = cython.declare(cython.ulong, 0xFFFFFFFFFFFFFFFF)
_GOLDEN = cython.declare(cython.ulong, 0x9E3779B97F4A7C15)
_FIRST = cython.declare(cython.ulong, 0xBF58476D1CE4E5B9)
_SECOND = cython.declare(cython.ulong, 0x94D049BB133111EB)


def scramble(
    identities: cython.const[cython.ulong][:],
    above: cython.ulong,
    salt: cython.ulong,
    least: cython.ulong,
    out: cython.ulong[::1],
) -> None:
    """SplitMix64 (Steele, Lea and Flood, 2014) of each identity plus `above`, but never under `least`."""
    row: cython.long
    state: cython.ulong
    with cython.nogil:
        for row in range(identities.shape[0]):
            state = ((identities[row] + above) * _GOLDEN + salt) & _ALL
            state = ((state ^ (state >> 30)) * _FIRST) & _ALL
            state = ((state ^ (state >> 27)) * _SECOND) & _ALL
            state ^= state >> 31
            out[row] = max(state, least)


def scatter(
    draws: cython.const[cython.ulong][::1],
    sizes: cython.const[cython.long][::1],
    strata: cython.const[cython.long][::1],
    thresholds: cython.const[cython.ulong][::1],
    shift: cython.int,
    starts: cython.long[::1],
    totals: cython.long[::1],
    out: cython.ulong[::1],
) -> int:
    """Deal the tags that are under their stratum's threshold into buckets, by `draw >> shift`. Gives the largest size.

    Each takes two words of `out`: its draw, and its stratum above its size. `starts`, which must be zeros, gets where
    each bucket starts and the last ends, from its second entry. Each bucket's sizes are added to `totals`.
    """
    row: cython.long
    bucket: cython.long
    at: cython.long
    largest: cython.long = 0
    with cython.nogil:
        for row in range(draws.shape[0]):
            if draws[row] <= thresholds[strata[row]]:
                bucket = draws[row] >> shift
                starts[bucket + 2] += 1
                totals[bucket] += sizes[row]
                largest = max(largest, sizes[row])
        for bucket in range(2, starts.shape[0]):
            starts[bucket] += starts[bucket - 1]
        for row in range(draws.shape[0]):
            if draws[row] <= thresholds[strata[row]]:
                bucket = draws[row] >> shift
                at = starts[bucket + 1]
                starts[bucket + 1] = at + 1
                out[2 * at] = draws[row]
                out[2 * at + 1] = cython.cast(cython.ulong, strata[row]) << 32 | sizes[row]
    return largest


def cut_slices(
    chosen: cython.const[cython.uchar][::1],
    places: cython.const[cython.ulong][::1],
    sizes: cython.const[cython.long][::1],
    least: cython.long,
    extra: cython.long,
    slice_bytes: cython.long,
    total: cython.long,
    out: cython.ulong[:, ::1],
) -> tuple[int, int]:
    """Group the chosen rows, whose places ascend, by which `slice_bytes` of their running weight they start in.

    A row weighs its size, but at least `least`, plus `extra`; `total` is the weight before. Each row of `out` gets a
    slice's number, its first and last place and its rows' size. Gives the count of slices and the new total.
    """
    row: cython.long
    count: cython.long = 0
    end: cython.long = 0
    held: cython.long = 0
    last: cython.ulong = 0
    with cython.nogil:
        for row in range(chosen.shape[0]):
            if total >= end and chosen[row]:
                if count:
                    out[count - 1, 2], out[count - 1, 3] = last, held
                out[count, 0], out[count, 1] = total // slice_bytes, places[row]
                end, held, count = (total // slice_bytes + 1) * slice_bytes, 0, count + 1
            taken: cython.long = -(chosen[row] != 0)  # A mask, since a branch on it could not be predicted.
            last = max(last, places[row] & taken)
            held += sizes[row] & taken
            total += max(sizes[row], least) + extra & taken
        if count:
            out[count - 1, 2], out[count - 1, 3] = last, held
    return count, total
