"""One bit for each byte of a text, in 64-bit words, so that numpy handles 64 bytes in a step."""

import numpy as np

_WORD = np.dtype("<u8")
_STEP_BYTES = 4 << 20


def bitmap_of(data: np.ndarray, byte: int) -> np.ndarray:
    """Where a byte occurs. There is at least one bit to spare after the last."""
    words = np.zeros(len(data) // 64 + 1, _WORD)
    for start in range(0, len(data), _STEP_BYTES):
        packed = np.packbits(data[start : start + _STEP_BYTES] == byte, bitorder="little")
        words.view(np.uint8)[start // 8 :][: len(packed)] = packed
    return words


def positions_in(words: np.ndarray) -> np.ndarray:
    """The bits that are set. Where no bitmap is needed, `positions_of` is faster."""
    octets = words.view(np.uint8)
    used = np.flatnonzero(octets != 0)
    bits = np.flatnonzero(np.unpackbits(octets[used], bitorder="little").view(bool))
    return (used[bits >> 3] << 3) + (bits & 7)


def following(words: np.ndarray) -> np.ndarray:
    """The positions just after those that are set."""
    moved = words << 1
    moved[1:] |= words[:-1] >> 63
    return moved


def odd_so_far(words: np.ndarray) -> np.ndarray:
    """The positions up to and including which an odd number of bits are set."""
    odd = words ^ (words << 1)
    for shift in (2, 4, 8, 16, 32):
        odd ^= odd << shift
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd


def counts_before(words: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """How many bits are set before each position."""
    at = positions >> 6
    from_there = np.bitwise_count(words[at] >> (positions & 63).astype(np.uint64))
    return np.cumsum(np.bitwise_count(words), dtype=np.int64)[at] - from_there
