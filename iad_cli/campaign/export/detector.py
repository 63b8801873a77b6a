"""The detector that goes with an export, and its score on the validation split."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.detectors.incremental import IncrementalDetector
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.jobs.objects.learning_detector import LearningDetector, teach
from iad_cli.simulation.detection_metrics import every_pair, mean_average_precision


@dataclass(frozen=True)
class ExportedDetector:
    """A checkpoint that is known to be whole, a sentence about it, and warnings."""

    checkpoint: Path
    description: str
    warnings: list[str] = field(default_factory=list)


def latest_detector(job: ObjectJob, folder: Path, kind: str) -> ExportedDetector | None:
    """Return the campaign's own detector. That of a finished job first learns from all its boxes.

    One that is damaged, or has learnt from work that was taken out, is trained again.
    """
    file, model = folder / CHECKPOINT, job.store.model
    checkpoint: Path | None = file if file.exists() else None
    boxes, is_finished = model.boxes, job.is_done
    is_unfit = checkpoint and (
        model.removal != job.state.summary.removal or _is_damaged(file, kind)
    )
    if is_unfit or (is_finished and (job.wants_learner or not checkpoint)):
        checkpoint, boxes = job.learner.final_detector(), job.learner.detector.boxes_learnt
    description = f"It has learnt from {boxes:,} boxes."
    return ExportedDetector(checkpoint, description) if checkpoint else None


def train_on_split(
    job: ObjectJob, images: Ints, dataset: Dataset, splits: list[str]
) -> ExportedDetector | None:
    """Train a new detector on `train` alone, and score it on `val`.

    The exported `dataset` has these `images` of the job, in these `splits`. Those that nobody has
    seen are left out of both.
    """
    assert job.parts.detector
    is_train, is_seen = (
        np.array(splits) == "train",
        job.state.annotations.fit_to_learn(job.given)[images],
    )
    val = np.flatnonzero((np.array(splits) == "val") & is_seen)
    detector, warnings = job.parts.detector(), []
    if detector.checkpoint and _may_have_seen(detector, images[~is_train]):
        detector = type(detector)(replace(detector.settings, checkpoint=None), detector.request)
        warnings.append(
            "The campaign's starting detector may have learnt from val or test, so the exported"
            " one does not start from it."
        )
    learning = LearningDetector(detector, None, job.parts.seed)
    learning.start_again()
    teach(learning, job.state.annotations, images[is_train & is_seen])
    if (checkpoint := learning.finish()) is None:
        return None
    description = (
        f"It has learnt from {learning.boxes_learnt:,} boxes of the split train, and from no other"
        f" split. {_score(detector, checkpoint, dataset.take_images(val))}"
    )
    return ExportedDetector(checkpoint, description, warnings)


def _score(detector: IncrementalDetector, checkpoint: Path, val: Dataset) -> str:
    if not len(val.objects.image):
        return "It has no score, as val has no box."
    request = replace(detector.request, pairs=every_pair(val))
    trained = type(detector)(replace(detector.settings, checkpoint=str(checkpoint)), request)
    score = mean_average_precision(trained.propose().proposals.detections(request.pairs), val)
    return (
        f"Its mAP at IoU 0.5 on val is {score:.3f}, over {len(val.objects.image):,} boxes in"
        f" {len(val.images.names):,} images."
    )


def _may_have_seen(detector: IncrementalDetector, images: Ints) -> bool:
    known = detector.checkpoint.training_images if detector.checkpoint else []
    return known is None or not {*known}.isdisjoint(map(detector.image_digest, images.tolist()))


def _is_damaged(file: Path, kind: str) -> bool:
    try:
        read_checkpoint(file, kind)
    except IadError:
        return True
    return False
