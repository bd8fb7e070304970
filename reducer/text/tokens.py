"""One 64-bit hash a token, for whole arrays of text. Beyond the result, holds one slice of the text.

A token is a word, a character of a script written without spaces, or a symbol such as `+`, `$` or an emoji. Case,
spacing, punctuation and Unicode form do not count. A text of nothing but punctuation is one token.

With `operators`, so is the punctuation that changes a formula: `*`, `/`, `%` and `&`; a `-` that is not between two
words of several letters; the `!` of `5!` and `!=`; and a bracket that binds an operand, as in `2 * (3 + 4) / 5`.
Cleaning asks for these, and ranking does not.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import xxhash

from reducer.arrays import offsets_from, slices
from reducer.kernels.tokens import hash_tokens, token_starts
from reducer.text.folding import fold, folded
from reducer.text.ragged import from_arrow

# Large enough to dwarf the cost of a call, small enough that the temporaries stay in cache.
SLICE_BYTES = 1 << 19
SLICE_ROWS = 1 << 13

# Where a long text may be cut, best first: before a space or a comma, Han or Thai letter; before any character.
_CUTS = (re.compile(rb"[\s,\xe5-\xe9]|\xe0\xb8[\x81-\xae]"), re.compile(rb"[^\x80-\xbf]"))


def token_hashes(
    texts: pa.Array, slice_bytes: int = SLICE_BYTES, operators: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """All tokens' hashes, and offsets: text `i` has `hashes[offsets[i]:offsets[i + 1]]`. A null or blank has none."""
    data, offsets = from_arrow(texts)
    parts = [np.empty(0, np.uint64)]
    counts = np.zeros(len(texts), np.int64)
    for rows, hashes, token_offsets in token_slices(data, offsets, slice_bytes, operators):
        parts.append(hashes)
        counts[rows] += np.diff(token_offsets)
    return np.concatenate(parts), offsets_from(counts)


def token_slices(
    data: np.ndarray, offsets: np.ndarray, slice_bytes: int = SLICE_BYTES, operators: bool = False
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield some rows, their hashes and offsets. A text longer than a slice comes alone, once for each of its parts."""
    for rows in slices(offsets, slice_bytes, SLICE_ROWS):
        text = data[offsets[rows.start] : offsets[rows.stop]]
        if len(text) <= slice_bytes:
            bounds = offsets[rows.start : rows.stop + 1] - offsets[rows.start]
            yield rows, *_with_bare_punctuation(text, bounds, *_hashed(text, bounds, operators))
            continue
        tokens = 0
        for part in _parts(text, slice_bytes):
            hashes, token_offsets = _hashed(part, np.array([0, len(part)]), operators)
            tokens += len(hashes)
            yield rows, hashes, token_offsets
        if not tokens:
            yield rows, *_with_bare_punctuation(text, np.array([0, len(text)]), hashes, token_offsets)


def _parts(text: np.ndarray, slice_bytes: int) -> Iterator[np.ndarray]:
    least = slice_bytes // 3
    while len(text) > 2 * least:
        window = text[least : 2 * least].tobytes()
        found = _CUTS[0].search(window) or _CUTS[1].search(window)
        cut = least + (found.start() if found else 0)
        yield text[:cut]
        text = text[cut:]
    yield text


def _hashed(data: np.ndarray, offsets: np.ndarray, operators: bool) -> tuple[np.ndarray, np.ndarray]:
    data, offsets = folded(data, offsets)
    # Eight spare bytes let the last word be loaded as an integer like any other.
    words, starts = np.empty(len(data) + 8, np.uint8), np.empty(len(data) + 1, np.int32)
    starts = starts[: token_starts(data.data, words.data, starts.data)]
    hashes, token_offsets = np.empty(len(starts) + len(offsets), np.uint64), np.empty_like(offsets)
    count = hash_tokens(data.data, offsets.data, words.data, starts.data, operators, hashes.data, token_offsets.data)
    return hashes[:count], token_offsets


def _with_bare_punctuation(
    data: np.ndarray, offsets: np.ndarray, hashes: np.ndarray, token_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give a token to each text that has none and is not blank, so that `?` matches `?` and does not match `...`."""
    counts = np.diff(token_offsets)
    rows, marks = [], []
    for row in np.flatnonzero((counts == 0) & (np.diff(offsets) > 0)).tolist():
        if visible := "".join(fold(data[offsets[row] : offsets[row + 1]].tobytes().decode(errors="replace")).split()):
            rows.append(row)
            marks.append(xxhash.xxh3_64_intdigest(visible.encode()))
    if not rows:
        return hashes, token_offsets
    counts[rows] = 1
    return np.insert(hashes, token_offsets[rows], np.array(marks, np.uint64)), offsets_from(counts)
