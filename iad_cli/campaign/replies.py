"""What an annotator sends is checked, and becomes an entry of the log."""

from dataclasses import dataclass

import numpy as np

from iad_cli.campaign.checks import is_verdict
from iad_cli.campaign.events import Answer, Box, Kind
from iad_cli.campaign.job import OBJECTS
from iad_cli.campaign.tasks import Task
from iad_cli.campaign.work import Question, Work
from iad_cli.core.boxes import clip
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import class_key

MIN_SIDE = 1
"""A box is at least so many pixels wide and high."""


class StaleError(IadError):
    """What was sent is about something that has changed since, or that is not the sender's."""


@dataclass(frozen=True)
class Reply:
    """This is an answer as it was sent. Its `name` is of a class."""

    answer: str
    box: Box | None = None
    seconds: float = 0
    name: str | None = None
    mask: str | None = None


def answers_to(work: Work, item: int, kind: Kind) -> tuple[str, ...]:
    """Return the answers that a question takes. A control's box has no other class to be."""
    return tuple(a for a in work.ANSWERS[kind] if item >= 0 or a not in ("relabel", "mend"))


def to_answer(
    work: Work, annotator: int, task: Task, position: int, question: Question, reply: Reply
) -> Answer:
    """Return the entry for a reply to a question about the item at a `position` of a task."""
    item, given = task.items[position], reply.answer
    if given not in (valid := answers_to(work, item, question.kind)):
        raise IadError(
            f"The answers to a question of kind {question.kind} are: {', '.join(valid)}."
        )
    box, label, relabel = question.box, question.label, None
    if given == "box":
        box = checked_box(work, item, reply.box)
        label = checked_class(work, reply.name) if question.kind == "complete" else None
    elif given == "mend" and not reply.mask:
        raise IadError(
            "The answer mend needs clicks, each as x, y, and true if it is on the object."
        )
    elif given == "relabel" and (relabel := checked_class(work, reply.name)) == label:
        given, relabel = "yes", None

    ends, waits = (
        item < 0
        or question.is_last
        or is_verdict(work, task, position)
        or work.ends(question.kind, given),
        False,
    )
    if work.job.kind == OBJECTS and (audit := work.annotations.audit_of(item)):
        if any(audit.shown(member)[0] != box for member in audit.awaited(item)):
            ends = False
        elif audit.unsampled(item):
            ends = waits = True
    asked = annotator, item, position, question.kind, given, box
    return Answer(*asked, capped(work, reply.seconds), ends, label, relabel, waits, reply.mask)


def says_the_same(work: Work, earlier: Answer, reply: Reply) -> bool:
    """Tell whether a reply repeats the answer that was logged for its question."""
    if reply.answer in ("box", "relabel") and earlier.gives_box and earlier.label is not None:
        label = earlier.label if earlier.relabel is None else earlier.relabel
        if label != checked_class(work, reply.name):
            return False
        if reply.answer == "relabel":
            return True
    if reply.answer == earlier.answer == "box":
        return earlier.box == checked_box(work, earlier.item, reply.box)
    return reply.answer == earlier.answer


def checked_box(work: Work, item: int, box: Box | None) -> Box:
    items = work.job.items
    inside = clip(np.array(box or [0.0] * 4), items.images.sizes[items.image[item]]).round(2)
    if (inside[2:] - inside[:2]).round(2).min() < MIN_SIDE:
        raise IadError(
            "A box is x0, y0, x1, y1, and needs an area inside its image, a pixel or more each way."
        )
    return tuple(inside.tolist())


def checked_class(work: Work, name: str | None) -> int:
    """Return the class with this `name`, which a job of one class does not need."""
    classes = work.job.classes
    if name is None and len(classes) == 1:
        return 0
    if (label := work.job.labels.get(class_key(name or ""))) is None:
        raise IadError(f"This answer needs a class. The classes are: {some_of(classes, 20)}.")
    return label


def capped(work: Work, seconds: float) -> float:
    return round(min(seconds, work.job.settings.campaign.idle_seconds), 3)
