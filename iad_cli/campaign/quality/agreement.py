"""How well each annotator's drawing agrees with control images, and with other people's."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import comb

import numpy as np
from msgspec import Struct

from iad_cli.campaign.log.team import Task, Team
from iad_cli.campaign.quality.profiles import Errors, count_errors
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import iou
from iad_cli.engine.annotations import ADDED, NOBODY, OWNER, Annotation, ItemState
from iad_cli.engine.image_state import corners
from iad_cli.engine.job import Job
from iad_cli.engine.log import Step

TRUTH = NOBODY
"""The judge of a control image."""
LENIENCE = 0.1
"""Two people's errors add up, so their boxes agree at an IoU this much below alpha."""
MOST_TRIALS = 8
"""One image weighs as this many boxes at most, since a hard one makes all of its boxes differ."""
RISK, MARGIN = 0.005, 0.2
"""Somebody is flagged if their agreement is this much lower, with a p-value below the risk."""


class Score(Struct, frozen=True):
    """The number of `trials` in some `items`, and how many of them `agreed`."""

    agreed: float = 0
    trials: float = 0
    items: int = 0

    def plus(self, other: "Score", sign: int = 1) -> "Score":
        agreed, trials = self.agreed + sign * other.agreed, self.trials + sign * other.trials
        return Score(agreed, trials, self.items + sign * other.items)

    __add__ = plus

    @property
    def share(self) -> float | None:
        return self.agreed / self.trials if self.items else None


class Comparison(Struct, frozen=True):
    """How one annotator's work on an item has fared with one judge.

    Attributes:
        score: The score of the boxes that they drew or edited.
        matched: The number of all their boxes that match one of the judge's.
        boxes: The number of their boxes and the judge's together.
    """

    subject: int
    judge: int
    score: Score
    errors: Errors = {}
    matched: int = 0
    boxes: int = 0


@dataclass(frozen=True)
class _Matches:
    """Which of an item's boxes have `matched` a judge's, and how many of those it has `missed`."""

    state: ItemState
    matched: Bools
    missed: int

    def count_drawn(self) -> tuple[int, int]:
        """Count the drawn boxes that are right, and the trials.

        A missed object is a trial too, but a wrong box and the object that it misses are one.
        """
        boxes, matched = self.state.boxes, self.matched
        drawn = np.array([a.source in (*ADDED, "mended") and a.annotator > 0 for a in boxes], bool)
        agreed, wrong = int((matched & drawn).sum()), int((~matched & drawn).sum())
        return agreed, agreed + max(wrong, self.missed - int((~matched & ~drawn).sum()))


