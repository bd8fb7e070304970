"""Buffers that are used again, since a fresh one of several megabytes costs as much in page faults as filling it."""

import mmap
import weakref

import numpy as np


class BufferPool:
    """Page-aligned buffers of one size: on AMD, `pread` into any other is four times as slow."""

    def __init__(self, size_bytes: int) -> None:
        self.size_bytes = size_bytes
        self._free: list[mmap.mmap] = []

    def take(self) -> np.ndarray:
        """The buffer returns to the pool when the last view of it goes."""
        try:
            memory = self._free.pop()
        except IndexError:
            memory = mmap.mmap(-1, self.size_bytes, mmap.MAP_PRIVATE)
        buffer = np.frombuffer(memory, np.uint8)
        weakref.finalize(buffer, self._free.append, memory).atexit = False
        return buffer
