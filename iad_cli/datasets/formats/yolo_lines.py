"""Parsing of YOLO lines: a class and then a box, a box with keypoints, or a polygon.

Ultralytics' `save_txt` can append a score and a track id. Nothing in the file marks which columns
are present, so they are detected from the values.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import enclose
from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_CLASS_INDEX
from iad_cli.datasets.source import numbers, read_lines

SAMPLE = 1000


def read_rows(file: Path) -> Iterator[tuple[str, int, list[float]]]:
    """Yield each line's place, its class index and its other numbers."""
    for place, line in read_lines(file):
        index, *values = numbers(line.split(), place)
        if not 0 <= index <= MAX_CLASS_INDEX or not index.is_integer():
            raise IadError(
                f"{place}: expected a class index from 0 to {MAX_CLASS_INDEX:,}, found {index:g}."
            )
        yield place, int(index), values


def sample_rows(files: Iterable[Path]) -> list[list[float]]:
    """Return the numbers on the first lines, from which the columns of all lines are detected."""
    return list(islice((values for file in files for *_, values in read_rows(file)), SAMPLE))


def centred(values: list[float]) -> list[float]:
    """Return the centre and size of a box, or of the box around a polygon."""
    if len(values) == 4:
        return values
    x0, y0, x1, y1 = enclose(values)
    return [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]


def without_track_id(row: list[float]) -> list[float]:
    """Drop the last number if it can be a track id. A new object does not have one yet."""
    return row[:-1] if len(row) > 5 and row[-1] >= 1 and row[-1].is_integer() else row


def has_track_ids(rows: list[list[float]]) -> bool:
    """Check whether the `rows` end in a score and a track id, and not in a score alone."""
    marked = [row for row in rows if without_track_id(row) != row]
    if not marked or 2 * len(marked) < len(rows):
        return False
    if has_keypoints([row[:-1] for row in rows]) and all(row[-1] == 1 for row in marked):
        return False
    return has_keypoints([row[:-2] for row in marked]) or all(len(row) % 2 == 0 for row in marked)


def has_keypoints(rows: list[list[float]], triples_only: bool = False) -> bool:
    """Check whether the `rows` are boxes with keypoints, and not polygons.

    Such rows are equally long, and their points lie in their boxes. A point may have a third
    number, its confidence or visibility, and may lie anywhere if that is low.
    """
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 6:
        return False
    table = np.array(rows).clip(-9, 9)
    boxes, rest = table[:, :4], table[:, 4:]
    pairs = table[:, : table.shape[1] // 2 * 2].reshape(len(rows), -1, 2)
    if rest.shape[1] % 3 == 0:
        triples = rest.reshape(len(rows), -1, 3)
        is_seen = triples[..., 2] >= np.minimum(0.5, triples[..., 2].max(axis=1, keepdims=True))
        # All the numbers of a small polygon lie close together, and so inside any box of them.
        is_small = _share_inside(pairs, boxes) > 0.95 and _are_outlines(pairs)
        if _share_inside(triples[..., :2] * is_seen[..., None], boxes) >= 0.7 and not is_small:
            return True
    if triples_only or rest.shape[1] % 2:
        return False
    return _share_inside(pairs[:, 2:], boxes) >= 0.7 and not _are_outlines(pairs)


def _share_inside(points: Floats, boxes: Floats) -> float:
    """Return the share of (N, K, 2) `points` in their (N, 4) centred `boxes`, ignoring (0, 0).

    The share is 0 if the boxes do not fit their images.
    """
    centre, size = boxes[:, None, :2], boxes[:, None, 2:]
    fits = (abs(centre - 0.5) + size / 2 <= 0.55).all(axis=2)
    inside = (abs(points - centre) <= 0.6 * size)[points.any(axis=2)].all(axis=1)
    return float(fits.mean() >= 0.9) * (float(inside.mean()) if inside.size else 1)


def _are_outlines(points: Floats) -> bool:
    """Check whether the first two of (N, K, 2) `points` are always neighbours on an outline.

    A centre and a size, read as points, are often far apart. An oriented box is a parallelogram.
    """
    if points.shape[1] == 4 and abs(points[:, ::2].sum(1) - points[:, 1::2].sum(1)).max() < 0.01:
        return True
    extent = np.linalg.norm(np.ptp(np.delete(points, 1, axis=1), axis=1), axis=1)
    return bool((np.linalg.norm(points[:, 1] - points[:, 0], axis=1) <= 1.5 * extent).all())
