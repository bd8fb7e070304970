"""Running a pass one input at a time on any `concurrent.futures.Executor`. Passes need know nothing of it."""

import io
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from typing import Any, NamedTuple, Self

from reducer.errors import ReducerError, UsageError, io_errors, opt
from reducer.formats.reader import Fingerprint
from reducer.reading.catalog import Catalog
from reducer.reading.dataset import Dataset, scratch_for
from reducer.reading.passes import Factory, Pass, Runner, read_into
from reducer.reading.source import Source
from reducer.runtime.spill import Scratch, SpillFile
from reducer.runtime.threads import windowed_map

_PRESUMED_WORKERS = 32  # Of an executor that does not say.


class _Report(NamedTuple):
    result: bytes  # Pickled.
    catalog: Catalog
    found: set[str]
    rows_read: int
    stored_bytes: int
    fingerprint: Fingerprint
    folder: str | None  # Holds the files that `result` refers to.


def read_shard(task: tuple[Source, bytes, str]) -> _Report:
    """A worker's job. It changes nothing but temporary files of its own, so it can be run again after a failure."""
    source, factory, exchange = task
    with io_errors():
        scratch = workplace(source, exchange)
        if scratch.shared:
            scratch = Scratch(tempfile.mkdtemp(dir=scratch.folder), shared=True)
        settings = source.settings._replace(resources=source.settings.resources._replace(threads=1), scratch=scratch)
        source = source.with_settings(settings)
        gathered = read_into(pickle.loads(factory)(scratch), Dataset([source]))
        result = _Packer(None, os.path.dirname(exchange)).packed(gathered.result())
    fingerprint, folder = Fingerprint(source.hash, source.input.size), scratch.folder if scratch.shared else None
    return _Report(
        result, gathered.catalog, gathered.found, gathered.rows_read, gathered.stored_bytes, fingerprint, folder
    )


def workplace(source: Source, exchange: str) -> Scratch:
    """The exchange folder has a random name, so a worker that finds it does share it with the driver."""
    if source.input.path and not os.path.exists(source.input.path):
        raise ReducerError(
            f"A worker cannot see {source.input.path}.", "Give a URL, or a path that every machine mounts."
        )
    if os.access(exchange, os.W_OK):
        return Scratch(exchange, shared=True)
    return scratch_for(None, os.path.dirname(exchange))


class _Packer:
    """Pickles for another machine. An unnamed spill file is copied to the `exchange` folder, once."""

    def __init__(self, exchange: str | None, temp_dir: str) -> None:
        self._exchange, self._temp_dir = exchange, temp_dir
        self._copies: dict[SpillFile, tuple[Any, ...]] = {}

    def packed(self, value: Any) -> bytes:
        reduced, data = self._reduced, io.BytesIO()

        class Pickler(pickle.Pickler):
            def reducer_override(self, item: Any) -> Any:
                return reduced(item) if isinstance(item, SpillFile) and item.path is None else NotImplemented

        Pickler(data).dump(value)
        return data.getvalue()

    def _reduced(self, file: SpillFile) -> tuple[Any, ...]:
        if self._exchange is None:
            raise ReducerError(
                f"A worker cannot write to {self._temp_dir}, and these options exchange files with the workers.",
                f"Give a {opt('temp_dir')} that every machine mounts at the same path, as the same user.",
            )
        if file not in self._copies:
            # The copy is closed when this returns. Only then must NFS show its bytes to other machines.
            copy = SpillFile(Scratch(self._exchange, shared=True))
            for block in file.blocks():
                copy.append(block)
            self._copies[file] = object.__new__, (SpillFile,), copy.__getstate__()
        return self._copies[file]


class Cluster(Runner):
    """Holds a few results a worker, and one folder that it removes at the end."""

    def __init__(self, dataset: Dataset, executor: Executor) -> None:
        super().__init__(dataset)
        self._executor = executor
        self._exchange: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if folder := self._exchange:
            # After a failure workers may still be running. Once it is renamed they can add nothing.
            with suppress(OSError):
                os.rename(folder, folder + "-done")
                folder += "-done"
            shutil.rmtree(folder, ignore_errors=True)

    @property
    def exchange(self) -> str:
        """The folder for files that pass between the driver and those workers that see it."""
        self._exchange = self._exchange or tempfile.mkdtemp(dir=self.dataset.scratch.folder, prefix=".reducer-")
        return self._exchange

    def map(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Results in order. Twice as many tasks as workers are out, so that one slow shard does not idle the rest."""
        window = 2 * getattr(self._executor, "_max_workers", _PRESUMED_WORKERS)
        try:
            yield from windowed_map(work, tasks, self._executor, window)
        except BrokenExecutor:
            raise ReducerError(
                "A worker died, and this executor does not replace it.",
                "Run again, with fewer workers if memory ran out.",
            ) from None

    def run[AnyPass: Pass](
        self, factory: Factory[AnyPass], for_shard: Callable[[AnyPass], Factory[Any]] | None = None
    ) -> AnyPass:
        """`for_shard` makes a shard's factory from what the driver has gathered so far."""
        dataset, packer = self.dataset, _Packer(self.exchange, self.dataset.scratch.folder)
        gathered, done, total = factory(dataset.scratch), 0, dataset.total_bytes
        sources = [source for source in dataset.sources if source.blocks is None or source.blocks]
        tasks = (
            (source, packer.packed(for_shard(gathered) if for_shard else factory), self.exchange) for source in sources
        )
        for source, report in zip(sources, self.map(read_shard, tasks), strict=True):
            gathered.stored_bytes += report.stored_bytes
            dataset.report(gathered.stage, done := done + (report.fingerprint.size or 0), total)
            source.confirm(report.fingerprint)
            gathered.catalog.merge(report.catalog)
            gathered.found |= report.found
            gathered.rows_read += report.rows_read
            gathered.merge_result(pickle.loads(report.result))
            if report.folder:
                shutil.rmtree(report.folder, ignore_errors=True)
        return self.checked(gathered)


def check_portable(dataset: Dataset) -> None:
    for source in dataset.sources:
        if not source.input.portable:
            raise UsageError(
                f"Workers cannot read {source.input.name}.",
                f"Give files or URLs, or leave out {opt('ray')} or the executor.",
            )
