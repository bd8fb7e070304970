"""How often the 95% interval of `reducer.score` holds the true mean, under designs with weights and clusters.

python -m bench.score_coverage --runs 2000
"""

import argparse
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import reducer

Columns = dict[str, np.ndarray]


class Design(NamedTuple):
    truth: float
    draw: Callable[[np.random.Generator], Columns]


def _uniform(chance: float, rows: int) -> Design:
    return Design(chance, lambda random: {"value": random.random(rows) < chance})


def _skewed(random: np.random.Generator) -> Columns:
    return {"value": random.lognormal(0, 0.8, 500)}


_SHARES, _ACCURACIES = np.array([0.70, 0.22, 0.06, 0.015, 0.005]), np.array([0.85, 0.75, 0.6, 0.4, 0.2])


def _floors(random: np.random.Generator) -> Columns:
    rows = np.array([530, 170, 100, 100, 100])
    return {"value": random.random(rows.sum()) < _ACCURACIES.repeat(rows), "weight": (_SHARES / rows).repeat(rows)}


def _uneven_weights(random: np.random.Generator) -> Columns:
    """Heavy rows score higher: weighting by exp(z) moves the mean of z from 0 to 1."""
    z = random.normal(size=1000)
    return {"value": 0.2 * z + random.normal(size=1000), "weight": np.exp(z)}


def _clusters(count: int, sizes: Callable[[np.random.Generator, int], np.ndarray], weighted: bool = False) -> Design:
    def draw(random: np.random.Generator) -> Columns:
        cluster = np.arange(count).repeat(sizes(random, count))
        columns = {"value": random.random(len(cluster)) < random.beta(2.8, 1.2, count)[cluster], "cluster": cluster}
        return columns | ({"weight": random.choice([1.0, 3.0, 10.0], count)[cluster]} if weighted else {})

    return Design(0.7, draw)


def _graded_clusters(random: np.random.Generator) -> Columns:
    cluster = np.arange(20).repeat(random.integers(5, 30, 20))
    return {"value": random.normal(size=20)[cluster] + random.normal(size=len(cluster)), "cluster": cluster}


DESIGNS = {
    "500 rows, accuracy 80%": _uniform(0.8, 500),
    "300 rows, accuracy 97%": _uniform(0.97, 300),
    "500 rows, log-normal metric": Design(float(np.exp(0.32)), _skewed),
    "1,000 rows in 5 strata with floors": Design(float(_SHARES @ _ACCURACIES), _floors),
    "1,000 rows, log-normal weights": Design(0.2, _uneven_weights),
    "100 clusters of 10": _clusters(100, lambda random, count: np.full(count, 10)),
    "60 clusters of log-normal size": _clusters(60, lambda random, n: np.ceil(random.lognormal(2, 1, n)).astype(int)),
    "20 clusters, normal metric": Design(0.0, _graded_clusters),
    "100 clusters with weights": _clusters(100, lambda random, count: random.integers(1, 20, count), weighted=True),
}


def coverage(design: Design, runs: int, use: tuple[str, ...] = ("weight", "cluster")) -> float:
    """The share of `runs` whose interval holds the truth, with only the columns in `use` passed to score."""
    covered = 0
    for seed in range(runs):
        columns = design.draw(np.random.default_rng(seed))
        named = {name: name for name in use if name in columns}
        interval = reducer.score(pa.table(columns), metric="value", threads=1, **named).interval
        covered += interval is not None and interval[0] <= design.truth <= interval[1]
    return covered / runs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=2000)
    runs = parser.parse_args().runs
    print("| Design | Covered |\n|---|---|")
    rates = []
    for name, design in DESIGNS.items():
        rates.append(coverage(design, runs))
        print(f"| {name} | {rates[-1]:.1%} |", flush=True)
    return 0 if all(0.93 <= rate <= 0.97 for rate in rates) else 1


if __name__ == "__main__":
    sys.exit(main())
