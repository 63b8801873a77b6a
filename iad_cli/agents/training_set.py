"""What an agent learns from: one fold's series, and the annotator's answers to them."""

from dataclasses import dataclass

from iad_cli.core.arrays import Bools, Ints, take_groups
from iad_cli.dialogs.series import Series


@dataclass(frozen=True)
class TrainingSet:
    """Holds only pairs that have a proposal: the others leave nothing to decide."""

    series: Series
    accepted: Bools
    """(N,) the answer to each entry."""
    image: Ints
    """(P,) the image of each pair, so that validation can hold out whole images."""

    def take(self, pairs: Ints) -> "TrainingSet":
        _, entries = take_groups(self.series.offsets, pairs)
        return TrainingSet(self.series.take(pairs), self.accepted[entries], self.image[pairs])
