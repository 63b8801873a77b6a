"""The detector of a job: one that starts it, and perhaps one that learns from its boxes."""

from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.records import Collected, Detected, Proposals
from iad_cli.detectors.base import DetectorSettings, Request
from iad_cli.detectors.table import open_detector
from iad_cli.detectors.trainable import TrainableSettings, is_untrained
from iad_cli.detectors.training import DetectorTraining


class ImprovingDetector:
    """Proposes with the `first` detector, until a `trainable` one has boxes to learn from."""

    def __init__(
        self,
        first: DetectorSettings,
        trainable: TrainableSettings | None,
        request: Request,
        seed: int,
    ) -> None:
        self.training = None if trainable is None else DetectorTraining(trainable, request, seed)
        self.first = (
            self.training.untrained()
            if self.training and is_untrained(first)
            else open_detector(first, request)
        )

    @cached_property
    def initial(self) -> Detected:
        """Return the proposals from before the first box."""
        return self.first.propose()

    def propose(self, collected: Collected, pairs: Ints) -> Proposals:
        """Return proposals for all the job's pairs, of which only `pairs` get any."""
        if self.training and len(collected.pair):
            found = self.training.propose(collected, pairs)
        else:
            found = self.initial.proposals.take(pairs)
        return for_all_pairs(found, pairs, len(self.first.pairs))


def for_all_pairs(found: Proposals, pairs: Ints, count: int) -> Proposals:
    """Return the proposals of some rising `pairs` as those of all `count` pairs."""
    starts = pairs.searchsorted(np.arange(count + 1))
    return Proposals(found.offsets[starts], found.boxes, found.scores)
