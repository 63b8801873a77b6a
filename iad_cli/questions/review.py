"""Review: many boxes at once, on their image or as a grid of crops. Only wrong ones are touched."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Proposal
from iad_cli.engine.effects import Effect, FinishImage, moved_edges
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.question_type import QuestionType, SimulatedPerson
from iad_cli.questions.adjust import correct, expected_corrections

T = TypeVar("T")
GRID = 24
"""A grid takes the boxes of further images until it has this many."""
FEW = 3
"""An image that is expected to have fewer good boxes than this has them reviewed in grids."""


class Review(QuestionType):
    kind, answers = "review", ("reviewed",)

    def options(self, image: ImageState) -> Iterator[Option]:
        """Offer each candidate, to be joined with others. An image's class has only one review."""
        e, item, is_grid = image.estimates, image.state.item, _suits_a_grid(image)
        done = {each.label for each in image.state.having("reviewed")}
        if (last := image.previous) and last.kind == self.kind:
            done |= {each.label for each in (last.proposals if is_grid else image.proposals)}
        seconds = image.times.seconds({"reviewed": 1, "clicks": e.wrong})
        seconds += image.times.seconds(expected_corrections(e))
        columns = seconds, e.on_object, image.errors.review * e.wrong
        for shown, cost, boxes, errors in zip(image.proposals, *map(list, columns), strict=True):
            if shown.label not in done:
                own = replace(shown, item=item) if is_grid else shown
                question = Question(self.kind, item, (own,))
                yield Option(question, cost, boxes, errors, group=shown.label * is_grid)

    def regroup(self, questions: list[Question]) -> list[Question]:
        """Fill grids with the boxes of one class."""
        grids: list[Question] = []
        for each in sorted((q for q in questions if q.is_grid), key=lambda q: q.proposal.label):
            is_alike = grids and grids[-1].proposal.label == each.proposal.label
            if is_alike and len(grids[-1].proposals) < GRID:
                grids[-1] = replace(grids[-1], proposals=grids[-1].proposals + each.proposals)
            else:
                grids.append(each)
        return grids + [each for each in questions if not each.is_grid]

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        searched = [] if question.is_grid else [each.box for each in question.proposals]
        answer = Answer("reviewed", boxes=tuple(person.review(question)))
        return self.timed(question, answer, person.times, person.search_seconds(question, searched))

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        pairs = verdicts(question, answer.boxes)
        return [effect for shown, kept in pairs for effect in correct(shown, kept, "reviewed")]

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        """A wrong box takes a click to pick or delete it, and then its edges and its class."""
        counts = Counter(reviewed=len(question.proposals))
        for shown, kept in zip(question.proposals, answer.boxes, strict=True):
            edges = sum(moved_edges(shown.box, kept.box)) if kept else 0
            is_renamed = bool(kept and kept.label != shown.label)
            counts.update(clicks=(not kept or edges > 0 or is_renamed) + edges)
            counts.update(relabelled=is_renamed)
        return counts


class ReviewMasks(Review):
    """A grid of masks, in which the wrong ones are clicked away."""

    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        kept = (None if person.judge(question, p) is None else p for p in question.proposals)
        return self.timed(question, Answer("reviewed", boxes=tuple(kept)), person.times)

    def effects(self, question: Question, answer: Answer) -> list[Effect]:
        effects: list[Effect] = []
        for shown, kept in verdicts(question, answer.boxes):
            if kept and (kept.box, kept.label) != (shown.box, shown.label):
                raise IadError("In a grid, a mask is kept as it is, or rejected with null.")
            effects += correct(shown, kept, "reviewed")
            effects += [FinishImage(item=shown.item)] * bool(kept)
        return effects


def verdicts(question: Question, boxes: Sequence[T]) -> Iterator[tuple[Proposal, T]]:
    """Pair each of a review's proposals with what was made of it."""
    if len(boxes) != len(question.proposals):
        raise IadError(
            f"This answer needs `boxes`: for each of the {len(question.proposals)} proposals in"
            " turn, its box and class, or null to delete it."
        )
    return zip(question.proposals, boxes, strict=True)


def _suits_a_grid(image: ImageState) -> bool:
    """A grid has no time for searching, and next to none for switching. Otherwise the two tie."""
    t = image.times
    extras = t.size_seconds, t.crowding_seconds, t.action_switch_seconds, t.class_switch_seconds
    return any(extras) or bool(image.probabilities.sum() + len(image.boxes) < FEW)
