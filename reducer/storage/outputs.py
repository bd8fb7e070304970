"""All that a run writes, which appears whole or not at all.

Every place is checked before any work, and no output is published until all are ready. The first local output is
locked from the start and the others only as they are published, so SIGKILL during the work leaves one hidden folder.
Other signals wait while the outputs take their places.
"""

import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

from reducer.errors import ReducerError, UsageError, opt
from reducer.runtime.signals import uninterrupted
from reducer.runtime.spill import Scratch
from reducer.storage.drafts import (
    FileOutput,
    FolderOutput,
    Output,
    Removal,
    StagedOutput,
    StreamOutput,
    UrlOutput,
    exists,
    naming,
)
from reducer.storage.inputs import Input, PipeInput
from reducer.storage.names import MANIFEST_SUFFIX, is_url, shown
from reducer.storage.places import is_file, is_inside, is_stdout, is_stream, missing_folders, nearest_folder
from reducer.storage.staging import Staging, mixed_set


class Outputs:
    """`publish` makes them appear; leaving the `with` block without it leaves everything as it was."""

    def __init__(
        self, scratch: Scratch, inputs: Iterable[Input] = (), force: bool = False, dry_run: bool = False
    ) -> None:
        self._scratch, self._force, self._dry_run = scratch, force, dry_run
        self._outputs: list[Output] = []
        self._made_folders: list[str] = []
        files = {input: input.file if isinstance(input, PipeInput) else input.path or "" for input in inputs}
        self._inputs = {_identity(file) or input.name for input, file in files.items()}
        self._input_paths = [file for file in files.values() if file and isinstance(file, str) and not is_url(file)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        with uninterrupted():
            for output in self._outputs:
                output.close()
            for folder in reversed(self._made_folders):
                with suppress(OSError):  # It holds an output.
                    os.rmdir(folder)

    def add(self, name: str, may_repeat: bool = False) -> Output:
        """A file, pipe or URL. If `may_repeat`, a file there may be replaced by the same bytes."""
        self._check(name, may_repeat)
        if self._dry_run:
            output = Output(name, self._scratch)
        elif is_file(name):
            output = FileOutput(name, self._scratch, self._force)
        else:
            output = (UrlOutput if is_url(name) else StreamOutput)(name, self._scratch)
        first = not any(isinstance(other, StagedOutput) for other in self._outputs)
        self._outputs.append(output)
        if first and isinstance(output, StagedOutput):
            with naming(name):
                output.staging.claim()
        return output

    def add_folder(self, name: str, foreign_file: Callable[[str], str | None]) -> FolderOutput:
        if not name or not is_file(name):
            raise UsageError(f"The output folder cannot be {shown(name)!r}.", "Name a folder on this machine.")
        folder = FolderOutput(name, self._scratch, self._force, self._dry_run, foreign_file)
        if input := self._input_in(folder.path):
            raise ReducerError(f"{name} holds the input {input}, and an input is never replaced.", "Name a new folder.")
        if os.path.ismount(folder.path) or is_inside(os.getcwd(), folder.path):
            raise ReducerError(f"{name} is in use as a mount or the working folder.", "Name a new folder inside it.")
        self._provide_parent(name)
        self._outputs.append(folder)
        if not self._dry_run:
            with naming(name):
                folder.staging.claim()
                folder.check_place()
        return folder

    def remove(self, names: Iterable[str]) -> None:
        """Have these files go when the outputs appear, but for an input and its manifest."""
        names = [name for name in names if _identity(name.removesuffix(MANIFEST_SUFFIX)) not in self._inputs]
        # First, so that after SIGKILL the manifests that tell of them are still there.
        self._outputs[:0] = [Removal(name, self._scratch, True) for name in names]

    def _check(self, name: str, may_repeat: bool) -> None:
        if is_stdout(name) and sys.__stdout__ is None:  # Its descriptor would by now be some other file's.
            raise UsageError("Standard output is closed.", "Name a file.")
        if (shown(name) if is_url(name) else _identity(1 if is_stdout(name) else name)) in self._inputs:
            raise ReducerError(f"{shown(name)} is an input, and an input is never replaced.", "Name another output.")
        if name != os.devnull and any(_place(other.name) == _place(name) for other in self._outputs):
            raise UsageError(f"Two outputs would go to {shown(name)}.", "Give each its own name.")
        if is_url(name):
            from reducer.storage import remote

            if not self._force and not self._dry_run and remote.exists(name):
                raise exists(name)
        elif not is_stream(name):
            if os.path.isdir(name) or name.endswith("/"):
                raise ReducerError(
                    f"{name} is a folder.", f"Name a file, such as {os.path.join(name, 'sample.parquet')}."
                )
            self._provide_parent(name)
            if not (self._force or self._dry_run) and (mixed := mixed_set(name)):
                raise ReducerError(mixed, f"Pass {opt('force', True)} to replace them all.")
            if os.path.exists(name) and not (self._force or may_repeat or self._dry_run):
                raise exists(name)

    def _provide_parent(self, name: str) -> None:
        staging = Staging(name)
        parent = nearest_folder(name)
        if os.path.lexists(staging.path) and self._input_in(staging.path):
            raise ReducerError(f"An input is the draft of {name}, which a run overwrites.", "Rename it.")
        if not os.path.isdir(parent):
            raise ReducerError(f"{name} cannot be made, since {parent} is not a folder.", "Name another output.")
        if not os.access(parent, os.W_OK):
            raise ReducerError(f"The folder of {name} cannot be written to.", "Check its permissions.")
        for folder in () if self._dry_run else missing_folders(name):
            with naming(name), uninterrupted(), suppress(FileExistsError):
                os.mkdir(folder)
                self._made_folders.append(folder)

    def _input_in(self, folder: str) -> str | None:
        """An input that lies there, or is read through a link that does."""
        for path in self._input_paths:
            if any(is_inside(os.path.realpath(each), folder) for each in (path, os.path.dirname(path))):
                return path
        return None

    def publish(self) -> None:
        if self._dry_run:
            return
        for output in self._outputs:
            with naming(output.shown):
                output.prepare()
        # Renames hardly fail, so they come after uploads and pipes, which can.
        for output in self._outputs:
            if not isinstance(output, StagedOutput):
                with naming(output.shown):
                    output.publish()
        with uninterrupted():
            _commit([output for output in self._outputs if isinstance(output, StagedOutput)])


def _commit(outputs: list[StagedOutput]) -> None:
    """All take their places, or else those that did are put back. If that fails too, the marks stay."""
    unmarked = [output.staging for output in outputs if not output.staging.is_marked]
    done: list[StagedOutput] = []
    try:
        for staging in unmarked if len(outputs) > 1 else ():
            staging.mark()
        for output in outputs:
            with naming(output.shown):
                output.publish()
            done.append(output)
    except OSError:
        with suppress(OSError):
            for output in reversed(done):
                output.staging.revert()
            for staging in unmarked:
                staging.unmark()
        raise
    for output in outputs:
        output.staging.unmark()


def _identity(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _place(name: str) -> str:
    return "-" if is_stdout(name) else shown(name) if is_url(name) else os.path.realpath(name)
