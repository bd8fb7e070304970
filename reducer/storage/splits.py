"""Which split each file of a folder belongs to, by the conventions of Hugging Face's `datasets`."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reducer.errors import DataError, some
from reducer.storage.descriptions import json_object
from reducer.storage.inputs import Input
from reducer.storage.names import matches_glob

_MOST_CARD_BYTES = 4 << 20
# Earlier ones win, so that eval_train is a training split.
_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_SHARD = re.compile(r"data/([^/]+)-\d{5}-of-\d{5}[^/]*")


def splits_of(paths: Sequence[str], descriptions: Mapping[str, Input]) -> dict[str, str]:
    """By the first convention that finds several splits, or else any. `paths` are sorted."""
    found: dict[str, str] = {}
    for convention in _conventions(paths, descriptions):
        named = {path: split for path, split in convention.items() if split}
        if len(set(named.values())) > 1:
            return named
        found = found or named
    return found


def check_one_split(inputs: Sequence[Input]) -> None:
    """Refuse to mix the splits of a folder that was named as a whole."""
    examples: dict[str, dict[str, Input]] = {}
    for input in inputs:
        if input.folder and input.split and not input.may_mix:
            examples.setdefault(input.folder.name, {}).setdefault(input.split, input)
    for name, splits in examples.items():
        if len(splits) > 1:
            raise DataError(
                f"{name} holds the splits {some(list(splits))}, which one output file would mix.",
                "End OUTPUT in / to keep them apart, or give one split's files, such as "
                f"{splits.get('train', next(iter(splits.values()))).name}. A glob or a list of files is merged.",
            )


def _conventions(paths: Sequence[str], descriptions: Mapping[str, Input]) -> Iterator[Mapping[str, str | None]]:
    if "dataset_dict.json" in descriptions:
        saved = (json_object(descriptions["dataset_dict.json"]) or {}).get("splits")
        if isinstance(saved, list):
            yield {path: top for path in paths if (top := path.partition("/")[0]) in saved}
    if "README.md" in descriptions and len(paths) > 1:
        declared = _declared(descriptions["README.md"])
        yield {path: split for split, pattern in declared for path in _matching(pattern, paths)}
    yield {path: shard[1] for path in paths if (shard := _SHARD.fullmatch(path))}
    by_folder = {folder: _named(folder) for folder in set(map(posixpath.dirname, paths))}
    yield {path: by_folder[posixpath.dirname(path)] for path in paths}
    yield {path: _named(posixpath.basename(path)) or by_folder[posixpath.dirname(path)] for path in paths}


def _matching(pattern: str, paths: Sequence[str]) -> list[str]:
    """A card may have thousands of globs, so each is tried only on the paths that start as it does."""
    start = re.split(r"[*?\[]", pattern)[0]
    near = paths[bisect_left(paths, start) : bisect_left(paths, start + "\U0010ffff")]
    return [path for path in near if matches_glob(pattern, path)]


def _named(text: str) -> str | None:
    for split, words in _KEYWORDS.items():
        if re.search(rf"(?i)(?:^|[-._ /0-9])(?:{words})(?:$|[-._ /0-9])", text):
            return split
    return None


def _declared(card: Input) -> list[tuple[str, str]]:
    """Each split in the card's `configs` with each of its globs. A card that does not parse declares none."""
    with card.open() as file:
        header = re.match(rb"(?s)\s*---\r?\n(.*?)\n---", file.read(_MOST_CARD_BYTES))
    if not header or b"data_files" not in header[1]:
        return []
    import yaml

    try:
        configs = yaml.safe_load(header[1])["configs"]
        entries = [each for config in configs for each in _as_list(config.get("data_files")) if isinstance(each, dict)]
        return [(str(each["split"]), path.removeprefix("./")) for each in entries for path in _as_list(each["path"])]
    except yaml.YAMLError, AttributeError, KeyError, TypeError:
        return []


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
