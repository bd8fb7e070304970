"""One column's profile, from its summary."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from reducer.profiling.ordering import direction, is_grouped, period_of
from reducer.profiling.result import Bin, ClassShare, ColumnProfile, Quantiles
from reducer.stats.columns import Class, ColumnSummary, MeasureSummary
from reducer.stats.histograms import bin_labels, round_edges, speller, time_text

_PERCENTS = (1, 5, 25, 50, 75, 95, 99)


def _shares(counts: Iterable[tuple[str | None, int]], rows: int, fraction: float) -> list[ClassShare]:
    found = [ClassShare(label, count, count / rows, round(count * fraction)) for label, count in counts if count]
    return sorted(found, key=lambda share: -share.rows)


def counted_profile(name: str, counts: Mapping[str | None, int], fraction: float) -> ColumnProfile:
    """Of a column that each file has one value of."""
    rows, nulls = sum(counts.values()), counts.get(None, 0)
    distinct = sum(label is not None for label in counts)
    return ColumnProfile(
        name=name,
        type="text",
        nulls=nulls,
        null_share=nulls / rows,
        distinct=distinct,
        duplicates=rows - nulls - distinct,
        classes=_shares(counts.items(), rows, fraction),
        common_values=[],
        distribution=None,
        order=None,
        period=None,
        estimates=[],
    )


def column_profile(name: str, column: ColumnSummary, rows: int, fraction: float) -> ColumnProfile:
    def shares(found: list[Class], nulls: int = 0) -> list[ClassShare]:
        return _shares([*((each.label, each.rows) for each in found), (None, nulls)], rows, fraction)

    nulls, classes = rows - column.present, column.classes() or []
    distinct, exact = column.distinct.estimate()
    has_values = column.distinct.seen == column.present
    measure_name, measure = next(
        ((key, found) for key in ("time", "number", "length") if (found := column.main(key))), ("", None)
    )
    order = _order(column, measure_name, measure, [each.rows for each in classes])
    common = [] if classes else shares(column.common())
    period = None if order else _period(column, measure_name, measure, bool(classes))
    return ColumnProfile(
        name=name,
        type=_type(column),
        nulls=nulls,
        null_share=nulls / rows,
        distinct=distinct if has_values else None,
        duplicates=column.present - distinct if has_values else None,
        classes=shares(classes, nulls) if classes else [],
        common_values=common,
        distribution=_quantiles(measure_name, measure, column) if measure else None,
        order=order,
        period=period,
        estimates=["distinct", "duplicates"] * (not exact)
        + ["common_values"] * bool(common)
        + ["period"] * bool(period),
    )


def _type(column: ColumnSummary) -> str:
    types = set(column.types)
    if types == {"text"} and (times := column.main("time")) and times.count == column.present:
        return "time"
    if len(types) <= 1:
        return types.pop() if types else "null"
    if types <= {"integer", "float"} or types <= {"vector", "list"}:
        return "float" if "float" in types else "list"
    return "text" if types <= {"text", "integer", "float", "boolean"} else "mixed"


def _order(
    column: ColumnSummary, measure_name: str, measure: MeasureSummary | None, class_rows: list[int]
) -> str | None:
    if measure and measure_name != "length":
        found = direction(measure.rises, measure.falls, measure.count)
    else:
        found = direction(column.rises, column.falls, column.present)
    if class_rows:  # A constant column with one odd row at its end is in order, and that says nothing.
        return (found or "grouped") if is_grouped(column.changes, np.array(class_rows)) else None
    if (
        not found
        and measure
        and measure_name == "length"
        and (by_length := direction(measure.rises, measure.falls, measure.count))
    ):
        return f"{by_length} by length"
    return found


def _period(column: ColumnSummary, measure_name: str, measure: MeasureSummary | None, has_classes: bool) -> int | None:
    series = [(measure.opening, False)] if measure and (measure_name != "length" or not has_classes) else []
    for values, are_classes in [(column.opening, True)] * has_classes + series:
        known = np.flatnonzero(~np.isnan(values))
        if len(known) and (period := period_of(values[: known[-1] + 1], are_classes)):
            return period
    return None


def _quantiles(name: str, measure: MeasureSummary, column: ColumnSummary) -> Quantiles:
    values = measure.sample.values()
    inner = np.quantile(values, np.array(_PERCENTS) / 100, method="inverted_cdf").tolist()
    points = dict(
        zip(
            ["min", *(f"p{percent}" for percent in _PERCENTS), "max"],
            [measure.least, *inner, measure.most],
            strict=True,
        )
    )
    mean = measure.total / measure.count
    if not math.isfinite(mean):
        mean = float((values / len(values)).sum())
    edges = round_edges(values, name)
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1) / len(values)
    labels = bin_labels(list(map(speller(name), edges.tolist())))
    sampled = len(values) < measure.count and measure.least < measure.most
    return Quantiles(
        measure="items" if set(column.types) == {"vector"} else name,
        mean=time_text(round(mean, -6)) if name == "time" else mean,
        quantiles={key: time_text(value) if name == "time" else value for key, value in points.items()},
        histogram=list(map(Bin, labels, counts.tolist(), strict=True)),
        estimates=[*list(points)[1:-1], "histogram"] * sampled,
    )
