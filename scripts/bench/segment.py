"""Time segmenting from true boxes, and count the correct masks, in three ways.

    .venv/bin/python -m scripts.bench.segment VOC2007 [IMAGES]

All run on the first images of VOC 2007 trainval that have masks. Loading the model is not timed.
The baseline is one mask for each box, in the whole image.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats
from iad_cli.core.masks import Masks
from iad_cli.datasets.images.reading import read_image
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import TrueMasks, load_true_masks
from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device
from iad_cli.detectors.masks.candidates import segment_boxes
from iad_cli.detectors.masks.sam import Sam
from iad_cli.detectors.masks.settings import SegmenterSettings
from scripts.bench.measure import machine

Segment = Callable[[Image.Image, Floats, Floats], list[tuple[int, str]]]


def one_mask(sam: Sam, image: Image.Image, size: Floats, boxes: Floats) -> list[tuple[int, str]]:
    return list(enumerate(sam.segment(image, size, boxes / np.tile(size, 2))[0]))


def offers(
    sam: Sam, least: int, image: Image.Image, size: Floats, boxes: Floats
) -> list[tuple[int, str]]:
    return [(each.row, each.counts) for each in segment_boxes(sam, image, size, boxes, least)]


def measure(name: str, segment: Segment, truth: TrueMasks, count: int) -> None:
    images, found, seconds = truth.dataset.images, [], []
    assert images.folder
    for index in (0, *range(count)):  # the first is to warm up
        (rows,), size = (truth.masks.image == index).nonzero(), images.sizes[index]
        began = time.perf_counter()
        made = segment(
            read_image(images.folder / images.names[index], size), size, truth.boxes[rows]
        )
        seconds.append(time.perf_counter() - began)
        found += [(rows[row], counts) for row, counts in made] * (len(seconds) > 1)
    own = np.array([row for row, _ in found])
    masks = Masks(truth.masks.image[own], truth.masks.label[own], [counts for _, counts in found])
    correct, is_first = truth.measure_own(masks, own) >= 0.75, np.diff(own, prepend=-1) != 0
    counts = is_first.sum(), correct[is_first].sum(), len(set(own[correct]))
    print(name, f"{np.mean(seconds[1:]):.2f}", *counts, sep=", ", flush=True)


def main(voc: str, count: str = "50") -> None:
    truth, default = load_true_masks(DatasetSettings(voc, "trainval")), SegmenterSettings()
    sam = Sam(default, "auto")
    print(f"{machine()}; fast bfloat16: {has_fast_bfloat16(pick_device('auto'))}")
    print("segmenter, seconds an image, objects, correct at 0.75 at once, with any of its masks")
    for name, segment in {
        "SAM 2, one mask": partial(one_mask, sam),
        "SAM 2, without crops": partial(offers, sam, 0),
        "SAM 2, the default": partial(offers, sam, default.small_side),
    }.items():
        measure(name, segment, truth, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
