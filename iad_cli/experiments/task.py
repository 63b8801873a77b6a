"""The annotation task of one experiment, split into folds."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.errors import require
from iad_cli.dialogs.annotator import SimulatedAnnotator
from iad_cli.dialogs.folds import assign_folds
from iad_cli.dialogs.imperfect import ImperfectAnnotator, costs_with_switching
from iad_cli.dialogs.plans import Costs
from iad_cli.dialogs.series import Series
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.featurize import Featurized
from iad_cli.experiments.settings import Settings
from iad_cli.storage.files import digest
from iad_cli.strategies.training_set import TrainingSet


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
    PLUS = 8
    ANNOTATOR = 9
    PILOT = 10
    INTERVALS = 11
    LEARNING = 12
    CONTROLS = 13


@dataclass(frozen=True)
class Task:
    key: str
    """Covers everything here but the annotator's times and drawing."""
    about: str
    classes: list[str]
    series: Series
    nms: float
    annotator: ImperfectAnnotator
    image: Ints
    fold: Ints
    """(P,) the image and the fold of each pair."""
    folds: int
    seed: int

    def learns_from(self, fold: int) -> Bools:
        """Tell which pairs a fold's agents train on. They are scored on the others."""
        return self.fold == fold

    def training_sets(self) -> list[TrainingSet]:
        """Return each fold's own pairs and answers: the only truth that its agents receive."""
        margin = self.annotator.iou[self.series.rows] - self.annotator.alpha
        whole = TrainingSet(self.series, self.annotator.accepts(self.series), self.image, margin)
        usable = self.series.lengths > 0
        return [whole.take(np.flatnonzero(usable & self.learns_from(f))) for f in range(self.folds)]

    def planning_costs(self) -> list[Costs]:
        """Return the times that each fold's agents plan by."""
        costs, switch = self.annotator.costs, self.annotator.settings.action_switch_seconds
        return [costs_with_switching(*data.replay(costs), switch) for data in self.training_sets()]

    def generators(self, stream: Stream) -> list[np.random.Generator]:
        return [np.random.default_rng([self.seed, stream, fold]) for fold in range(self.folds)]


def make_task(detection: Detection, featurized: Featurized, settings: Settings) -> Task:
    table, alpha, folds, seed = detection.table, settings.alpha, settings.folds, settings.seed
    image = table.pairs.image
    count = len(np.unique(image))
    require(folds <= count, "folds", folds, f"at most the number of annotated images, {count}")
    exact = SimulatedAnnotator(table.iou, alpha, settings.costs)
    luck = np.random.default_rng([seed, Stream.ANNOTATOR])
    return Task(
        key=digest(featurized.key, alpha, folds, seed, settings.annotator.uncertainty),
        about=f"{detection.about}, alpha {alpha}, seed {seed}",
        classes=table.pairs.classes,
        series=featurized.series,
        nms=featurized.nms,
        annotator=ImperfectAnnotator.sample(exact, len(image), settings.annotator, luck),
        image=image,
        fold=assign_folds(image, folds, np.random.default_rng([seed, Stream.FOLDS])),
        folds=folds,
        seed=seed,
    )
