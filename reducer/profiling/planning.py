"""From a scan to a command, and to the rows that the command would keep."""

import glob
import math
import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from reducer.errors import DataError, ReducerError, with_flags
from reducer.formats.batch import FILE
from reducer.formats.registry import is_binary
from reducer.formats.writer import Target
from reducer.profiling import roles
from reducer.profiling.advice import ENOUGH_ROWS, Advice, Facts, advice_for, kept_rows
from reducer.profiling.capacity import Forecast
from reducer.profiling.columns import column_profile, counted_profile
from reducer.profiling.command import Command, budget_option, stream_options
from reducer.profiling.options import VERY_LARGE_BYTES, ProfileOptions
from reducer.profiling.result import BudgetForecast, ColumnProfile
from reducer.profiling.scan import Scan
from reducer.reading.dataset import Dataset, OnProgress
from reducer.retrieval.recognition import is_benchmark
from reducer.stats.summaries import MOST_CLASSES

_FLOAT32_BYTES = 4
_SMALL_BYTES = 32 << 20  # Up to here local files get a dry run of the command, even if the trials leave no doubt.
_FEW_FLOORS = 0.01  # What floors may add to a sample without changing the count of its rows.
_SKIM_SURPLUS, _MOST_SKIM = 4, 0.25
_BENCHMARK = "This is a retrieval benchmark, and beir keeps its queries, judgements and documents consistent."


class Planned(NamedTuple):
    columns: list[ColumnProfile]
    budget: BudgetForecast
    command: Command
    reasons: list[str]
    notes: list[str]
    rows_in: int
    needs_dry_run: bool

    def confirmed(self, inputs: Sequence[Any], on_progress: OnProgress | None) -> Planned:
        """With the rows counted by a dry run, if it needs one. A command that would stop gets a note."""
        if not self.needs_dry_run:
            return self
        from reducer.pipeline import stream

        # As the command gives them, since a folder's manifest holds them and counts in the budget.
        options: dict[str, Any] = {
            name.rstrip("_"): value is True or str(value) for name, value in self.command.options.items()
        }
        if glob.glob((output := self.command.output).rstrip("/") + "*"):  # An earlier sample would be in its way.
            output = f"{uuid.uuid4().hex[:8]}-{output}"
        try:
            run = stream(inputs, output, dry_run=True, on_progress=on_progress, **options)
        except ReducerError as error:
            return self._replace(notes=[*self.notes, f"The command would stop: {error.for_command()}"])
        return self._replace(
            budget=replace(_sized(self.budget, run.rows_out, self.rows_in), estimates=["rare_classes"])
        )


def _sized(budget: BudgetForecast, rows: int, rows_in: int) -> BudgetForecast:
    embedding_bytes = budget.embedding_dim and rows * budget.embedding_dim * _FLOAT32_BYTES
    return replace(budget, rows=rows, fraction=rows / rows_in, embedding_bytes=embedding_bytes)


