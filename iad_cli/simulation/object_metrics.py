"""Metrics of an every-object job's boxes, and the least time that its candidates would allow."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.boxes import iou
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset
from iad_cli.engine.annotations import NONE, ROW, SOURCES, Rows
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.times import Times


def matched_iou(kept: Rows, dataset: Dataset, alpha: float) -> Floats:
    """Match as many boxes as can be, one to one, with objects of their class at `alpha`.

    Return each box's IoU with its object, or 0 if it has none.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    objects, count = dataset.objects.take(~dataset.objects.crowd), len(dataset.images.names)
    overlap = np.zeros(len(kept))
    groups = rows_by_group(kept["item"], count), rows_by_group(objects.image, count)
    for ours, true in zip(*groups, strict=True):
        if len(ours) and len(true):
            fit = iou(kept["box"][ours, None], objects.boxes[true])
            fit *= kept["label"][ours, None] == objects.label[true]
            match = maximum_bipartite_matching(csr_array(fit >= alpha), perm_type="column")
            overlap[ours] = fit[np.arange(len(ours)), match] * (match >= 0)
    return overlap


def ideal_annotations(
    candidates: Candidates, images: Ints, dataset: Dataset, alpha: float, times: Times
) -> Rows:
    """Return the work of somebody who knows which candidates would be accepted, and as what."""
    objects = dataset.objects
    objects = objects.take(np.isin(objects.image, images) & ~objects.crowd)
    match = Matcher(candidates.boxes, candidates.image, len(dataset.images.names))
    overlap, best = match(objects.boxes, objects.image)
    boxes, endings, fits = np.zeros(len(best), ROW), np.zeros(len(images), ROW), overlap >= alpha
    boxes["item"], boxes["label"], boxes["box"] = objects.image, objects.label, objects.boxes
    boxes["box"][fits] = candidates.boxes[best[fits]]
    boxes["source"] = np.where(fits, SOURCES.index("verified"), SOURCES.index("drawn"))
    boxes["seconds"] = np.where(fits, times.verify_seconds, times.draw_seconds)
    endings["item"], endings["label"], endings["seconds"] = images, NONE, times.scan_seconds
    endings["source"] = SOURCES.index("finished")
    return np.concatenate([boxes, endings])
