"""What an agent knows of one image: its candidates, and what the answers so far say of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Columns, Floats, Ints
from iad_cli.core.boxes import area, intersection, iou
from iad_cli.engine.annotations import Annotation, ItemState, Proposal
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.state import SAME_BOX
from iad_cli.engine.question import Question, Times

SAME_OBJECT = 0.7
"""A candidate is never asked about if it has this IoU with a kept box of its class."""
EDITED_OBJECT = 0.3
"""Nor if it has this IoU with a moved box of any class, which may have begun as that candidate."""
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
    """

    boxed_alike: Floats
    boxed: Floats
    nested: Floats
    rejected: Floats
    rejections_near: Floats
    boxes: Floats
    rejections: Floats

    @classmethod
    def of(
        cls, candidates: Candidates, judged: Sequence[Annotation], known: Ints | None = None
    ) -> "Context":
        """Compare candidates with `judged` boxes: each with the first (N,) `known`, or all."""
        ours, boxes = candidates.boxes[:, None], corners(judged)
        counts = np.full(len(ours), len(judged)) if known is None else known
        is_known = np.arange(len(judged)) < counts[:, None]
        is_kept = np.array([each.is_kept for each in judged], dtype=bool)
        kept, refused, overlap = is_known & is_kept, is_known & ~is_kept, iou(ours, boxes)
        alike = candidates.labels[:, None] == [each.label for each in judged]
        nested = intersection(ours, boxes) / np.minimum(area(ours), area(boxes))
        largest = overlap * (kept & alike), overlap * kept, nested * kept, overlap * refused
        counted = refused & (overlap >= NEAR), kept, refused
        return cls(
            *(values.max(axis=1, initial=0) for values in largest),
            *(flags.sum(axis=1, dtype=float) for flags in counted),
        )


@dataclass(frozen=True)
class ImageState:
    """One image of an every-object job, with no ground truth.

    Attributes:
        state: The image's annotations.
        size: (2,) Its width and height.
        proposed: All that the detector has proposed for it.
        model: A function that gives candidates' probabilities of being accepted.
    """

    state: ItemState
    size: Floats
    proposed: Candidates
    times: Times
    model: Callable[[Candidates, Context], Floats]

    @property
    def boxes(self) -> list[Annotation]:
        return self.state.boxes

    @cached_property
    def judged(self) -> list[Annotation]:
        """The kept and the refused boxes, oldest first."""
        return [each for each in self.state.annotations if each.box]

    @property
    def candidates(self) -> Candidates:
        """The candidates that can still be asked about, by falling score."""
        return self._remaining[0]

    @cached_property
    def probabilities(self) -> Floats:
        """Each of the `candidates`' probability of being accepted, as any class."""
        return self.model(*self._remaining)

    def question(self, kind: str, *candidates: int, data: object = None) -> Question:
        """Return a question that shows some of the `candidates`, given by their indices."""
        found = self.candidates
        shown = (Proposal(tuple(found.boxes[i].tolist()), int(found.labels[i])) for i in candidates)
        return Question(kind, self.state.item, tuple(shown), data=data)

    def judgements(self) -> Ints:
        """Return each proposed candidate's place among the `judged`, or -1 if it was not shown."""
        is_shown = np.array([each.source != "drawn" for each in self.judged], dtype=bool)
        same = (iou(self.proposed.boxes[:, None], corners(self.judged)) > SAME_BOX) & is_shown
        return np.where(same.any(axis=1), same.argmax(axis=1) if self.judged else 0, -1)

    @cached_property
    def _remaining(self) -> tuple[Candidates, Context]:
        found = self.proposed.take(self._askable() & (self.judgements() < 0))
        context = Context.of(found, self.judged)
        edited = iou(found.boxes[:, None], corners(self.state.having("mended")))
        is_free = (context.boxed_alike < SAME_OBJECT) & (edited < EDITED_OBJECT).all(axis=1)
        return found.take(is_free), context.take(is_free)

    def _askable(self) -> Bools:
        """Nothing is verified once drawing has begun, except for classes that were added since."""
        marks = self.state.having("drawn", "outdated")
        if not marks:
            return np.ones(len(self.proposed.labels), dtype=bool)
        return (self.proposed.labels >= marks[-1].label) & (marks[-1].source == "outdated")


def corners(annotations: Sequence[Annotation]) -> Floats:
    """Return the (N, 4) boxes of annotations."""
    return np.array([each.box for each in annotations], dtype=float).reshape(-1, 4)
