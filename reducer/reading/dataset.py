"""All inputs of a run, as one sequence of batches that is read on several threads."""

import os
import tempfile
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from reducer.errors import DataError, opt
from reducer.formats.batch import NUMBER_BITS, Batch, Origin, place
from reducer.formats.reader import Reader, ReadSettings, Step
from reducer.formats.splitting import buffers_for
from reducer.options import ReadOptions
from reducer.reading.catalog import Catalog
from reducer.reading.partitioning import add_partition_columns
from reducer.reading.source import Source
from reducer.runtime.heap import Heap
from reducer.runtime.resources import Resources, cacheable_bytes, resources_for
from reducer.runtime.spill import Scratch
from reducer.runtime.threads import map_streams
from reducer.storage.listing import expand
from reducer.storage.names import shown

if TYPE_CHECKING:
    from reducer.reading.skim import Skim


class Progress(NamedTuple):
    stage: str
    done_bytes: int
    total_bytes: int | None


OnProgress = Callable[[Progress], None]


class Dataset:
    """Holds a few blocks a thread, whatever the inputs' size. What a pass finds goes to its caller."""

    def __init__(
        self, sources: Sequence[Source], on_progress: OnProgress | None = None, skim: Skim | None = None
    ) -> None:
        self.sources, self.on_progress, self.skim = sources, on_progress, skim
        self.resources, self.scratch = sources[0].settings.resources, sources[0].settings.scratch
        self._peeked: tuple[int, Reader] | None = None

    @classmethod
    def of(
        cls,
        inputs: Any,
        options: ReadOptions,
        resources: Resources | None = None,
        scratch: Scratch | None = None,
        own_outputs: Collection[str] = (),
        on_progress: OnProgress | None = None,
    ) -> Dataset:
        """`inputs` is a path, folder, glob, URL, `-` or Arrow stream, or a list of them."""
        resources = resources or resources_for(options.memory, options.threads)._replace(tuning=options.tuning)
        scratch = scratch or scratch_for(options.temp_dir)
        found = expand(inputs, own_outputs, resources.tuning)
        add_partition_columns(found)
        cached = sum(input.size or 0 for input in found) < cacheable_bytes()
        settings = ReadSettings(options, resources, scratch, cached, lone=len(found) == 1)
        return cls([Source(input, at, settings) for at, input in enumerate(found)], on_progress)

    def with_settings(self, **changes: Any) -> Dataset:
        """Call it before anything is read."""
        settings = self.sources[0].settings._replace(**changes)
        return Dataset([source.with_settings(settings) for source in self.sources], self.on_progress, self.skim)

    def skimmed(self, share: float, seed: int) -> Dataset:
        """Just that share of its blocks. Call it before anything is read."""
        from reducer.reading.skim import drawn

        skim = drawn(self.sources, share, seed)
        pairs = zip(self.sources, skim.blocks, strict=True)
        return Dataset(
            [Source(each.input, each.ordinal, each.settings, own) for each, own in pairs], self.on_progress, skim
        )

    @property
    def read_bytes(self) -> int | None:
        """About how many bytes a pass reads."""
        total = self.total_bytes
        return int(total * self.skim.share) if self.skim and total else total

    @property
    def total_bytes(self) -> int | None:
        sizes = [source.input.size for source in self.sources]
        return None if None in sizes else sum(filter(None, sizes))

    def declared_rows(self) -> int | None:
        """If footers give it before anything is read."""
        total = 0
        for source in self.sources:
            if (rows := source.declared_rows()) is None:
                return None
            total += rows
        return total

    @property
    def replayable(self) -> bool:
        return all(source.input.replayable for source in self.sources)

    @property
    def subject(self) -> str:
        """What a message about all of it starts with."""
        return self.sources[0].input.name if len(self.sources) == 1 else "The input"

    def make_replayable(self) -> None:
        """Copy pipes to disk, so that there can be more than one pass. Call it before anything is read."""
        for source in self.sources:
            source.make_replayable()

    def first(self) -> Origin:
        """The first input that is not empty. It stays open for the next pass, so this works on a pipe."""
        if origin := self._peek()[1].origin:
            return origin
        raise self.empty()

    def _peek(self) -> tuple[int, Reader]:
        for source in self.sources if self._peeked is None else ():
            self._peeked = source.ordinal - self.sources[0].ordinal, (reader := source.open())
            if reader.origin:
                break
            source.confirm(reader.fingerprint())
        assert self._peeked
        return self._peeked

    def empty(self) -> DataError:
        subject = self.subject if len(self.sources) == 1 else "Every input"
        return DataError(f"{subject} is empty: there are no records to read.")

    def check_columns(self, names: Collection[str]) -> None:
        """Refuse a missing column at once, if the one input's header or schema shows that it is."""
        catalog, origin = Catalog(names), self.first()
        catalog.meet(origin)
        if origin.codec.fixed_columns and len(self.sources) == 1 and not any("." in name for name in catalog.missing):
            catalog.check(self.subject)

    def place_of(self, line: int, catalog: Catalog) -> str:
        """Where a record stands, given its input's ordinal above its line."""
        ordinal, line = divmod(line, 1 << NUMBER_BITS)
        return place(self.sources[ordinal].input.name, catalog.by_input[ordinal], line)

    def report(self, stage: str, done_bytes: int, total_bytes: int | None) -> None:
        if self.on_progress:
            self.on_progress(Progress(stage, done_bytes, total_bytes))

    def batches(self, stage: str = "Reading", catalog: Catalog | None = None) -> Iterator[Batch]:
        """One pass, in input order."""
        return self.map(lambda batch: batch, stage, catalog=catalog)

    def map[Result](
        self,
        work: Callable[[Batch], Result],
        stage: str = "Reading",
        in_order: bool = True,
        catalog: Catalog | None = None,
        scale_for: Callable[[Origin], int] = lambda origin: 1,
    ) -> Generator[Result]:
        """One pass, with `work` run on threads. Unless `in_order`, different partitions may interleave.

        `scale_for` says how many of the usual blocks of an input `work` can take in one step.
        """
        (at, first), self._peeked = self._peek(), None
        if first.origin is None:
            return
        resources, total, done, heap = self.resources, self.read_bytes, 0, Heap(self.resources.memory_bytes)
        # Pipes are read one after another: one writer may be feeding them all.
        room = 0 if in_order or not self.replayable else resources.spare_bytes * 4 // 5

        def run(step: Step) -> list[tuple[int, Result]]:
            return [(batch.stored_bytes, work(batch)) for batch in step()]

        partitions = self._partitions(at, first, catalog or Catalog(), scale_for)
        del first
        with closing(map_streams(run, partitions, resources.threads, room)) as steps:
            for results in steps:
                while results:
                    done += results[0][0]
                    self.report(stage, done, total)
                    heap.tidy()
                    yield results.pop(0)[1]

    def _partitions(
        self, at: int, reader: Reader, catalog: Catalog, scale_for: Callable[[Origin], int]
    ) -> Iterator[tuple[Iterator[Step], int]]:
        buffers = cache(lambda scale: buffers_for(self.resources.tuning.block_bytes * scale))
        for source in self.sources[at:]:
            reader = reader if source is self.sources[at] else source.open()
            if reader.origin:
                catalog.meet(reader.origin)
                reader.block_scale = scale_for(reader.origin)
                reader.buffers = buffers(reader.block_scale)
            for partition in source.partitions(reader):
                yield partition.steps, partition.held_bytes or reader.partition_bytes
            if reader.origin:
                catalog.take_notes(reader.origin)


def scratch_for(temp_dir: str | None, beside: str | None = None) -> Scratch:
    """Temporary files go beside the output, or else in the working folder: a container's /tmp is often RAM."""
    if temp_dir is not None:
        if not os.path.isdir(temp_dir) or not os.access(temp_dir, os.W_OK):
            raise DataError(
                f"{opt('temp_dir', shown(temp_dir))} is not a folder that can be written to.",
                "Create it, or name another.",
            )
        return Scratch(os.path.abspath(temp_dir))
    choices = (beside, os.environ.get("TMPDIR"), ".")
    usable = (folder for folder in choices if folder and os.path.isdir(folder) and os.access(folder, os.W_OK))
    return Scratch(os.path.abspath(next(usable, None) or tempfile.gettempdir()))
