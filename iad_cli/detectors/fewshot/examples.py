"""Training examples for the few-shot detector: annotated images, cut into views."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import area, iou
from iad_cli.detectors.fewshot.encodings import SIDE, Encodings, Queries, View, tile_windows
from iad_cli.detectors.trainable import AnnotatedImage

MIN_SIDE = 16
"""The zoom is the lowest at which 75% of the objects have this many pixels a side in a view."""
MAX_VIEWS = 400
"""The maximum number of views in memory during training."""
MIN_INSIDE = 0.3
"""An object belongs to a tile that holds this share of its box."""
QUERY_IOU, QUERY_RECALL, QUERY_TRIAL = 0.7, 0.2, 30
"""The pretrained detector is dropped if it finds less than `QUERY_RECALL` of the objects.

An object is found at `QUERY_IOU`. The decision needs at least `QUERY_TRIAL` objects.
"""


@dataclass(frozen=True)
class Example:
    """A view with its objects, like `AnnotatedImage` but in fractions of the view."""

    view: View
    boxes: Floats
    labels: Ints
    drawn: Bools
    queries: Queries | None

    @property
    def weight(self) -> float:
        """Return the sampling weight. A view with more objects is sampled more often."""
        return float(np.sqrt(0.5 + len(self.labels)))

    def mirrored(self) -> "Example":
        """Flip left and right. The patch features are only reordered, to avoid encoding again."""
        view = replace(
            self.view, pixels=self.view.pixels[:, ::-1], patches=self.view.patches[:, ::-1]
        )
        queries = self.queries and replace(self.queries, boxes=_mirror(self.queries.boxes))
        return replace(self, view=view, boxes=_mirror(self.boxes), queries=queries)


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
    """Tell whether the pretrained detector finds enough of the objects to be worth its time."""
    found: list[bool] = []
    for each in annotated:
        if len(found) < 10 * QUERY_TRIAL and (queries := encodings.queries(each.image)):
            found += (iou(each.boxes[:, None], queries.boxes).max(axis=1) >= QUERY_IOU).tolist()
    return len(found) < QUERY_TRIAL or sum(found) >= QUERY_RECALL * len(found)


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
    labels, drawn = annotated.labels[inside], annotated.drawn[inside]
    return Example(view, boxes[inside].clip(0, 1), labels, drawn, queries)


def _mirror(boxes: Floats) -> Floats:
    x0, y0, x1, y1 = boxes.T
    return np.stack([1 - x1, y0, 1 - x0, y1], axis=1)
