"""Checks of what a page or a script sends, before it becomes an answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.core.boxes import clip
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.masks import mask_box
from iad_cli.core.names import class_key
from iad_cli.engine.annotations import NONE, Box, Proposal
from iad_cli.engine.question import Answer, Question, as_plain
from iad_cli.engine.times import Profile
from iad_cli.questions.review import verdicts

MIN_SIDE = 1
"""The least width and height of a box, in pixels."""
ROUNDING = 0.011
"""An edge that comes back within this many pixels of where it was shown has not been moved."""
BOXES_PER_CAP = 10
"""A review counts as no slower than `campaign.idle_seconds` for every this many boxes."""
_BARE = "yes", "no", "skip", "done", "absent", "leave"
"""The answers that take no box and no class, whatever is sent with them."""


class StaleError(IadError):
    """What was sent is about something that has changed since, or that is not the sender's."""


@dataclass(frozen=True)
class Reply:
    """An answer as it was sent, with the `name` of any class. A review's `boxes` have names too."""

    answer: str
    box: Box | None = None
    seconds: float = 0
    name: str | None = None
    mask: str = ""
    data: Any = None
    boxes: Sequence[tuple[Box | None, str | None] | None] = ()
    placed: tuple[bool, ...] = ()


def answers_to(
    campaign: OpenCampaign, question: Question, profile: Profile | None = None
) -> list[str]:
    """Return the answers that a question takes, or offers to somebody. A control is not edited."""
    job = campaign.job
    valid = job.offered(question, profile) if profile else job.answers(question)
    return [a for a in valid if question.item >= 0 or a not in ("relabel", "adjust", "mend")]


def to_answer(campaign: OpenCampaign, question: Question, reply: Reply) -> Answer:
    value, item = reply.answer, question.item
    seconds = capped(campaign, reply.seconds, len(question.proposals))
    if value not in (valid := answers_to(campaign, question)):
        raise IadError(
            f"The answers to a question of kind {question.kind} are: {', '.join(valid)}."
        )
    if value in _BARE:
        return as_plain(Answer(value, seconds, data=reply.data))
    if reply.mask:
        box = tuple(mask_box(reply.mask, campaign.job.items.size(item)).tolist())
        return Answer(value, seconds, box, mask=reply.mask)
    if question.kind == "review":
        pairs = verdicts(question, reply.boxes)
        kept = (sent and _corrected(campaign, item, shown, *sent) for shown, sent in pairs)
        return as_plain(Answer(value, seconds, boxes=tuple(kept)))
    if question.kind == "verify" and value == "adjust" and reply.box:
        new = _corrected(campaign, item, question.proposal, reply.box, reply.name)
        return as_plain(Answer(value, seconds, new.box, new.label))
    is_added = value in ("box", "clicked")
    has_box = is_added or (reply.box and value != "relabel")
    has_class = campaign.job.whole_images and (is_added or value == "relabel" or reply.name)
    inside = checked_box(campaign, item, reply.box) if has_box else None
    label = checked_class(campaign, reply.name) if has_class else NONE
    placed = reply.placed if value == "clicked" else ()
    return as_plain(Answer(value, seconds, inside, label, data=reply.data, placed=placed))


def _corrected(
    campaign: OpenCampaign, item: int, shown: Proposal, box: Box | None, name: str | None
) -> Proposal:
    """Return a proposal with the box and the class that were sent for it, if any were."""
    label = shown.label if name is None else checked_class(campaign, name)
    is_still = np.abs(np.subtract(box or shown.box, shown.box)) < ROUNDING
    if is_still.all():
        return Proposal(shown.box, label)
    inside = checked_box(campaign, item if shown.item == NONE else shown.item, box)
    return Proposal(tuple(np.where(is_still, shown.box, inside).tolist()), label)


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


def capped(campaign: OpenCampaign, seconds: float, boxes: int = 1) -> float:
    most = campaign.spec.settings.campaign.idle_seconds * max(ceil(boxes / BOXES_PER_CAP), 1)
    return round(min(seconds, most), 3)
