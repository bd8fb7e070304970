"""Encoding a sample on several threads. The bytes depend on the rows alone. Holds one part a thread.

The schema must cover every row, however late a key or type appears. Finding it first would parse everything twice, so
the encoder goes by the last schema that it saw, and encodes again only if the rows show another.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reducer.errors import DataError, RecordError
from reducer.formats.arrow.types import loaded_bytes
from reducer.formats.batch import NUMBER_BITS, located
from reducer.formats.codec import TOO_DEEP, Codec
from reducer.formats.schema import OutputSchema
from reducer.formats.writer import Piece, Records, TableWriter, Target, Writer
from reducer.reading.dataset import Dataset
from reducer.runtime.heap import Heap
from reducer.runtime.sorting import joined
from reducer.runtime.spill import SpillFile
from reducer.runtime.threads import threaded_map
from reducer.sampling.rows import Rows
from reducer.writing.slices import Sample, Slice, all_parts, spread_parts, stretched_parts

PartChooser = Callable[[list[Slice], int], list[list[Slice]]]  # From all slices and the slices a part, to parts.


class Encoded(NamedTuple):
    """The sizes are the whole sample's: in proportion, where only some of it was encoded."""

    bytes: float
    loaded_bytes: float
    raw_bytes: int
    schema: OutputSchema
    draft: SpillFile | None = None  # The bytes, if all of the sample was encoded.
    sha256: str = ""


class _Part(NamedTuple):
    content: Any  # None if the schema did not cover the rows.
    loaded_bytes: int
    seen: OutputSchema


