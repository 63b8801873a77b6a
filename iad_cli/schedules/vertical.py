"""Vertical retraining: finish a batch of images, retrain, and go on to the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.errors import require
from iad_cli.core.records import Pairs
from iad_cli.dialogs.plans import Plan, fixed_plan
from iad_cli.dialogs.series import Series, build_series
from iad_cli.schedules.batch import Batch, collect
from iad_cli.schedules.labels import label_series
from iad_cli.schedules.roles import Annotator, Propose
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.training_set import TrainingSet


def split_batches(
    image: Ints, percentages: Sequence[float], generator: np.random.Generator
) -> list[Ints]:
    """Split pairs, given their `image`, into batches of whole images. Each has one at least."""
    images, position = np.unique(image, return_inverse=True)
    count, valid = len(percentages), f"no longer than the {len(images)} annotated images"
    require(count <= len(images), "retrain.batches", list(percentages), valid)
    spare = np.round(np.cumsum(percentages) / sum(percentages) * len(images)) - np.arange(
        1, count + 1
    )
    ends = np.maximum.accumulate(spare.clip(0, len(images) - count)) + np.arange(1, count + 1)
    batch = np.searchsorted(ends, generator.permutation(len(images)), side="right")[position]
    return [np.flatnonzero(batch == number) for number in range(count)]


@dataclass(frozen=True)
class Vertical:
    pairs: Pairs
    batches: list[Ints]
    propose: Propose
    annotator: Annotator
    alpha: float
    nms: float

    def draw_all(self) -> Iterator[Batch]:
        """The paper's X."""
        return (draw(own, self.annotator) for own in self.batches)

    def fixed(self, most: int) -> Iterator[Batch]:
        """After the drawn first batch, verify at `most` so many proposals."""
        done = [draw(self.batches[0], self.annotator)]
        yield done[0]
        for own in self.batches[1:]:
            series, proposed = self._series(done, own)
            done.append(hold(own, series, proposed, fixed_plan(series, most), self.annotator)[0])
            yield done[-1]

    def learning(self, train: Callable[[TrainingSet], Agent]) -> Iterator[Batch]:
        """IAD: an agent learns from one batch's proposals, and plans the next detector's."""
        done: list[Batch] = []
        lessons = None
        for own in self.batches:
            series, proposed = self._series(done, own)
            plan = fixed_plan(series, 0) if lessons is None else train(lessons).plan(series)
            batch, asked, accepted = hold(own, series, proposed, plan, self.annotator)
            image = self.pairs.image[own]
            lessons = label_series(
                series, proposed, asked, accepted, batch.boxes, image, self.alpha
            )
            done.append(batch)
            yield batch

    def _series(self, done: Sequence[Batch], own: Ints) -> tuple[Series, Floats]:
        """Return a batch's series and each entry's box, by the detector that `done` trains."""
        proposals = self.propose(collect(done), own)
        series = build_series(proposals, self.pairs.sizes[own], self.pairs.label[own], self.nms)
        return series, proposals.boxes[series.rows]


def draw(pairs: Ints, annotator: Annotator, verifications: Ints | None = None) -> Batch:
    """Have boxes drawn, after so many `verifications` that earlier rounds have paid for."""
    before = np.zeros(len(pairs), dtype=int) if verifications is None else verifications
    return Batch(len(pairs), 0, pairs, annotator.draw(pairs), np.ones(len(pairs), bool), before)


def hold(
    pairs: Ints, series: Series, proposed: Floats, plan: Plan, annotator: Annotator
) -> tuple[Batch, Bools, Bools]:
    """Hold the planned dialogs. Also return which entries were asked, and which accepted."""
    order = np.arange(len(proposed)) if plan.order is None else plan.order
    asked, accepted = np.zeros((2, len(proposed)), dtype=bool)
    boxes, drawn = np.zeros((len(pairs), 4)), np.ones(len(pairs), dtype=bool)
    verifications = np.zeros(len(pairs), dtype=int)
    while len(going := np.flatnonzero(drawn & (verifications < plan.verifications))):
        entries = order[series.offsets[going] + verifications[going]]
        answers = annotator.verify(pairs[going], proposed[entries])
        asked[entries], accepted[entries] = True, answers
        boxes[going], drawn[going] = proposed[entries], ~answers
        verifications[going] += 1
    boxes[drawn] = annotator.draw(pairs[drawn])
    return Batch(len(pairs), int(asked.sum()), pairs, boxes, drawn, verifications), asked, accepted
