"""Inputs as bytes: files, pipes and Arrow streams."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np

from reducer.errors import DataError, UsageError
from reducer.runtime.spill import Scratch
from reducer.storage.in_memory import TableStream, is_table


class Folder(NamedTuple):
    """A folder or an archive that was read as a whole."""

    name: str
    notes: Sequence[str]  # On what was left out.
    descriptions: Mapping[str, Input]  # Its card and the like, by their paths below it.


class Input:
    """One stream of bytes. `name` is safe to print, and `size` is None until it is known."""

    name: str
    size: int | None = None
    replayable = True  # Can be opened again, and can seek.
    portable = False  # Another process can open it too.
    remote = False
    ranged = False  # Has `read_at`.
    path: str | None = None  # Absolute, of the regular file on this machine that holds it.

    label = ""  # The value of @file.
    relative = ""  # Its path below the folder that was named, or below the common folder of several.
    constants: Mapping[str, Any] = {}  # The Arrow scalars that the folders in `relative` give to all its rows.
    folder: Folder | None = None
    split: str | None = None  # Of its folder.
    may_mix = False  # With other splits, since a glob found it.

    _temp_dir: str | None = None

    def open(self) -> BinaryIO:
        raise NotImplementedError

    def open_random_access(self) -> Any:
        """A file for Parquet's reader, which several threads use at once. By default it is a copy on disk."""
        folder = self._temp_dir if self._temp_dir and os.path.isdir(self._temp_dir) else None  # A worker may lack it.
        with tempfile.TemporaryFile(dir=folder) as copy, self.open() as stream:
            shutil.copyfileobj(stream, copy, 1 << 20)
            copy.flush()
            self.size = copy.tell()
            return random_access_to(copy)

    def read_at(self, offset: int, length: int) -> Any:
        """All of these bytes, as a buffer, on any thread. For a URL it is one request for just them."""
        raise NotImplementedError

    def starts_with(self, prefix: bytes) -> bool:
        with self.open() as stream:
            return stream.read(len(prefix)) == prefix

    def check_unchanged(self) -> None:
        """Raise if the input is not what it was when the run began."""

    def make_replayable(self, scratch: Scratch, stream: BinaryIO | None = None) -> None:
        """Copy a pipe to disk; `stream` is the pipe if it is open already. Others note where a copy may go."""
        self._temp_dir = scratch.folder

    def changed(self) -> DataError:
        return DataError(f"{self.name} changed while it was being read.", "Run again when nothing is writing to it.")


def random_access_to(file: IO[bytes]) -> Any:
    """This reads at an offset in one call. A Python file seeks and then reads, which threads would interleave."""
    import pyarrow as pa

    return pa.OSFile(os.dup(file.fileno()))


class FileInput(Input):
    portable = ranged = True
    path: str

    def __init__(self, name: str) -> None:
        self.name, self.path = name, os.path.abspath(name)
        self._state = self._current_state()
        self.size = self._state[0]

    def _current_state(self) -> tuple[int, int]:
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns

    def open(self) -> BinaryIO:
        self.check_unchanged()
        return open(self.path, "rb", buffering=0)

    def open_random_access(self) -> Any:
        import pyarrow as pa

        self.check_unchanged()
        return pa.OSFile(os.fsencode(self.path))

    def read_at(self, offset: int, length: int) -> np.ndarray:
        data = np.empty(length, np.uint8)
        with open(self.path, "rb", buffering=0) as file:
            filled = os.preadv(file.fileno(), [data.data], offset)
        self.check_unchanged()
        if filled < length:
            raise self.changed()
        return data

    def check_unchanged(self) -> None:
        if self._current_state() != self._state:
            raise self.changed()


class PipeInput(Input):
    """Standard input, a FIFO or a device."""

    replayable = False

    def __init__(self, name: str) -> None:
        self.name = "stdin" if name == "-" else name
        self.file: str | int = 0 if name == "-" else name

    def open(self) -> BinaryIO:
        if self.replayable:
            # Each reader needs a position of its own in the one unnamed copy.
            return io.BufferedReader(self.open_random_access().get_stream(0, self.size))
        return self._open_pipe()

    def open_random_access(self) -> Any:
        return random_access_to(self._copy)

    def _open_pipe(self) -> BinaryIO:
        import fcntl

        if self.file == 0 and sys.__stdin__ is None:  # Its descriptor would by now be some other file's.
            raise UsageError("The input is - but standard input is closed.", "Pipe data in, or name a file.")
        pipe = open(self.file, "rb", buffering=0, closefd=self.file != 0)  # noqa: SIM115
        if self.file == 0 and pipe.isatty():
            raise UsageError("The input is - but nothing is piped in.", "Pipe data in, or name a file.")
        with suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)  # Sixteen times fewer wake-ups than the default.
        return pipe

    def make_replayable(self, scratch: Scratch, stream: BinaryIO | None = None) -> None:
        if not self.replayable:
            with tempfile.TemporaryFile(dir=scratch.folder) as copy, stream or self._open_pipe() as pipe:
                shutil.copyfileobj(pipe, copy, 1 << 20)
                self._copy = open(os.dup(copy.fileno()), "rb", buffering=0)  # noqa: SIM115
            self.size, self.replayable = self._copy.tell(), True


class ArrowInput(Input):
    """A frame, or any object with `__arrow_c_stream__`. It may be a one-shot reader, so it is read once."""

    replayable = False

    def __init__(self, data: Any) -> None:
        self.data = data if isinstance(data, TableStream) else TableStream(data)
        self.name = self.data.name


def listed(inputs: Any) -> list[Any]:
    """One input or several, as a list."""
    single = isinstance(inputs, str | os.PathLike | Mapping) or is_table(inputs)
    return list(inputs) if not single and isinstance(inputs, Iterable) else [inputs]
