"""A manifest that is being replayed: where its files are, and whether a new sample has its rows."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import to_builtins

from reducer.errors import DataError, SizeError, UsageError, opt
from reducer.manifest import Manifest
from reducer.options import Options
from reducer.replay.changes import version_changes
from reducer.replay.outcome import ReplayError, Run, run_of
from reducer.replay.paths import resolved, with_resolved_paths
from reducer.storage.inputs import Input
from reducer.storage.listing import Recorded, expand
from reducer.storage.names import format_and_compression
from reducer.version import VERSION

_REWRITING = {"weight_column", "source_column", "columns", "drop", "field", "encoding"}


class Record:
    """`reasons` says, once the rows are confirmed, what has changed since."""

    def __init__(self, path: str, manifest: Manifest) -> None:
        self.path, self.manifest, self.folder = path, manifest, os.path.dirname(path)
        self.inside = manifest.output_path == "."  # Whether it lies in the folder that it describes.
        self.reasons: list[str] = []
        self.same_bytes = True

    def options(self, kind: type[Options]) -> dict[str, Any]:
        return with_resolved_paths(self.manifest.options, kind, self.folder)

    def inputs(self, moved: Sequence[str], own_outputs: Sequence[str]) -> list[Input]:
        """Each with the place among the others that it had. `moved` names them, if they are elsewhere now."""
        if not moved:
            return self._recorded_inputs()
        found = expand(moved, own_outputs)
        for input, record in zip(found, self.manifest.inputs, strict=False):
            input.relative = record.relative or input.name.rpartition("/")[2]
        return found

    def _recorded_inputs(self) -> list[Input]:
        records = self.manifest.inputs
        if piped := next((record for record in records if record.path is None), None):
            raise UsageError(
                f"{self.path} was made from {piped.name}, which has no path.",
                f"Give the same data with {opt('input')}.",
            )
        try:
            return expand([Recorded(resolved(record.path or "", self.folder), record.relative) for record in records])
        except DataError as error:
            raise DataError(
                f"An input of {self.path}: {error.texts[0]}", f"If it has moved, name it with {opt('input')}."
            ) from None

    def check_unchanged(self, changes: Sequence[str]) -> None:
        if changes:
            raise ReplayError(
                f"{self.path} cannot be replayed: {'; '.join(changes[:5])}.", "Restore the data, or draw a new sample."
            )

    def failure(self, cause: str) -> ReplayError:
        release = self.manifest.versions.get("reducer", VERSION)
        remedy = "Install the recorded versions" if release == VERSION else f"Replay it with reducer {release}"
        return ReplayError(
            f"{self.path}, made by reducer {release}, cannot be replayed: {cause.rstrip('.')}.",
            f"{remedy}, or draw a new sample.",
        )

    @contextmanager
    def failing(self) -> Iterator[None]:
        """The inputs are unchanged, so data or a size that is refused now was not when the sample was made."""
        try:
            yield
        except (DataError, SizeError) as error:
            raise self.failure(error.texts[0]) from error

    def confirm(self, recorded: Manifest, made: Manifest) -> None:
        """That `made` has the rows of `recorded`, which is the manifest or one of its parts."""
        self.check_unchanged(list(_changes_seen(recorded, made)))
        self.reasons = version_changes(recorded.versions, made.versions)
        if _hashes(made) == _hashes(recorded):
            return
        self.same_bytes = False
        if difference := next(_differences(recorded, made), None):
            raise self.failure(difference)
        if (unhashed := [record.name for record in recorded.inputs if not record.hash]) and not recorded.skim:
            if not self.reasons or _is_copied(recorded):
                self.check_unchanged([f"{unhashed[0]}, which has no recorded hash, gives other bytes"])
            self.reasons.append(f"{unhashed[0]} has no recorded hash, so only its size shows that it is the same")
        if not recorded.rows_hash and (not self.reasons or _is_copied(recorded)):
            raise self.failure("as many rows are chosen, but not the same ones")
        self.reasons = self.reasons or [
            "no recorded version has changed, so reducer's encoder has, or the manifest was edited"
        ]

    def outcome(self, manifest: Manifest) -> Run:
        return run_of(manifest, "replayed", self.reasons, self.same_bytes)

    def text_for(self, made: Manifest) -> bytes:
        """The manifest for a folder that was made again: as it stands, but for what says the files' bytes."""
        with open(self.path, "rb") as file:
            text = file.read()
        if not self.same_bytes:
            stored = json.loads(text)
            stored |= {name: to_builtins(getattr(made, name)) for name in ("files", "output_sha256")}
            stored["versions"] = made.versions | {"reducer": stored["versions"]["reducer"]}  # Which chose the rows.
            while stored["bytes_out"] != (size := _files_bytes(made) + self.inside * len(text := _encoded(stored))):
                stored["bytes_out"] = size
        if _files_bytes(made) + self.inside * len(text) > (made.budget_bytes or float("inf")):
            raise self.failure("its files no longer fit the budget")
        return text


def _encoded(stored: dict[str, Any]) -> bytes:
    return json.dumps(stored, indent=2, ensure_ascii=False).encode() + b"\n"


def _files_bytes(manifest: Manifest) -> int:
    return sum(file.bytes for file in manifest.files)


def _hashes(manifest: Manifest) -> list[tuple[str, str]] | str:
    return [(file.name, file.sha256) for file in manifest.files] or manifest.output_sha256


def _changes_seen(recorded: Manifest, made: Manifest) -> Iterator[str]:
    """Those that only the run can show: in a pipe, and in a tokenizer."""
    pairs = [(before, now) for before, now in zip(recorded.inputs, made.inputs, strict=False) if now.path is None]
    pairs += [(recorded.tokenizer, made.tokenizer)] if recorded.tokenizer and made.tokenizer else []
    for before, now in pairs:
        if before.hash and now.hash and before.hash != now.hash and before.hash.startswith(now.hash.partition(":")[0]):
            yield f"{now.name} is not the one that was recorded"


def _differences(recorded: Manifest, made: Manifest) -> Iterator[str]:
    """In which rows were chosen. Without a hash of them, every count must agree."""
    counts = {"rows are kept": (recorded.rows_out, made.rows_out)}
    if recorded.method != "head":  # It stops reading where a block ends.
        counts["rows are read"] = recorded.rows_in, made.rows_in
        for reason in sorted({*recorded.dropped, *made.dropped} - {"not_sampled"}):
            counts[f"rows are dropped as {reason}"] = recorded.dropped.get(reason, 0), made.dropped.get(reason, 0)
    rows_now = {file.name: file.rows for file in made.files}
    counts |= {f"rows are in {file.name}": (file.rows, rows_now.get(file.name, 0)) for file in recorded.files}
    yield from (f"{now:,} {what}, and {before:,} were" for what, (before, now) in counts.items() if before != now)
    strata = [sorted((each.rows_in, each.rows_out) for each in of.strata if each.rows_out) for of in (recorded, made)]
    if strata[0] != strata[1]:
        yield "its strata have other rows"
    if recorded.rows_hash and recorded.rows_hash != made.rows_hash:
        yield "as many rows are chosen, but not the same ones"


def _is_copied(manifest: Manifest) -> bool:
    """Whether the output is just the input's lines, so that no library or encoder can change its bytes."""
    names = [manifest.output, *(record.name for record in manifest.inputs)]
    plain = format_and_compression(manifest.output)[1] is None and not _REWRITING & manifest.options.keys()
    return plain and all(format_and_compression(name)[0] == "jsonl" for name in names)
