"""Which items test an annotator's drawing: control images, or else other people's finished ones.

A newcomer gets them in a row, so that bad work is found while there is little of it.
"""

from dataclasses import dataclass, field

import numpy as np

from iad_cli.campaign.log.team import Team
from iad_cli.campaign.quality.agreement import Agreement, author
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.arrays import Bools
from iad_cli.engine.job import Job
from iad_cli.engine.question import Question

NEW_TRIALS, NEW_ITEMS = 24, 3
"""Somebody is new until this many of their boxes, in this many items, have been compared."""
NEW_IMAGES = 6
"""Or until this many whole images have, as a good detector leaves little to draw."""
MOST = 0.25
"""However many are new, at most this share of a job's items is done twice."""
FEWEST = 5
"""The most tests in a lease. They are enough to flag careless drawing."""
RECENT = 200
"""A second opinion is on one of this many items that were finished last."""


@dataclass
class Tests:
    """Some `items` for a lease, with those of them that are its `checks` and that are `drawn`."""

    items: list[int] = field(default_factory=list)
    checks: tuple[int, ...] = ()
    drawn: tuple[int, ...] = ()


class Checks:
    def __init__(self, job: Job, spec: JobSpec, team: Team, agreement: Agreement) -> None:
        self.job, self.truth, self.team, self.agreement = job, spec.truth, team, agreement
        self.annotations = job.state.annotations
        self._share = 0 if job.has_masks else spec.settings.campaign.check_share
        self._generator = np.random.default_rng()  # unseeded: tests must not be foreseen

    def is_urgent(self, annotator: int) -> bool:
        """Tell whether somebody's next image is best chosen only when they have finished one."""
        return self.job.whole_images and self._has_peers() and self._is_new(annotator)

    def choose(self, annotator: int, most: int, items: list[int], showable: Bools) -> Tests:
        """Return at `most` this many tests for a lease of `items`, among them if any serves."""
        tests = Tests()
        if not self._share or not (len(self.truth.items) or self._has_peers()):
            return tests
        usual = int(self._generator.binomial(len(items), self._share))
        for count in range(min(most, self._fair_share(showable))):
            is_due, free = count < usual, showable.copy()
            free[tests.items] = False
            wants_control = is_due or self._is_new(annotator)
            item = self._control(annotator, free, items) if wants_control else None
            if item is None and (item := self._second_opinion(annotator, free, is_due)) is None:
                break
            tests.items.append(item)
            tests.checks += (item,) * bool(self.annotations.finished[item])
            tests.drawn += (item,) * (item in self.truth and not self.job.whole_images)
        return tests

    def question(self, item: int) -> Question | None:
        """Return the one question of a second opinion on a pair. A whole image is done again.

        Two people who each draw one object of a class need not draw the same. So the second
        verifies the first one's box, or says whether there is any.
        """
        if self.job.whole_images or item in self.truth:
            return None
        shown = tuple(each.proposal for each in self.annotations.state(item).boxes)
        return Question("verify" if shown else "present", item, shown, is_last=True)

    def _fair_share(self, showable: Bools) -> int:
        """Leave control images for the next newcomers, as a task keeps its own until it ends."""
        untouched = int((self.job.untouched() & showable)[self.truth.items].sum())
        return max(untouched // 3, FEWEST) if untouched else len(showable)

    def _control(self, annotator: int, free: Bools, leased: list[int]) -> int | None:
        """One that nobody has done is taken first, as that is work which counts."""
        items = np.intersect1d(self.truth.items, self.truth.item[~self.truth.difficult])
        done = self.annotations.finished & self._has_room()
        untouched = items[(self.job.untouched() & free)[items]]
        for usable in (np.intersect1d(untouched, leased), untouched, items[(done & free)[items]]):
            for item in self._generator.permutation(usable).tolist():
                if annotator not in self.team.compared.get(item, ()):
                    return int(item)
        return None

    def _second_opinion(self, annotator: int, free: Bools, is_due: bool) -> int | None:
        """Choose the work of the person with whom this one has been compared least."""
        if not self._has_peers():
            return None
        is_eager = self.job.whole_images and self._is_new(annotator)  # both are scored there
        people = [key for key, person in self.team.people.items() if not person.revoked]
        wanted = {k for k in people if k != annotator and (is_due or is_eager or self._is_new(k))}
        found: dict[int, int] = {}
        for item in self.annotations.finish_order()[: -RECENT - 1 : -1].tolist() if wanted else ():
            state, others = self.annotations.state(item), self.team.compared.get(item, {})
            tests_drawing = self.job.whole_images or state.having("drawn", "absent")
            has_room = annotator not in others and len(others) < 1 + is_eager
            if (first := author(state)) in wanted and free[item] and item not in self.truth:
                found = ({first: item} if tests_drawing and has_room else {}) | found
        if not found:
            return None
        return found[min(found, key=lambda key: self.agreement.between(key, annotator).trials)]

    def _is_new(self, annotator: int) -> bool:
        if self.job.whole_images and self.agreement.compared[annotator] >= NEW_IMAGES:
            return False
        score = self.agreement.score(annotator)
        return score.trials < NEW_TRIALS - 0.5 or score.items < NEW_ITEMS

    def _has_peers(self) -> bool:
        return bool(self._share) and len(self.team.people) > 1 and self._has_room()

    def _has_room(self) -> bool:
        return self.team.checks_given + 1 <= max(MOST, self._share) * len(self.job.items)
