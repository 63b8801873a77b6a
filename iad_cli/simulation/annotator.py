"""The simulated annotator is the one party to a dialog that knows the ground truth."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats, Ints, owners, read_only
from iad_cli.core.boxes import clip, sort_corners
from iad_cli.core.matching import Matcher
from iad_cli.core.parallel import for_group_blocks
from iad_cli.core.records import Dataset, Proposals
from iad_cli.engine.dialogs.questions import ACCEPT, ADJUST, DRAW, Answers, Costs, Questions
from iad_cli.engine.dialogs.series import Series
from iad_cli.simulation.annotator_models import AnnotatorModel

UNIT_SQUARE = np.array([0.0, 0, 1, 1])
"""A stand-in for an object whose true box is not at hand. Errors of drawing scale with the box."""


class Truth:
    """A dataset's objects, to measure boxes against and to pick the drawn one from."""

    def __init__(self, dataset: Dataset) -> None:
        self._objects = objects = dataset.truth
        self._match = Matcher(objects.boxes, objects.pair, len(dataset.pairs))

    def iou(self, pairs: Ints, boxes: Floats) -> Floats:
        """Return the best IoU of each of (N, 4) `boxes` with an object of its pair."""
        return self._match(boxes, pairs)[0]

    def proposal_iou(self, proposals: Proposals) -> Floats:
        """Return the best IoU of each of the (N,) proposals for the dataset's pairs."""
        overlap = np.empty(len(proposals.scores))

        def measure(pairs: slice, bounds: Ints) -> None:
            rows = slice(bounds[0], bounds[-1])
            overlap[rows] = self.iou(pairs.start + owners(bounds), proposals.boxes[rows])

        for_group_blocks(measure, proposals.offsets)
        return overlap

    def pick_objects(self, generator: np.random.Generator) -> Floats:
        """Return the (P, 4) box of a random object of each pair."""
        shuffled = generator.permutation(len(self._objects.pair))
        _, first = np.unique(self._objects.pair[shuffled], return_index=True)
        return self._objects.boxes[shuffled[first]]


@dataclass(frozen=True)
class Drawings:
    """The (P, 4) box that would be drawn in each dialog, and the (P,) pace of that."""

    pace: Floats
    boxes: Floats

    @classmethod
    def sample(
        cls, model: AnnotatorModel, objects: Floats, generator: np.random.Generator
    ) -> "Drawings":
        pace = np.asarray(model.pace(len(objects), generator))
        return cls(pace, np.asarray(model.draw(read_only(objects), generator)))

    def inside(self, sizes: Floats) -> "Drawings":
        """Return them with each box the right way round, and inside its image."""
        return Drawings(self.pace, clip(sort_corners(self.boxes), sizes))


@dataclass(frozen=True)
class Judgements:
    """The (N,) IoU that each proposal of a series seems to have, and its (N,) pace."""

    iou: Floats
    pace: Floats

    @classmethod
    def sample(
        cls,
        model: AnnotatorModel,
        proposals: Proposals,
        iou: Floats,
        series: Series,
        generator: np.random.Generator,
    ) -> "Judgements":
        """Draw them for all `proposals`, so that they do not depend on `series.nms`."""
        seen = model.verify(read_only(iou), read_only(proposals.boxes), generator)
        pace = model.pace(len(iou), generator)
        return cls(np.asarray(seen)[series.rows], np.asarray(pace)[series.rows])


@dataclass(frozen=True)
class SimulatedAnnotator:
    """A simulated annotator for one series, who accepts what seems to reach `alpha`."""

    series: Series
    judgements: Judgements
    drawings: Drawings
    alpha: float
    costs: Costs
    adjust_seconds: float | None = None

    @property
    def margin(self) -> Floats:
        """Return the IoU by which each proposal seems to pass. This is a training fold's label."""
        return self.judgements.iou - self.alpha

    def answer(self, questions: Questions) -> Answers:
        action, count, costs = questions.action, len(questions.action), self.costs
        accepted, boxes, seconds = action == ACCEPT, np.empty((count, 4)), np.zeros(count)

        (rows,) = (action != DRAW).nonzero()
        proposal = questions.proposal[rows]
        boxes[rows] = self.series.boxes.take(proposal, axis=0)
        seconds[rows] = costs.verify_seconds * self.judgements.pace[proposal] * ~accepted[rows]
        accepted[rows] |= self.judgements.iou[proposal] >= self.alpha

        drawn = (action == DRAW) | ((action == ADJUST) & ~accepted)
        (rows,) = drawn.nonzero()
        dialog = questions.dialog[rows]
        editing = costs.draw_seconds if self.adjust_seconds is None else self.adjust_seconds
        boxes[rows] = self.drawings.boxes[dialog]
        mean = np.where(action[rows] == DRAW, costs.draw_seconds, editing)
        seconds[rows] += mean * self.drawings.pace[dialog]
        return Answers(accepted, drawn, boxes, seconds)
