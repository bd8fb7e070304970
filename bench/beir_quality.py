"""Does a benchmark a tenth of the size give the full one's nDCG@10?

    PEER_PYTHON -m bench.beir_quality FOLDER --reducer .venv/bin/reducer

The set asks GSM8K's questions for their worked answers and BFCL's requests for their functions, among distractors
from the other files. Every reduction is loaded with BEIR's own loader, searched by retrievers that this project did
not write, and scored by trec_eval. It is compared with the full set on the same queries.

FOLDER holds gsm8k_test.jsonl, bfcl_simple_python.json, banking77_train.csv, birdstrikes.csv,
agieval_gaokao_mathqa.jsonl and mgsm_zh.tsv. PEER_PYTHON has pyarrow, bm25s, pytrec-eval-terrier, tqdm, onnxruntime,
tokenizers<1, huggingface_hub and beir (--no-deps will do). Embedding takes minutes, and is kept in bench/data.
"""

import argparse
import csv
import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bench import DATA
from bench.beir_data import write_tables
from bench.harness import markdown

MODEL = "Xenova/all-MiniLM-L6-v2"  # The ONNX build of sentence-transformers/all-MiniLM-L6-v2.
DEPTH = 100

Texts = dict[str, str]
Run = dict[str, dict[str, float]]
Retriever = Callable[[Texts, Texts], Run]


def passages(folder: Path) -> Iterator[tuple[str | None, str]]:
    """Each document, and the question that it answers if there is one."""

    def records(name: str) -> Iterator[dict]:
        return map(json.loads, (folder / name).read_bytes().splitlines())

    def rows(name: str, delimiter: str = ",") -> list[list[str]]:
        with (folder / name).open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file, delimiter=delimiter))

    yield from ((each["question"], each["answer"]) for each in records("gsm8k_test.jsonl"))
    for each in records("bfcl_simple_python.json"):
        yield each["question"][0][0]["content"], "{name}: {description}".format(**each["function"][0])
    yield from ((None, row[0]) for row in rows("banking77_train.csv")[1:])
    yield from ((None, ", ".join(row)) for row in rows("birdstrikes.csv")[1:])
    yield from ((None, each["question"]) for each in records("agieval_gaokao_mathqa.jsonl"))
    yield from ((None, row[0]) for row in rows("mgsm_zh.tsv", "\t"))


def build(folder: Path, output: Path) -> None:
    pairs = list(passages(folder))
    queries = {f"q{at}": question for at, (question, _) in enumerate(pairs) if question}
    corpus = {f"d{at}": text for at, (_, text) in enumerate(pairs)}
    write_tables(output, corpus, queries, [(query, "d" + query[1:], 1) for query in queries])


def load(folder: Path) -> tuple[Texts, Texts, dict[str, dict[str, int]]]:
    from beir.datasets.data_loader import GenericDataLoader

    corpus, queries, qrels = GenericDataLoader(str(folder)).load("test")
    return {name: document["text"] for name, document in corpus.items()}, queries, qrels


def top(corpus: Texts, queries: Texts, rows: np.ndarray, scores: np.ndarray) -> Run:
    names = list(corpus)
    return {
        query: {names[row]: float(score) for row, score in zip(*hits, strict=True)}
        for query, *hits in zip(queries, rows, scores, strict=True)
    }


def lexical(corpus: Texts, queries: Texts) -> Run:
    """bm25s as it comes: its own tokeniser, English stop words, k1 = 1.5."""
    import bm25s

    index = bm25s.BM25()
    index.index(bm25s.tokenize(list(corpus.values()), show_progress=False), show_progress=False)
    tokens = bm25s.tokenize(list(queries.values()), return_ids=False, show_progress=False)
    return top(corpus, queries, *index.retrieve(tokens, k=DEPTH, show_progress=False))


