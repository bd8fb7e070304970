"""Draws: a number from 1 to 2^64 - 1 for each unit, from the seed and the unit's identity alone.

A seed must keep choosing the same rows, so nothing here may change.
"""

import numpy as np
import pyarrow as pa
import xxhash

from reducer.kernels.draws import scramble

TOP = 2**64 - 1


def salt(seed: int, purpose: str) -> int:
    """A 64-bit number that is independent for each seed and purpose."""
    return xxhash.xxh3_64_intdigest(purpose.encode(errors="surrogatepass"), seed)


def scrambled(identities: np.ndarray, seed: int, purpose: str, above: int = 0, least: int = 0) -> np.ndarray:
    """Of each identity plus `above`. It is a bijection, so different identities never tie."""
    if identities.dtype.itemsize != 8 or identities.dtype.kind not in "iu":
        identities = identities.astype(np.uint64)
    out = np.empty(len(identities), np.uint64)
    scramble(identities.view(np.uint64), above, salt(seed, purpose), least, out)
    return out


def hashes_of(identities: pa.Array) -> np.ndarray:
    """xxh3 of each string, which must not be null."""
    from reducer.runtime.hashing import xxh3_64

    return xxh3_64(identities)


def draws_of(identities: np.ndarray, seed: int, unit: str, above: int = 0) -> np.ndarray:
    """Zero is left out, so that a threshold of zero can mean that nothing is taken."""
    return scrambled(identities, seed, unit, above, least=1)


def folded(draws: np.ndarray, folds: int) -> tuple[np.ndarray, np.ndarray]:
    """Which K-th of the range each draw is in, and the draw stretched from that K-th to the whole range."""
    count, half = np.uint64(folds), np.uint64(32)
    fold = ((draws >> half) * count + (((draws & np.uint64(0xFFFFFFFF)) * count) >> half)) >> half
    return fold, np.maximum(draws * count, np.uint64(1))


def thresholds_for(rates: np.ndarray | float) -> np.ndarray:
    """The highest draw that is taken when each unit has this chance."""
    scaled = (np.clip(rates, 0, 1 - 2.0**-53) * 2.0**64).astype(np.uint64)
    return np.where(np.asarray(rates) >= 1, np.uint64(TOP), scaled)
