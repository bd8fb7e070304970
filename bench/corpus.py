"""Generate the benchmark corpus: documents in eight sorted categories, with Zipf-distributed words.

    python -m bench.corpus corpus.jsonl --size 3GB
    python -m bench.corpus - --size 30GB | reducer stream - sample.parquet

A size is that of the JSONL, so one size gives the same rows in every format; 3GB is 4.8 million rows.
Needs only numpy and pyarrow.
"""

import argparse
import re
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench import DATA
from bench.writers import write, write_text

CATEGORIES = {
    "web": 0.70,
    "pdf": 0.15,
    "code": 0.08,
    "table": 0.04,
    "forum": 0.02,
    "legal": 0.008,
    "medical": 0.0016,
    "poetry": 0.0004,
}
ROW_BYTES = 625
BATCH_ROWS = 4_000
YEAR_START, YEAR_SECONDS = 1_704_067_200, 366 * 86_400
UNITS = {"": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9}


def parse_size(text: str) -> int:
    """`60MB` as a number of bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(|kB|MB|GB)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 60MB or 3GB")
    return round(float(match[1]) * UNITS[match[2]])


def format_size(size_bytes: int) -> str:
    """The shortest exact spelling that `parse_size` reads back."""
    unit = next(unit for unit in reversed(UNITS) if size_bytes % UNITS[unit] == 0)
    return f"{size_bytes // UNITS[unit]}{unit}"


@dataclass(frozen=True)
class Vocabulary:
    """Words, each with its trailing separator, drawn with a chance inversely proportional to their rank."""

    words: pa.Array
    ranks: np.ndarray  # Evenly spaced quantiles of the rank: one look-up a word, where a search would take 16.

    @classmethod
    def zipf(cls, words: list[str]) -> Vocabulary:
        cumulative = np.cumsum(1 / np.arange(1, len(words) + 1))
        quantiles = (np.arange(2**19) + 0.5) / 2**19 * cumulative[-1]
        return cls(pa.array(words), np.searchsorted(cumulative, quantiles).astype(np.uint16))

    def texts(self, rng: np.random.Generator, word_counts: np.ndarray) -> pa.Array:
        """One text for each count."""
        ends = np.concatenate([[0], np.cumsum(word_counts)])
        drawn = self.words.take(self.ranks.take(rng.integers(len(self.ranks), size=ends[-1], dtype=np.uint32)))
        # The drawn words already lie end to end, so a text is only a wider pair of offsets.
        _, offsets, data = drawn.buffers()
        texts = pa.StringArray.from_buffers(
            len(word_counts), pa.py_buffer(np.frombuffer(offsets, np.int32)[ends]), data
        )
        return pc.ascii_rtrim(texts, " ")


@cache
def latin_words() -> Vocabulary:
    """About 50,000 made-up words. As in a real language, the common ones are the short ones."""
    rng = np.random.default_rng(0)
    count = 50_000
    lengths = (2 + 0.3 * np.log(np.arange(1, count + 1)) + 3 * rng.random(count)).astype(int)
    letters = rng.integers(ord("a"), ord("z") + 1, (count, lengths.max()), dtype=np.uint8)
    words = (row[:length].tobytes().decode() + " " for row, length in zip(letters, lengths, strict=True))
    return Vocabulary.zipf(list(dict.fromkeys(words)))


def word_counts(rng: np.random.Generator, rows: int, median: float) -> np.ndarray:
    """Log-normal lengths: most texts are near the median and a few are ten times as long."""
    return np.ceil(rng.lognormal(np.log(median), 0.67, rows)).astype(np.int64)


def numbered_batches(rows: int, batch_rows: int, seed: int) -> Iterator[tuple[np.random.Generator, np.ndarray]]:
    """Each batch's random generator and row numbers."""
    for start in range(0, rows, batch_rows):
        yield np.random.default_rng([seed, start]), np.arange(start, min(start + batch_rows, rows))


def row_count(size_bytes: int) -> int:
    return max(1, size_bytes // ROW_BYTES)


def batches(size_bytes: int, seed: int = 0, batch_rows: int = BATCH_ROWS) -> Iterator[pa.RecordBatch]:
    """The corpus, sorted by category and by time, which covers one year. Holds one batch."""
    rows = row_count(size_bytes)
    names = pa.array(list(CATEGORIES))
    category_ends = np.round(np.cumsum(list(CATEGORIES.values())) * rows)
    for rng, numbers in numbered_batches(rows, batch_rows, seed):
        ids = pc.ascii_lpad(pa.array(numbers).cast(pa.string()), 9, "0")
        times = pa.array(YEAR_START + numbers * YEAR_SECONDS // rows, pa.timestamp("s")).cast(pa.string())
        yield pa.record_batch(
            {
                "doc_id": pc.binary_join_element_wise("doc-", ids, ""),
                "category": names.take(np.searchsorted(category_ends, numbers, side="right")),
                "ts": pc.binary_join_element_wise(pc.replace_substring(times, " ", "T"), "Z", ""),
                "score": rng.beta(5, 2, len(numbers)).round(4),
                "text": latin_words().texts(rng, word_counts(rng, len(numbers), median=76)),
            }
        )


def ensure(size_bytes: int, suffix: str = ".jsonl", *, one_row_group: bool = False) -> Path:
    """The corpus under bench/data, generated unless it is already there."""
    path = DATA / f"corpus-{format_size(size_bytes)}{'-one-group' if one_row_group else ''}{suffix}"
    if not path.exists():
        print(f"Generating {path.name}", file=sys.stderr)
        write(batches(size_bytes), path, one_row_group=one_row_group)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "output", help=".jsonl or .csv, with or without .gz or .zst; .parquet; or - for JSONL on stdout"
    )
    parser.add_argument("--size", type=parse_size, default="3GB", help="size as JSONL (default: 3GB)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--one-row-group", action="store_true", help="for Parquet; holds the whole corpus in memory")
    args = parser.parse_args()
    corpus = batches(args.size, args.seed)
    if args.output == "-":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A reader that has had enough is not an error.
        write_text(corpus, sys.stdout.buffer)
    else:
        write(corpus, Path(args.output), one_row_group=args.one_row_group)


if __name__ == "__main__":
    main()
