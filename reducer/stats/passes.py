"""Passes that parse every row, within the memory that the run may use."""

from collections.abc import Callable, Iterator

from reducer.formats.batch import Batch, Origin
from reducer.reading.catalog import Catalog
from reducer.reading.dataset import Dataset
from reducer.runtime.resources import BASE_BYTES, DEFAULT_MEMORY
from reducer.stats.flattening import NewNames

_MOST_ROWS = 1 << 15  # A block can hold a million short rows, and each takes some hundred bytes while it is measured.


def room_in(dataset: Dataset) -> float:
    """The memory that is free for data, as a share of what the default leaves. Sketches and blocks shrink with it."""
    return min(dataset.resources.spare_bytes / (DEFAULT_MEMORY - BASE_BYTES), 1)


def prepared[Prepared](
    dataset: Dataset, prepare: Callable[[Batch], Prepared], stage: str = "Reading", catalog: Catalog | None = None
) -> Iterator[Prepared]:
    """`dataset.map`, on slices of a bounded number of rows."""

    def work(batch: Batch) -> list[Prepared]:
        return list(map(prepare, sliced(batch, _MOST_ROWS)))

    def scale_for(origin: Origin) -> int:
        return 2 if not dataset.resources.tight and origin.is_flat() else 1

    for results in dataset.map(work, stage, catalog=catalog, scale_for=scale_for):
        while results:
            yield results.pop(0)


def observed[Prepared](
    dataset: Dataset, observe: Callable[[Batch, bool], Prepared], stage: str = "Reading"
) -> Iterator[Prepared]:
    """`prepared` for work that follows names. Which are followed must not depend on which thread meets them first."""

    def attempt(batch: Batch) -> Prepared | Batch:
        try:
            return observe(batch, False)
        except NewNames:
            return batch

    for result in prepared(dataset, attempt, stage):
        yield observe(result, True) if isinstance(result, Batch) else result


def sliced(batch: Batch, most_rows: int) -> Iterator[Batch]:
    if 0 < len(batch) <= most_rows:
        yield batch
        return
    for start in range(0, len(batch), most_rows):
        rows = slice(start, start + most_rows)
        yield batch.with_payload(batch.payload[rows], numbers=batch.numbers[rows], lines=batch.lines[rows])


def with_fitted_blocks(dataset: Dataset) -> Dataset:
    """Call it before anything is read."""
    resources = dataset.resources.tuned(block_bytes=int(dataset.resources.tuning.block_bytes * room_in(dataset) ** 1.5))
    return dataset.with_settings(resources=resources)
