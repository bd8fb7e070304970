"""A benchmark's judgements. Holds 16 bytes each."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import numpy_of, pc
from reducer.errors import DataError, RecordError, opt, truncate
from reducer.formats.batch import Batch, Origin, place
from reducer.formats.codec import raw_payload
from reducer.formats.column import Column
from reducer.formats.csv.cell_types import is_number
from reducer.formats.csv.codec import CsvCodec
from reducer.formats.csv.dialect import Dialect
from reducer.formats.csv.lines import csv_lines
from reducer.formats.writer import Target
from reducer.reading.dataset import Dataset
from reducer.retrieval.layout import TREC_SUFFIX
from reducer.retrieval.parts import DOCUMENT_ID, QUERY_ID, Part, column_among, id_hashes
from reducer.stats.validation import refuse
from reducer.storage.names import format_and_compression

_FIELDS = (QUERY_ID, DOCUMENT_ID, ("score", "relevance", "rel", "label"))
_HEADER = tuple(names[0] for names in _FIELDS)
_SHAPE = "A judgement is a query-id, a corpus-id and a score, with tabs between them, or TREC's query 0 document score."
_TREC_ORDER = [0, 2, 3]  # The second cell is the round of judging, which no measure reads.


class _Table(NamedTuple):
    """How to read one delimited file."""

    columns: list[str]  # Query, document, score, then any others.
    has_header: bool
    written: CsvCodec
    words: int  # How many a row has, if spaces part them within its one cell. The columns are then their numbers.


class _Judgements(NamedTuple):
    batch: Batch  # As it is to be written.
    queries: np.ndarray
    documents: np.ndarray
    ids: list[Column]  # What those two are hashes of.


class Qrels(Part):
    """A delimited file must be opened as if it had no header, since it may have none.

    BEIR's loader skips the first line and goes by position, so such a file is written with that header and order.
    """

    def __init__(self, dataset: Dataset, name: str) -> None:
        self._delimited = isinstance(dataset.first().codec, CsvCodec)
        super().__init__(dataset, TREC_SUFFIX.sub(".tsv", name.replace(".csv", ".tsv")) if self._delimited else name)
        self._tables: dict[int, _Table] = {}
        pairs = [(each.queries, each.documents) for each in self._all()]
        self.rows = sum(len(queries) for queries, _ in pairs)
        if not self.rows:
            raise DataError(f"{self.shown} holds no judgement.", f"Check the file, or name another {opt('split')}.")
        self.queries, self.documents = map(np.concatenate, zip(*pairs, strict=True))

    @cached_property
    def target(self) -> Target:
        return Target("tsv", format_and_compression(self.name)[1]) if self._delimited else super().target

    def keyed(self, batch: Batch) -> tuple[Batch, np.ndarray]:
        judgements = self._read(batch)
        return judgements.batch, pair_hashes(judgements.queries, judgements.documents)

    def first_of(self, marks: np.ndarray) -> tuple[str, str, str]:
        """Where the first marked judgement stands, its query's id and its document's."""
        row = int(np.argmax(marks))
        for batch, _, _, ids in self._all():
            if row < len(batch):
                query, document = (column.text()[row].as_py() for column in ids)
                return place(batch.origin.name, batch.codec, int(batch.lines[row])), query, document
            row -= len(batch)
        raise self.dataset.sources[0].input.changed()

    def _all(self) -> Iterator[_Judgements]:
        return map(self._read, self.dataset.batches("Reading judgements"))

    def _read(self, batch: Batch) -> _Judgements:
        table = None
        if self._delimited:
            if batch.origin.ordinal not in self._tables:
                self._tables[batch.origin.ordinal] = _table_of(batch)
            table = self._tables[batch.origin.ordinal]
            batch = batch.filter(batch.numbers >= table.has_header)
        names = table.columns if table else [column_among(batch.origin, names) for names in _FIELDS]
        columns = _words(batch, table.words) if table and table.words else batch.project(names)
        query, document, score, *others = (columns[name] for name in names)
        queries, documents = id_hashes(batch, _HEADER[0], query), id_hashes(batch, _HEADER[1], document)
        with batch.located(_HEADER[2]):
            scores = score.numbers()
            if not np.isfinite(scores).all():
                raise RecordError(
                    int(np.argmin(np.isfinite(scores))), "there is no number.", "Fix or remove the record."
                )
        if table:
            # By value, because BEIR's loader refuses a score of 1.0.
            cells = [query.text(), document.text(), Column(pa.array(scores)).text(), *(each.text() for each in others)]
            payload = raw_payload(csv_lines(cells, "\t").view(pa.binary())) if len(batch) else batch.payload
            origin = Origin(batch.origin.name, batch.origin.ordinal, "tsv", table.written, payload)
            batch = batch.with_payload(payload, origin=origin)
        return _Judgements(batch, queries, documents, [query, document])


def pair_hashes(queries: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """One hash for a query's number or hash and a document's hash together."""
    return queries.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + documents


def _table_of(batch: Batch) -> _Table:
    """From the file's first row."""
    columns = batch.filter(batch.numbers == 0).columns()
    names, cells = list(columns), [(column.text()[0].as_py() or "").strip() for column in columns.values()]
    if spaced := len(cells) == 1:
        cells = cells[0].split()
        names = list(map(str, range(len(cells))))
    where = place(batch.origin.name, batch.codec, int(batch.lines[0]))
    words = [cell.casefold() for cell in cells]
    named = [next((words.index(name) for name in field if name in words), None) for field in _FIELDS]
    has_header = named != [None] * 3 and not any(map(is_number, cells))
    is_trec = len(cells) == 4 and is_number(cells[3]) and (words[1] == "q0" or is_number(cells[1]))
    if len(cells) != 3 and not is_trec and (None in named or not has_header):
        raise DataError(f"{where}: the row has {len(cells)} cell{'s' * (len(cells) != 1)}.", _SHAPE)
    if not has_header and not is_number(cells[-1]):
        raise DataError(f"{where}: {truncate(' '.join(cells))} is neither a known header nor a judgement.", _SHAPE)
    named = named if has_header else [0, 1, 2]
    unnamed = (at for at in range(len(cells)) if at not in named)
    order = _TREC_ORDER if is_trec else [*(next(unnamed) if at is None else at for at in named), *unnamed]
    header = (*_HEADER, *(cells[at] or names[at] for at in order[3:]))
    written = CsvCodec(header, Dialect("\t"), "\t".join(header).encode() + b"\n")
    return _Table([names[at] for at in order], has_header, written, len(cells) * spaced)


def _words(batch: Batch, count: int) -> dict[str, Column]:
    """The parts of each row's one cell, by their numbers."""
    [cell] = batch.columns().values()
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(cell.text().fill_null("")))
    with batch.located():
        refuse(numpy_of(pc.list_value_length(words)) != count, f"the row does not have {count} cells.", _SHAPE)
    return {str(at): Column(pc.list_element(words, at)) for at in range(count)}
