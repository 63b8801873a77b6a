"""Delivered boxes are measured against every object, and so is the best that could be asked."""

import numpy as np

from iad_cli.core.arrays import Floats, rows_by_group
from iad_cli.core.boxes import iou
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageCosts, ImageTranscript
from iad_cli.engine.dialogs.questions import DRAW, NO_PROPOSAL, VERIFY


def matched_iou(delivered: ImageTranscript, dataset: Dataset, alpha: float) -> Floats:
    """Match as many boxes as can be, one to one, with objects of their class at `alpha`.

    Return each box's IoU with its object, or 0 if it has none.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    objects, count = dataset.objects.take(~dataset.objects.crowd), len(dataset.images.names)
    overlap = np.zeros(len(delivered.labels))
    groups = rows_by_group(delivered.dialog, count), rows_by_group(objects.image, count)
    for ours, true in zip(*groups, strict=True):
        if len(ours) and len(true):
            fit = iou(delivered.boxes[ours, None], objects.boxes[true])
            fit *= delivered.labels[ours, None] == objects.label[true]
            match = maximum_bipartite_matching(csr_array(fit >= alpha), perm_type="column")
            overlap[ours] = fit[np.arange(len(ours)), match] * (match >= 0)
    return overlap


def ideal_dialogs(
    candidates: Candidates, images: np.ndarray, dataset: Dataset, alpha: float, costs: ImageCosts
) -> ImageTranscript:
    """Return the dialogs of somebody who knows which candidates would be accepted, and as what."""
    objects = dataset.objects
    objects = objects.take(np.isin(objects.image, images) & ~objects.crowd)
    match = Matcher(candidates.boxes, candidates.image, len(dataset.images.names))
    overlap, best = match(objects.boxes, objects.image)
    accepted, boxes = overlap >= alpha, objects.boxes.copy()
    boxes[accepted] = candidates.boxes[best[accepted]]

    def then_finishing(column: np.ndarray, value: object) -> np.ndarray:
        return np.concatenate([column, np.full((len(images), *column.shape[1:]), value)])

    return ImageTranscript(
        dialog=np.r_[objects.image, images],
        action=then_finishing(np.where(accepted, VERIFY, DRAW), DRAW),
        proposal=then_finishing(np.where(accepted, best, NO_PROPOSAL), NO_PROPOSAL),
        accepted=then_finishing(accepted, False),
        drawn=then_finishing(~accepted, False),
        boxes=then_finishing(boxes, np.nan),
        seconds=then_finishing(
            np.where(accepted, costs.verify_seconds, costs.draw_seconds), costs.scan_seconds
        ),
        labels=then_finishing(objects.label, -1),
        relabelled=np.zeros(len(accepted) + len(images), dtype=bool),
    )
