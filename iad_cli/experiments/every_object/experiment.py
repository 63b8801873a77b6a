"""The every-object experiment: each method is run, measured and stored."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.core.records import Collected, Dataset, Objects
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.detectors.training import DetectorTraining
from iad_cli.engine.dialogs.image_state import ImageTranscript
from iad_cli.engine.dialogs.questions import ACCEPT
from iad_cli.experiments.every_object.job import Annotation, ImageJob
from iad_cli.experiments.every_object.settings import EveryObjectSettings
from iad_cli.experiments.retraining.held_out import open_test_set, score_detector
from iad_cli.experiments.settings import to_keys
from iad_cli.reporting import every_object as files
from iad_cli.reporting.every_object import AUTO, IAD, PRE_LABEL, TRUE_BOXES, ImageRun
from iad_cli.reporting.every_object_figures import EXAMPLES, picture_images
from iad_cli.reporting.retraining import SCORE_COLUMNS
from iad_cli.simulation.object_metrics import matched_iou
from iad_cli.storage.files import replace_folder


def run_every_object(
    job: ImageJob, settings: EveryObjectSettings, folder: Path, tell: Callable[[str], None]
) -> ImageRun:
    """Run every method, and store the tables, the boxes and the detector."""
    s, dataset = settings, job.dataset
    has_test = s.test.path or s.test.download or s.test.split
    test = open_test_set(s.test, s.dataset, dataset, s.cache) if has_test else None
    works, rows = {}, []
    for method in s.listed:
        began = monotonic()
        works[method] = job.annotation(method, s.auto_accept.precision)
        rows.append(row := _result(method, works[method].transcript, dataset, s))
        tell(
            f"{method}: {row['seconds_per_object']:.2f} s an object, {row['seconds']:,.0f} s of the"
            f" person's time. The machine took {monotonic() - began:,.0f} s."
        )
    learnt = {name: works[name] for name in (IAD, AUTO, PRE_LABEL) if name in works}
    thresholds = (work.threshold for work in works.values() if work.threshold)
    run = ImageRun(
        folder=folder,
        settings=to_keys(s),
        inputs=job.digest_inputs(),
        best_threshold=next(thresholds, None),
        results=pd.DataFrame(rows),
        batches=pd.DataFrame(
            [b for m, w in works.items() for b in _batches(m, w, dataset, s.seed)]
        ),
        audits=_audits(works[AUTO], dataset, s.alpha) if AUTO in works else None,
        scores=_score(learnt, job, test, tell) if test else None,
    )
    files.write_image_run(run)
    with replace_folder(folder / "boxes") as new:
        for method, work in works.items():
            _write_boxes(work.transcript, dataset, new / f"{method}.json")
    (folder / EXAMPLES).unlink(missing_ok=True)  # an earlier run's
    for method, work in list(learnt.items())[:1]:
        picture_images(method, work.images, work.transcripts, dataset, folder / EXAMPLES)
    job.save_detector(folder)
    return run


def _steps(transcript: ImageTranscript) -> dict[str, Any]:
    return {
        "verifications": transcript.shown.sum(),
        "relabelled": transcript.relabelled.sum(),
        "drawn": transcript.drawn.sum(),
        "unasked": (transcript.action == ACCEPT).sum(),
    }


def _result(
    method: str, transcript: ImageTranscript, dataset: Dataset, settings: EveryObjectSettings
) -> dict[str, Any]:
    correct = matched_iou(transcript.take(transcript.delivered), dataset, settings.alpha) > 0
    objects, seconds = int((~dataset.objects.crowd).sum()), transcript.seconds.sum()
    return {
        "dataset": dataset.name,
        "method": method,
        "seed": settings.seed,
        "alpha": settings.alpha,
        "images": len(dataset.images.names),
        "objects": objects,
        "seconds": seconds,
        "seconds_per_object": seconds / objects,
        **_steps(transcript),
        "precision": correct.mean(),
        "recall": correct.sum() / objects,
    }


def _batches(method: str, work: Annotation, dataset: Dataset, seed: int) -> list[dict[str, Any]]:
    image = dataset.objects.image[~dataset.objects.crowd]
    return [
        {
            "method": method,
            "seed": seed,
            "batch": number,
            "images": len(images),
            "objects": np.isin(image, images).sum(),
            "seconds": transcript.seconds.sum(),
            **_steps(transcript),
            "rejected": (transcript.shown & ~transcript.accepted).sum(),
        }
        for number, (images, transcript) in enumerate(
            zip(work.images, work.transcripts, strict=True), 1
        )
    ]


def _audits(work: Annotation, dataset: Dataset, alpha: float) -> pd.DataFrame:
    rows = []
    for place, found in work.certificates.items():
        delivered = work.transcripts[place].take(work.transcripts[place].delivered)
        # The boxes that a person saw have the first claim on an object.
        seen = matched_iou(delivered.take(delivered.action != ACCEPT), dataset, alpha) > 0
        correct = np.count_nonzero(matched_iou(delivered, dataset, alpha)) - seen.sum()
        audited, unasked = len(found.audited), len(found.unasked)
        counts = audited + len(found.unseen), audited, found.yes, found.bound, unasked
        rows.append([place + 1, *counts, correct / unasked if unasked else np.nan])
    return pd.DataFrame(rows, columns=list(files.AUDIT_COLUMNS))


def _score(
    works: dict[str, Annotation], job: ImageJob, test: Dataset, tell: Callable[[str], None]
) -> pd.DataFrame:
    """Train the same detector afresh on each method's boxes, and on the true ones."""
    pairs, seed = job.request.pairs, job.settings.seed
    training = DetectorTraining(
        replace(job.detector.settings, checkpoint=None, classes={}), job.request, seed
    )
    boxes = {name: _delivered(work.transcript) for name, work in works.items()}
    boxes[TRUE_BOXES] = job.dataset.objects.take(~job.dataset.objects.crowd)
    rows = []
    for name, found in boxes.items():
        collected = Collected(pairs.find(found.image, found.label), found.boxes, complete=True)
        score = score_detector(training, collected, test)
        rows.append([name, seed, test.name, len(test.images.names), score])
        tell(f"Trained on {name}: mAP {score:.3f}")
    return pd.DataFrame(rows, columns=list(SCORE_COLUMNS))


def _delivered(transcript: ImageTranscript) -> Objects:
    boxed = transcript.take(transcript.delivered)
    no = np.zeros(len(boxed.labels), dtype=bool)
    return Objects(boxed.dialog, boxed.labels, boxed.boxes, no, no)


def _write_boxes(transcript: ImageTranscript, dataset: Dataset, path: Path) -> None:
    transcript = transcript.take(np.argsort(transcript.dialog, kind="stable"))
    sources = transcript.sources[transcript.delivered].tolist()
    write_coco(dataset.with_objects(_delivered(transcript)), path, Provenance({"source": sources}))
