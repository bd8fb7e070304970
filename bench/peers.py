"""The same jobs in DuckDB, Polars and qsv, each written the fastest way that we found.

Kept because they were faster: zstd level 1 (level 3 took DuckDB 1.7 times the CPU), row groups of about 12 MB, no
promise about row order, no statistics from Polars, and CSV to CSV with no type inference. A hash filter is about
as fast as `random()`, and repeats. Handing over the schema gained little, so it is inferred from a few rows.

"Polars, raw lines" goes beyond an ordinary query: it chooses among unparsed lines and parses only those chosen.
The same trick in DuckDB was slower than in Polars.

This module is what the timed process runs, so it imports no engine until it knows which.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

EVERY = 6
FOLDS = 3
SHORTEST, LONGEST = 200, 2000
CONDITION = "category = 'web' AND score > 0.5"
PILOT_FRACTION = 0.01
AIM = 0.995  # Of the budget: the middle of the 99 to 100% that a peer should fill.


@dataclass(frozen=True)
class Task:
    """One job for a peer. With `pilot_budget_bytes` it is not handed the fraction and must find it."""

    source: str
    output: str = ""
    method: str = "sample"
    key: str = "doc_id"
    fraction: float = 0.1
    row_group_rows: int = 20_000
    piped: bool = False
    quoted_newlines: bool = False
    pilot_budget_bytes: int | None = None
    rows: int = 0
    floor: int = 0

    @property
    def source_format(self) -> str:
        return next((name for name in ("csv", "parquet") if self.source.endswith(name)), "jsonl")

    @property
    def output_format(self) -> str:
        return self.output.rpartition(".")[2]

    @property
    def pattern(self) -> str:
        return f"{self.source}/*" if os.path.isdir(self.source) else self.source

    @property
    def threshold(self) -> int:
        """Rows whose 64-bit hash is below this are kept."""
        return min(int(self.fraction * 2**64), 2**64 - 1)

    def outputs(self) -> list[Path]:
        if self.method in ("folds", "splits"):  # Where DuckDB's PARTITION_BY puts them.
            return [Path(self.output, f"fold={fold}", "data_0.parquet") for fold in range(FOLDS)]
        return [Path(self.output)] if self.output else []


DUCKDB_SCANS = {
    "jsonl": "read_ndjson('{}', sample_size = 100)",
    "csv": "read_csv('{}', sample_size = 2048, all_varchar = {as_text}, parallel = {parallel})",
    "parquet": "read_parquet('{}')",
}
DUCKDB_QUERIES = {
    "sample": "FROM {scan} WHERE hash({key}) < {threshold}",
    "every": f"SELECT * EXCLUDE ordinality FROM {{scan}} WITH ORDINALITY WHERE ordinality % {EVERY} = 0",
    "window": "FROM {scan} WHERE hash(date_trunc('hour', ts)) < {threshold}",
    "shuffle": "FROM {scan} WHERE hash({key}) < {threshold} ORDER BY hash({key})",
    "folds": f"SELECT *, hash({{key}}) % {FOLDS} AS fold FROM {{scan}} WHERE hash({{key}}) < {{threshold}}",
    # These two clean every row, as reducer must to count what it drops. CASE keeps the hash from being tested first.
    "length": f"""FROM {{scan}} WHERE
        CASE WHEN length(text) BETWEEN {SHORTEST} AND {LONGEST} THEN hash({{key}}) < {{threshold}} END""",
    "dedup": """FROM {scan} WHERE hash({key}) < {threshold}
        AND hash({key}) IN (SELECT any_value(hash({key})) FROM {scan} GROUP BY hash(text))""",
    "where": f"SELECT doc_id, text FROM {{scan}} WHERE {CONDITION} AND hash({{key}}) < {{threshold}}",
    "splits": """SELECT *, [0, 0, 0, 0, 0, 0, 0, 0, 1, 2][1 + (hash({key}) % 10)::INT] AS fold FROM {scan}
        WHERE hash({key}) < {threshold}""",
    "strata": """FROM {scan} QUALIFY row_number() OVER (PARTITION BY category ORDER BY hash({key}))
        <= greatest({floor}, {rows} * count(*) OVER (PARTITION BY category) / count(*) OVER ())""",
    "profile": "SUMMARIZE FROM {scan}",
}


def _duckdb(task: Task) -> None:
    import duckdb

    tuning = f", COMPRESSION_LEVEL 1, ROW_GROUP_SIZE {task.row_group_rows}"
    options = {
        "jsonl": "FORMAT json",
        "csv": "FORMAT csv",
        "parquet": "FORMAT parquet, COMPRESSION zstd" + tuning,
    }.get(task.output_format)
    if task.method in ("folds", "splits"):
        options += ", PARTITION_BY fold, OVERWRITE_OR_IGNORE"
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    scan = DUCKDB_SCANS[task.source_format].format(
        "/dev/stdin" if task.piped else task.pattern,
        as_text=task.output_format == "csv",
        # DuckDB 2.0's parallel reader starts inside a quoted field somewhere in 3 GB of them, and fails.
        parallel=not task.quoted_newlines,
    )
    query = DUCKDB_QUERIES[task.method].format_map(
        asdict(task) | {"scan": scan, "threshold": f"{task.threshold}::UBIGINT"}
    )
    connection.execute(f"COPY ({query}) TO '{task.output}' ({options})" if task.output else query).fetchall()


def _polars_choose(task: Task, rows: pl.LazyFrame, key: str) -> list[pl.LazyFrame]:
    """The rows for each output."""
    import polars as pl

    if task.method == "every":
        return [rows.gather_every(EVERY)]
    # The corpus spells every time in UTC, so its first 13 characters name the hour with no parsing.
    unit = pl.col("ts").str.head(13) if task.method == "window" else pl.col(key)
    drawn = unit.hash() < pl.lit(task.threshold, pl.UInt64)
    kept = rows.filter(drawn)
    match task.method:
        case "shuffle":
            return [kept.sort(unit.hash())]
        case "folds":
            kept = kept.collect(engine="streaming").lazy()
            return [kept.filter(unit.hash() % FOLDS == fold) for fold in range(FOLDS)]
        case "length":
            return [rows.filter(pl.when(pl.col("text").str.len_chars().is_between(SHORTEST, LONGEST)).then(drawn))]
        case "dedup":
            return [rows.filter(pl.col("text").hash().is_first_distinct() & drawn)]
        case "where":
            return [kept.filter(pl.sql_expr(CONDITION)).select("doc_id", "text")]
        case "splits":
            kept = kept.collect(engine="streaming").lazy()
            return [kept.filter((unit.hash() % 10).is_between(*tenths)) for tenths in ((0, 7), (8, 8), (9, 9))]
    return [kept]


def _polars(task: Task, raw_lines: bool = False) -> None:
    import polars as pl

    source = sys.stdin.buffer.read() if task.piped else task.pattern
    if raw_lines:
        lines = pl.scan_lines(source, name="line", row_index_name="number")
        chosen = [frame.select("line") for frame in _polars_choose(task, lines, "number")]
        if task.output_format == "parquet":
            record = lines.head(5).collect()["line"].str.json_decode().dtype
            chosen = [frame.select(pl.col("line").str.json_decode(record).struct.unnest()) for frame in chosen]
    else:
        scan_csv = partial(pl.scan_csv, infer_schema=task.output_format != "csv")
        scan = {"jsonl": pl.scan_ndjson, "csv": scan_csv, "parquet": pl.scan_parquet}[task.source_format]
        chosen = _polars_choose(task, scan(source), task.key)

    for frame, output in zip(chosen, task.outputs(), strict=True):
        if task.output_format == "parquet":
            options = {"compression_level": 1, "statistics": False, "row_group_size": task.row_group_rows}
            frame.sink_parquet(output, maintain_order=task.method == "shuffle", **options)
        elif raw_lines:
            frame.sink_csv(output, include_header=False, quote_style="never", maintain_order=False)
        else:
            (frame.sink_csv if task.output_format == "csv" else frame.sink_ndjson)(output, maintain_order=False)


ENGINES: dict[str, Callable[[Task], None]] = {
    "DuckDB": _duckdb,
    "Polars": _polars,
    "Polars, raw lines": partial(_polars, raw_lines=True),
}


def _whole_job(engine: Callable[[Task], None], task: Task) -> None:
    """Write a small sample to learn what a row costs, then the real one. Nothing guarantees that it fits."""
    with tempfile.TemporaryDirectory(dir=Path(task.output).parent) as scratch:
        if task.piped:  # Two passes need a file.
            task = replace(task, source=f"{scratch}/input.{task.source_format}", piped=False)
            with open(task.source, "wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy, 1 << 20)
        pilot = replace(task, output=f"{scratch}/pilot.{task.output_format}", fraction=PILOT_FRACTION)
        engine(pilot)
        engine(replace(task, fraction=PILOT_FRACTION * AIM * task.pilot_budget_bytes / os.path.getsize(pilot.output)))


def find_qsv() -> str | None:
    return shutil.which("qsv") or shutil.which("qsv", path=os.path.dirname(sys.executable))


def command_line(peer: str, task: Task) -> list[str]:
    """The command that has a peer do a task."""
    if peer == "qsv":
        options = ["--bernoulli", "--rng", "faster", "--seed", "1", "--output", task.output]
        return [find_qsv() or "qsv", "sample", *options, str(min(task.fraction, 0.999)), task.source]
    return [sys.executable, "-m", "bench.peers", peer, json.dumps(asdict(task))]


def main() -> None:
    engine, task = ENGINES[sys.argv[1]], Task(**json.loads(sys.argv[2]))
    if task.pilot_budget_bytes:
        _whole_job(engine, task)
    else:
        engine(task)


if __name__ == "__main__":
    main()
