"""Time segmenting, from pixels to masks with features, beside SAM at its item size.

    .venv/bin/python -m scripts.bench.segment VOC2007

All run on the first images that have masks. Loading the models is not timed.
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.masks import Masks
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device
from iad_cli.detectors.masks.segmenter import Segmenter, SegmenterSettings
from iad_cli.detectors.strong.detector import StrongSettings
from iad_cli.storage.cache import Cache
from scripts.bench.measure import machine

IMAGES = 25


def main(voc: Path) -> None:
    truth = load_true_masks(DatasetSettings(str(voc)))
    images, classes = truth.dataset.images, truth.dataset.classes
    pixels = [Image.open(voc / "JPEGImages" / n).convert("RGB") for n in images.names[:IMAGES]]
    sought = images, classes, np.arange(len(classes)), Cache.at(None), "auto"
    print(f"{machine()}; fast bfloat16: {has_fast_bfloat16(pick_device('auto'))}")
    print("size, seconds an image, of which the detector, masks, correct at 0.75")
    for settings in (
        SegmenterSettings(),
        SegmenterSettings(size=224),
        SegmenterSettings(size=1024),
    ):
        run = Segmenter(StrongSettings(), settings, *sought)
        run.look(pixels[0], images.sizes[0], 0)
        start = time.perf_counter()
        found = [run.look(item, images.sizes[at], at) for at, item in enumerate(pixels)]
        seconds = (time.perf_counter() - start) / IMAGES
        start = time.perf_counter()
        for item in pixels:
            run.detector.propose(item, run.asked)
        detecting = (time.perf_counter() - start) / IMAGES
        image, label, counts = (
            np.concatenate([item[name] for item in found if item])
            for name in ("image", "label", "counts")
        )
        overlap, _ = truth.measure(Masks(image, label, counts.tobytes().decode().split()))
        correct = np.sum(overlap >= 0.75)
        print(f"{settings.size}, {seconds:.2f}, {detecting:.2f}, {len(image)}, {correct}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
