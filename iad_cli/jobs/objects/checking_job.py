"""An every-object job that also checks its existing labels: in rounds, and then by an audit."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.annotations import NONE, Annotation, ItemState
from iad_cli.engine.effects import ChangeSet, Effect
from iad_cli.engine.job import Status
from iad_cli.engine.log import Entry
from iad_cli.engine.question import Question
from iad_cli.engine.question_type import QuestionType
from iad_cli.engine.times import Profile
from iad_cli.jobs.objects.existing.audit import begin_audit
from iad_cli.jobs.objects.existing.changes import count_changes, describe_changes
from iad_cli.jobs.objects.existing.check import Check
from iad_cli.jobs.objects.existing.cross_validation import CrossValidation
from iad_cli.jobs.objects.existing.planner import CheckPlanner
from iad_cli.jobs.objects.job import ObjectJob


class CheckingJob(ObjectJob):
    @cached_property
    def check(self) -> Check:
        return Check(self, self.parts.existing, certifies=bool(self.parts.goal.target))

    @cached_property
    def check_planner(self) -> CheckPlanner:
        parts = self.parts

        def validation() -> CrossValidation:
            assert parts.detector
            return CrossValidation(parts.detector(), self.start, parts.existing.images, parts.seed)

        learns = validation if parts.detector else None
        return CheckPlanner(self.check, self.store, learns, self.candidates, parts.goal)

    @property
    def is_checking(self) -> bool:
        """Whether further rounds may come."""
        return not (self.check.is_over or self.delivery.is_spent)

    @property
    def is_done(self) -> bool:
        return super().is_done and not self.is_checking

    @property
    def order(self) -> Ints:
        """The images of the open rounds go first, in the order of what they promise."""
        planned = dict.fromkeys(image for plan in self.check.plans[-2:] for image in plan.items)
        first, order = np.array([*planned], dtype=int), super().order
        return np.r_[first, order[~np.isin(order, first)]]

    def batch(self) -> Ints:
        self.settle()
        opened = np.flatnonzero(self.given & self.pending())
        return opened if len(opened) or self.is_checking else super().batch()

    def _planned(
        self, state: ItemState, types: Mapping[str, QuestionType], profile: Profile
    ) -> Question | None:
        if not self.given[state.item]:
            return super()._planned(state, types, profile)
        return self.check.question(state, types, profile, self.is_audited(state.item))

    def boxed(self, state: ItemState, question: Question) -> list[Annotation]:
        """A label that is asked about is shown as a proposal alone."""
        asked = {each.candidate for each in question.proposals} - {NONE}
        return [each for each in super().boxed(state, question) if each.candidate not in asked]

    def add_changes(
        self, question: Question, effects: Sequence[Effect], state: ItemState, changes: ChangeSet
    ) -> None:
        others = effects if state.layer else self.check.apply(effects, state, changes)
        super().add_changes(question, others, state, changes)
        if not (state.layer or self.is_audited(state.item)):
            self.check.end_answered(question, changes)

    def auto_accept(self) -> Entry | None:
        entry, parts = self.check.due(self.store.model.check), self.parts
        if not entry and parts.goal.target and self.check.is_over:
            entry = begin_audit(self, parts.existing, parts.seed)
        return entry or super().auto_accept()

    def learn_step(self) -> bool:
        """During the rounds, the job's own detector learns only if other images need it."""
        if self.is_checking and self.check_planner.step():
            return True
        is_wanted = not self.is_checking or (self.is_live and not self.given.all())
        return is_wanted and super().learn_step()

    @property
    def learning_lags(self) -> bool:
        return not self.given.all() and super().learning_lags

    def result_images(self) -> tuple[Ints, list[str]]:
        images, gaps = super().result_images()
        return images, gaps + ["the check of the existing labels is unfinished"] * (
            not self.check.is_over
        )

    def _is_exported(self) -> Bools:
        """An image that is being checked, or was skipped, keeps its labels."""
        is_kept = super()._is_exported()
        for image in np.flatnonzero(self.given & ~is_kept).tolist():
            is_kept[image] = self.parts.existing.stands(self.state.annotations.state(image))
        return is_kept

    def status(self, most: int | None) -> Status:
        changes = count_changes(self.parts.existing, self.state.annotations)
        return super().status(most) | {"checking": not self.check.is_over, "changes": changes}

    def describe_results(self, status: Status) -> list[str]:
        first, *others = super().describe_results(status)
        return [first, describe_changes(status["changes"], status["checking"]), *others]
