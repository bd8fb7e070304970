"""Generate a retrieval benchmark in the BEIR layout, from the documents of `bench.corpus`.

    python -m bench.beir_data benchmark --size 3GB --queries 2000

A query is a few words of one document, which is judged relevant; another, chosen at random, is judged with score 0.
Needs only numpy and pyarrow.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from bench import corpus
from bench.writers import write

QUERY_WORDS = 8


def write_benchmark(folder: Path | str, size_bytes: int = 2_000_000, queries: int = 200, seed: int = 0) -> Path:
    """Write corpus.jsonl of about this size, queries.jsonl and, last, qrels/test.tsv. Holds one batch."""
    folder, rng = Path(folder), np.random.default_rng([seed, 1])
    size_bytes = int(size_bytes * 1.12)  # These documents lack three of the corpus's fields.
    rows = corpus.row_count(size_bytes)
    relevant, irrelevant = np.sort(rng.choice(rows, queries, replace=False)), rng.integers(1, rows, queries)
    texts: list[str] = []

    def documents() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in corpus.batches(size_bytes, seed):
            for row in relevant[(relevant >= start) & (relevant < start + len(batch))]:
                words = batch["text"][row - start].as_py().split()
                texts.append(" ".join(rng.permutation(words)[:QUERY_WORDS]))
            start += len(batch)
            yield pa.record_batch({"_id": batch["doc_id"], "title": pa.repeat("", len(batch)), "text": batch["text"]})

    write(documents(), folder / "corpus.jsonl")
    judgements = [
        (f"q{number}", f"doc-{(row + shift) % rows:09}", score)
        for number, (row, offset) in enumerate(zip(relevant, irrelevant, strict=True))
        for shift, score in ((0, 1), (offset, 0))
    ]
    return write_tables(folder, None, {f"q{number}": text for number, text in enumerate(texts)}, judgements)


def write_tables(
    folder: Path, documents: dict[str, str] | None, queries: dict[str, str], judgements: list[tuple[str, str, int]]
) -> Path:
    """Write texts by their ids, and then the judgements, in the BEIR layout."""
    (folder / "qrels").mkdir(parents=True, exist_ok=True)
    for name, texts, title in (("corpus", documents, {"title": ""}), ("queries", queries, {})):
        if texts is not None:
            records = (json.dumps({"_id": id, **title, "text": text}, ensure_ascii=False) for id, text in texts.items())
            (folder / f"{name}.jsonl").write_text("".join(record + "\n" for record in records), "utf-8")
    rows = [("query-id", "corpus-id", "score"), *judgements]
    (folder / "qrels" / "test.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=corpus.parse_size, default="2MB", help="of the corpus (default: 2MB)")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_benchmark(args.folder, args.size, args.queries, args.seed)


if __name__ == "__main__":
    main()
