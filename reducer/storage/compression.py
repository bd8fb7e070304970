"""gzip, zstd, xz and bzip2. Reading holds a megabyte or two, and the window that the file was compressed with."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterable
from compression import zstd
from typing import Any, BinaryIO, NamedTuple, Protocol

_STORED_BYTES = 1 << 17  # Read at once.
_TRIAL_BYTES = 50 * 10**6
_HEADER_BYTES = 1 << 10  # Enough to find a member's window.


class Room(Protocol):
    """The memory that there is for a window."""

    @property
    def bytes(self) -> int: ...

    def require(self, needed_bytes: int, subject: str) -> None: ...


def _gzip_decompressor() -> Any:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)


def _gzip_writer(file: BinaryIO, harder: int) -> Any:
    import gzip

    from isal.igzip import IGzipFile

    return (gzip.GzipFile if harder else IGzipFile)("", "wb", 9 if harder else 1, file, mtime=0)


def _zstd_decompressor() -> Any:
    limit = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={limit: limit.bounds()[1]})


def _zstd_window(head: bytes) -> int:
    """From the frame header (RFC 8878, 3.1.1.1). No more of a window is used than the frame holds."""
    if len(head) < 6 or not head.startswith(b"\x28"):
        return 0
    single, size_flag = head[4] >> 5 & 1, head[4] >> 6
    start = 6 - single + (0, 1, 2, 4)[head[4] & 3]
    content = int.from_bytes(head[start : start + (single, 2, 4, 8)[size_flag]], "little") + 256
    window = (8 + (head[5] & 7)) << (7 + (head[5] >> 3))
    return content if single else min(window, content) if size_flag else window


def _xz_window(head: bytes) -> int:
    """The dictionary size of the LZMA2 filter, which is the last in the first block's header."""
    header = head[14 : 12 + 4 * head[12]] if len(head) > 12 else b""
    found = re.search(rb"\x21\x01([\0-\x28])\0{0,3}\Z", header)
    return (2 | found[1][0] & 1) << (found[1][0] // 2 + 11) if found else 0


class _Codec(NamedTuple):
    start: bytes  # A pattern for a member's first ten bytes, or as many as there are.
    decompressor: Callable[[], Any]
    writer: Callable[[BinaryIO, int], Any]
    window: Callable[[bytes], int] = lambda head: 0


_CODECS = {
    "gz": _Codec(rb"\x1f\x8b", _gzip_decompressor, _gzip_writer),
    "zst": _Codec(
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        _zstd_decompressor,
        lambda file, harder: zstd.open(file, "wb", level=(3, 12, 16)[harder]),
        _zstd_window,
    ),
    "xz": _Codec(
        rb"\xfd7zXZ\x00",
        lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
        # Its usual preset holds 94 MB a thread.
        lambda file, harder: lzma.LZMAFile(file, "wb", preset=4 if harder else 2),  # noqa: SIM115
        _xz_window,
    ),
    # BZh alone could start a header.
    "bz2": _Codec(
        rb"(?s)BZh(?:.(?:1AY&SY|\x17rE8P\x90)|[1-9](?:1|\x17).{0,4}\Z)",
        bz2.BZ2Decompressor,
        lambda file, harder: bz2.BZ2File(file, "wb"),
    ),
}


def compression_of(start: bytes) -> str | None:
    """By a stream's first ten bytes."""
    return next((name for name, codec in _CODECS.items() if re.match(codec.start, start)), None)


def compressed(buffers: Iterable[Any], compression: str, harder: int = 0) -> memoryview:
    """One whole member of a compressed file. Members written one after another read as one stream.

    `harder` is 1 or 2 for a replay that must fit its budget.
    """
    member = io.BytesIO()
    with io.BufferedWriter(_CODECS[compression].writer(member, harder)) as writer:
        for buffer in buffers:
            writer.write(memoryview(buffer))
    return member.getbuffer()


def _cost(window_bytes: int) -> int:
    """A large window stays while the scan tries encodings, so it must leave room for those."""
    return window_bytes + min(window_bytes // 2, _TRIAL_BYTES)


class Decompressing(io.RawIOBase):
    """All the members of `stream`. Unlike the libraries' own files, it passes over no damaged member.

    A window takes memory only as it fills, so `room` is asked for it just before it would outgrow that.
    """

    def __init__(self, stream: Any, compression: str, room: Room | None = None) -> None:
        self._stream, self._codec, self._room = stream, _CODECS[compression], room
        self._member: Any = None
        self._unused = b""
        self._made_bytes, self._granted = 0, False
        self.window_bytes = 0
        self._open_member()

    def _open_member(self) -> bool:
        head = self._unused.lstrip(b"\0")  # Tapes and xz pad with zeros.
        while len(head) < _HEADER_BYTES and (more := self._stream.read(_STORED_BYTES)):
            head = (head + more).lstrip(b"\0")
        self._unused = head
        if head:
            self._member, self.window_bytes, self._made_bytes = self._codec.decompressor(), self._codec.window(head), 0
            self._granted = False
        return bool(head)

    def expect(self, member_bytes: int) -> None:
        """Ask for the whole window if a member this long would fill more of it than there is room for."""
        if self._room and not self._granted and _cost(min(member_bytes, self.window_bytes)) > self._room.bytes:
            self._room.require(_cost(self.window_bytes), "a compression window")
            self._granted = True

    def readinto(self, buffer: Any) -> int:
        while self._member or self._open_member():
            self.expect(self._made_bytes + len(buffer))
            member, stored, self._unused = self._member, self._unused, b""
            hungry = member.needs_input and not stored
            stored = self._stream.read(_STORED_BYTES) if hungry else stored
            data = member.decompress(stored, len(buffer))
            if member.eof:
                self._member, self._unused = None, member.unused_data
            elif hungry and not stored and not data:
                raise EOFError
            if data:
                buffer[: len(data)] = data
                self._made_bytes += len(data)
                return len(data)
        return 0

    def close(self) -> None:
        self._member = None
        super().close()
