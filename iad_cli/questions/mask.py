"""Verification of a mask: does this outline fit one object?"""

from typing import ClassVar

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.effects import AddBox, Effect, FinishImage, RejectCandidate
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson


class VerifyMask(QuestionType):
    kind = "mask"
    answers: ClassVar[tuple[str, ...]] = "yes", "no"

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        fits = person.judge(question, question.proposal) is not None
        return Answer("yes" if fits else "no", person.times.verify_seconds)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        shown = question.proposal
        if answer.value == "yes":
            return [AddBox(shown), FinishImage()]
        if answer.value == "no":
            return [RejectCandidate(shown)]
        if answer.value == "leave":
            return [RejectCandidate(shown), FinishImage()]
        if not (answer.mask and answer.box):
            raise IadError(
                "The answer mend needs clicks, each as x, y, and true if it is on the object."
            )
        edited = Proposal(answer.box, shown.label, shown.candidate, answer.mask)
        return [RejectCandidate(shown), AddBox(edited, "mended"), FinishImage()]

    def activity(self, answer: Answer) -> str:
        return "verify"


class EditMask(VerifyMask):
    """Verification in which the person may also edit the mask, or leave the object as a box."""

    answers = "yes", "no", "mend", "leave"
