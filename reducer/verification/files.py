"""Which file a row came from, as a column that source and sample both have."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from reducer.formats.batch import BLOCK, FILE, Batch
from reducer.manifest import storable
from reducer.plan import Plan
from reducer.reading.dataset import Dataset
from reducer.storage.names import without_suffixes

# A folder's sample may join numbered shards.
_SHARD = re.compile(r"[-_.]\d+-of-\d+[^/]*$|(?<=part)[-_]\d+[^/]*$")


class FileColumn(NamedTuple):
    in_sample: str | None = None  # The name that gives the sample's rows the FILE that they had in the source.
    written: tuple[str, str] | None = None  # The name of --source-column, and the column that it holds.
    tables: tuple[Sequence[str], Sequence[str]] | None = None  # Of each input of the source and of a folder's sample.

    @classmethod
    def of(cls, plan: Plan, sources: Dataset, samples: Dataset, is_folder: bool, headless: bool) -> FileColumn:
        if plan.source_column and not headless:
            return cls(None if plan.skim else plan.source_column, (plan.source_column, BLOCK if plan.skim else FILE))
        if not is_folder:
            return cls()
        before, after = (
            [_SHARD.sub("", without_suffixes(source.input.relative)) for source in each.sources]
            for each in (sources, samples)
        )
        labels = [{source.input.label for source in each.sources} for each in (sources, samples)]
        comparable = len(set(before)) > 1 and set(after) <= set(before)
        return cls(FILE if labels[0] == labels[1] else None, None, (before, after) if comparable else None)

    def of_source(self, batch: Batch) -> dict[str, pa.Array]:
        if self.written:
            name, holds = self.written
            return {name: batch.project([holds])[holds].values}
        return self._table(0, batch)

    def of_sample(self, batch: Batch) -> dict[str, pa.Array]:
        return self._table(1, batch)

    def _table(self, side: int, batch: Batch) -> dict[str, pa.Array]:
        return {FILE: pa.repeat(storable(self.tables[side][batch.origin.ordinal]), len(batch))} if self.tables else {}
