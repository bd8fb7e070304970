"""Which CSV cells are plainly numbers or booleans. Anything that a number would change, such as 00420, is text."""

import re
from collections.abc import Mapping
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from reducer.arrays import mask_of, matches

INTEGER, FLOAT, BOOLEAN, TEXT = 1, 2, 4, 8

# Fifteen digits are what a float, and so a spreadsheet, holds. Longer strings of digits are ids.
_WHOLE = r"(?:0|[1-9][0-9]{0,14})"
# An exponent needs a point or a sign before it: 12E3 is a code.
_POWER = r"[0-2]?[0-9]{1,2}"
_FLOAT = rf"-?{_WHOLE}(?:\.[0-9]+(?:[eE][-+]?{_POWER})?|[eE][-+]{_POWER})"
_INTEGER = r"0|-?[1-9][0-9]{0,14}"
_BOOLEAN = "true|True|TRUE|false|False|FALSE"
# More than 17 significant digits, which a float would round.
_TOO_PRECISE = r"^-?[0.]*(?:[1-9]\.?)(?:[0-9]\.?){16}[0-9.]*[1-9]"
RESPELLED = f"^(?:{_FLOAT}|{_BOOLEAN})$"


def value_of(cell: str) -> str | float | bool:
    """The value of a cell that matches RESPELLED."""
    if cell[0].isalpha():
        return cell.lower() == "true"
    return cell if len(cell) > 18 and re.match(_TOO_PRECISE, cell) else float(cell)


def is_number(cell: str) -> bool:
    return re.fullmatch(f"{_INTEGER}|{_FLOAT}", cell) is not None


def kinds_of(cells: pa.Array) -> int:
    """INTEGER, FLOAT, BOOLEAN or TEXT: the narrowest that all non-empty cells are. Zero if there are none."""
    longest = pc.max(pc.binary_length(cells)).as_py()
    if not longest:
        return 0
    for kind, pattern in ((INTEGER, _INTEGER), (FLOAT, f"{_INTEGER}|{_FLOAT}"), (BOOLEAN, _BOOLEAN)):
        # The first few cells rule out most columns without a scan.
        if all(matches(some, f"^(?:{pattern})?$").all() for some in (cells[:8], cells)):
            if kind == FLOAT and longest > 18:
                long_cells = cells.filter(pc.greater(pc.binary_length(cells), 18))
                return TEXT if matches(long_cells, _TOO_PRECISE).any() else FLOAT
            return kind
    return TEXT


def typed(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        return cells
    empty = mask_of(pc.equal(cells, ""))
    return (pc.if_else(empty, pa.scalar(None, pa.string()), cells) if empty.any() else cells).cast(kind)


class CsvShape:
    """The kinds of cell seen in each column."""

    def __init__(self, kinds: Mapping[str, int]) -> None:
        self.kinds = kinds

    def __or__(self, other: "CsvShape") -> "CsvShape":
        return CsvShape(
            {name: self.kinds.get(name, 0) | other.kinds.get(name, 0) for name in {**self.kinds, **other.kinds}}
        )

    @cached_property
    def schema(self) -> pa.Schema:
        types = {INTEGER: pa.int64(), FLOAT: pa.float64(), INTEGER | FLOAT: pa.float64(), BOOLEAN: pa.bool_()}
        return pa.schema([(name, types.get(kinds, pa.string())) for name, kinds in self.kinds.items()])
