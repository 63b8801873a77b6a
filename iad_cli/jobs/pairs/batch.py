"""Splitting a job into batches, and what a batch of dialogs yields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import isclose

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import require
from iad_cli.core.records import Collected
from iad_cli.core.settings import Positive
from iad_cli.engine.audit import Certificate
from iad_cli.engine.dialogs.loop import Annotator
from iad_cli.engine.dialogs.questions import Transcript
from iad_cli.engine.dialogs.series import Series

Prepare = Callable[[Collected, Ints], tuple[Series, Annotator]]
"""A function from the boxes so far and a batch's pairs to a series, and somebody to ask about it.

The series has a dialog for every pair of the job, of which only the batch's need proposals.
"""


@dataclass
class BatchSettings:
    batches: list[Positive] = field(default_factory=lambda: [3.125, 3.125, 6.25, 12.5, 25, 50])
    """The batches' percentages of the images."""

    def __post_init__(self) -> None:
        whole = isclose(sum(self.batches), 100, abs_tol=0.1)
        require(whole, "retrain.batches", self.batches, "percentages that sum to 100")


@dataclass(frozen=True)
class Batch:
    transcript: Transcript
    certificate: Certificate | None = None
    """The result of its audit, if it had one."""


def collect(batches: Sequence[Batch]) -> Collected:
    """Return the batches' boxes, by pair. A verified one is as it was proposed."""
    transcript = Transcript.join([Transcript.empty(), *(batch.transcript for batch in batches)])
    (rows,) = transcript.delivered.nonzero()
    rows = rows[np.argsort(transcript.dialog[rows])]
    return Collected(transcript.dialog[rows], transcript.boxes[rows])


def split_batches(
    image: Ints, percentages: Sequence[float], generator: np.random.Generator
) -> Ints:
    """Return each pair's batch, given its `image`. A batch has whole images, and one at least."""
    images, position = np.unique(image, return_inverse=True)
    count, valid = len(percentages), f"no longer than the {len(images)} annotated images"
    require(count <= len(images), "retrain.batches", list(percentages), valid)
    least = np.arange(1, count + 1)
    spare = np.round(np.cumsum(percentages) / sum(percentages) * len(images)) - least
    ends = np.maximum.accumulate(spare.clip(0, len(images) - count)) + least
    return np.searchsorted(ends, generator.permutation(len(images)), side="right")[position]
