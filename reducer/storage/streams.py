"""Layers between an input's stored bytes and UTF-8 text: hashing, decompression and decoding."""

import codecs
import hashlib
import io
import os
from typing import Any, BinaryIO

import xxhash

from reducer.storage.compression import Decompressing, Room, compression_of


class Peekable(io.RawIOBase):
    """A reader that can look ahead, and whose `readinto` fills the buffer unless the stream ends."""

    had_bom = False  # Whether a byte order mark has been taken off its start.
    window_bytes = 0  # That decompressing it may hold.

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._ahead = b""

    def readable(self) -> bool:
        return True

    def peek(self, count: int) -> bytes:
        if len(self._ahead) < count:
            self._ahead = self.read(count)
        return self._ahead[:count]

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        filled = min(len(view), len(self._ahead))
        view[:filled], self._ahead = self._ahead[:filled], self._ahead[filled:]
        while filled < len(view) and (count := self._fill(view[filled:])):
            filled += count
        return filled

    def _fill(self, view: memoryview) -> int:
        return self._stream.readinto(view)

    def close(self) -> None:
        self._stream.close()
        super().close()


class Hashed(Peekable):
    """Counts and hashes the stored bytes as they pass."""

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(stream)
        self._hash = xxhash.xxh3_128()
        self.count = 0

    def _fill(self, view: memoryview) -> int:
        count = super()._fill(view)
        self.add(view[:count])
        return count

    def read_at(self, buffer: Any, offset: int) -> int:
        """Read part of a file, on any thread. Its bytes count once they are given to `add`."""
        return os.preadv(self._stream.fileno(), [buffer], offset) if len(buffer) else 0

    def add(self, data: Any) -> None:
        """Take the next stored bytes."""
        self._hash.update(data)
        self.count += len(data)

    @property
    def position(self) -> int:
        return self.count - len(self._ahead)

    def finish(self) -> str:
        """Read what is left, and give the hash as the manifest shows it."""
        if isinstance(self._stream, io.FileIO) and self._stream.seekable() and self._stream.tell() < self.count:
            self._stream.seek(self.count)  # Past what `read_at` has read.
        rest = bytearray(1 << 17)
        while self.readinto(rest):
            pass
        return "xxh3_128:" + self._hash.hexdigest()


class _Transcoded(io.RawIOBase):
    def __init__(self, stream: Any, encoding: str) -> None:
        self._chunks = codecs.iterdecode(iter(lambda: stream.read(1 << 16), b""), encoding)
        self._ready = b""

    def readinto(self, buffer: Any) -> int:
        self._ready = self._ready or next(self._chunks, "").encode()
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count


def decompressed(stream: Peekable, room: Room | None = None, least_bytes: int = 0) -> Peekable:
    """The stream itself unless its first bytes show compression. It is expected to unpack to `least_bytes` or more."""
    if (compression := compression_of(stream.peek(10))) is None:
        return stream
    members = Decompressing(stream, compression, room)
    members.expect(least_bytes)
    text = Peekable(members)
    text.window_bytes = members.window_bytes
    return text


def as_utf8(stream: Peekable, encoding: str) -> Peekable:
    """The stream in UTF-8, without a byte order mark."""
    marked = stream.peek(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if encoding not in ("utf-8", "utf-8-sig"):
        stream = Peekable(_Transcoded(stream, encoding))
    if stream.peek(3) == codecs.BOM_UTF8:
        stream.read(3)
    stream.had_bom = marked
    return stream


def sha256_of(file: Any) -> str:
    """Reads the file to its end, and closes it."""
    with file:
        return hashlib.file_digest(file, "sha256").hexdigest()
