"""Drawing one box for an image-class pair."""

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.effects import AddBox, Effect, FinishImage
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson


class Draw(QuestionType):
    kind, answers = "draw", ("box", "absent")

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        return person.draw(question) or Answer("absent", person.times.verify_seconds)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value == "absent":
            return [FinishImage("absent")]
        return [drawn_box(answer), FinishImage()]

    def activity(self, answer: Answer) -> str:
        return "draw" if answer.value == "box" else "skip"


def drawn_box(answer: Answer) -> AddBox:
    if answer.box is None:
        raise IadError("This answer needs a box: x0, y0, x1, y1.")
    return AddBox(Proposal(answer.box, answer.label), "drawn")
