"""The sampling pass: clean each batch, give each row a stratum and a draw, and offer it to its sample's reservoir."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from reducer.cleaning.cleaning import Cleaned
from reducer.formats.batch import NUMBER_BITS, Batch
from reducer.reading.passes import Pass
from reducer.runtime.spill import Scratch, SpillArray, SpillFile
from reducer.sampling.draws import salt, thresholds_for
from reducer.sampling.heavy import HeavyUnits, UnitCounts
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.rows import FileRanges, Rows
from reducer.sampling.scheme import Scheme
from reducer.sampling.strata import EVERYTHING, PINNED, Label, Strata
from reducer.sampling.tags import tags_of

# One entry for each key and stratum in a batch, to show a key that spans strata.
KEY_USE = np.dtype([("draw", "u8"), ("stratum", "u8"), ("line", "u8")])


class Oversize(NamedTuple):
    """Rows that are known not to fit as they are read, and the smallest one's size and line."""

    rows: int = 0
    size: int = 2**63
    line: int = 0

    def __or__(self, other: Oversize) -> Oversize:
        return Oversize(self.rows + other.rows, *min(self[1:], other[1:]))


class Offer(NamedTuple):
    """What a batch has for one reservoir. Its strata are indices into the batch's labels."""

    counts: np.ndarray  # Of each stratum's rows, whether or not they are under its threshold.
    raw_bytes: int  # Of those rows.
    oversize: Oversize
    candidates: Rows | None


class Drawn(NamedTuple):
    cleaned: Cleaned
    draws: np.ndarray
    codes: np.ndarray | None  # Into labels. None if there is one.
    labels: list[Label]
    offers: list[Offer] | None = None  # None until the method has counted the rows before.
    units: UnitCounts | None = None
    observed: Any = None


