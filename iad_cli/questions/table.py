"""The question types of an every-object job, by their names in the key `questions`."""

from collections.abc import Iterable
from inspect import isabstract
from typing import Any

from iad_cli.core.errors import require
from iad_cli.core.registry import Registry
from iad_cli.engine.question_type import QuestionType
from iad_cli.questions.adjust import Adjust
from iad_cli.questions.click import Click
from iad_cli.questions.complete import Complete
from iad_cli.questions.review import Review
from iad_cli.questions.verify import Verify

DRAW = "draw"
RESERVED = (
    "verify",
    "review",
    "complete",
    "submit",
    "wait",
    "done",
    "stopped",
    "earlier",
    "edit",
    "undo",
    "redo",
)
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


_BUILT_IN = {
    "verify": Verify(),
    "adjust": Adjust(),
    "review": Review(),
    DRAW: Complete(),
    "click": Click(),
}
QUESTIONS: Registry[QuestionType] = Registry("iad.questions", _BUILT_IN, adopt_question_type)
ALL = "verify", "adjust", "review", "click", DRAW
SIMPLER = {"adjust": "verify", "click": DRAW}
"""The question type that is asked in place of one that does not pay for somebody."""


def find_question_types(names: Iterable[str]) -> dict[str, QuestionType]:
    """Return the question types with these names, by kind.

    One that extends another of its kind replaces it, as `adjust` does `verify`.
    """
    names = list(names)
    named = [QUESTIONS.find("questions", name) for name in names]
    require(DRAW in names, "questions", names, f"a list with {DRAW}, which finishes each image")
    found = {each.kind: each for each in sorted(named, key=lambda each: len(type(each).__mro__))}
    is_distinct = len(set(names)) == len(names)
    is_distinct &= all(isinstance(found[each.kind], type(each)) for each in named)
    require(is_distinct, "questions", names, "a list of different kinds")
    return found
