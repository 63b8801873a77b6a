"""How many generated errors a check of existing labels fixes, and how well it ranks the images.

    .venv/bin/python -m scripts.trials.label_errors SEEDS KEY...

The keys are those of `iad every-object`, and name the true labels. 6% of their boxes are dropped,
shifted, misnamed or doubled, in equal parts, and a simulated annotator answers. If cleanlab is
installed, it ranks the images by the same predictions, from the score that suits it best.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from iad_cli.config import load_settings
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import clip, iou
from iad_cli.core.records import Dataset, Objects
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.engine.annotations import Rows
from iad_cli.engine.candidates import Candidates
from iad_cli.experiments.detect import open_dataset
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.jobs.objects.existing.suspects import DOUBLED, KINDS, LOOSE, MISNAMED, MISSING
from iad_cli.reporting.every_object import EDITOR, IAD

SHARE = 0.06
SHIFTED, TWIN = (0.3, 0.6), (0.75, 0.95)
"""The IoU of a shifted box with its object, and of a second box on one."""


def spoil(truth: Dataset, generator: np.random.Generator) -> tuple[Dataset, Ints, Ints]:
    """Return the labels with errors, the objects that have one, and its kinds."""
    true, classes = truth.objects, len(truth.classes)
    rows = generator.permutation(len(true.image))[: round(SHARE * len(true.image))]
    kinds = np.resize(
        [kind for kind in range(len(KINDS)) if kind != MISNAMED or classes > 1], len(rows)
    )

    def moved(row: int, overlap: tuple[float, float]) -> Floats:
        box = true.boxes[row]
        while True:
            shift = (
                generator.normal(size=4) * np.tile(box[2:] - box[:2], 2) * (1 - np.mean(overlap))
            )
            new = clip(
                box + (shift + np.tile(shift[:2], 2)) / 4, truth.images.sizes[true.image[row]]
            )
            if (new[2:] > new[:2]).all() and overlap[0] <= iou(new, box) <= overlap[1]:
                return new

    boxes, labels, twins = true.boxes.copy(), true.label.copy(), true.take(rows[kinds == DOUBLED])
    boxes[rows[kinds == LOOSE]] = [moved(row, SHIFTED) for row in rows[kinds == LOOSE]]
    for row in rows[kinds == MISNAMED]:
        labels[row] = (labels[row] + generator.integers(1, classes)) % classes
    twins = replace(twins, boxes=np.array([moved(row, TWIN) for row in rows[kinds == DOUBLED]]))
    kept = np.setdiff1d(np.arange(len(boxes)), rows[kinds == MISSING])
    spoilt = Objects.join([replace(true, boxes=boxes, label=labels).take(kept), twins])
    return truth.with_objects(spoilt), rows, kinds


def is_fixed(truth: Objects, row: int, kept: Rows, alpha: float) -> bool:
    """Tell whether an object has one box that fits, and no second one that suits it best."""
    own, others = (
        kept[kept["item"] == truth.image[row]],
        np.flatnonzero(truth.image == truth.image[row]),
    )
    overlap = iou(own["box"][:, None], truth.boxes[others])
    on_it = own[(others[overlap.argmax(axis=1)] == row) & (overlap.max(axis=1) >= alpha)]
    return len(on_it) == 1 and bool(on_it["label"][0] == truth.label[row])


def cleanlab_scores(labels: Dataset, found: list[Candidates]) -> Iterator[Floats]:
    from cleanlab.object_detection.rank import get_label_quality_scores

    own = [labels.objects.take(labels.objects.image == image) for image in range(len(found))]
    given = [{"bboxes": each.boxes, "labels": each.label} for each in own]
    for least in (0.05, 0.3, 0.5):
        kept = (each.suppressed(0.5) for each in found)
        predictions = [
            [
                np.c_[c.boxes, c.scores][(c.labels == k) & (c.scores >= least)]
                for k in range(len(labels.classes))
            ]
            for c in kept
        ]
        yield -get_label_quality_scores(given, predictions, verbose=False)


def trial(seed: int, keys: tuple[str, ...], file: Path) -> dict[str, float]:
    plain = load_settings(keys, "every_object")
    truth = open_dataset(plain.dataset, plain.cache)
    assert truth
    labels, rows, kinds = spoil(truth, np.random.default_rng(seed))
    write_coco(labels, file)
    given = (
        f"seed={seed}",
        f"existing.path={file}",
        "existing.check=true",
        "existing.empty=background",
    )
    methods = Methods(load_settings([*keys, *given], "every_object"))
    work = methods.work(IAD)
    fixed = np.array([is_fixed(truth.objects, row, work.boxes, plain.alpha) for row in rows])
    figures = {"errors": len(rows), "fixed": fixed.mean()}
    figures |= {KINDS[kind]: fixed[kinds == kind].mean() for kind in np.unique(kinds)}
    figures |= {
        "seconds": work.seconds,
        "of reviewing": work.seconds / methods.work(EDITOR).seconds,
    }

    job, count = methods.begin_check(), len(truth.images.names)
    job.learn()
    suspects, has_error = (
        job.check_planner.suspects(),
        np.isin(range(count), truth.objects.image[rows]),
    )
    rankings: dict[str, list[Floats]] = {
        "ours": [np.bincount(suspects.image, suspects.score, count).astype(float)]
    }
    if find_spec("cleanlab"):
        rankings["cleanlab"] = list(
            cleanlab_scores(labels, list(map(job.candidates, range(count))))
        )
    for name, scores in rankings.items():
        figures[f"AP, {name}"] = max(average_precision_score(has_error, each) for each in scores)
        figures[f"AUC, {name}"] = max(roc_auc_score(has_error, each) for each in scores)
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seeds, arguments = range(int(sys.argv[1])), tuple(sys.argv[2:])
        table = pd.DataFrame(trial(seed, arguments, Path(scratch, "spoilt.json")) for seed in seeds)
    print(pd.concat([table, table.agg(["mean"])]).round(3).to_string())