class Encoder:
    """For rows of these codecs. `shared` is what other outputs need of a schema that they have in common."""

    def __init__(
        self, target: Target, codecs: list[Codec], dataset: Dataset, shared: OutputSchema | None = None
    ) -> None:
        self.target, self._codecs, self._dataset = target, codecs, dataset
        self.base = target.declared_schema(codecs) | (shared or OutputSchema())
        self._guess = OutputSchema()
        self._heap = Heap(dataset.resources.memory_bytes)

    def for_codecs(self, codecs: list[Codec]) -> Encoder:
        return self if codecs == self._codecs else Encoder(self.target, codecs, self._dataset)

    def sharing(self, shared: OutputSchema) -> Encoder:
        return Encoder(self.target, self._codecs, self._dataset, shared)

    @property
    def expected(self) -> OutputSchema:
        return self.base | self._guess

    @property
    def overhead(self) -> int | None:
        """If the output is just this many bytes and the raw records, that number."""
        return (
            None if self.target.measures_loaded else self.target.writer(self.target, self.base, self._codecs).overhead
        )

    def trial(self, sample: Sample, parts: PartChooser) -> Encoded:
        """Encodes only some parts, in any schema that covers them."""
        schema = self.expected
        while isinstance(result := self._attempt(sample, parts, schema, None, np.inf), OutputSchema):
            schema |= result
        self._guess = schema
        return result._replace(schema=schema)

    def encode(self, sample: Sample, give_up_at: float = np.inf) -> Encoded:
        """In the schema that its rows need, with nothing that only other rows did. It stops past `give_up_at` bytes."""
        unknown = not self._guess and any(map(self.target.rows_sway_schema, self._codecs))
        if unknown and sample.spool.bytes > 2 * self._dataset.resources.tuning.trial_bytes:
            self.trial(sample, partial(spread_parts, most=6))
        schema, exactly, parts = self.expected, True, stretched_parts if self.target.stretched else all_parts
        while True:
            result = self._attempt(sample, parts, schema, SpillFile(self._dataset.scratch), give_up_at)
            seen = result if isinstance(result, OutputSchema) else result.schema
            if isinstance(result, Encoded) and not (exactly and result.draft and not seen.same(schema)):
                self._guess = schema
                # What was seen can quote a value, and the guess has seen rows that are not in the sample.
                return result._replace(schema=seen if result.draft and seen.same(schema) else schema)
            schema, exactly = seen if exactly else schema | seen, False
            del result

    def _attempt(
        self, sample: Sample, choose: PartChooser, schema: OutputSchema, draft: SpillFile | None, give_up_at: float
    ) -> Encoded | OutputSchema:
        """If `schema` does not cover the rows, the one that they need."""
        writer, resources = self.target.writer(self.target, schema, self._codecs), self._dataset.resources
        slices = sample.slices(resources.tuning.slice_bytes, *_row_weights(writer))
        parts, total = choose(slices, writer.slices_a_part(resources.tuning)), sum(piece.bytes for piece in slices)
        seen, loaded, raw, size, digest = self.base, 0, 0, 0, hashlib.sha256()
        outgrown: list[int] = []  # The parts known not to fit. Later ones only look at their rows.

        def write(buffer: Any) -> int:
            if draft:
                draft.append(buffer)
                digest.update(buffer)
            return len(buffer)

        # A long record is held several times over while it is converted.
        longest = max((piece.bytes for part in parts for piece in part), default=0)
        threads = min(resources.threads, len(parts), max(resources.spare_bytes // (24 * longest + 1), 1))
        work = partial(self._part, sample, writer, parts, outgrown)
        with closing(threaded_map(work, range(len(parts)), threads)) as results:
            for at, part in enumerate(results):
                if raw and size > give_up_at:
                    return Encoded(size * total / raw, loaded * total / raw, total, seen)
                seen, loaded = seen | part.seen, loaded + part.loaded_bytes
                raw += sum(piece.bytes for piece in parts[at])
                if draft:
                    self._dataset.report("Writing", raw, total)
                if part.content is None:
                    for rest in results:
                        seen |= rest.seen
                    return seen
                size += sum(map(write, writer.buffers(part.content)))
                del part
        size += write(writer.ending())
        scale = total / raw if raw < total else 1
        return Encoded(size * scale, loaded * scale, total, seen, draft, digest.hexdigest())

    def _part(self, sample: Sample, writer: Writer, parts: list[list[Slice]], outgrown: list[int], at: int) -> _Part:
        tabler = writer if isinstance(writer, TableWriter) else TableWriter(self.target, writer.schema, [])
        makers = [writer, tabler] if self.target.measures_loaded and tabler is not writer else [writer]
        seen = OutputSchema()

        def wanted() -> bool:
            return min(outgrown, default=at + 1) > at

        def pieces_of(rows: Rows) -> list[Piece]:
            """One for each maker, unless the part is no longer wanted. What was parsed goes when it returns."""
            nonlocal seen
            weights = sample.weights[rows.tags["stratum"]] if self.target.weight_column else None
            records = Records(rows.codec, rows.payload, weights)
            try:
                if self.target.rows_sway_schema(rows.codec):
                    seen |= (found := self.target.schema_for(rows.codec, records.decoded.inferred))
                    if wanted() and not (writer.schema | found).same(writer.schema):
                        outgrown.append(at)
                return [maker.piece(records) for maker in makers] if wanted() else []
            except RecordError as error:
                raise self._located(error, rows) from None
            except RecursionError:
                raise self._located(RecordError(int(np.argmax(rows.tags["size"])), TOO_DEEP), rows) from None

        def held(group: list[Rows]) -> list[Any]:
            pieces = list(map(pieces_of, group))
            self._heap.tidy()
            by_maker = zip(makers, zip(*pieces, strict=True), strict=True) if all(pieces) else ()
            return [maker.held(_merged(by_codec, group)) for maker, by_codec in by_maker]

        made = list(map(held, sample.read(parts[at])))
        if not wanted():
            return _Part(None, 0, seen)
        loaded = loaded_bytes(tabler.table([each[-1] for each in made])) if self.target.measures_loaded else 0
        pieces = [each[0] for each in made]
        del made
        return _Part(writer.part(pieces, at == 0, at == len(parts) - 1, self._dataset.scratch), loaded, seen)

    def _located(self, error: RecordError, rows: Rows) -> DataError:
        ordinal, line = divmod(int(rows.tags["line"][max(error.index, 0)]), 1 << NUMBER_BITS)
        return located(error, self._dataset.sources[ordinal].input.name, rows.codec, line if error.index >= 0 else None)


def _row_weights(writer: Writer) -> tuple[int, int]:
    """The least size that a writer gives a row, and what it adds to each."""
    shortest, long = writer.weigh(np.array([0, 1 << 40])).tolist()
    return shortest - (long - (1 << 40)), long - (1 << 40)


def _merged(pieces: Sequence[Piece], group: list[Rows]) -> Piece:
    """The pieces of a slice's codecs as one, in order of place."""
    if len(pieces) == 1:
        return pieces[0]
    order = np.argsort(joined([rows.tags for rows in group])["place"])
    return [pa.concat_arrays(arrays).take(order) for arrays in zip(*pieces, strict=True)]
