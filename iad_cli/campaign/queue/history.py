"""An annotator's history: looking at earlier answers, changing one, editing, undo and redo.

Every change is a new step, made from the annotations as they are now. So it acts on what is on the
screen, and its inverse restores exactly that.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.queue.replies import (
    Reply,
    StaleError,
    answers_to,
    capped,
    checked_box,
    checked_class,
    to_answer,
)
from iad_cli.campaign.queue.views import View, show_question
from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NOBODY, Annotation, Box, Change, ItemState, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, Effect, Relabel, edit_effects, is_made_by
from iad_cli.engine.image_state import corners
from iad_cli.engine.log import Step
from iad_cli.engine.question import Question

AGAIN = "again"
"""The answer that takes a step back and gives none in its place."""
SECOND_BOX_IOU = 0.5
"""Two boxes with this IoU are taken to be on one object, whatever their classes."""


class History:
    """The steps of an annotator's current task. A request that is sent twice counts once."""

    def __init__(self, campaign: OpenCampaign, annotator: int) -> None:
        self.campaign, self.job, self.annotator = campaign, campaign.job, annotator
        self.annotations = campaign.annotations

    def look(self, back: int) -> View:
        """Return the step that lies this many `back`, with its picture as it is now."""
        task = self._task
        listed = (number for number in reversed(task.steps) if number not in task.hidden)
        if (number := next(islice(listed, back - 1, None), None)) is None:
            raise StaleError("The history goes no further back.")
        step = self.campaign.store.step(number)
        position, locked, own = _position(step), self._why_unchangeable(step), self._made_by(step)
        box = next((each for each in own if each.is_kept), None)
        view: View = {
            "entry": number,
            "back": back,
            "history": task.history_length,
            "locked": locked,
        }
        view |= {"subject": box and box.id, "answers": [AGAIN] * (not locked)}
        if not (step.question and step.answer):
            shown = show_question(
                self.campaign, task, position, Question("complete", task.items[position])
            )
            return shown | view | {"given": "mend" if box else "delete"}
        question, classes = self._as_shown_now(step), self.job.items.classes
        view = show_question(self.campaign, task, position, question) | view
        if not (self.job.whole_images or self.job.has_masks) and box:  # it is shown by itself
            view |= {"box": box.box, "boxed": []}
        if not locked and question.kind != "complete":
            view["answers"] = [
                *(a for a in answers_to(self.campaign, question) if a != "mend"),
                AGAIN,
            ]
        given_class = classes[step.answer.label] if step.answer.value == "relabel" else None
        return view | {"given": step.answer.value, "given_class": given_class}

    def change(self, request: str, number: int, reply: Reply) -> None:
        """Put another answer in the place of a step. What rested on that is asked again."""
        if self.campaign.store.entry_of(request):
            return
        task = self._task
        if number not in task.steps or number in task.hidden:
            raise StaleError("This answer has been changed already, perhaps in another tab.")
        step = self.campaign.store.step(number)
        if locked := self._why_unchangeable(step):
            raise StaleError(f"This answer cannot be changed. {locked}")
        changes, state = self._changes(), task.state(self.annotations, _position(step))
        if reply.answer == AGAIN:
            if step.question:
                self._take_out(changes, state, self._made_by(step))
            else:
                back = [each.before for each in step.changes if each.before]
                self._refuse_second_box(state, step, corners(back), self._made_by(step))
                changes.revert(step.changes)
            new: Step | None = self.job.step_of("take back", changes)
        elif step.question:
            new = self._answer_again(step, state, reply, changes)
        else:
            raise IadError(f"The one answer to an edit is: {AGAIN}.")
        if new:
            replaces = number, *self._steps_behind(new.changes, number)
            self.campaign.record(
                replace(new, position=step.position, replaces=replaces), request=request
            )

    def edit(
        self, request: str, target: int, box: Box | None, name: str | None, seconds: float
    ) -> None:
        """Move or relabel a box of an image of the task, or with no `box` delete it."""
        if self.campaign.store.entry_of(request):
            return
        task, old = self._task, self.annotations.get(target)
        places = (
            p for p in range(len(task.items) - 1, -1, -1) if old and task.items[p] == old.item
        )
        position = next((p for p in places if old and task.layer(p) == old.layer), None)
        if position is None or not (
            old and old.is_kept and self.job.whole_images and old.item >= 0
        ):
            raise StaleError("This box is no longer there, or is not of your task.")
        if self.job.state.audit_of(old.item):
            raise StaleError("The boxes of this image stay as they are until its audit has ended.")
        if self._is_held_by_another(position):
            raise StaleError("Somebody else is working on this image.")
        inside = checked_box(self.campaign, old.item, box) if box else None
        effects = edit_effects(
            old, inside, checked_class(self.campaign, name) if box else old.label
        )
        if effects:
            changes, seconds = self._changes(), capped(self.campaign, seconds)
            changes.apply(effects, ItemState(old.item, layer=old.layer))
            changes.charge(seconds)
            step = self.job.step_of("edit", changes, seconds=seconds, position=position)
            self.campaign.record(step, request=request)

    def undo(self, request: str) -> str | None:
        """Undo the last step that stands, of whatever kind. Return the name of its image."""
        return self._repeat(request, "undo", self._task.steps)

    def redo(self, request: str) -> str | None:
        """Take the step that was undone last again. Return the name of its image."""
        return self._repeat(request, "redo", self._task.undone)

    def _repeat(self, request: str, action: str, numbers: list[int]) -> str | None:
        if self.campaign.store.entry_of(request):
            return None
        if not numbers:
            raise StaleError(f"There is nothing to {action}.")
        step = self.campaign.store.step(numbers[-1])
        changes = step.changes if action == "redo" else tuple(each.inverse for each in step.changes)
        if locked := self._why_locked(step) or self._why_unfit(changes):
            raise StaleError(f"This step cannot be {action}ne. {locked}")
        about: dict[str, Any] = {
            "position": step.position,
            "replaces": step.replaces,
            "question": step.question,
        }
        items, row = self.campaign.spec.find(self._task.items[_position(step)])
        self.campaign.record(
            Step(action, self.annotator, changes, self.annotations.size, **about), request=request
        )
        return items.name(row)

    def _answer_again(
        self, step: Step, state: ItemState, reply: Reply, changes: ChangeSet
    ) -> Step | None:
        """Return the step for a new answer. What both answers agree on stays as it is."""
        question, own = self._as_shown_now(step), self._made_by(step)
        answer = to_answer(self.campaign, question, reply)
        staying, effects = list[Annotation](), list[Effect]()
        for effect in self.job.effects(question, answer):
            if (same := next((each for each in own if is_made_by(each, effect)), None)) is None:
                effects.append(effect)
                continue
            staying.append(same)
            if isinstance(effect, AddBox) and effect.proposal.label not in (same.label, -1):
                effects.append(Relabel(same.id, effect.proposal.label))
        gone = [each for each in own if each not in staying]
        if not effects and not any(each.is_kept or not each.box for each in gone):
            return None
        added = [each.proposal.box for each in effects if isinstance(each, AddBox)]
        self._refuse_second_box(state, step, np.reshape(added, (-1, 4)), gone)
        self._take_out(changes, state, gone)
        for each in staying:
            changes.put(each)
        return self.job.step(state, question, answer, changes, effects)

    def _take_out(self, changes: ChangeSet, state: ItemState, gone: Sequence[Annotation]) -> None:
        resting = self.job.dependents(state, gone) if gone else []
        changes.remove([*gone, *(each for each in resting if each.layer == state.layer)])

    def _refuse_second_box(
        self, state: ItemState, step: Step, added: Floats, gone: Sequence[Annotation]
    ) -> None:
        """After a no or a deletion, the object may have got another box, of any class."""
        while step.replaces:
            step = self.campaign.store.step(step.replaces[0])
        since = corners([a for a in state.boxes if a.id >= step.next_id and a not in gone])
        if self.job.whole_images and (iou(added[:, None], since) >= SECOND_BOX_IOU).any():
            raise IadError("This object has got another box since. Edit or delete that one first.")

    def _made_by(self, step: Step) -> list[Annotation]:
        """Return the annotations that a step added or edited, as they are now."""
        found = (self.annotations.get(each.after.id) for each in step.changes if each.after)
        return [each for each in found if each]

    def _steps_behind(self, changes: Sequence[Change], after: int) -> list[int]:
        """Return the later steps of the history that made an annotation which now goes."""
        gone, task = {each.subject.id for each in changes if not each.after}, self._task
        later = task.steps[task.steps.index(after) + 1 :] if gone else []
        steps = (self.campaign.store.step(number) for number in later if number not in task.hidden)
        return [s.number for s in steps if any(each.subject.id in gone for each in s.changes)]

    def _as_shown_now(self, step: Step) -> Question:
        """Return a step's question, in which each box or mask is as it has been edited since."""
        assert step.question
        made = [each.after for each in step.changes if each.after]

        def now(shown: Proposal) -> Proposal:
            own = [a for a in made if a.shows(shown) or (a.mask and a.candidate == shown.candidate)]
            current = self.annotations.get(own[-1].id) if own else None
            return current.proposal if current else shown

        return replace(step.question, proposals=tuple(map(now, step.question.proposals)))

    def _why_unchangeable(self, step: Step) -> str | None:
        own = self._made_by(step)
        if not own or any(each.annotator != self.annotator or each.approved for each in own):
            return "A later edit, approval or new class rests on it."
        resting = self.job.dependents(self._task.state(self.annotations, _position(step)), own)
        inverse = (
            [each.inverse for each in step.changes]
            if not step.question
            else map(Change, (*own, *resting))
        )
        return self._why_locked(step) or self._why_unfit(inverse)

    def _why_locked(self, step: Step) -> str | None:
        """Say what has happened to a step's item that forbids changing it, if anything has."""
        task, position = self._task, _position(step)
        if task.layer(position):
            return None
        state = self.annotations.state(task.items[position])
        if self.campaign.team.reset_at.get(state.item, 0) > step.number:
            return "Its image has been changed in a review."
        if self._is_held_by_another(position):
            return "Somebody else is working on its image."
        later = {each.annotator for each in state.annotations if each.id >= step.next_id}
        return (
            "Somebody else has worked on its image since."
            if later - {self.annotator, NOBODY}
            else None
        )

    def _why_unfit(self, changes: Iterable[Change]) -> str | None:
        """Say why some changes cannot be made to the annotations as they are, if they cannot."""
        audits = self.job.state.audits
        relied_on = {id for audit in audits if not audit.is_withdrawn for id in audit.relies_on()}
        for change in changes:
            before, after, subject = change.before, change.after, change.subject
            if self.annotations.get(subject.id) != before or (before and before.approved):
                return "A later edit, approval or new class rests on it."
            if subject.id in relied_on and not (before and after):
                return "An audit has drawn a conclusion from it."
            is_unseen = after and after.source == "unasked"
            if is_unseen and any(a.is_withdrawn and subject.item in a.items for a in audits):
                return "The audit that accepted its box has been withdrawn."
        return None

    def _is_held_by_another(self, position: int) -> bool:
        task = self._task
        is_mine = task.layer(position) or position in task.upcoming
        return not is_mine and bool(self.job.held()[task.items[position]])

    def _changes(self) -> ChangeSet:
        return ChangeSet(self.annotations, self.annotator)

    @property
    def _task(self) -> Task:
        if (task := self.campaign.team.person(self.annotator).task) is None:
            raise StaleError("Your task has ended, and its history with it.")
        return task


def _position(step: Step) -> int:
    assert step.position is not None
    return step.position
