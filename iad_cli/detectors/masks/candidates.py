"""Several candidate masks for each box, with measures that predict whether a mask is right."""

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

MAX_MASKS, DUPLICATE_IOU = 3, 0.9
"""A box gets at most `MAX_MASKS`. None overlaps a better one by more than `DUPLICATE_IOU`."""
FIRST_MASK_BONUS = 0.1
"""The model's first mask is offered first, unless another's predicted IoU is this much higher."""
GRID, MARGIN = 64, 0.15
"""Masks are compared on `GRID` by `GRID` cells, over their box plus `MARGIN` of its sides."""
SLACK = 0.03
"""A mask is clipped to its box, enlarged by this share of its sides plus one pixel."""
SHIFT = np.array([0.04, -0.04, 0.04, 0.04])
"""Stability is measured with a box whose edges are moved by these shares of its sides."""
QUALITY, STABILITY, FILL = 0, 1, 5
"""Columns of `Candidate.cues`."""


@dataclass(frozen=True)
class Candidate:
    """One mask for the box in a `row` of the prompts.

    The `score` is the predicted IoU times the stability. The `cues` are, in order: the predicted
    IoU; the stability (IoU with the mask of a shifted prompt); the IoU between two thresholds; how
    well the mask's own box matches the prompt; the share of the mask in the box; the share of the
    box in the mask; the mean IoU with the other three masks; the box's log size; the largest share
    of the box that another box covers; and whether the model put this mask first.
    """

    row: int
    counts: str
    score: float
    cues: Floats
    features: Floats


@torch.inference_mode()
def segment_boxes(
    sam: Sam, image: Image.Image, size: Floats, boxes: Floats, min_side: int
) -> list[Candidate]:
    """Return the masks for (N, 4) `boxes` in an image of this `size`, by row and best first."""
    shared = intersection(boxes[:, None], boxes) / area(boxes)[:, None]
    np.fill_diagonal(shared, 0)
    box_cues = np.stack([np.log(area(boxes)) / 2, shared.max(axis=1)], axis=1)
    found: list[Candidate] = []
    for window, rows in plan_views(boxes, size, sam.side, min_side):
        embedding = sam.embed(_crop(image, size, window))
        for part in np.array_split(rows, -(-2 * len(rows) // PROMPTS_AT_ONCE)):
            found += _in_view(sam, embedding, window, size, boxes[part], box_cues[part], part)
    return sorted(found, key=lambda each: each.row)


@torch.inference_mode()
def refine_mask(
    sam: Sam, embedding: Embedding, window: Floats, size: Floats, box: Floats, clicks: Floats
) -> str:
    """Return the mask for a box and (C, 3) `clicks`: x, y, and 1 on the object or 0 outside it."""
    prompts = {
        "input_boxes": sam.tensor(_in_window(box, window))[None, None] * sam.side,
        "input_points": sam.tensor(_in_window(clicks[:, :2], window))[None, None] * sam.side,
        "input_labels": torch.from_numpy(clicks[:, 2]).to(sam.device, torch.int64)[None, None],
    }
    return _to_counts(sam.decode(embedding, True, **prompts)[0][0, 0], window, size, box)


def part_at(
    sam: Sam, embedding: Embedding, window: Floats, size: Floats, box: Floats, point: Floats
) -> str:
    """Return the smallest of the masks that a point alone gives, cut to a box."""
    prompts = {
        "input_points": sam.tensor(_in_window(point[None], window))[None, None] * sam.side,
        "input_labels": torch.ones((1, 1, 1), dtype=torch.int64, device=sam.device),
    }
    logits = sam.decode(embedding, False, **prompts)[0][0]
    return _to_counts(logits[(logits > 0).sum(dim=(1, 2)).argmin()], window, size, box)


def embed_around(
    sam: Sam, image: Image.Image, size: Floats, box: Floats
) -> tuple[Embedding, Floats]:
    """Return the embedding of a window that shows one box large, and that window."""
    ((window, _),) = plan_views(box[None], size, sam.side, sam.side // 4)
    return sam.embed(_crop(image, size, window)), window


def _in_view(
    sam: Sam,
    embedding: Embedding,
    window: Floats,
    size: Floats,
    boxes: Floats,
    box_cues: Floats,
    rows: Ints,
) -> list[Candidate]:
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    prompts = sam.tensor(_in_window(np.r_[boxes, boxes + SHIFT * sides], window))
    logits, quality = sam.decode(embedding, input_boxes=prompts[None] * sam.side)
    surroundings = sam.tensor(_in_window(boxes + MARGIN * sides * [-1, -1, 1, 1], window))
    near, shifted = (_resample(half, surroundings, GRID, GRID) for half in logits.chunk(2))
    cues, overlap = (x.cpu().numpy() for x in _measure(near, shifted, quality[: len(boxes)]))
    scores = cues[..., QUALITY] * cues[..., STABILITY]
    preference = cues[..., QUALITY] + FIRST_MASK_BONUS * (np.arange(4) == 0)
    each_token = [
        sam.describe(embedding, prompts[: len(boxes)], logits[: len(boxes), [k]])[0]
        for k in range(4)
    ]
    features = torch.stack(each_token, dim=1).half().cpu().numpy()

    found = []
    for place, row in enumerate(rows.tolist()):
        kept: list[int] = []
        for token in np.argsort(-preference[place], kind="stable").tolist():
            is_new = all(overlap[place, token, other] <= DUPLICATE_IOU for other in kept)
            if len(kept) < MAX_MASKS and is_new and cues[place, token, FILL] > 0:
                kept.append(token)
                counts = _to_counts(logits[place, token], window, size, boxes[place])
                listed = np.r_[cues[place, token], box_cues[place], token == 0]
                found.append(
                    Candidate(row, counts, scores[place, token], listed, features[place, token])
                )
    return found


def _measure(logits: Tensor, shifted: Tensor, quality: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first seven cues of (N, K, GRID, GRID) masks, and their (N, K, K) IoUs."""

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
    """Return the (N, K, H, W) logits inside (N, 4) `boxes`, given in fractions of the maps."""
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


def _to_counts(logits: Tensor, window: Floats, size: Floats, box: Floats) -> str:
    slack = SLACK * (box[2:] - box[:2]) + 1
    low = np.floor(box[:2] - slack).clip(window[:2]).astype(int)
    high = np.ceil(box[2:] + slack).clip(low + 1, window[2:].round()).astype(int)
    place = _in_window(np.r_[low, high], window)
    inside = _resample(
        logits[None, None], torch.from_numpy(place[None]).to(logits), *(high - low).tolist()
    )
    pixels = np.zeros(size[::-1].round().astype(int), dtype=bool, order="F")
    pixels[low[1] : high[1], low[0] : high[0]] = (inside[0, 0] > 0).cpu().numpy()
    return encode(pixels)


def _in_window(places: Floats, window: Floats) -> Floats:
    repeats = places.shape[-1] // 2
    return (places - np.tile(window[:2], repeats)) / np.tile(window[2:] - window[:2], repeats)


def _crop(image: Image.Image, size: Floats, window: Floats) -> Image.Image:
    """Crop a window. The file may have another resolution than `size`, the frame of the boxes."""
    x0, y0, x1, y1 = (window * np.tile(np.array(image.size) / size, 2)).round().tolist()
    return image.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))
