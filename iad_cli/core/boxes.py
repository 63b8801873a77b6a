"""Box geometry. A box is x0, y0, x1, y1 in float pixels, half-open, on an array's last axis."""

from collections.abc import Sequence
from math import cos, hypot, radians, sin
from typing import Literal

import numpy as np

from iad_cli.core.arrays import Floats, Ints

BoxForm = Literal["xyxy", "xywh", "cxcywh", "yxyx", "yxhw", "cycxhw"]
"""The order of a box's numbers: two corners, a corner and a size, or a centre and a size."""


def area(boxes: Floats) -> Floats:
    """Return the (...) areas of (..., 4) boxes. A box with a negative side has area 0."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return np.maximum(width, 0) * np.maximum(height, 0)


def intersection(a: Floats, b: Floats) -> Floats:
    """Return the (...) intersection areas of (..., 4) boxes, with broadcasting."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: Floats, b: Floats) -> Floats:
    """Return the (...) IoU of (..., 4) boxes, with broadcasting. No box may be empty."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared)


def touching(a: Floats, b: Floats) -> tuple[Ints, Ints]:
    """Return the rows in (N, 4) `a` and in (M, 4) `b` of each pair of boxes that overlap."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = a.T[..., None], np.ascontiguousarray(b.T)
    overlaps = (ax0 < bx1) & (bx0 < ax1) & (ay0 < by1) & (by0 < ay1)
    return np.divmod(np.flatnonzero(overlaps), max(len(b), 1))


def pairwise_iou(a: Floats, b: Floats) -> Floats:
    """Return the (N, M) IoU of (N, 4) and (M, 4) boxes. It is quick where few of them overlap."""
    overlap, (rows, columns) = np.zeros((len(a), len(b))), touching(a, b)
    overlap[rows, columns] = iou(a[rows], b[columns])
    return overlap


def move_worst_edge(boxes: Floats, targets: Floats) -> Floats:
    """Move one edge of each of (N, 4) `boxes` to its target's: the one that gains most IoU."""
    moved = np.where(np.eye(4, dtype=bool), targets[:, None], boxes[:, None])
    overlap = np.where(boxes == targets, -1, iou(moved, targets[:, None]))
    return moved[np.arange(len(boxes)), overlap.argmax(axis=1)]


def edges_to_move(boxes: Floats, targets: Floats, alpha: float) -> Ints:
    """Count the moves that bring each of (N, 4) `boxes` to IoU `alpha` with its target."""
    count = np.zeros(len(boxes), dtype=int)
    for _ in range(4):
        count += iou(boxes, targets) < alpha
        boxes = move_worst_edge(boxes, targets)
    return count


def clip(boxes: Floats, sizes: Floats) -> Floats:
    """Clip (..., 4) boxes to images of (..., 2) width and height."""
    return np.clip(boxes, 0, np.tile(sizes, 2))


def xyxy_from_cxcywh(boxes: Floats) -> Floats:
    """Convert (..., 4) boxes from centre and size."""
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def xyxy_from_xywh(boxes: Floats) -> Floats:
    """Convert (..., 4) boxes from top left corner and size."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def xyxy_from_voc(boxes: Floats) -> Floats:
    """Convert (..., 4) boxes from VOC's 1-based, inclusive corners."""
    return boxes - np.array([1, 1, 0, 0])


def reread(boxes: Floats, read_as: BoxForm, meant_as: BoxForm) -> Floats:
    """Correct (N, 4) boxes that were read in the form `read_as` but written in `meant_as`."""

    def to_corners(form: BoxForm) -> Floats:
        numbers = np.eye(4)[:, [1, 0, 3, 2]] if form.index("y") < form.index("x") else np.eye(4)
        if "c" in form:
            return xyxy_from_cxcywh(numbers)
        return xyxy_from_xywh(numbers) if "w" in form else numbers

    return boxes @ (np.linalg.inv(to_corners(read_as)) @ to_corners(meant_as))


def sort_corners(boxes: Floats) -> Floats:
    """Return (N, 4) boxes with the top left corner first."""
    first, second = boxes[:, :2], boxes[:, 2:]
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def enclose(points: Sequence[float]) -> list[float]:
    """Return the box around the points x, y, x, y, and so on."""
    xs, ys = points[0::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def enclose_rotated(box: list[float], degrees: float, pivot: tuple[float, float]) -> list[float]:
    """Return the axis-aligned box around a box that is rotated clockwise about `pivot`."""
    if not degrees:
        return box
    c, s = cos(radians(degrees)), sin(radians(degrees))
    corners = [(x - pivot[0], y - pivot[1]) for x in box[0::2] for y in box[1::2]]
    turned = [(pivot[0] + x * c - y * s, pivot[1] + x * s + y * c) for x, y in corners]
    return enclose([round(coordinate, 9) for point in turned for coordinate in point])


def enclose_ellipse(x: float, y: float, rx: float, ry: float, angle: float = 0) -> list[float]:
    """Return the axis-aligned box around an ellipse that is rotated by an `angle` in radians."""
    c, s = cos(angle), sin(angle)
    dx, dy = hypot(rx * c, ry * s), hypot(rx * s, ry * c)
    return [x - dx, y - dy, x + dx, y + dy]


def scale_to_pixels(fractions: Floats, sizes: Floats) -> Floats:
    """Convert normalised (..., 4) boxes to pixels, given (..., 2) image width and height."""
    return fractions * np.tile(sizes, 2)
