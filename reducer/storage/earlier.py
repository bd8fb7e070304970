"""What earlier runs left in an input folder. Read as data, a sample would count its rows twice."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from reducer.runtime.threads import threaded_map
from reducer.storage.descriptions import json_object
from reducer.storage.inputs import Input
from reducer.storage.names import MANIFEST_START, MANIFEST_SUFFIX, is_url

_MOST_LOOKS = 100
_LOOKS_AT_ONCE = 8


def manifests_among(paths: Sequence[str], files: Mapping[str, Callable[[], Input]]) -> dict[str, Input]:
    """A manifest may have any name. Among many remote .json files, where each look is a request, it must say so."""
    named = {path: files[path]() for path in paths if path.endswith(".json")}
    if len(named) > _MOST_LOOKS:
        named = {path: input for path, input in named.items() if not input.remote or "manifest" in path}
    threads = _LOOKS_AT_ONCE if any(input.remote for input in named.values()) else 1
    verdicts = threaded_map(_is_manifest, named.values(), threads)
    return {path: named[path] for path, verdict in zip(named, verdicts, strict=True) if verdict}


def _is_manifest(input: Input) -> bool:
    return input.name.endswith(MANIFEST_SUFFIX) or input.starts_with(MANIFEST_START)


def earlier_samples(
    manifests: Mapping[str, Input], tables: Sequence[str], files: Mapping[str, Callable[[], Input]]
) -> set[str]:
    """The samples and rejects that these manifests name.

    A file that was made from data elsewhere is data after all if it kept every row, as a converted shard does, or if
    the folder holds nothing but such files.
    """
    of_this_folder: set[str] = set()
    of_elsewhere: set[str] = set()
    converted: set[str] = set()
    rejects: set[str] = set()
    for path, input in manifests.items():
        try:
            manifest: Any = json_object(input)
            place = _placer(path, input.name)
            written = set(_written(manifest, place, path, tables, files))
            if any(place(each.get("path")) in files for each in manifest["inputs"]):
                of_this_folder |= written
            else:
                (converted if manifest["rows_in"] == manifest["rows_out"] else of_elsewhere).update(written)
            rejects.add(place(manifest["options"].get("rejects")))
        except AttributeError, KeyError, TypeError:  # Another tool's file with such a name shows nothing.
            continue
    samples = of_this_folder | rejects.intersection(tables)
    has_other_data = set(tables).difference(samples, of_elsewhere, converted, manifests)
    return samples | of_elsewhere if has_other_data else samples


def _placer(path: str, name: str) -> Callable[[str | None], str]:
    """From a path or URL in the manifest at `path` to a path below the folder."""

    def place(recorded: str | None) -> str:
        if recorded is None or is_url(recorded):
            return (recorded or "..").removeprefix(name.removesuffix(path))
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), recorded))

    return place


def _written(
    manifest: dict[str, Any],
    place: Callable[[str | None], str],
    path: str,
    tables: Sequence[str],
    files: Mapping[str, Callable[[], Input]],
) -> Iterator[str]:
    """A file of another size has been replaced since."""
    for sample in manifest.get("folds") or [manifest]:
        output = place(sample["output_path"])
        for each in (output, path.removesuffix(MANIFEST_SUFFIX)):  # The two may have been renamed together.
            if each != path and each in files and files[each]().size == sample["bytes_out"]:
                yield each
        for file in sample.get("files", ()):
            for each in (place(file.get("path")), posixpath.join(output, file["name"])):
                if each in files and files[each]().size == file["bytes"]:
                    yield each
        if output == posixpath.dirname(path):  # A whole folder below this one, its card included.
            yield from (each for each in files if each.startswith(output + "/") and each not in tables)
