"""Running a pass over a dataset: here on threads, or one input at a time on any `concurrent.futures.Executor`."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from reducer.errors import ReducerError, io_errors
from reducer.formats.codec import Codec
from reducer.reading.batch import Batch
from reducer.reading.dataset import Dataset, scratch_for
from reducer.reading.source import Source
from reducer.runtime.scratch import Scratch
from reducer.runtime.threads import windowed_map


class Survey:
    """What a pass gathers. Shards can be surveyed apart and their results absorbed, to the same effect."""

    stage = "Reading"
    in_order = False  # Whether `add` needs the batches in input order.

    def __init__(self) -> None:
        self.found: set[str] = set()  # Column names that only records after an input's first showed.
        self.finished = False  # Set to stop reading.

    def judge(self, batch: Batch) -> Any:
        """Runs on several threads at once."""
        raise NotImplementedError

    def add(self, judged: Any) -> None:
        """Takes what `judge` gave, on one thread."""
        raise NotImplementedError

    def result(self) -> Any:
        """What a worker sends back."""
        raise NotImplementedError

    def absorb(self, result: Any) -> None:
        raise NotImplementedError


AnySurvey = TypeVar("AnySurvey", bound=Survey)
Factory = Callable[[Scratch], AnySurvey]


class _ShardReport(NamedTuple):
    result: Any
    codecs: dict[Codec, None]
    missing: set[str]
    names: dict[str, None]
    hash: str | None
    size: int | None


def fill(survey: AnySurvey, dataset: Dataset) -> AnySurvey:
    with closing(dataset.map(survey.judge, survey.stage, survey.in_order)) as judgements:  # type: ignore[type-var]
        for judged in judgements:
            survey.add(judged)
            if survey.finished:
                break
    dataset.wanted -= survey.found
    return survey


def survey_shard(task: tuple[Source, Factory[Any], set[str], Scratch]) -> _ShardReport:
    """A worker's job. It changes nothing but temporary files of its own, so it can be run again after a failure."""
    source, factory, wanted, scratch = task
    if scratch.shared and not os.path.isdir(scratch.folder):
        raise ReducerError(f"A worker cannot see {scratch.folder}. Give a --temp-dir that every machine mounts.")
    with io_errors():
        scratch = scratch if scratch.shared else scratch_for(None, scratch.folder)
        dataset = Dataset([source], source.limits._replace(threads=1), scratch)
        dataset.wanted = set(wanted)
        result = fill(factory(scratch), dataset).result()
    return _ShardReport(result, dataset.codecs, dataset.wanted, dataset.names, source.hash, source.input.size)


def fetch_rows(task: tuple[Source, np.ndarray]) -> pa.RecordBatch:
    """A worker's job: the records of one input that have these ascending numbers."""
    source, numbers = task
    payloads = []
    with io_errors():
        opened = source.open()
        for lane in np.unique(np.searchsorted(opened.starts, numbers, "right") - 1):
            for batch in opened.lanes[lane]:
                start, stop = np.searchsorted(numbers, [batch.numbers[0], batch.numbers[-1] + 1])
                payloads.append(batch.payload.take(numbers[start:stop] - batch.numbers[0]))
                if stop == len(numbers):
                    break
        source.input.check_unchanged()
    if sum(map(len, payloads)) != len(numbers):
        raise source.input.changed()
    return pa.concat_batches(payloads)


class Engine:
    def __init__(self, dataset: Dataset, executor: Executor | None = None) -> None:
        self.dataset, self.executor = dataset, executor
        self._shared: Scratch | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if self._shared:
            shutil.rmtree(self._shared.folder, ignore_errors=True)

    def map(self, work: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        assert self.executor
        return windowed_map(work, tasks, self.executor, getattr(self.executor, "_max_workers", 4) + 1)

    def run(
        self,
        factory: Factory[AnySurvey],
        shares_files: bool = False,
        for_shard: Callable[[AnySurvey], Factory[Any]] | None = None,
    ) -> AnySurvey:
        """One pass. If the survey `shares_files`, its results refer to temporary files that the driver must see.

        `for_shard` makes a shard's factory from what the driver has gathered so far.
        """
        dataset = self.dataset
        if self.executor is None:
            survey = fill(factory(dataset.scratch), dataset)
        else:
            if shares_files and self._shared is None:
                self._shared = Scratch(tempfile.mkdtemp(dir=dataset.scratch.folder, prefix=".reducer-"), shared=True)
            scratch = self._shared if self._shared and shares_files else dataset.scratch
            survey, dataset.done_bytes, total = factory(scratch), 0, dataset.total_bytes
            tasks = (
                (source, for_shard(survey) if for_shard else factory, set(dataset.wanted), scratch)
                for source in dataset.sources
            )
            for source, report in zip(dataset.sources, self.map(survey_shard, tasks), strict=True):
                dataset.advance(survey.stage, report.size or 0, total)
                survey.absorb(report.result)
                source.note(report.hash, report.size)
                dataset.codecs |= report.codecs
                dataset.names |= report.names
                dataset.wanted &= report.missing
        return survey
