"""The pairs of one experiment, split into folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import iou
from iad_cli.core.errors import require
from iad_cli.core.randomness import Stream
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.folds import assign_folds
from iad_cli.engine.dialogs.loop import Strategy, hold_dialogs
from iad_cli.engine.dialogs.questions import Transcript
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.table.featurize import Featurized
from iad_cli.experiments.table.settings import TableSettings
from iad_cli.simulation.annotator import UNIT_SQUARE, Drawings, Judgements, SimulatedAnnotator
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.episodes import Episodes
from iad_cli.storage.files import digest


@dataclass(frozen=True)
class CrossValidation:
    """P pairs to annotate, their folds, and the simulated annotator.

    Attributes:
        key: A digest of the series, the folds and the annotator's answers, but not the times.
        true_iou: The true IoU of each of the detector's proposals, for the metrics.
        image: (P,) is each pair's image.
        fold: (P,) is each pair's fold.
    """

    key: str
    about: str
    classes: list[str]
    annotator: SimulatedAnnotator
    model: AnnotatorModel
    true_iou: Floats
    image: Ints
    fold: Ints
    folds: int
    seed: int

    @property
    def series(self) -> Series:
        return self.annotator.series

    def learns_from(self, fold: int) -> Bools:
        """Return which pairs a fold's agents train on. They are scored on the others."""
        return self.fold == fold

    @cached_property
    def training_sets(self) -> list[AnsweredProposals]:
        """Return each fold's pairs and their answers: the only truth that its agents receive."""
        whole = AnsweredProposals.given(self.series, self.image, self.annotator.margin)
        usable = self.series.lengths > 0
        return [whole.take(np.flatnonzero(self.learns_from(f)[usable])) for f in range(self.folds)]

    def play(self, strategy: Strategy, pairs: Ints | None = None) -> Transcript:
        """Run the dialogs of some `pairs`, or of all."""
        return hold_dialogs(strategy, DialogState.start(self.series, pairs), self.annotator)

    def episodes(self, transcript: Transcript, is_bound: bool = False) -> Episodes:
        """Sum up each dialog. A bound pays no switching time, so that it stays a bound."""
        model = replace(self.model, action_switch_seconds=0) if is_bound else self.model
        return Episodes.of(transcript, self.series.labels, model, self._delivered_iou)

    def score(self, episodes: Episodes) -> dict[str, float]:
        """Return the metrics in results.csv."""
        return {
            "episodes": len(episodes.seconds),
            "seconds_per_box": episodes.seconds.mean(),
            "verifications_per_box": episodes.verifications.mean(),
            "drawn_fraction": episodes.drawn.mean(),
            "mean_iou": episodes.iou.mean(),
            "precision": np.mean(episodes.iou >= self.annotator.alpha),
        }

    @cached_property
    def _drawn_iou(self) -> Floats:
        return iou(self.annotator.drawings.boxes, UNIT_SQUARE)

    def _delivered_iou(self, ends: Transcript) -> Floats:
        overlap = self._drawn_iou[ends.dialog]
        overlap[ends.accepted] = self.true_iou[self.series.rows[ends.proposal[ends.accepted]]]
        return overlap


def make_task(
    detection: Detection, featurized: Featurized, settings: TableSettings
) -> CrossValidation:
    table, alpha, folds, seed = detection.table, settings.alpha, settings.folds, settings.seed
    image, series, model = table.pairs.image, featurized.series, settings.annotator
    count = np.count_nonzero(np.bincount(image))
    require(folds <= count, "folds", folds, f"at most the number of annotated images, {count}")
    generator = Stream.ANNOTATOR.generator(seed)
    judgements = Judgements.sample(model, table.proposals, table.iou, series, generator)
    drawings = Drawings.sample(model, np.tile(UNIT_SQUARE, (len(image), 1)), generator)
    times = settings.costs, model.adjust_seconds
    return CrossValidation(
        key=digest(featurized.key, alpha, folds, seed, judgements.iou),
        about=f"{detection.about}, alpha {alpha}, seed {seed}",
        classes=table.pairs.classes,
        annotator=SimulatedAnnotator(series, judgements, drawings, alpha, *times),
        model=model,
        true_iou=table.iou,
        image=image,
        fold=assign_folds(image, folds, Stream.FOLDS.generator(seed)),
        folds=folds,
        seed=seed,
    )
