"""What a worker sends back, when that may be more than anyone should hold."""

import os
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain

from reducer.runtime.spill import Scratch

_INLINE_BYTES = 1 << 16  # Ray passes a result over 100 kB through shared memory, which counts in RSS at both ends.


class SpilledResult[Item]:
    """Items for another process. On shared scratch, all but the first few go by way of a file.

    Elsewhere all travel with the parcel, and it takes no more of them once it holds `most_bytes`.
    """

    def __init__(self, items: Iterable[Item], scratch: Scratch, most_bytes: float = float("inf")) -> None:
        self._held: list[bytes] = []
        self._path: str | None = None
        self._filed = 0
        pickles, room = map(pickle.dumps, items), _INLINE_BYTES if scratch.shared else most_bytes
        for data in pickles:
            room -= len(data)
            if room < 0 and scratch.shared:
                self._file(chain([data], pickles), scratch.folder)
                break
            self._held.append(data)
            if room < 0:
                break

    def _file(self, pickles: Iterable[bytes], folder: str) -> None:
        descriptor, self._path = tempfile.mkstemp(dir=folder)
        with open(descriptor, "wb") as file:
            for data in pickles:
                file.write(data)
                self._filed += 1

    def __iter__(self) -> Iterator[Item]:
        """Once only: the file is deleted when it has been read."""
        yield from map(pickle.loads, self._held)
        if self._path:
            with open(self._path, "rb") as file:
                yield from (pickle.load(file) for _ in range(self._filed))
            os.unlink(self._path)
