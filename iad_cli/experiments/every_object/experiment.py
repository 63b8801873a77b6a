"""The every-object experiment: each method is run, measured and stored."""

from collections import Counter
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
from iad_cli.engine.annotations import SOURCES, Rows, has_source
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.experiments.every_object.settings import EveryObjectSettings
from iad_cli.experiments.every_object.work import Work, kept_boxes
from iad_cli.experiments.retraining.held_out import open_test_set, score_detector
from iad_cli.experiments.settings import to_keys
from iad_cli.reporting import every_object as files
from iad_cli.reporting.certificate_page import PAGE, Checker, certificate_page
from iad_cli.reporting.every_object import AUTO, BEST_CUT, EDITOR, TRUE_BOXES, ImageRun
from iad_cli.reporting.every_object_figures import EXAMPLES, picture_images
from iad_cli.reporting.retraining import SCORE_COLUMNS
from iad_cli.simulation.object_metrics import matched_iou
from iad_cli.storage.files import replace_folder, write_json, write_text


def _silent(line: str) -> None:
    pass


def run_methods(
    methods: Methods, settings: EveryObjectSettings, tell: Callable[[str], None] = _silent
) -> pd.DataFrame:
    """Run every method, and return the rows of results.csv."""
    rows, dataset = [], methods.dataset
    objects = int((~dataset.objects.crowd).sum())
    for method in sorted(settings.listed, key=lambda name: name == EDITOR):  # it replays IAD
        began = monotonic()
        work = methods.work(method)
        correct, seconds = matched_iou(work.boxes, dataset, settings.alpha) > 0, work.seconds
        about = {"dataset": dataset.name, "method": method, "seed": settings.seed}
        size = {"alpha": settings.alpha, "images": len(dataset.images.names), "objects": objects}
        time = {"seconds": seconds, "seconds_per_object": seconds / objects}
        right = correct.sum()
        quality = {"precision": right / max(len(correct), 1), "recall": right / objects}
        counts = _counts(sum(work.actions, Counter()), work.all_rows, size["images"])
        rows.append(about | size | time | counts | quality)
        tell(
            f"{method}: {seconds / objects:.2f} s an object, {seconds:,.0f} s of the person's time."
            f" The machine took {monotonic() - began:,.0f} s."
        )
    rows.sort(key=lambda row: settings.listed.index(str(row["method"])))
    return pd.DataFrame(rows, columns=list(files.RESULT_COLUMNS))


def run_and_store(
    methods: Methods,
    settings: EveryObjectSettings,
    folder: Path,
    tell: Callable[[str], None] = _silent,
) -> ImageRun:
    """Run every method, and store the tables, the boxes and the detector."""
    s, dataset = settings, methods.dataset
    has_test = s.test.path or s.test.download or s.test.split
    test = open_test_set(s.test, s.dataset, dataset, s.cache) if has_test else None
    results = run_methods(methods, s, tell)
    works = {method: methods.work(method) for method in s.listed}
    learnt = {name: works[name] for name in methods.learners() if name in works}
    run = ImageRun(
        folder=folder,
        settings=to_keys(s),
        inputs=methods.digest_inputs(),
        best_threshold=works[BEST_CUT].threshold if BEST_CUT in works else None,
        editor_threshold=works[EDITOR].threshold if EDITOR in works else None,
        results=results,
        batches=pd.DataFrame(
            [b for m, w in works.items() for b in _batches(m, w, dataset, s.seed)],
            columns=list(files.BATCH_COLUMNS),
        ),
        images=pd.concat(_images(m, w, dataset, s.seed) for m, w in works.items()),
        audits=_audits(works[AUTO], dataset, s.alpha) if s.box_precision else None,
        scores=_score(learnt, methods, test, tell) if test else None,
    )
    files.write_image_run(run)
    with replace_folder(folder / "boxes") as new:
        for method, work in works.items():
            _write_boxes(work.all_rows, dataset, new / f"{method.replace('/', '_')}.json")
    _write_certificate(works[AUTO] if s.goal else None, dataset, folder)
    (folder / EXAMPLES).unlink(missing_ok=True)  # an earlier run's
    for method, work in list(learnt.items())[:1]:
        picture_images(method, work.images, work.rows, dataset, folder / EXAMPLES)
    methods.save_detector(folder)
    methods.save_recording(folder)
    return run


