"""The files that describe a folder, made true of its sample: cards, and what `save_to_disk` writes."""

import hashlib
import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from reducer.folders.card import DEFAULT_CONFIG, DEFAULT_SPLIT, Card, Splits, config_name, mappings_in
from reducer.folders.layout import CARD, FolderLayout, below
from reducer.formats.registry import is_binary
from reducer.manifest import FileRecord
from reducer.plan import Plan

# These hold for any part of the data. Other tools' descriptions may hold counts and checksums, and are left out.
_COPIED = re.compile(r"(?i)(?:readme|licen[cs]e|citation)(?:\.\w+)?")
_OF_THE_SOURCE = (
    "download_checksums",
    "post_processing_size",
    "size_in_bytes",
    "shard_lengths",
    "original_shard_lengths",
)
_POWERS = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T")

Sizes = Mapping[str, Sequence[FileRecord]]  # The files of each split.


class Describer:
    """`written` are the sample's data files."""

    def __init__(self, layout: FolderLayout, plan: Plan, written: Sequence[FileRecord]) -> None:
        self._layout, self._plan = layout, plan
        self._written = {file.name: file for file in written}

    def contents(self) -> dict[str, bytes]:
        found = ((name, self._content(name, text)) for name, text in self._layout.descriptions.items())
        return {name: content for name, content in found if content is not None}

    def _content(self, name: str, text: bytes) -> bytes | None:
        base = posixpath.basename(name)
        folder = name.removesuffix(base)
        if base == CARD:
            return self._card(folder, self._layout.cards[name])
        if _COPIED.fullmatch(base):
            return text
        if (value := _json_object(text)) is None:
            return None
        if base == "dataset_infos.json":
            splits = self._splits(folder, self._layout.cards.get(folder + CARD, Card()))
            # The name of a lone config is not the one that it is loaded by.
            names = dict.fromkeys(value, DEFAULT_CONFIG) if len(value) == 1 else {}
            value = {
                config: self._info(info, self._sizes(folder, splits, names.get(config, config)))
                for config, info in value.items()
                if isinstance(info, dict)
            }
        elif self._layout.converted:  # `load_from_disk` reads only Arrow files.
            return None
        elif base == "dataset_info.json":
            value = self._info(value, self._saved_sizes(folder))
        elif base == "state.json" and "_data_files" in value:
            value = self._state(folder, value)
        elif base != "dataset_dict.json":
            return None
        return json.dumps(value, indent=2).encode() + b"\n"

    def _splits(self, folder: str, card: Card) -> Splits:
        """With the names that the files have in the sample."""
        name_of = self._layout.name_of
        return {
            split: below(
                folder,
                list(dict.fromkeys(filter(self._written.__contains__, (name_of[folder + path] for path in paths)))),
            )
            for split, paths in card.splits(below(folder, self._layout.paths)).items()
        }

    def _sizes(self, folder: str, splits: Splits, wanted: str) -> Sizes:
        return {
            split: [self._written[folder + name] for name in names]
            for (config, split), names in splits.items()
            if config == wanted
        }

    def _card(self, folder: str, card: Card) -> bytes:
        splits, names = self._splits(folder, card), below(folder, list(self._written))
        given = card.header.get("dataset_info")
        infos = [self._info(info, self._sizes(folder, splits, config_name(info))) for info in mappings_in(given)]
        rows = sum(self._written[folder + name].rows for name in names)
        changes = {
            "configs": card.configs_for(splits, names, self._layout.converted),
            "dataset_info": infos[0] if isinstance(given, dict) else infos,
            "size_categories": [_size_category(rows)],
        }
        return card.with_header(changes)

    def _in(self, folder: str) -> list[FileRecord]:
        return [file for name, file in self._written.items() if posixpath.dirname(name) == folder.rstrip("/")]

    def _saved_sizes(self, folder: str) -> Sizes:
        """Each split of a saved `DatasetDict` has a folder, whose description counts the other splits too."""
        parent = posixpath.join(posixpath.dirname(folder.rstrip("/")), "")
        siblings = _json_object(self._layout.descriptions.get(parent + "dataset_dict.json", b"")) if folder else None
        if siblings and isinstance(siblings.get("splits"), list):
            return {split: self._in(f"{parent}{split}/") for split in siblings["splits"]}
        state = _json_object(self._layout.descriptions.get(folder + "state.json", b"")) or {}
        return {str(state.get("_split") or DEFAULT_SPLIT): self._in(folder)}

    def _state(self, folder: str, state: dict[str, Any]) -> dict[str, Any]:
        files, shown = self._in(folder), state.get("_format_columns")
        # `datasets` keys its caches by the fingerprint, and would take the source's results for the sample's.
        fingerprint = hashlib.sha256("".join(file.sha256 for file in files).encode()).hexdigest()[:16]
        return state | {
            "_data_files": [{"filename": posixpath.basename(file.name)} for file in files],
            "_fingerprint": fingerprint,
            "_format_columns": shown and list(filter(self._is_written, shown)),
        }

    def _info(self, info: dict[str, Any], sizes: Sizes) -> dict[str, Any]:
        """A `DatasetInfo`. Its splits and features are lists in a card, and mappings by name in JSON."""
        info, given = _without(info, *_OF_THE_SOURCE), info.get("splits")
        listed = [each | {"name": name} for name, each in given.items()] if isinstance(given, dict) else given
        splits = [_split(each, sizes[name]) for each in mappings_in(listed) if (name := str(each.get("name"))) in sizes]
        changes = {
            "features": self._features(info.get("features")),
            "splits": {each["name"]: each for each in splits} if isinstance(given, dict) else splits,
            "download_size": sum(file.bytes for files in sizes.values() for file in files),
            "dataset_size": sum(each["num_bytes"] for each in splits),
        }
        return {key: changes.get(key, value) for key, value in info.items() if changes.get(key, True)}

    def _is_written(self, column: str) -> bool:
        return column in self._plan.columns if self._plan.columns else column not in self._plan.drop

    def _features(self, features: Any) -> Any:
        """None where they cannot be told, so that `datasets` goes by the files."""
        plan, as_mapping = self._plan, isinstance(features, dict)
        by_name = features if as_mapping else {str(each.get("name")): each for each in mappings_in(features)}
        if not by_name or not by_name.keys() >= {*plan.columns, *plan.drop}:
            return None
        kept = {name: by_name[name] for name in plan.columns or filter(self._is_written, by_name)}
        if self._layout.converted and not is_binary(plan.to) and not all(map(_survives_as_text, kept.values())):
            return None
        for name, dtype in ((plan.source_column, "string"), (plan.weight_column, "float64")):
            if name:
                kept[name] = {"dtype": dtype, "_type": "Value"} if as_mapping else {"name": name, "dtype": dtype}
        return kept if as_mapping else list(kept.values())


def _survives_as_text(feature: Any) -> bool:
    kind = feature.get("dtype", feature.get("_type")) if isinstance(feature, dict) else None
    return re.match(r"\{'class_label|ClassLabel|(?:large_)?string|u?int|float|bool", str(kind)) is not None


def _split(split: dict[str, Any], files: Sequence[FileRecord]) -> dict[str, Any]:
    """Its size in memory is taken to shrink as its rows do."""
    rows, before = sum(file.rows for file in files), (split.get("num_bytes"), split.get("num_examples"))
    known = all(isinstance(each, int | float) and each > 0 for each in before)
    size = round(split["num_bytes"] * rows / split["num_examples"]) if known else sum(file.bytes for file in files)
    return _without(split, *_OF_THE_SOURCE) | {"num_bytes": size, "num_examples": rows}


def _size_category(rows: int) -> str:
    at = min(max(len(str(rows)) - 3, 0), len(_POWERS))
    return (
        f"n<{_POWERS[0]}"
        if not at
        else f"n>{_POWERS[-1]}"
        if at == len(_POWERS)
        else "<n<".join(_POWERS[at - 1 : at + 1])
    )


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _json_object(text: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None
