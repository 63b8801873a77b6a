"""How well each annotator's drawing agrees with control images, and with other people's."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import comb

import numpy as np

from iad_cli.campaign.annotations import Delivered, deliver
from iad_cli.campaign.events import NOBODY, Answer
from iad_cli.campaign.job import OBJECTS
from iad_cli.campaign.tasks import Task
from iad_cli.campaign.work import Work
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import iou

TRUTH = NOBODY
"""This is the judge of a control image."""
LENIENCE = 0.1
"""Two people's errors add up, so their boxes agree at an IoU this much below alpha."""
MOST_TRIALS = 8
"""One image weighs as so many boxes at most, since a hard one makes all of its boxes differ."""
RISK, MARGIN = 0.005, 0.2
"""Somebody is singled out if chance explains their agreement no better, and it is so much lower."""


@dataclass(frozen=True)
class Score:
    """Of so many `trials` in so many `items`, so many `agreed`."""

    agreed: float = 0
    trials: float = 0
    items: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(
            self.agreed + other.agreed, self.trials + other.trials, self.items + other.items
        )

    def __neg__(self) -> "Score":
        return Score(-self.agreed, -self.trials, -self.items)

    @property
    def share(self) -> float | None:
        return self.agreed / self.trials if self.items else None


class Agreement:
    """It keeps a score for each annotator and each judge of theirs, as the log grows."""

    def __init__(self, work: Work) -> None:
        self.work, self.state = work, work.state
        self._by_item: dict[int, dict[tuple[int, int], Score]] = {}
        self._scores: dict[tuple[int, int], Score] = {}
        self._seen = 0

    def score(self, subject: int, apart_from: Container[int] = ()) -> Score:
        """Return how an annotator's boxes have fared, with all judges `apart_from` some."""
        scores = self._current().items()
        return sum(
            (each for (s, j), each in scores if s == subject and j not in apart_from), Score()
        )

    def between(self, subject: int, judge: int) -> Score:
        return self._current().get((subject, judge), Score())

    def singled_out(self) -> set[int]:
        """Return those who fall short of the control images, or of what the others reach.

        The worst goes first, and their verdicts on the others are then set aside.
        """
        wanted = self.work.job.settings.controls.accuracy
        scores = {key: score for key, score in self._current().items() if score.items}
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

    def _current(self) -> dict[tuple[int, int], Score]:
        changed = self.work.annotations.changed
        for item in self.state.versions.keys() & changed[self._seen :]:
            old, self._by_item[item] = self._by_item.get(item, {}), dict(self._compare(item))
            changes = [*((key, -score) for key, score in old.items()), *self._by_item[item].items()]
            for key, change in changes:
                self._scores[key] = self._scores.get(key, Score()) + change
        self._seen = len(changed)
        return self._scores

    def _compare(self, item: int) -> Iterator[tuple[tuple[int, int], Score]]:
        work, dialogs = self.work, {}
        if (first := author(work, item)) is not None:
            dialogs[first] = work.annotations.dialogs[item]
        for annotator, (task, position) in self.state.versions[item].items():
            is_whole = position in task.checks or task.purpose != "open"
            if is_whole and (last := task.final_answer(position)) and last.answer != "skip":
                dialogs[annotator] = task.answers[position]

        if item in work.job.truth:
            counts = {(s, TRUTH): _against_truth(work, item, d) for s, d in dialogs.items()}
        elif work.job.kind == OBJECTS:
            boxes = {annotator: _own_boxes(work, item, d) for annotator, d in dialogs.items()}
            least = work.job.settings.threshold - LENIENCE
            counts = {
                (s, j): _against_peer(boxes[s], boxes[j], least) for s, j in permutations(boxes, 2)
            }
        elif first is not None:  # the others were asked whether that box is right, or any there
            given = [answer.box for answer in dialogs.pop(first) if answer.gives_box]
            verdicts = {j: d[0] for j, d in dialogs.items() if d[0].box in (given or [None])}
            counts = {
                (first, j): (int((v.answer == "yes") == bool(given)), 1)
                for j, v in verdicts.items()
            }
        else:
            return
        for key, (agreed, trials) in counts.items():
            if trials:
                weight = min(MOST_TRIALS / trials, 1)
                yield key, Score(agreed * weight, trials * weight, 1)


def author(work: Work, item: int) -> int | None:
    """Return who has finished an item, if one annotator did all of it."""
    if not work.annotations.finished[item] or work.annotations.skipped[item]:
        return None
    people = {answer.annotator for answer in work.annotations.dialogs[item]}
    return people.pop() if len(people) == 1 and min(people) > 0 else None


def drawing_marks(work: Work, task: Task) -> tuple[int, int]:
    """Return how many of a task's drawings on control images were right, and of how many."""
    marks = Counter[str]()
    for position, item in enumerate(task.items):
        last = task.final_answer(position)
        if item in work.job.truth and last and last.answer != "skip":
            right, of = _against_truth(work, item, task.answers[position])
            marks.update(right=right, of=of)
    return marks["right"], marks["of"]


def _own_boxes(work: Work, item: int, dialog: Sequence[Answer]) -> list[Delivered]:
    """Return the boxes of one person's dialog, without what others have mended."""
    edits = work.annotations.edits.get(item, ())
    return deliver(dialog, [edit for edit in edits if edit.annotator == dialog[0].annotator])


def _against_truth(work: Work, item: int, dialog: Sequence[Answer]) -> tuple[int, int]:
    """Count the drawn boxes that are right. An object with no box counts as a wrong one."""
    truth, rows = work.job.truth, work.job.truth.rows(item)
    boxes = [
        b for b in _own_boxes(work, item, dialog) if b.label is None or b.label in truth.classes
    ]
    matched, found = _match(
        boxes, truth.boxes[rows], truth.label[rows], work.job.settings.threshold
    )
    missed = int((~found & ~truth.difficult[rows]).sum())
    return _count(
        boxes, matched, missed if work.job.kind == OBJECTS else min(missed, 1) * (not boxes)
    )


def _against_peer(boxes: list[Delivered], others: list[Delivered], least: float) -> tuple[int, int]:
    theirs = np.reshape([each.box for each in others], (-1, 4))
    matched, found = _match(boxes, theirs, np.array([each.label for each in others]), least)
    return _count(boxes, matched, int((~found).sum()))


def _count(boxes: list[Delivered], matched: Bools, missed: int) -> tuple[int, int]:
    """A wrong box and the object that it misses are one fault."""
    drawn = np.array([each.source in ("drawn", "mended") for each in boxes], dtype=bool)
    agreed, wrong = int((matched & drawn).sum()), int((~matched & drawn).sum())
    return agreed, agreed + max(wrong, missed - int((~matched & ~drawn).sum()))


def _match(
    boxes: list[Delivered], others: Floats, labels: Ints, least: float
) -> tuple[Bools, Bools]:
    """Match boxes one to one with `others` of their class. Tell which of each have a match."""
    matched, found = np.zeros(len(boxes), dtype=bool), np.zeros(len(others), dtype=bool)
    for row, each in enumerate(boxes):
        is_free = ~found if each.label is None else ~found & (labels == each.label)
        overlap = iou(np.array(each.box), others) * is_free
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
