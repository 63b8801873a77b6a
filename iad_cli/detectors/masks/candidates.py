"""A box gives a few different masks, each with cues to whether it is right."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import grid_sample

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import area, intersection
from iad_cli.core.masks import encode
from iad_cli.detectors.masks.crops import plan_views
from iad_cli.detectors.masks.sam import PROMPTS_AT_ONCE, Embedding, Sam

MOST, ALIKE = 3, 0.9
"""A box gets at most so many masks, of which none overlaps a better one by more than this."""
OWN_CHOICE = 0.1
"""The model's first mask is offered first, unless another's predicted IoU is so much higher."""
GRID, MARGIN = 64, 0.15
"""Masks are compared on a grid of so many cells a side, over their box with this much round it."""
SLACK = 0.03
"""A mask is cut to its box with this share of its sides, and a pixel, round it."""
SHIFT = np.array([0.04, -0.04, 0.04, 0.04])
"""Stability is measured with a box whose edges are moved by these shares of its sides."""
CUES = (
    "quality",
    "steady",
    "sharp",
    "reach",
    "inside",
    "fill",
    "agreement",
    "size",
    "covered",
    "is_first",
)
"""A mask has its predicted IoU; its IoU under a shifted prompt, and at other thresholds; how near
its own box comes to the prompt; the share of it in that box, and of the box in it; its mean IoU
with the other three; its log size; the most of its box that another covers; and whether the model
put it first."""


@dataclass(frozen=True)
class Candidate:
    """This is a mask for the box in one `row` of the prompts.

    Its `score` is its predicted IoU times its stability.
    """

    row: int
    counts: str
    score: float
    cues: Floats
    features: Floats


@torch.inference_mode()
def segment_boxes(
    sam: Sam, image: Image.Image, size: Floats, boxes: Floats, least: int
) -> list[Candidate]:
    """Return the masks for (N, 4) `boxes` in an image of this `size`, by row and best first."""
    shared = intersection(boxes[:, None], boxes) / area(boxes)[:, None]
    np.fill_diagonal(shared, 0)
    about = np.stack([np.log(area(boxes)) / 2, shared.max(axis=1)], axis=1)
    found: list[Candidate] = []
    for window, rows in plan_views(boxes, size, sam.side, least):
        seen = sam.embed(_cut(image, size, window))
        for part in np.array_split(rows, -(-2 * len(rows) // PROMPTS_AT_ONCE)):
            found += _in_view(sam, seen, window, size, boxes[part], about[part], part)
    return sorted(found, key=lambda each: each.row)


@torch.inference_mode()
def mend_mask(
    sam: Sam, seen: Embedding, window: Floats, size: Floats, box: Floats, clicks: Floats
) -> str:
    """Return the mask for a box and (C, 3) `clicks`: x, y, and 1 on the object or 0 beside it."""
    prompts = {
        "input_boxes": sam.in_square(seen, _in_window(box, window))[None, None] * sam.side,
        "input_points": sam.in_square(seen, _in_window(clicks[:, :2], window))[None, None]
        * sam.side,
        "input_labels": torch.from_numpy(clicks[:, 2]).to(sam.device, torch.int64)[None, None],
    }
    return _to_counts(sam.decode(seen, True, **prompts)[0][0, 0], seen, window, size, box)


def embed_around(
    sam: Sam, image: Image.Image, size: Floats, box: Floats
) -> tuple[Embedding, Floats]:
    """Return the embedding of a window that shows one box large, and that window."""
    ((window, _),) = plan_views(box[None], size, sam.side, sam.side // 4)
    return sam.embed(_cut(image, size, window)), window


def _in_view(
    sam: Sam,
    seen: Embedding,
    window: Floats,
    size: Floats,
    boxes: Floats,
    about: Floats,
    rows: Ints,
) -> list[Candidate]:
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    prompts = sam.in_square(seen, _in_window(np.r_[boxes, boxes + SHIFT * sides], window))
    logits, quality = sam.decode(seen, input_boxes=prompts[None] * sam.side)
    surroundings = sam.in_square(seen, _in_window(boxes + MARGIN * sides * [-1, -1, 1, 1], window))
    near, shifted = (_resample(half, surroundings, GRID, GRID) for half in logits.chunk(2))
    cues, overlap = (x.cpu().numpy() for x in _measure(near, shifted, quality[: len(boxes)]))
    scores, preference = (
        cues[..., 0] * cues[..., 1],
        cues[..., 0] + OWN_CHOICE * (np.arange(4) == 0),
    )
    each_token = [
        sam.describe(seen, prompts[: len(boxes)], logits[: len(boxes), [k]])[0] for k in range(4)
    ]
    features = torch.stack(each_token, dim=1).half().cpu().numpy()

    found = []
    for place, row in enumerate(rows.tolist()):
        kept: list[int] = []
        for token in np.argsort(-preference[place], kind="stable").tolist():
            is_new = all(overlap[place, token, other] <= ALIKE for other in kept)
            if len(kept) < MOST and is_new and cues[place, token, CUES.index("fill")] > 0:
                kept.append(token)
                counts = _to_counts(logits[place, token], seen, window, size, boxes[place])
                listed = np.r_[cues[place, token], about[place], token == 0]
                found.append(
                    Candidate(row, counts, scores[place, token], listed, features[place, token])
                )
    return found


def _measure(logits: Tensor, shifted: Tensor, quality: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first cues of (N, K, GRID, GRID) masks, and their (N, K, K) IoUs."""

    def iou(a: Tensor, b: Tensor) -> Tensor:
        return (a & b).sum(dim=(-2, -1)) / (a | b).sum(dim=(-2, -1)).clamp(min=1)

    places = (torch.arange(GRID, device=logits.device) + 0.5) / GRID * (1 + 2 * MARGIN) - MARGIN
    is_within = (places > -SLACK) & (places < 1 + SLACK)
    whole = logits > 0
    masks = whole & (box := is_within[:, None] & is_within)
    reach = torch.ones_like(quality)
    for lines in (masks.any(dim=-1), masks.any(dim=-2)):
        low, high = torch.where(lines, places, 1).amin(-1), torch.where(lines, places, 0).amax(-1)
        reach = reach * (high.clamp(max=1) - low.clamp(min=0) + 1 / GRID).clamp(0, 1)
    overlap = iou(masks[:, :, None], masks[:, None])
    cues = (
        quality,
        iou(masks, (shifted > 0) & box),
        iou((logits > 1) & box, (logits > -1) & box),
        reach,
        iou(masks, whole),
        iou(masks, box),
        (overlap.sum(dim=-1) - 1).clamp(min=0) / 3,
    )
    return torch.stack(cues, dim=-1), overlap


