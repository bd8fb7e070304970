"""Giving candidates their records: workers read their shards again, and send the rows that were asked for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from reducer.cleaning.cleaning import Cleaning
from reducer.distributed.cluster import Cluster, workplace
from reducer.distributed.results import SpilledResult
from reducer.errors import io_errors
from reducer.formats.batch import NUMBER_BITS, Batch
from reducer.reading.source import Source
from reducer.runtime.sorting import run_starts, sorted_by
from reducer.runtime.spill import SpillArray
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.rows import Rows
from reducer.sampling.scan import Scan
from reducer.sampling.scheme import Scheme
from reducer.sampling.tags import TAG

_WANTED = np.dtype([*TAG.descr, ("sample", "u4")])
_MOST_ROWS_A_FETCH = 1 << 20
_PIECE_BYTES = 1 << 19


def fetch(scan: Scan, cluster: Cluster) -> None:
    """One reading of a shard serves every reservoir."""
    dataset, reservoirs = cluster.dataset, scan.reservoirs
    scheme = replace(scan.scheme, cleaning=Cleaning())  # The rows that are asked for have passed it.
    wanted = SpillArray(dataset.scratch, _WANTED)
    starts, ordinal = [], -1
    for chunk in sorted_by("place", _candidates(reservoirs), dataset.scratch):
        ordinals = np.append(ordinal, (chunk["place"] >> np.uint64(NUMBER_BITS)).astype(np.int64))
        starts += (wanted.append(chunk) + np.flatnonzero(run_starts(ordinals)[1:])).tolist()
        ordinal = ordinals[-1]
    spans = [
        range(at, min(at + _MOST_ROWS_A_FETCH, stop))
        for start, stop in pairwise([*starts, len(wanted)])
        for at in range(start, stop, _MOST_ROWS_A_FETCH)
    ]
    total_bytes, done_bytes = sum(int(chunk["size"].sum()) for chunk in wanted.chunks()), 0

    def task_for(span: range) -> tuple[Source, np.ndarray, Scheme, str]:
        parts = (wanted.read(at, min(at + (1 << 16), span.stop))["place"].astype(np.int64) for at in span[:: 1 << 16])
        places = np.concatenate(list(parts))
        return dataset.sources[places[0] >> NUMBER_BITS], places % (1 << NUMBER_BITS), scheme, cluster.exchange

    while spans:
        unfinished = []
        for span, payloads in zip(spans, cluster.map(fetch_rows, map(task_for, spans)), strict=True):
            for payload in payloads:
                entries, span = wanted.read(span.start, span.start + len(payload)), span[len(payload) :]
                ordinal = int(entries["place"][0]) >> NUMBER_BITS
                rows = Rows(entries[list(TAG.names or ())].astype(TAG), scan.catalog.by_input[ordinal], payload)
                for sample in np.unique(entries["sample"]).tolist():
                    reservoirs[sample].spool.add(rows.filter(entries["sample"] == sample), (ordinal, 0))
                dataset.report("Fetching", done_bytes := done_bytes + int(entries["size"].sum()), total_bytes)
            unfinished += [span] * bool(span)
        spans = unfinished


def _candidates(reservoirs: list[Reservoir]) -> Iterator[np.ndarray]:
    """Empties their spools."""
    for sample, reservoir in enumerate(reservoirs):
        for rows, _ in reservoir.spool.drain(reservoir.admits):
            entries = np.empty(len(rows.tags), _WANTED)
            entries[list(TAG.names or ())], entries["sample"] = rows.tags, sample
            yield entries


def fetch_rows(task: tuple[Source, np.ndarray, Scheme, str]) -> SpilledResult[pa.RecordBatch]:
    """A worker's job: the records of one input that have these ascending numbers.

    A worker that cannot use the exchange folder sends only as many of the first as its memory allows.
    """
    source, numbers, scheme, exchange = task
    with io_errors():
        most_bytes = source.settings.resources.spare_bytes // 6
        result = SpilledResult(
            _joined(scheme.stored(batch)[1] for batch in _records(source, numbers)),
            workplace(source, exchange),
            most_bytes,
        )
        source.input.check_unchanged()
    return result


def _records(source: Source, numbers: np.ndarray) -> Iterator[Batch]:
    """Reads only the partitions that hold some, and those only as far as the last."""
    done = 0
    for partition, following in pairwise(chain(source.partitions(source.open()), [None])):
        assert partition
        end = int(np.searchsorted(numbers, following.first)) if following else len(numbers)
        batches = (batch for step in partition.steps for batch in step())
        while done < end and (batch := next(batches, None)):
            start, done = done, int(np.searchsorted(numbers, batch.numbers[-1], "right"))
            if done > start:
                yield batch.take(numbers[start:done] - batch.numbers[0])
        if done < end:
            raise source.input.changed()


def _joined(payloads: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A thin sample takes a few records from each block, and the driver keeps a note of every piece that it is sent."""
    held, held_bytes = [], 0
    for payload in payloads:
        held.append(payload)
        held_bytes += payload.nbytes
        if held_bytes >= _PIECE_BYTES:
            yield pa.concat_batches(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_batches(held)
