"""A pass that parses every column, within the memory that the run may use."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa

from reducer.reading.batch import Batch
from reducer.reading.dataset import Dataset
from reducer.runtime.limits import BASE_BYTES, DEFAULT_MEMORY

Prepared = TypeVar("Prepared")
_WIDE_COLUMNS = 24
_BATCHES_BETWEEN_TRIMS = 64


def room_in(dataset: Dataset) -> float:
    """The memory that is free for data, as a share of what the default leaves. Sketches and blocks shrink with it."""
    return min(dataset.limits.spare_bytes / (DEFAULT_MEMORY - BASE_BYTES), 1)


def prepared(dataset: Dataset, prepare: Callable[[Batch], Prepared], stage: str = "Reading") -> Iterator[Prepared]:
    """`dataset.map`, which hands freed memory back now and then: small sketches pin the heap between large blocks."""
    wide = len(dataset.first().paths) > _WIDE_COLUMNS
    for at, item in enumerate(dataset.map(prepare, stage), 1):
        yield item
        if wide or not at % _BATCHES_BETWEEN_TRIMS:
            pa.default_memory_pool().release_unused()
    pa.default_memory_pool().release_unused()


def fit_blocks(dataset: Dataset) -> None:
    """Call it before anything is read."""
    for source in dataset.sources:
        source.block_bytes = int(source.block_bytes * room_in(dataset) ** 1.5)
