"""Which items test an annotator's drawing: control images, or else other people's finished ones.

A newcomer gets them in a row, so that bad work is found while there is little of it.
"""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from iad_cli.campaign.agreement import Agreement, author
from iad_cli.campaign.job import BOXES, MASKS, OBJECTS
from iad_cli.campaign.tasks import Task
from iad_cli.campaign.work import Question, Work
from iad_cli.core.arrays import Bools

NEW_TRIALS, NEW_ITEMS = 24, 3
"""Somebody is new until so many of their boxes, in so many items, have been compared."""
MOST = 0.25
"""However many are new, at most this share of a job's items is done twice."""
FEWEST = 5
"""So many tests in a lease are enough to single out careless drawing."""
RECENT = 200
"""A second opinion is on one of so many items that were finished last."""


@dataclass
class Tests:
    """These `items` go into a lease, with those that are its `checks` and that are `drawn`."""

    items: list[int] = field(default_factory=list)
    checks: tuple[int, ...] = ()
    drawn: tuple[int, ...] = ()


class Checks:
    def __init__(self, work: Work, agreement: Agreement) -> None:
        self.work, self.state, self.job, self.agreement = work, work.state, work.job, agreement
        self._share = 0 if self.job.kind == MASKS else self.job.settings.campaign.check_share
        self._generator = np.random.default_rng()  # unseeded: tests must not be foreseen

    def is_urgent(self, annotator: int) -> bool:
        """Tell whether somebody's next image is best chosen only when they have finished one."""
        return self.job.kind == OBJECTS and self._has_peers() and self._is_new(annotator)

    def choose(self, annotator: int, most: int, items: list[int], showable: Bools) -> Tests:
        """Return at most so many tests for a lease of these `items`, among them if any serves."""
        tests = Tests()
        if not self._share or not (len(self.job.truth.items) or self._has_peers()):
            return tests
        usual = int(self._generator.binomial(len(items), self._share))
        for count in range(min(most, self._fair_share(showable))):
            is_due, free = count < usual, showable.copy()
            free[tests.items] = False
            item = (
                self._control(annotator, free, items) if is_due or self._is_new(annotator) else None
            )
            if item is None and (item := self._second_opinion(annotator, free, is_due)) is None:
                break
            tests.items.append(item)
            tests.checks += (item,) * bool(self.work.annotations.finished[item])
            tests.drawn += (item,) * (item in self.job.truth and self.job.kind == BOXES)
        return tests

    def question(self, task: Task) -> Question | None:
        """Return the one question of a second opinion on a pair, if the task is at one.

        Two people who each draw one object of a class need not draw the same. So the second
        verifies the first one's box, or says whether there is any.
        """
        item = task.items[task.position]
        if not is_verdict(self.work, task, task.position):
            return None
        drawn = [each.box for each in self.work.annotations.dialogs[item] if each.answer == "box"]
        return Question("verify", drawn[0]) if drawn else Question("present")

    def _fair_share(self, showable: Bools) -> int:
        """Leave control images for the next newcomers, as a task keeps its own until it ends."""
        untouched = int((self.work.untouched() & showable)[self.job.truth.items].sum())
        return max(untouched // 3, FEWEST) if untouched else len(showable)

    def _control(self, annotator: int, free: Bools, leased: list[int]) -> int | None:
        """One that nobody has done is taken first, as that is work which counts."""
        truth, annotations = self.job.truth, self.work.annotations
        items = np.intersect1d(truth.items, truth.item[~truth.difficult])
        done = annotations.finished & self._has_room()
        untouched = items[(self.work.untouched() & free)[items]]
        for usable in (np.intersect1d(untouched, leased), untouched, items[(done & free)[items]]):
            for item in self._generator.permutation(usable).tolist():
                if annotator not in self.state.versions.get(item, ()):
                    return int(item)
        return None

    def _second_opinion(self, annotator: int, free: Bools, is_due: bool) -> int | None:
        """Choose the work of the person with whom this one has been compared least."""
        if not self._has_peers():
            return None
        is_mutual = self.job.kind == OBJECTS
        is_due = is_due or (is_mutual and self._is_new(annotator))
        people = [key for key, person in self.state.people.items() if not person.revoked]
        wanted = {key for key in people if key != annotator and (is_due or self._is_new(key))}
        found: dict[int, int] = {}
        for item in islice(reversed(self.work.annotations.order), RECENT if wanted else 0):
            others, first = self.state.versions.get(item, {}), author(self.work, item)
            if first in wanted and first not in found and free[item] and annotator not in others:
                room = 2 if is_mutual and self._is_new(annotator) else 1
                if len(others) < room and item not in self.job.truth and self._tests_drawing(item):
                    found[first] = item
        if not found:
            return None
        return found[min(found, key=lambda key: self.agreement.between(key, annotator).trials)]

    def _tests_drawing(self, item: int) -> bool:
        annotations = self.work.annotations
        is_drawn = any(answer.answer == "box" for answer in annotations.dialogs[item])
        return is_drawn or self.job.kind == OBJECTS or bool(annotations.absent[item])

    def _is_new(self, annotator: int) -> bool:
        score = self.agreement.score(annotator)
        return score.trials < NEW_TRIALS - 0.5 or score.items < NEW_ITEMS

    def _has_peers(self) -> bool:
        return bool(self._share) and len(self.state.people) > 1 and self._has_room()

    def _has_room(self) -> bool:
        return self.state.checks_given + 1 <= max(MOST, self._share) * len(self.job.items)


def is_verdict(work: Work, task: Task, position: int) -> bool:
    """Tell whether a position of a task is a second opinion on a pair, which takes one answer."""
    is_check = position in task.checks and task.items[position] not in work.job.truth
    return is_check and work.job.kind == BOXES
