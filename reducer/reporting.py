"""What a finished run says of itself: its manifest."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from reducer.budget.solver import Solution
from reducer.budget.tokens import TokenLimit
from reducer.cleaning.findings import cleaning_fields
from reducer.formats.registry import is_binary
from reducer.manifest import InputRecord, Manifest, SkimRecord, StratumRecord, joint_hash, library_versions, storable
from reducer.notes import notes_of
from reducer.plan import Plan
from reducer.reading.dataset import Dataset
from reducer.sampling.draws import scrambled
from reducer.sampling.strata import label_text
from reducer.sampling.tags import Chooser, PackedTags

Relative = Callable[[str | None], str | None]  # From a path to the form in which a manifest holds it.


class Report:
    """Of one sample, which may be in several files."""

    def __init__(self, plan: Plan, dataset: Dataset, solution: Solution) -> None:
        self._plan, self._dataset, self.solution = plan, dataset, solution
        self._meter, self._scan = solution.meter, solution.meter.scan
        self._weights = solution.meter.weights(solution.selection)

    @cached_property
    def _choosers(self) -> list[Chooser]:
        return self._scan.scheme.route.divide(self.solution.order, self.solution.selection)

    def manifest(self, output: str, relative: Relative, file: int | None = None, shown: str | None = None) -> Manifest:
        """Of the whole sample, or of one of its files."""
        plan, scan, solution = self._plan, self._scan, self.solution
        chosen = slice(None) if file is None else slice(file, file + 1)
        files, targets = solution.measured.files[chosen], [each.target for each in scan.scheme.route.files[chosen]]
        holds = solution.selection.holds if file is None else self._choosers[file]
        rows, rows_hash = self._counted(holds)
        rows_out, clean, ids = int(rows.sum()), int(scan.strata.rows.sum()), scan.scheme.cleaning.keep_ids
        typed = (each for each, target in zip(files, targets, strict=True) if is_binary(target.format))
        leaves = (leaf for each in typed for leaf in each.schema.leaves)
        json_columns = list(dict.fromkeys(name for name, kind in leaves if isinstance(kind, pa.JsonType)))
        costs = {
            limit.name: limit.by_stratum(solution.order, solution.selection.units, holds)
            for limit in self._meter.limits.costs
        }
        tokens, options = costs.pop("tokens", None), self._options(relative)
        listed = bool(plan.stratify or ids)
        notes = notes_of(plan, self._dataset, solution, self._weights, rows, json_columns)
        return Manifest(
            method=scan.scheme.method.name,
            seed=plan.seed,
            rows_in=scan.rows_read,
            rows_out=rows_out,
            bytes_in=None if scan.finished else self._dataset.total_bytes,
            bytes_out=int(sum(each.bytes for each in files)),
            dropped=dict(sorted(scan.dropped.items()))
            | ({"not_sampled": clean - rows_out} if clean > rows_out else {}),
            bound_by=(solution.bound_by or "").partition(" ")[0]
            or next((name for name in ("fraction", "every") if name in plan.given), None),
            budget_bytes=plan.budget,
            loaded_bytes=int(sum(each.loaded_bytes for each in files)) if plan.loaded_budget else None,
            tokens=None if tokens is None else int(tokens.sum()),
            tokenizer=self._tokenizer(relative),
            sums={name.partition(" ")[2]: float(amounts.sum()) for name, amounts in costs.items()},
            weight=clean / rows_out / (plan.skim or 1) if rows_out and not plan.head else None,
            checked="all" if plan.on_error == "skip" or solution.rows.sum() == scan.rows_read else "written",
            output=storable(shown or output),
            output_path=relative(output),
            output_format=targets[0].format,
            output_sha256=files[0].sha256 if len(files) == 1 else joint_hash([each.sha256 for each in files]),
            rows_hash=rows_hash,
            rows_in_all_splits=int(solution.rows.sum()) if plan.splits else None,
            options=options,
            inputs=self._inputs(relative),
            skim=self._skim(),
            keep_ids=InputRecord(options["keep_ids"], ids.size, ids.hash, relative(plan.keep_ids)) if ids else None,
            strata=self._strata(rows, tokens) if listed else [],
            empty_strata=int(np.count_nonzero(rows == 0)) if listed else 0,
            band_edges=[list(edges) for edges in scan.scheme.stratifier.edges] if plan.reads_twice else [],
            json_columns=json_columns,
            **cleaning_fields(scan.scheme.cleaning, scan.counts, relative),
            notes=list(dict.fromkeys(map(storable, notes))),
            versions=library_versions(any(target.compression for target in targets)),
        )

    def _counted(self, holds: Chooser) -> tuple[np.ndarray, str]:
        """The rows of each stratum, and a hash of their places that does not depend on their order."""
        count = len(self._scan.strata)

        def counted(tags: PackedTags) -> tuple[np.ndarray | int, int]:
            chosen = holds(tags)
            counts = np.count_nonzero(chosen) if count == 1 else np.bincount(tags["stratum"][chosen], minlength=count)
            return counts, int(np.dot(scrambled(tags["place"], 0, "rows"), chosen))

        rows, total = np.zeros(count, np.int64), 0
        for counts, part in self._meter.reservoir.spool.map(counted):
            rows, total = rows + counts, total + part
        return rows, f"{total % 2**64:016x}"

    def _options(self, relative: Relative) -> dict[str, Any]:
        def stored(name: str, value: Any) -> Any:
            if not self._plan.declared()[name].is_path(value):
                return value
            return (
                [stored(name, each) for each in value] if isinstance(value, list | tuple) else relative(value) or value
            )

        recorded = {name.rstrip("_"): stored(name, value) for name, value in self._plan.recorded.items()}
        return recorded | {"seed": self._plan.seed}

    def _inputs(self, relative: Relative) -> list[InputRecord]:
        return [
            InputRecord(
                storable(source.input.name),
                source.input.size if source.hash or source.input.portable else None,
                None if self._plan.head else source.hash,
                relative(source.input.name) if source.input.portable else None,
                storable(source.input.relative) if source.input.portable else None,
            )
            for source in self._dataset.sources
        ]

    def _skim(self) -> SkimRecord | None:
        if (skim := self._dataset.skim) is None:
            return None
        rows = round(self._scan.rows_read / skim.share)
        return SkimRecord(skim.share, skim.block_count, skim.file_count, self._scan.stored_bytes, rows)

    def _tokenizer(self, relative: Relative) -> InputRecord | None:
        for limit in self._meter.limits:
            if isinstance(limit, TokenLimit):
                found = limit.tokenizer
                return InputRecord(
                    storable(found.name), found.size, found.hash, relative(found.name) if found.local else None
                )
        return None

    def _strata(self, rows: np.ndarray, tokens: np.ndarray | None) -> list[StratumRecord]:
        """Only those with a row in the output: another's value would tell of a row that was not kept."""
        strata = self._scan.strata
        records = (
            StratumRecord(
                label_text(label),
                list(label),
                int(strata.rows[at]),
                int(rows[at]),
                float(self._weights[at]),
                None if tokens is None else int(tokens[at]),
            )
            for label, at in strata.ids.items()
            if rows[at]
        )
        return sorted(records, key=_largest_first)


