"""The simulated annotators of the three jobs. They answer any question type from ground truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from iad_cli.core.arrays import Bools, Floats, Ints, read_only, rows_by_group
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset
from iad_cli.engine.annotations import Box, Proposal
from iad_cli.engine.question import Answer, Question, Times
from iad_cli.engine.question_type import QuestionType
from iad_cli.simulation.annotator import Drawings, SimulatedAnnotator
from iad_cli.simulation.annotator_models import AnnotatorModel

HIDES = 0.3
"""A box that somebody else gave hides the object that it overlaps most, from this IoU on."""


class BasePerson(ABC):
    times: Times

    @abstractmethod
    def judge(self, question: Question, proposal: Proposal) -> int | None: ...

    def draw(self, question: Question) -> Answer | None:
        return None

    def pace(self, questions: Sequence[Question]) -> Floats:
        """Return the time of each answer but a drawing, as a multiple of the mean."""
        return np.ones(len(questions))

    def answer(
        self, questions: Sequence[Question], types: Mapping[str, QuestionType]
    ) -> list[Answer]:
        answers = [types[question.kind].simulate(question, self) for question in questions]
        for question, answer in zip(questions, answers, strict=True):
            if not (isinstance(answer, Answer) and 0 <= answer.seconds < np.inf):
                name = type(types[question.kind]).__name__
                raise IadError(
                    f"{name}.simulate must give an Answer with its seconds, not {answer!r}."
                )
        if not ((paces := self.pace(questions)) >= 0).all():
            raise IadError("The annotator model's `pace` must give multiples from 0 on.")
        return [
            answer if answer.value == "box" else replace(answer, seconds=answer.seconds * pace)
            for answer, pace in zip(answers, paces.tolist(), strict=True)
        ]


class ImagePerson(BasePerson):
    """Answers about whole images, by the boxes that each question shows.

    Whatever the method, they draw an object in the same way. They remember which object they meant
    by a box, however badly it fits.
    """

    def __init__(
        self, dataset: Dataset, model: AnnotatorModel, alpha: float, times: Times, seed: int
    ) -> None:
        self.model, self.alpha, self.times = model, alpha, times
        self._objects = objects = dataset.objects.take(~dataset.objects.crowd)
        self._rows = rows_by_group(objects.image, len(dataset.images.names))
        self._meant: dict[tuple[int, Box | None], int] = {}
        self._generator = Stream.ANNOTATOR.generator(seed)
        drawings = Drawings.sample(model, objects.boxes, Stream.DRAW.generator(seed))
        self._drawings = drawings.inside(dataset.images.sizes[objects.image])

    def judge(self, question: Question, proposal: Proposal) -> int | None:
        """Prefer an object of the proposal's class to one of another."""
        lacking, box = self._lacking(question), np.array([proposal.box])
        overlap = iou(box, self._objects.boxes[lacking])
        alike = self._objects.label[lacking] == proposal.label
        for among in (overlap * alike, overlap * ~alike):
            if (best := among.max(initial=0, keepdims=True)).any():
                seen = self.model.perceive(read_only(best), read_only(box), self._generator)
                if seen[0] >= self.alpha:
                    self._meant[question.item, proposal.box] = found = lacking[among.argmax()]
                    return int(self._objects.label[found])
        return None

    def draw(self, question: Question) -> Answer | None:
        if not len(lacking := self._lacking(question)):
            return None
        found, box = lacking[0], tuple(self._drawings.boxes[lacking[0]].tolist())
        self._meant[question.item, box] = found
        seconds = self.times.draw_seconds * float(self._drawings.pace[found])
        return Answer("box", seconds, box, int(self._objects.label[found]))

    def pace(self, questions: Sequence[Question]) -> Floats:
        return np.asarray(self.model.pace(len(questions), self._generator))

    def _lacking(self, question: Question) -> Ints:
        """Return the objects that have no box.

        An audit's question shows the population's other boxes, which have no id. Of two that fit
        one object, only the tighter gets a yes, or if they tie, the one further left.
        """
        rows = self._rows[question.item]
        taken, true = set[int](), self._objects.boxes[rows]
        for each in question.boxed if len(rows) else ():
            meant = self._meant.get((question.item, each.box))
            if meant is not None and meant not in taken:
                taken.add(meant)
                continue
            overlap = iou(np.array(each.box), true)
            if not each.id:
                fits = (overlap >= self.alpha) & (self._objects.label[rows] == each.label)
                own = iou(np.array(asked := question.proposal.box), true)
                overlap *= fits & (overlap >= own if each.proposal.box < asked else overlap > own)
            elif each.source != "unasked":
                overlap *= ~np.isin(rows, list(taken))
            if overlap.max() >= HIDES:
                taken.add(rows[overlap.argmax()])
        return np.array([row for row in rows.tolist() if row not in taken], dtype=int)


@dataclass
class PairPerson(BasePerson):
    """Answers about pairs as the `annotator` of their columns would.

    Attributes:
        edits: Whether a rejected box is edited, in `annotator.adjust_seconds`, and not drawn anew.
    """

    annotator: SimulatedAnnotator
    times: Times
    edits: bool = False

    def judge(self, question: Question, proposal: Proposal) -> int | None:
        seen = self.annotator.judgements.iou[self._row(question)]
        return proposal.label if seen >= self.annotator.alpha else None

    def draw(self, question: Question) -> Answer:
        known, pair, seconds = self.annotator, question.item, self.times.draw_seconds
        has_proposal = known.series.offsets[pair] < known.series.offsets[pair + 1]
        if self.edits and has_proposal and known.adjust_seconds is not None:
            seconds = known.adjust_seconds
        box = tuple(known.drawings.boxes[pair].tolist())
        return Answer("box", seconds * float(known.drawings.pace[pair]), box)

    def pace(self, questions: Sequence[Question]) -> Floats:
        paces = self.annotator.judgements.pace
        return np.array([paces[self._row(q)] if q.proposals else 1 for q in questions])

    def _row(self, question: Question) -> int:
        return int(self.annotator.series.offsets[question.item]) + question.proposal.candidate


@dataclass
class MaskPerson(BasePerson):
    """Accepts the masks that the function `accepts` is true for."""

    accepts: Callable[[Ints], Bools]
    times: Times

    def judge(self, question: Question, proposal: Proposal) -> int | None:
        return proposal.label if self.accepts(np.array([proposal.candidate]))[0] else None
