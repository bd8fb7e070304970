"""Write generated tables as JSONL, CSV or Parquet, with no Python object made for a row.

Nothing here imports reducer: a benchmark's input must not depend on the code that it measures.
"""

import gzip
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv
import pyarrow.parquet as pq

JSON_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n"}
ROW_GROUP_BYTES = 64_000_000


def characters(strings: pa.Array) -> pa.Buffer:
    """All the strings' bytes, end to end, without a copy."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset : strings.offset + len(strings) + 1]
    return data[bounds[0] : bounds[-1]]


def _concatenate(parts: list[str | pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _json_parts(values: pa.Array) -> list[str | pa.Array]:
    """Literals and string columns that, joined row by row, spell `values` in JSON. Nulls are not supported."""
    if pa.types.is_struct(values.type):
        parts: list[str | pa.Array] = []
        for field, column in zip(values.type, values.flatten(), strict=True):
            parts += ["," if parts else "{", f'"{field.name}":', *_json_parts(column)]
        return [*parts, "}"]
    if pa.types.is_list(values.type):
        items = pa.ListArray.from_arrays(values.offsets, _concatenate(_json_parts(values.values)))
        return ["[", pc.binary_join(items, ","), "]"]
    if not pa.types.is_string(values.type):
        return [values.cast(pa.string())]
    # Searching is far cheaper than replacing, and most generated text needs no escape.
    present = characters(values).to_pybytes()
    for character, escape in JSON_ESCAPES.items():
        if character.encode() in present:
            values = pc.replace_substring(values, character, escape)
    return ['"', values, '"']


def write_text(batches: Iterable[pa.RecordBatch], sink: BinaryIO, suffix: str = ".jsonl") -> None:
    """Write the batches to an open file as `.jsonl` or `.csv`. Holds one batch."""
    for number, batch in enumerate(batches):
        if suffix == ".csv":
            pcsv.write_csv(batch, sink, pcsv.WriteOptions(include_header=number == 0))
        else:
            sink.write(characters(_concatenate([*_json_parts(batch.to_struct_array()), "\n"])))


def _write_parquet(batches: Iterable[pa.RecordBatch], path: Path, row_group_bytes: float) -> None:
    batches = iter(batches)
    group = [next(batches)]
    with pq.ParquetWriter(path, group[0].schema, compression="zstd") as writer:
        size = group[0].nbytes
        for batch in itertools.chain(batches, [None]):
            if batch is None or size >= row_group_bytes:
                table = pa.Table.from_batches(group)
                writer.write_table(table, row_group_size=len(table))
                group, size = [], 0
            if batch is not None:
                group.append(batch)
                size += batch.nbytes


@contextmanager
def whole_or_absent(path: Path) -> Iterator[Path]:
    """Yield a name to write to, and rename it when done: data is reused, so half a file must never be found."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        if partial.is_file():
            partial.unlink()


def write(batches: Iterable[pa.RecordBatch], path: Path, *, one_row_group: bool = False) -> None:
    """Write the batches in the format that `path` names. Holds one row group, which may be the whole table."""
    with whole_or_absent(path) as partial, ExitStack() as stack:
        if path.suffix == ".parquet":
            _write_parquet(batches, partial, np.inf if one_row_group else ROW_GROUP_BYTES)
            return
        suffix = Path(path.stem).suffix if path.suffix in (".gz", ".zst") else path.suffix
        if suffix not in (".jsonl", ".csv"):
            raise ValueError(f"{path}: name a .jsonl, .csv or .parquet file; .gz or .zst may follow the first two")
        sink = stack.enter_context(partial.open("wb"))
        if path.suffix == ".gz":
            # gzip's default level, 6, with no name or time in the header so that the bytes repeat.
            sink = stack.enter_context(gzip.GzipFile("", "wb", 6, sink, mtime=0))
        elif path.suffix == ".zst":
            sink = stack.enter_context(pa.CompressedOutputStream(sink, "zstd"))
        write_text(batches, sink, suffix)
