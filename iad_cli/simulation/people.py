"""The base of the simulated annotators, and those for pairs and masks. They read ground truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from msgspec.structs import replace

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson
from iad_cli.engine.times import Times
from iad_cli.simulation.annotator import SimulatedAnnotator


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
        person = cast(SimulatedPerson, self)  # each job's question types ask only what it can do
        answers = [types[question.kind].simulate(question, person) for question in questions]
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
