"""What a batch of dialogs yields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.records import Collected
from iad_cli.dialogs.plans import Costs

DIALOGS = {"X": (0, True), "V": (1, False), "VX": (1, True), "VV": (2, False)}
"""The paper's names for dialogs, and each one's verifications and whether it ends in drawing."""


@dataclass(frozen=True)
class Batch:
    episodes: int
    """How many pairs were asked about."""
    questions: int
    """How many boxes were verified."""
    pair: Ints
    """(N,) the pairs that got their box."""
    boxes: Floats
    drawn: Bools
    verifications: Ints
    """(N,) over each one's whole dialog, earlier rounds included."""

    def seconds(self, costs: Costs) -> float:
        return self.questions * costs.verify_seconds + int(self.drawn.sum()) * costs.draw_seconds

    def dialog_counts(self) -> dict[str, int]:
        counts = {
            name: int(np.sum((self.verifications == asked) & (self.drawn == drawn)))
            for name, (asked, drawn) in DIALOGS.items()
        }
        return {**counts, "other": len(self.pair) - sum(counts.values())}


def collect(batches: Sequence[Batch]) -> Collected:
    """Return the batches' boxes, by pair. A verified one is as it was proposed."""
    pair = np.concatenate([np.zeros(0, dtype=int), *(batch.pair for batch in batches)])
    boxes = np.concatenate([np.zeros((0, 4)), *(batch.boxes for batch in batches)])
    order = np.argsort(pair)
    return Collected(pair[order], boxes[order])
