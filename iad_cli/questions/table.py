"""The question types of an every-object job, by their names in the key `questions`."""

from collections.abc import Iterable
from inspect import isabstract
from typing import Any

from iad_cli.core.errors import require
from iad_cli.core.registry import Registry
from iad_cli.engine.question_type import QuestionType
from iad_cli.questions.complete import Complete
from iad_cli.questions.verify import Verify

DRAW = "draw"
RESERVED = "verify", "complete", "submit", "wait", "done", "stopped", "edit", "undo", "redo"
"""A plug-in's kind may not be one of these."""


def adopt_question_type(plugin: Any) -> QuestionType:
    if not (isinstance(plugin, type) and issubclass(plugin, QuestionType)) or isabstract(plugin):
        raise TypeError(
            "it must be a subclass of iad_cli.extend.QuestionType, with simulate and effects."
        )
    kind, answers = getattr(plugin, "kind", None), getattr(plugin, "answers", None)
    if not (isinstance(kind, str) and kind.isidentifier()) or kind in RESERVED:
        raise TypeError(f"its `kind` must be a word, and none of: {', '.join(RESERVED)}.")
    if not (isinstance(answers, tuple) and answers and all(isinstance(a, str) for a in answers)):
        raise TypeError("its `answers` must be a tuple of words.")
    return plugin()


QUESTIONS: Registry[QuestionType] = Registry(
    "iad.questions", {"verify": Verify(), DRAW: Complete()}, adopt_question_type
)


def find_question_types(names: Iterable[str]) -> dict[str, QuestionType]:
    """Return the question types with these names, by kind."""
    names = list(names)
    found = {each.kind: each for each in (QUESTIONS.find("questions", name) for name in names)}
    require(DRAW in names, "questions", names, f"a list with {DRAW}, which finishes each image")
    require(len(found) == len(names), "questions", names, "a list of different kinds")
    return found
