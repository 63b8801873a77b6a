"""A question, and the result of a task, as the data that a page or a script gets."""

from dataclasses import replace
from typing import Any

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.team import Member, Task
from iad_cli.campaign.quality.planting import CheckedQuestion
from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import clip
from iad_cli.core.masks import mask_rings
from iad_cli.engine.annotations import ItemState, Proposal
from iad_cli.engine.question import Question
from iad_cli.questions.review import GRID

View = dict[str, Any]
CONTEXT, MIN_CONTEXT = 0.5, 12
"""A grid shows this share of a box's longer side around it, and at least this many pixels."""
WHOLE_SIDE = 1600
"""A page cuts a grid's crops from the whole picture, unless that has a longer side than this."""


def control_question(campaign: OpenCampaign, item: int) -> Question:
    shown = campaign.spec.controls.proposal(~item)
    return Question("mask" if shown.mask else "verify", item, (shown,), is_last=True)


def control_marks(campaign: OpenCampaign, task: Task) -> dict[int, bool]:
    """Tell, by position, whether each answered control of a test was answered right."""
    correct, marks = campaign.spec.controls.correct, {}
    for position, item in enumerate(task.items):
        if item < 0 and (state := task.state(campaign.annotations, position)).ending:
            is_judged = state.ending.source == "finished"
            marks[position] = is_judged and bool(state.boxes) == bool(correct[~item])
    return marks


def picture_address(task: Task, position: int) -> str:
    return f"pictures/{task.number}/{position}"


def preloads(campaign: OpenCampaign, task: Task) -> list[str]:
    """Return the next item's picture, and those that a grid of the further ones would show."""
    found = (campaign.spec.find(task.items[position]) for position in task.upcoming[1 : GRID + 1])
    return [
        picture_address(task, position) + "/photo" * campaign.job.has_masks
        for position, (items, row) in zip(task.upcoming[1:], found, strict=False)
        if position == task.upcoming[1] or items.size(row).max() <= WHOLE_SIDE
    ]


def outline_of(counts: str, size: Floats) -> list[list[list[float]]]:
    return [ring.tolist() for ring in mask_rings(counts, size)]


def show_question(campaign: OpenCampaign, task: Task, position: int, question: Question) -> View:
    """Return an item of a task, with what is asked about and the boxes that it has."""
    job, state = campaign.job, task.state(campaign.annotations, position)
    (items, row), shown = campaign.spec.find(state.item), question.proposals
    label = shown[0].label if shown else items.label[row]
    checked = question if isinstance(question, CheckedQuestion) else CheckedQuestion.of(question)
    beside = tuple(each for each in state.annotations if each.id != checked.replaces)
    state, plain = replace(state, annotations=beside), checked.unspoilt
    view: View = {
        "kind": question.kind,
        "image": items.name(row),
        "size": items.size(row).tolist(),
        "picture": picture_address(task, position),
        "box": shown[0].box if shown else None,
        "boxed": [each.box for each in job.boxed(state, plain)],
        "proposals": [{"box": each.box, "class": items.classes[each.label]} for each in shown],
        **({"class": items.classes[label]} if label >= 0 else {}),
        **({} if question.data is None else {"data": question.data}),
    }
    if question.kind == "review":
        view["is_grid"] = question.is_grid
        places = {item: task.find(item) for item in question.items[1:]}
        view["proposals"] = [
            _show_reviewed(campaign, task, places.get(each.item) or position, state, plain, each)
            for each in shown
        ]
    if job.has_masks:
        mask = job.mask(shown[0]) if shown else ""
        view |= {"box": None, "outline": outline_of(mask, items.size(row)) if mask else []}
        view |= {"photo": f"{view['picture']}/photo", "is_last": question.is_last}
    return view | job.view(state, plain)


def _show_reviewed(
    campaign: OpenCampaign,
    task: Task,
    position: int,
    first: ItemState,
    question: Question,
    shown: Proposal,
) -> View:
    """Return one proposal of a review. In a grid it has the `window` of its image to show."""
    job, is_first = campaign.job, task.items[position] == first.item
    state = first if is_first else task.state(campaign.annotations, position)
    classes, size, boxed = job.items.classes, job.items.size(state.item), job.boxed(state, question)
    view: View = {
        "image": job.items.name(state.item),
        "size": size.tolist(),
        "box": shown.box,
        "class": classes[shown.label],
        "boxed": [each.box for each in boxed],
        "boxed_classes": [classes[each.label] for each in boxed],
    }
    if not question.is_grid:
        return view
    box = np.array(shown.box)
    if job.has_masks:
        view |= {"outline": outline_of(job.mask(shown), size)}
        view |= {"object": job.view(state, question)["box"]}
        box = np.r_[np.minimum(box, view["object"])[:2], np.maximum(box, view["object"])[2:]]
    side = (box[2:] - box[:2]).max()
    reach = side / 2 + max(CONTEXT * side, MIN_CONTEXT)
    square = np.tile((box[:2] + box[2:]) / 2, 2) + reach * np.array([-1, -1, 1, 1])
    window = clip(square, size).round().tolist()
    picture, covers = (
        f"{picture_address(task, position)}{'/photo' * job.has_masks}",
        [0, 0, *view["size"]],
    )
    if size.max() > WHOLE_SIDE:
        picture, covers = picture + "?small=true" + "".join(f"&window={x}" for x in window), window
    return view | {"window": window, "picture": picture, "covers": covers}


def show_result(campaign: OpenCampaign, person: Member) -> View | None:
    """Say how the last task has ended, and for a test which answers were wrong."""
    if (task := person.closed) is None or task.purpose == "open":
        return None
    marks, test = control_marks(campaign, task), task.purpose == "test"
    mistakes = [
        show_question(campaign, task, position, control_question(campaign, task.items[position]))
        | {"boxed": [], "correct": bool(campaign.spec.controls.correct[~task.items[position]])}
        for position, right in marks.items()
        if test and not right
    ]
    score = {"right": sum(marks.values()), "of": len(marks)}
    result = {"task": task.number, "test": test, "outcome": task.outcome, "mistakes": mistakes}
    return result | (score if test and task.outcome != "expired" else {})
