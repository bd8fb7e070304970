"""Time `reducer beir` on a 3 GB corpus with 1,000 queries, beside bm25s indexing and searching.

    python -m bench.beir_speed --peer-python PEER_PYTHON

PEER_PYTHON has bm25s. It holds its corpus in memory, so it gets one of --peer-size, made the same way: choose the
most that the machine can hold. reducer is timed on that too. The data is generated once, under bench/data.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench import DATA
from bench.beir_data import write_benchmark
from bench.corpus import format_size, parse_size
from bench.harness import REDUCER, compare
from bench.measure import Command

QUERIES = 1000
BUDGET_BYTES = 250_000_000

# The texts are handed over one by one and not kept, which is the least memory that bm25s can do with.
PEER = """
import json, sys, bm25s

def texts(name):
    with open(f"{sys.argv[1]}/{name}.jsonl", "rb") as file:
        yield from (json.loads(line)["text"] for line in file)

index = bm25s.BM25()
index.index(bm25s.tokenize(texts("corpus"), show_progress=False), show_progress=False)
queries = bm25s.tokenize(list(texts("queries")), return_ids=False, show_progress=False)
index.retrieve(queries, k=100, n_threads=-1, show_progress=False)
"""


def ensure(size_bytes: int) -> Path:
    folder = DATA / f"beir-{format_size(size_bytes)}"
    if not (folder / "qrels" / "test.tsv").exists():
        print(f"Generating {folder.name}", file=sys.stderr)
        write_benchmark(folder, size_bytes, QUERIES)
    return folder


def time_on(size_bytes: int, peer_python: str | None) -> None:
    folder = ensure(size_bytes)
    with tempfile.TemporaryDirectory(dir=DATA) as work:
        output = Path(work, "small")
        argv = [REDUCER, "beir", folder, output, "--budget", str(BUDGET_BYTES), "--queries", str(QUERIES)]
        commands = [Command("reducer beir", argv)]
        if peer_python:
            commands.append(Command("bm25s, index and search", [peer_python, "-c", PEER, folder], peer=True))
        title = f"Retrieval benchmark of {format_size(size_bytes)}, {QUERIES:,} queries"
        compare(title, commands, rounds=1, inputs=[folder / "corpus.jsonl"], timeout_seconds=1800, watch_disk=True)
        written = sum(path.stat().st_size for path in output.rglob("*.*"))
        print(f"The folder is {written / BUDGET_BYTES:.2%} of {format_size(BUDGET_BYTES)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=parse_size, default="3GB")
    parser.add_argument("--peer-python", help="without it, bm25s is left out")
    parser.add_argument("--peer-size", type=parse_size, default="1GB")
    args = parser.parse_args()
    time_on(args.size, args.peer_python if args.peer_size == args.size else None)
    if args.peer_python and args.peer_size != args.size:
        time_on(args.peer_size, args.peer_python)


if __name__ == "__main__":
    main()
