"""The detector's own labels for an image, and their scores on each batch before it is learnt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.agents.images.auto import judge_candidates
from iad_cli.core.arrays import Columns, Floats, Ints
from iad_cli.core.suppression import suppress_in_one_image
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import Context, ImageModel, ImageState

THRESHOLDS = np.array([0.3, 0.4, 0.5, 0.6, 0.7])
USUAL = 2
"""The probabilities from which a box may be made a label, and the index of the usual one."""
NMS = 0.5


@dataclass(frozen=True)
class RankedBoxes:
    """The `rows` of an image's candidates that suppression leaves, by falling `probability`."""

    rows: Ints
    labels: Ints
    probability: Floats

    @classmethod
    def of(cls, found: Candidates, model: ImageModel) -> "RankedBoxes":
        probability = 1 - model(found, Context.of(found, [])).wrong
        rows = np.argsort(-probability, kind="stable")
        rows = rows[suppress_in_one_image(found.boxes[rows], NMS)]
        return cls(rows, found.labels[rows], probability[rows])

    @property
    def uncertainty(self) -> float:
        """The variance of the number of right boxes, which rises with the errors to be expected."""
        return float(self.probability @ (1 - self.probability))

    def likeliest(self, classes: int) -> Floats:
        """Return each class's highest probability."""
        best = np.zeros(classes)
        np.maximum.at(best, self.labels, self.probability)
        return best


@dataclass(frozen=True)
class Scores(Columns):
    """How the detector's labels would have fared on I images that people have finished.

    Attributes:
        trained: (I,) How many images were finished before its batch.
        seconds: (I,) The time that it took.
        labels: (I, T) The labels at each of the `THRESHOLDS`.
        right: (I, T) The right ones.
        objects: (I, C) The objects of each class.
        found: (I, C) Those that have a right label at the usual threshold.
        likeliest: (I, C) As in `RankedBoxes`, and so is the `uncertainty`.
    """

    image: Ints
    trained: Ints
    seconds: Floats
    labels: Ints
    right: Ints
    objects: Ints
    found: Ints
    likeliest: Floats
    uncertainty: Floats

    @classmethod
    def of_batch(
        cls, images: Sequence[ImageState], model: ImageModel, trained: int, classes: int
    ) -> "Scores":
        rows = []
        for image in images:
            ranked = RankedBoxes.of(image.proposed, model)
            is_label = ranked.probability >= THRESHOLDS[:, None]
            is_right = is_label & judge_candidates(image, image.alpha)[0][ranked.rows]
            true = np.array([each.label for each in image.boxes], dtype=int)
            objects = np.bincount(true, minlength=classes)
            found = np.bincount(ranked.labels[is_right[USUAL]], minlength=classes)
            seconds = sum(each.seconds for each in image.state.annotations)
            counts = is_label.sum(axis=1), is_right.sum(axis=1).clip(max=len(true)), objects
            rest = np.minimum(found, objects), ranked.likeliest(classes), ranked.uncertainty
            rows.append((image.state.item, trained, seconds, *counts, *rest))
        return cls(*map(np.array, zip(*rows, strict=True)))

    def errors(self, threshold: int) -> Ints:
        """Return the (2, I) wrong labels and missed objects."""
        right = self.right[:, threshold]
        return np.array([self.labels[:, threshold], self.objects.sum(axis=1)]) - right
