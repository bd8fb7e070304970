"""The sizes at which the engine changes gear. Tests pass smaller ones, so that small inputs take the paths of large."""

from typing import NamedTuple


class Tuning(NamedTuple):
    block_bytes: int = 2 << 20  # Read in one step.
    skim_block_bytes: int = 256_000  # Decides which rows a skim reads.
    # These three decide an output's bytes, and so how many rows fit a budget.
    slice_bytes: int = 1 << 20  # Of the sample, parsed in one step.
    row_group_slices: int = 12
    trial_bytes: int = 8 << 20  # A smaller sample gets at most one short trial before it is encoded whole.
    # These decide only how much is spilled to disk.
    review_bytes: int = 8 << 20  # Of candidates, before any are pruned.
    reach_bytes: int = 5 << 20  # The solver may look this far, whatever the size asked for.
    slack_bytes: int = 32 << 20  # Of pruned candidates, below which compacting does not pay.
    guessed_rows: int = 2000  # The fewest that a guess leaves.
    shuffle_bytes: int = 12 << 20  # Sorted in memory.
    pause_seconds: tuple[float, ...] = (0.1, 0.5, 1.5, 4.0)  # Between tries at a URL.
