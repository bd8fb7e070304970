"""What the ids in a set of results show: questions that repeat, or that another run has too. Holds 2 kB a sketch."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np

from reducer.formats.batch import Origin

FILTER = "filter"  # lm-evaluation-harness logs each question once for each value of this column.
_ID_NAMES = (
    *("doc_id", "question_id", "task_id", "instance_id", "prompt_id", "sample_id", "example_id", "query_id", "qid"),
    *("id", "_id", "key", "question", "prompt"),
)
_SKETCH_SIZE = 256
_MOST_FILTERS = 20  # A column with more values is something else of that name.
_SAME_SHARE = 0.8

Sketches = dict[str | None, np.ndarray]  # By filter.


def id_column(origin: Origin) -> str | None:
    """The column that most likely tells the questions apart."""
    names = {name.casefold(): name for name in origin.paths}
    return next((names[name] for name in _ID_NAMES if name in names), None)


def sketch_of(hashes: Iterable[np.ndarray]) -> np.ndarray:
    """The smallest hashes, with their repeats. Sets that share ids have the same ones among their smallest."""
    return np.sort(np.concatenate([np.empty(0, np.uint64), *hashes]))[:_SKETCH_SIZE].copy()


def sketches_of(hashes: np.ndarray, filters: list[str | None], codes: np.ndarray) -> Sketches:
    if len(filters) > _MOST_FILTERS:
        return {None: sketch_of([hashes])}
    return {name: sketch_of([hashes[codes == code]]) for code, name in enumerate(filters)}


class Questions:
    def __init__(self, column: str | None) -> None:
        self.column = column
        self._by_input: defaultdict[int, Sketches] = defaultdict(dict)

    def add(self, input: int, sketches: Mapping[str | None, np.ndarray]) -> None:
        known = self._by_input[input]
        for name, sketch in sketches.items():
            name = name if name in known or len(known) < _MOST_FILTERS else None
            known[name] = sketch_of([known.get(name, sketch[:0]), sketch])

    def filters(self) -> list[str]:
        """Of the first input that has one question under several."""
        for sketches in self._by_input.values():
            named = {name: sketch for name, sketch in sketches.items() if name is not None}
            if any(len(np.intersect1d(*two)) for two in combinations(named.values(), 2)):
                return sorted(named)
        return []

    def repeat_in_a_file(self) -> bool:
        return any(_repeats(sketch_of(sketches.values())) for sketches in self._by_input.values())

    def repeat_across_files(self) -> bool:
        return _repeats(sketch_of(np.unique(sketch_of(each.values())) for each in self._by_input.values()))

    def are_those_of(self, other: Questions) -> bool:
        """Whether nearly all questions of either are in both."""
        ours, theirs = self._distinct(), other._distinct()
        if min(len(ours), len(theirs)) < 2:
            return False
        either = np.union1d(ours, theirs)
        either = either[either <= min(ours[-1], theirs[-1])]
        return bool(len(np.intersect1d(ours, theirs)) >= _SAME_SHARE * max(len(either), len(ours), len(theirs)))

    def _distinct(self) -> np.ndarray:
        return np.unique(sketch_of(sketch for sketches in self._by_input.values() for sketch in sketches.values()))


def _repeats(sketch: np.ndarray) -> bool:
    return bool((sketch[1:] == sketch[:-1]).any())
