"""Verification: does this box fit an object tightly?"""

from collections.abc import Iterator

from msgspec.structs import replace

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NONE
from iad_cli.engine.effects import AddBox, Effect, FinishImage, RejectCandidate
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson


class Verify(QuestionType):
    """Verification in a whole image, where a box may also be accepted as another class."""

    kind, answers = "verify", ("yes", "no", "relabel")

    def options(self, image: ImageState) -> Iterator[Option]:
        """Offer each candidate. Choosing another class takes as long again as verifying."""
        accepted, seconds = image.probabilities, image.times.verify_seconds
        expected = seconds + seconds * accepted * (1 - image.candidates.class_probability)
        for index, figures in enumerate(zip(expected.tolist(), accepted.tolist(), strict=True)):
            yield Option(image.question(self.kind, index), *figures)

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        label, seconds = person.judge(question, question.proposal), person.times.verify_seconds
        if label is None or label == question.proposal.label:
            return Answer("no" if label is None else "yes", seconds)
        return Answer("relabel", 2 * seconds, label=label)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        shown = question.proposal
        if answer.value == "no":
            return [RejectCandidate(shown)]
        if answer.value == "yes" or answer.label == shown.label:
            return [AddBox(shown)]
        if answer.label == NONE:
            raise IadError("This answer needs a class.")
        return [AddBox(replace(shown, label=answer.label), "relabelled")]

    def activity(self, answer: Answer) -> str:
        return "relabel" if answer.value == "relabel" else "verify"


class VerifyPair(Verify):
    """Verification for an image-class pair, which ends with its first box."""

    answers = "yes", "no", "absent"

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value == "yes":
            return [AddBox(question.proposal), FinishImage()]
        ending = [FinishImage("absent")] if answer.value == "absent" else []
        return [RejectCandidate(question.proposal), *ending]

    def activity(self, answer: Answer) -> str:
        return "skip" if answer.value == "absent" else "verify"
