"""Delivered boxes are measured against every object, and so is the best that could be asked."""

import numpy as np

from iad_cli.core.arrays import Floats, offsets_from_owners, owners, take_groups
from iad_cli.core.boxes import iou
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset
from iad_cli.dialogs.candidates import Candidates
from iad_cli.dialogs.image_state import ImageCosts, ImageTranscript
from iad_cli.dialogs.questions import DRAW, NO_PROPOSAL, VERIFY


def matched_iou(delivered: ImageTranscript, dataset: Dataset, alpha: float) -> Floats:
    """Match as many boxes as can be, one to one, with objects of their class at `alpha`.

    Return each box's IoU with its object, or 0 if it has none.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    objects, overlap = dataset.objects.take(~dataset.objects.crowd), np.zeros(len(delivered.labels))
    objects = objects.take(np.argsort(objects.image, kind="stable"))
    offsets = offsets_from_owners(objects.image, len(dataset.images.names))
    bounds, target = take_groups(offsets, delivered.dialog)
    box = owners(bounds)
    fits = iou(delivered.boxes[box], objects.boxes[target]) >= alpha
    fits &= delivered.labels[box] == objects.label[target]
    shape = len(overlap), len(objects.image)
    graph = csr_array((np.ones(fits.sum()), (box[fits], target[fits])), shape)
    match = maximum_bipartite_matching(graph, perm_type="column")
    overlap[match >= 0] = iou(delivered.boxes[match >= 0], objects.boxes[match[match >= 0]])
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
