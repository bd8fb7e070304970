"""The options of profile, verify and score."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from reducer import quantities as q
from reducer.options import DEFAULT_BUDGET, FORMATS, ReadOptions, option, switch


class Gap(NamedTuple):
    """A distance between two scores, as the caller wrote it."""

    amount: float
    in_points: bool

    def on(self, scale: float) -> float:
        """In the metric's units. No one means a quarter of the scale or more, so `1` on accuracy is one point."""
        return self.amount * scale / 100 if self.in_points or self.amount >= scale / 4 else self.amount


def _positive(value: Any, hint: str = "a number above zero") -> float:
    try:
        if 0 < (number := float(str(value))) < math.inf:
            return number
    except ValueError:
        pass
    raise ValueError(hint)


def _gap(value: Any) -> Gap:
    number, suffixes = re.subn(r"\s*(%|pts?|points?)$", "", str(value).strip())
    return Gap(_positive(number, "points, such as 1pt, or the metric's own units, such as 0.01"), bool(suffixes))


def _gap_option(help: str, points: int) -> Any:
    return option("Score", _gap, "GAP", f"{help} Default: {points}pt.", Gap(points, True))


@dataclass(frozen=True, eq=False, repr=False)
class ReportOptions(ReadOptions):
    html: str | None = option("Output", q.text, "FILE", "Write one self-contained page with charts.", path=True)
    markdown: str | None = option("Output", q.text, "FILE", "Write a block for a report; - is stdout.", path=True)
    force: bool = switch("Running", "Replace an existing report.")


@dataclass(frozen=True, eq=False, repr=False)
class ProfileOptions(ReportOptions):
    budget: int = option(
        "Size", q.size, "SIZE", f"The budget to plan for. Default: {DEFAULT_BUDGET}.", q.size(DEFAULT_BUDGET)
    )
    embedding_dim: int | None = option(
        "Size", q.count_from(1), "N", "Give the size of the sample's float32 embeddings."
    )
    stratify: str | None = option("Strata", q.text, "COL", "The class column to plan for. Default: the likeliest.")
    to: str = option("Formats", q.one_of(*FORMATS), "FMT", "The sample's format. Default: parquet.", "parquet")


@dataclass(frozen=True, eq=False, repr=False)
class VerifyOptions(ReportOptions):
    columns: tuple[str, ...] = option("Check", q.names, "COL[,COL]", "Compare only these. Default: all in both.", ())
    manifest: str | None = option(
        "Check",
        q.text,
        "PATH",
        "The sample's manifest, or none. Default: SAMPLE.manifest.json if it exists.",
        path=True,
    )
    key: str | None = option("Method", q.text, "COL", "Without a manifest: rows with one key were drawn together.")
    window: int | None = option("Method", q.microseconds, "SPAN", "Without a manifest: whole windows were drawn.")
    time: str | None = option("Method", q.text, "COL", "The column of --window.")
    weight: str | None = option("Method", q.text, "COL", "Without a manifest: the sample's column of weights.")


@dataclass(frozen=True, eq=False, repr=False)
class ScoreOptions(ReadOptions):
    metric: str | None = option("Score", q.text, "COL", "Each row's result: a number, or true and false. Required.")
    weight: str | None = option("Score", q.text, "COL", "Each row's weight, as stream's --weight-column writes it.")
    cluster: str | None = option("Score", q.text, "COL", "Rows with one value were drawn together, as by --key.")
    by: str | None = option("Score", q.text, "COL", "Also score each value of this column.")
    margin: Gap = _gap_option("Give the rows needed for this margin.", 1)  # noqa: RUF009
    scale: float | None = option(
        "Score", _positive, "MAX", "The metric's range; a point is 1% of it. Default: 1, 5, 10 or 100."
    )
    against: str | None = option("Score", q.text, "BASE", "Compare with the results of a reference run.", path=True)
    pass_within: Gap = _gap_option("The difference that passes.", 1)  # noqa: RUF009
    fail_beyond: Gap = _gap_option("The difference that fails.", 3)  # noqa: RUF009
