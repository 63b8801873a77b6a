"""Time segmenting, from pixels to masks with features, beside SAM at its own size.

    .venv/bin/python scripts/bench_segment.py VOC2007

All run on the first images that have masks. Loading the models is not timed.
"""

import sys
import time
from pathlib import Path

import numpy as np
from iad_cli.detectors.mask_run import MaskRun
from iad_cli.detectors.settings import SegmenterSettings, StrongSettings
from measure import machine
from PIL import Image

from iad_cli.core.masks import Masks
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device
from iad_cli.storage.cache import Cache, cache_root

IMAGES = 25


def main(voc: Path) -> None:
    truth = load_true_masks(DatasetSettings(str(voc)))
    images, classes = truth.dataset.images, truth.dataset.classes
    pixels = [Image.open(voc / "JPEGImages" / n).convert("RGB") for n in images.names[:IMAGES]]
    sought = images, classes, np.arange(len(classes)), Cache(cache_root(None))
    print(f"{machine()}; fast bfloat16: {has_fast_bfloat16(pick_device())}")
    print("size, seconds an image, of which the detector, masks, correct at 0.75")
    for settings in (
        SegmenterSettings(),
        SegmenterSettings(size=224),
        SegmenterSettings(size=1024),
    ):
        run = MaskRun(StrongSettings(), settings, *sought)
        run.look(pixels[0], images.sizes[0], 0)
        start = time.perf_counter()
        found = [run.look(own, images.sizes[at], at) for at, own in enumerate(pixels)]
        seconds = (time.perf_counter() - start) / IMAGES
        start = time.perf_counter()
        for own in pixels:
            run.detector.propose(own, run.asked)
        detecting = (time.perf_counter() - start) / IMAGES
        image, label, counts = (
            np.concatenate([own[name] for own in found if own])
            for name in ("image", "label", "counts")
        )
        overlap, _ = truth.measure(Masks(image, label, counts.tobytes().decode().split()))
        correct = np.sum(overlap >= 0.75)
        print(f"{settings.size}, {seconds:.2f}, {detecting:.2f}, {len(image)}, {correct}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
