"""Finding a benchmark's parts in its folder, as BEIR or MTEB names them."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from reducer.errors import DataError, UsageError, near_matches, opt, truncate
from reducer.folders.card import Card
from reducer.folders.layout import CARD, MOST_DESCRIPTION_BYTES
from reducer.retrieval.options import DEFAULT_SPLIT
from reducer.storage.descriptions import is_data_name
from reducer.storage.names import format_and_compression, is_hidden, is_url, shown

# Where a part is there in several formats, the one that BEIR's loader reads is taken.
_TEXT_FORMATS = ("jsonl", "parquet", "json", "tsv", "csv", "arrow")
_QRELS_FORMATS = ("tsv", "jsonl", "parquet", "json", "csv", "arrow", None)
_QRELS_FOLDERS = ("qrels", "data", "default")
_BY_QUERY = ("top_ranked", "instruction", "instructions")
TREC_SUFFIX = re.compile(r"(?i)\.(?:txt|trec|qrels)(?=(?:\.gz|\.zst)?$)")
_SHARD = re.compile(r"-(\d+)(-of-\d+(?:-[0-9a-f]+)?)?(?=\.)")
_EXPECTED = "A benchmark holds corpus.jsonl, queries.jsonl and qrels/test.tsv or qrels.jsonl; any may be Parquet."


class Files(NamedTuple):
    """One part of a benchmark."""

    paths: list[str]
    name: str  # Of the one file that they become, from the output's folder.
    unused: list[str]  # The same part in other formats.


@dataclass(frozen=True)
class BenchmarkFiles:
    folder: str
    names: list[str]  # Of all data files that may be a part, from the folder.
    corpus: Files
    queries: Files
    qrels: Files
    by_query: list[Files]  # MTEB's further parts, whose records each belong to a query.
    qrels_copies: list[Files]  # The judgements again, where the card names them in another format.
    card: Card | None

    def __iter__(self) -> Iterator[Files]:
        return iter((self.corpus, self.queries, self.qrels, *self.by_query, *self.qrels_copies))

    def only(self, written: Collection[str]) -> BenchmarkFiles:
        """Without the further parts that an earlier run did not write."""
        return replace(
            self,
            by_query=[files for files in self.by_query if files.name in written],
            qrels_copies=[files for files in self.qrels_copies if files.name in written],
            card=self.card if CARD in written else None,
        )


def layout_of(folder: str, split: str | None) -> BenchmarkFiles:
    if is_url(folder):
        raise UsageError(f"{shown(folder)} is a URL, and a benchmark is read several times.", "Download its folder.")
    if not os.path.isdir(folder):
        raise DataError(f"{folder} {'is not a folder' if os.path.exists(folder) else 'does not exist'}.", _EXPECTED)
    found, wanted = _Names(folder), (split or DEFAULT_SPLIT).casefold()
    if missing := [part for part in ("corpus", "queries") if not found.of_part(part, wanted)]:
        raise DataError(f"{folder} has no {missing[0]}.jsonl or {missing[0]}.parquet.", _EXPECTED)
    parts = (found.of_part(part, wanted) for part in ("corpus", "queries", *_BY_QUERY))
    corpus, queries, *by_query = (found.files(names, _TEXT_FORMATS) for names in parts if names)
    qrels, card = found.files(found.of_qrels(wanted), _QRELS_FORMATS), _card_in(folder)
    copies = []
    if card and card.declares:
        splits = card.splits(found.names)
        names = splits.get(("default", wanted)) or splits.get(("qrels", wanted))
        if names and (copy := found.files(names, _QRELS_FORMATS)).name != qrels.name:
            copies, qrels = [copy], qrels._replace(unused=[name for name in qrels.unused if name not in names])
    return BenchmarkFiles(folder, found.names, corpus, queries, qrels, by_query, copies, card)


def _card_in(folder: str) -> Card | None:
    path = Path(folder, CARD)
    return Card(path.read_bytes()) if path.is_file() and path.stat().st_size < MOST_DESCRIPTION_BYTES else None


class _Names:
    """The data files of a folder that may be parts."""

    def __init__(self, folder: str) -> None:
        self._folder, names = folder, []
        for entry in os.listdir(folder):
            if not os.path.isdir(os.path.join(folder, entry)):
                names.append(entry)
            elif entry.casefold() in ("corpus", "queries", *_BY_QUERY, *_QRELS_FOLDERS):
                for inner, _, files in os.walk(os.path.join(folder, entry), followlinks=True):
                    names += [os.path.relpath(os.path.join(inner, file), folder) for file in files]
        self.names = sorted(name for name in names if is_data_name(name) or _is_trec(name))
        # Shards count from 0 or 1, or say that they are shards. dl-2019 and dl-2020 are two splits.
        self._sharded = {
            _SHARD.sub("", name)
            for name in self.names
            for number, of in _SHARD.findall(name)
            if of or number == "1" or number.startswith("0")
        }

    def _steps(self, name: str) -> list[str]:
        """The folders and the stem: `Data/test-00000-of-00002.jsonl.gz` gives data and test."""
        return _steps(whole if (whole := _SHARD.sub("", name)) in self._sharded else name)

    def _of_split(self, names: list[str], split: str) -> list[str]:
        """A split may also be named with what looks like its number as a shard, as fold-1 is."""
        return [name for name in names if self._steps(name)[1] == split] or [
            name for name in names if _steps(name)[1] == split
        ]

    def of_part(self, part: str, split: str) -> list[str]:
        inside = [name for name in self.names if _steps(_SHARD.sub("", name))[0] == part]
        return [name for name in inside if "/" not in name] or self._of_split(inside, split) or inside

    def of_qrels(self, split: str) -> list[str]:
        folder, splits = self._folder, set()
        for home in _QRELS_FOLDERS:
            inside = [name for name in self.names if "/" in name and _steps(name)[0] == home]
            if names := self._of_split(inside, split):
                return names
            splits |= {self._steps(name)[1] for name in inside}
        unsplit = [name for name in self.names if self._steps(name) == ["qrels"]]
        if unsplit and split == DEFAULT_SPLIT:
            return unsplit
        if splits:
            raise DataError(
                f"{folder} has no judgements for the split {truncate(split)}.",
                f"{near_matches(split, sorted(splits), 'splits')} Name one with {opt('split')}.",
            )
        if unsplit:
            raise DataError(
                f"{folder} has no split {truncate(split)}, only {unsplit[0]}.", f"Leave out {opt('split')}."
            )
        raise DataError(f"{folder} has no qrels/{split}.tsv or qrels.jsonl.", _EXPECTED)

    def files(self, names: list[str], formats: tuple[str | None, ...]) -> Files:
        def preference(name: str) -> tuple[int, str]:
            format, compression = format_and_compression(name)
            return formats.index(format), compression or ""

        best = min(map(preference, names))
        chosen = [name for name in names if preference(name) == best]
        name = _SHARD.sub(lambda shard: "-00000-of-00001" if shard[2] else shard[0], chosen[0])
        unused = [each for each in names if each not in chosen]
        return Files([os.path.join(self._folder, each) for each in chosen], name, unused)


def _is_trec(name: str) -> bool:
    return name.casefold().startswith(("qrels/", "qrels.")) and bool(TREC_SUFFIX.search(name)) and not is_hidden(name)


def _steps(name: str) -> list[str]:
    return name.casefold().rsplit(".", 2 if format_and_compression(name)[1] else 1)[0].split("/")
