"""A pool holds predicted masks, measured against the ground truth."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from iad_cli.core.arrays import Floats, Ints, read_only
from iad_cli.core.ids import SourceIds
from iad_cli.core.masks import Predicted, mask_box
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Images
from iad_cli.jobs.masks.search import Ask
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.mask_metrics import MaskTruth


@dataclass(frozen=True)
class Pool:
    """A pool's N masks come with their images, and with how well they match the true objects.

    Attributes:
        masks: Their `counts` are empty in a pool that was stored without its pixels.
        iou: (N,) is each mask's best IoU with an object of its class, or with that of its box.
        match: (N,) is a number for that object. Both are ground truth, for `judge` alone.
        objects: The number of objects to find.
        ids: The source's ids. Those of objects go by the masks' `prompt`, if boxes were given.
    """

    name: str
    images: Images
    classes: list[str]
    masks: Predicted
    iou: Floats
    match: Ints
    objects: int
    recipe: dict[str, Any]
    notes: tuple[str, ...] = ()
    ids: SourceIds = field(default_factory=SourceIds)

    @property
    def has_pixels(self) -> bool:
        return len(self.masks.counts) == len(self.masks.scores)

    def take(self, rows: Ints) -> "Pool":
        return replace(
            self, masks=self.masks.take(rows), iou=self.iou[rows], match=self.match[rows]
        )

    def judge(self, k_iou: float) -> MaskTruth:
        return MaskTruth(len(self.classes), self.masks.label, self.iou, self.match, k_iou)

    def annotator(self, model: AnnotatorModel, k_iou: float, seed: int) -> Ask:
        """Return a simulated annotator, whose answer about a mask is always the same."""
        sizes = self.images.sizes[self.masks.image]
        boxes = np.c_[np.zeros_like(sizes), sizes]
        if self.has_pixels and type(model).perceive is not AnnotatorModel.perceive:
            boxes = np.array(list(map(mask_box, self.masks.counts, sizes))).reshape(-1, 4)
        seen = model.verify(read_only(self.iou), boxes, Stream.ANNOTATOR.generator(seed))
        return (np.asarray(seen) >= k_iou).__getitem__

    def commonest_first(self) -> Ints:
        """Return the classes that have a mask."""
        counts = np.bincount(self.masks.label)
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
