"""What an agent can learn from dialogs that were really held, with no ground truth."""

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, leading_false, owners, ranks
from iad_cli.core.boxes import iou
from iad_cli.dialogs.series import Series
from iad_cli.strategies.training_set import TrainingSet

NEAR_IOU = 0.1
"""A proposal that overlaps the collected box less than this may be on another object."""


def label_series(
    series: Series,
    proposed: Floats,
    asked: Bools,
    accepted: Bools,
    collected: Floats,
    image: Ints,
    alpha: float,
) -> TrainingSet:
    """Label N entries, with their `proposed` boxes, by the answers and the P `collected` boxes.

    An entry that was `asked` has its answer. Any other is accepted if it matches the collected
    box, rejected if it is a near miss, and left out if it is elsewhere. Entries after an accepted
    one are left out too, since no dialog reaches them.
    """
    pair = owners(series.offsets)
    overlap = iou(proposed, collected[pair])
    accepted = np.where(asked, accepted, overlap >= alpha)
    reached = ranks(series.offsets) <= leading_false(series.offsets, accepted)[pair]
    known = asked | (reached & (overlap >= min(NEAR_IOU, alpha)))

    kept = series.keep(known)
    return TrainingSet(kept, accepted[known], image).take(np.flatnonzero(kept.lengths))
