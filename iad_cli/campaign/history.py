"""An annotator looks at the earlier answers of their task, changes one, or edits a box."""

from itertools import islice

import numpy as np

from iad_cli.campaign.annotations import Delivered, deliver
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Answer, Back, Box, Edit, Entry
from iad_cli.campaign.job import BOXES, OBJECTS
from iad_cli.campaign.replies import (
    Reply,
    StaleError,
    answers_to,
    capped,
    checked_box,
    checked_class,
    to_answer,
)
from iad_cli.campaign.tasks import Task
from iad_cli.campaign.views import View, outline_of, show_question
from iad_cli.campaign.work import Question, Work
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError

AGAIN = "again"
"""This takes an entry back and gives none in its place, so that its question comes again."""


def why_locked(work: Work, task: Task, entry: Entry) -> str | None:
    """Say why an entry of a task cannot be changed any more, if so."""
    if isinstance(entry, Answer) and not work.state.counts_at_once(task, entry.position):
        return None
    annotations, item = work.annotations, entry.item
    if not annotations.counts(entry):
        return "It was taken out in a review."
    if any(audit.rests_on(entry.number) for audit in annotations.audits):
        return "An audit has drawn a conclusion from it."
    if work.state.held[item] and all(task.items[p] != item for p in task.upcoming):
        return "Somebody else is working on its picture."
    later = [each for each in annotations.of_item(item) if each.number > entry.number]
    if any(each.number not in task.history for each in later):
        return "Somebody else has gone on from it."
    return None


class History:
    """Looking changes nothing. Each change is a new entry of the log, and counts once."""

    def __init__(self, campaign: Campaign, annotator: int) -> None:
        self.campaign, self.work, self.annotator = campaign, campaign.work, annotator

    def look(self, back: int) -> View:
        """Return the entry that lies so many steps `back`, with its picture as it is now."""
        task = self._task()
        entry = next(islice(reversed(task.history.values()), back - 1, None), None)
        if entry is None:
            raise StaleError("The history goes no further back.")
        locked = why_locked(self.work, task, entry)
        view: View = {
            "entry": entry.number,
            "back": back,
            "history": len(task.history),
            "locked": locked,
        }
        if isinstance(entry, Edit):
            position = _last_position(task, entry.item)
            view |= show_question(self.work, task, position, Question("complete"))
            given = {"kind": "edit", "given": "mend" if entry.box else "delete"}
            return view | given | {"subject": entry.target, "answers": [AGAIN] * (not locked)}

        classes, is_complete = self.campaign.job.classes, entry.kind == "complete"
        others = () if is_complete else answers_to(self.work, entry.item, entry.kind)
        asked = Question("complete") if is_complete else _question_of(entry)
        view |= show_question(self.work, task, entry.position, asked)
        if entry.mask:
            view["outline"] = outline_of(entry.mask, view["size"])
        elif self.campaign.job.kind == BOXES and entry.gives_box:  # it is shown by itself
            view |= {"box": entry.box, "boxed": [b for b in view["boxed"] if b != entry.box]}
        return view | {
            "kind": entry.kind,
            "given": entry.answer,
            "given_class": None if entry.relabel is None else classes[entry.relabel],
            "subject": entry.number,
            "answers": [] if locked else [*(a for a in others if a != "mend"), AGAIN],
        }

    def change(self, request: str, number: int, reply: Reply) -> None:
        """Put another answer in the place of an entry. What rested on that is asked again."""
        if self.campaign.store.event_of(request):
            return
        task = self._task()
        if (entry := task.history.get(number)) is None:
            raise StaleError("This answer has been changed already, perhaps in another tab.")
        if locked := why_locked(self.work, task, entry):
            raise StaleError(f"This answer cannot be changed. {locked}")
        if isinstance(entry, Edit):
            if reply.answer != AGAIN:
                raise IadError(f"The one answer to an edit is: {AGAIN}.")
            self.campaign.record(Back(self.annotator, (number,)), request=request)
            return

        gone = self.work.resting_on(entry, task.answers[entry.position])
        events: list[Back | Answer] = []
        if reply.answer != AGAIN:
            place = self.annotator, task, entry.position
            events = [new := to_answer(self.work, *place, _question_of(entry), reply)]
            self._refuse_second_box(entry, new, self._boxes(task, entry.position))
            if new.answer == entry.answer == "box":  # the later boxes do not rest on its edges
                gone = [entry, *(each for each in gone[1:] if each.ends)]
        back = Back(self.annotator, tuple(each.number for each in gone))
        self.campaign.record(back, *events, request=request)

    def edit(
        self, request: str, target: int, box: Box | None, name: str | None, seconds: float
    ) -> None:
        """Move or relabel a box of an image of the task, or with no `box` delete it."""
        if self.campaign.store.event_of(request):
            return
        task, annotations = self._task(), self.work.annotations
        item = (
            giver.item
            if (giver := task.history.get(target) or annotations.entries.get(target))
            else -1
        )
        boxes = self._boxes(task, _last_position(task, item)) if item in task.items else []
        if self.campaign.job.kind != OBJECTS or all(each.number != target for each in boxes):
            raise StaleError("This box is no longer there, or is not of your task.")
        if annotations.audit_of(item):
            raise StaleError("The boxes of this image stay as they are until its audit has ended.")
        inside = checked_box(self.work, item, box) if box else None
        label = checked_class(self.work, name) if box else None
        edit = Edit(self.annotator, item, target, inside, label, capped(self.work, seconds))
        self.campaign.record(edit, request=request)

    def _boxes(self, task: Task, position: int) -> list[Delivered]:
        dialog = self.campaign.state.dialog(task, position)
        return deliver(dialog, self.work.annotations.edits.get(task.items[position], ()))

    def _refuse_second_box(self, old: Answer, new: Answer, boxes: list[Delivered]) -> None:
        """After a no, the object may have got another box."""
        if self.campaign.job.kind != OBJECTS or old.gives_box or not new.gives_box:
            return
        label = new.label if new.relabel is None else new.relabel
        alike = [each.box for each in boxes if each.label == label]
        if alike and iou(np.array(alike), np.array(new.box)).max() >= 0.5:
            raise IadError("This object has got another box since. Mend or delete that one first.")

    def _task(self) -> Task:
        if (task := self.campaign.state.people[self.annotator].task) is None:
            raise StaleError("Your task has ended, and its history with it.")
        return task


def _last_position(task: Task, item: int) -> int:
    return len(task.items) - 1 - task.items[::-1].index(item)


def _question_of(answer: Answer) -> Question:
    return (
        Question(answer.kind, answer.box, answer.label)
        if answer.answer != "box"
        else Question(answer.kind)
    )
