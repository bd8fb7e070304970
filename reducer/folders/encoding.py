"""Encoding a sample into the many files of a folder. Holds one part a thread, and a few numbers a file."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from reducer.folders.route import FolderRoute
from reducer.formats.codec import Codec
from reducer.formats.schema import OutputSchema
from reducer.reading.dataset import Dataset
from reducer.runtime.spill import SpillFile
from reducer.runtime.threads import threaded_map
from reducer.sampling.spool import Spool
from reducer.sampling.tags import Chooser
from reducer.writing.encoder import Encoded, Encoder
from reducer.writing.slices import Sample, spread_parts

UNWRITTEN = Encoded(0, 0, 0, OutputSchema())
_MOST_OPEN_DRAFTS = 64


class DividedSample(NamedTuple):
    """Each file's part of a sample."""

    samples: list[Sample]
    rows: np.ndarray
    raw_bytes: np.ndarray
    longest_row: int

    @classmethod
    def of(cls, route: FolderRoute, whole: Sample, spools: Sequence[Spool] | None = None) -> DividedSample:
        count = len(route.files)
        rows, raw_bytes, longest = np.zeros(count, np.int64), np.zeros(count), 0
        for tags in whole.spool.tags():
            chosen = whole.choose(tags)
            files, sizes = route.files_of(tags)[chosen], tags["size"][chosen]
            rows += np.bincount(files, minlength=count)
            raw_bytes += np.bincount(files, sizes, count)
            longest = max(longest, int(sizes.max(initial=0)))
        spools = spools or route.spools(whole.spool)
        choosers: Iterator[Chooser] = (route.within(at, whole.choose) for at in range(count))
        samples = [Sample(spool, choose, whole.weights) for spool, choose in zip(spools, choosers, strict=True)]
        return cls(samples, rows, raw_bytes, longest)


class _FileEncoder(Encoder):
    def expecting(self, schema: OutputSchema | None) -> Encoder:
        """A right guess saves parsing the rows twice. No guess changes the bytes."""
        self._guess = schema or OutputSchema()
        return self


class FolderEncoder:
    """A large file is encoded on all threads, and small ones on a thread each."""

    def __init__(self, route: FolderRoute, dataset: Dataset, codecs_of: Callable[[int], list[Codec]]) -> None:
        self._route, self._dataset, self._codecs_of = route, dataset, codecs_of
        self._on_one_thread = copy(dataset)
        self._on_one_thread.resources, self._on_one_thread.on_progress = dataset.resources._replace(threads=1), None
        self._guesses: dict[Hashable, OutputSchema] = {}  # The schema that a file of each table last had.
        self.harder, self.stretched = 0, False  # For every file's `Target`.

    def encoder(self, file: int, alone: bool = False) -> Encoder:
        target = self._route.files[file].target._replace(harder=self.harder, stretched=self.stretched)
        encoder = _FileEncoder(target, self._codecs_of(file), self._dataset if alone else self._on_one_thread)
        return encoder.expecting(self._guesses.get(self._route.tables[file]))

    def _each(
        self, work: Callable[[int, Encoder], Encoded], loads: dict[int, float], longest_row: int
    ) -> Iterator[tuple[int, Encoded]]:
        """`loads` are the raw bytes to encode of each file."""
        resources = self._dataset.resources
        large = max(sum(loads.values()) / (2 * resources.threads), 4 * resources.tuning.slice_bytes)

        def run(at: int) -> tuple[int, Encoded]:
            encoded = work(at, self.encoder(at, alone=loads[at] > large))
            self._guesses[self._route.tables[at]] = encoded.schema
            return at, encoded

        yield from (run(at) for at, load in loads.items() if load > large)
        small = sorted((at for at, load in loads.items() if load <= large), key=loads.__getitem__, reverse=True)
        held_bytes = 24 * max(longest_row, resources.tuning.slice_bytes)
        threads = min(resources.threads, len(small), max(resources.spare_bytes // held_bytes, 1))
        yield from threaded_map(run, small, threads)

    def encode(self, sample: DividedSample, give_up_at: float = np.inf) -> list[Encoded]:
        written = sorted({*np.flatnonzero(sample.rows).tolist(), *self._route.required})
        files, packed = [UNWRITTEN] * len(sample.rows), SpillFile(self._dataset.scratch)

        def run(which: list[int], work: Callable[[int, Encoder], Encoded]) -> None:
            loads, done = {at: sample.raw_bytes[at] for at in which}, 0
            for at, file in self._each(work, loads, sample.longest_row):
                if file.draft and len(written) > _MOST_OPEN_DRAFTS:
                    file = file._replace(draft=packed.absorb(file.draft))
                files[at], done = file, done + file.raw_bytes
                self._dataset.report("Writing", done, int(sample.raw_bytes.sum()))

        run(written, lambda at, encoder: encoder.encode(sample.samples[at], give_up_at))
        tables, shared = self._route.tables, dict[Hashable, OutputSchema]()
        for at in written:
            shared[tables[at]] = shared[tables[at]] | files[at].schema if tables[at] in shared else files[at].schema
        narrow = [at for at in written if not files[at].schema.same(shared[tables[at]])]
        run(narrow, lambda at, encoder: encoder.sharing(shared[tables[at]]).encode(sample.samples[at], give_up_at))
        return files

    def trial(self, sample: DividedSample, slices: int) -> Encoded:
        """The sizes of all files together, from about this many slices, taken at even steps through their bytes."""
        raw_bytes, slice_bytes = sample.raw_bytes, self._dataset.resources.tuning.slice_bytes
        if not (total := raw_bytes.sum()):
            return UNWRITTEN
        # The file at a step may hold much less than a slice, and then there are more steps.
        usual_bytes = np.average(np.minimum(raw_bytes, slice_bytes), weights=raw_bytes)
        steps = int(min(slices * slice_bytes / usual_bytes, 8 * slices))
        hits = np.bincount(np.searchsorted(np.cumsum(raw_bytes), (np.arange(steps) + 0.5) * total / steps))
        tried = np.flatnonzero(hits).tolist()
        loads = {at: min(raw_bytes[at], hits[at] * slice_bytes) for at in tried}

        def work(at: int, encoder: Encoder) -> Encoded:
            return encoder.trial(sample.samples[at], partial(spread_parts, most=int(hits[at])))

        trials = dict(self._each(work, loads, sample.longest_row))
        # A file that is longer than a step stands for itself, and the shorter ones that were hit for all the rest.
        is_long = raw_bytes[tried] >= total / steps
        scales = np.where(
            is_long, 1, (total - raw_bytes[tried][is_long].sum()) / max((~is_long).sum(), 1) / raw_bytes[tried]
        )
        if is_long.all():
            scales *= total / raw_bytes[tried].sum()
        stored, loaded = scales @ np.array([(trials[at].bytes, trials[at].loaded_bytes) for at in tried])
        return Encoded(stored, loaded, int(total), OutputSchema())
