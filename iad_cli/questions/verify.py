"""Verification: does this box fit an object tightly?"""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NONE
from iad_cli.engine.effects import AddBox, Effect, FinishImage, RejectCandidate
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson


class Verify(QuestionType):
    """Verification in a whole image, where a box may also be accepted as another class."""

    kind = "verify"
    answers: ClassVar[tuple[str, ...]] = "yes", "no", "relabel"

    def options(self, image: ImageState) -> Iterator[Option]:
        """Offer each candidate. Choosing another class takes as long again as verifying."""
        e = image.estimates
        actions = {"verifications": 1, "relabelled": e.fits * (1 - e.right_class)}
        return self._each(image, image.times.seconds(actions), e.fits)

    def _each(self, image: ImageState, seconds: Floats, boxes: Floats) -> Iterator[Option]:
        columns = seconds, boxes, image.errors.verify * image.estimates.wrong
        for shown, *figures in zip(image.proposals, *(c.tolist() for c in columns), strict=True):
            yield Option(Question(self.kind, image.state.item, (shown,)), *figures)

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        label = person.judge(question, question.proposal)
        if label is None or label == question.proposal.label:
            return self.timed(question, Answer("no" if label is None else "yes"), person.times)
        return self.timed(question, Answer("relabel", label=label), person.times)

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        is_renamed = answer.label not in (NONE, question.proposal.label)
        return Counter(verifications=1, relabelled=int(is_renamed))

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
