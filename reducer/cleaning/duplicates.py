"""The pass that finds duplicates among the rows that the filters keep. It sees the whole input before sampling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import concat_strings
from reducer.cleaning.cleaning import Cleaning
from reducer.cleaning.dedup import ExactIndex, NearIndex
from reducer.cleaning.dedup.rows import SortedSpill
from reducer.cleaning.excerpts import Excerpts, excerpt_of, matched_rows
from reducer.cleaning.filter import Verdict
from reducer.cleaning.identity import row_identity, spoken_text
from reducer.cleaning.records import TemplateRecord
from reducer.formats.batch import Batch
from reducer.formats.column import Column
from reducer.plan import Plan
from reducer.reading.passes import LONG_STEP, Pass, Runner
from reducer.runtime.spill import Scratch


@dataclass(frozen=True)
class DuplicateFilter:
    """Keep the rows that `matches` does not list."""

    reason: str
    matches: SortedSpill
    excerpts: SortedSpill | None = None  # Of the rows that were matched, for --rejects.
    templates: tuple[TemplateRecord, ...] = ()  # Those that most rows have.
    template_count: int = 0
    columns = ()

    def judge(self, batch: Batch, columns: Mapping[str, Column]) -> Verdict:
        rows, entries = self.matches.among(batch.positions)
        keep = np.ones(len(batch), bool)
        keep[rows] = False
        return Verdict(keep, lambda row: self._details(entries[rows.searchsorted(row)]))

    def _details(self, entry: np.void) -> dict[str, Any]:
        matched = {"position": int(entry["matched"])}
        return {
            "matched": matched | (excerpt_of(self.excerpts, entry["matched"]) if self.excerpts else {}),
            "similarity": round(float(entry["similarity"]), 4),
        }


def with_duplicates(cleaning: Cleaning, plan: Plan, runner: Runner, described: bool = True) -> Cleaning:
    """The same cleaning, now dropping the plan's duplicates too. The dataset must be replayable.

    If `described`, and there are templates or rejects to show, one more pass fetches their text.
    """
    if not plan.deduplicates:
        return cleaning
    found = runner.run(partial(_Fingerprints, cleaning, plan))
    filters, gone = list(cleaning.filters), None
    for reason, index in found.indexes.items():
        gone = index.matches(runner.dataset.resources.threads, gone)
        rule = DuplicateFilter(reason, SortedSpill(gone, "position"))
        near, quoted = reason == "near_duplicate", bool(plan.rejects and len(gone))
        if described and (quoted or (near and index.templates)):
            texts = partial(_near_texts, plan.near_dedup) if near else partial(_exact_texts, plan.dedup)
            wanted = matched_rows(gone.chunks() if quoted else (), found.scratch)
            excerpts = runner.run(partial(Excerpts, texts, wanted, index.templates if near else []))
            rule = replace(rule, excerpts=excerpts.of_rows(), templates=excerpts.of_templates())
        filters.append(replace(rule, template_count=index.template_count) if near else rule)
    return replace(cleaning, filters=tuple(filters))


def _near_texts(name: Any, batch: Batch) -> pa.Array:
    return spoken_text(batch.project([name])[name])


def _exact_texts(names: Sequence[str], batch: Batch) -> pa.Array:
    if "*" in names:
        return batch.codec.as_json(batch.payload)
    return concat_strings(*(column.text().fill_null("") for column in batch.project(names).values()), between="\n")


class _Fingerprints(Pass):
    stage = "Finding duplicates"

    def __init__(self, cleaning: Cleaning, plan: Plan, scratch: Scratch) -> None:
        super().__init__(named := [name for name in (*plan.dedup, plan.near_dedup) if name and name != "*"])
        self.parsed = [*named, *cleaning.columns]
        self._cleaning, self._exact, self._near = cleaning, plan.dedup, plan.near_dedup
        self.scratch = scratch
        if not ("*" in plan.dedup or cleaning.tokenises):
            self.block_scale = LONG_STEP
        self.indexes: dict[str, Any] = {"duplicate": ExactIndex(scratch)} if plan.dedup else {}
        if plan.near_dedup:
            self.indexes["near_duplicate"] = NearIndex(scratch, plan.similarity)

    def map(self, batch: Batch) -> set[str]:
        named = [name for name in self._exact if name != "*"]
        cleaned = self._cleaning.clean(batch, [*named, *filter(None, [self._near])])
        batch = cleaned.batch
        if len(batch):
            with batch.located():
                if self._exact:
                    columns = {name: cleaned.columns[name] for name in named} or batch.columns()
                    self.indexes["duplicate"].add(row_identity(columns, len(batch), not named), batch.positions)
                if self._near:
                    self.indexes["near_duplicate"].add(spoken_text(cleaned.columns[self._near]), batch.positions)
        return cleaned.found

    def merge(self, mapped: set[str]) -> None:
        self.found |= mapped

    def result(self) -> dict[str, Any]:
        return self.indexes

    def merge_result(self, result: dict[str, Any]) -> None:
        for reason, index in result.items():
            self.indexes[reason].absorb(index)
