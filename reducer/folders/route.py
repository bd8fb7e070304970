"""The route of a folder: each input's rows go to the file that stands for that input."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from copy import copy
from typing import Any

import numpy as np

from reducer.errors import DataError
from reducer.folders.layout import FolderLayout, MirroredFile
from reducer.formats.batch import NUMBER_BITS, Origin
from reducer.formats.registry import is_binary
from reducer.formats.writer import Target
from reducer.reading.dataset import Dataset
from reducer.reading.source import Source
from reducer.runtime.threads import threaded_map
from reducer.sampling.order import Order, Selection
from reducer.sampling.routes import OutputFile, Route
from reducer.sampling.spool import Spool
from reducer.sampling.tags import Chooser
from reducer.storage.names import format_and_compression


class FolderRoute(Route):
    """A file that gets no row is not written, unless it is `required`: it stands for a split that has none."""

    keeps_layout = True

    def __init__(self, layout: FolderLayout, targets: Sequence[Target], required: Iterable[int]) -> None:
        self.files = [OutputFile(target, file.inputs) for file, target in zip(layout.files, targets, strict=True)]
        self.tables, self.required = [file.table for file in layout.files], set(required)
        self._file_of = np.zeros(len(layout.paths), np.int64)
        for at, file in enumerate(layout.files):
            self._file_of[file.inputs] = at

    def target_for(self, ordinal: int) -> Target:
        return self.files[self._file_of[ordinal]].target

    def files_of(self, tags: np.ndarray) -> np.ndarray:
        return self._file_of.take((tags["line"] >> np.uint64(NUMBER_BITS)).view(np.int64))

    def within(self, file: int, choose: Chooser) -> Chooser:
        return lambda tags: choose(tags) & (self.files_of(tags) == file)

    def divide(self, order: Order, selection: Selection) -> list[Chooser]:
        return [self.within(at, selection.holds) for at in range(len(self.files))]

    def spools(self, whole: Spool) -> list[Spool]:
        """Each file's chunks, so that the work on one file does not grow with the others."""
        spools = [Spool(whole.scratch) for _ in self.files]
        for chunk in whole.chunks:
            for at in set(self._file_of[chunk.first >> NUMBER_BITS : (chunk.last >> NUMBER_BITS) + 1].tolist()):
                spools[at].chunks.append(chunk)
        total = max(sum(chunk.rows for chunk in whole.chunks), 1)
        for spool in spools:
            spool.bytes = whole.bytes * sum(chunk.rows for chunk in spool.chunks) // total
        return spools


def route_of(
    layout: FolderLayout, dataset: Dataset, to: str | None, columns: Sequence[str], **settings: Any
) -> FolderRoute:
    """Looks at the start of each file, for its dialect and for the `columns` that options name."""

    def target_of(file: MirroredFile) -> Target:
        named, compression = format_and_compression(file.name)
        origins = (_checked(dataset.sources[at], columns) for at in file.inputs)
        # Past the first, shards are opened only to be checked.
        first = next(filter(None, origins), None)
        for _ in origins if columns else ():
            pass
        if first is None:
            return Target(to or named or "jsonl", compression, name=file.name, **settings)
        format = to or first.format
        return Target.like(first, format, None if is_binary(format) else compression, name=file.name, **settings)

    targets = list(threaded_map(target_of, layout.files, dataset.resources.threads))
    ordinal_of = {path: at for at, path in enumerate(layout.paths)}
    empty = {
        layout.name_of[paths[0]]
        for paths in layout.splits.values()
        if paths and not any(_has_rows(dataset.sources[ordinal_of[path]]) for path in paths)
    }
    return FolderRoute(layout, targets, (at for at, file in enumerate(layout.files) if file.name in empty))


def _checked(source: Source, columns: Sequence[str]) -> Origin | None:
    origin = source.open().origin
    for name in columns:
        if origin and not origin.find(name) and not _occurs(source, name, origin):
            problem, remedy = origin.lacks(name).texts
            raise DataError(problem, f"{remedy} In a folder, every file needs the columns that options name.")
    return origin


def _occurs(source: Source, name: str, origin: Origin) -> bool:
    """JSON's first records need not show every column."""
    if origin.codec.fixed_columns and "." not in name:
        return False
    with closing(Dataset([copy(source)]).map(lambda batch: batch.project([name])[name].present().any())) as found:
        return any(found)


def _has_rows(source: Source) -> bool:
    reader = source.open()
    partitions = source.partitions(reader) if reader.origin else ()
    return any(len(batch) for partition in partitions for step in partition.steps for batch in step())
