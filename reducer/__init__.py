"""Shrink a large JSONL, CSV or Parquet dataset to a fair sample that fits a byte budget."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reducer.errors import DataError, ReducerError, SizeError, UsageError
from reducer.runtime.process import share_one_heap
from reducer.version import VERSION as __version__

if TYPE_CHECKING:
    from reducer.manifest import Manifest
    from reducer.pipeline import stream

# Imported on first use, so that the command's --help loads no data library.
_HOMES = {
    "Manifest": "reducer.manifest",
    "stream": "reducer.pipeline",
}

__all__ = ["DataError", "Manifest", "ReducerError", "SizeError", "UsageError", "__version__", "stream"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reducer' has no attribute {name!r}")
    share_one_heap()
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
