"""The dispatcher hands annotators their next question, and takes their answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Answer, Back, Box, Close
from iad_cli.campaign.job import MASKS
from iad_cli.campaign.leases import Leases
from iad_cli.campaign.state import Person, Task
from iad_cli.core.boxes import area, clip
from iad_cli.core.errors import IadError
from iad_cli.storage.files import digest

ANSWERS = {
    "present": ("yes", "no", "absent", "skip"),
    "verify": ("yes", "no", "absent", "skip"),
    "draw": ("box", "absent", "skip"),
    "more": ("yes", "no", "skip"),
    "mask": ("yes", "no", "skip"),
    "submit": ("yes",),
    "wait": (),
    "done": (),
    "stopped": (),
}
"""Each kind of question takes these answers, besides "back"."""


class StaleError(IadError):
    """The answer is to a question that the annotator does not hold."""


@dataclass(frozen=True)
class _Question:
    id: str
    kind: Any
    box: Box | None


class Dispatcher:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.state, self.job = campaign, campaign.state, campaign.job
        campaign.begin_due_audit()
        self.leases = Leases(campaign)
        self._shown: dict[int, tuple[int, _Question]] = {}

    def next(self, annotator: int) -> dict[str, Any]:
        """Return the annotator's question. It stays the same until it is answered."""
        self.leases.renew(annotator)
        person, question = self.state.people[annotator], self._question(annotator)
        task = person.task
        view = {
            "id": question.id,
            "kind": question.kind,
            "answers": [
                *ANSWERS[question.kind],
                *["back"] * bool(task and self.state.can_take_back(task)),
            ],
            "finished": int(np.count_nonzero(self.state.finished)),
            "result": self._result(person),
        }
        if task and task.purpose != "open":
            view["task"] = {
                "test": task.purpose == "test",
                "size": len(task.items),
                "done": task.position,
            }
        if task and task.left:
            view |= self._show(task, task.position) | {
                "box": question.box,
                "boxed": [answer.box for answer in self.state.dialog(task) if answer.gives_box],
                "preload": _picture(task, task.position + 1) if task.left > 1 else None,
            }
        return view

    def answer(
        self, annotator: int, question_id: str, answer: str, box: Box | None, seconds: float
    ) -> None:
        """Record an answer, unless it is a repeat."""
        if self.campaign.store.has_answered(question_id):
            return None
        question, task = self._question(annotator), self.state.people[annotator].task
        if question.id != question_id or task is None:
            raise StaleError("This question is no longer yours.")
        if answer == "back" and self.state.can_take_back(task):
            return self.campaign.record(Back(annotator), question_id)
        if answer not in ANSWERS[question.kind]:
            valid = ", ".join(ANSWERS[question.kind]) or "none"
            raise IadError(f"The answers to a question of kind {question.kind} are: {valid}.")
        if question.kind == "submit":
            marks = list(self.state.marks(task).values())
            passed = not marks or np.mean(marks) >= self.job.settings.controls.accuracy
            return self.campaign.record(
                Close(annotator, "passed" if passed else "failed"), question_id
            )

        item = task.items[task.position]
        box = self._drawn(item, box) if answer == "box" else question.box
        seconds = round(min(seconds, self.job.settings.campaign.idle_seconds), 3)
        ends = item < 0 or self.campaign.work.ends(question.kind, answer)
        event = Answer(annotator, item, task.position, question.kind, answer, box, seconds, ends)
        return self.campaign.record(event, question_id)

    def pictured(self, annotator: int, number: int, position: int) -> int | None:
        """Return the item of a picture's address, if it is of the annotator's tasks."""
        person = self.state.people[annotator]
        for task in (person.task, person.closed):
            if task and task.number == number and 0 <= position < len(task.items):
                return task.items[position]
        return None

    def _question(self, annotator: int) -> _Question:
        person = self.state.people[annotator]
        task, box = person.task, None
        if (shown := self._shown.get(annotator)) and shown[0] == person.turn:
            return shown[1]  # although the agent may have learnt since
        kind: str
        if task and task.left:
            if (item := task.items[task.position]) >= 0:
                kind, box = self.campaign.work.ask(item, self.state.dialog(task))
            else:
                kind, box = "mask" if self.job.kind == MASKS else "verify", self._control_box(item)
        elif task and task.purpose != "open":
            kind = "submit"
        elif self.state.is_stopped(person):
            kind = "stopped"
        else:
            kind = "wait" if self.campaign.work.pending().any() else "done"
        question = _Question(digest(annotator, person.turn, kind, box), kind, box)
        if ANSWERS[kind]:
            self._shown[annotator] = person.turn, question
        return question

    def _control_box(self, item: int) -> Box | None:
        return None if self.job.kind == MASKS else tuple(self.job.controls.boxes[~item].tolist())

    def _drawn(self, item: int, box: Box | None) -> Box:
        items = self.job.items
        inside = clip(np.array(box or [0] * 4), items.images.sizes[items.image[item]]).round(2)
        if not area(inside) > 0:
            raise IadError("A box is x0, y0, x1, y1, and needs an area inside its image.")
        return tuple(inside.tolist())

    def _show(self, task: Task, position: int) -> dict[str, Any]:
        items, row = self.job.find(task.items[position])
        return {
            "image": items.images.names[items.image[row]],
            "size": items.images.sizes[items.image[row]].tolist(),
            "class": self.job.classes[items.label[row]],
            "picture": _picture(task, position),
        }

    def _result(self, person: Person) -> dict[str, Any] | None:
        """Only a test says which answers were wrong: a task's controls stay hidden."""
        if (task := person.closed) is None or task.purpose == "open":
            return None
        marks, test = self.state.marks(task), task.purpose == "test"
        mistakes = [
            self._show(task, position)
            | {
                "box": self._control_box(task.items[position]),
                "correct": bool(self.job.controls.correct[~task.items[position]]),
            }
            for position, right in marks.items()
            if test and not right
        ]
        score = {"right": sum(marks.values()), "of": len(marks)}
        return {
            "task": task.number,
            "test": test,
            "outcome": task.outcome,
            "mistakes": mistakes,
        } | ({} if task.outcome == "expired" else score)


def _picture(task: Task, position: int) -> str:
    return f"pictures/{task.number}/{position}"
