"""What an agent learns from: one fold's series, and the annotator's answers to them."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, take_groups
from iad_cli.dialogs.annotator import SimulatedAnnotator
from iad_cli.dialogs.plans import Costs
from iad_cli.dialogs.series import Series


@dataclass(frozen=True)
class TrainingSet:
    """Holds only pairs that have a proposal: the others leave nothing to decide."""

    series: Series
    accepted: Bools
    """(N,) the answer to each entry."""
    image: Ints
    """(P,) the image of each pair, so that validation can hold out whole images."""
    margin: Floats | None = None
    """(N,) by how much IoU each entry passes, or if negative fails, where that is known."""

    def take(self, pairs: Ints) -> "TrainingSet":
        _, entries = take_groups(self.series.offsets, pairs)
        margin = None if self.margin is None else self.margin[entries]
        series = self.series.take(pairs)
        return TrainingSet(series, self.accepted[entries], self.image[pairs], margin)

    def replay(self, costs: Costs) -> tuple[SimulatedAnnotator, Series]:
        """Return an annotator who gives these answers, and the series to ask it about."""
        series = replace(self.series, rows=np.arange(len(self.accepted)))
        return SimulatedAnnotator(self.accepted.astype(float), 1, costs), series
