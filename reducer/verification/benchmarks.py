"""Verifying a reduced retrieval benchmark. Holds 16 bytes a judgement.

Its corpus is no fair sample and is not meant to be. The queries must be one, and each must keep all its judgements and
judged documents.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.cleaning.cleaning import Cleaning
from reducer.cleaning.filter import Verdict
from reducer.errors import ReducerError
from reducer.formats.batch import Batch
from reducer.formats.column import Column
from reducer.options import ReadOptions
from reducer.plan import Plan
from reducer.reading.dataset import Dataset
from reducer.retrieval.layout import BenchmarkFiles, layout_of
from reducer.retrieval.manifest import BeirManifest
from reducer.retrieval.parts import DOCUMENT_ID, QUERY_ID, Texts, column_among, id_hashes
from reducer.retrieval.qrels import Qrels, pair_hashes
from reducer.verification import integrity
from reducer.verification.comparison import compared
from reducer.verification.design import Design
from reducer.verification.evidence import Evidence
from reducer.verification.integrity import Integrity

Open = Callable[[Any, ReadOptions], Dataset]
_AS_ROWS = ReadOptions.parse({"no_header": True, "skip_rows": 0})
_CORPUS_NOTE = "The corpus favours judged documents and hard negatives on purpose, so only the queries are compared."


class _Benchmark(NamedTuple):
    """Each judgement's query and document, and whether the benchmark holds both."""

    files: BenchmarkFiles
    queries: np.ndarray
    documents: np.ndarray
    sound: np.ndarray

    @classmethod
    def of(cls, folder: str, split: str | None, opened: Open) -> _Benchmark:
        files = layout_of(folder, split)
        qrels = Qrels(opened(files.qrels.paths, _AS_ROWS), files.qrels.name)
        queries = Texts(opened(files.queries.paths, ReadOptions()), files.queries.name, QUERY_ID)
        corpus = Texts(opened(files.corpus.paths, ReadOptions()), files.corpus.name, DOCUMENT_ID)
        return cls(files, qrels.queries, qrels.documents, queries.has(qrels.queries) & corpus.has(qrels.documents))

    @property
    def pairs(self) -> np.ndarray:
        return pair_hashes(self.queries, self.documents)

    def judgements_a_query(self) -> pa.Table:
        return pa.table({"a query": np.unique(self.queries[self.sound], return_counts=True)[1]})


class _Judged:
    reason = "unjudged"

    def __init__(self, column: str, queries: np.ndarray) -> None:
        self._column, self._queries = column, queries

    @property
    def columns(self) -> list[str]:
        return [self._column]

    def judge(self, batch: Batch, columns: Mapping[str, Column]) -> Verdict:
        return Verdict(np.isin(id_hashes(batch, self._column, columns[self._column]), self._queries))


def benchmark_evidence(source: str, sample: str, manifest: BeirManifest | None, opened: Open) -> Evidence:
    found = integrity.of_folder(sample, (), manifest) if manifest else Integrity(None, None, [], [])
    split = manifest.split if manifest else None
    whole = _Benchmark.of(source, split, opened)
    try:
        part = _Benchmark.of(sample, split, opened)
    except ReducerError as error:
        if not found.failures:
            raise
        return Evidence(manifest, found, {}, notes=[f"Nothing was compared. {error.for_command()}"])
    due, kept = whole.pairs[whole.sound & np.isin(whole.queries, part.queries)], part.pairs
    faults = {
        "name a query or a document that the sample lacks": ~part.sound & np.isin(kept, due),
        "of the sample's queries are missing from it": ~np.isin(due, kept),
        "of the sample are not the source's": ~np.isin(kept, whole.pairs),
    }
    failures = [f"{rows.sum():,} judgements {fault}" for fault, rows in faults.items() if rows.any()]

    plan, queries = Plan.parse({}), opened(whole.files.queries.paths, ReadOptions())
    judged = _Judged(column_among(queries.first(), ("_id", "id", *QUERY_ID)), np.unique(whole.queries[whole.sound]))
    samples = opened(part.files.queries.paths, ReadOptions())
    comparisons = {"queries.": compared(queries, samples, Design(plan, Cleaning(filters=(judged,))), (), False)}
    if part.sound.any():
        counts = [opened(each.judgements_a_query(), ReadOptions()) for each in (whole, part)]
        comparisons["judgements "] = compared(counts[0], counts[1], Design(plan, Cleaning()), (), False)
    return Evidence(manifest, found, comparisons, "query", ["judged queries"], None, failures, [_CORPUS_NOTE])
