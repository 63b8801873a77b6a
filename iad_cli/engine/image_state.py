"""What an agent knows of one image: its candidates, and what the answers so far say of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints
from iad_cli.core.boxes import area, intersection, iou, pairwise_iou, touching
from iad_cli.engine.annotations import ACCEPTED, ADDED, REFUSED, Annotation, ItemState, Proposal
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.state import SAME_BOX
from iad_cli.engine.question import Question
from iad_cli.engine.times import ErrorRates, Times

SAME_OBJECT = 0.7
"""A candidate is never asked about if it has this IoU with a kept box of its class."""
ON_OBJECT = 0.3
"""From this IoU on, a box is on an object, and its edges can be moved until it fits."""
NEAR = 0.4
"""A rejection counts against the candidates that have this IoU with its box."""


@dataclass(frozen=True)
class Context(Columns):
    """What the boxes and rejections in its image say of each of N candidates.

    Attributes:
        boxed_alike: (N,) The best IoU with a kept box of its class.
        boxed: (N,) The best IoU with any kept box.
        nested: (N,) The largest area that it shares with a kept box, as a part of the smaller.
        rejected: (N,) The best IoU with a rejected box.
        rejections_near: (N,) The number of rejected boxes near it.
        boxes: (N,) The number of kept boxes in the image.
        rejections: (N,) The number of rejected boxes in the image.
        rival: (N,) The highest product of IoU and score among the better candidates that are left.
    """

    boxed_alike: Floats
    boxed: Floats
    nested: Floats
    rejected: Floats
    rejections_near: Floats
    boxes: Floats
    rejections: Floats
    rival: Floats

    @classmethod
    def of(
        cls,
        candidates: Candidates,
        judged: Sequence[Annotation],
        known: Ints | None = None,
        rival: Floats | None = None,
    ) -> "Context":
        """Compare candidates with `judged` boxes: each with the first (N,) `known`, or all."""
        ours, boxes = candidates.boxes, corners(judged)
        counts = np.full(len(ours), len(judged)) if known is None else known
        is_kept = np.array([each.is_kept for each in judged], dtype=bool)
        labels = np.array([each.label for each in judged], dtype=int)
        row, column = touching(ours, boxes)
        row, column = (each[column < counts[row]] for each in (row, column))
        a, b, kept = ours[row], boxes[column], is_kept[column]
        overlap, alike = iou(a, b), candidates.labels[row] == labels[column]
        nested = intersection(a, b) / np.minimum(area(a), area(b))
        largest = overlap * kept * alike, overlap * kept, nested * kept, overlap * ~kept
        boxed = np.r_[0.0, is_kept.cumsum()][counts]
        near = np.bincount(row, ~kept & (overlap >= NEAR), len(ours)).astype(float)
        others = near, boxed, counts - boxed, rivalry(candidates) if rival is None else rival
        return cls(*[*(_largest(values, row, len(ours)) for values in largest), *others])


def rivalry(found: Candidates, moment: Ints | None = None, gone: Floats | None = None) -> Floats:
    """Return `Context.rival`. At a candidate's (N,) `moment`, those (N,) `gone` are left out."""
    row, better = touching(found.boxes, found.boxes)
    is_left = True if moment is None or gone is None else gone[better] >= moment[row]
    values = iou(found.boxes[row], found.boxes[better]) * found.quality[better]
    is_rival = (better < row) & ~(found.are_distinct[row] & found.are_distinct[better])
    return _largest(values * is_rival * is_left, row, len(found.boxes))


def _largest(values: Floats, row: Ints, rows: int) -> Floats:
    largest = np.zeros(rows)
    np.maximum.at(largest, row, values)
    return largest


@dataclass(frozen=True)
class Estimates(Columns):
    """What is expected of each of N candidates, if it is asked about.

    Attributes:
        fits: (N,) The probability that it fits an object without a box, of any class.
        near: (N,) The probability that it is on such an object, and does not fit.
        edges: (N,) The number of edges to move, if it is near.
        right_class: (N,) The probability that its class is the object's.
    """

    fits: Floats
    near: Floats
    edges: Floats
    right_class: Floats

    @property
    def on_object(self) -> Floats:
        return self.fits + self.near

    @property
    def wrong(self) -> Floats:
        """The probability that it cannot be delivered as it is."""
        return 1 - self.fits * self.right_class


