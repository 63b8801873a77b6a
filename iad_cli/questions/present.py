"""Presence: is there any object of this class in the image?"""

from iad_cli.engine.effects import Effect, FinishImage, MarkPresent
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson


class Present(QuestionType):
    kind, answers = "present", ("yes", "no", "absent")

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        return Answer("yes" if person.draw(question) else "no", person.times.verify_seconds)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value == "yes":
            return [MarkPresent()]
        return [FinishImage("absent" if answer.value == "absent" else "finished")]
