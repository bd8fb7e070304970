"""A dataset card: a README.md whose YAML header tells `datasets` which files make each config and split."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reducer.storage.names import matches_glob
from reducer.storage.splits import splits_of

DEFAULT_CONFIG, DEFAULT_SPLIT = "default", "train"
_HEADER = re.compile(rb"(?s)((?:\xef\xbb\xbf)?\s*---\r?\n)(.*?\n)(---[ \t]*(?:\r?\n|$))")
_NOTICE = b"\n> This is a sample, made with reducer. The text below describes the whole dataset.\n"
_PLACING = ("config_name", "data_files", "data_dir", "default", "description", "version")

Splits = dict[tuple[str, str], list[str]]  # From a config and a split to the paths of its files.


class Card:
    """Paths are from the card's folder. A header that does not parse is no header to `datasets` either."""

    def __init__(self, text: bytes = b"") -> None:
        self._text, self._parts = text, _HEADER.match(text)
        self.header, self._spans = _parsed(self._parts[2]) if self._parts else ({}, {})
        self._configs = mappings_in(self.header.get("configs"))
        self.declares = bool(self._configs)

    def splits(self, paths: Sequence[str]) -> Splits:
        found: Splits = {}
        for config in self._configs or [{}]:
            name, folder = config_name(config), _folder_of(config)
            for split, patterns in _patterns(config):
                found[name, split] = _matching(patterns, folder, paths)
            if not config.get("data_files"):
                inside = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
                for path, split in (splits_of(inside, {}) or dict.fromkeys(inside, DEFAULT_SPLIT)).items():
                    found.setdefault((name, split), []).append(folder + path)
        return found

    def configs_for(self, splits: Splits, paths: Sequence[str], converted: bool) -> list[dict[str, Any]]:
        """`configs`, with a list of files for any glob that no longer finds just its split among `paths`."""
        configs = []
        for config in self._configs:
            folder, entries = _folder_of(config), []
            for split, patterns in _patterns(config):
                own = splits[config_name(config), split]
                if sorted(_matching(patterns, folder, paths)) != sorted(own):
                    patterns = [re.sub(r"[\[*?]", r"[\g<0>]", path.removeprefix(folder)) for path in own]
                entries.append((split, patterns))
            if entries != list(_patterns(config)):
                config = config | {"data_files": [{"split": split, "path": files} for split, files in entries]}
            # The other keys are options of the old format's reader.
            configs.append({key: value for key, value in config.items() if key in _PLACING or not converted})
        return configs

    def with_header(self, changes: Mapping[str, Any]) -> bytes:
        """Only the keys that change are written anew: YAML would turn the language `no` into false."""
        notice = b"" if _NOTICE in self._text else _NOTICE
        if not self._parts:
            return notice + b"\n" * bool(notice) + self._text
        import yaml

        header = self._parts[2].decode(errors="surrogateescape")
        for key, (start, stop) in reversed(self._spans.items()):
            if key in changes and changes[key] != self.header[key]:
                value = yaml.safe_dump({key: changes[key]}, sort_keys=False, allow_unicode=True)
                header = header[:start] + value + header[stop:]
        body = self._text[self._parts.end() :]
        return self._parts[1] + header.encode(errors="surrogateescape") + self._parts[3] + notice + body


def _parsed(header: bytes) -> tuple[dict[str, Any], dict[str, tuple[int, int]]]:
    """The header's values, and where each key stands with its value."""
    import yaml

    try:
        text = header.decode()
        values, node = yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError, ValueError, RecursionError:
        return {}, {}
    if not isinstance(values, dict) or not isinstance(node, yaml.MappingNode) or node.flow_style:
        return {}, {}
    starts = [key.start_mark.index for key, _ in node.value]
    spans = zip(starts, [*starts[1:], len(text)], strict=True)
    return values, {str(key.value): span for (key, _), span in zip(node.value, spans, strict=True)}


def mappings_in(value: Any) -> list[dict[str, Any]]:
    """Cards give one mapping or a list of them."""
    return [each for each in _listed(value) if isinstance(each, dict)]


def config_name(config: Mapping[str, Any]) -> str:
    return str(config.get("config_name") or DEFAULT_CONFIG)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _folder_of(config: Mapping[str, Any]) -> str:
    return (posixpath.normpath(str(config.get("data_dir") or ".")) + "/").removeprefix("./")


def _patterns(config: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    given = _listed(config.get("data_files"))
    if plain := [each for each in given if isinstance(each, str)]:
        yield DEFAULT_SPLIT, plain
    for entry in mappings_in(given):
        by_split = {entry["split"]: entry.get("path")} if "split" in entry else entry
        yield from ((str(split), list(map(str, _listed(files)))) for split, files in by_split.items())


def _matching(patterns: Sequence[str], folder: str, paths: Sequence[str]) -> list[str]:
    """In the order in which `datasets` reads them."""
    known = set(paths)
    found: list[str] = []
    for pattern in (posixpath.normpath(folder + each) for each in patterns):
        found += [pattern] if pattern in known else [path for path in paths if matches_glob(pattern, path)]
    return found
