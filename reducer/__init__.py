"""Shrink a large JSONL, CSV or Parquet dataset to a fair sample that fits a byte budget."""

from reducer.runtime.process import share_one_heap
from reducer.version import VERSION as __version__

TYPE_CHECKING = False  # Importing typing would add to every start.
if TYPE_CHECKING:
    from reducer.errors import DataError, ReducerError, SizeError, UsageError
    from reducer.frames import sample
    from reducer.manifest import Manifest
    from reducer.pipeline import stream
    from reducer.profiling.profile import profile
    from reducer.profiling.result import Profile
    from reducer.replay.outcome import ReplayError, Run
    from reducer.replay.run import run
    from reducer.retrieval.manifest import BeirManifest
    from reducer.retrieval.pipeline import beir
    from reducer.scoring.result import Score
    from reducer.scoring.score import score
    from reducer.verification.result import Verification
    from reducer.verification.verify import verify

# Imported on first use, so that the command's --help loads no data library.
_HOMES = {
    **dict.fromkeys(("DataError", "ReducerError", "SizeError", "UsageError"), "reducer.errors"),
    "BeirManifest": "reducer.retrieval.manifest",
    "Manifest": "reducer.manifest",
    "Profile": "reducer.profiling.result",
    "ReplayError": "reducer.replay.outcome",
    "Run": "reducer.replay.outcome",
    "Score": "reducer.scoring.result",
    "Verification": "reducer.verification.result",
    "beir": "reducer.retrieval.pipeline",
    "profile": "reducer.profiling.profile",
    "run": "reducer.replay.run",
    "sample": "reducer.frames",
    "score": "reducer.scoring.score",
    "verify": "reducer.verification.verify",
    "stream": "reducer.pipeline",
}

__all__ = [
    "BeirManifest",
    "DataError",
    "Manifest",
    "Profile",
    "ReducerError",
    "ReplayError",
    "Run",
    "Score",
    "SizeError",
    "UsageError",
    "Verification",
    "__version__",
    "beir",
    "profile",
    "run",
    "sample",
    "score",
    "stream",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'reducer' has no attribute {name!r}")
    share_one_heap()
    return getattr(__import__(_HOMES[name], fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
