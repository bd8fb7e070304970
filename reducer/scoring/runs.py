"""One run's results, read once. Holds one batch; 40 bytes a row go to disk, and with `paired` its id too."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, mask_of, numpy_of, offsets_of
from reducer.errors import DataError, RecordError, opt, some, truncate
from reducer.formats.batch import Batch
from reducer.formats.column import Column
from reducer.quantities import label as label_of
from reducer.reading.catalog import Catalog
from reducer.reading.dataset import Dataset
from reducer.runtime.spill import SpillArray, SpillFile
from reducer.sampling.draws import hashes_of, scrambled
from reducer.scoring.means import ROW, Mean, means_of
from reducer.scoring.metric import values_of
from reducer.scoring.options import ScoreOptions
from reducer.scoring.questions import FILTER, Questions, Sketches, id_column, sketches_of
from reducer.stats.passes import prepared, with_fitted_blocks
from reducer.stats.validation import refuse, weights_of

MOST_GROUPS = 10_000
# A row's `group` is its input times this, plus its label's number. The last is for labels that only a reference has.
LABELS = MOST_GROUPS + 1
ID = np.dtype([("hash", "u8"), ("start", "i8"), ("length", "i8")])  # With where its text stands on disk.


class _ScoredBatch(NamedTuple):
    input: int
    rows: np.ndarray
    labels: list[str | None]  # What the rows' `group` counts from.
    ids: pa.Array | None
    sketches: Sketches
    shown: list[str]  # The columns that it has.
    lacking: dict[str, DataError]  # What to raise for each of those that a row has no value of.
    missing: int
    malformed: int


class Run:
    """A `reference_of` another run takes that one's labels, and need not have its weights, clusters or labels."""

    def __init__(self, dataset: Dataset, options: ScoreOptions, reference_of: Run | None = None) -> None:
        assert options.metric
        self.dataset = dataset = with_fitted_blocks(dataset)
        self._options, self._metric, self._leader = options, options.metric, reference_of
        origin = dataset.first()
        self.questions = Questions(options.paired or id_column(origin))
        self._filter = FILTER if self.questions.column and FILTER in origin.paths else None
        self._rows = SpillArray(dataset.scratch, ROW)
        self._ids, self._id_texts = SpillArray(dataset.scratch, ID), SpillFile(dataset.scratch)
        self.labels: dict[str | None, int] = reference_of.labels if reference_of else {}
        self._totals = np.zeros((4, len(dataset.sources)))  # Each input's rows, weight, weighted metric and items.
        self.missing_rows = self._malformed = 0
        self.largest, self.binary = 0.0, True
        self.weight, self.cluster, self.by = options.weight, options.cluster, options.by
        self._lacking: list[str] = []
        self._read()
        self.filters = self.questions.filters()
        if self.filters and not (self.by and origin.find(self.by) == (FILTER,)):
            raise DataError(
                f"{dataset.subject} has each {self.questions.column} once for each {FILTER} "
                f"({some(self.filters)}), and one mean would blend them.",
                f"Pass {opt('by', FILTER)}.",
            )

    def _read(self) -> None:
        dataset, needed = self.dataset, [name for name in (self._metric, self._options.paired) if name]
        optional = [name for name in (self.weight, self.cluster, self.by) if name]
        self._names = needed + optional
        self._catalog = Catalog(needed if self._leader else self._names)
        dataset.check_columns(self._catalog.missing)
        shown: set[str] = set()
        lacking: dict[str, DataError] = {}
        for part in prepared(dataset, self._part, catalog=self._catalog):
            shown.update(part.shown)
            lacking = part.lacking | lacking
            self._add(part)
            # Only values show that a list's item is there, so a column is absent once no row has had one.
            for name in lacking.keys() & shown:
                raise lacking[name]
        self._catalog.check(dataset.subject, shown)
        self._lacking = [name for name in (self.weight, self.cluster) if name and name not in shown]
        self.weight, self.cluster, self.by = (
            name if name in shown else None for name in (self.weight, self.cluster, self.by)
        )
        for source, count in zip(dataset.sources, self._totals[0], strict=True):
            if not count:
                wanted = f"a value of {truncate(self._metric)}{' and a weight above zero' if self.weight else ''}"
                raise DataError(
                    f"{source.input.name} has no row with {wanted}.", "Check the column, or leave the file out."
                )

    def _add(self, part: _ScoredBatch) -> None:
        rows, labels = part.rows, self.labels
        numbers = [
            labels.get(label, MOST_GROUPS) if self._leader else labels.setdefault(label, len(labels))
            for label in part.labels
        ]
        if len(labels) > MOST_GROUPS:
            raise DataError(f"{opt('by', self.by)} has more than {MOST_GROUPS:,} values.", "Name a column with fewer.")
        rows["group"] = np.array(numbers, np.int64)[rows["group"]] + part.input * LABELS
        self._rows.append(rows)
        if part.ids is not None and len(rows):
            ids, offsets = np.empty(len(rows), ID), offsets_of(part.ids).astype(np.int64)
            ids["start"] = offsets[:-1] - offsets[0] + self._id_texts.append(bytes_of(part.ids))
            ids["hash"], ids["length"] = hashes_of(part.ids), np.diff(offsets)
            self._ids.append(ids)
        weight, value = rows["weight"], rows["value"]
        self._totals[:, part.input] += len(rows), weight.sum(), (weight * value).sum(), rows["items"].sum(dtype=float)
        self.questions.add(part.input, part.sketches)
        self.missing_rows, self._malformed = self.missing_rows + part.missing, self._malformed + part.malformed
        self.largest = max(self.largest, float(np.abs(value).max(initial=0)))
        self.binary &= bool(((value == 0) | (value == 1) | (rows["within"] > 0) & (abs(value - 0.5) < 0.5)).all())

    def _part(self, batch: Batch) -> _ScoredBatch:
        faults: list[RecordError] = []
        if self._options.on_error == "skip":
            batch, faults = batch.without_faults()
        columns = batch.project([*self._names, *filter(None, (self.questions.column, self._filter))])
        shown = [name for name in self._names if batch.origin.find(name) or columns[name].present().any()]
        rows, lacking = np.zeros(len(batch), ROW), {}
        with batch.located(self._metric):
            rows["value"], rows["items"], rows["within"] = values_of(columns[self._metric])
        scored, rows["weight"] = ~np.isnan(rows["value"]), rows["items"]

        def checked(name: str, read: Callable[[Column], Any], absent: Any) -> Any:
            try:
                with batch.located(name):
                    return read(columns[name])
            except DataError as error:
                lacking[name] = error
                return absent

        def keys(name: str, noun: str, option: str) -> pa.Array:
            def read(column: Column) -> pa.Array:
                found, remedy = column.identity(), f"Give each row one, or leave {opt(option)} out."
                refuse(scored & mask_of(found.is_null()), f"the row has no {noun}.", remedy)
                return found.fill_null("")

            return checked(name, read, pa.repeat("", len(batch)))

        if self.weight:
            rows["weight"] *= checked(self.weight, lambda column: weights_of(column, scored), 1)
        kept, ids, sketches = scored & (rows["weight"] > 0), None, {}
        if name := self.questions.column:
            ids = keys(name, "id", "paired") if self._options.paired else columns[name].fingerprints()
            rows["unit"], known = hashes_of(ids.fill_null("")), mask_of(ids.is_valid()) & scored
            filters, codes = _coded(columns.get(self._filter or ""), len(batch))
            sketches = sketches_of(rows["unit"][known], filters, codes[known])
        if self.cluster:
            clusters = hashes_of(keys(self.cluster, "cluster", "cluster"))
            rows["unit"] = clusters if self.cluster in shown else rows["unit"]
        labels, rows["group"] = _coded(columns.get(self.by or ""), len(batch))
        ids = ids.filter(kept) if ids is not None and self._options.paired else None
        missing = int((~scored).sum())
        return _ScoredBatch(
            batch.origin.ordinal, rows[kept], labels, ids, sketches, shown, lacking, missing, len(faults)
        )

    def chunks(self) -> Iterator[np.ndarray]:
        """Its rows, weighted so that each fold counts the same."""
        for rows in self._rows.chunks():
            if self._totals.shape[1] > 1:
                rows["weight"] *= (self._totals[1, 0] / self._totals[1])[rows["group"] // LABELS]
            yield rows

    def identified(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`chunks`, with their `ID`s."""
        done = 0
        for rows in self.chunks():
            yield rows, self._ids.read(done, done := done + len(rows))

    def id_text(self, start: int, length: int) -> str:
        return self._id_texts.read(start, length).tobytes().decode(errors="replace")

    def _means(self, groups: int, group_of: Callable[[np.ndarray], Any]) -> list[Mean | None]:
        # One question's rows under several filters are one draw.
        clusters = self.dataset.scratch if self.cluster or self.filters else None
        return means_of(lambda: regrouped(self.chunks(), group_of), groups, clusters)

    def overall(self) -> Mean:
        [mean] = self._means(1, lambda group: 0)
        assert mean
        return mean

    def folds(self) -> list[tuple[str, Mean]]:
        names = [source.input.name for source in self.dataset.sources]
        means = self._means(len(names), lambda group: group // LABELS) if len(names) > 1 else [None]
        return [(name, mean) for name, mean in zip(names, means, strict=True) if mean]

    def groups(self) -> dict[int, Mean]:
        """By their labels' numbers."""
        means = self._means(len(self.labels) + 1, self.label_numbers) if self.by else []
        return {number: mean for number, mean in enumerate(means) if mean}

    def label_numbers(self, group: np.ndarray) -> np.ndarray:
        return np.minimum(group % LABELS, len(self.labels))

    @property
    def label_names(self) -> list[str]:
        return list(map(label_of, self.labels))

    @property
    def pooled_mean(self) -> float:
        return float(self._totals[2].sum() / self._totals[1].sum())

    @property
    def items(self) -> int | None:
        """How many results its lists hold, if it has any."""
        rows, *_, items = self._totals.sum(axis=1)
        return int(items) if items > rows else None

    def notes(self) -> Iterator[str]:
        sources, weights, ids = self.dataset.sources, self._totals[1], self.questions.column
        name = sources[0].input.name if len(sources) == 1 else "The reference" if self._leader else "The results"
        # Pairs take the run's weights and clusters.
        follows = self._leader and self._options.paired
        for column in () if follows else self._lacking:
            yield f"{name}: there is no column {truncate(column)}, so it is scored without."
        if self.missing_rows:
            yield f"{name}: {self.missing_rows:,} rows have no {truncate(self._metric)} and are left out, not scored 0."
        if self._malformed:
            yield f"{name}: {self._malformed:,} malformed records were skipped."
        if follows:
            return
        if weights.max() > 1.5 * weights.min():
            yield (
                f"The files differ in size, and each counts the same in the mean. "
                f"As parts of one run they give {self.pooled_mean:.6g}."
            )
        if not self.weight and "weight" in self._catalog.names:
            yield f"{name}: the column 'weight' is not used. If it holds sampling weights, pass --weight weight."
        if ids and not (self.cluster or self.filters) and self.questions.repeat_in_a_file():
            yield (
                f"{name}: values of {truncate(ids)} repeat. If such rows answer one question, the interval is too "
                f"narrow: pass --cluster {ids}."
            )


def regrouped(chunks: Iterable[np.ndarray], group_of: Callable[[np.ndarray], Any]) -> Iterator[np.ndarray]:
    """As `means_of` takes them."""
    for rows in chunks:
        rows["group"] = group_of(rows["group"])
        rows["unit"] ^= scrambled(rows["group"], 0, "group")
        yield rows


def _coded(column: Column | None, rows: int) -> tuple[list[str | None], np.ndarray]:
    if column is None:
        return [None], np.zeros(rows, np.int64)
    coded = column.identity().dictionary_encode(null_encoding="encode")
    return coded.dictionary.to_pylist(), numpy_of(coded.indices)
