"""Shapes of data that strain memory or time, each at one size and at ten times that.

    python -m bench.stress [SHAPE...]

Neither RSS nor the time for each unit of size should grow. The data is generated in bench/data, and deleted.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import DATA
from bench.harness import REDUCER, table
from bench.measure import Command, measure

RANDOM = np.random.default_rng(0)


def _lines(path: Path, records) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def _groups(path: Path, tables, **settings) -> None:
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, **settings) as writer:
        for each in (first, *tables):
            writer.write_table(each)


def long_after_short(path: Path, times: int) -> None:
    documents = pa.array(["short"] + [RANDOM.bytes(10_000).hex() for _ in range(20)])
    which = pa.array([0] * 20_000 + RANDOM.integers(1, 21, 20_000 * times).tolist(), pa.int32())
    pq.write_table(pa.table({"context": pa.DictionaryArray.from_arrays(which, documents)}), path, store_schema=False)


def documents_after_short(path: Path, times: int) -> None:
    texts = ["short"] * 50_000 + [RANDOM.bytes(50_000).hex() for _ in range(400 * times)]
    pq.write_table(pa.table({"text": texts}), path, use_dictionary=False, write_batch_size=16)


def images(path: Path, times: int) -> None:
    """In row groups of 100, as the Hub writes them."""
    image = lambda: {"bytes": RANDOM.bytes(300_000), "path": None}  # noqa: E731
    _groups(path, (pa.table({"image": [image() for _ in range(100)]}) for _ in range(2 * times)))


def large_pages(path: Path, times: int) -> None:
    import duckdb

    rows = f"SELECT range AS id, repeat(md5(range::text), 30) AS text FROM range({120_000 * times})"
    duckdb.sql(f"COPY ({rows}) TO '{path}'")


def row_groups(path: Path, times: int) -> None:
    columns = {f"c{at}": RANDOM.integers(1000, size=8000 * times) for at in range(12)}
    pq.write_table(pa.table(columns), path, row_group_size=10)


def columns(path: Path, times: int) -> None:
    pq.write_table(pa.table({f"c{at}": RANDOM.random(600 * times) for at in range(2000)}), path)


def token_ids(path: Path, times: int) -> None:
    _lines(path, ({"id": at, "ids": RANDOM.integers(50_000, size=450_000).tolist()} for at in range(8 * times)))


def long_records(path: Path, times: int) -> None:
    _lines(path, ({"id": at, "text": RANDOM.bytes(11_500_000).hex()} for at in range(2 * times)))


def strata(path: Path, times: int) -> None:
    _lines(path, ({"id": at, "label": f"class-{at % 95_000}", "text": "x" * 40} for at in range(190_000 * times)))


def shards(path: Path, times: int) -> None:
    path.mkdir()
    for number in range(300 * times):
        _lines(path / f"{number:05}.jsonl", ({"id": at, "text": RANDOM.bytes(100).hex()} for at in range(200)))


def new_keys(path: Path, times: int) -> None:
    _lines(path, ({"id": at, f"k{at // 100}": at, "text": "some words of text"} for at in range(10_000 * times)))


def blank_lines(path: Path, times: int) -> None:
    with zstd.open(path, "wb") as file:
        file.writelines([b'{"id":1}\n', *[b"\n" * 10**6] * (100 * times), b'{"id":2}\n'])


def long_window(path: Path, times: int) -> None:
    block = b"".join(b'{"text":"%s"}\n' % RANDOM.bytes(200).hex().encode() for _ in range(25_000))
    with zstd.open(path, "wb", options={zstd.CompressionParameter.window_log: 27}) as file:
        file.writelines([block] * (5 * times))


class Shape(NamedTuple):
    write: Callable[[Path, int], None]
    name: str
    arguments: str


_SAMPLE = "stream {input} {folder}/out.parquet --budget 20MB"
SHAPES = {
    "long-after-short": Shape(long_after_short, "in.parquet", "stream {input} {folder}/out.parquet --rows 100"),
    "documents-after-short": Shape(documents_after_short, "in.parquet", _SAMPLE),
    "images": Shape(images, "in.parquet", _SAMPLE),
    "images-dedup": Shape(images, "in.parquet", _SAMPLE + " --dedup image"),
    "large-pages": Shape(large_pages, "in.parquet", "stream {input} {folder}/out.parquet --budget 2MB"),
    "row-groups": Shape(row_groups, "in.parquet", _SAMPLE),
    "columns": Shape(columns, "in.parquet", _SAMPLE),
    "token-ids": Shape(token_ids, "in.jsonl", _SAMPLE),
    "long-records": Shape(long_records, "in.jsonl", "stream {input} {folder}/out.csv --budget none"),
    "strata": Shape(strata, "in.jsonl", "stream {input} {folder}/out.parquet --stratify label --rows 100k"),
    "shards-profile": Shape(shards, "in", "profile {input}"),
    "new-keys-parquet": Shape(new_keys, "in.jsonl", "stream {input} {folder}/out.parquet"),
    "new-keys-csv": Shape(new_keys, "in.jsonl", "stream {input} {folder}/out.csv"),
    "blank-lines": Shape(blank_lines, "in.jsonl.zst", _SAMPLE),
    "long-window": Shape(long_window, "in.jsonl.zst", _SAMPLE),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    lines = []
    DATA.mkdir(exist_ok=True)
    for name in parser.parse_args().names or SHAPES:
        line, shape = {"Shape": name}, SHAPES[name]
        for times in (1, 10):
            with tempfile.TemporaryDirectory(prefix="stress-", dir=DATA) as folder:
                shape.write(source := Path(folder, shape.name), times)
                arguments = [word.format(input=source, folder=folder) for word in shape.arguments.split()]
                run = measure(Command(name, [REDUCER, *arguments]))
            line[f"Size {times}"] = run.failure or f"{run.wall_seconds:.1f} s, {run.rss_bytes / 1e6:.0f} MB"
        lines.append(line)
    print(table(lines))


if __name__ == "__main__":
    main()