class Planner:
    """After a skim, counts are scaled up to the whole input."""

    def __init__(self, scan: Scan, dataset: Dataset, inputs: list[Any], given: ProfileOptions) -> None:
        self._scan, self._dataset, self._inputs, self._given = scan, dataset, inputs, given
        self._scale = 1 / (given.skim or 1)
        self._rows_in, self._raw_bytes = round(scan.summary.rows * self._scale), scan.summary.raw_bytes * self._scale
        self._is_benchmark = not given.stratify and len(inputs) == 1 and is_benchmark(inputs[0])
        splits = {source.input.split for source in dataset.sources if source.input.folder}
        self._has_splits = len(splits - {None}) > 1
        self._notes: list[str] = []
        self._file_rows, self._file_bytes = Counter[str | None](), Counter[str | None]()
        for source, (rows, size) in zip(dataset.sources, scan.by_input.tolist(), strict=True):
            if rows:
                self._file_rows[source.input.label] += rows
                self._file_bytes[source.input.label] += size

    def planned(self) -> Planned:
        given, summary = self._given, self._scan.summary
        format, room = self._format_and_room()
        facts = self._facts(self._rows_in_room(room))
        advice = Advice([_BENCHMARK]) if self._is_benchmark else advice_for(facts, self._scan.stratify)
        options = stream_options(advice, summary.columns, given)
        target = Target(format, weight_column=options.get("weight_column"))
        if facts.rows_out < facts.rows_in and (advice.in_runs or (advice.floor and not is_binary(format))):
            room = self._forecast(target, advice.in_runs)
        rows, is_sure = self._rows_in_room(room), room.sure and not (advice.key or advice.window or self._has_splits)
        if advice.strata and self._lifted(advice.strata, advice.floor) > _FEW_FLOORS * rows:
            rows, is_sure = self._rows_with_floors(advice.strata, advice.floor, room, target), False
        reasons = ["Every row fits this budget; give a smaller one to sample."] * (rows == self._rows_in)
        reasons = advice.reasons if self._is_benchmark else reasons + advice.reasons
        if given.skim and not (advice.key or advice.window) and (skim := skim_for(rows / self._rows_in, given.skim)):
            options["skim"] = skim
            reasons.append(f"--skim {skim} reads at least {_SKIM_SURPLUS} times the rows that the budget holds.")
        if self._is_benchmark:
            command = Command.of("beir", self._inputs, "", budget_option(given))
        elif self._has_splits:
            options |= {"to": format} if "to" in given.given or format != self._scan.format else {}
            command = Command.of("stream", self._inputs, "/", options)
            reasons.append("The output is a folder, which keeps the input's splits apart.")
        else:
            command = Command.of("stream", self._inputs, f".{format}", options)
        budget = _sized(self._budget(format, facts, advice), rows, self._rows_in)
        is_open = not self._is_benchmark and room.raw_bytes < 1.5 * self._raw_bytes
        if not (needs_dry_run := is_open and self._affords_dry_run(is_sure)) and is_open and not is_sure:
            self._notes.append(
                "The rows that the budget holds are a rough estimate here. stream --dry-run counts them."
            )
        return Planned(list(facts.columns), budget, command, reasons, self._notes, self._rows_in, needs_dry_run)

    def _forecast(self, target: Target, in_runs: bool = False) -> Forecast:
        return self._scan.trials.forecast(target, self._given.budget, self._rows_in, self._raw_bytes, in_runs)

    def _rows_in_room(self, room: Forecast) -> int:
        return int(min(room.raw_bytes / self._raw_bytes, 1) * self._rows_in)

    def _format_and_room(self) -> tuple[str, Forecast]:
        scan, format = self._scan, self._given.to
        if "to" not in self._given.given:
            free_form = "" in scan.summary.names.crowded and scan.format in ("json", "jsonl")
            format = scan.format if self._has_splits or self._is_benchmark else "jsonl" if free_form else format
        try:
            return format, self._forecast(Target(format))
        except DataError as error:
            self._notes.append(f"The rows cannot be written as {format}: {with_flags(error.texts[0])}")
            format = "parquet" if format == "jsonl" else "jsonl"
            return format, self._forecast(Target(format))

    def _facts(self, rows_out: int) -> Facts:
        summary, files = self._scan.summary, self._file_rows
        for_each_read = rows_out / summary.rows
        columns = [column_profile(name, each, summary.rows, for_each_read) for name, each in summary.shown().items()]
        # Splits stay apart in any case, and need strata only if one would be left with few rows.
        ample = self._has_splits and min(files.values()) * for_each_read >= ENOUGH_ROWS
        are_tasks = not ample and roles.are_tasks(list(map(str, files)))
        if len(files) <= MOST_CLASSES and (self._scan.stratify == FILE or are_tasks):
            columns.append(counted_profile(FILE, files, for_each_read))
        return Facts(columns, summary.columns, self._rows_in, rows_out, self._scale, self._row_costs)

    def _row_costs(self, strata: ColumnProfile) -> np.ndarray:
        summary, sizes = self._scan.summary, dict[str | None, float](self._file_bytes)
        if strata.name != FILE:
            sizes = {each.label: each.raw_bytes for each in summary.columns[strata.name].classes() or ()}
            sizes[None] = summary.raw_bytes - sum(sizes.values())
        return np.array([sizes[share.label] / share.share for share in strata.classes]) / summary.raw_bytes

    def _lifted(self, strata: ColumnProfile, floor: int) -> float:
        """What floors add, in average rows."""
        added = [max(min(share.rows * self._scale, floor) - share.rows_in_budget, 0) for share in strata.classes]
        return float(np.maximum(self._row_costs(strata), 1) @ added)

    def _rows_with_floors(self, strata: ColumnProfile, floor: int, room: Forecast, target: Target) -> int:
        """Floors change the mix of long and short rows."""
        rows, fixed = np.array([share.rows for share in strata.classes]), self._scan.trials.fixed_share(target)
        costs, average_rows = (
            fixed + (1 - fixed) * self._row_costs(strata),
            room.raw_bytes / self._raw_bytes * self._rows_in,
        )
        return int(kept_rows(rows * self._scale, costs, floor, average_rows).sum())

    def _budget(self, format: str, facts: Facts, advice: Advice) -> BudgetForecast:
        rare = {
            column.name: [share.label for share in reversed(column.classes) if share.rows_in_budget < ENOUGH_ROWS]
            for column in facts.columns
            if not self._is_benchmark and (roles.is_label(column) or column is advice.strata)
        }
        return BudgetForecast(
            bytes=self._given.budget,
            format=format,
            rows=0,
            fraction=0,
            rare_classes={name: labels for name, labels in rare.items() if labels},
            stratify=advice.strata.name if advice.strata else None,
            min_per_stratum=advice.floor,
            key=advice.key,
            window=advice.window,
            time=advice.time,
            embedding_dim=self._given.embedding_dim,
            embedding_bytes=None,
            estimates=["rows", "fraction", "rare_classes", "embedding_bytes"],
        )

    def _affords_dry_run(self, is_sure: bool) -> bool:
        is_local = not self._given.skim and all(source.input.path for source in self._dataset.sources)
        return is_local and (self._dataset.total_bytes or 0) <= (_SMALL_BYTES if is_sure else VERY_LARGE_BYTES)


def skim_for(fraction: float, least: float) -> str | None:
    """A round share to skim for a sample of this fraction, unless it would save little."""
    if (share := max(_SKIM_SURPLUS * fraction, least)) > _MOST_SKIM:
        return None
    step = 10.0 ** math.floor(math.log10(100 * share))
    return f"{math.ceil(100 * share / step - 1e-9) * step:.10f}".rstrip("0").rstrip(".") + "%"
