"""The batches of an every-object job: refitting the agent after each, and planning the next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.randomness import Stream
from iad_cli.engine.annotations import ItemState
from iad_cli.engine.audit import MIN_RISK
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.job import Job
from iad_cli.jobs.objects.batch_history import REMEMBERED, BatchHistory
from iad_cli.jobs.objects.model_store import ModelStore
from iad_cli.jobs.objects.schedule import LAST_BATCH, MAX_BATCH, batch_sizes
from iad_cli.jobs.objects.scores import USUAL
from iad_cli.jobs.objects.unseen.certificate import precision_and_recall
from iad_cli.storage.tensors import storable


@dataclass
class BatchLearner:
    """Learns from the answers about the candidates that the `store` has.

    Attributes:
        image_state: A function that gives an item's state its candidates.
        given: (I,) Which images existing labels have finished. They are in no batch.
        batch: The images of the current batch.
    """

    job: Job
    store: ModelStore
    agent: ImageAgent
    image_state: Callable[[ItemState], ImageState]
    precision: float | None
    seed: int
    given: Bools

    def __post_init__(self) -> None:
        self.state, self.batch = self.job.state, self.job.order[:0]
        self._history = BatchHistory(self.job.threshold, self.precision)
        self._bounds = np.cumsum([0, *batch_sizes(int((~self.given).sum()))])
        self._batches, self._started = 0, -1

    def step(self) -> bool:
        """Do the most urgent piece of work, and tell whether there was any."""
        self._refit_agent()
        return self._start_batch()

    def _propose(self, images: Ints) -> bool:
        """Give images new candidates, and tell whether any was due for them."""
        return False

    def _refit_agent(self) -> None:
        """Learn from each full batch: images that were finished in a row, whoever did them."""
        annotations, bounds = self.state.annotations, self._bounds
        seen = np.count_nonzero(annotations.finished & ~annotations.unseen & ~self.given)
        full = int(bounds.searchsorted(seen, side="right")) - 1
        if full <= self._batches:
            return
        self.job.report("refitting the agent")
        finished, skipped = annotations.seen_order(), annotations.ended_as("skipped")
        finished = finished[~self.given[finished]]
        audited = {
            (audit.plan.items[member], audit.plan.proposals[member].box)
            for audit in self.state.audits
            for member in range(audit.settled_size)
        }
        for number in range(max(self._batches, full - REMEMBERED), full):
            images = np.sort(finished[bounds[number] : bounds[number + 1]])
            if states := list(map(annotations.state, images[~skipped[images]].tolist())):
                batch = list(map(self.image_state, states))
                self._score(batch, number)
                self._history.add(batch, audited)
        for image in finished[: bounds[max(full - REMEMBERED, 0)]].tolist():
            self.store.drop_candidates(image)
        self._batches, recent = full, [image for batch in self._history.images for image in batch]
        arrays = self.agent.fit(recent, Stream.LEARNING.generator(self.seed, full))
        arrays = storable(arrays, f"{type(self.agent).__name__}.fit")
        self.store.update(probability=vars(self._history.fit()), agent=arrays)

    def _score(self, images: list[ImageState], number: int) -> None:
        """Add a point to the detector's learning curve."""
        bounds = self._bounds + self.given.sum()
        scores = self._history.score(images, bounds[number], len(self.job.items.classes))
        labels, errors = scores.labels[:, USUAL].sum(), scores.errors(USUAL).sum(axis=1)
        seconds, finished = np.array(self.state.summary.timeline or [(0, 0)]).T
        hours = np.interp(bounds[number + 1], np.maximum.accumulate(finished), seconds) / 3600
        point = [float(hours), *(precision_and_recall(labels, errors) * (labels > 0)).tolist()]
        self.store.update(curve=self.store.model.curve | {str(number): point})

    def _start_batch(self) -> bool:
        """Choose the next batch among the images that nobody has begun, and design its audit."""
        number, order, finished = self._batches, self.job.order, self.state.annotations.finished
        is_under_way = self._started >= number and not finished[self.batch].all()
        if is_under_way or self.state.open_audit or self.job.due():
            return False
        left = order[(self.job.untouched() & ~(self.given | finished))[order]]
        if not len(left) or number + 1 >= len(self._bounds):
            return False
        risk, done = RISK - self.state.risk_taken, self.state.annotations.finished_count
        may_be_last = len(left) <= min(LAST_BATCH * done, MAX_BATCH) and risk >= MIN_RISK
        is_last = may_be_last and self._history.wants_one_audit(len(left), risk)
        batch = left if is_last else left[: self._bounds[number + 1] - self._bounds[number]]
        self._started, self.batch = number, np.sort(batch)
        has_audit = bool(self.precision and self._history.outcomes) and risk >= MIN_RISK
        if has_audit or not self.job.is_live:
            self._propose(batch)
        if has_audit and len(images := self.batch[self.job.untouched()[self.batch]]):
            self.job.report("designing an audit")
            found = Candidates.join([self.image_state(ItemState(i)).proposed for i in images])
            rules = risk * (len(batch) / len(left)), Stream.AUDIT.generator(self.seed, number)
            self.store.update(audit=self._history.design_audit(found, number, *rules))
        return True
