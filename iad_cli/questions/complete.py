"""Completing a whole image: draw an object that has no box, or say that nothing is missing."""

from collections import Counter
from typing import ClassVar

from msgspec.structs import replace

from iad_cli.engine.effects import Effect, FinishImage
from iad_cli.engine.question import Answer, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson
from iad_cli.questions.draw import drawn_box


class Complete(QuestionType):
    kind = "complete"
    answers: ClassVar[tuple[str, ...]] = "box", "done"

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        return self.finish(question, person.draw(question), person)

    def finish(self, question: Question, added: Answer | None, person: SimulatedPerson) -> Answer:
        """Return the answer for a box that was `added`, with the time to find its object."""
        if not (added and added.box):
            return self.timed(question, Answer("done"), person.times)
        search = person.search_seconds(question, [added.box])
        if added.value == "box":  # it has the person's own pace
            return replace(added, seconds=added.seconds + search)
        return self.timed(question, added, person.times, search)

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        return Counter(["drawn" if answer.value == "box" else "scans"])

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        return [drawn_box(answer) if answer.value == "box" else FinishImage()]

    def activity(self, answer: Answer) -> str:
        return "draw" if answer.value == "box" else "finish"