def _write_certificate(work: Work | None, dataset: Dataset, folder: Path) -> None:
    """Write what is certified, and beside it what the simulator knows to be true."""
    for name in (files.CERTIFICATE, PAGE):
        (folder / name).unlink(missing_ok=True)
    if not (work and (job := work.job)):
        return
    boxes, true = work.boxes, dataset.objects.label[~dataset.objects.crowd]
    right = boxes["label"][matched_iou(boxes, dataset, job.threshold) > 0]
    counts = (
        np.bincount(each, minlength=len(dataset.classes)) for each in (right, boxes["label"], true)
    )
    status: dict[str, Any] = job.delivery.status() | {
        "detector_scores": job.status(0)["detector_scores"],
        "forecasts": job.store.model.forecasts,
        "true": {
            name: {"precision": hits / max(labels, 1), "recall": hits / max(objects, 1)}
            for name, hits, labels, objects in zip(dataset.classes, *map(list, counts), strict=True)
        },
    }
    write_json(folder / files.CERTIFICATE, status)
    seen = int(job.state.annotations.completed.sum())
    audited = status["certificate"]["audited"] if status["certificate"] else 0
    people = [Checker("A simulated annotator", seen, audited)]
    write_text(folder / PAGE, certificate_page(job, status, dataset.name, people))


def _counts(actions: Counter[str], rows: Rows, images: float) -> dict[str, Any]:
    unasked, unseen = has_source(rows, "unasked").sum(), images - actions["scans"]
    return {name: actions[name] for name in files.COUNTS} | {"unasked": unasked, "unseen": unseen}


def _images(method: str, work: Work, dataset: Dataset, seed: int) -> pd.DataFrame:
    rows, names = work.all_rows, dataset.images.names
    seconds = np.bincount(rows["item"], rows["seconds"], len(names))
    return pd.DataFrame({"method": method, "seed": seed, "image": names, "seconds": seconds})


def _batches(method: str, work: Work, dataset: Dataset, seed: int) -> list[dict[str, Any]]:
    image = dataset.objects.image[~dataset.objects.crowd]
    batches = zip(work.images, work.rows, work.actions, strict=True)
    return [
        {
            "method": method,
            "seed": seed,
            "batch": number,
            "images": len(images),
            "objects": np.isin(image, images).sum(),
            "seconds": rows["seconds"].sum(),
            **_counts(actions, rows, len(images)),
            "rejected": has_source(rows, "rejected", "deleted").sum(),
        }
        for number, (images, rows, actions) in enumerate(batches, 1)
    ]


def _audits(work: Work, dataset: Dataset, alpha: float) -> pd.DataFrame:
    assert work.job
    rows = []
    for audit in work.job.state.audits:
        found, kept = audit.certificate, kept_boxes(work.rows[audit.plan.batch])
        assert found
        # The boxes that a person saw have the first claim on an object.
        seen = matched_iou(kept[~has_source(kept, "unasked")], dataset, alpha) > 0
        correct = np.count_nonzero(matched_iou(kept, dataset, alpha)) - seen.sum()
        audited, auto_accepted = len(found.audited), len(found.auto_accepted)
        counts = audited + len(found.unseen), audited, found.yes, found.bound, auto_accepted
        rows.append(
            [audit.plan.batch + 1, *counts, correct / auto_accepted if auto_accepted else np.nan]
        )
    return pd.DataFrame(rows, columns=list(files.AUDIT_COLUMNS))


def _score(
    works: dict[str, Work], methods: Methods, test: Dataset, tell: Callable[[str], None]
) -> pd.DataFrame:
    """Train the same detector afresh on each method's boxes, and on the true ones."""
    pairs, seed, truth = methods.request.pairs, methods.settings.seed, methods.dataset.objects
    fresh = replace(methods.detector.settings, checkpoint=None, classes={})
    training = DetectorTraining(fresh, methods.request, seed)
    boxes = {name: _objects(work.boxes) for name, work in works.items()}
    rows = []
    for name, found in (boxes | {TRUE_BOXES: truth.take(~truth.crowd)}).items():
        collected = Collected(pairs.find(found.image, found.label), found.boxes, complete=True)
        score = score_detector(training, collected, test)
        rows.append([name, seed, test.name, len(test.images.names), score])
        tell(f"Trained on {name}: mAP {score:.3f}")
    return pd.DataFrame(rows, columns=list(SCORE_COLUMNS))


def _objects(kept: Rows) -> Objects:
    no = np.zeros(len(kept), dtype=bool)
    return Objects(kept["item"].astype(int), kept["label"].astype(int), kept["box"].copy(), no, no)


def _write_boxes(rows: Rows, dataset: Dataset, path: Path) -> None:
    kept = kept_boxes(rows[np.argsort(rows["item"], kind="stable")])
    sources: list[object] = [SOURCES[code] for code in kept["source"]]
    write_coco(dataset.with_objects(_objects(kept)), path, Provenance({"source": sources}))
