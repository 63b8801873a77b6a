"""An annotator's history: looking at earlier items, editing or reopening them, undo and redo.

Every change is a new step, made from the annotations as they are now. So it acts on what is on the
screen, and its inverse restores exactly that.
"""

from collections.abc import Iterable

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.queue.replies import StaleError, capped, checked_box, checked_class
from iad_cli.campaign.queue.views import View, show_question
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import NOBODY, Annotation, Box, Change, ItemState, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, Effect, edit_effects
from iad_cli.engine.log import Step
from iad_cli.engine.question import Question

_RESTED_ON = "A later edit, approval or new class rests on it."


class History:
    """The items and steps of an annotator's current task. A request sent twice counts once."""

    def __init__(self, campaign: OpenCampaign, annotator: int) -> None:
        self.campaign, self.job, self.annotator = campaign, campaign.job, annotator
        self.annotations = campaign.annotations

    def look(self, position: int) -> View:
        """Return an item that the annotator has ended, as it is now."""
        task, state = self._task, self._ended(position)
        is_mask, judged = self.job.has_masks, [each for each in state.annotations if each.box]
        shown = tuple(each.proposal for each in (state.boxes or judged)[-1:] if is_mask)
        view = show_question(self.campaign, task, position, Question("earlier", state.item, shown))
        if not is_mask:
            view["boxed"] = [each.box for each in state.boxes]
            view["boxed_ids"] = [each.id for each in state.boxes]
        if self.job.whole_images:
            view["boxed_classes"] = [self.job.items.classes[each.label] for each in state.boxes]
            view["boxed_sources"] = [each.source for each in state.boxes]
        fixed, gone = self._why_fixed(position), self._ending_work(state)
        locked = self._why_closed(position) if gone else fixed
        return view | {
            "position": position,
            "outcome": state.ending and state.ending.source,
            "has_result": bool(state.boxes),
            "editable": not (fixed or state.having("skipped")),
            "can_reopen": bool(gone) and not locked,
            "locked": locked,
        }

    def reopen(self, request: str, position: int) -> None:
        """Have an item asked about again. A whole image keeps its boxes."""
        if self.campaign.store.entry_of(request):
            return
        gone = self._ending_work(self._ended(position))
        if locked := self._why_closed(position) if gone else "Its boxes can be edited as it is.":
            raise StaleError(f"This cannot be asked again. {locked}")
        (changes := ChangeSet(self.annotations, self.annotator)).remove(gone)
        step = self.job.step_of("take back", changes, position=position)
        self.campaign.record(step, request=request)

    def add(
        self, request: str, position: int, box: Box | None, name: str | None, seconds: float
    ) -> None:
        """Add a box to a whole image that was ended."""
        if self.campaign.store.entry_of(request):
            return
        item = (state := self._ended(position)).item
        if not self.job.whole_images or item < 0 or state.having("skipped"):
            raise IadError("No box can be added here.")
        new = Proposal(checked_box(self.campaign, item, box), checked_class(self.campaign, name))
        self._edit(request, position, [AddBox(new, "drawn")], seconds)

    def edit(
        self, request: str, target: int, box: Box | None, name: str | None, seconds: float
    ) -> None:
        """Move a box of the task. In a whole image, relabel it too, or with no `box` delete it."""
        if self.campaign.store.entry_of(request):
            return
        old, is_whole = self.annotations.get(target), self.job.whole_images
        position = self._task.find(old.item, old.layer) if old else None
        if position is None or not (old and old.is_kept and old.item >= 0):
            raise StaleError("This box is no longer there, or is not of your task.")
        inside = checked_box(self.campaign, old.item, box) if box or not is_whole else None
        label = checked_class(self.campaign, name) if box and is_whole else old.label
        self._edit(request, position, edit_effects(old, inside, label), seconds)

    def undo(self, request: str) -> str | None:
        """Undo the last step that stands, of whatever kind. Return the name of its image."""
        return self._repeat(request, "undo", self._task.steps)

    def redo(self, request: str) -> str | None:
        """Take the step that was undone last again. Return the name of its image."""
        return self._repeat(request, "redo", self._task.undone)

    def _edit(self, request: str, position: int, effects: list[Effect], seconds: float) -> None:
        if fixed := self._why_fixed(position):
            raise StaleError(fixed)
        if not effects:
            return
        task, changes = self._task, ChangeSet(self.annotations, self.annotator)
        changes.apply(effects, ItemState(task.items[position], layer=task.layer(position)))
        changes.charge(seconds := capped(self.campaign, seconds))
        step = self.job.step_of("edit", changes, seconds=seconds, position=position)
        self.campaign.record(step, request=request)

    def _repeat(self, request: str, action: str, numbers: list[int]) -> str | None:
        if self.campaign.store.entry_of(request):
            return None
        if not numbers:
            raise StaleError(f"There is nothing to {action}.")
        task, step = self._task, self.campaign.store.step(numbers[-1])
        changes = step.changes if action == "redo" else tuple(each.inverse for each in step.changes)
        reasons = (self._why_locked(step, position) for position in task.positions(step))
        if locked := next(filter(None, reasons), None) or self._why_unfit(changes):
            raise StaleError(f"This step cannot be {action}ne. {locked}")
        items, row = self.campaign.spec.find(task.items[task.positions(step)[0]])
        next_id, question, position = self.annotations.size, step.question, step.position
        new = Step(action, self.annotator, changes, next_id, question=question, position=position)
        self.campaign.record(new, request=request)
        return items.name(row)

    def _ended(self, position: int) -> ItemState:
        task = self._task
        if position not in task.ended:
            raise StaleError("This is no longer in your history.")
        if (item := task.items[position]) >= 0 and item in (task.items[p] for p in task.upcoming):
            raise StaleError("This was sent back, and is among your next questions.")
        return task.state(self.annotations, position)

    def _ending_work(self, state: ItemState) -> list[Annotation]:
        """Return what reopening an item takes out: a whole image's skip, or else all own work."""
        own = [
            a for a in state.annotations if (a.annotator, a.layer) == (self.annotator, state.layer)
        ]
        if state.ending not in own:
            return []
        return state.having("skipped") if self.job.whole_images and state.item >= 0 else own

    def _why_fixed(self, position: int) -> str | None:
        """Say why an item's boxes cannot be edited, if they cannot."""
        task = self._task
        is_verdict = position in task.repeats and not self.job.whole_images
        if (item := task.items[position]) < 0 or self.job.has_masks or is_verdict:
            return "This cannot be edited here."
        if self.job.state.audit_of(item):
            return "The boxes of this image stay as they are until its audit has ended."
        return "Somebody else is working on this image." if self._is_anothers(position) else None

    def _why_closed(self, position: int) -> str | None:
        """Say why an item cannot be reopened, if it cannot."""
        task, state = self._task, self._ended(position)
        results = [] if self.job.whole_images else [*state.boxes, *state.having("deleted")]
        if any(each.annotator not in (self.annotator, NOBODY) for each in results):
            return _RESTED_ON
        step = self.campaign.store.step(task.ended[position])
        return self._why_locked(step, position) or self._why_unfit(
            map(Change, self._ending_work(state))
        )

    def _why_locked(self, step: Step, position: int) -> str | None:
        """Say what has happened to an item since a step that forbids changing it, if anything."""
        task = self._task
        if task.layer(position):
            return None
        state = self.annotations.state(task.items[position])
        if self.campaign.team.reset_at.get(state.item, 0) > step.number:
            return "Its image has been changed in a review."
        if self._is_anothers(position):
            return "Somebody else is working on its image."
        later = {each.annotator for each in state.annotations if each.id >= step.next_id}
        if later - {self.annotator, NOBODY}:
            return "Somebody else has worked on its image since."
        return None

    def _why_unfit(self, changes: Iterable[Change]) -> str | None:
        """Say why some changes cannot be made to the annotations as they are, if they cannot."""
        audits = self.job.state.audits
        relied_on = {id for audit in audits if not audit.is_withdrawn for id in audit.relies_on()}
        for change in changes:
            before, after, subject = change.before, change.after, change.subject
            if self.annotations.get(subject.id) != before or (before and before.approved):
                return _RESTED_ON
            if subject.id in relied_on and not (before and after):
                return "An audit has drawn a conclusion from it."
            is_unseen = after and after.source == "unasked"
            if is_unseen and any(a.is_withdrawn and subject.item in a.items for a in audits):
                return "The audit that accepted its box has been withdrawn."
        return None

    def _is_anothers(self, position: int) -> bool:
        task = self._task
        is_mine = task.layer(position) or position in task.upcoming
        return not is_mine and bool(self.job.held()[task.items[position]])

    @property
    def _task(self) -> Task:
        if (task := self.campaign.team.person(self.annotator).task) is None:
            raise StaleError("Your task has ended, and its history with it.")
        return task