class Scan(Pass):
    """Holds a few batches. Without `with_records` it spools tags alone, and the chosen records are fetched later."""

    def __init__(self, scheme: Scheme, with_records: bool, scratch: Scratch) -> None:
        costed = [name for cost in scheme.costs for name in cost.columns]
        self._late_columns = [*scheme.projector.columns, *costed]
        super().__init__([*scheme.columns, *scheme.cleaning.columns, *self._late_columns])
        self.catalog.codec_of = scheme.projector.codec_of
        self.scheme, self._with_records = scheme, with_records
        self.parsed = [*scheme.columns, *scheme.cleaning.columns]
        self.in_order = scheme.method.in_order or scheme.rejects
        self.strata = Strata(scheme.allocation, scheme.method.seed)
        self.reservoirs = [
            Reservoir(self.strata, Scratch(scratch.folder), scheme.method.draws_rows_apart)
            for _ in range(scheme.route.samples)
        ]
        self.dropped: Counter[str] = Counter()
        self.counts: Counter[tuple[str, Any]] = Counter()  # Of the filters.
        self.oversize = Oversize()
        self.observed: Any = None  # By the method.
        self.rejects = SpillFile(scratch) if scheme.rejects else None
        spans_matter = scheme.method.column and scheme.stratifier.axes
        self.key_uses = SpillArray(scratch, KEY_USE) if spans_matter else None
        self.heavy = HeavyUnits(scheme.doubtful_bytes, Scratch(scratch.folder))

    def map(self, batch: Batch) -> Drawn:
        scheme = self.scheme
        # A column that only candidates need is parsed just to see whether it exists.
        unseen = [name for name in self._late_columns if name not in self.found and not batch.origin.find(name)]
        cleaned = scheme.cleaning.clean(batch, [*scheme.columns, *unseen])
        rows = cleaned.batch
        if not len(rows):
            return Drawn(cleaned, rows.numbers, None, [])
        for cost in scheme.costs:
            cost.check(rows, cleaned.columns)
        codes, labels = scheme.stratifier.labels(rows, cleaned.columns) if scheme.stratifier.axes else (0, [EVERYTHING])
        draws = scheme.method.draws(rows, cleaned.columns)
        pinned = scheme.method.required(draws) if cleaned.pinned is None else cleaned.pinned
        if pinned is not None and pinned.any():
            used, codes = np.unique(np.where(pinned, len(labels), codes), return_inverse=True)
            labels = [labels[code] for code in used[:-1]] + [PINNED]
        if self.key_uses is not None:
            strata = np.array([salt(0, repr(label)) for label in labels], np.uint64)[codes]
            firsts = np.unique(draws ^ strata, return_index=True)[1]
            self.key_uses.append(np.rec.fromarrays([draws[firsts], strata[firsts], _lines(rows, firsts)], KEY_USE))
        drawn = Drawn(cleaned, draws, np.asarray(codes) if len(labels) > 1 else None, labels)
        if scheme.method.in_order:
            return drawn
        units = None
        if scheme.method.column and scheme.doubtful_bytes is not None:
            units = UnitCounts.of(rows, draws, cleaned.columns[scheme.method.column], pinned)
        offers, observed = list(self._offers(drawn, None)), scheme.method.observed(cleaned.columns)
        # The block's buffer is given back now, so that this thread reads the next into it while it is in the cache.
        rest = cleaned._replace(batch=rows if units else rows.with_payload(None), columns={})
        return drawn._replace(cleaned=rest, offers=offers, units=units, observed=observed)

    def merge(self, mapped: Drawn) -> None:
        cleaned, batch = mapped.cleaned, mapped.cleaned.batch
        self.found |= cleaned.found
        if cleaned.dropped:
            self.dropped += cleaned.dropped
        self.counts.update(cleaned.counts)
        if self.rejects:
            self.rejects.append(cleaned.rejects)
        if not len(batch):
            return
        ids, offers = self.strata.ids_of(mapped.labels), mapped.offers
        if offers is None:
            taking_part, draws = self.scheme.method.in_sequence(mapped.draws, int(self.strata.rows.sum()))
            offers = list(self._offers(mapped._replace(draws=draws), np.arange(len(batch))[taking_part]))
        self.strata.rows[ids] += _counts(mapped.codes, len(batch), len(ids))
        for reservoir, offer in zip(self.reservoirs, offers, strict=True):
            reservoir.count(ids, offer.counts, offer.raw_bytes)
            self.oversize |= offer.oversize
            if rows := offer.candidates:
                if ids[-1] or len(ids) > 1:
                    rows.tags["stratum"] = ids[rows.tags["stratum"]]
                reservoir.spool.add(rows, (batch.origin.ordinal, batch.partition))
        self.observe(mapped.observed)
        if mapped.units:
            doubtful = self.heavy.add(mapped.units, int(self.strata.rows.sum()))
            if doubtful and self._with_records:
                rows_of = np.flatnonzero(np.isin(mapped.draws, np.array(doubtful, np.uint64)))
                self.heavy.keep(self._stored(batch, rows_of, mapped.draws, None))

    def observe(self, observed: Any) -> None:
        if observed is not None:
            self.observed = observed if self.observed is None else self.observed | observed

    def _offers(self, drawn: Drawn, rows: np.ndarray | None) -> Iterator[Offer]:
        """`rows` take part, or if None all. Thresholds only fall, so those that another thread has since lowered do."""
        scheme, batch = self.scheme, drawn.cleaned.batch
        samples, draws = scheme.route.deal(drawn.draws)
        copied = scheme.route.target_for(batch.origin.ordinal).copies(batch.codec)
        sizes = batch.sizes()
        projected = scheme.projector.projection(batch.origin, batch.block) is not None
        oversize = Oversize()
        if scheme.chance:
            rows = self._narrowed(drawn, rows, draws <= thresholds_for(scheme.chance * scheme.route.samples))
        if scheme.longest_row and copied and not projected and sizes.max() > scheme.longest_row:
            before = np.arange(len(batch)) if rows is None else rows
            rows = self._narrowed(drawn, rows, sizes <= scheme.longest_row)
            if len(passed := np.setdiff1d(before, rows, assume_unique=True)):
                smallest = passed[np.argmin(sizes[passed])]
                oversize = Oversize(len(passed), int(sizes[smallest]), int(_lines(batch, smallest)))
        for sample, reservoir in enumerate(self.reservoirs):
            own = rows if samples is None else _where(rows, samples == sample)
            codes = None if drawn.codes is None else _taken(drawn.codes, own)
            own_draws, thresholds = _taken(draws, own), reservoir.thresholds_of(drawn.labels)
            under = np.flatnonzero(own_draws <= (thresholds[0] if codes is None else thresholds[codes]))
            counts, raw_bytes = (
                _counts(codes, len(own_draws), len(thresholds)),
                int(_taken(sizes, own).sum(dtype=np.int64)),
            )
            candidates = None
            if len(under):
                chosen = under if own is None else own.take(under)
                if projected or (self._with_records and (scheme.costs or not batch.extent)):
                    candidates = self._stored(batch, chosen, draws, drawn.codes)
                    if projected:
                        raw_bytes = int(raw_bytes * candidates.tags["size"].sum() / sizes[chosen].sum())
                    candidates = (
                        reservoir.spool.written(candidates) if self._with_records else candidates._replace(payload=None)
                    )
                else:
                    own_sizes = sizes.take(chosen) if copied else batch.content_sizes(chosen)
                    left = FileRanges.of(batch, chosen) if self._with_records else None
                    candidates = Rows(tags_of(batch, chosen, draws, own_sizes, drawn.codes), batch.codec, left)
            yield Offer(counts, raw_bytes, oversize, candidates)
            oversize = Oversize()

    def _narrowed(self, drawn: Drawn, rows: np.ndarray | None, keep: np.ndarray) -> np.ndarray:
        """Those of the rows that are marked, or are in a stratum that is kept whole."""
        whole = np.array(list(map(self.strata.is_whole, drawn.labels)))
        return _where(rows, keep | whole[0 if drawn.codes is None else drawn.codes] if whole.any() else keep)

    def _stored(self, batch: Batch, rows: np.ndarray, draws: np.ndarray, strata: np.ndarray | None) -> Rows:
        codec, payload, sizes = self.scheme.stored(batch.take(rows))
        return Rows(tags_of(batch, rows, draws, sizes, strata), codec, payload)


def _lines(batch: Batch, rows: np.ndarray) -> np.ndarray:
    return batch.lines[rows] + (batch.origin.ordinal << NUMBER_BITS)


def _taken(values: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    return values if rows is None else values[rows]


def _where(rows: np.ndarray | None, keep: np.ndarray) -> np.ndarray:
    return np.flatnonzero(keep) if rows is None else rows[keep[rows]]


def _counts(codes: np.ndarray | None, rows: int, strata: int) -> np.ndarray:
    return np.array([rows]) if codes is None else np.bincount(codes, minlength=strata)
