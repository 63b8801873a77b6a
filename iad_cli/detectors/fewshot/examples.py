"""Training examples for the few-shot detector: annotated images, cut into views."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import area, iou
from iad_cli.detectors.fewshot.encodings import Encodings, Queries, View, tile_windows
from iad_cli.detectors.fewshot.frozen import SIDE
from iad_cli.detectors.trainable import AnnotatedImage

MIN_SIDE = 16
"""The zoom is the lowest at which 75% of the objects have this many pixels a side in a view."""
MAX_VIEWS = 400
"""The maximum number of views in memory during training."""
MIN_INSIDE = 0.3
"""An object belongs to a tile that holds this share of its box."""
QUERY_SHARE, QUERY_TRIAL = 0.05, 100
"""The pretrained detector is dropped if less than this share of the latest boxes are its own.

The decision needs at least `QUERY_TRIAL` boxes.
"""
QUERY_IOU, SAME_BOX_IOU = 0.7, 0.98


@dataclass(frozen=True)
class Example:
    """A view with its objects, like `AnnotatedImage` but in fractions of the view."""

    view: View
    boxes: Floats
    labels: Ints
    exact: Bools
    queries: Queries | None

    @property
    def weight(self) -> float:
        """Return the sampling weight. A view with more objects is sampled more often."""
        return float(np.sqrt(0.5 + len(self.labels)))


def choose_zoom(annotated: list[AnnotatedImage], sizes: Floats, max_zoom: int) -> int:
    """Return the number of tiles along an image. No tile is much smaller than `SIDE` pixels."""
    sides = np.sqrt(np.concatenate([area(found.boxes) for found in annotated]))
    size = np.median(sizes[[found.image for found in annotated]], axis=0)
    for zoom in range(1, max_zoom):
        tile, finer = (tile_windows(size, z)[0] for z in (zoom, zoom + 1))
        is_enough = np.quantile(sides, 0.25) * SIDE / np.sqrt(area(tile)) >= MIN_SIDE
        if is_enough or (finer[2:] * size).max() < 0.7 * SIDE:
            return zoom
    return max_zoom


def queries_are_useful(annotated: list[AnnotatedImage], encodings: Encodings) -> bool:
    """Tell whether the pretrained detector is worth its time.

    It counts for each accepted box that was its own, and each drawn or moved one that it found.
    """
    found: list[bool] = []
    for each in reversed(annotated):
        if len(found) < 2 * QUERY_TRIAL and (queries := encodings.queries(each.image)):
            best = iou(each.boxes[:, None], queries.boxes.clip(0, 1)).max(axis=1)
            found += (best >= np.where(each.exact.any(axis=1), QUERY_IOU, SAME_BOX_IOU)).tolist()
    return len(found) < QUERY_TRIAL or sum(found) >= QUERY_SHARE * len(found)


def sample_examples(
    annotated: list[AnnotatedImage],
    encodings: Encodings,
    zoom: int,
    with_queries: bool,
    generator: np.random.Generator,
) -> list[Example]:
    """Return the views of random images. Of an image's empty tiles, one is kept."""
    examples: list[Example] = []
    for index in generator.permutation(len(annotated)):
        if len(examples) >= MAX_VIEWS:
            break
        each = annotated[index]
        for view in encodings.views(each.image, 1):
            queries = encodings.queries(each.image) if with_queries else None
            examples.append(_example(view, each, queries))
        if zoom > 1:
            tiles = [_example(view, each, None) for view in encodings.views(each.image, zoom)]
            empty = [tile for tile in tiles if not len(tile.labels)]
            examples += [tile for tile in tiles if len(tile.labels)]
            examples += [empty[generator.integers(len(empty))]] if empty else []
    return examples


def _example(view: View, annotated: AnnotatedImage, queries: Queries | None) -> Example:
    origin, sides = np.tile(view.window[:2], 2), np.tile(view.window[2:] - view.window[:2], 2)
    boxes = (annotated.boxes - origin) / sides
    inside = area(boxes.clip(0, 1)) > MIN_INSIDE * area(boxes)
    labels, exact = annotated.labels[inside], annotated.exact[inside]
    return Example(view, boxes[inside].clip(0, 1), labels, exact, queries)
