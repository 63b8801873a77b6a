"""Would SAM 2 improve the detector's boxes, or the offer after a click?

    .venv/bin/python -m scripts.trials.sam_boxes SETS NAME RUN [IMAGES]

RUN is a run of `iad every-object` on the set NAME in the folder SETS. Its last IMAGES are replayed
with a simulated annotator. SAM 2 is prompted with each object's best candidate and with each first
offer, and its mask's box is scored in their place.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.config import load_settings
from iad_cli.core.arrays import Bools
from iad_cli.core.boxes import area, iou
from iad_cli.core.masks import mask_box
from iad_cli.datasets.images.reading import read_image
from iad_cli.detectors.masks.sam import Sam
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.engine.image_state import ON_OBJECT, ImageState
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.questions.click import Click
from iad_cli.questions.table import QUESTIONS


def main(sets: str, name: str, run: str, count: str = "15") -> None:
    keys = f"dataset.path={Path(sets, name)}.json", f"dataset.images={Path(sets, name)}"
    methods = Methods(load_settings([*keys, f"replay={run}"], "every_object"))
    offers: dict[int, list[list[float]]] = {}

    class Recorded(Click):
        def preview(self, image: ImageState, data: Any) -> list[float] | None:
            if (box := super().preview(image, data)) and not data["offers"]:
                offers.setdefault(image.state.item, []).append(box)
            return box

    QUESTIONS.built_in["click"] = Recorded()  # type: ignore[index]
    methods.work("IAD")
    dataset, recording, sam = (
        methods.dataset,
        methods.recording("IAD"),
        Sam(SegmenterSettings(), "cpu"),
    )
    fits: dict[str, list[Bools]] = {"candidates": [], "offers": []}
    for image in recording.order[-int(count) :].tolist():
        true, size = (
            dataset.objects.boxes[dataset.objects.image == image],
            dataset.images.sizes[image],
        )
        found = recording.of(np.array([image])).boxes
        overlap = iou(true[:, None], found)
        best = found[overlap.argmax(axis=1)[overlap.max(axis=1) >= ON_OBJECT]]
        ours = np.r_[best, np.reshape(offers.get(image, []), (-1, 4))]
        if len(ours) and len(true):
            masks, *_ = sam.segment(
                read_image(dataset.images.file(image), size), size, ours / np.tile(size, 2)
            )
            theirs = np.array([mask_box(mask, size) for mask in masks])
            theirs = np.where(area(theirs)[:, None] > 0, theirs, ours)
            both = iou(np.stack([ours, theirs], axis=1)[:, :, None], true).max(axis=2)
            for kind, rows in zip(fits, np.split(both, [len(best)]), strict=True):
                fits[kind].append(rows >= methods.settings.alpha)
    for kind, parts in fits.items():
        own, with_sam = np.concatenate(parts).T
        print(f"{name}: of {len(own)} {kind}, {own.mean():.0%} fit; SAM: {with_sam.mean():.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
