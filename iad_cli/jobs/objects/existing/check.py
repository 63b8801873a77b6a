"""The questions of a check of existing labels, whose rounds the log holds.

A round opens some images again. A label in doubt is shown as a proposal, in any ordinary question,
and stays in the result until an answer edits it. An image ends by itself with its last answer.
"""

from collections.abc import Container, Sequence

import numpy as np
from msgspec.structs import replace

from iad_cli.core.boxes import iou
from iad_cli.engine.annotations import NOBODY, NONE, Annotation, ItemState, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, Effect, RejectCandidate
from iad_cli.engine.image_state import corners
from iad_cli.engine.job import Job
from iad_cli.engine.job_state import CHECK
from iad_cli.engine.log import CheckPlan, Entry
from iad_cli.engine.question import Question
from iad_cli.engine.times import Profile
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.jobs.objects.existing.suspects import SAME_OBJECT
from iad_cli.questions.review import FEW


class Check:
    """If it `certifies`, people see all labels of an image that they complete."""

    def __init__(self, job: Job, labels: ExistingLabels, certifies: bool) -> None:
        self.job, self.labels, self._certifies = job, labels, certifies
        self._planned: dict[int, dict[Proposal, float]] = {}
        self._whole: set[int] = set()
        self._rounds = 0

    @property
    def plans(self) -> list[CheckPlan]:
        return self.job.state.summary.checks

    @property
    def is_over(self) -> bool:
        """Whether no further round will come. The last plan is an empty one."""
        return any(not plan.items for plan in self.plans[-1:])

    def due(self, proposed: CheckPlan | None) -> Entry | None:
        """Return the step that opens the last round's images, or else a new round's plan."""
        annotations = self.job.state.annotations
        if self.job.state.summary.checks_opened < len(self.plans):
            changes, items = ChangeSet(annotations, NOBODY), np.array(self.plans[-1].items, int)
            for state in map(annotations.state, items[annotations.unseen[items]].tolist()):
                changes.remove(state.having("finished"))
            return self.job.step_of(CHECK, changes)
        return proposed if proposed and proposed.batch == len(self.plans) else None

    def question(
        self, state: ItemState, kinds: Container[str], profile: Profile, is_audited: bool
    ) -> Question | None:
        """Ask about an image's next suspects: in a review those for which that is cheaper.

        An audit asks about all the labels that nobody has seen. An image that has lost its labels,
        or has new classes, gets no question here.
        """
        awaited = self._awaited(state)
        is_whole = is_audited or state.item in self._whole or not awaited
        if is_audited or (self._certifies and not awaited and self.labels.stands(state)):
            awaited = {each.proposal: 0.0 for each in state.having("existing")}
        if not awaited:
            return Question("complete", state.item) if self.labels.stands(state) else None
        times, errors, wrong = profile.times, profile.errors, np.array([*awaited.values()])
        more_errors = (errors.review - errors.verify) * errors.seconds * wrong
        is_cheaper = times.seconds({"reviewed": 1, "clicks": wrong}) + more_errors
        is_cheaper = (is_cheaper < times.verify_seconds) | ("verify" not in kinds)
        shown = [each for each, flag in zip(awaited, is_cheaper, strict=True) if flag]
        if "review" not in kinds or not shown:
            return Question("verify", state.item, (next(iter(awaited)),))
        if len(shown) < FEW and not is_whole:
            shown = [replace(p, item=state.item) for p in shown if p.label == shown[0].label]
        return Question("review", state.item, tuple(shown))

    def apply(
        self, effects: Sequence[Effect], state: ItemState, changes: ChangeSet
    ) -> list[Effect]:
        """Edit the labels that some effects are about, in place. Return the other effects."""
        others = []
        for effect in effects:
            if (
                not isinstance(effect, AddBox | RejectCandidate)
                or effect.proposal.candidate == NONE
            ):
                others.append(effect)
            elif old := self._label_of(effect.proposal, state):
                new = replace(old, source="deleted", annotator=changes.annotator)
                if isinstance(effect, AddBox):
                    kept = effect.proposal
                    new = replace(new, source=effect.source, box=kept.box, label=kept.label)
                changes.put(new)
        return others

    def end_answered(self, question: Question, changes: ChangeSet) -> None:
        """End those of a question's images whose round has nothing more to ask."""
        for state in map(self.job.state.annotations.state, question.items):
            if not self._awaited(state) or state.item in self._whole:
                continue
            now = {each.id: each for each in state.annotations}
            now |= {
                c.subject.id: c.subject for c in changes.changes if c.subject.item == state.item
            }
            after = ItemState(state.item, tuple(now.values()))
            if not (after.ending or self._awaited(after) or self._lost_a_box(after)):
                changes.add(Annotation(0, state.item, "finished"))

    def _lost_a_box(self, state: ItemState) -> bool:
        """Where edges cannot be moved, a loose box gets a no, and its object needs drawing."""
        kinds = self.job.question_types
        may_adjust = "verify" not in kinds or "adjust" in kinds["verify"].answers
        return not may_adjust and any(a.annotator > 0 for a in state.having("deleted"))

    def _awaited(self, state: ItemState) -> dict[Proposal, float]:
        """Return the planned proposals that are left, each with its probability of being wrong.

        The labels come first, as one that is moved may take the place of a missing one.
        """
        for plan in self.plans[self._rounds :]:
            for shown, wrong in zip(plan.proposals, plan.wrong, strict=True):
                self._planned.setdefault(shown.item, {})[replace(shown, item=NONE)] = wrong
            self._whole.update(plan.whole)
            self._rounds += 1
        if not ((planned := self._planned.get(state.item)) and self.labels.stands(state)):
            return {}
        unseen = {each.proposal for each in state.having("existing")}
        if labels := {shown: wrong for shown, wrong in planned.items() if shown in unseen}:
            return labels
        judged, boxes = {each.box for each in state.annotations}, corners(state.boxes)
        return {
            shown: wrong
            for shown, wrong in planned.items()
            if shown.candidate == NONE and shown.box not in judged
            if iou(np.array(shown.box), boxes).max(initial=0) < SAME_OBJECT
        }

    def _label_of(self, shown: Proposal, state: ItemState) -> Annotation | None:
        own = state if shown.item == NONE else self.job.state.annotations.state(shown.item)
        return next((a for a in own.having("existing") if a.candidate == shown.candidate), None)
