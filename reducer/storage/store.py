"""What each kind of URL provides, and how its failures are retried and reported."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from reducer.errors import ReducerError
from reducer.storage.names import Url

_LONGEST_CAUSE = 300

# From a start, and a stop or None for the end, to those bytes in pieces.
Reader = Callable[[int, int | None], Iterator[bytes]]


@dataclass
class Entry:
    """An object or a folder."""

    path: str
    size: int | None = None
    version: str | None = None  # Differs once the object is replaced.
    is_folder: bool = False
    seekable: bool = True
    generation: str | None = None  # Asks for this very version, where a store has that.


class Transient(Exception):
    """A failure that another try may not meet."""

    def __init__(self, cause: object, wait_seconds: float = 0) -> None:
        super().__init__(str(cause))
        self.wait_seconds = wait_seconds


class Replaced(Exception):
    """The object is not the one that the run began with."""


class Store:
    """The objects within reach of one URL's credentials. A copy in another process makes its own connections."""

    lists = True  # Has folders and globs.
    remedy = "Check the URL, your credentials and the network."

    def __init__(self, url: Url, pause_seconds: Sequence[float]) -> None:
        self.url, self.pause_seconds = url, pause_seconds

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.url, self.pause_seconds)

    def find(self, path: str) -> Entry | None:
        raise NotImplementedError

    def listing(self, folder: str, recursive: bool) -> list[Entry]:
        """Empty if there is no such folder. Any other failure raises, since a short list would be a short sample."""
        raise NotImplementedError

    def reader(self, entry: Entry) -> Reader:
        raise NotImplementedError

    def check_unchanged(self, entry: Entry) -> None:
        """For a store whose readers cannot tell that an object was replaced."""

    def is_taken(self, path: str) -> bool:
        """Whether an upload would replace something."""
        return self.find(path) is not None

    def upload(self, file: BinaryIO, path: str) -> None:
        raise NotImplementedError

    def retried[Result](self, attempt: Callable[[], Result]) -> Result:
        backoff = Backoff(self.pause_seconds)
        while True:
            try:
                return attempt()
            except Transient as failure:
                backoff.wait(failure)

    def name_of(self, path: str) -> str:
        return f"{self.url.scheme}://{path}"

    @contextmanager
    def reporting(self, path: str, action: str) -> Iterator[None]:
        """Each client has error classes of its own, and any of them may quote a secret."""
        try:
            yield
        except ReducerError, MemoryError, Replaced:
            raise
        except Exception as error:
            cause = (self.url.scrubbed(str(error)) or type(error).__name__)[:_LONGEST_CAUSE].rstrip(".")
            raise ReducerError(f"{self.name_of(path)} cannot be {action} ({cause}).", self.remedy) from None


class BucketStore(Store):
    """Paths start with a bucket, which must exist, and folders are only the starts of names."""

    lists = True

    def is_taken(self, path: str) -> bool:
        if found := self.find(path.rstrip("/")):
            if found.is_folder:
                raise ReducerError(f"{self.name_of(path)} is a folder.", "Name an object in it.")
            return True
        bucket = path.partition("/")[0]
        try:
            missing = self.find(bucket) is None
        except OSError:  # Credentials may cover a prefix and not its bucket.
            missing = False
        if missing:
            raise ReducerError(
                f"The bucket {self.name_of(bucket)} does not exist.", "Create it, or name another output."
            )
        return False


class Backoff:
    """Pauses between tries, and raises the failure when there have been too many."""

    def __init__(self, pause_seconds: Sequence[float]) -> None:
        self._pause_seconds, self.failures = pause_seconds, 0

    def wait(self, failure: Transient) -> None:
        if self.failures == len(self._pause_seconds):
            raise failure
        time.sleep(max(self._pause_seconds[self.failures], failure.wait_seconds))
        self.failures += 1