class Agreement:
    """The score of each annotator with each judge of theirs, kept up to date as the log grows."""

    def __init__(
        self, job: Job, spec: JobSpec, team: Team, by_item: dict[int, list[Comparison]]
    ) -> None:
        self._job, self._spec, self._team, self.by_item = job, spec, team, by_item
        self.errors: dict[int, Errors] = {}
        self.compared = Counter[int]()
        self._scores: dict[tuple[int, int], Score] = {}
        for comparisons in by_item.values():
            self._add(comparisons, 1)

    def update(self, step: Step) -> None:
        """Compare a step's items again. What the owner has edited keeps its annotator's score."""
        if self._team.compared and step.action not in ("mend", "approve"):
            for item in self._team.compared.keys() & step.items:
                self._add(self.by_item.get(item, []), -1)
                self.by_item[item] = list(self._compare(item))
                self._add(self.by_item[item], 1)

    def score(self, subject: int, apart_from: Container[int] = ()) -> Score:
        """Return how an annotator's boxes have fared, with all judges `apart_from` some."""
        scores = self._scores.items()
        return sum(
            (each for (s, j), each in scores if s == subject and j not in apart_from), Score()
        )

    def between(self, subject: int, judge: int) -> Score:
        return self._scores.get((subject, judge), Score())

    def flagged(self) -> set[int]:
        """Return those who fall short of the control images, or of what the others reach.

        The worst goes first, and their verdicts on the others are then set aside.
        """
        wanted = self._spec.settings.controls.accuracy
        scores = {key: score for key, score in self._scores.items() if score.items}
        found = {
            s for (s, j), score in scores.items() if j == TRUTH and _falls_short(score, wanted)
        }
        while True:
            peers = {k: score for k, score in scores.items() if not {*k} & {TRUTH, *found}}
            odd = []
            for subject in {subject for subject, _ in peers}:
                theirs = sum((score for (s, _), score in peers.items() if s == subject), Score())
                rest = sum((score for key, score in peers.items() if subject not in key), Score())
                odd += [(theirs.share, subject)] * _is_worse(theirs, rest)
            if not odd:
                return found
            found.add(min(odd)[1])

    def drawing_marks(self, task: Task) -> tuple[int, int]:
        """Return how many of a task's drawings on control images were right, and of how many."""
        annotations, truth = self._job.state.annotations, self._spec.truth
        states = (
            annotations.state(i, task.layer(p)) for p, i in enumerate(task.items) if i in truth
        )
        marks = [self._against_truth(state).count_drawn() for state in states if author(state)]
        return sum(right for right, _ in marks), sum(of for _, of in marks)

    def _add(self, comparisons: list[Comparison], sign: int) -> None:
        for each in comparisons:
            key, errors = (each.subject, each.judge), self.errors.setdefault(each.subject, {})
            self._scores[key] = self.between(*key).plus(each.score, sign)
            self.compared[each.subject] += sign
            for rate, (missed, caught) in each.errors.items():
                before = errors.get(rate, (0, 0))
                errors[rate] = before[0] + sign * missed, before[1] + sign * caught

    def _compare(self, item: int) -> Iterator[Comparison]:
        annotations, least = self._job.state.annotations, self._job.threshold - LENIENCE
        states = [
            annotations.state(item, layer) for layer in (0, *self._team.compared[item].values())
        ]
        work, first = {who: state for state in states if (who := author(state))}, author(states[0])
        if item in self._spec.truth:
            for subject, state in work.items():
                yield self._comparison(subject, TRUTH, self._against_truth(state))
        elif self._job.whole_images:
            for subject, judge in permutations(work, 2):
                matches = _against_peer(work[subject], work[judge], least)
                yield self._comparison(subject, judge, matches)
        elif first:
            for judge in work.keys() - {first}:
                yield Comparison(first, judge, _score(*_verdict(states[0], work[judge])))

    def _comparison(self, subject: int, judge: int, m: _Matches) -> Comparison:
        """Of two people who differ, each is taken to be wrong half of the time."""
        errors = count_errors(m.state, m.matched, m.missed, 1 if judge == TRUTH else 0.5)
        matched = int(m.matched.sum())
        boxes = len(m.matched) + matched + m.missed
        return Comparison(subject, judge, _score(*m.count_drawn()), errors, matched, boxes)

    def _against_truth(self, state: ItemState) -> _Matches:
        truth, rows = self._spec.truth, self._spec.truth.rows(state.item)
        known = tuple(each for each in state.annotations if each.label in truth.classes)
        state, least = ItemState(state.item, known), self._job.threshold
        matched, found = _match(state.boxes, truth.boxes[rows], truth.label[rows], least)
        missed = int((~found & ~truth.difficult[rows]).sum())
        if not self._job.whole_images:  # a pair needs only one box
            missed = min(missed, not state.boxes)
        return _Matches(state, matched, missed)


def author(state: ItemState) -> int | None:
    """Return who has finished an item, if one annotator did all but the owner's edits."""
    people = {each.annotator for each in state.annotations} - {OWNER}
    is_done = state.ending and state.ending.source != "skipped"
    return people.pop() if is_done and len(people) == 1 and min(people) > 0 else None


def _verdict(first: ItemState, second: ItemState) -> tuple[int, int]:
    """Score a pair by a second person, who was asked if its box is right, or if there is any."""
    shown = [each.box for each in second.annotations if each.box]
    is_about_it = shown == [each.box for each in first.boxes]
    agrees = bool(second.having("verified", "present")) == bool(shown)
    return agrees and is_about_it, is_about_it


def _against_peer(own: ItemState, other: ItemState, least: float) -> _Matches:
    labels = np.array([each.label for each in other.boxes])
    matched, found = _match(own.boxes, corners(other.boxes), labels, least)
    return _Matches(own, matched, int((~found).sum()))


def _score(agreed: int, trials: int) -> Score:
    weight = min(MOST_TRIALS / max(trials, 1), 1)
    return Score(agreed * weight, trials * weight, int(trials > 0))


def _match(
    boxes: Sequence[Annotation], others: Floats, labels: Ints, least: float
) -> tuple[Bools, Bools]:
    """Match boxes one to one with `others` of their class. Tell which of each have a match."""
    matched, found = np.zeros(len(boxes), dtype=bool), np.zeros(len(others), dtype=bool)
    for row, each in enumerate(boxes):
        overlap = iou(np.array(each.box), others) * (~found & (labels == each.label))
        if overlap.max(initial=0) >= max(least, 0.01):
            matched[row] = found[overlap.argmax()] = True
    return matched, found


def _falls_short(score: Score, wanted: float) -> bool:
    from scipy.special import bdtr

    is_low = score.items >= 2 and score.agreed < (wanted - MARGIN) * score.trials
    return is_low and bool(bdtr(round(score.agreed), round(score.trials), wanted) < RISK)


def _is_worse(score: Score, rest: Score) -> bool:
    """Apply Fisher's exact test, to at most a hundred trials of each."""
    if score.items < 2 or not rest.items or (score.share or 0) > (rest.share or 0) - MARGIN:
        return False
    trials, others = (min(round(each.trials), 100) for each in (score, rest))
    agreed = round((score.share or 0) * trials)
    total = agreed + round((rest.share or 0) * others)
    ways = sum(comb(trials, k) * comb(others, total - k) for k in range(agreed + 1))
    return ways / comb(trials + others, total) < RISK
