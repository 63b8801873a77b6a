"""Leases hand out work, a class at a time, and take it back from those who have left."""

from math import ceil
from time import monotonic

import numpy as np

from iad_cli.campaign.agreement import drawing_marks
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.checks import Checks
from iad_cli.campaign.events import Close, Lease, Release
from iad_cli.campaign.job import BOXES, OBJECTS
from iad_cli.campaign.masks.propagated import PropagatedWork
from iad_cli.campaign.tasks import Task
from iad_cli.campaign.watch import ImageWatch
from iad_cli.core.arrays import Bools

AHEAD = 2
"""An open task holds the item on the screen, and the one that is preloaded."""
MAX_SPARE, ITEMS_PER_SPARE = 15, 1000
"""While much is left, a task takes spare items too, as each lease waits for the disk."""
MIN_CONTROLS = 2
TESTED, MIN_DRAWN = 0.2, 3
"""At most this share of a task tests drawing, and from so many boxes on that can fail it."""
MAX_RELEASES = 60
"""One request drops at most so many items, so that none takes long when many photos are gone."""


class Leases:
    def __init__(self, campaign: Campaign, watch: ImageWatch | None) -> None:
        self.campaign, self.state, self.job = campaign, campaign.state, campaign.job
        self.settings, self.controls = self.job.settings.campaign, self.job.settings.controls
        self.watch, self.checks = watch, Checks(campaign.work, campaign.agreement)
        has_tasks = len(self.job.controls) and self.job.kind != OBJECTS
        self._hidden = self.controls.per_task if has_tasks else 0
        self._start, self._seen = monotonic(), dict[int, float]()
        self._generator = np.random.default_rng()  # unseeded: controls must not be foreseen

    def renew(self, annotator: int) -> None:
        """Note that the annotator is here, and see that they have work if there is any."""
        self._seen[annotator], person = monotonic(), self.state.people[annotator]
        for _ in range(MAX_RELEASES):
            if self.watch and self.watch.is_away():
                return
            if not (self.state.is_stopped(person) or person.revoked):
                self._fill(annotator)
            if not ((task := person.task) and self.is_stalled(task)):
                return
            self.campaign.record(Release(annotator, task.position))

    def is_stalled(self, task: Task) -> bool:
        """Tell whether a task's current item has no question now, or no picture."""
        if not task.left:
            return False
        item, work = task.items[task.position], self.campaign.work
        if self.watch and not self.watch.is_there(item):
            return True
        if task.position in task.checks:
            return not work.annotations.finished[item]
        return item >= 0 and not work.pending()[item]

    def submission(self, annotator: int) -> Close:
        """Judge a task by its controls. A test that lost some of its pictures is not counted."""
        task = self.state.people[annotator].task
        assert task
        marks, (drawn, of_drawn) = self.state.marks(task), drawing_marks(self.campaign.work, task)
        if task.purpose == "test" and len(marks) < len(task.items):
            return Close(annotator, "expired")
        verifies = not marks or np.mean(list(marks.values())) >= self.controls.accuracy
        draws = of_drawn < MIN_DRAWN or drawn >= of_drawn / 2
        return Close(annotator, "passed" if verifies and draws else "failed")

    def submit_abandoned(self) -> None:
        """Submit the tasks that were answered to their end by people who have left."""
        for annotator, person in self.state.people.items():
            task = person.task
            if task and task.purpose == "checked" and not task.left and self._has_left(annotator):
                self.campaign.record(self.submission(annotator))

    def _fill(self, annotator: int) -> None:
        person = self.state.people[annotator]
        if person.task and person.task.purpose != "open":
            return
        self.campaign.begin_due_audit()
        if len(self.job.controls) and self.controls.test_size and not person.qualified:
            if test := self._draw_controls(
                self.controls.test_size, np.arange(len(self.job.controls))
            ):
                self.campaign.record(Lease(annotator, "test", test))
        elif self._hidden or isinstance(self.campaign.work, PropagatedWork):
            self._give_task(annotator)
        else:
            self._top_up(annotator)

    def _give_task(self, annotator: int) -> None:
        if not (items := self._take(self.settings.task_size - self._hidden, idle=True)):
            return
        tests = self.checks.choose(annotator, int(len(items) * TESTED), items, self._showable())
        added = [item for item in tests.items if item not in items]
        room = self.settings.task_size - self._hidden - len(added)
        kept = sorted(items, key=lambda item: item not in tests.items)[:room]
        if mixed := self._with_controls([item for item in items if item in kept], len(added)):
            lease = Lease(annotator, "checked", added + mixed, tests.checks, tests.drawn)
            self.campaign.record(lease)

    def _top_up(self, annotator: int) -> None:
        person, work = self.state.people[annotator], self.campaign.work
        ahead = 1 if self.checks.is_urgent(annotator) else AHEAD
        while (left := person.task.left if person.task else 0) < ahead:
            spare = min(int(work.pending().sum()) // ITEMS_PER_SPARE, MAX_SPARE)
            wanted = ahead - left + (spare if self.job.kind == BOXES else 0)
            if not (items := self._take(wanted, idle=not left)):
                return
            tests = self.checks.choose(annotator, len(items), items, self._showable())
            self.campaign.record(
                Lease(annotator, "open", tests.items or items, tests.checks, tests.drawn)
            )

    def _showable(self) -> Bools:
        return self.watch.showable(self.job.items) if self.watch else np.ones_like(self.state.held)

    def _take(self, count: int, idle: bool) -> list[int]:
        """An expired task is ended only for somebody `idle`, as its holder may yet return."""
        work = self.campaign.work
        while not (free := work.pending() & ~self.state.held & self._showable()).any():
            if not (idle and self._end_an_expired_task()):
                return []
        order = work.order
        items = order[free[order]][:count]
        return items[work.group[items] == work.group[items[0]]].tolist()

    def _end_an_expired_task(self) -> bool:
        for annotator, person in self.state.people.items():
            task = person.task
            holds = task and (task.purpose == "checked" or (task.purpose == "open" and task.left))
            if task and holds and self._has_left(annotator):
                end = Close(annotator, "expired") if task.left else self.submission(annotator)
                self.campaign.record(end)
                return True
        return False

    def _has_left(self, annotator: int) -> bool:
        return monotonic() - self._seen.get(annotator, self._start) > self.settings.lease_seconds

    def _with_controls(self, items: list[int], others: int) -> list[int]:
        """Mix in controls: fewer for a short task, and other classes' if its class has none."""
        share = (len(items) + others) / (self.settings.task_size - self._hidden)
        count = min(max(ceil(self._hidden * share), MIN_CONTROLS), self._hidden)
        same = np.isin(self.job.controls.label, self.job.items.label[items])
        controls = self._draw_controls(count, np.flatnonzero(same | ~same.any()))
        if count and not controls:  # their pictures cannot be shown
            return []
        mixed = self._generator.permutation(items + controls).tolist()
        return sorted(mixed, key=self._label) if same.any() else mixed

    def _label(self, item: int) -> int:
        items, row = self.job.find(item)
        return int(items.label[row])

    def _draw_controls(self, count: int, among: np.ndarray) -> list[int]:
        """Take correct and wrong ones in turn, so that always giving one answer fails."""
        correct = self.job.controls.correct
        showable = self.watch.showable(self.job.controls) if self.watch else np.ones_like(correct)
        among = among[showable[among]] if showable[among].any() else np.flatnonzero(showable)
        if not len(among := self._generator.permutation(among)):
            return []
        halves = (count // 2, among[correct[among]]), (count - count // 2, among[~correct[among]])
        chosen = np.concatenate([np.resize(half, size) for size, half in halves])
        return (~self._generator.permutation(chosen)).tolist()
