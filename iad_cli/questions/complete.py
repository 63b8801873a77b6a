"""Completing a whole image: draw an object that has no box, or say that nothing is missing."""

from iad_cli.engine.effects import Effect, FinishImage
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson
from iad_cli.questions.draw import drawn_box


class Complete(QuestionType):
    kind, answers = "complete", ("box", "done")

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        return person.draw(question) or Answer("done", person.times.scan_seconds)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        return [drawn_box(answer) if answer.value == "box" else FinishImage()]

    def activity(self, answer: Answer) -> str:
        return "draw" if answer.value == "box" else "finish"
