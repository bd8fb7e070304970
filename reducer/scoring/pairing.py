"""Two runs joined question by question, through a sort on disk. A pair has the run's weight, cluster and label."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reducer.errors import DataError, opt, some, truncate
from reducer.formats.batch import BLOCK, FILE
from reducer.runtime.sorting import joined, sorted_by
from reducer.runtime.spill import SpillArray
from reducer.sampling.draws import scrambled
from reducer.scoring.comparison import Difference
from reducer.scoring.means import ROW, means_of, summed
from reducer.scoring.result import Unpaired
from reducer.scoring.runs import LABELS, Run, regrouped

# Of the last three, the first number is the run's and the second the reference's.
_ENTRY = np.dtype(
    [
        *(("key", "u8"), ("unit", "u8"), ("group", "i8"), ("start", "i8"), ("length", "i8")),
        *(("rows", "f8", 2), ("weight", "f8", 2), ("total", "f8", 2)),
    ]
)
_NAMED_IDS = 20


class Paired(NamedTuple):
    difference: Difference
    wins: int
    losses: int
    ties: int


class Pairs:
    """Several rows of one question are averaged, unless their labels or their files tell them apart on both sides."""

    def __init__(self, run: Run, base: Run) -> None:
        self._run, self._base, self._scratch = run, base, run.dataset.scratch
        across_files = run.questions.repeat_across_files()
        self._by_file = across_files and len(run.dataset.sources) == len(base.dataset.sources)
        repeat = run.questions.repeat_in_a_file() or (across_files and not self._by_file)
        self._by_label = repeat and base.by not in (None, FILE, BLOCK)
        self._pairs = SpillArray(self._scratch, ROW)
        self._tally = np.zeros((5, len(run.labels) + 1))  # Wins, losses, ties, weight, and the weighted base results.
        self._averaged, self._lone_counts = 0, [0, 0]
        self._lone = [np.empty(0, _ENTRY)] * 2
        # The sort is stable, so that the run's entry comes first.
        for questions in summed(sorted_by("key", self._entries(), self._scratch), "key", ("rows", "weight", "total")):
            self._add(questions)
        self.only_in_run, self.only_in_base = (
            Unpaired(
                count,
                list(dict.fromkeys(map(side.id_text, lone["start"].tolist(), lone["length"].tolist(), strict=True))),
            )
            for side, count, lone in zip((run, base), self._lone_counts, self._lone, strict=True)
        )
        if not len(self._pairs):
            raise DataError(
                f"The two runs share no value of {truncate(run.questions.column or '')}: one has "
                f"{some(self.only_in_run.ids[:3])} and the other {some(self.only_in_base.ids[:3])}.",
                f"Name the question's id, or leave {opt('paired')} out for runs on different questions.",
            )

    def _entries(self) -> Iterator[np.ndarray]:
        for side, run in enumerate((self._run, self._base)):
            for rows, ids in run.identified():
                entries, (inputs, labels) = np.zeros(len(rows), _ENTRY), np.divmod(rows["group"], LABELS)
                apart = inputs * LABELS * self._by_file + labels * self._by_label
                entries["key"] = ids["hash"] ^ scrambled(apart, 0, "pair")
                entries["unit"], entries["group"] = rows["unit"], run.label_numbers(labels)
                entries["start"], entries["length"] = ids["start"], ids["length"]
                entries["rows"][:, side], entries["weight"][:, side] = 1, rows["weight"]
                entries["total"][:, side] = rows["weight"] * rows["value"]
                yield entries

    def _add(self, questions: np.ndarray) -> None:
        has = questions["rows"] > 0
        for side in (0, 1):
            lone = questions[~has[:, 1 - side]]
            self._lone_counts[side] += len(lone)
            lone = joined([self._lone[side], lone])
            self._lone[side] = lone[np.argsort(lone["start"])[:_NAMED_IDS]]
        both = questions[has.all(axis=1)]
        self._averaged += int((both["rows"] > 1).any(axis=1).sum())
        ours, theirs = (both["total"] / both["weight"]).T
        pairs, tied = np.zeros(len(both), ROW), np.isclose(ours, theirs, rtol=1e-12, atol=0)
        pairs["unit"], pairs["group"], pairs["weight"] = both["unit"], both["group"], both["weight"][:, 0]
        pairs["value"], pairs["items"] = np.where(tied, 0, ours - theirs), 1
        terms = pairs["value"] > 0, pairs["value"] < 0, tied, pairs["weight"], pairs["weight"] * theirs
        self._tally += [np.bincount(pairs["group"], term, self._tally.shape[1]) for term in terms]
        self._pairs.append(pairs)

    def overall(self) -> Paired:
        return self._paired(lambda labels: 0, self._tally.sum(axis=1, keepdims=True))[0]

    def groups(self) -> dict[int, Paired]:
        """By their labels' numbers."""
        return self._paired(lambda labels: labels, self._tally) if self._run.by else {}

    def _paired(self, group_of: Callable[[np.ndarray], Any], tally: np.ndarray) -> dict[int, Paired]:
        clusters = self._scratch if self._run.cluster or self._by_file or self._by_label else None
        of_wins = self._run.binary and self._base.binary
        means = means_of(lambda: regrouped(self._pairs.chunks(), group_of), tally.shape[1], clusters, of_wins)
        found = {}
        for number, (mean, (*counts, weight, base_total)) in enumerate(zip(means, tally.T.tolist(), strict=True)):
            if mean:
                variance = (mean.planning_variance or 0) * mean.rows
                difference = Difference(mean.mean, mean.interval, variance, mean.rows, base_total / weight, mean.rows)
                found[number] = Paired(difference, *map(int, counts))
        return found

    def notes(self) -> Iterator[str]:
        for side, lone in (("run", self.only_in_run), ("reference", self.only_in_base)):
            if lone.count:
                named = some(lone.ids[:5]) + f" ({lone.count:,} in all)" * (lone.count > len(lone.ids[:5]))
                yield f"Only the {side} has a result for {named}: left out of the comparison."
        if self._by_file:
            yield "The files share ids, so each is paired with the reference's file in the same place."
        if self._averaged:
            yield (
                f"{self._averaged:,} ids stand on several rows of a run, which are averaged. If those are different "
                "questions, pair on a column that tells them apart."
            )
