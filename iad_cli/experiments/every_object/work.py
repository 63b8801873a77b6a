"""The work that a simulated annotator does on one job: its boxes, its actions and its time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.engine.annotations import KEPT, NONE, Rows, has_source
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.log import Step
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.simulation.driver import Person, annotate


@dataclass
class Work:
    """One method's work, a batch at a time.

    Attributes:
        images: Each batch's images.
        rows: Each batch's annotations, by image.
        actions: Each batch's counts, by the names in `Times.prices`.
        candidates: What each image had at its turn, where a detector has learnt.
        threshold: The score from which a baseline has shown boxes, if hindsight chose it.
    """

    job: ObjectJob | None = None
    images: list[Ints] = field(default_factory=list)
    rows: list[Rows] = field(default_factory=list)
    actions: list[Counter[str]] = field(default_factory=list)
    candidates: dict[int, Candidates] = field(default_factory=dict)
    threshold: float | None = None
    _checking: Counter[str] = field(default_factory=Counter)
    _switching: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def all_rows(self) -> Rows:
        return np.concatenate(self.rows)

    @property
    def boxes(self) -> Rows:
        return kept_boxes(self.all_rows)

    @property
    def seconds(self) -> float:
        return float(sum(rows["seconds"].sum() for rows in self.rows))

    def annotate(self, person: Person, images: Ints) -> None:
        """Have a batch annotated, and add the time of changing the question or the class."""
        job = self.job
        assert job
        annotations, actions = job.state.annotations, Counter[str]()
        first, steps = annotations.size, annotate(job, person, images)
        is_check = job.given[images].any()
        for step, seconds in _switches(steps, job.times):
            self._switching[max(step.changes[0].subject.id, 0 if is_check else first)] += seconds
        for question, answer in ((s.question, s.answer) for s in steps if s.question and s.answer):
            actions.update(job.question_types[question.kind].actions(question, answer))
        if is_check:
            self._checking += actions
            return
        rows = annotations.table[first:]
        rows = rows[~(annotations.unseen | job.given)[rows["item"]]]
        self._add(images[annotations.begun[images]], rows, actions)

    def add_existing(self) -> None:
        """Add the images with existing labels as a first batch, with all the work on them."""
        assert self.job
        rows, given = self.job.state.annotations.rows(), self.job.given
        self._add(np.flatnonzero(given), rows[given[rows["item"]]], self._checking, place=0)

    def add_unseen(self) -> None:
        """Add the images that nobody has seen as a last batch. Some may have no labels."""
        assert self.job
        annotations, rows = self.job.state.annotations, self.job.state.annotations.rows()
        images = np.flatnonzero(~annotations.begun & ~self.job.given)
        self._add(images, rows[(annotations.unseen & ~self.job.given)[rows["item"]]], Counter())

    def _add(
        self, images: Ints, rows: Rows, actions: Counter[str], place: int | None = None
    ) -> None:
        if len(images):
            rows, place = (
                rows[np.argsort(rows["item"], kind="stable")],
                len(self.rows) if place is None else place,
            )
            rows["seconds"] += [self._switching.get(id, 0) for id in rows["id"].tolist()]
            self.images.insert(place, images)
            self.rows.insert(place, rows)
            self.actions.insert(place, actions)


def kept_boxes(rows: Rows) -> Rows:
    return rows[has_source(rows, *KEPT)]


def _switches(steps: Sequence[Step], times: Times) -> list[tuple[Step, float]]:
    """Return each step with its time for switching. Grids go first, and then image after image.

    A review of several classes goes through them one at a time.
    """
    timed, kind, label = [], None, None
    asked = [(step.question, step) for step in steps if step.question]
    for question, step in sorted(asked, key=lambda pair: NONE if pair[0].is_grid else pair[0].item):
        labels = {c.subject.label for c in step.changes} - {NONE}
        labels = {question.proposal.label} if question.is_grid else labels
        changes = len(labels - {label}) - (label is None and bool(labels))
        seconds = times.action_switch_seconds * (kind not in (None, question.kind))
        timed.append((step, seconds + times.class_switch_seconds * changes))
        kind, label = question.kind, max(labels - {label}, default=label)
    return timed
