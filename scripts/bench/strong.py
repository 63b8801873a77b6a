"""Time the strong detector beside the same model in transformers' default pipeline.

    .venv/bin/python -m scripts.bench.strong VOC2007

Both run on the 100 first images of VOC 2007 test. Loading the model is not timed.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from transformers import pipeline

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.records import Proposals
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device
from iad_cli.detectors.strong.model import Detr
from iad_cli.detectors.strong.settings import StrongSettings
from iad_cli.simulation.annotator import Truth
from scripts.bench.measure import machine

IMAGES = 100

FirstBoxes = Callable[[Image.Image, Ints], Floats]
"""From an image and its L classes to the (L, 4) first proposals."""


def ours(settings: StrongSettings, classes: list[str]) -> FirstBoxes:
    detector = Detr(settings, classes, np.arange(len(classes)), "auto")
    return lambda image, labels: detector.propose(image, labels)[0][:, 0] * np.tile(image.size, 2)


def theirs(model: str, classes: list[str]) -> FirstBoxes:
    """The pipeline as it comes, but for its threshold, which would hide faint objects."""
    detect = pipeline("object-detection", model=model)
    known = list(detect.model.config.id2label.values())
    names = [known[index] for (index,) in match_classes(classes, known, {})]

    def first_boxes(image: Image.Image, labels: Ints) -> Floats:
        found = sorted(detect(image, threshold=0), key=lambda box: box["score"])
        best = {box["label"]: list(box["box"].values()) for box in found}
        return np.array([best.get(names[label], [0, 0, 1, 1]) for label in labels], dtype=float)

    return first_boxes


def main(voc: Path) -> None:
    dataset = load_dataset(DatasetSettings(str(voc), "test"))
    pairs, default = dataset.pairs, StrongSettings()
    images = [
        Image.open(voc / "JPEGImages" / n).convert("RGB") for n in pairs.images.names[:IMAGES]
    ]
    labels = [pairs.label[pairs.image == index] for index in range(IMAGES)]
    contenders = {
        "pipeline, 800 px": theirs(default.model, pairs.classes),
        "iad, 480 px": ours(default, pairs.classes),
        "iad, 480 px, float32": ours(replace(default, precision="float32"), pairs.classes),
        "iad, 800 px": ours(replace(default, short_side=800), pairs.classes),
    }
    print(f"{machine()}; fast bfloat16: {has_fast_bfloat16(pick_device('auto'))}")
    print(f"{sum(map(len, labels))} pairs: seconds an image, speed-up, accepted at 0.5, at 0.7")
    times = []
    for name, first_boxes in contenders.items():
        first_boxes(images[0], labels[0])
        start = time.perf_counter()
        boxes = np.concatenate(list(map(first_boxes, images, labels)))
        times.append((time.perf_counter() - start) / IMAGES)
        sizes, pair = pairs.sizes, np.arange(len(boxes))
        overlap = Truth(dataset).proposal_iou(
            Proposals.collect(sizes, pair, boxes, np.ones(len(boxes)))
        )
        accepted = ", ".join(f"{(overlap >= alpha).sum() / len(boxes):.1%}" for alpha in (0.5, 0.7))
        print(f"{name}: {times[-1]:.2f}, {times[0] / times[-1]:.1f}, {accepted}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