class ImageModel(Protocol):
    """What a job has learnt from its answers.

    Attributes:
        examples: (K, 5) The class and the box of some recent objects, in fractions of their images.
    """

    @property
    def examples(self) -> Floats: ...

    def __call__(self, candidates: Candidates, context: Context) -> Estimates: ...

    def missing_seconds(self, times: Times) -> float:
        """Return the time to box an object whose candidate was not asked about."""


@dataclass(frozen=True)
class ImageState:
    """One image of an every-object job, with no ground truth.

    Attributes:
        state: The image's annotations.
        size: (2,) Its width and height.
        proposed: All that the detector has proposed for it.
        alpha: The IoU at which a box fits.
        previous: The last question that was answered about it, if that is known.
    """

    state: ItemState
    size: Floats
    proposed: Candidates
    times: Times
    model: ImageModel
    alpha: float
    errors: ErrorRates
    previous: Question | None

    @property
    def boxes(self) -> list[Annotation]:
        return self.state.boxes

    @cached_property
    def judged(self) -> list[Annotation]:
        """The kept and the refused boxes, oldest first."""
        return [each for each in self.state.annotations if each.box]

    @cached_property
    def candidates(self) -> Candidates:
        """The candidates that can still be asked about, by falling score."""
        return self.unjudged[0].take(self._askable)

    @cached_property
    def estimates(self) -> Estimates:
        """What is expected of each of the `candidates`."""
        return self.model(self.candidates, self.unjudged[1].take(self._askable))

    @property
    def probabilities(self) -> Floats:
        """Each of the `candidates`' probability of being accepted, as any class."""
        return self.estimates.fits

    @cached_property
    def proposals(self) -> list[Proposal]:
        """The `candidates`, as questions show them."""
        found = self.candidates
        return list(map(Proposal, map(tuple, found.boxes.tolist()), found.labels.tolist()))

    def question(self, kind: str, *candidates: int, data: object = None) -> Question:
        """Return a question that shows some of the `candidates`, given by their indices."""
        shown = tuple(self.proposals[index] for index in candidates)
        return Question(kind, self.state.item, shown, data=data)

    def judgements(self) -> Ints:
        """Return each proposed candidate's place among the `judged`, or -1 if it was not shown."""
        is_shown = np.array([each.source not in ADDED for each in self.judged], dtype=bool)
        same = (pairwise_iou(self.proposed.boxes, corners(self.judged)) > SAME_BOX) & is_shown
        return np.where(same.any(axis=1), same.argmax(axis=1) if self.judged else 0, -1)

    @property
    def was_asked_about_others(self) -> bool:
        """Whether a person has accepted another detector's box, such as an audit's frozen label."""
        same = pairwise_iou(corners(self.state.having(*ACCEPTED)), self.proposed.boxes)
        return bool((same.max(axis=1, initial=0) <= SAME_BOX).any())

    @cached_property
    def unjudged(self) -> tuple[Candidates, Context]:
        """The candidates that were not shown, apart from those on an object that has its box."""
        found = self.proposed.take(self.judgements() < 0)
        kept = corners(self.boxes)
        alike = found.labels[:, None] == [each.label for each in self.boxes]
        is_free = (pairwise_iou(found.boxes, kept) * alike < SAME_OBJECT).all(axis=1)
        is_free &= (pairwise_iou(found.boxes, self._edited()) < ON_OBJECT).all(axis=1)
        return (free := found.take(is_free)), Context.of(free, self.judged)

    def _edited(self) -> Floats:
        """Return the boxes that were moved after their answer. Any candidate may have been one.

        An answer that moves a box also rejects the box as it was shown.
        """
        moved, refused = (corners(self.state.having(*each)) for each in (["mended"], REFUSED))
        return moved[(pairwise_iou(moved, refused) < ON_OBJECT).all(axis=1)]

    @property
    def _askable(self) -> Bools:
        """Nothing is verified once drawing has begun, except for classes that were added since."""
        labels, marks = self.unjudged[0].labels, self.state.having(*ADDED, "outdated")
        if not marks:
            return np.ones(len(labels), dtype=bool)
        return (labels >= marks[-1].label) & (marks[-1].source == "outdated")


def corners(annotations: Sequence[Annotation]) -> Floats:
    """Return the (N, 4) boxes of annotations."""
    return np.array([each.box for each in annotations], dtype=float).reshape(-1, 4)
