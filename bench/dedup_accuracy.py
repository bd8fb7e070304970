"""Near-duplicate accuracy against exact Jaccard similarity, on real texts, beside datasketch and rensa.

    python -m bench.dedup_accuracy FOLDER [--similarity 0.8]

FOLDER holds these public files, named here with the GitHub repository that publishes each:
  banking77_train.csv          PolyAI-LDN/task-specific-datasets, banking_data/train.csv
  gsm8k_test.jsonl             openai/grade-school-math, grade_school_math/data/test.jsonl
  mgsm_zh.tsv                  google-research/url-nlp, mgsm/mgsm_zh.tsv
  agieval_gaokao_mathqa.jsonl  ruixiangcui/AGIEval, data/v1/gaokao-mathqa.jsonl

The truth comes from a tokeniser in plain Python that shares no code with reducer's. The peers get its full shingle
sets, so they too can read Chinese. Needs `pip install rensa`.
"""

import argparse
import csv
import json
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bench.harness import markdown
from tests.support.naive_text import jaccard, naive_tokens, shingled

PERMUTATIONS = 128
HAN = "\u3400-\u9fff"
# Where a copy's similarity to its original lies, from the threshold.
DISTANCES = {"0.10 above": (0.10, 0.12), "at the threshold": (0, 0.02), "0.15 below": (-0.17, -0.15)}
# What editing moves: a word or a Han character, with the punctuation and space that follow it.
UNIT = re.compile(rf"(?:[{HAN}]|[^\W{HAN}]+)\W*")


def shingles(text: str) -> set[str]:
    return shingled(naive_tokens(text))


def exact_drops(sets: Iterable[set[str]], threshold: float) -> Iterator[bool]:
    """Compare each set with every earlier one that stays and shares a shingle with it."""
    holders: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, one in enumerate(sets):
        shared = Counter(holder for shingle in one for holder in holders[shingle])
        dropped = any(count / (len(one) + size - count) >= threshold for (_, size), count in shared.items())
        if not dropped:
            for shingle in one:
                holders[shingle].append((number, len(one)))
        yield dropped


def _lsh_drops(sketches: Iterable[Any], index: Any, threshold: float) -> Iterator[bool]:
    """The same job as reducer's: a row goes if the index proposes a kept row whose estimate reaches the threshold."""
    kept: list[Any] = []
    for sketch in sketches:
        dropped = any(sketch.jaccard(kept[number]) >= threshold for number in index.query(sketch))
        if not dropped:
            index.insert(len(kept), sketch)
            kept.append(sketch)
        yield dropped


def datasketch_drops(sets: Iterable[set[str]], threshold: float) -> Iterator[bool]:
    from datasketch import MinHash, MinHashLSH

    sketches = MinHash.generator(([shingle.encode() for shingle in one] for one in sets), num_perm=PERMUTATIONS)
    return _lsh_drops(sketches, MinHashLSH(threshold, PERMUTATIONS), threshold)


def rensa_drops(sets: Iterable[set[str]], threshold: float) -> Iterator[bool]:
    from rensa import RMinHash, RMinHashLSH

    def sketch(one: set[str]) -> RMinHash:
        minhash = RMinHash(PERMUTATIONS, 42)
        minhash.update(list(one))
        return minhash

    # rensa leaves the bands to its caller. These are the fewest that propose nine pairs in ten at the threshold.
    bands = next(count for count in (8, 16, 32, 64, 128) if (1 - threshold ** (PERMUTATIONS / count)) ** count < 0.1)
    return _lsh_drops(map(sketch, sets), RMinHashLSH(threshold, PERMUTATIONS, bands), threshold)


PEERS: dict[str, Callable[[Iterable[set[str]], float], Iterator[bool]]] = {
    "datasketch": datasketch_drops,
    "rensa": rensa_drops,
}
TOOLS = ["reducer", *PEERS]


def reducer_drops(texts: list[str], threshold: float) -> np.ndarray:
    from reducer.cleaning.dedup import NearIndex  # Not at the top, where it would count in the peers' time.
    from reducer.runtime.spill import Scratch

    index = NearIndex(Scratch(tempfile.gettempdir()), threshold)
    index.add(pa.array(texts), np.arange(len(texts), dtype=np.uint64))
    found = index.matches()
    return np.isin(np.arange(len(texts)), found.read(0, len(found))["position"])


def drops_by_tool(texts: list[str], threshold: float) -> np.ndarray:
    """Whether each text is dropped, as (tool, text)."""
    sets = list(map(shingles, texts))
    return np.array([reducer_drops(texts, threshold), *(list(peer(sets, threshold)) for peer in PEERS.values())])


def edited(text: str, units: list[str], low: float, high: float, rng: random.Random) -> str | None:
    """Insert, delete and replace words until the similarity is from `low` to `high`; None if that is overshot."""
    original, copy, similarity = shingles(text), UNIT.findall(text), 1.0
    while similarity > high:
        for _ in range(max(int(len(copy) * (similarity - high) / 6), 1)):
            at = rng.randrange(len(copy) + 1)
            removed, added = rng.choice([(0, 1), (1, 0), (1, 1)])
            copy[at : at + removed] = rng.choices(units, k=added)
        similarity = jaccard(original, shingles("".join(copy)))
    return "".join(copy) if similarity >= low else None


