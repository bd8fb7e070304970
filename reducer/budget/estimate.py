"""How many raw bytes of candidates fill the output, as far as the scan can tell."""

from functools import partial

import numpy as np

from reducer.budget.limits import Limits, Sizes
from reducer.formats.codec import Codec
from reducer.formats.writer import Target
from reducer.reading.dataset import Dataset
from reducer.sampling.reservoir import Reservoir
from reducer.sampling.strata import MOST_STRATA
from reducer.writing.encoder import Encoder, PartChooser
from reducer.writing.slices import Sample, middle_part, spread_parts


class SizeEstimate:
    """A figure that was found elsewhere. Workers have no encoder, and go by the driver's."""

    def __init__(self, raw_bytes: float = np.inf) -> None:
        self._raw_bytes = raw_bytes

    def capacity(self, reservoir: Reservoir, codecs: list[Codec], bound: bool) -> float:
        """If `bound`, it errs on the high side."""
        return self._raw_bytes


class TrialEstimate(SizeEstimate):
    """Encodes a few megabytes, with an encoder of its own, so that what it learns cannot sway the solver."""

    def __init__(self, limits: Limits, target: Target, dataset: Dataset) -> None:
        self._limits, self._encoder = limits, Encoder(target, [], dataset)

    def capacity(self, reservoir: Reservoir, codecs: list[Codec], bound: bool) -> float:
        sample = Sample(reservoir.spool, reservoir.admits, np.ones(MOST_STRATA))
        return min(self._encoded(sample, codecs, bound), *(limit.capacity(sample, bound) for limit in self._limits))

    def _encoded(self, sample: Sample, codecs: list[Codec], bound: bool) -> float:
        encoder = self._encoder = self._encoder.for_codecs(codecs)
        if encoder.overhead is not None or not self._limits.most_bytes:
            return self._limits.most_bytes or np.inf
        # Neighbours may compress better than a spread, so a bound tries both.
        spread: PartChooser = partial(spread_parts, most=12 if bound else 4)
        trials = [encoder.trial(sample, parts) for parts in ([spread, middle_part] if bound else [spread])]
        fills = [self._limits.fill(Sizes(trial.bytes, trial.loaded_bytes)) for trial in trials]
        return trials[0].raw_bytes / max(min(fills), 1e-30)
