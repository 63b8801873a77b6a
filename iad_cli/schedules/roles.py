"""The two parties that a schedule deals with. Neither shows it a true box unpaid."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Collected, Dataset, Proposals

Propose = Callable[[Collected, Ints], Proposals]
"""From the boxes collected so far and some pairs, to the proposals for those pairs of a detector
that is trained on those boxes. With no box, that is the weak detector."""


class Annotator(Protocol):
    def verify(self, pairs: Ints, boxes: Floats) -> Bools: ...

    def draw(self, pairs: Ints) -> Floats: ...


class TruthfulAnnotator:
    """Answers from the ground truth. Whoever asks, it draws the same object of a pair."""

    def __init__(self, dataset: Dataset, alpha: float, generator: np.random.Generator) -> None:
        truth, self._alpha = dataset.truth, alpha
        self._match = Matcher(truth.boxes, truth.pair, len(dataset.pairs))
        shuffled = generator.permutation(len(truth.pair))
        _, first = np.unique(truth.pair[shuffled], return_index=True)
        self._drawn = truth.boxes[shuffled[first]]

    def verify(self, pairs: Ints, boxes: Floats) -> Bools:
        return self.measure(pairs, boxes) >= self._alpha

    def draw(self, pairs: Ints) -> Floats:
        return self._drawn[pairs]

    def measure(self, pairs: Ints, boxes: Floats) -> Floats:
        """Return each box's IoU. This is for metrics: no schedule asks it."""
        return self._match(boxes, pairs)[0]
