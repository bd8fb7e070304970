"""The manifest: what a run read, kept and wrote. Stored manifests must open in every later release."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import msgspec

from reducer.cleaning.records import AgainstRecord, TemplateRecord
from reducer.errors import DataError, io_errors
from reducer.options import path_argument
from reducer.version import VERSION

MANIFEST_VERSION = 1


class InputRecord(msgspec.Struct, frozen=True):
    name: str
    size: int | None
    hash: str | None  # Of the bytes as stored. None under --head and for an Arrow stream.
    path: str | None = None  # From the manifest's folder, or a URL. None for a pipe or an Arrow stream.
    relative: str | None = None  # Below the folder that was named. Its Hive folders are columns.


class StratumRecord(msgspec.Struct, frozen=True):
    label: str
    values: list[str | None]  # One for each item of --stratify; empty for the rows of --keep-ids.
    rows_in: int  # After cleaning.
    rows_out: int
    weight: float | None
    tokens: int | None = None


class SkimRecord(msgspec.Struct, frozen=True):
    """What was read. The manifest's counts are of these blocks, and its weights stand for the whole input."""

    share: float
    blocks: int
    files: int  # That have one of them.
    bytes_read: int
    estimated_rows: int  # Of the whole input.


class FileRecord(msgspec.Struct, frozen=True):
    name: str  # From the output folder.
    rows: int
    bytes: int
    sha256: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    manifest_version: int = MANIFEST_VERSION
    method: str  # reservoir, key, every, window or head
    seed: int
    rows_in: int
    rows_out: int
    bytes_in: int | None
    bytes_out: int
    dropped: dict[str, int]  # Reason to count. With rows_out it sums to rows_in.
    bound_by: str | None  # The size option that decided the sample's length.
    budget_bytes: int | None
    loaded_bytes: int | None = None  # Measured only under --loaded-budget.
    tokens: int | None = None
    tokenizer: InputRecord | None = None
    sums: dict[str, float] = {}  # Of the columns of --max-sum.
    weight: float | None  # Rows after cleaning for each row kept.
    checked: str  # "all" records, or those "written" and each input's first and last.
    output: str
    output_path: str | None  # From the manifest's folder, or a URL.
    output_format: str
    output_sha256: str
    rows_hash: str | None = None  # Of which rows were chosen, whatever their encoding.
    files: list[FileRecord] = []  # Of an output that is a folder.
    rejects_sha256: str | None = None
    options: dict[str, Any]  # As given, with paths from the manifest's folder.
    inputs: list[InputRecord]
    skim: SkimRecord | None = None
    keep_ids: InputRecord | None = None
    only_ids: InputRecord | None = None
    against: list[AgainstRecord] = []
    templates: list[TemplateRecord] = []  # The hundred that most rows have.
    template_count: int = 0
    strata: list[StratumRecord] = []
    empty_strata: int = 0  # That have no row in the output, and so are not listed.
    band_edges: list[list[float]] = []  # For each item of --stratify, the upper ends of all bands but the last.
    json_columns: list[str] = []
    notes: list[str] = []
    versions: dict[str, str]
    fold: int | None = None
    folds: list[Manifest] = []  # In the manifest of a whole run with --folds, each fold's own.
    split: str | None = None
    rows_in_all_splits: int | None = None  # The rows kept, so that one split can be made again by itself.
    splits: list[Manifest] = []

    @property
    def parts(self) -> list[Manifest]:
        """Those of its folds or splits, or else itself."""
        return self.folds or self.splits or [self]

    def __repr__(self) -> str:
        """One line, however many inputs and strata there are."""
        strata = f", {len(self.strata):,} strata" if self.strata else ""
        return (
            f"<{type(self).__name__} of {self.output!r}: {self.rows_out:,} of {self.rows_in:,} rows, "
            f"{self.bytes_out:,} bytes, {self.method}, seed {self.seed}{strata}>"
        )

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=2) + b"\n"

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Manifest:
        with io_errors(), open(path_argument("path", path), "rb") as file:
            text = file.read()
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).manifest_version) > MANIFEST_VERSION:
                raise DataError(f"{os.fspath(path)} is a version {version} manifest, from a later reducer.", "Upgrade.")
            return msgspec.json.decode(text, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DataError(f"{os.fspath(path)} is not a manifest that reducer wrote ({error}).") from None


class _Versioned(msgspec.Struct):
    manifest_version: int


def joint_hash(hashes: Sequence[str]) -> str:
    """Of several files: the hash of their hashes in hexadecimal, one after another."""
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def with_size[AnyManifest: Manifest](manifest: AnyManifest, inside: bool = True) -> AnyManifest:
    """With its folder's size. If it lies `inside`, that counts the digits that state it."""
    size = sum(file.bytes for file in manifest.files)
    while (total := size + len(manifest.to_json()) * inside) != manifest.bytes_out:
        manifest = msgspec.structs.replace(manifest, bytes_out=total)
    return manifest


def storable(text: str) -> str:
    """A file's name need not be UTF-8, and JSON must be."""
    return text.encode(errors="backslashreplace").decode()


def relative_path(path: str, folder: str) -> str:
    """A path as a manifest in `folder` holds it, so that the two can move together."""
    where = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return storable(os.path.relpath(where, os.path.realpath(folder)))


def library_versions(compressed: bool) -> dict[str, str]:
    """The versions of what decides an output's bytes."""
    import sys

    import numpy
    import pyarrow
    import xxhash

    versions = {"reducer": VERSION, "python": sys.version.split()[0], "xxhash": xxhash.VERSION}
    versions |= {library.__name__: library.__version__ for library in (pyarrow, numpy, msgspec)}
    if compressed:
        from compression import zstd

        import isal

        versions |= {"isal": isal.__version__, "zstd": zstd.zstd_version}
    return versions
