"""A detector is scored by its mean average precision, as PASCAL VOC 2007 defines it.

pycocotools gives another figure. It lets a box take its second-best object when the best is
taken, and measures overlap with an object that need not be found as it does with a crowd.
"""

import numpy as np

from iad_cli.core.arrays import Bools
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset, Detections, Pairs

MIN_IOU = 0.5
RECALLS = np.arange(11) / 10


def every_pair(dataset: Dataset) -> Pairs:
    """Pair every image with every class: a detector under test is not told which are present."""
    count = len(dataset.classes)
    image, label = np.divmod(np.arange(len(dataset.images.names) * count), count)
    return Pairs(dataset.images, dataset.classes, image, label)


def mean_average_precision(found: Detections, dataset: Dataset) -> float:
    """Score what was `found`, over the classes that have an object.

    Difficult objects and crowds need not be found, and finding them counts for nothing. Nor does
    a box that matches no object where the truth is known to be incomplete.
    """
    objects, count = dataset.objects, len(dataset.classes)
    optional = objects.difficult | objects.crowd
    keys = [rows.image * count + rows.label for rows in (objects, found)]
    pairs, pair = np.unique(np.concatenate(keys), return_inverse=True)
    true_pair, found_pair = np.split(pair, [len(objects.image)])

    order = np.argsort(-found.scores, kind="stable")
    match = Matcher(objects.boxes, true_pair, len(pairs))
    overlap, target = match(found.boxes[order], found_pair[order])
    target[overlap < MIN_IOU] = -1
    correct = np.zeros(len(target), dtype=bool)
    correct[np.unique(target, return_index=True)[1]] = True  # an object's later boxes are wrong
    correct &= target >= 0
    is_excused = np.isin(keys[1][order], dataset.incomplete @ [count, 1])
    label = np.where(np.where(target >= 0, optional[target], is_excused), -1, found.label[order])

    wanted = np.bincount(objects.label[~optional], minlength=count)
    scores = [_average_precision(correct[label == c], wanted[c]) for c in np.flatnonzero(wanted)]
    return float(np.mean(scores)) if scores else np.nan


def _average_precision(correct: Bools, objects: int) -> float:
    """Average, over eleven levels of recall, the best precision at that recall or more."""
    hits = correct.cumsum()
    precision, recall = hits / np.arange(1, len(hits) + 1), hits / objects
    return float(np.mean([precision[recall >= level].max(initial=0) for level in RECALLS]))
