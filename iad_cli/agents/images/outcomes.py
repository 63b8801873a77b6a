"""What a finished image's answers show about each of its candidates, asked about or not."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints
from iad_cli.core.boxes import edges_to_move, iou
from iad_cli.engine.annotations import ACCEPTED, ADDED
from iad_cli.engine.image_state import ON_OBJECT, SAME_OBJECT, Context, ImageState, corners, rivalry


@dataclass(frozen=True)
class CandidateOutcomes(Columns):
    """The outcome that each of an image's N proposed candidates had, or would have had.

    A candidate that was left when drawing began is judged by the boxes that were added from then
    on, as those are all the objects that lacked one.

    Attributes:
        source: (N,) The source of its annotation, or "" if it was not shown.
        moment: (N,) How many boxes were judged before it was shown, or before drawing began.
        fits: (N,) Whether it fits an object that lacked a box.
        near: (N,) Whether it is on such an object, and does not fit.
        edges: (N,) The number of its edges to move, if it is near.
        right_class: (N,) Whether it has that object's class.
        target: (N,) That object's place among the judged boxes.
    """

    source: np.ndarray
    moment: Ints
    fits: Bools
    near: Bools
    edges: Ints
    right_class: Bools
    target: Ints

    @classmethod
    def of(cls, image: ImageState) -> "CandidateOutcomes":
        found, judged, place = image.proposed, image.judged, image.judgements()
        sources = np.array([*(each.source for each in judged), ""])
        drawing = np.append(np.isin(sources[:-1], ADDED), True).argmax()
        moment, is_kept = np.where(place < 0, drawing, place), [each.is_kept for each in judged]
        lacking = (np.arange(len(judged)) >= moment[:, None]) & np.array(is_kept, dtype=bool)
        boxes = corners(judged)
        overlap = np.c_[iou(found.boxes[:, None], boxes) * lacking, np.zeros(len(place))]
        target, best = overlap.argmax(axis=1), overlap.max(axis=1)
        fits = np.where(place < 0, best >= image.alpha, np.isin(sources[place], ACCEPTED))
        near, edges = ~fits & (best >= ON_OBJECT), np.zeros(len(place), dtype=int)
        edges[near] = edges_to_move(found.boxes[near], boxes[target[near]], image.alpha)
        # A box that was moved until it just fits is nearer to its proposal than the object is.
        moved = np.array([*(a.placed.bit_count() * (a.source == "mended") for a in judged), 0])
        edges = np.maximum(edges, moved[target]).clip(min=1)
        labels = np.array([*(each.label for each in judged), -1])
        return cls(
            sources[place], moment, fits, near, edges, labels[target] == found.labels, target
        )

    def context(self, image: ImageState) -> tuple[Context, Bools]:
        """Return each candidate's context at its `moment`, and whether it could be asked then."""
        found, is_shown = image.proposed, self.source != ""
        kept = [at for at, each in enumerate(image.judged) if each.is_kept]
        boxed = iou(found.boxes[:, None], corners(image.boxes)) >= SAME_OBJECT
        boxed &= found.labels[:, None] == [each.label for each in image.boxes]
        gone: Floats = np.where(boxed, kept, np.inf).min(axis=1, initial=np.inf)
        gone = np.where(is_shown, np.minimum(gone, self.moment), gone)
        context = Context.of(found, image.judged, self.moment, rivalry(found, self.moment, gone))
        return context, (gone >= self.moment) & (self.source != "unasked")
