"""Writing JSONL and JSON arrays."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from reducer.arrays import bytes_of, concat_strings, pc
from reducer.errors import DataError, opt
from reducer.formats.arrow.text import as_json, objects_json
from reducer.formats.codec import Codec
from reducer.formats.json.codec import JsonCodec
from reducer.formats.json.projection import with_members
from reducer.formats.json.values import json_text
from reducer.formats.writer import Piece, Records, Target, TextWriter


class JsonLinesWriter(TextWriter):
    @staticmethod
    def can_copy(target: Target, codec: Codec) -> bool:
        return target.format == "jsonl" and isinstance(codec, JsonCodec) and codec.one_a_line

    @staticmethod
    def needs_types(codec: Codec) -> bool:
        return not codec.inferred.declares_types

    def weigh(self, sizes: np.ndarray) -> np.ndarray:
        return super().weigh(sizes) + self._key_bytes

    @cached_property
    def _key_bytes(self) -> int:
        empty = pa.record_batch({})
        named = [codec.paths(empty) for codec in self._codecs if codec.fixed_columns]
        return max((sum(len(path[-1]) + 4 for path in paths) for paths in named), default=0)

    def piece(self, records: Records) -> Piece:
        codec, name = records.codec, self.target.weight_column
        if not isinstance(codec, JsonCodec):
            inferred = self.schema.inferred.get(codec.inferred)
            arrays = records.decoded.arrays(inferred.schema if inferred else codec.schema)
            self.check_weight_name(arrays)
            arrays = {**arrays, name: records.weights} if name else arrays
            return [objects_json(list(arrays), list(arrays.values()), len(records.payload), "}\n")]
        if not name:
            records.check()
            return [codec.lines(records.payload)]
        self.check_weight_name(records.decoded.inferred.fields)  # type: ignore[attr-defined]
        return [with_members(codec.lines(records.payload), json_text(name) + ":", as_json(records.weights))]


class JsonArrayWriter(JsonLinesWriter):
    """The array stands in the first input's wrapper, if it has one."""

    def text(self, pieces: list[Piece], first: bool, last: bool) -> list[Any]:
        before, after = self._around
        items: list[Any] = [bytes_of(concat_strings(",\n", pc.ascii_rtrim(lines, " \t\r\n"))) for (lines,) in pieces]
        if first:
            items = [before, b"[", *(item[1:] for item in items[:1]), *items[1:]]
        return items + [b"\n]", after, b"\n"] * last

    @cached_property
    def _around(self) -> tuple[bytes, bytes]:
        wrapper = next((codec.wrapper for codec in self._codecs if isinstance(codec, JsonCodec)), None)
        if wrapper and wrapper.room_bytes < 0:
            raise DataError(
                f"What stands around the records is over an eighth of {opt('memory')}, too much for a JSON output.",
                f"Write JSONL, which leaves it out, or raise {opt('memory')}.",
            )
        return (bytes(wrapper.before), bytes(wrapper.after)) if wrapper else (b"", b"")
