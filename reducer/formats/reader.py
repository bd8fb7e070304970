"""What a format's reader provides: an input as partitions, each of which any thread or worker can read."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from reducer.errors import DataError
from reducer.formats.batch import Batch, Origin
from reducer.options import ReadOptions
from reducer.runtime.buffers import BufferPool
from reducer.runtime.resources import Resources
from reducer.runtime.spill import Scratch
from reducer.storage.inputs import Input
from reducer.storage.streams import Hashed

# What is left to do for about one block. Steps run at the same time, and one may wait only for those before it.
Step = Callable[[], list[Batch]]


class ReadSettings(NamedTuple):
    options: ReadOptions
    resources: Resources
    scratch: Scratch
    cached: bool = False  # Whether the inputs are likely to stay in the page cache.
    columns: Collection[str] | None = None  # If given, all that the run needs. A reader may leave out the others.
    unwritten: Collection[str] = ()  # It may leave these out too, but for the `columns_read` and what they lie in.
    columns_read: Collection[str] = ()
    lone: bool = False  # Whether it is the dataset's only input.


class Partition(NamedTuple):
    """A run of an input's records, such as a row group. One thread at a time draws its next step."""

    first: int  # The number of its first record.
    steps: Iterator[Step]
    held_bytes: int = 0  # The memory that reading it holds, if that is not its reader's `partition_bytes`.


class Fingerprint(NamedTuple):
    """Of an input as stored."""

    hash: str | None
    size: int | None


class Reader:
    """One reading of one input. This class itself reads nothing of it."""

    origin: Origin | None = None  # None if the input holds nothing.
    partition_bytes = 8 << 20  # The memory that reading one partition holds.
    # A pass sets these before `partitions`: how many of the usual blocks a step may be, and buffers for that much text.
    block_scale = 1
    buffers: BufferPool | None = None
    block_count = 1  # That a skim can choose among.

    def keep_blocks(self, numbers: Sequence[int]) -> None:
        """Read only these, in ascending order. Call it before `partitions`."""

    def partitions(self) -> Iterator[Partition]:
        """In input order."""
        return iter(())

    def fingerprint(self) -> Fingerprint:
        """Call it once the last partition has given its last step."""
        return Fingerprint(None, None)


def ready(batch: Batch) -> Step:
    return lambda: [batch]


def fingerprint_of(input: Input, stored: Hashed) -> Fingerprint:
    """Hash what is left of `stored`, and check that it was the whole input."""
    with stored:
        digest = stored.finish()
    input.check_unchanged()
    if input.size is not None and stored.count < input.size:
        raise DataError(f"{input.name} ended after {stored.count:,} of {input.size:,} bytes.", "Try again.")
    return Fingerprint(digest, stored.count)
