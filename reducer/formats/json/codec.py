"""JSON records. The kernels read them, and whatever those do not confirm goes to the exact path."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, copied, offsets_of, slices
from reducer.errors import RecordError
from reducer.formats.codec import Codec, Path, Projection, is_utf8
from reducer.formats.column import Column, ObjectColumn
from reducer.formats.json.exact import parse_record, parse_records
from reducer.formats.json.inference import InferredJson
from reducer.formats.json.projection import Rewriter
from reducer.formats.json.scanned import Scanned, ScannedRecords, Unconfirmed
from reducer.formats.json.values import JsonRecords, transposed
from reducer.formats.json.wrapper import Wrapper
from reducer.kernels.json_cut import on_one_line

_NAMED_LEVELS = 9
_EXACT_STEP_BYTES = 1 << 20


@dataclass(frozen=True)
class JsonCodec(Codec):
    one_a_line: bool = True
    wrapper: Wrapper | None = None
    lines_named_json: bool = field(default=False, compare=False)
    inferred = InferredJson
    fixed_columns = False

    def written_as(self, named: str | None) -> str | None:
        return "jsonl" if named == "json" and self.lines_named_json else named

    def paths(self, payload: pa.RecordBatch) -> list[Path]:
        sound = np.ones(len(payload), bool)
        sound[[fault.index for fault in self.faults(payload)]] = False
        return Scanned(
            (payload if sound.all() else payload.filter(sound)).column(0), _NAMED_LEVELS, lists=False
        ).paths()

    def project(self, payload: pa.RecordBatch, paths: Sequence[Path]) -> list[Column]:
        with suppress(Unconfirmed):
            return list(map(ScannedRecords(payload.column(0), paths).column, paths))
        # Python's objects take up to twenty times their text, so only the wanted ones outlive a step.
        values: list[list[Any]] = [[] for _ in paths]
        offsets = offsets_of(payload.column(0)) if len(payload) else np.zeros(1, np.int32)
        for rows in slices(offsets, _EXACT_STEP_BYTES, len(payload)):
            objects = parse_records(payload.column(0)[rows], rows.start)
            for found, path in zip(values, paths, strict=True):
                found += _descended(objects, path)
        return list(map(ObjectColumn, values))

    def projection(
        self, keep: Sequence[Path] | None, drop: Sequence[Path], added: Mapping[str, pa.Scalar]
    ) -> Projection:
        return Projection(self, Rewriter(keep, drop, added).apply)

    def objects(self, payload: pa.RecordBatch) -> list[dict[str, Any]]:
        return parse_records(payload.column(0))

    def columns(self, payload: pa.RecordBatch) -> dict[str, Column]:
        with suppress(Unconfirmed):
            return _scanned_whole(payload).columns()
        objects = self.objects(payload)
        return {key: ObjectColumn(each.spread(len(objects))) for key, each in transposed(objects).items()}

    def decode(self, payload: pa.RecordBatch) -> ScannedRecords | JsonRecords:
        with suppress(Unconfirmed):
            if (scanned := _scanned_whole(payload)).inferred:
                return scanned
        return JsonRecords(self.objects(payload))

    def faults(self, payload: pa.RecordBatch) -> Iterator[RecordError]:
        records = payload.column(0)
        suspects = np.flatnonzero(Scanned(records, 0).refused).tolist() if is_utf8(records) else range(len(records))
        for index in suspects:
            try:
                parse_record(records[index].as_py(), index)
            except RecordError as fault:
                yield fault

    def as_json(self, payload: pa.RecordBatch) -> pa.Array:
        self.check(payload)
        return self.lines(payload)

    def lines(self, payload: pa.RecordBatch) -> pa.Array:
        """Checked records as JSONL lines."""
        records = payload.column(0).view(pa.string())
        if self.one_a_line or not len(records):
            return records
        offsets = offsets_of(records) - offsets_of(records)[0]
        return copied(on_one_line, bytes_of(records), offsets[:-1], offsets[1:])


def _scanned_whole(payload: pa.RecordBatch) -> ScannedRecords:
    if not is_utf8(payload.column(0)):
        raise Unconfirmed
    return ScannedRecords(payload.column(0))


def _descended(objects: list[dict[str, Any]], path: Path) -> list[Any]:
    nested: list[Any] = objects
    for key in path:
        nested = [value.get(key) if type(value) is dict else None for value in nested]
    name = ".".join(path)
    return [value if record.get(name) is None else record[name] for record, value in zip(objects, nested, strict=True)]
