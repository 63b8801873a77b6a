"""The few-shot detector's losses, on views whose objects are all boxed."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from iad_cli.detectors.fewshot.network import (
    CELLS,
    FIT_LEVELS,
    Maps,
    Prediction,
    cell_centres,
    find_peaks,
)

JITTERED, PEAKS = 20, 12
"""The refiner's training boxes per view: jittered annotations, and peaks of the dense head."""
JITTER = 0.13
"""The maximum standard deviation of a jittered edge, as a share of the box's side."""
SLACK = 0.2
"""An accepted box's edge may be off by about this share of its side."""
ON_OBJECT = 0.3
"""The minimum IoU with an object for a box to be trained towards its edges."""


@dataclass(frozen=True)
class Targets:
    """(B, T, 4) `boxes` and `exact` edges, and (B, T) `labels`. The padding at the end has -1."""

    boxes: Tensor
    labels: Tensor
    exact: Tensor

    def match(self, boxes: Tensor) -> tuple[Tensor, "Targets"]:
        """Return the best IoU of each of (B, K, 4) `boxes`, and the object that gives it."""
        overlap = box_iou(boxes[:, :, None], self.boxes[:, None]) * (self.labels >= 0)[:, None]
        best, index = overlap.max(dim=2)
        labels = self.labels.gather(1, index)
        return best, Targets(_pick(self.boxes, index), labels, _pick(self.exact, index))


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU of (..., 4) boxes that broadcast. Unlike NumPy's, it has a gradient."""
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).relu().prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b))
    return shared / (areas - shared + 1e-9)


def dense_loss(maps: Maps, targets: Targets) -> Tensor:
    """Return the heatmap and box loss. Each object is a Gaussian of its size, with equal weight."""
    low, high = targets.boxes[..., :2], targets.boxes[..., 2:]
    centres, sides = (low + high) / 2, (high - low).clamp(min=1e-3)
    cells = cell_centres(centres.device)
    spreads = (sides / 8).clamp(min=0.6 / CELLS)
    distances = (cells[0, :, 0] - centres[..., None]) / spreads[..., None]
    bumps = (-distances.clamp(-5, 5).square() / 2).exp()  # smaller numbers are slow to multiply
    across, down = (bumps / bumps.amax(dim=-1, keepdim=True)).unbind(2)
    bumps = down[..., None] * (across * (targets.labels >= 0)[..., None])[..., None, :]
    heat, index = bumps.flatten(2).max(dim=1)
    mass = bumps.sum(dim=(2, 3)).clamp(min=1).gather(1, index)
    objects = (targets.labels >= 0).sum().clamp(min=1)

    logits = maps.heat.flatten(1)
    entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focal = (entropy * (logits.sigmoid() - heat) ** 2).sum() / heat.sum().clamp(min=4)

    sides = _pick(sides, index)
    offsets = (_pick(centres, index) - cells.flatten(0, 1)) / sides
    error = maps.shapes.flatten(1, 2) - torch.cat([offsets, sides.log()], dim=-1)
    axes = targets.exact[..., :2] & targets.exact[..., 2:]  # a centre and a side need both edges
    error = _edge_error(error, _pick(axes.repeat(1, 1, 2), index))
    return 4 * focal + (error * heat * (heat > 0.05) / mass).sum() / objects


def training_boxes(maps: Maps, targets: Targets) -> Tensor:
    """Return (B, K, 4) boxes for the refiner: jittered annotations and the dense head's peaks."""
    peaks, _ = find_peaks(maps, JITTERED + 2 * PEAKS)
    counts = (targets.labels >= 0).sum(dim=1, keepdim=True)
    draws = torch.rand(len(counts), JITTERED, device=peaks.device)
    boxes = _pick(targets.boxes, (draws * counts).long())
    sides = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
    spread = JITTER * (0.3 + 0.7 * torch.rand_like(draws))[..., None]
    moved = boxes + sides * spread * torch.randn_like(boxes).clamp(-2.5, 2.5)
    # In a view with few objects, more peaks take the place of jittered boxes.
    is_moved = torch.arange(JITTERED, device=peaks.device) < 8 * counts
    moved = torch.where(is_moved[..., None], moved, peaks[:, -JITTERED:])
    ranks = torch.rand(len(counts), PEAKS, device=peaks.device) * (counts + 6).clamp(PEAKS, 44)
    return torch.cat([moved, _pick(peaks, ranks.long())], dim=1)


def edge_loss(starts: Tensor, refined: Tensor, targets: Targets) -> Tensor:
    """Pull each (B, K, 4) `refined` box to the object that it started on."""
    overlap, objects = targets.match(starts)
    sides = (objects.boxes[..., 2:] - objects.boxes[..., :2]).clamp(min=1e-3).repeat(1, 1, 2)
    error = _edge_error((refined - objects.boxes) / sides, objects.exact)
    return _mean(error, overlap >= ON_OBJECT)


def score_loss(predicted: Prediction, targets: Targets) -> Tensor:
    """Return the loss for each box's predicted fit and class."""
    overlap, objects = targets.match(predicted.boxes.detach())
    labels = objects.labels.clamp(min=0)
    reached = ((overlap[..., None] - overlap.new_tensor(FIT_LEVELS)) / 0.03).sigmoid()
    fit = functional.binary_cross_entropy_with_logits(predicted.fit, reached)
    class_loss = functional.cross_entropy(predicted.classes.mT, labels, reduction="none")
    return 2 * fit + _mean(class_loss, overlap >= 0.5) / 2


def _edge_error(errors: Tensor, exact: Tensor) -> Tensor:
    """Sum (..., 4) edge errors. Small errors count little, unless a person placed the edge.

    Most targets are accepted proposals. A plain L1 loss would teach the detector its early errors.
    """
    loose = functional.smooth_l1_loss(
        errors, torch.zeros_like(errors), reduction="none", beta=SLACK
    )
    return torch.where(exact, errors.abs(), loose).sum(dim=-1)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def _pick(rows: Tensor, index: Tensor) -> Tensor:
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[-1]))