def copies_dropped(
    texts: list[str], joined: int, low: float, high: float, threshold: float, pairs: int
) -> tuple[int, np.ndarray]:
    """How many edited copies were made, and the share that each tool drops. An original is `joined` texts."""
    rng = random.Random(0)
    units = [unit for text in texts for unit in UNIT.findall(text)]
    verdicts: list[np.ndarray] = []
    # A trial uses each text once, so that a copy resembles nothing but its own original.
    for _ in range(pairs):
        order = rng.sample(texts, len(texts))
        originals = ["\n".join(order[at : at + joined]) for at in range(0, len(order) - joined + 1, joined)]
        made = [(text, copy) for text in originals if (copy := edited(text, units, low, high, rng))]
        if made:
            column = [text for pair in made[: pairs - len(verdicts)] for text in pair]
            verdicts.extend(drops_by_tool(column, threshold)[:, 1::2].T)
        if len(verdicts) == pairs:
            break
    return len(verdicts), np.mean(verdicts, axis=0)


def unrelated(texts: list[str]) -> list[str]:
    return [text for text, dropped in zip(texts, exact_drops(map(shingles, texts), 0.15), strict=True) if not dropped]


def read_texts(folder: Path) -> dict[str, list[str]]:
    def lines(name: str) -> list[str]:
        with (folder / name).open(encoding="utf-8", newline="") as file:
            return list(file)

    return {
        "Banking77": [row["text"] for row in csv.DictReader(lines("banking77_train.csv"))],
        "GSM8K": [f"{row['question']}\n{row['answer']}" for row in map(json.loads, lines("gsm8k_test.jsonl"))],
        "MGSM": [line.partition("\t")[0] for line in lines("mgsm_zh.tsv")],
        "Gaokao": [row["question"] for row in map(json.loads, lines("agieval_gaokao_mathqa.jsonl"))],
    }


def edited_copies_table(sources: dict[str, list[str]], threshold: float, pairs: int) -> str:
    clauses = [clause for text in sources["MGSM"] for clause in re.findall("[^。？]+[。？]", text)]
    kinds = {
        "English, short": (sources["Banking77"], 1, pairs),
        "English, long": (sources["GSM8K"], 1, pairs),
        "English, very long": (sources["GSM8K"], 30, max(pairs // 10, 1)),
        "Chinese, short": (clauses, 1, pairs),
        "Chinese, long": (sources["MGSM"] + sources["Gaokao"], 5, pairs),
    }
    rows = []
    for kind, (texts, joined, wanted) in kinds.items():
        print(kind, file=sys.stderr)
        texts = unrelated(texts)
        tokens = joined * np.median([len(naive_tokens(text)) for text in texts])
        for distance, (low, high) in DISTANCES.items():
            if threshold + low < 1 and threshold + high > 0:
                made, shares = copies_dropped(texts, joined, threshold + low, threshold + high, threshold, wanted)
                rows.append([f"{kind} ({tokens:,.0f} tokens)", distance, f"{made:,}", *map("{:.2%}".format, shares)])
    return markdown(["Texts", "Similarity", "Copies", *TOOLS], rows)


def whole_files_table(sources: dict[str, list[str]], threshold: float) -> str:
    rows = []
    for name, texts in sources.items():
        truth = np.array(list(exact_drops(map(shingles, texts), threshold)))
        cells = (f"{sum(drops & truth)} + {sum(drops & ~truth)}" for drops in drops_by_tool(texts, threshold))
        rows.append([name, f"{len(texts):,}", str(truth.sum()), *cells])
    return markdown(["File", "Rows", "All pairs", *TOOLS], rows)


def templates_table(sources: dict[str, list[str]], threshold: float) -> str:
    """The prompts are words of GSM8K, which share nothing with Banking77."""
    texts, words = sources["Banking77"], " ".join(sources["GSM8K"]).split()
    long = [" ".join(words[start : start + 500]) for start in range(0, 1500, 500)]
    system = " ".join(words[2000:2083])
    task = "Below is a question that a customer put to a bank. Say which of the 77 intents it has.\n\n### Question:\n"
    wrappers: dict[str, Callable[[int, str], str]] = {
        "None": lambda _, text: text,
        "A system prompt of 83 words, as text": lambda _, text: f"{system}\n{text}",
        "Instructions before and after": lambda _, text: f"{task}{text}\n\n### Answer with the intent alone:",
        "A few-shot prefix of 500 words": lambda _, text: f"{long[0]}\n{text}",
        "Three such prefixes in turn": lambda row, text: f"{long[row % 3]}\n{text}",
        "A row number, then such a prefix": lambda row, text: f"Ticket {row}. {long[0]}\n{text}",
    }
    bare, rows = reducer_drops(texts, threshold), []
    for name, wrap in wrappers.items():
        drops = reducer_drops(list(map(wrap, range(len(texts)), texts, strict=True)), threshold)
        rows.append([name, str(drops.sum()), str(sum(drops & ~bare))])
    return markdown(["Template", "Dropped", "Of those, kept when bare"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--similarity", type=float, default=0.8)
    parser.add_argument("--pairs", type=int, default=3000, help="copies for each line of the table (default: 3000)")
    args = parser.parse_args()
    sources = read_texts(args.folder)
    print(f"### Share of edited copies dropped at --similarity {args.similarity}\n")
    print(edited_copies_table(sources, args.similarity, args.pairs))
    print("\n### Unedited files: rows dropped that comparing all pairs also drops + rows that it keeps\n")
    print(whole_files_table(sources, args.similarity))
    print("\n### Banking77's questions under templates\n")
    print(templates_table(sources, args.similarity))


if __name__ == "__main__":
    main()
