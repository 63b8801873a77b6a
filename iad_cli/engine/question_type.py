"""The interface of a question type. Ours are in `questions`, and plug-ins add others."""

import inspect
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol

from msgspec.structs import replace

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import Box, Proposal
from iad_cli.engine.effects import AddBox, Effect, RejectCandidate
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.question import Answer, Option, Question
from iad_cli.engine.times import Times


class SimulatedPerson(Protocol):
    """What a question type can ask of a simulated annotator."""

    times: Times

    def judge(self, question: Question, proposal: Proposal) -> int | None:
        """Return the class of the object without a box that the proposal fits, or None."""

    def draw(self, question: Question) -> Answer | None:
        """Return the answer `box` for an object that has none, or None if there is no such."""

    def adjust(self, question: Question) -> Proposal | None:
        """Return a verification's box with its edges and class put right, or None for a no."""

    def review(self, question: Question) -> list[Proposal | None]:
        """Return each proposal as a review leaves it, or None where it is deleted."""

    def click(self, question: Question) -> Answer | None:
        """Return the answer `clicked` or `box` for an object that has none, if there is one."""

    def search_seconds(self, question: Question, boxes: Sequence[Box]) -> float:
        """Return the time to find some boxes in the question's image."""


class QuestionType(ABC):
    """A kind of question: a Python class, and a page module that shows it in a browser."""

    kind: ClassVar[str]
    answers: ClassVar[tuple[str, ...]]

    def options(self, image: ImageState) -> Iterable[Option]:
        """Return the questions of this type that could be asked about an image now."""
        return ()

    @abstractmethod
    def simulate(self, question: Question, person: SimulatedPerson) -> Answer:
        """Return a simulated person's answer, with its mean seconds."""

    @abstractmethod
    def effects(self, question: Question, answer: Answer) -> Sequence[Effect]:
        """Return what an answer does to the question's item."""

    def actions(self, question: Question, answer: Answer) -> Counter[str]:
        """Count an answer's actions, by the names in `Times.prices`.

        By default, each box that it accepts or rejects is one verification.
        """
        judged = (isinstance(e, AddBox | RejectCandidate) for e in self.effects(question, answer))
        return Counter(verifications=sum(judged))

    def timed(self, question: Question, answer: Answer, times: Times, more: float = 0) -> Answer:
        """Return an answer with the mean seconds of its `actions`, and any `more`."""
        return replace(answer, seconds=times.seconds(self.actions(question, answer)) + more)

    def preview(self, image: ImageState, data: Any) -> Any:
        """Return what the machine shows in reply to a part of an answer. Both are JSON."""
        raise IadError(f"A question of kind {self.kind} has no preview.")

    def regroup(self, questions: list[Question]) -> list[Question]:
        """Return the questions to ask in place of some of this kind, each about another image."""
        return questions

    def activity(self, answer: Answer) -> str:
        """Return the name under which an answer's time is counted."""
        return self.kind

    @property
    def page_module(self) -> Path:
        """The page module: by default, the .js file with the name of the Python file."""
        return Path(inspect.getfile(type(self))).with_suffix(".js")


class Options(Sequence[Option]):
    """The options of some question types for an image. They are worked out on first use."""

    def __init__(self, types: Iterable[QuestionType], image: ImageState) -> None:
        self._types, self._image = types, image

    @cached_property
    def _all(self) -> list[Option]:
        return [option for each in self._types for option in each.options(self._image)]

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __len__(self) -> int:
        return len(self._all)


def read_page_module(question_type: QuestionType) -> bytes:
    try:
        return question_type.page_module.read_bytes()
    except OSError as error:
        raise IadError(
            f"The question type {question_type.kind} needs its page module at"
            f" {question_type.page_module}: {error.strerror}."
        ) from None
