"""Masks, run-length encoded as COCO does it: a string of counts, down the image's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as rle

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import xyxy_from_xywh


@dataclass(frozen=True)
class Masks:
    """A row a mask, each the size of its image."""

    image: Ints
    label: Ints
    counts: Sequence[str]


@dataclass(frozen=True)
class Predicted(Masks):
    """A segmenter's masks."""

    scores: Floats
    features: Floats
    """(N, D), weighted by the mask."""
    backbone: Floats | None = None
    """(N, D), of the mask's whole box."""


def encode(pixels: Bools) -> str:
    return str(rle.encode(np.asfortranarray(pixels, dtype=np.uint8))["counts"].decode())


def decode(counts: str, size: Floats) -> Bools:
    """Return (height, width) pixels, for an image of this width and height."""
    return np.asarray(rle.decode(as_coco(counts, size)), dtype=bool)


def as_coco(counts: str, size: Floats) -> dict[str, Any]:
    return {"size": [round(size[1]), round(size[0])], "counts": counts}


def mask_area(counts: str, size: Floats) -> int:
    return int(rle.area(as_coco(counts, size)))


def mask_box(counts: str, size: Floats) -> Floats:
    return xyxy_from_xywh(rle.toBbox(as_coco(counts, size)))


def mask_iou(a: Sequence[str], b: Sequence[str], size: Floats, valid: str | None = None) -> Floats:
    """Return the (A, B) IoUs of one image's masks, with `a` cut down to the `valid` pixels."""
    ours, theirs = ([as_coco(counts, size) for counts in own] for own in (a, b))
    if valid is not None:
        ours = [rle.merge([mask, as_coco(valid, size)], intersect=True) for mask in ours]
    return np.reshape(rle.iou(ours, theirs, [0] * len(b)), (len(a), len(b)))
