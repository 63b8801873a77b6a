"""The metrics tell how many masks a method yields, and how good they are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.jobs.masks.outcome import Outcome

MATCH_IOU = 0.5
MEASURES = ("pool", "questions", "accepted", "quality", "sq", "precision")


@dataclass(frozen=True)
class MaskTruth:
    """A judge holds the ground truth of N masks, as the simulated annotator and for the metrics.

    Attributes:
        classes: The number of classes.
        label: (N,) is each mask's class.
        iou: (N,) is each mask's best IoU with an object of its class.
        match: (N,) is a number for that object.
        k_iou: A mask is correct at this IoU.
    """

    classes: int
    label: Ints
    iou: Floats
    match: Ints
    k_iou: float

    def ask(self, masks: Ints) -> Bools:
        return self.iou[masks] >= self.k_iou

    def covered(self, outcome: Outcome) -> int:
        """Count the objects that have a correct mask."""
        return len(np.unique(self.match[outcome.accepted[self.ask(outcome.accepted)]]))

    def by_class(self, outcome: Outcome) -> pd.DataFrame:
        """Return a row a class. Of its `masks`, those on one object count once in `accepted`."""
        masks = outcome.accepted
        on_object = masks[self.iou[masks] > MATCH_IOU]
        best_first = on_object[np.argsort(-self.iou[on_object], kind="stable")]
        matched = best_first[np.unique(self.match[best_first], return_index=True)[1]]
        return pd.DataFrame(
            {
                "pool": np.bincount(self.label, minlength=self.classes),
                "questions": self._count(outcome.asked),
                "accepted": self._count(masks) - self._count(on_object) + self._count(matched),
                "quality": self._mean(masks, self.iou[masks]),
                "sq": self._mean(matched, self.iou[matched]),
                "precision": self._mean(masks, self.ask(masks).astype(float)),
                "masks": self._count(masks),
                "matched": self._count(matched),
            }
        )

    def _count(self, masks: Ints) -> Ints:
        return np.bincount(self.label[masks], minlength=self.classes)

    def _mean(self, masks: Ints, values: Floats) -> Floats:
        count = self._count(masks)
        return np.bincount(self.label[masks], values, self.classes) / np.where(count, count, np.nan)


def total(classes: pd.DataFrame) -> dict[str, float]:
    """Sum up some rows of `MaskTruth.by_class`. Quality alone is a mean over the classes."""

    def mean(column: str, weight: str) -> float:
        count = classes[weight].sum()
        return (classes[column] * classes[weight]).sum() / count if count else np.nan

    return {
        **{name: int(classes[name].sum()) for name in MEASURES[:3]},
        "quality": classes.quality.mean(),
        "sq": mean("sq", "matched"),
        "precision": mean("precision", "masks"),
    }
