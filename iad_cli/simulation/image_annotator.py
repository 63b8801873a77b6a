"""The simulated annotator of whole images, who knows which objects still lack a box."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints, read_only, rows_by_group
from iad_cli.core.boxes import iou
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageAnswers, ImageCosts
from iad_cli.engine.dialogs.questions import ACCEPT, DRAW, NO_PROPOSAL, Questions
from iad_cli.simulation.annotator import Drawings
from iad_cli.simulation.annotator_models import AnnotatorModel

HIDES = 0.3
"""A box that is accepted unasked hides the object that it overlaps most, from this IoU on."""


class ImageAnnotator:
    """One such person annotates a job once. Whatever the method, they draw an object alike.

    Attributes:
        candidates: The questions are about these.
    """

    def __init__(
        self, dataset: Dataset, model: AnnotatorModel, alpha: float, costs: ImageCosts, seed: int
    ) -> None:
        self.model, self.alpha, self.costs = model, alpha, costs
        self._objects = objects = dataset.objects.take(~dataset.objects.crowd)
        self._rows = rows_by_group(objects.image, len(dataset.images.names))
        self._lacks_box = np.ones(len(objects.image), dtype=bool)
        self._generator = Stream.ANNOTATOR.generator(seed)
        drawings = Drawings.sample(model, objects.boxes, Stream.DRAW.generator(seed))
        self._drawings = drawings.inside(dataset.images.sizes[objects.image])
        self.about(Candidates.none())

    def about(self, candidates: Candidates, population: Ints | None = None) -> "ImageAnnotator":
        """Return this person, who is from now on asked about these candidates.

        A box of an audit's `population` is shown among the others of it. So of two that fit one
        object, only the first gets a yes, whichever of them the sample holds.
        """
        self.candidates = candidates
        self._in_population = np.isin(
            np.arange(len(candidates.image)), [] if population is None else population
        )
        self._claimant = np.full(len(self._lacks_box), NO_PROPOSAL)
        for row in np.flatnonzero(self._in_population):
            objects = self._rows[candidates.image[row]]
            free = self._claimant[objects] == NO_PROPOSAL
            objects = objects[free & (self._objects.label[objects] == candidates.labels[row])]
            overlap = iou(candidates.boxes[row], self._objects.boxes[objects])
            if overlap.max(initial=0) >= self.alpha:
                self._claimant[objects[overlap.argmax()]] = row
        return self

    def answer(self, questions: Questions) -> ImageAnswers:
        count, costs = len(questions.action), self.costs
        drawing, unasked = questions.action == DRAW, questions.action == ACCEPT
        boxes, proposed = np.full((count, 4), np.nan), np.full(count, -1)
        shown = self.candidates.take(questions.proposal[~drawing])
        boxes[~drawing], proposed[~drawing] = shown.boxes, shown.labels

        found = np.full(count, -1)
        for row, image in enumerate(questions.dialog):
            objects = self._rows[image]
            lacking = objects[self._lacks_box[objects]]
            if drawing[row]:
                found[row] = lacking[0] if len(lacking) else -1
            elif unasked[row]:
                found[row] = self._hidden(objects, boxes[row])
            else:
                if self._in_population[proposal := questions.proposal[row]]:
                    lacking = lacking[np.isin(self._claimant[lacking], (NO_PROPOSAL, proposal))]
                found[row] = self._recognised(lacking, boxes[row], proposed[row])
        has_object = found >= 0
        self._lacks_box[found[has_object]] = False

        drawn, accepted = drawing & has_object, ~drawing & has_object | unasked
        labels = proposed.copy()
        labels[has_object & ~unasked] = self._objects.label[found[has_object & ~unasked]]
        relabelled = accepted & (labels != proposed)
        judging = np.where(drawing, costs.scan_seconds, costs.verify_seconds * (1 + relabelled))
        seconds = judging * ~unasked * self.model.pace(count, self._generator)
        boxes[drawn] = self._drawings.boxes[found[drawn]]
        seconds[drawn] = costs.draw_seconds * self._drawings.pace[found[drawn]]
        return ImageAnswers(accepted, drawn, boxes, seconds, labels, relabelled)

    def _hidden(self, objects: Ints, box: Floats) -> int:
        overlap = iou(box, self._objects.boxes[objects])
        return int(objects[overlap.argmax()]) if overlap.max(initial=0) >= HIDES else -1

    def _recognised(self, lacking: Ints, box: Floats, label: int) -> int:
        """Return the object that a box is accepted for: one of its class, if there is one."""
        overlap = iou(box, self._objects.boxes[lacking])
        alike = self._objects.label[lacking] == label
        for among in (overlap * alike, overlap * ~alike):
            if (best := among.max(initial=0, keepdims=True)).any():
                seen = self.model.perceive(read_only(best), read_only(box[None]), self._generator)
                if seen[0] >= self.alpha:
                    return int(lacking[among.argmax()])
        return -1
