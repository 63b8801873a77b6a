"""Adjusting: a verification in which a loose box can be made to fit, by moving its edges."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NONE, Proposal
from iad_cli.engine.effects import AddBox, BoxSource, Effect, RejectCandidate, moved_edges
from iad_cli.engine.image_state import Estimates, ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.question_type import SimulatedPerson
from iad_cli.engine.times import Actions
from iad_cli.questions.verify import Verify


class Adjust(Verify):
    answers = *Verify.answers, "adjust"
    page_module = Path(__file__).with_name("verify.js")

    def options(self, image: ImageState) -> Iterator[Option]:
        e, times = image.estimates, image.times
        seconds = times.verify_seconds + times.seconds(expected_corrections(e))
        return self._each(image, seconds, e.on_object)

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        shown, kept = question.proposal, person.adjust(question)
        if kept is None or kept == shown:
            answer = Answer("yes" if kept else "no")
        elif kept.box == shown.box:
            answer = Answer("relabel", label=kept.label)
        else:
            answer = Answer("adjust", box=kept.box, label=kept.label)
        return self.timed(question, answer, person.times)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        if answer.value != "adjust":
            return super().effects(question, answer)
        if answer.box is None:
            raise IadError("This answer needs a box: x0, y0, x1, y1.")
        shown = question.proposal
        label = shown.label if answer.label == NONE else answer.label
        return correct(shown, Proposal(answer.box, label), "verified")

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        edges = sum(moved_edges(question.proposal.box, answer.box)) if answer.box else 0
        return super().actions(question, answer) + Counter(clicks=edges)

    def activity(self, answer: Answer) -> str:
        return "adjust" if answer.value == "adjust" else super().activity(answer)


def expected_corrections(e: Estimates) -> Actions:
    """Return the expected edges and changes of class that make each candidate right."""
    return {"clicks": e.near * e.edges, "relabelled": e.on_object * (1 - e.right_class)}


def correct(shown: Proposal, kept: Proposal | None, source: BoxSource) -> list[Effect]:
    """Return the effects of making a proposal into the box `kept`, or of refusing it.

    A box that stays as it is gets the `source`.
    """
    if kept is None:
        return [RejectCandidate(shown)]
    new = replace(shown, box=kept.box, label=kept.label)
    if new.box != shown.box:
        return [RejectCandidate(shown), AddBox(new, "mended", moved_edges(shown.box, new.box))]
    return [AddBox(new, source if new == shown else "relabelled")]
