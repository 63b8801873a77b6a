"""A question, and the result of a task, as the data that a page or a script gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from iad_cli.campaign.agreement import drawing_marks
from iad_cli.campaign.job import MASKS, OBJECTS, Job
from iad_cli.campaign.tasks import Person, Task
from iad_cli.campaign.work import Question, Work
from iad_cli.core.masks import mask_rings

View = dict[str, Any]


def control_question(job: Job, item: int) -> Question:
    if job.kind == MASKS:
        return Question("mask")
    label = int(job.controls.label[~item]) if job.kind == OBJECTS else None
    return Question("verify", tuple(job.controls.boxes[~item].tolist()), label)


def picture_address(task: Task, position: int) -> str:
    return f"pictures/{task.number}/{position}"


def outline_of(counts: str, size: Sequence[float]) -> list[list[list[float]]]:
    return [ring.tolist() for ring in mask_rings(counts, np.array(size))]


def show_question(work: Work, task: Task, position: int, question: Question) -> View:
    """Return an item of a task, with the box in question and the boxes that it has."""
    job, item = work.job, task.items[position]
    items, row = job.find(item)
    boxed = work.boxed(item, dialog := work.state.dialog(task, position), question)
    view: View = {
        "image": items.images.names[items.image[row]],
        "size": items.images.sizes[items.image[row]].tolist(),
        "picture": picture_address(task, position),
        "box": question.box,
        "boxed": [each.box for each in boxed],
    }
    if items.counts:
        mask = work.offered(item, question.label) if item >= 0 else items.counts[row]
        view |= {
            "outline": outline_of(mask or "", view["size"]),
            "photo": f"{view['picture']}/photo",
            "is_last": question.is_last,
        }
        view["picture"] += f"?mask={question.label}" * (question.label is not None)
    if job.kind != OBJECTS:
        return view | {"class": job.classes[items.label[row]]}
    widening = work.annotations.widening
    was_finished = any(a.answer == "done" and a.number < widening.number for a in dialog)
    return view | {
        **({} if question.label is None else {"class": job.classes[question.label]}),
        "classes": job.classes,
        "new_classes": job.classes[widening.first :] if was_finished else [],
        "boxed_classes": [job.classes[each.label or 0] for each in boxed],
        "boxed_sources": [each.source for each in boxed],
        "boxed_ids": [each.number or None for each in boxed],
        "editable": item >= 0 and not work.annotations.audit_of(item),
    }


def show_result(work: Work, person: Person) -> View | None:
    """Only a test says which answers were wrong: a task's controls stay hidden."""
    if (task := person.closed) is None or task.purpose == "open":
        return None
    marks, test, job = work.state.marks(task), task.purpose == "test", work.job
    mistakes = [
        show_question(work, task, position, control_question(job, task.items[position]))
        | {"boxed": [], "correct": bool(job.controls.correct[~task.items[position]])}
        for position, right in marks.items()
        if test and not right
    ]
    drawn, of_drawn = drawing_marks(work, task)
    score = {"right": sum(marks.values()), "of": len(marks), "drawn": drawn, "of_drawn": of_drawn}
    score = {} if task.outcome == "expired" else score
    return {
        "task": task.number,
        "test": test,
        "outcome": task.outcome,
        "mistakes": mistakes,
    } | score
