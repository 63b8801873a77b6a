"""The simulated annotator of an every-object job."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from iad_cli.core.arrays import Floats, Ints, read_only, rows_by_group
from iad_cli.core.boxes import iou, move_worst_edge
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.engine.annotations import NONE, Box, Proposal
from iad_cli.engine.image_state import ON_OBJECT
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.times import Times
from iad_cli.simulation.annotator import Drawings
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.people import BasePerson


class ImagePerson(BasePerson):
    """Answers about whole images, by the boxes that each question shows.

    Whatever the method, they draw an object in the same way, and overlook the same objects. They
    remember which object they meant by a box, however badly it fits.

    Attributes:
        preview: A function that gives the machine's offer for some clicks.
    """

    def __init__(
        self,
        dataset: Dataset,
        model: AnnotatorModel,
        alpha: float,
        times: Times,
        seed: int,
        preview: Callable[[Question, Any], Any] = lambda question, clicks: None,
    ) -> None:
        self.model, self.alpha, self.times, self.preview = model, alpha, times, preview
        self._objects = objects = dataset.objects.take(~dataset.objects.crowd)
        self._rows = rows_by_group(objects.image, len(dataset.images.names))
        self._sizes = dataset.images.sizes
        self._meant: dict[tuple[int, Box | None], int] = {}
        self._generator, hand = Stream.ANNOTATOR.generator(seed), Stream.DRAW.generator(seed)
        drawings = Drawings.sample(model, objects.boxes, hand)
        self._drawings = drawings.inside(self._sizes[objects.image])
        self._is_noticed = hand.random(len(objects.image)) >= model.overlook
        # A box does not say where its object's top point is, so that may be anywhere on the edge.
        self._top_points = np.asarray(hand.uniform(*self._drawings.boxes.T[::2]))

    def judge(self, question: Question, proposal: Proposal) -> int | None:
        (kept,) = self._correct(question, question.item, [proposal], self.model.verify_error, False)
        return kept.label if kept else None

    def adjust(self, question: Question) -> Proposal | None:
        shown = [question.proposal]
        return self._correct(question, question.item, shown, self.model.verify_error, True)[0]

    def review(self, question: Question) -> list[Proposal | None]:
        kept: dict[Proposal, Proposal | None] = {}
        for item in question.items:
            shown = [each for each in question.proposals if each.item in (item, NONE)]
            corrected = self._correct(question, item, shown, self.model.review_error, True)
            kept |= zip(shown, corrected, strict=True)
        return [kept[each] for each in question.proposals]

    def draw(self, question: Question) -> Answer | None:
        found = self._next_missing(question)
        return None if found is None else self._draw(found)

    def click(self, question: Question) -> Answer | None:
        """Click an object's top point, and then the worst edge of each offer until one fits."""
        if (found := self._next_missing(question)) is None:
            return None
        aim, label = self._drawings.boxes[found], int(self._objects.label[found])
        placed, offers = np.array([False, True, False, False]), list[list[float]]()

        def offer() -> Floats | None:
            edges = [
                edge if known else None for edge, known in zip(aim.tolist(), placed, strict=True)
            ]
            clicks = {"label": label, "x": float(self._top_points[found]), "edges": edges}
            box = self.preview(question, clicks | {"offers": offers})
            return box and np.array(box)

        if (box := offer()) is None:
            return self._draw(found)
        passes = self._slips(self.model.verify_error)
        while not (passes or self._fits(box, found) or (box == aim).all()):
            moved = move_worst_edge(box[None], aim[None])[0]
            placed |= moved != box
            offers.append(box.tolist())
            box = moved if placed.all() or (better := offer()) is None else better
        self._meant[question.item, (own := tuple(box.tolist()))] = found
        return Answer("clicked", box=own, label=label, placed=tuple(placed.tolist()))

    def search_seconds(self, question: Question, boxes: Sequence[Box]) -> float:
        others, size = len(question.boxed) + len(boxes) - 1, self._sizes[question.item]
        return float(self.times.search_seconds(np.reshape(boxes, (-1, 4)), size, others).sum())

    def pace(self, questions: Sequence[Question]) -> Floats:
        return np.asarray(self.model.pace(len(questions), self._generator))

    def _correct(
        self, question: Question, item: int, shown: list[Proposal], error: float, may_move: bool
    ) -> list[Proposal | None]:
        """Return each box put right, or None. A wrong one stays with the probability `error`."""
        kept: list[Proposal | None] = []
        matches = self._match(shown, self._lacking(question, item))
        for each, (found, fits) in zip(shown, matches, strict=True):
            label = NONE if found == NONE else int(self._objects.label[found])
            if (fits and label == each.label) or self._slips(error):
                kept.append(each)
            elif fits or (may_move and found != NONE):
                kept.append(Proposal(each.box if fits else self._move(each.box, found), label))
            else:
                kept.append(None)
            if box := kept[-1]:
                self._meant[item, box.box] = found
        return kept

    def _match(self, shown: list[Proposal], lacking: Ints) -> list[tuple[int, bool]]:
        """Return each box's object or `NONE`, and whether it seems to fit. No two share one.

        Boxes that fit go first, then those of the object's class, and then the tighter ones.
        """
        boxes = np.array([each.box for each in shown])
        overlap = iou(boxes[:, None], self._objects.boxes[lacking])
        rows, columns = (overlap >= min(ON_OBJECT, self.alpha)).nonzero()
        overlap, objects = overlap[rows, columns], lacking[columns]
        seen = self.model.perceive(read_only(overlap), read_only(boxes[rows]), self._generator)
        fits = np.asarray(seen) >= self.alpha
        alike = self._objects.label[objects] == np.array([each.label for each in shown])[rows]
        matches, taken = [(NONE, False)] * len(shown), set[int]()
        for pair in np.lexsort((-overlap, ~alike, ~fits)).tolist():
            if matches[rows[pair]][0] == NONE and objects[pair] not in taken:
                matches[rows[pair]] = int(objects[pair]), bool(fits[pair])
                taken.add(objects[pair])
        return matches

    def _move(self, box: Box, found: int) -> Box:
        aim = self._drawings.boxes[[found]]
        moved = move_worst_edge(np.array([box]), aim)
        while not (self._fits(moved[0], found) or (moved == aim).all()):
            moved = move_worst_edge(moved, aim)
        return tuple(moved[0].tolist())

    def _fits(self, box: Floats, found: int) -> bool:
        overlap = read_only(iou(box[None], self._objects.boxes[found]))
        seen = self.model.perceive(overlap, read_only(box[None]), self._generator)
        return bool(seen[0] >= self.alpha)

    def _slips(self, rate: float) -> bool:
        return rate > 0 and self._generator.random() < rate

    def _next_missing(self, question: Question) -> int | None:
        lacking = self._lacking(question, question.item)
        return next(iter(lacking[self._is_noticed[lacking]].tolist()), None)

    def _draw(self, found: int) -> Answer:
        box = tuple(self._drawings.boxes[found].tolist())
        self._meant[int(self._objects.image[found]), box] = found
        seconds = self.times.draw_seconds * float(self._drawings.pace[found])
        return Answer("box", seconds, box, int(self._objects.label[found]))

    def _lacking(self, question: Question, item: int) -> Ints:
        """Return the objects that have no box. Somebody else's hides the one that it overlaps most.

        An audit's question shows the population's other boxes, which have no id. Of two that fit
        one object, only the tighter gets a yes, or if they tie, the one further left.
        """
        rows = self._rows[item]
        taken, true = set[int](), self._objects.boxes[rows]
        for each in (each for each in question.boxed if each.item == item and len(rows)):
            meant = self._meant.get((item, each.box))
            if meant == NONE or (meant is not None and meant not in taken):
                taken.add(meant)
                continue
            overlap = iou(np.array(each.box), true)
            if not each.id:
                fits = (overlap >= self.alpha) & (self._objects.label[rows] == each.label)
                own = iou(np.array(asked := question.proposal.box), true)
                overlap *= fits & (overlap >= own if each.proposal.box < asked else overlap > own)
            elif each.source != "unasked":
                overlap *= ~np.isin(rows, list(taken))
            if overlap.max() >= ON_OBJECT:
                taken.add(rows[overlap.argmax()])
        return np.array([row for row in rows.tolist() if row not in taken], dtype=int)