def _resample(logits: Tensor, boxes: Tensor, width: int, height: int) -> Tensor:
    """Return (N, K, H, W) maps inside (N, 4) `boxes`, which are in their fractions."""
    xs, ys = (
        torch.lerp(
            boxes[:, axis, None],
            boxes[:, axis + 2, None],
            (torch.arange(count, device=boxes.device) + 0.5) / count,
        )
        for axis, count in enumerate((width, height))
    )
    grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[:, :, None]), dim=-1)
    inside = grid_sample(logits, 2 * grid - 1, padding_mode="border", align_corners=False)
    return inside.masked_fill(((grid < 0) | (grid > 1)).any(dim=-1)[:, None], -32)


def _to_counts(logits: Tensor, seen: Embedding, window: Floats, size: Floats, box: Floats) -> str:
    slack = SLACK * (box[2:] - box[:2]) + 1
    low = np.floor(box[:2] - slack).clip(window[:2]).astype(int)
    high = np.ceil(box[2:] + slack).clip(low + 1, window[2:].round()).astype(int)
    place = _in_window(np.r_[low, high], window) * np.tile(seen.extent, 2)
    inside = _resample(
        logits[None, None], torch.from_numpy(place[None]).to(logits), *(high - low).tolist()
    )
    pixels = np.zeros(size[::-1].round().astype(int), dtype=bool, order="F")
    pixels[low[1] : high[1], low[0] : high[0]] = (inside[0, 0] > 0).cpu().numpy()
    return encode(pixels)


def _in_window(places: Floats, window: Floats) -> Floats:
    repeats = places.shape[-1] // 2
    return (places - np.tile(window[:2], repeats)) / np.tile(window[2:] - window[:2], repeats)


def _cut(image: Image.Image, size: Floats, window: Floats) -> Image.Image:
    """The file may have another size than its boxes are given in."""
    x0, y0, x1, y1 = (window * np.tile(np.array(image.size) / size, 2)).round().tolist()
    return image.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))
