"""Routes: which output a row goes to."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from reducer.formats.writer import Target
from reducer.sampling.draws import folded
from reducer.sampling.order import Order, Selection
from reducer.sampling.tags import Chooser


class OutputFile(NamedTuple):
    target: Target
    inputs: Collection[int] | None = None  # The ordinals of the inputs whose rows it can hold, if not all.


class Route:
    """One sample, in one file. A route may draw several samples, each of the given size, or divide one among files."""

    samples = 1
    keeps_layout = False  # Whether the columns that folder names give stay in folder names.

    def __init__(self, target: Target) -> None:
        self.files: Sequence[OutputFile] = [OutputFile(target)]  # Of each sample.

    def target_for(self, ordinal: int) -> Target:
        """How this input's rows are written."""
        return self.files[0].target

    def deal(self, draws: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """Which sample each row is a candidate for, if there are several, and its draw there."""
        return None, draws

    def divide(self, order: Order, selection: Selection) -> list[Chooser]:
        """The rows of each of a sample's files."""
        return [selection.holds]


class Folds(Route):
    """Disjoint samples. Each draws on its own K-th of the range of draws."""

    def __init__(self, target: Target, count: int) -> None:
        super().__init__(target)
        self.samples = count

    def deal(self, draws: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        return folded(draws, self.samples) if self.samples > 1 else (None, draws)