def _largest_first(record: StratumRecord) -> tuple[int, str, str]:
    return -record.rows_in, record.label, repr(record.values)


def manifest_of_parts(parts: Sequence[Manifest], output: str, output_path: str | None) -> Manifest:
    """The whole run's, from those of its folds or splits."""
    first, rows_out = parts[0], sum(part.rows_out for part in parts)
    dropped = dict(first.dropped)
    dropped["not_sampled"] = dropped.get("not_sampled", 0) + first.rows_out - rows_out
    strata: dict[tuple[str | None, ...], StratumRecord] = {}
    for record in (record for part in parts for record in part.strata):
        if earlier := strata.get(tuple(record.values)):
            rows = earlier.rows_out + record.rows_out
            weight = record.weight if first.split else record.weight and record.weight * record.rows_out / rows
            tokens = None if record.tokens is None else record.tokens + (earlier.tokens or 0)
            record = replace(record, rows_out=rows, weight=weight, tokens=tokens)
        strata[tuple(record.values)] = record
    weighed = next((part for part in parts if part.weight), None)
    return replace(
        first,
        rows_out=rows_out,
        bytes_out=sum(part.bytes_out for part in parts),
        loaded_bytes=None if first.loaded_bytes is None else sum(part.loaded_bytes or 0 for part in parts),
        tokens=None if first.tokens is None else sum(part.tokens or 0 for part in parts),
        sums={name: sum(part.sums[name] for part in parts) for name in first.sums},
        dropped={reason: count for reason, count in dropped.items() if count},
        weight=weighed.weight * weighed.rows_out / rows_out if weighed and weighed.weight else None,
        output=output,
        output_path=output_path,
        output_sha256=joint_hash([part.output_sha256 for part in parts]),
        rows_hash=first.rows_hash and f"{sum(int(part.rows_hash or '0', 16) for part in parts) % 2**64:016x}",
        strata=sorted(strata.values(), key=_largest_first),
        empty_strata=len(first.strata) + first.empty_strata - len(strata),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        fold=None,
        folds=list(parts) if first.fold else [],
        split=None,
        splits=list(parts) if first.split else [],
    )
