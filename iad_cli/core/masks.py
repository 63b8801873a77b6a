"""Masks in COCO's run-length encoding (RLE): a string of counts, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as rle

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import xyxy_from_xywh


@dataclass(frozen=True)
class Masks:
    """N masks, each as large as its image.

    Attributes:
        image: (N,) indexes the images.
        label: (N,) indexes the classes.
        counts: (N,) holds each mask's run-length encoding.
    """

    image: Ints
    label: Ints
    counts: Sequence[str]


@dataclass(frozen=True)
class Predicted(Masks):
    """A segmenter's N masks, with scores and features.

    Attributes:
        scores: (N,) is each mask's score.
        features: (N, D) holds features that are weighted by the mask.
        backbone: (N, D) holds the features of the mask's whole box, if there are any.
        prompt: (N,) is each mask's box prompt, if boxes were given. The masks of one box are
            consecutive, with the segmenter's first choice first. At most one of them is kept.
        cues: (N, C) holds extra indicators of each mask's quality, if there are any.
    """

    scores: Floats
    features: Floats
    backbone: Floats | None = None
    prompt: Ints | None = None
    cues: Floats | None = None

    @property
    def group(self) -> Ints:
        """Return each mask's group, from 0. Masks are in one group if they share a box prompt."""
        if self.prompt is None:
            return np.arange(len(self.scores))
        return np.cumsum(np.diff(self.prompt, prepend=self.prompt[:1]) != 0)

    @property
    def first_choices(self) -> Ints:
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    def take(self, rows: Ints) -> "Predicted":
        arrays = {k: v[rows] for k, v in vars(self).items() if v is not None and k != "counts"}
        return Predicted(counts=[self.counts[row] for row in rows] if self.counts else [], **arrays)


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
    """Return the (A, B) IoUs of one image's masks, with `a` limited to the `valid` pixels."""
    coco_a, coco_b = ([as_coco(counts, size) for counts in masks] for masks in (a, b))
    if valid is not None:
        coco_a = [rle.merge([mask, as_coco(valid, size)], intersect=True) for mask in coco_a]
    return np.reshape(rle.iou(coco_a, coco_b, [0] * len(b)), (len(a), len(b)))


def mask_rings(counts: str, size: Floats) -> list[Floats]:
    """Return the (P, 2) vertices of each contour of a mask, including those of holes."""
    from contourpy import contour_generator

    x0, y0, x1, y1 = mask_box(counts, size).astype(int).tolist()
    if x0 == x1:
        return []
    pixels = np.pad(decode(counts, size)[y0:y1, x0:x1], 1)
    rings = []
    for line in contour_generator(z=pixels.astype(float), line_type="Separate").lines(0.5):
        ring = np.asarray(line)[:-1] + np.array([x0, y0]) - 0.5
        turns = np.roll(ring, -1, axis=0) - 2 * ring + np.roll(ring, 1, axis=0)
        rings.append(ring[turns.any(axis=1)])
    return rings
