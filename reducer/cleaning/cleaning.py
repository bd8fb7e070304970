"""Cleaning: which rows are dropped before sampling, and why. A row has one reason, the first that applies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reducer.cleaning.filter import Filter
from reducer.cleaning.keep_ids import KeepIds
from reducer.cleaning.rejects import Rejects
from reducer.formats.batch import Batch
from reducer.formats.column import Column


class Cleaned(NamedTuple):
    batch: Batch  # The rows that stay.
    columns: dict[str, Column]  # Of those rows: the ones that the caller asked for.
    pinned: np.ndarray | None  # Which of them --keep-ids lists.
    dropped: Counter[str]
    rejects: bytes
    found: set[str]  # Names that the input's first records lack and these have.
    counts: Counter[tuple[str, Any]]  # What the filters count, each key behind its filter's reason.


@dataclass(frozen=True)
class Cleaning:
    """Keep the rows that pass every filter. Holds one batch."""

    skip_malformed: bool = False
    filters: tuple[Filter, ...] = ()  # `with_duplicates` adds those that take a pass to make.
    keep_ids: KeepIds | None = None
    input_names: Sequence[str] | None = None  # Given if rejects are to be described.

    @property
    def columns(self) -> list[str]:
        filtered = [name for rule in self.filters for name in rule.columns]
        return filtered + ([self.keep_ids.column] if self.keep_ids else [])

    @property
    def tokenises(self) -> bool:
        """Which takes several times a batch's memory."""
        return any(rule.reason == "contaminated" for rule in self.filters)

    def clean(self, batch: Batch, also: Sequence[str] = ()) -> Cleaned:
        """`also` names columns that the caller needs, so that records are parsed once."""
        dropped: Counter[str] = Counter()
        counts: Counter[tuple[str, Any]] = Counter()
        rejects = Rejects(self.input_names)
        if self.skip_malformed:
            sound, faults = batch.without_faults()
            dropped["malformed"] = len(faults)
            rejects.add_malformed(batch, faults)
            batch = sound
        columns = batch.project([*self.columns, *also])
        found = {name for name, column in columns.items() if not batch.origin.find(name) and column.present().any()}
        keep = np.ones(len(batch), bool)
        with batch.located():
            pinned = self.keep_ids.marks(columns[self.keep_ids.column]) if self.keep_ids else None
            for rule in self.filters if len(batch) else ():
                verdict = rule.judge(batch, columns)
                going = keep & ~(verdict.keep if pinned is None else verdict.keep | pinned)
                dropped[rule.reason] += int(np.count_nonzero(going))
                rejects.add(batch, going, rule.reason, verdict.details)
                counts.update({(rule.reason, key): count for key, count in verdict.counts(going).items()})
                keep &= ~going
        columns = {name: columns[name] for name in also}
        if not keep.all():
            batch, columns = batch.filter(keep), {name: column.filter(keep) for name, column in columns.items()}
        return Cleaned(
            batch, columns, None if pinned is None else pinned[keep], +dropped, rejects.text(), found, counts
        )
