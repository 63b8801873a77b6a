"""Leases hand out work, a class at a time, and take it back from those who have left."""

from math import ceil
from time import monotonic

import numpy as np

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import Close, Lease, Release
from iad_cli.campaign.job import BOXES, MASKS, OBJECTS
from iad_cli.campaign.tasks import Task

AHEAD = 2
"""An open task holds the item on the screen, and the one that is preloaded."""
MAX_SPARE, ITEMS_PER_SPARE = 15, 1000
"""While much is left, a task takes spare items too, as each lease waits for the disk."""
MIN_CONTROLS = 2


class Leases:
    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.state, self.job = campaign, campaign.state, campaign.job
        self.settings, self.controls = self.job.settings.campaign, self.job.settings.controls
        self._hidden = (
            self.controls.per_task if len(self.job.controls) and self.job.kind != OBJECTS else 0
        )
        self._seen = dict.fromkeys(self.state.people, monotonic())
        self._generator = np.random.default_rng()  # unseeded: controls must not be foreseen

    def renew(self, annotator: int) -> None:
        """Note that the annotator is here, and see that they have work if there is any."""
        self._seen[annotator], person = monotonic(), self.state.people[annotator]
        task = person.task
        if (task and task.purpose != "open") or self.state.is_stopped(person):
            return
        if len(self.job.controls) and self.controls.test_size and not person.qualified:
            test = self._draw_controls(self.controls.test_size, np.arange(len(self.job.controls)))
            self.campaign.record(Lease(annotator, "test", test))
        elif self._hidden or self.job.kind == MASKS:
            if items := self._take(self.settings.task_size - self._hidden, idle=True):
                self.campaign.record(Lease(annotator, "checked", self._with_controls(items)))
        else:
            if task:
                self._release_idle_items(annotator, task)
            while (left := person.task.left if person.task else 0) < AHEAD:
                spare = min(int(self.campaign.work.pending().sum()) // ITEMS_PER_SPARE, MAX_SPARE)
                wanted = AHEAD - left + (spare if self.job.kind == BOXES else 0)
                if not (items := self._take(wanted, idle=not left)):
                    break
                self.campaign.record(Lease(annotator, "open", items))

    def _release_idle_items(self, annotator: int, task: Task) -> None:
        """Drop the items that have no question by the time that they come up."""
        while task.left and not self.campaign.work.pending()[task.items[task.position]]:
            self.campaign.record(Release(annotator, task.position))

    def _take(self, count: int, idle: bool) -> list[int]:
        """An expired task is ended only for somebody `idle`, as its holder may yet return."""
        work = self.campaign.work
        while not (free := work.pending() & ~self.state.held).any():
            if not (idle and self._end_an_expired_task()):
                return []
        order = work.order
        items = order[free[order]][:count]
        return items[work.group[items] == work.group[items[0]]].tolist()

    def _end_an_expired_task(self) -> bool:
        for annotator, person in self.state.people.items():
            task = person.task
            holds = task and (task.purpose == "checked" or (task.purpose == "open" and task.left))
            if holds and monotonic() - self._seen[annotator] > self.settings.lease_seconds:
                self.campaign.record(Close(annotator, "expired"))
                return True
        return False

    def _with_controls(self, items: list[int]) -> list[int]:
        """Mix in controls: fewer for a short task, and other classes' if its class has none."""
        share = len(items) / (self.settings.task_size - self._hidden)
        count = min(max(ceil(self._hidden * share), MIN_CONTROLS), self._hidden)
        same = np.isin(self.job.controls.label, self.job.items.label[items])
        controls = self._draw_controls(count, np.flatnonzero(same | ~same.any()))
        mixed = self._generator.permutation(items + controls).tolist()
        return sorted(mixed, key=self._label) if same.any() else mixed

    def _label(self, item: int) -> int:
        items, row = self.job.find(item)
        return int(items.label[row])

    def _draw_controls(self, count: int, among: np.ndarray) -> list[int]:
        """Take correct and wrong ones in turn, so that always giving one answer fails."""
        among, correct = self._generator.permutation(among), self.job.controls.correct
        halves = (count // 2, among[correct[among]]), (count - count // 2, among[~correct[among]])
        chosen = np.concatenate([np.resize(half, size) for size, half in halves])
        return (~self._generator.permutation(chosen)).tolist()
