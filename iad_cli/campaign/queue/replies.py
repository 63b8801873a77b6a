"""Checks of what a page or a script sends, before it becomes an answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.core.boxes import clip
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.masks import mask_box
from iad_cli.core.names import class_key
from iad_cli.engine.annotations import NONE, Box
from iad_cli.engine.question import Answer, Question, as_plain

MIN_SIDE = 1
"""The least width and height of a box, in pixels."""
_BARE = "yes", "no", "skip", "done", "absent", "leave"
"""The answers that take no box and no class, whatever is sent with them."""


class StaleError(IadError):
    """What was sent is about something that has changed since, or that is not the sender's."""


@dataclass(frozen=True)
class Reply:
    """An answer as it was sent, with the `name` of any class."""

    answer: str
    box: Box | None = None
    seconds: float = 0
    name: str | None = None
    mask: str = ""
    data: Any = None


def answers_to(campaign: OpenCampaign, question: Question) -> list[str]:
    """Return the answers that a question takes. A control cannot be relabelled or edited."""
    valid = campaign.job.answers(question)
    return [each for each in valid if question.item >= 0 or each not in ("relabel", "mend")]


def to_answer(campaign: OpenCampaign, question: Question, reply: Reply) -> Answer:
    value, seconds, item = reply.answer, capped(campaign, reply.seconds), question.item
    if value not in (valid := answers_to(campaign, question)):
        raise IadError(
            f"The answers to a question of kind {question.kind} are: {', '.join(valid)}."
        )
    if value in _BARE:
        return as_plain(Answer(value, seconds, data=reply.data))
    if reply.mask:
        box = tuple(mask_box(reply.mask, campaign.job.items.size(item)).tolist())
        return Answer(value, seconds, box, mask=reply.mask)
    has_box = value == "box" or (reply.box and value != "relabel")
    has_class = campaign.job.whole_images and (value in ("box", "relabel") or reply.name)
    inside = checked_box(campaign, item, reply.box) if has_box else None
    label = checked_class(campaign, reply.name) if has_class else NONE
    return as_plain(Answer(value, seconds, inside, label, data=reply.data))


def checked_box(campaign: OpenCampaign, item: int, box: Box | None) -> Box:
    inside = clip(np.array(box or [0.0] * 4, dtype=float), campaign.job.items.size(item)).round(2)
    if not (inside[2:] - inside[:2]).round(2).min() >= MIN_SIDE:
        raise IadError(
            "A box is x0, y0, x1, y1, and needs an area inside its image, a pixel or more each way."
        )
    return tuple(inside.tolist())


def checked_class(campaign: OpenCampaign, name: str | None) -> int:
    """Return the class with this `name`, which a job of one class does not need."""
    classes = campaign.job.items.classes
    if name is None and len(classes) == 1:
        return 0
    if (label := campaign.spec.labels.get(class_key(name or ""))) is None:
        raise IadError(f"This answer needs a class. The classes are: {some_of(classes, 20)}.")
    return label


def capped(campaign: OpenCampaign, seconds: float) -> float:
    return round(min(seconds, campaign.spec.settings.campaign.idle_seconds), 3)
