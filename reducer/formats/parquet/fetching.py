"""Downloading the column chunks of a remote file: each needed range once, several at a time, by way of disk."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
import pyarrow as pa

from reducer.runtime.spill import Scratch, SpillFile
from reducer.runtime.threads import threaded_map
from reducer.storage.inputs import Input

_REQUEST_BYTES = 4 << 20
_REQUESTS_AT_ONCE = 6
_GAP_BYTES = 32 << 10  # Less than this between two ranges costs less than another request.


def fetched[Owner](
    input: Input, wanted: Iterable[tuple[Owner, np.ndarray, np.ndarray]], scratch: Scratch
) -> Iterator[tuple[Owner, pa.NativeFile]]:
    """For each owner of some starts and lengths, a sparse file with those bytes where the input has them."""

    def requests() -> Iterator[tuple[Owner, SpillFile, int, int, bool]]:
        for owner, starts, lengths in wanted:
            copy, pieces = SpillFile(scratch), _pieces(starts, lengths, input.size or 0)
            for at, (start, stop) in enumerate(pieces):
                yield owner, copy, start, stop, at == len(pieces) - 1

    def fetch(request: tuple[Owner, SpillFile, int, int, bool]) -> tuple[Owner, pa.NativeFile] | None:
        owner, copy, start, stop, last = request
        data = memoryview(input.read_at(start, stop - start) if stop > start else b"").cast("B")
        while data:
            data = data[os.pwrite(copy.descriptor, data, stop - len(data)) :]
        return (owner, pa.OSFile(os.dup(copy.descriptor))) if last else None

    with closing(threaded_map(fetch, requests(), _REQUESTS_AT_ONCE)) as results:
        yield from filter(None, results)


def _pieces(starts: np.ndarray, lengths: np.ndarray, size: int) -> list[tuple[int, int]]:
    """At least one, and the last ends last."""
    runs: list[list[int]] = []
    for start, length in sorted(zip(starts.ravel().tolist(), lengths.ravel().tolist(), strict=True)):
        if start < 0 or start + length > size:
            raise pa.ArrowInvalid("a column lies outside the file")
        if runs and start - runs[-1][1] < _GAP_BYTES:
            runs[-1][1] = max(runs[-1][1], start + length)
        else:
            runs.append([start, start + length])
    pieces = [(at, min(at + _REQUEST_BYTES, stop)) for start, stop in runs for at in range(start, stop, _REQUEST_BYTES)]
    return pieces or [(0, 0)]
