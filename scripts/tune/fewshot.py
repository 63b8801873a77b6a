"""Run `IAD` on development sets, and say why objects have no acceptable proposal.

    .venv/bin/python -m scripts.tune.fewshot SETS NAME,NAME... [KEY=VALUE...]

SETS is the folder that `every_object_sets.py` wrote. The keys are those of `iad every-object`. The
annotator is simulated. Features and refits are cached, so a second run only replays the dialogs.

A missed object counts under the first cause that applies:

    early    It is in the first tenth of the job.
    loose    A candidate has IoU 0.5 with it.
    small    Its side is under a thirtieth of the image's, or about one patch.
    crowded  It has IoU 0.2 with another object.
    other    None of these.

Precision and recall are the detector's alone, on the last third of the job, at IoU 0.5. Its boxes
are those that pre-labelling would show.
"""

import sys
from pathlib import Path
from time import monotonic

import numpy as np
import pandas as pd

from iad_cli.agents.images.agent import PreLabel
from iad_cli.config import load_settings
from iad_cli.core.arrays import Ints
from iad_cli.core.boxes import area, iou
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Dataset
from iad_cli.engine.annotations import ROW
from iad_cli.engine.candidates import Candidates
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.reporting.every_object import IAD
from iad_cli.simulation.object_metrics import matched_iou


def misses(dataset: Dataset, order: Ints, found: Candidates, alpha: float) -> dict[str, float]:
    """Return the share of the objects with no acceptable proposal, in all and by cause."""
    boxes, image = dataset.objects.boxes, dataset.objects.image
    best, _ = Matcher(found.boxes, found.image, len(order))(boxes, image)
    neighbours = [
        (iou(box, boxes[image == own]) >= 0.2).sum() for box, own in zip(boxes, image, strict=True)
    ]
    causes = {
        "early": np.isin(image, order[: len(order) // 10]),
        "loose": best >= 0.5,
        "small": area(boxes) < dataset.images.sizes[image].prod(axis=1) / 30**2,
        "crowded": np.array(neighbours) > 1,
        "other": np.ones(len(image), dtype=bool),
    }
    first, is_missed = np.argmax(list(causes.values()), axis=0), best < alpha
    by_cause = {name: (is_missed & (first == k)).mean() for k, name in enumerate(causes)}
    return {"missed": is_missed.mean(), **by_cause}


def alone(dataset: Dataset, images: Ints, found: Candidates) -> dict[str, float]:
    shown = Candidates.join([PreLabel().select(found.take(found.image == i)) for i in images])
    rows = np.zeros(len(shown.image), ROW)
    rows["item"], rows["label"], rows["box"] = shown.image, shown.labels, shown.boxes
    right = np.count_nonzero(matched_iou(rows, dataset, 0.5))
    objects = np.isin(dataset.objects.image, images).sum()
    return {"precision": right / max(len(rows), 1), "recall": right / objects}


def main(sets: str, names: str, *keys: str) -> None:
    for number, name in enumerate(names.split(",")):
        data = f"dataset.path={Path(sets, name)}.json", f"dataset.images={Path(sets, name)}"
        methods, began = Methods(load_settings([*data, *keys], "every_object")), monotonic()
        s, dataset, seconds = methods.settings, methods.dataset, methods.work(IAD).seconds
        job, found = methods.work(IAD).job, methods.recording(IAD).candidates
        assert job
        order = job.order
        drawing = s.draw_seconds * len(dataset.objects.image) + s.scan_seconds * len(order)
        row = {"set": name, "seed": s.seed, "of_drawing": seconds / drawing}
        row |= misses(dataset, order, found, s.alpha)
        row |= alone(dataset, order[-len(order) // 3 :], found)
        table = pd.DataFrame([row | {"machine_seconds": round(monotonic() - began)}]).round(3)
        print(table.to_csv(index=False, header=not number), end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
