"""An object as an input: streamed or read by ranges, and taken up again where a connection was cut."""

import errno
import io
import os
from collections.abc import Generator
from contextlib import closing
from typing import Any, BinaryIO

from reducer.storage.inputs import Input
from reducer.storage.store import Backoff, Entry, Reader, Replaced, Store, Transient

_BUFFER_BYTES = 2 << 20


class RemoteInput(Input):
    remote = portable = True
    _read: Reader | None = None

    def __init__(self, store: Store, entry: Entry) -> None:
        self._store, self._entry = store, entry
        self.name, self.size = store.name_of(entry.path), entry.size
        self.ranged = entry.seekable and entry.size is not None

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Stream(self.pieces()))

    def open_random_access(self) -> Any:
        """With ranges it is for a zip archive's reader. Parquet's plans its own requests, and calls `read_at`."""
        if not self.ranged:
            return super().open_random_access()
        return io.BufferedReader(_RangedFile(self, self.size or 0), _BUFFER_BYTES)

    def _reader(self) -> Reader:
        """With ranges one serves all reads, since opening it may cost a request."""
        if not self.ranged:
            return self._store.reader(self._entry)
        self._read = self._read or self._store.reader(self._entry)
        return self._read

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_read": None}

    def read_at(self, offset: int, length: int) -> bytes:
        return b"".join(self.pieces(offset, offset + length))

    def check_unchanged(self) -> None:
        try:
            with self._store.reporting(self._entry.path, "read"):
                self._store.check_unchanged(self._entry)
        except Replaced:
            raise self.changed() from None

    def pieces(self, start: int = 0, stop: int | None = None) -> Generator[bytes]:
        """All of these bytes, or an error."""
        read, backoff = self._reader(), Backoff(self._store.pause_seconds)
        end = self._entry.size if stop is None else stop
        with self._store.reporting(self._entry.path, "read"):
            while end is None or start < end:
                try:
                    for piece in filter(None, read(start, stop)):
                        start, backoff.failures = start + len(piece), 0
                        yield piece
                    if end is None or start == end:
                        return
                    raise Transient(f"the connection ended after {start:,} of {end:,} bytes")
                except Transient as failure:
                    backoff.wait(failure)
                except Replaced:
                    raise self.changed() from None

    def starts_with(self, prefix: bytes) -> bool:
        with closing(self.pieces(0, min(len(prefix), self.size or 0))) as pieces:
            return b"".join(pieces) == prefix


class _Stream(io.RawIOBase):
    def __init__(self, pieces: Generator[bytes]) -> None:
        self._pieces, self._ready = pieces, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._ready = self._ready or memoryview(next(self._pieces, b""))
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count

    def close(self) -> None:
        self._pieces.close()
        super().close()


class _RangedFile(io.RawIOBase):
    """For one thread at a time. Each read is a request."""

    def __init__(self, input: RemoteInput, size: int) -> None:
        self._input, self._size, self._at = input, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._size}[whence]) < 0:
            raise OSError(errno.EINVAL, "seek before the start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._input.read_at(self._at, max(min(len(buffer), self._size - self._at), 0))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
