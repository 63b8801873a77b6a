"""IAD-Auto for whole images: which boxes an audit may auto-accept, and how earlier ones fared."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.agents.images.probability import ProbabilityModel
from iad_cli.core.arrays import Bools, Columns, Floats, Ints, offsets_from_owners, rows_by_group
from iad_cli.core.boxes import iou
from iad_cli.core.suppression import suppress_boxes
from iad_cli.engine.annotations import Box
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import Context, ImageState, corners

MIN_PROBABILITY = 0.5
MAX_OVERLAP = 0.3
"""Boxes that may be auto-accepted overlap no more than this, so that each has its own object."""


def most_confident(found: Candidates, model: ProbabilityModel) -> tuple[Ints, Floats]:
    """Return the candidates that are fit for an audit's population, and their ranks.

    A rank goes up to 1 for the likeliest. Unlike a probability, it means much the same in every
    batch.
    """
    parts = [found.take(rows) for rows in rows_by_group(found.image, 0) if len(rows)] or [found]
    probability = np.empty(len(found.image))
    wrong = np.concatenate([model(part, Context.of(part, [])).wrong for part in parts])
    probability[np.argsort(found.image, kind="stable")] = 1 - wrong
    rows = np.lexsort((-probability, found.image))
    rows = rows[probability[rows] >= MIN_PROBABILITY]
    rows = rows[
        suppress_boxes(offsets_from_owners(found.image[rows], 0), found.boxes[rows], MAX_OVERLAP)
    ]
    return rows, (probability[rows].argsort(kind="stable").argsort() + 1) / len(rows)


@dataclass(frozen=True)
class Outcomes(Columns):
    """The (N,) ranks of a finished batch's most confident boxes, and whether each was correct."""

    rank: Floats
    correct: Bools

    @classmethod
    def of_batch(
        cls,
        images: Sequence[ImageState],
        model: ProbabilityModel,
        alpha: float,
        audited: Container[tuple[int, Box]],
    ) -> "Outcomes":
        """Judge by the answers. The `audited` boxes stand for those that were auto-accepted."""
        found = Candidates.join([image.proposed for image in images])
        rows, rank = most_confident(found, model)
        judged = zip(*(judge_candidates(image, alpha) for image in images), strict=True)
        correct, is_unseen = (np.concatenate(column)[rows] for column in judged)
        places = zip(
            found.image[rows].tolist(), map(tuple, found.boxes[rows].tolist()), strict=True
        )
        sample = np.flatnonzero([place in audited for place in places])
        chosen = np.arange(len(rows))
        if not len(sample):
            return cls(rank, correct).take(~is_unseen)
        chosen[is_unseen] = np.resize(sample, is_unseen.sum())
        return cls(rank, correct).take(chosen)


def judge_candidates(image: ImageState, alpha: float) -> tuple[Bools, Bools]:
    """Tell which proposed candidates are correct, and which were auto-accepted."""
    found, place = image.proposed, image.judgements()
    overlap = np.c_[iou(found.boxes[:, None], corners(image.boxes)), np.zeros(len(place))]
    labels = np.array([*(each.label for each in image.boxes), -1])[overlap.argmax(axis=1)]
    matches = (overlap.max(axis=1) >= alpha) & (labels == found.labels)
    source = np.array([*(each.source for each in image.judged), ""])[place]
    return np.where(
        place < 0, matches, np.isin(source, ("verified", "reviewed"))
    ), source == "unasked"
