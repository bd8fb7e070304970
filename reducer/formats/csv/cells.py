"""The cells of some CSV records. Holds where each stands, until columns are asked for."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from reducer.arrays import offsets_of, texts_from
from reducer.formats.csv.cell_types import GROUPED, TEXT, as_type, characters_of, nulled, validity
from reducer.formats.csv.dialect import Dialect
from reducer.formats.csv.inference import InferredCsv, NonNumbers
from reducer.kernels import csv_values, json_values
from reducer.kernels.csv_cells import Text

_SHOWN_BYTES = 256


class Cells:
    """Those of each record's `width` cells that stand at `places`, which are distinct. A slot indexes `places`.

    `sound` is the number of records before the first that is malformed, and only those have cells here.
    """

    def __init__(self, records: pa.Array, dialect: Dialect, width: int, spare: int, places: Sequence[int]) -> None:
        self.data, self.dialect = characters_of(records), dialect
        offsets = offsets_of(records) if len(records) else np.zeros(1, np.int32)
        slots = np.full(width, -1, np.int32)
        slots[list(places)] = np.arange(len(places))
        # A sound record has a byte for each cell, so short malformed ones cannot make this large.
        most = min(len(records), int(offsets[-1] - offsets[0]) // max(width, 1) + 1)
        starts, stops = np.empty((most, len(places), 2), np.int32).T
        self._sizes = np.zeros(len(places), np.int64)
        self.sound = most
        if width:
            self.sound = dialect.text(self.data).locate(offsets[: most + 1], slots, spare, starts, stops, self._sizes)
        self.starts, self.stops = starts[:, : self.sound], stops[:, : self.sound]

    def texts(self, slots: Sequence[int], spelled: bool = False) -> pa.Array:
        """These columns one after another. If `spelled`, cells keep their quotation marks and escapes."""
        wanted = np.array(slots, np.int32)
        text = (Dialect(quoted=False) if spelled else self.dialect).text(self.data)
        return _copied(text, self.starts, self.stops, wanted, self._sizes[wanted].sum())

    def values(self, slots: list[int], kind: pa.DataType) -> pa.Array:
        """`texts` in a type that all these cells plainly have. Plain numbers are spelled as in JSON."""
        if kind not in (pa.int64(), pa.float64()):
            return as_type(self.texts(slots), kind)
        starts, stops = self.starts[slots].ravel(), self.stops[slots].ravel()
        if (quoted := np.frombuffer(self.data, np.uint8).take(starts) == ord('"')).any():
            starts, stops = starts + quoted, stops - quoted
        count, filled = len(starts), stops > starts
        if sparse := not filled.all():
            starts, stops = starts[filled], stops[filled]
        numbers = np.empty(len(starts), np.uint64 if kind == pa.int64() else np.float64)
        if kind == pa.int64():
            json_values.integers(self.data, starts.data, stops.data, numbers.data)
        elif json_values.floats(self.data, starts.data, stops.data, numbers.data):
            left = np.flatnonzero(np.isnan(numbers))
            starts, stops = starts[None, left], stops[None, left]
            texts = _copied(Dialect().text(self.data), starts, stops, np.zeros(1, np.int32), (stops - starts).sum())
            numbers[left] = texts.cast(kind).to_numpy()
        if not sparse:
            return pa.Array.from_buffers(kind, count, [None, pa.py_buffer(numbers)])
        spread = np.zeros(count, numbers.dtype)
        spread[filled] = numbers
        return pa.Array.from_buffers(kind, count, [validity(filled), pa.py_buffer(spread)])

    def columns(self, values: pa.Array, count: int) -> list[pa.Array]:
        """Divide what `texts` gave, or values made of it."""
        return [values.slice(at * self.sound, self.sound) for at in range(count)]


def _copied(text: Text, starts: np.ndarray, stops: np.ndarray, slots: np.ndarray, most_bytes: int) -> pa.Array:
    offsets, out = np.empty(len(slots) * starts.shape[1] + 1, np.int32), np.empty(most_bytes, np.uint8)
    text.copy_cells(starts, stops, slots, offsets, out)
    return texts_from(out, offsets, pa.string())


class CsvRecords:
    """`declared` has the kinds of the columns whose type does not depend on these cells."""

    def __init__(self, names: tuple[str, ...], cells: Cells, declared: Mapping[str, int]) -> None:
        self._names, self._cells, self._declared = names, cells, declared

    @cached_property
    def inferred(self) -> InferredCsv:
        cells, facts = self._cells, np.empty((7, len(self._names)), np.int64)
        # Spreadsheets separate with semicolons where the decimal mark is a comma, and there a point groups thousands.
        points_group = cells.dialect.delimiter == ";"
        csv_values.Cells(cells.data, cells.dialect.quoted).survey(cells.starts, cells.stops, points_group, facts)
        for name, kinds in self._declared.items():
            facts[:3, self._names.index(name)] = kinds, 0, 0
        mixed = np.flatnonzero(facts[2] | facts[0] & GROUPED)
        others = {
            self._names[at]: NonNumbers(count, bytes(cells.data[start:stop][:_SHOWN_BYTES]), same, figures)
            for at, count, start, stop, same, figures in zip(mixed.tolist(), *facts[2:, mixed].tolist(), strict=True)
        }
        return InferredCsv(self._names, facts[0], facts[1], others)

    def arrays(self, schema: pa.Schema) -> dict[str, pa.Array]:
        """Columns of one type are made together: hundreds of small arrays cost a call each, and fragment the heap."""
        types = dict.fromkeys(self._names, pa.string()) | dict(zip(schema.names, schema.types, strict=True))
        slots_of = dict[int, list[int]]()
        for slot, name in enumerate(self._names):
            slots_of.setdefault(types[name].id, []).append(slot)
        arrays = dict.fromkeys(self._names)
        for slots in slots_of.values():
            names = [self._names[slot] for slot in slots]
            values = self._cells.values(slots, types[names[0]])
            arrays.update(zip(names, self._cells.columns(values, len(slots)), strict=True))
        return arrays | {name: nulled(arrays[name]) for name, kinds in self._declared.items() if kinds == TEXT}

    def cells(self) -> dict[str, pa.Array]:
        texts = self._cells.texts(range(len(self._names)))
        return dict(zip(self._names, self._cells.columns(texts, len(self._names)), strict=True))
