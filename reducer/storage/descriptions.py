"""The files that describe a folder's data. Each would otherwise be read as a record."""

import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from reducer.storage.inputs import Input
from reducer.storage.names import MANIFEST_SUFFIX, format_and_compression, is_hidden
from reducer.storage.streams import Peekable, decompressed

_MOST_BYTES = 16 << 20
_MOST_LOOKS = 100  # More .json files than this are the data.
_ALWAYS = re.compile(
    r"(?:dataset_(?:infos?|dict)|dataset-metadata|datapackage|croissant|.*\.csv-metadata)\.json|dummy_data\.zip"
    r"|(?i:(?:readme|licen[cs]e)(?:\.(?:md|txt|rst))?)|CITATION(?:\.cff)?"
)
_LIKELY = re.compile(
    r"(?i)(?:.*[._-])?(?:state|meta|metadata|config|schema|info|stats|statistics|summary|manifest|index|params)\.json"
)


def is_description(path: str) -> bool:
    """Whether the name alone shows it."""
    return _ALWAYS.fullmatch(posixpath.basename(path)) is not None


def _is_saved_state(path: str, exists: Callable[[str], bool]) -> bool:
    folder, name = posixpath.split(path)
    return name == "state.json" and exists(posixpath.join(folder, "dataset_info.json"))


def is_about_data(path: str, exists: Callable[[str], bool]) -> bool:
    return path.endswith(MANIFEST_SUFFIX) or is_description(path) or _is_saved_state(path, exists)


def is_matched_data(path: str, exists: Callable[[str], bool]) -> bool:
    """A glob takes files of any name, but for descriptions and markers such as _SUCCESS."""
    is_marker = posixpath.basename(path).startswith("_") and not format_and_compression(path)[0]
    return not is_marker and not is_about_data(path, exists)


def is_data_name(path: str) -> bool:
    """As far as the name alone shows it, for a file found in a folder."""
    return not (is_hidden(path) or is_about_data(path, lambda path: False)) and bool(format_and_compression(path)[0])


def json_object(input: Input) -> dict[str, Any] | None:
    """The file's content, if it is small and one JSON object."""
    if input.size is None or input.size > _MOST_BYTES:
        return None
    with input.open() as file:
        text = file.read(1 << 12)
        # A whole object on the first line, and more after it, is JSONL.
        if not re.match(rb"(?:\xef\xbb\xbf)?\s*\{", text) or re.match(rb"[^\n]*\}\s*\n\s*\{", text):
            return None
        text += file.read()
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return None


def descriptions_among(paths: Sequence[str], files: Mapping[str, Callable[[], Input]]) -> set[str]:
    """Those with a well-known name, and lone JSON objects that are unlike the data around them."""
    found = {path for path in paths if is_about_data(path, files.__contains__)}
    tables = [path for path in paths if path not in found and format_and_compression(path)[0]]
    lone = [path for path in tables if path.endswith(".json")]
    likely = {path for path in lone if _LIKELY.fullmatch(posixpath.basename(path))}
    if len(lone) < len(tables) and len(lone) <= _MOST_LOOKS:
        objects = {path: json_object(files[path]()) for path in lone}
        peer = next((path for path in tables if format_and_compression(path)[0] == "jsonl"), None)
        head = _head_of(files[peer]()) if peer and any(objects.values()) else b""
        # Records have the keys of the JSONL around them, or of each other.
        keys = {path: list(each) for path, each in objects.items() if each and not _wraps_records(each)}
        odd = {
            path
            for path, own in keys.items()
            if list(keys.values()).count(own) == 1 and not all(json.dumps(key).encode() + b":" in head for key in own)
        }
        return found | odd | {path for path in likely if objects[path] is not None}
    peer = next((path for path in tables if path not in likely), None)
    if peer is None or not likely or len(likely) > _MOST_LOOKS:
        return found
    record = (json_object(files[peer]()) if peer in lone else None) or {}
    for path in likely:
        own = json_object(files[path]())
        if own is not None and 2 * len(own.keys() & record.keys()) <= len(own):
            found.add(path)
    return found


def _head_of(input: Input) -> bytes:
    try:
        with Peekable(input.open()) as stored:
            return decompressed(stored).peek(1 << 16)
    except Exception:  # Reading it as data will say what is wrong with it.
        return b""


def _wraps_records(value: dict[str, Any]) -> bool:
    return any(isinstance(each, list) and each and isinstance(each[0], dict) for each in value.values())
