"""Scratch disk: append-only files of bytes (`SpillFile`) or of fixed-size entries (`SpillArray`).

Reads copy with `pread`. A memory map would count the whole file in the process's RSS.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

_BLOCK_BYTES = 2 << 20


@dataclass(frozen=True)
class Scratch:
    """A folder for temporary files.

    On one machine the files have no name, so no signal can leave them behind. `shared` files are named, so that they
    can be pickled and read by other machines that see the folder; whoever made the folder removes it.
    """

    folder: str
    shared: bool = False


def _anonymous_file(folder: str) -> int:
    """Where it can, a file that may be given a name later, which `tempfile`'s may not."""
    with suppress(AttributeError, OSError):  # Only Linux has O_TMPFILE, and not on every file system.
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    with tempfile.TemporaryFile(dir=folder, prefix=".reducer-") as file:
        return os.dup(file.fileno())


class SpillFile:
    """An append-only temporary file that any thread may write or read. It closes when the last reference goes."""

    def __init__(self, scratch: Scratch) -> None:
        if scratch.shared:
            descriptor, path = tempfile.mkstemp(dir=scratch.folder)
            self._attach(descriptor, path, 0)
        else:
            self._attach(_anonymous_file(scratch.folder), None, 0)

    def _attach(self, descriptor: int, path: str | None, size: int) -> None:
        self.descriptor, self.path, self.size = descriptor, path, size
        self._lock = threading.Lock()
        weakref.finalize(self, os.close, descriptor)

    def __getstate__(self) -> tuple[str, int]:
        if self.path is None:
            raise TypeError("only a spill file on shared scratch can go to another process")
        return self.path, self.size

    def __setstate__(self, state: tuple[str, int]) -> None:
        self._attach(os.open(state[0], os.O_RDONLY), *state)

    def append(self, data: Any) -> int:
        """Write a contiguous buffer and return its offset."""
        view = np.frombuffer(data, np.uint8)
        with self._lock:  # The file system takes writers in turn too, but has them spin while they wait.
            offset, done = self.size, 0
            while done < len(view):
                done += os.pwrite(self.descriptor, view[done:].data, offset + done)
            self.size += done
        return offset

    def read(self, offset: int, length: int) -> np.ndarray:
        """The bytes at `offset`, as an array of uint8."""
        self.read_into(data := np.empty(length, np.uint8), offset)
        return data

    def read_into(self, data: np.ndarray, offset: int) -> None:
        if len(data) and os.preadv(self.descriptor, [data.data], offset) != len(data):
            raise self.shortened()

    def shortened(self) -> OSError:
        return OSError("a temporary file is shorter than what was written to it")

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        stop = self.size if stop is None else stop
        for offset in range(start, stop, _BLOCK_BYTES):
            yield self.read(offset, min(_BLOCK_BYTES, stop - offset))

    def absorb(self, other: SpillFile) -> SpillFile:
        """Append the other's bytes, and give a stand-in for it that needs no descriptor. For one thread at a time."""
        start = self.size
        for block in other.blocks():
            self.append(block)
        return _Section(self, start, other.size)

    def save_as(self, path: str) -> None:
        """Make a new file of these bytes: by giving this one the name if the file system allows, or else by copying.

        Append nothing afterwards.
        """
        folder = os.open(os.path.dirname(path) or ".", getattr(os, "O_PATH", os.O_RDONLY))
        try:
            if self.path is None and self._is_like_a_new_file_in(folder):
                with suppress(OSError):
                    # Only with a folder's descriptor does Python call linkat, which follows the link in /proc.
                    return os.link(f"/proc/self/fd/{self.descriptor}", os.path.basename(path), dst_dir_fd=folder)
        finally:
            os.close(folder)
        with open(path, "xb") as file:
            file.writelines(block.data for block in self.blocks())

    def _is_like_a_new_file_in(self, folder: int) -> bool:
        """A folder can hand down its group and its access list, and this file has those of the scratch folder."""
        with suppress(AttributeError, OSError):
            probe = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o666, dir_fd=folder)
            try:
                return _access(probe) == _access(self.descriptor)
            finally:
                os.close(probe)
        return False


class _Section(SpillFile):
    """Some bytes of another spill file, for reading."""

    def __init__(self, whole: SpillFile, start: int, size: int) -> None:
        self._whole, self._start, self.size, self.path = whole, start, size, None

    def read_into(self, data: np.ndarray, offset: int) -> None:
        self._whole.read_into(data, self._start + offset)

    def _is_like_a_new_file_in(self, folder: int) -> bool:
        return False


def _access(descriptor: int) -> tuple[int, int, dict[str, bytes]]:
    status, attributes = os.fstat(descriptor), {}
    with suppress(OSError):
        attributes = {name: os.getxattr(descriptor, name) for name in os.listxattr(descriptor)}
    return status.st_mode, status.st_gid, attributes


class SpillArray:
    """A growing array of one numpy dtype, kept in a spill file."""

    def __init__(self, scratch: Scratch, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self._file = SpillFile(scratch)

    def __len__(self) -> int:
        return self._file.size // self.dtype.itemsize

    def append(self, entries: np.ndarray) -> int:
        """Add entries and return the index of the first."""
        return self._file.append(np.ascontiguousarray(entries, self.dtype).view(np.uint8)) // self.dtype.itemsize

    def read(self, start: int, stop: int) -> np.ndarray:
        width = self.dtype.itemsize
        return self._file.read(start * width, max(min(stop, len(self)) - start, 0) * width).view(self.dtype)

    def chunks(self, chunk_bytes: int = 2 << 20) -> Iterator[np.ndarray]:
        step = max(chunk_bytes // self.dtype.itemsize, 1)
        for start in range(0, len(self), step):
            yield self.read(start, start + step)
