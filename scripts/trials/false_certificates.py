"""How often audits of whole images give a false certificate, on a detector's real candidates.

    .venv/bin/python -m scripts.trials.false_certificates TRUTH RUN [TRIALS]

RUN is the folder of a run of `iad every-object` on that dataset, with `IAD`. The labels are the
confident candidates of its last 500 images, at IoU 0.5, in three cases:

- `just under`: as they are.
- `few images`: the labels of 3% of the images are all wrong, and those of the others are true.
- `sure and wrong`: the most confident eighth of the labels is wrong too.

The target lies just above the labels' true precision and recall. A simulated, exact annotator
corrects the sample, and the bounds are read after each image. Two audits fail after 60 images each,
and the third goes on until it passes. A certificate is false if a bound is above the true figure.
"""

import sys
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np

from iad_cli.agents.auto import RISK
from iad_cli.agents.images.agent import NMS, THRESHOLD
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.confidence_sequence import risk_of_attempt, sampling_order
from iad_cli.engine.job_state import ImageAuditRecord, JobState
from iad_cli.engine.log import LABEL, ImageAuditPlan
from iad_cli.engine.times import Times
from iad_cli.experiments.every_object.recording import RECORDING, Recording
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.jobs.objects.unseen.audit import ImageAudit, Sample
from iad_cli.jobs.objects.unseen.certificate import precision_and_recall
from iad_cli.jobs.objects.unseen.outlook import MISSED, STAKE
from iad_cli.simulation.object_metrics import matched_iou
from iad_cli.storage.tensors import read_tensors

IMAGES, ALPHA, ABOVE, FEW, SURE = 500, 0.5, 0.002, 0.03, 1 / 8
LONGEST = 60, 60, IMAGES


class CorrectedAudit(ImageAudit):
    """An audit whose first `corrected` images have their answers in `known`, and in no log."""

    known: Sample
    corrected = 0

    @property
    def sample(self) -> Sample:
        return self.known.take(self.items[: self.corrected])

    @property
    def answered(self) -> Bools:
        return np.ones(self.corrected, dtype=bool)


@dataclass(frozen=True)
class Certified:
    """The (2,) `bounds` on a result's precision and recall, and the `true` ones."""

    bounds: Floats
    true: Floats
    unseen: int


def certify(known: Sample, state: JobState, generator: np.random.Generator) -> Certified:
    """Audit some images until the result reaches a target that their labels just miss."""
    counts, objects = known.labels[:, 0], known.objects[:, 0]
    target = precision_and_recall(counts.sum(), known.errors.sum(axis=(1, 2))) + ABOVE
    rest: Ints = np.arange(len(counts))
    labels = np.zeros(counts.sum(), LABEL)
    labels["image"], most_missed = rest.repeat(counts), ceil(MISSED * objects.mean())
    for number, longest in enumerate(LONGEST):
        order = rest[sampling_order(np.maximum(counts[rest], most_missed), generator)].tolist()
        rules = most_missed, longest, STAKE, risk_of_attempt(RISK, number)
        plan = ImageAuditPlan(number, order, [], labels.tobytes(), 1, *rules)
        audit = CorrectedAudit(ImageAuditRecord(plan), state)
        audit.known = known
        while audit.corrected < min(longest, len(order)):
            audit.corrected += 1
            rest = audit.rest
            boxes = objects.sum() + (counts - objects)[rest].sum()
            if ((bounds := precision_and_recall(boxes, audit.bounds())) >= target).all():
                errors = known.errors[:, rest].sum(axis=(1, 2))
                return Certified(bounds, precision_and_recall(boxes, errors), len(rest))
    return Certified(np.ones(2), np.ones(2), 0)


def main(path: str, run: str, trials: str = "1000") -> None:
    truth = load_dataset(DatasetSettings(path))
    recording = Recording.read(run, read_tensors(Path(run, RECORDING))[1]["dataset"])
    last = recording.order[-IMAGES:]
    found = recording.of(last).suppressed(NMS)
    found = found.take(found.scores >= THRESHOLD)
    rows = np.rec.fromarrays(
        [found.image, found.labels, found.boxes],
        dtype=[("item", int), ("label", int), ("box", float, 4)],
    )
    is_right = matched_iou(rows, truth, ALPHA) > 0
    is_sure = found.scores > np.quantile(found.scores, 1 - SURE)

    def count(image: Ints) -> Ints:
        return np.bincount(image, minlength=len(truth.images.names))[last, None]

    real = Sample(count(found.image), count(found.image[is_right]), count(truth.objects.image))
    is_bad = np.random.default_rng(0).permutation(len(last))[:, None] < FEW * len(last)
    cases = {
        "just under": real,
        "few images": Sample(
            np.where(is_bad, real.labels, real.objects), real.objects * ~is_bad, real.objects
        ),
        "sure and wrong": replace(real, right=count(found.image[is_right & ~is_sure])),
    }
    items = whole_images(truth.images, truth.classes)
    state = ObjectJob(items, ALPHA, Times(1.8, 7, 1.8), recording.order, ObjectParts()).state
    print("case, precision, recall, trials, false, unseen images on average")
    for name, known in cases.items():
        runs = [certify(known, state, np.random.default_rng(seed)) for seed in range(int(trials))]
        false = sum(bool((each.bounds > each.true + 1e-9).any()) for each in runs)
        quality = precision_and_recall(known.labels.sum(), known.errors.sum(axis=(1, 2))).round(3)
        unseen = round(np.mean([each.unseen for each in runs]))
        print(name, *quality, trials, false, unseen, sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
