"""Leases hand out work, a class at a time, and take it back from those who have left."""

from collections.abc import Iterator
from itertools import permutations
from math import ceil, factorial
from time import monotonic

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.images.watch import ImageWatch
from iad_cli.campaign.log.events import Close, Lease, Release
from iad_cli.campaign.log.team import Task
from iad_cli.campaign.quality.pausing import pause_if_careless
from iad_cli.campaign.quality.repeats import Repeats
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
MAX_RELEASES = 60
"""One request drops at most this many items, so that none takes long when many photos are gone."""


class Leases:
    def __init__(self, campaign: OpenCampaign, watch: ImageWatch | None) -> None:
        self.campaign = campaign
        self.team = campaign.team
        self.job = campaign.job
        self.spec = campaign.spec
        self.settings, self.controls = self.spec.settings.campaign, self.spec.settings.controls
        self.watch, self.repeats = watch, Repeats(campaign.records)
        self._start, self._seen = monotonic(), dict[int, float]()

    def renew(self, annotator: int) -> None:
        """Note that the annotator is here, and see that they have work if there is any."""
        self._seen[annotator], person = monotonic(), self.team.person(annotator)
        for each in list(self.team.people):  # a second look can count against anybody
            if entries := pause_if_careless(self.campaign.records, self.campaign.store, each):
                self.campaign.record(*entries)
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
        if task.position in task.repeats:
            return not self.repeats.can_show(task.item)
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
        """Judge a test, unless it has lost pictures, or else make a task's answers count."""
        task, annotations = self.team.person(annotator).task, self.campaign.annotations
        assert task
        if task.purpose == "test":
            marks = list(control_marks(self.campaign, task).values())
            if len(marks) < len(task.items):
                return [Close(annotator, "expired")]
            has_passed = np.mean(marks) >= self.controls.accuracy
            return [Close(annotator, "passed" if has_passed else "failed", sum(marks), len(marks))]
        changes = ChangeSet(annotations, annotator)
        for position, item in enumerate(task.items):
            state = annotations.state(item, task.layer(position))
            # The owner may have finished an item meanwhile, by undoing a step.
            counts = item >= 0 and position not in task.repeats and not annotations.finished[item]
            for each in state.annotations if counts and state.ending else ():
                changes.add(replace(each, layer=0))
        return [self.job.step_of("submit", changes), Close(annotator, "passed")]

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
            if test := self._draw_controls(annotator, self.controls.test_size):
                self.campaign.record(Lease(annotator, "test", test))
        elif not self.job.needs_submission:
            self._free_audited(annotator)
            self._top_up(annotator)
        elif items := self._take(self.settings.task_size, idle=True):
            self.campaign.record(Lease(annotator, "checked", items))

    def _top_up(self, annotator: int) -> None:
        """While repeats are urgent, an image is chosen only once the last has shown the need."""
        person, record = self.team.person(annotator), self.campaign.records.of(annotator)
        needs_repeats = (
            record.is_unchecked or record.spending("repeat").last == person.time.total > 0
        )
        is_urgent = self.job.whole_images and needs_repeats and self.repeats.is_urgent(annotator)
        ahead = 1 if is_urgent else AHEAD
        while (left := len(person.task.upcoming) if person.task else 0) < ahead:
            spare = min(int(self.job.pending().sum()) // ITEMS_PER_SPARE, MAX_SPARE)
            wanted = ahead - left + (0 if self.job.whole_images else spare)
            if not (items := self._take(wanted, idle=not left)):
                return
            generator = self.campaign.generator(annotator, self.campaign.applied)
            if (again := self.repeats.choose(annotator, self._showable(), generator)) is not None:
                self.campaign.record(Lease(annotator, "open", [again], repeats=(again,)))
                continue
            count = self._grid_size(annotator, items[0]) if ahead > 1 else 1
            if count > len(items):
                items = self._take(count, idle=False)
            methods = self._methods(annotator, len(items))
            self.campaign.record(Lease(annotator, "open", items, methods=methods))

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
        expired = next(self._expired_tasks(), None)
        if expired:
            self._end(*expired)
        return bool(expired)

    def _free_audited(self, present: int) -> None:
        """End the expired tasks that an audit waits for, apart from that of who is `present`."""
        for annotator, task in list(self._expired_tasks()):
            items = (task.items[position] for position in task.upcoming)
            if annotator != present and any(map(self.job.is_audited, items)):
                self._end(annotator, task)

    def _expired_tasks(self) -> Iterator[tuple[int, Task]]:
        for annotator, person in self.team.people.items():
            task = person.task
            holds = task and (
                task.purpose == "checked" or (task.purpose == "open" and task.upcoming)
            )
            if task and holds and self._has_left(annotator):
                yield annotator, task

    def _end(self, annotator: int, task: Task) -> None:
        end = [Close(annotator, "expired")] if task.upcoming else self.submission(annotator)
        self.campaign.record(*end)

    def _has_left(self, annotator: int) -> bool:
        return monotonic() - self._seen.get(annotator, self._start) > self.settings.lease_seconds

    def _draw_controls(self, annotator: int, count: int) -> list[int]:
        """Take correct and wrong ones in turn, so that always giving one answer fails."""
        correct = self.spec.controls.correct
        generator = self.campaign.generator(annotator, self.campaign.applied)
        showable = self.watch.showable(self.spec.controls) if self.watch else np.ones_like(correct)
        if not len(among := generator.permutation(np.flatnonzero(showable))):
            return []
        halves = (count // 2, among[correct[among]]), (count - count // 2, among[~correct[among]])
        chosen = np.concatenate([np.resize(half, size) for size, half in halves])
        return (~generator.permutation(chosen)).tolist()
