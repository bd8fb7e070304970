"""Reading the files of --against. Memory grows with their text, up to a limit that follows --memory."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reducer.cleaning.identity import spoken_text
from reducer.cleaning.records import AgainstRecord
from reducer.errors import DataError, ReducerError, opt, truncate
from reducer.formats.batch import Batch
from reducer.formats.reader import ReadSettings
from reducer.manifest import storable
from reducer.options import ReadOptions
from reducer.reading.dataset import Dataset
from reducer.reading.passes import Pass, Runner
from reducer.reading.source import Source
from reducer.runtime.hashing import xxh3_64
from reducer.runtime.resources import MB
from reducer.runtime.spill import Scratch
from reducer.storage.inputs import Input
from reducer.text.tokens import token_hashes

# Measured while the index is built. An item costs as much as ITEM_TOKENS, and the run itself needs RUN_BYTES.
TOKEN_BYTES, ITEM_TOKENS, RUN_BYTES = 64, 8, 192 * MB
_LAYOUT_OPTIONS = ("delimiter", "no_header", "no_quotes", "escape", "field", "skip_rows", "encoding")


class ItemSet(NamedTuple):
    """One file's distinct items."""

    record: AgainstRecord
    texts: pa.Array
    rows: np.ndarray  # The number of the first record with each text.
    copies: np.ndarray


def read_sets(files: Sequence[Input], column: str, inputs: ReadSettings) -> list[ItemSet]:
    room = (inputs.resources.memory_bytes - RUN_BYTES) // TOKEN_BYTES
    sets, tokens = [], 0
    for file in files:
        source = _source_of(file, column, inputs)
        items = Runner(Dataset([source])).run(partial(_Items, column, room - tokens))
        tokens += items.tokens
        if tokens > room:
            continue  # Only to count what memory would do.
        if not items.tokens:
            raise DataError(
                f"{file.name} has no text in the column {truncate(column)}.",
                f"Name another with {opt('against_column')}.",
            )
        texts, rows = pa.concat_arrays(items.texts), np.concatenate(items.rows)
        _, firsts, copies = np.unique(xxh3_64(texts), return_index=True, return_counts=True)
        order = np.argsort(firsts)
        record = AgainstRecord(
            storable(file.name), file.size, source.hash, file.name if file.portable else None, len(texts)
        )
        sets.append(ItemSet(record, texts.take(firsts[order]), rows[firsts[order]], copies[order]))
    if tokens > room:
        needed = -(-(RUN_BYTES + tokens * TOKEN_BYTES) // MB)
        raise DataError(
            f"The items of {opt('against')} come to {tokens:,} tokens, and there is memory to index {room:,}.",
            f"Pass {opt('memory', f'{needed}MB')}, or take the test files a few at a time.",
        )
    return sets


def _source_of(file: Input, column: str, inputs: ReadSettings) -> Source:
    """A test file is read as its name and content say, unless only the inputs' options give it the column."""
    settings = ReadSettings(ReadOptions.parse({}), inputs.resources, inputs.scratch, True)
    given = {name: value for name, value in inputs.options.given.items() if name in _LAYOUT_OPTIONS}
    if given and file.replayable:
        alike = settings._replace(options=ReadOptions.parse(given))
        settings = next((each for each in (settings, alike) if _has(Source(file, 0, each), column)), settings)
    return Source(file, 0, settings)


def _has(source: Source, column: str) -> bool:
    try:
        return bool(Dataset([source]).first().find(column))
    except ReducerError:
        return False


class _Items(Pass):
    """Keeps the texts that have a token until they pass `room`, and then only counts."""

    stage = "Reading test items"
    in_order = True

    def __init__(self, column: str, room: int, scratch: Scratch) -> None:
        super().__init__([column])
        self._column, self._room = column, room
        self.tokens = 0
        self.texts: list[pa.Array] = []
        self.rows: list[np.ndarray] = []

    def map(self, batch: Batch) -> tuple[pa.Array, np.ndarray, int]:
        with batch.located(self._column):
            texts = spoken_text(batch.project([self._column])[self._column]).cast(pa.string())
        counts = np.diff(token_hashes(texts, operators=True)[1])
        rows = np.flatnonzero(counts)
        return texts.take(rows), batch.numbers[rows], int(counts.sum()) + ITEM_TOKENS * len(rows)

    def merge(self, mapped: tuple[pa.Array, np.ndarray, int]) -> None:
        texts, rows, tokens = mapped
        if tokens:
            self.found.add(self._column)
        self.tokens += tokens
        if self.tokens <= self._room:
            self.texts.append(texts)
            self.rows.append(rows)
