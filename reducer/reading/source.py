"""One input of a dataset: it can be opened for each pass, and is named in whatever goes wrong while it is read."""

import lzma
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from reducer.errors import DataError, RecordError, ReducerError, opt
from reducer.formats.batch import BLOCK, FILE, Batch, located
from reducer.formats.reader import Fingerprint, Partition, Reader, ReadSettings, Step, fingerprint_of
from reducer.formats.registry import is_binary, open_input
from reducer.formats.room import Room
from reducer.storage.inputs import ArrowInput, FileInput, Input
from reducer.storage.names import format_and_compression
from reducer.storage.streams import Hashed


class Source:
    """After a whole pass, `hash` and `input.size` describe the input as stored."""

    def __init__(self, input: Input, ordinal: int, settings: ReadSettings, blocks: Sequence[int] | None = None) -> None:
        self.input, self.ordinal, self.settings = input, ordinal, settings
        self.blocks = blocks  # In a skim, those that are read.
        self.hash: str | None = None

    def make_replayable(self) -> None:
        """Copy a pipe or an Arrow stream to disk. Call it before the first `open`."""
        with self._reading():
            self.input.make_replayable(self.settings.scratch)
            if isinstance(self.input, ArrowInput) and not self.input.replayable:
                from reducer.formats.arrow.stream import SpilledStream

                self.input = SpilledStream(self.input, self.settings)

    def open(self) -> Reader:
        with self._reading():
            reader = self._reader()
            if reader.origin:
                reader.origin.place_in(self.input.label, self.input.constants)
                reader.origin.source_name = FILE if self.blocks is None else BLOCK
            return reader

    def _reader(self) -> Reader:
        if self.blocks is None:
            return open_input(self.input, self.ordinal, self.settings)
        reader = self._divisible() if self.blocks else Reader()
        reader.keep_blocks(self.blocks)
        return reader

    def _divisible(self) -> Reader:
        from reducer.formats.line_blocks import LineBlockReader

        arguments = self.input, self.ordinal, self.settings
        return LineBlockReader.of(*arguments) or open_input(*arguments)

    def divided(self) -> tuple[int, float | None]:
        """How many blocks it has, and their mean size unless it is one block at any size."""
        from reducer.formats.line_blocks import LineBlockReader

        with self._reading():
            if lines := LineBlockReader.of(self.input, self.ordinal, self.settings):
                return lines.block_count, lines.block_bytes
            format = self.settings.options.from_ or format_and_compression(self.input.name)[0]
            if not is_binary(format) or not self.input.size:
                return 1, None
            count = max(open_input(self.input, self.ordinal, self.settings).block_count, 1)
            return count, self.input.size / count

    def declared_rows(self) -> int | None:
        """Its number of records, if it is a Parquet file on this machine that is read whole."""
        format = self.settings.options.from_ or format_and_compression(self.input.name)[0]
        if format != "parquet" or not isinstance(self.input, FileInput) or self.blocks is not None:
            return None
        from reducer.formats.parquet.footer import Footer

        try:
            footer = Footer(self.input.read_at, self.input.size or 0, Room(self.settings.resources, self.input.name))
        except pa.ArrowInvalid:  # Reading it will say what is wrong.
            return None
        return int(footer.groups["rows"].sum())

    def with_settings(self, settings: ReadSettings) -> Source:
        return Source(self.input, self.ordinal, settings, self.blocks)

    def fingerprint(self) -> Fingerprint:
        """As a pass would find it, without parsing anything."""
        if self.blocks is None and not self.input.remote:
            return fingerprint_of(self.input, Hashed(self.input.open()))
        reader = self.open()
        with self._reading():
            return reader.fingerprint()

    def partitions(self, reader: Reader) -> Iterator[Partition]:
        """At least one. The last ends with a step that takes the input's fingerprint."""
        with self._reading():
            partitions = reader.partitions()
            current = next(partitions, Partition(0, iter(())))
            for following in partitions:
                yield current._replace(steps=self._steps(current, None))
                current = following
        yield current._replace(steps=self._steps(current, reader))

    def _steps(self, partition: Partition, finished: Reader | None) -> Iterator[Step]:
        with self._reading():
            for step in partition.steps:
                yield partial(self._run, step)
                del step
        if finished:
            yield partial(self._finish, finished)

    def _run(self, step: Step) -> list[Batch]:
        with self._reading():
            return step()

    def _finish(self, reader: Reader) -> list[Batch]:
        with self._reading():
            self.confirm(reader.fingerprint())
        return []

    def confirm(self, fingerprint: Fingerprint) -> None:
        """Every pass, here or on another machine, must find the same bytes."""
        if self.hash not in (None, fingerprint.hash):
            raise self.input.changed()
        self.hash = fingerprint.hash
        self.input.size = self.input.size if fingerprint.size is None else fingerprint.size

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Name this input in whatever goes wrong while it is read."""
        name = self.input.name
        try:
            yield
        except RecordError as error:
            raise located(error, name, None, error.index) from None
        except ReducerError:
            raise
        except UnicodeError as error:
            raise DataError(
                f"{name} is not {self.settings.options.encoding} text ({error}).", f"Check {opt('encoding')}."
            ) from None
        except EOFError:
            raise DataError(f"{name} is truncated: its compressed data ended early.", "Fetch it again.") from None
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                error.filename = error.filename or name
                raise
            # Each decompressor has an error class of its own.
            from_decompressor = type(error).__name__ in ("error", "IsalError", "ZstdError")
            if not (from_decompressor or isinstance(error, OSError | pa.ArrowException | lzma.LZMAError)):
                raise
            self.input.check_unchanged()
            cause = " ".join(str(error).partition(" Detail: Python exception")[0].split()).rstrip(".")
            if isinstance(self.input, ArrowInput):
                raise DataError(f"{name} cannot be read as an Arrow table ({cause}).") from error
            raise DataError(f"{name} is damaged, truncated or not in the format expected ({cause}).") from None
