"""The records of a part that have one of some keys. They are on disk, and any subset can be measured or encoded."""

from typing import Any

import numpy as np

from reducer.formats.batch import Batch
from reducer.reading.catalog import Catalog
from reducer.retrieval.lookup import Lookup, Places
from reducer.retrieval.parts import Part
from reducer.sampling.rows import Rows
from reducer.sampling.spool import Spool
from reducer.sampling.tags import TAG, tags_of
from reducer.writing.encoder import Encoded, Encoder
from reducer.writing.slices import Sample


class Held:
    def __init__(self, part: Part, keys: np.ndarray) -> None:
        wanted, catalog = Lookup(keys), Catalog()

        def chosen(batch: Batch) -> Rows:
            """A record's draw is its key."""
            batch, keys = part.keyed(batch)
            batch, keys = batch.filter(keep := wanted.holds(keys)), keys[keep]
            sizes = batch.codec.sizes if part.target.copies(batch.codec) else batch.codec.content_sizes
            tags = tags_of(batch, np.arange(len(batch)), keys, sizes(batch.payload) if len(batch) else keys, None)
            return Rows(tags, batch.codec, batch.payload)

        self._spool = Spool(part.dataset.scratch)
        for rows in part.dataset.map(chosen, "Choosing", catalog=catalog):
            self._spool.add(rows)
        # A part may have rewritten its records, so the writer must go by these and not by the input's.
        codecs = list(dict.fromkeys(chunk.codec for chunk in self._spool.chunks))
        codecs = catalog.codecs if set(codecs) <= set(catalog.codecs) else codecs
        self._encoder = Encoder(part.target, codecs, part.dataset)
        self._overhead = self._encoder.overhead
        tags: list[Any] = list(self._spool.tags()) or [np.empty(0, TAG)]
        self._keys, self._sizes = (np.concatenate([each[name] for each in tags]) for name in ("draw", "size"))

    def raw_bytes(self, keys: np.ndarray) -> np.ndarray:
        """For each of these keys, the size of its records before they are encoded."""
        places = Places(self._keys)
        # The last is for keys without a record.
        return np.append(np.bincount(places.of(self._keys), self._sizes), 0)[places.of(keys)]

    def rows(self, keys: np.ndarray) -> int:
        return int(Lookup(keys).holds(self._keys).sum())

    def size(self, keys: np.ndarray, give_up_at: float = np.inf) -> float:
        """Of a file with the records of these keys. Beyond `give_up_at` it may be an estimate."""
        if self._overhead is not None:
            return self._overhead + int(self._sizes[Lookup(keys).holds(self._keys)].sum())
        return self._encoder.encode(self._sample(keys), give_up_at=give_up_at).bytes

    def encode(self, keys: np.ndarray) -> Encoded:
        return self._encoder.encode(self._sample(keys))

    def _sample(self, keys: np.ndarray) -> Sample:
        wanted = Lookup(keys)
        return Sample(self._spool, lambda tags: wanted.holds(tags["draw"]), np.ones(1))
