"""reducer score"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from reducer.cli.declare import Argument, Json, Quiet, with_options
from reducer.cli.report import fact_lines, failing_if, print_json, table_lines
from reducer.cli.terminal import progress_bar, say
from reducer.reports.document import Table
from reducer.scoring.options import ScoreOptions

if TYPE_CHECKING:
    from reducer.scoring.result import Score

Results = Annotated[list[str], Argument(metavar="RESULTS...", help="One row a result. Several files are folds.")]


@with_options(ScoreOptions)
def command(results: Results, json: Json = False, quiet: Quiet = False, **options: Any) -> None:
    """Give a metric's weighted mean, its 95% interval and the rows needed.

    With --against, the verdict is pass, inconclusive, or fail with status 3. A GAP is in points (1pt) or in the
    metric's units (0.01). Holds one batch; 40 bytes a row go to disk, or about 200 with --paired.

    \b
    reducer score results.jsonl --metric correct --weight weight --by category
    reducer score fold-*.csv --metric f1 --against random-5000.csv
    reducer score new.jsonl --metric acc --against old.jsonl --paired doc_id
    """
    from reducer.scoring.score import score

    with progress_bar(quiet) as on_progress:
        result = score(results, on_progress=on_progress, **options)
    with failing_if(result.verdict == "fail"):
        if not quiet:
            say(*_summary(result))
        elif result.against and result.verdict != "pass":
            say(f"{result.against.verdict.upper()}  {result.against.reason}")
        if json:
            print_json(result)


def _summary(result: Score) -> Iterator[str]:
    decimals = min(max(2 - math.floor(math.log10(result.point)), 0), 12)  # A hundredth of a point.

    def number(value: float | None, sign: str = "") -> str:
        return "-" if value is None else f"{value:{sign},.{decimals}f}"

    def span(interval: tuple[float, float] | None, sign: str = "") -> str:
        return "-" if interval is None else " to ".join(number(end, sign) for end in interval)

    def points(gap: float) -> str:
        count = f"{gap / result.point:.3g}"
        return f"{count} point{'s' * (count != '1')}"

    for title, estimates in (("fold", result.folds), ("group", result.groups)):
        header = [title, "mean", "95% interval", "rows", "effective"]
        rows = [
            [each.label, number(each.mean), span(each.interval), f"{each.rows:,}", f"{each.effective_rows:,.0f}"]
            for each in estimates
        ]
        if any(each.against for each in estimates):
            header += ["difference", "its interval"]
            for row, own in zip(rows, (each.against for each in estimates), strict=True):
                row += [number(own.difference, "+"), span(own.interval, "+")] if own else ["-", "-"]
        if rows:
            yield from (*table_lines(Table(f"By {title}", tuple(header), list(map(tuple, rows)))), "")
    clusters = f" in {result.clusters:,} clusters" if result.clusters else ""
    clusters += f" with {result.items:,} results" if result.items else ""
    facts = [("Mean", f"{number(result.mean)} of {result.metric}")]
    if result.margin is not None:
        facts.append(("Interval", f"{span(result.interval)} at 95%, a margin of {points(result.margin)}"))
    if result.folds:
        means = [fold.mean for fold in result.folds]
        extremes = span((min(means), max(means)))
        facts.append(
            (
                "Spread",
                f"standard deviation {number(result.spread)} over {len(means):,} folds, {extremes}",
            )
        )
    facts.append(("Rows", f"{result.rows:,}{clusters}, an effective sample size of {result.effective_rows:,.0f}"))
    if result.rows_needed:
        facts.append(
            (
                "Needed",
                f"{result.rows_needed:,} rows for a margin of {points(result.target_margin)}",
            )
        )
    if against := result.against:
        facts += [
            ("Reference", f"{number(against.base_mean)} on {against.base_rows:,} rows"),
            ("Difference", f"{number(against.difference, '+')}, with the interval {span(against.interval, '+')}"),
        ]
        if against.pairs:
            facts.append(
                ("Pairs", f"{against.pairs:,}: won {against.wins:,}, lost {against.losses:,}, tied {against.ties:,}")
            )
        if against.rows_for_margin:
            facts.append(
                (
                    "Pairs needed",
                    f"{against.rows_for_margin:,} for a margin of {points(result.target_margin)} on the difference",
                )
            )
        facts.append(
            ("Limits", f"pass within {points(against.pass_within)}, fail beyond {points(against.fail_beyond)}")
        )
    yield from fact_lines(facts)
    yield from (f"Note: {note}" for note in result.notes)
    if against:
        more = f"; about {against.rows_needed:,} rows in each run would" if against.rows_needed else ""
        yield from ("", f"{against.verdict.upper()}  {against.reason}{more}")
