"""A pass over a dataset, and running one on this machine's threads."""

from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing
from typing import Any

from reducer.formats.batch import Batch, Origin
from reducer.reading.catalog import Catalog
from reducer.reading.dataset import Dataset
from reducer.runtime.spill import Scratch

# In blocks. A step costs most of a millisecond however short it is, so a pass that holds little takes long ones.
LONG_STEP = 4


class Pass:
    """What one reading gathers. `columns` are those that some input must have."""

    stage = "Reading"
    in_order = False  # Whether `merge` needs the batches in input order.
    block_scale = 1  # How many of the usual blocks it can take in one step, of an input whose `parsed` are flat.
    parsed: Collection[str] = ()  # The columns that it reads of every row.

    def __init__(self, columns: Collection[str] = ()) -> None:
        self.catalog = Catalog(columns)
        self.found: set[str] = set()  # Column names that only records after an input's first showed.
        self.rows_read = self.stored_bytes = 0
        self.finished = False  # Set to stop reading.

    def map(self, batch: Batch) -> Any:
        """Runs on several threads at once."""
        raise NotImplementedError

    def merge(self, mapped: Any) -> None:
        """Takes what `map` gave, on one thread."""
        raise NotImplementedError

    def result(self) -> Any:
        """What was gathered, for `merge_result` of a pass over other inputs."""
        raise NotImplementedError

    def merge_result(self, result: Any) -> None:
        raise NotImplementedError


type Factory[AnyPass: Pass] = Callable[[Scratch], AnyPass]


def read_into[AnyPass: Pass](gathered: AnyPass, dataset: Dataset) -> AnyPass:
    def work(batch: Batch) -> tuple[int, int, Any]:
        return len(batch), batch.stored_bytes, gathered.map(batch)

    def scale_for(origin: Origin) -> int:
        return gathered.block_scale if gathered.block_scale > 1 and origin.is_flat(gathered.parsed) else 1

    with closing(dataset.map(work, gathered.stage, gathered.in_order, gathered.catalog, scale_for)) as results:
        for rows, stored_bytes, mapped in results:
            gathered.rows_read += rows
            gathered.stored_bytes += stored_bytes
            gathered.merge(mapped)
            del mapped
            if gathered.finished:
                break
        # The rest of the object around the records belongs in a JSON output.
        if dataset.sources[0].settings.options.field:
            deque(results, maxlen=0)
    return gathered


class Runner:
    """Runs passes. `distributed.Cluster` does the same on the workers of an executor."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def run[AnyPass: Pass](self, factory: Factory[AnyPass]) -> AnyPass:
        return self.checked(read_into(factory(self.dataset.scratch), self.dataset))

    def checked[AnyPass: Pass](self, gathered: AnyPass) -> AnyPass:
        if not gathered.rows_read:
            raise self.dataset.empty()
        gathered.catalog.check(self.dataset.subject, gathered.found)
        return gathered
