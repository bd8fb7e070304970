"""What `run` returns, and what it raises when a replay cannot give the same bytes."""

from collections.abc import Sequence

from msgspec.structs import asdict

from reducer.errors import ReducerError
from reducer.manifest import Manifest


class Run(Manifest, frozen=True, kw_only=True):
    """The sample's manifest, and what this run did."""

    status: str  # made, replayed or up_to_date
    reasons: list[str]  # Why it was made, or which versions differ in a replay that gave the same bytes.


def run_of(manifest: Manifest, status: str, reasons: Sequence[str] = ()) -> Run:
    return Run(**asdict(manifest), status=status, reasons=list(reasons))


class ReplayError(ReducerError):
    """An input or a library is not what the manifest records."""

    exit_status = 3
