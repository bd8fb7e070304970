from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from reducer.cleaning.filter import Verdict
from reducer.formats.batch import Batch
from reducer.formats.column import Column

if TYPE_CHECKING:
    from reducer.cleaning.sql.condition import Condition


@dataclass(frozen=True)
class WhereFilter:
    """Keep rows of which a SQL condition is true. Holds one batch."""

    sql: str
    reason = "where"

    def __post_init__(self) -> None:
        _parsed(self.sql)  # A bad condition is refused before anything is read.

    @property
    def columns(self) -> list[str]:
        return _parsed(self.sql).columns

    def judge(self, batch: Batch, columns: Mapping[str, Column]) -> Verdict:
        keep, unreadable = _parsed(self.sql).test(batch, columns)
        return Verdict(keep, counts=lambda going: unreadable)


@lru_cache(8)
def _parsed(sql: str) -> Condition:
    """Once a process, since only the text is sent to workers. Polars is slow to import, so that waits until here."""
    from reducer.cleaning.sql.condition import Condition

    return Condition(sql)
