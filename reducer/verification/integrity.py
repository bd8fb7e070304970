"""Whether a sample's files are those that its manifest describes."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from reducer.manifest import Manifest, library_versions
from reducer.reporting import joint_hash
from reducer.storage.inputs import Input
from reducer.storage.staging import mixed_set
from reducer.storage.streams import sha256_of


class Integrity(NamedTuple):
    sha256: str | None
    matches: bool | None  # None without a manifest.
    failures: list[str]
    notes: list[str]


def hash_of_one(inputs: Sequence[Input]) -> str | None:
    first = inputs[0]
    return sha256_of(first.open()) if len(inputs) == 1 and first.replayable and first.size is not None else None


def of_file(input: Input, sha256: str | None, manifest: Manifest | None) -> Integrity:
    failures = list(filter(None, [input.path and mixed_set(input.name)]))
    if manifest is None or manifest.output_sha256 == sha256:
        return Integrity(sha256, True if manifest else None, failures, [])
    changed = f"{input.name} has changed since it was written: its SHA-256 is not the manifest's"
    return Integrity(sha256, False, [*failures, changed], _other_libraries(manifest))


def of_folder(folder: str, data: Sequence[Input], manifest: Manifest) -> Integrity:
    failures, hashes = list(filter(None, [mixed_set(folder.rstrip("/"))])), []
    listed = {os.path.realpath(os.path.join(folder, file.name)): file for file in manifest.files}
    for path, file in listed.items():
        if not os.path.isfile(path):
            failures.append(f"{file.name} is in the manifest, and is missing from {folder}")
            continue
        hashes.append(sha256_of(open(path, "rb")))  # noqa: SIM115
        if hashes[-1] != file.sha256:
            failures.append(f"{file.name} has changed since it was written: its SHA-256 is not the manifest's")
    added = (input.name for input in data if input.path and os.path.realpath(input.path) not in listed)
    failures += [f"{name} has been added: the manifest does not list it" for name in added]
    if failures:
        return Integrity(joint_hash(hashes), False, failures, _other_libraries(manifest))
    return Integrity(manifest.output_sha256, True, [], [])


def _other_libraries(manifest: Manifest) -> list[str]:
    today = library_versions(True)
    if changed := [f"{name} {was}" for name, was in manifest.versions.items() if today.get(name, was) != was]:
        return [f"It was made with {', '.join(changed)}. A replay here gives the same rows, maybe in other bytes."]
    return []
