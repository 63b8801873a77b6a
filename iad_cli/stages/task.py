"""The annotation task of one experiment, split into folds."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from iad_cli.agents.training_set import TrainingSet
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import require
from iad_cli.core.files import digest
from iad_cli.dialogs.annotator import SimulatedAnnotator
from iad_cli.dialogs.folds import assign_folds
from iad_cli.dialogs.plans import Costs
from iad_cli.dialogs.series import Series
from iad_cli.stages.detect import Detection
from iad_cli.stages.featurize import Featurized


class Stream(IntEnum):
    """Each use of the seed has random numbers of its own, so that none shifts another's."""

    FOLDS = 0
    PROB = 1
    RL = 2
    DRAW = 3
    BATCHES = 4
    TREE = 5
    SEARCH = 6
    AUDIT = 7


@dataclass(frozen=True)
class Task:
    key: str
    """Covers everything here but the annotator's times."""
    about: str
    classes: list[str]
    series: Series
    nms: float
    annotator: SimulatedAnnotator
    image: Ints
    fold: Ints
    """(P,) the image and the fold of each pair."""
    folds: int
    seed: int

    def training_sets(self) -> list[TrainingSet]:
        """Return each fold's own pairs and answers: the only truth that its agents receive."""
        whole = TrainingSet(self.series, self.annotator.accepts(self.series), self.image)
        usable = np.where(self.series.lengths > 0, self.fold, -1)
        return [whole.take(np.flatnonzero(usable == fold)) for fold in range(self.folds)]

    def generators(self, stream: Stream) -> list[np.random.Generator]:
        return [np.random.default_rng([self.seed, stream, fold]) for fold in range(self.folds)]


def make_task(
    detection: Detection, featurized: Featurized, alpha: float, costs: Costs, folds: int, seed: int
) -> Task:
    table = detection.table
    image = table.pairs.image
    count = len(np.unique(image))
    require(folds <= count, "folds", folds, f"at most the number of annotated images, {count}")
    return Task(
        key=digest(featurized.key, alpha, folds, seed),
        about=f"{detection.about}, alpha {alpha}, seed {seed}",
        classes=table.pairs.classes,
        series=featurized.series,
        nms=featurized.nms,
        annotator=SimulatedAnnotator(table.iou, alpha, costs),
        image=image,
        fold=assign_folds(image, folds, np.random.default_rng([seed, Stream.FOLDS])),
        folds=folds,
        seed=seed,
    )
