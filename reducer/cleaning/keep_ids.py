import io
from itertools import islice

import numpy as np
import pyarrow as pa

from reducer.errors import DataError, opt
from reducer.formats.column import CellColumn, Column
from reducer.sampling.draws import hashes_of
from reducer.storage.inputs import Input
from reducer.storage.streams import Hashed, decompressed


class KeepIds:
    """Marks the rows whose key is listed in a file, one a line. Holds eight bytes an id."""

    def __init__(self, column: str, file: Input, option: str = "keep_ids") -> None:
        self.column, self.name = column, file.name
        stored = Hashed(file.open())
        listed, respelled = [np.empty(0, np.uint64)], []
        with io.TextIOWrapper(io.BufferedReader(decompressed(stored)), "utf-8-sig") as text:
            try:
                while lines := list(islice(text, 1 << 16)):
                    ids = pa.array([line.strip() for line in lines if line.strip()], pa.string())
                    listed.append(hashes_of(ids))
                    # A line is untyped: 1.50 may be that text, or the number 1.5.
                    respelled.append(hashes_of(CellColumn(ids).identity()))
            except UnicodeDecodeError, EOFError:
                raise DataError(
                    f"{file.name} is not whole UTF-8 text.", f"Give {opt(option)} a text file with one key a line."
                ) from None
            self.hash, self.size = stored.finish(), stored.count
        self.count = len(np.unique(np.concatenate(listed)))
        self._hashes = np.unique(np.concatenate([*listed, *respelled]))

    def marks(self, keys: Column) -> np.ndarray:
        if not self.count:
            return np.zeros(len(keys), bool)
        identities = keys.identity()
        hashes = hashes_of(identities.fill_null(""))
        return self._hashes[np.searchsorted(self._hashes, hashes) % len(self._hashes)] == hashes