def embedded(texts: list[str]) -> np.ndarray:
    """Mean-pooled and normalised, from at most 256 tokens, as sentence-transformers does it."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.no_padding()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), settings)
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    lengths, vectors = np.array(list(map(len, tokens))), np.zeros((len(texts), 384), np.float32)
    for length in np.unique(lengths):  # Texts of one length need no padding.
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, -(-len(alike) // 32)):
            ids = np.array([tokens[row] for row in rows])
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[rows] = model.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def dense_for(texts: list[str]) -> Retriever:
    cache = DATA / f"beir-embeddings-{len(texts)}-{sum(map(len, texts))}.npy"
    if not cache.exists():
        DATA.mkdir(exist_ok=True)
        np.save(cache, embedded(texts))
    vector_of = dict(zip(texts, np.load(cache), strict=True))

    def dense(corpus: Texts, queries: Texts) -> Run:
        documents, asked = (np.array([vector_of[text] for text in part.values()]) for part in (corpus, queries))
        scores = asked @ documents.T
        rows = np.argsort(-scores, axis=1)[:, :DEPTH]
        return top(corpus, queries, rows, np.take_along_axis(scores, rows, axis=1))

    return dense


def ndcg(run: Run, qrels: dict[str, dict[str, int]]) -> float:
    import pytrec_eval

    results = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate({query: run[query] for query in qrels})
    return 100 * sum(result["ndcg_cut_10"] for result in results.values()) / len(qrels)


def write_run(run: Run, path: Path) -> Path:
    ranked = ((query, enumerate(hits.items(), 1)) for query, hits in run.items())
    path.write_text(
        "".join(f"{query} Q0 {name} {rank} {score} peer\n" for query, hits in ranked for rank, (name, score) in hits)
    )
    return path


def compare(reducer: str, full: Path, query_count: int, seeds: int) -> None:
    corpus, queries, _ = load(full)
    retrievers = {"bm25s": lexical, "MiniLM": dense_for([*corpus.values(), *queries.values()])}
    full_runs = {name: retrieve(corpus, queries) for name, retrieve in retrievers.items()}
    runs = [word for name, run in full_runs.items() for word in ("--run", write_run(run, full.with_name(name)))]
    size = sum(path.stat().st_size for path in full.rglob("*.*"))
    some = ["--queries", query_count]
    methods = {
        "`reducer beir`, default options": [],
        f"`--queries {query_count}`": some,
        "and both retrievers' runs": [*some, *runs],
        "Relevant plus random (`--negatives 0`)": [*some, "--negatives", 0],
    }
    small, scores, fills = full.with_name("small"), defaultdict(list), []

    def reduce(*arguments: object) -> dict:
        call = [reducer, *map(str, arguments), "--force", "--json", "--quiet"]
        return json.loads(subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout)

    def score(method: str, documents: Texts, asked: Texts, qrels: dict) -> None:
        for name, retrieve in retrievers.items():
            scores[method, name].append((ndcg(retrieve(documents, asked), qrels), ndcg(full_runs[name], qrels)))

    for seed in range(seeds):
        for method, options in methods.items():
            manifest = reduce("beir", full, small, "--budget", size // 10, "--seed", seed, *options)
            documents, asked, qrels = load(small)
            assert all(name in documents for judged in qrels.values() for name in judged), "a judgement dangles"
            fills.append(sum(path.stat().st_size for path in small.rglob("*.*")) / (size // 10))
            scores[method, "queries"].append(len(asked))
            score(method, documents, asked, qrels)
        plain = small / "corpus.jsonl"
        reduce("stream", full / "corpus.jsonl", plain, "--budget", manifest["files"][0]["bytes"], "--seed", seed)
        scores["Plain sample of the corpus", "queries"].append(len(asked))
        score("Plain sample of the corpus", *load(small))
        shutil.rmtree(small)

    def row(method: str) -> Iterator[str]:
        yield from (method, f"{np.mean(scores[method, 'queries']):.0f}")
        for name in retrievers:
            reduced, whole = np.array(scores[method, name]).T
            yield from (f"{whole.mean():.1f}", f"{reduced.mean():.1f}", f"{(reduced - whole).mean():+.2f}")
            yield from (f"{max(reduced - whole, key=abs):+.2f}", f"{(abs(reduced - whole) <= 1).sum()}/{seeds}")

    print(f"\n{len(corpus):,} documents and {len(queries):,} queries, {size:,} bytes; {seeds} seeds.")
    print(f"Every folder loaded, with no dangling id, and was {min(fills):.1%} to {max(fills):.1%} full.\n")
    header = [word for name in retrievers for word in (f"{name}: full", "tenth", "gap", "worst", "within 1")]
    print(markdown(["Reduction", "Queries", *header], map(list, map(row, dict.fromkeys(key[0] for key in scores)))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reducer", default="reducer", help="the command, if it is not on the PATH")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        build(args.folder, Path(work, "full"))
        compare(args.reducer, Path(work, "full"), args.queries, args.seeds)


if __name__ == "__main__":
    main()
