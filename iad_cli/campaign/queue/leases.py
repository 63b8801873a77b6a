"""Leases hand out work, a class at a time, and take it back from those who have left."""

from itertools import permutations
from math import ceil, factorial
from time import monotonic

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.log.events import Close, Lease, Release
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.quality.checks import Checks
from iad_cli.campaign.queue.views import control_marks
from iad_cli.core.arrays import Bools
from iad_cli.engine.effects import ChangeSet
from iad_cli.engine.log import Entry
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.questions.review import GRID

AHEAD = 2
"""An open task holds the item on the screen, and the one that is preloaded."""
MAX_SPARE, ITEMS_PER_SPARE = 15, 1000
"""While much is left, a task takes spare items too, as each lease waits for the disk."""
MIN_CONTROLS = 2
TESTED, MIN_DRAWN = 0.2, 3
"""At most this share of a task tests drawing, and from this many boxes on that can fail it."""
MAX_RELEASES = 60
"""One request drops at most this many items, so that none takes long when many photos are gone."""


class Leases:
    def __init__(self, campaign: OpenCampaign, watch: ImageWatch | None) -> None:
        self.campaign = campaign
        self.team = campaign.team
        self.job = campaign.job
        self.spec = campaign.spec
        self.settings, self.controls = self.spec.settings.campaign, self.spec.settings.controls
        self.watch, self.checks = watch, Checks(self.job, self.spec, self.team, campaign.agreement)
        has_tasks = len(self.spec.controls) and not self.job.whole_images
        self._hidden = self.controls.per_task if has_tasks else 0
        self._start, self._seen = monotonic(), dict[int, float]()
        self._generator = np.random.default_rng()  # unseeded: controls must not be foreseen

    def renew(self, annotator: int) -> None:
        """Note that the annotator is here, and see that they have work if there is any."""
        self._seen[annotator], person = monotonic(), self.team.person(annotator)
        for _ in range(MAX_RELEASES):
            if self.watch and self.watch.is_away():
                return
            if not (self.campaign.is_stopped(person) or person.revoked):
                self._fill(annotator)
            if not ((task := person.task) and self.is_stalled(task)):
                return
            self.campaign.record(Release(annotator, task.position))

    def is_stalled(self, task: Task) -> bool:
        """Tell whether a task's current item has no question now, or no picture."""
        if not task.upcoming:
            return False
        if self.watch and not self.watch.is_there(task.item):
            return True
        if task.position in task.checks:
            return not self.campaign.annotations.finished[task.item]
        return task.item >= 0 and not self.job.pending()[task.item]

    def joinable(self, task: Task) -> list[int]:
        """Return the positions that may share a grid with the current one, which comes first."""
        if task.layer(task.position):
            return [task.position]
        pending, method = self.job.pending(), task.methods.get(task.position)
        return [
            position
            for position in task.upcoming
            if not task.layer(position) and task.methods.get(position) == method
            if pending[item := task.items[position]]
            and (not self.watch or self.watch.is_there(item))
        ]

    def submission(self, annotator: int) -> list[Entry]:
        """Judge a task by its controls. A test that lost some of its pictures is not counted."""
        task, annotations = self.team.person(annotator).task, self.campaign.annotations
        assert task
        marks = list(control_marks(self.campaign, task).values())
        if task.purpose == "test" and len(marks) < len(task.items):
            return [Close(annotator, "expired")]
        drawn, of_drawn = self.campaign.agreement.drawing_marks(task)
        verifies = not marks or np.mean(marks) >= self.controls.accuracy
        if not verifies or (of_drawn >= MIN_DRAWN and drawn < of_drawn / 2):
            return [Close(annotator, "failed", sum(marks), len(marks))]
        changes = ChangeSet(annotations, annotator)
        for position, item in enumerate(task.items):
            state = annotations.state(item, task.layer(position))
            # The owner may have finished an item meanwhile, by undoing a step.
            counts = item >= 0 and position not in task.checks and not annotations.finished[item]
            for each in state.annotations if counts and state.ending else ():
                changes.add(replace(each, layer=0))
        return [
            self.job.step_of("submit", changes),
            Close(annotator, "passed", sum(marks), len(marks)),
        ]

    def submit_abandoned(self) -> None:
        """Submit the tasks that were answered to their end by people who have left."""
        for annotator, person in self.team.people.items():
            task = person.task
            if (
                task
                and task.purpose == "checked"
                and not task.upcoming
                and self._has_left(annotator)
            ):
                self.campaign.record(*self.submission(annotator))

    def _fill(self, annotator: int) -> None:
        person = self.team.person(annotator)
        if person.task and person.task.purpose != "open":
            return
        self.campaign.settle()
        if len(self.spec.controls) and self.controls.test_size and not person.qualified:
            everything = np.arange(len(self.spec.controls))
            if test := self._draw_controls(self.controls.test_size, everything):
                self.campaign.record(Lease(annotator, "test", test))
        elif self._hidden or self.job.needs_submission:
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
        person = self.team.person(annotator)
        ahead = 1 if self.checks.is_urgent(annotator) else AHEAD
        while (left := len(person.task.upcoming) if person.task else 0) < ahead:
            spare = min(int(self.job.pending().sum()) // ITEMS_PER_SPARE, MAX_SPARE)
            wanted = ahead - left + (0 if self.job.whole_images else spare)
            if not (items := self._take(wanted, idle=not left)):
                return
            count = self._grid_size(annotator, items[0]) if ahead > 1 else 1
            if has_grid := count > len(items):
                items = self._take(count, idle=False)
            tests = self.checks.choose(annotator, len(items), items, self._showable())
            if tests.items:  # they take the items' place, unless those are to fill a grid
                items = tests.items + [i for i in items if has_grid and i not in tests.items]
            methods = self._methods(annotator, len(items))
            self.campaign.record(
                Lease(annotator, "open", items, tests.checks, tests.drawn, methods)
            )

    def _grid_size(self, annotator: int, item: int) -> int:
        """Return how many items to hand out with this one, leaving their share to the others."""
        profile = self.campaign.profile(annotator, *self._methods(annotator, 1))
        if (ready := self.job.grid_size(self.campaign.annotations.state(item), profile)) == 1:
            return 1
        free = int((self.job.pending() & ~self.job.held()).sum())
        present = sum(not self._has_left(each) for each in self._seen)
        return min(
            GRID * (len(self.spec.settings.compared) or 1), ceil(min(ready, free) / max(present, 1))
        )

    def _methods(self, annotator: int, count: int) -> tuple[str, ...]:
        """Return the methods of somebody's next images, once a detector proposes boxes.

        They come in every possible order in turn, and each person begins with another.
        """
        job, compared = self.job, self.spec.settings.compared
        if not (compared and isinstance(job, ObjectJob) and job.has_candidates):
            return ()
        cycle = [method for order in permutations(compared) for method in order]
        turn, first_method = divmod(annotator - 1, len(compared))
        start = (first_method * factorial(len(compared) - 1) + turn) * len(compared)
        first = start + self.team.person(annotator).compared
        return tuple(cycle[place % len(cycle)] for place in range(first, first + count))

    def _showable(self) -> Bools:
        return (
            self.watch.showable(self.job.items)
            if self.watch
            else np.ones(len(self.job.items), dtype=bool)
        )

    def _take(self, count: int, idle: bool) -> list[int]:
        """An expired task is ended only for somebody `idle`, as its holder may yet return."""
        job = self.job
        while not (free := job.pending() & ~job.held() & self._showable()).any():
            if not (idle and self._end_an_expired_task()):
                return []
        order = job.order
        items = order[free[order]][:count]
        return items[job.group[items] == job.group[items[0]]].tolist()

    def _end_an_expired_task(self) -> bool:
        for annotator, person in self.team.people.items():
            task = person.task
            holds = task and (
                task.purpose == "checked" or (task.purpose == "open" and task.upcoming)
            )
            if task and holds and self._has_left(annotator):
                end = [Close(annotator, "expired")] if task.upcoming else self.submission(annotator)
                self.campaign.record(*end)
                return True
        return False

    def _has_left(self, annotator: int) -> bool:
        return monotonic() - self._seen.get(annotator, self._start) > self.settings.lease_seconds

    def _with_controls(self, items: list[int], others: int) -> list[int]:
        """Mix in controls: fewer for a short task, and other classes' if its class has none."""
        share = (len(items) + others) / (self.settings.task_size - self._hidden)
        count = min(max(ceil(self._hidden * share), MIN_CONTROLS), self._hidden)
        same = np.isin(self.spec.controls.label, self.job.items.label[items])
        controls = self._draw_controls(count, np.flatnonzero(same | ~same.any()))
        if count and not controls:  # their pictures cannot be shown
            return []
        mixed = self._generator.permutation(items + controls).tolist()
        return sorted(mixed, key=self._label) if same.any() else mixed

    def _label(self, item: int) -> int:
        items, row = self.spec.find(item)
        return int(items.label[row])

    def _draw_controls(self, count: int, among: np.ndarray) -> list[int]:
        """Take correct and wrong ones in turn, so that always giving one answer fails."""
        correct = self.spec.controls.correct
        showable = self.watch.showable(self.spec.controls) if self.watch else np.ones_like(correct)
        among = among[showable[among]] if showable[among].any() else np.flatnonzero(showable)
        if not len(among := self._generator.permutation(among)):
            return []
        halves = (count // 2, among[correct[among]]), (count - count // 2, among[~correct[among]])
        chosen = np.concatenate([np.resize(half, size) for size, half in halves])
        return (~self._generator.permutation(chosen)).tolist()
