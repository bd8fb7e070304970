"""From a plan to its cleaning. A new filter is one line in `build_cleaning`."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from reducer.cleaning.cleaning import Cleaning
from reducer.cleaning.filter import Filter
from reducer.cleaning.keep_ids import KeepIds
from reducer.cleaning.length import LengthFilter
from reducer.cleaning.only_ids import OnlyIds
from reducer.cleaning.require import RequireFilter
from reducer.cleaning.where import WhereFilter
from reducer.errors import UsageError, opt
from reducer.plan import Plan
from reducer.reading.dataset import Dataset
from reducer.storage.inputs import FileInput, Input
from reducer.storage.listing import expand


class SideFiles(NamedTuple):
    """The files that cleaning reads besides the inputs, by option."""

    keep_ids: list[Input]
    only_ids: list[Input]
    against: list[Input]

    @classmethod
    def of(cls, plan: Plan, own_outputs: Collection[str] = (), resolve: Callable[[str], str] = str) -> SideFiles:
        """`resolve` is for the paths of a manifest, which start from its folder."""
        keep_ids, only_ids = (expand(resolve(path))[:1] if path else [] for path in (plan.keep_ids, plan.only_ids))
        against = expand(list(map(resolve, plan.against)), own_outputs) if plan.against else []
        return cls(keep_ids, only_ids, list({file.name: file for file in against}.values()))

    @property
    def all(self) -> list[Input]:
        return [*self.keep_ids, *self.only_ids, *self.against]


def build_cleaning(plan: Plan, dataset: Dataset, files: SideFiles) -> Cleaning:
    """All filters, in the order of their reasons, but for those that `with_duplicates` takes a pass to make."""
    filters: list[Filter] = [
        *(OnlyIds(KeepIds(plan.key, file, "only_ids")) for file in files.only_ids if plan.key),
        *([WhereFilter(plan.where)] if plan.where else []),
        *(RequireFilter(column) for column in plan.require),
        *(LengthFilter(*limits) for limits in plan.length),
        *([_leak_filter(plan, plan.decontaminate, dataset, files.against)] if plan.decontaminate else []),
    ]
    keep_ids = KeepIds(plan.key, files.keep_ids[0]) if plan.key and files.keep_ids else None
    return Cleaning(plan.on_error == "skip", tuple(filters), keep_ids)


def _leak_filter(plan: Plan, column: str, dataset: Dataset, files: list[Input]) -> Filter:
    from reducer.cleaning.leaks.filter import LeakFilter
    from reducer.cleaning.leaks.sets import read_sets

    inputs = {_identity(source.input) for source in dataset.sources}
    if both := next((file for file in files if _identity(file) in inputs), None):
        raise UsageError(
            f"{both.name} is both an input and a test set, so all its rows would go.",
            f"Give {opt('against')} the test files alone, and leave them out of the inputs.",
        )
    sets = read_sets(files, plan.against_column or column, dataset.sources[0].settings)
    return LeakFilter(column, sets, plan.overlap, dataset.scratch)


def _identity(file: Input) -> str:
    return os.path.realpath(file.name) if isinstance(file, FileInput) else file.name
