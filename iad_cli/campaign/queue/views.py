"""A question, and the result of a task, as the data that a page or a script gets."""

from typing import Any

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.team import Member, Task
from iad_cli.core.arrays import Floats
from iad_cli.core.masks import mask_rings
from iad_cli.engine.question import Question

View = dict[str, Any]


def control_question(campaign: OpenCampaign, item: int) -> Question:
    shown = campaign.spec.controls.proposal(~item)
    return Question("mask" if shown.mask else "verify", item, (shown,), is_last=True)


def control_marks(campaign: OpenCampaign, task: Task) -> dict[int, bool]:
    """Tell, by position, whether each answered control of a task was answered right."""
    correct, marks = campaign.spec.controls.correct, {}
    for position, item in enumerate(task.items):
        if item < 0 and (state := task.state(campaign.annotations, position)).ending:
            is_judged = state.ending.source == "finished"
            marks[position] = is_judged and bool(state.boxes) == bool(correct[~item])
    return marks


def picture_address(task: Task, position: int) -> str:
    return f"pictures/{task.number}/{position}"


def outline_of(counts: str, size: Floats) -> list[list[list[float]]]:
    return [ring.tolist() for ring in mask_rings(counts, size)]


def show_question(campaign: OpenCampaign, task: Task, position: int, question: Question) -> View:
    """Return an item of a task, with what is asked about and the boxes that it has."""
    job, state = campaign.job, task.state(campaign.annotations, position)
    (items, row), shown = campaign.spec.find(state.item), question.proposals
    label = shown[0].label if shown else items.label[row]
    view: View = {
        "kind": question.kind,
        "image": items.name(row),
        "size": items.size(row).tolist(),
        "picture": picture_address(task, position),
        "box": shown[0].box if shown else None,
        "boxed": [each.box for each in job.boxed(state, question)],
        "proposals": [{"box": each.box, "class": items.classes[each.label]} for each in shown],
        **({"class": items.classes[label]} if label >= 0 else {}),
        **({} if question.data is None else {"data": question.data}),
    }
    if job.has_masks:
        view |= {"box": None, "outline": outline_of(job.mask(shown[0]), items.size(row))}
        view |= {"photo": f"{view['picture']}/photo", "is_last": question.is_last}
        is_later = state.item >= 0 and job.mask(shown[0]) != campaign.spec.counts[state.item]
        view["picture"] += f"?mask={shown[0].candidate}" * is_later
    return view | job.view(state, question)


def show_result(campaign: OpenCampaign, person: Member) -> View | None:
    """Only a test says which answers were wrong: a task's controls stay hidden."""
    if (task := person.closed) is None or task.purpose == "open":
        return None
    marks, test = control_marks(campaign, task), task.purpose == "test"
    mistakes = [
        show_question(campaign, task, position, control_question(campaign, task.items[position]))
        | {"boxed": [], "correct": bool(campaign.spec.controls.correct[~task.items[position]])}
        for position, right in marks.items()
        if test and not right
    ]
    drawn, of_drawn = campaign.agreement.drawing_marks(task)
    score = {"right": sum(marks.values()), "of": len(marks), "drawn": drawn, "of_drawn": of_drawn}
    result = {"task": task.number, "test": test, "outcome": task.outcome, "mistakes": mistakes}
    return result | ({} if task.outcome == "expired" else score)
