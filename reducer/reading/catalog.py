"""What a pass learns of its inputs' formats and columns."""

from collections.abc import Callable, Collection
from operator import attrgetter

from reducer.errors import DataError, near_matches, truncate
from reducer.formats.batch import Origin
from reducer.formats.codec import Codec

_MOST_NAMES = 1000
_MOST_NOTES = 5


class Catalog:
    """`wanted` are columns that some input must have. Holds each distinct codec once."""

    def __init__(self, wanted: Collection[str] = ()) -> None:
        self.codec_of: Callable[[Origin], Codec] = attrgetter("codec")  # Of the records as they are kept.
        self.missing = set(wanted)
        self.names: dict[str, None] = {}  # Of the columns seen while some were missing.
        self.notes: list[str] = []  # Of the first inputs that have any.
        self.by_input: dict[int, Codec] = {}
        self._distinct: dict[Codec, Codec] = {}

    @property
    def codecs(self) -> list[Codec]:
        """In input order."""
        return list(self._distinct)

    def codecs_of(self, ordinals: Collection[int] | None) -> list[Codec]:
        """Those of some inputs, or of all."""
        if ordinals is None:
            return self.codecs
        return list(dict.fromkeys(self.by_input[ordinal] for ordinal in sorted(ordinals) if ordinal in self.by_input))

    def meet(self, origin: Origin) -> None:
        self._add(origin.ordinal, self.codec_of(origin))
        self.take_notes(origin)
        if self.missing:
            self.missing -= {name for name in list(self.missing) if origin.find(name)}
            if len(self.names) < _MOST_NAMES:
                self.names.update(dict.fromkeys(origin.paths))

    def take_notes(self, origin: Origin) -> None:
        """A reader may add to them as it goes."""
        self._note([f"{origin.name}: {note}" for note in origin.notes])

    def _note(self, notes: list[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))[:_MOST_NOTES]

    def _add(self, ordinal: int, codec: Codec) -> None:
        self.by_input[ordinal] = self._distinct.setdefault(codec, codec)

    def merge(self, other: Catalog) -> None:
        for ordinal, codec in other.by_input.items():
            self._add(ordinal, codec)
        self._note(other.notes)
        self.missing &= other.missing
        self.names |= other.names

    def check(self, subject: str, found: Collection[str] = ()) -> None:
        """`found` are columns that only records after an input's first showed."""
        if missing := self.missing.difference(found):
            name = min(missing)
            raise DataError(f"{subject} has no column {truncate(name)}.", near_matches(name, self.names))
