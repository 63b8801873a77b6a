"""The few-shot network: a dense head, a refiner for crops, and a head for queries.

Localization and classification are separate. Each box has one probability of fitting an object of
any class, and one distribution over the classes, so fifty classes cost no more than one. All boxes
are in fractions of their view.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from iad_cli.detectors.fewshot.frozen import GRID

CELLS = 2 * GRID
"""The dense head predicts one box in each of `CELLS` by `CELLS` cells."""
FIT_LEVELS = (0.5, 0.7)
"""For each of these IoUs, a box gets the probability that it reaches it with an object."""
CROP, CONTEXT = 32, 1.6
"""The side of a refiner's crop in pixels, and of the cropped region as a multiple of the box's."""
SHIFT = 0.2
"""A unit of the refiner's output moves an edge by this share of the box's side."""
DILATIONS = (1, 2, 5, 1, 2)
FINE_WIDTH = 16
PATCH_DROPOUT, BLOCK_DROPOUT, CONTEXT_DROPOUT = 0.2, 0.1, 0.2
"""Dropout rates for the patch features, a block's channels, and a crop's context features.

Without them, the dense head overfits its few images, and the refiner only repeats its boxes.
"""


@dataclass(frozen=True)
class Sizes:
    """The numbers of channels and blocks in a network.

    Attributes:
        features: The values of a patch.
        last: How many of those, at the end, are the backbone's last layer. They tell the class.
        states: The values of a query, or 0 without a pretrained detector.
        context: The channels that the dense head passes to the refiner.
    """

    features: int
    last: int
    states: int
    classes: int
    width: int = 96
    blocks: int = len(DILATIONS)
    context: int = 32

    @classmethod
    def of(cls, weights: Mapping[str, Tensor]) -> "Sizes":
        """Return the sizes of the network that has these weights."""
        width, features = weights["dense.project.matrix"].shape
        classes, last = weights["region_classes.weight"].shape
        states = weights["query_output.weight"].shape[1] - last - 4
        blocks = sum(f"dense.blocks.{k}.matrix" in weights for k in range(len(DILATIONS)))
        context = len(weights["refiner.context.matrix"])
        return cls(features, last, states, classes, width, blocks, context)


@dataclass(frozen=True)
class Maps:
    """The dense head's inputs and outputs for B views.

    Attributes:
        pixels: (B, 3, SIDE, SIDE) holds the scaled colours.
        patches: (B, D, GRID, GRID) holds the standardised features of the backbone.
        hidden: (B, W, GRID, GRID) holds the head's features.
        heat: (B, CELLS, CELLS) is the logit that an object's centre is in a cell.
        shapes: (B, CELLS, CELLS, 4) holds that object's offset, in its sides, and their logarithms.
    """

    pixels: Tensor
    patches: Tensor
    hidden: Tensor
    heat: Tensor
    shapes: Tensor


@dataclass(frozen=True)
class Prediction:
    """(..., 4) boxes, with logits for the (..., 2) `FIT_LEVELS` and the (..., C) classes."""

    boxes: Tensor
    fit: Tensor
    classes: Tensor


class Conv(nn.Module):
    """Convolution, batch norm and ReLU. The weight is stored as a matrix, which Muon needs."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        fan_in = kernel * kernel * inputs
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)
        padding = 0 if kernel == stride else dilation * (kernel // 2)
        self._shape, self._options = (outputs, kernel, kernel, inputs), (stride, padding, dilation)

    def forward(self, maps: Tensor) -> Tensor:
        weight = self.matrix.view(self._shape).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(maps, weight, None, *self._options)).relu()


class DenseHead(nn.Module):
    """A heatmap of object centres, as in *Objects as Points*, at twice the patch resolution."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, dilations = sizes.width, DILATIONS[: sizes.blocks]
        self.project = Conv(sizes.features, width, 1)
        self.blocks = nn.ModuleList(Conv(width, width, dilation=d) for d in dilations)
        self.coarse = Conv(width, 4 * FINE_WIDTH, 1)
        self.stem = Conv(3, FINE_WIDTH, 7, stride=7)
        self.mix = Conv(2 * FINE_WIDTH, 2 * FINE_WIDTH)
        self.output = nn.Conv2d(2 * FINE_WIDTH, 5, 1)
        self.output.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, -2, -2]))

    def forward(self, pixels: Tensor, patches: Tensor) -> Maps:
        hidden = self.project(patches)
        for block in self.blocks:
            hidden = hidden + functional.dropout2d(block(hidden), BLOCK_DROPOUT, self.training)
        coarse = functional.pixel_shuffle(self.coarse(hidden), 2)
        output = self.output(self.mix(torch.cat([coarse, self.stem(pixels)], dim=1))).float()
        return Maps(pixels, patches, hidden, output[:, 0], output[:, 1:].permute(0, 2, 3, 1))


class Refiner(nn.Module):
    """A head that adjusts a box's edges and scores the result, from a crop around the box."""

    def __init__(self, sizes: Sizes, normalises_crops: bool) -> None:
        super().__init__()
        self.normalises_crops = normalises_crops
        self.stem = nn.Sequential(Conv(3, 16, 2, stride=2), Conv(16, 16), Conv(16, 32, stride=2))
        self.context = Conv(sizes.width, sizes.context, 1)
        self.body = nn.Sequential(
            Conv(32 + sizes.context, 48), Conv(48, 64, stride=2), Conv(64, 128, 4, stride=4)
        )
        self.output = nn.Linear(128 + 2, 4 + len(FIT_LEVELS) + sizes.classes)
        nn.init.zeros_(self.output.weight)

    def forward(self, maps: Maps, boxes: Tensor, signs: Tensor) -> Prediction:
        """Refine (B, K, 4) `boxes`, whose crops are mirrored where (B, K, 2) `signs` are -1."""
        low, high = boxes[..., :2], boxes[..., 2:]
        centres, sides = (low + high) / 2, (high - low).clamp(min=1e-3)
        spans = CONTEXT * sides * signs
        crops = _crop_pixels(maps.pixels, centres, spans)
        if self.normalises_crops:  # edges then look alike in any light
            crops = crops - crops.mean(dim=(2, 3), keepdim=True)
            crops = crops / (crops.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 0.1)
        pixels = self.stem(crops)
        context = _crop_patches(self.context(maps.hidden), centres, spans, CROP // 4)
        if self.training:
            is_kept = torch.rand_like(context[:, :1, :1, :1]) > CONTEXT_DROPOUT
            context = functional.dropout2d(context, BLOCK_DROPOUT) * is_kept
        summary = self.body(torch.cat([pixels, context], dim=1)).view(*boxes.shape[:2], -1)
        with torch.autocast(boxes.device.type, enabled=False):
            output = self.output(torch.cat([summary.float(), sides.log() / 2 + 1], dim=-1))
        shifts, fit, classes = output.tensor_split([4, 4 + len(FIT_LEVELS)], dim=-1)
        centres = centres + SHIFT * shifts[..., :2] * sides * signs
        sides = sides * (2 * SHIFT * shifts[..., 2:]).clamp(-1, 1).exp()
        refined = torch.cat([centres - sides / 2, centres + sides / 2], dim=-1)
        return Prediction(refined, fit, classes)


class Network(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, sizes: Sizes, version: int) -> None:
        super().__init__()
        self.register_buffer("version", torch.tensor([version]))
        self.register_buffer("mean", torch.zeros(sizes.features))
        self.register_buffer("spread", torch.ones(sizes.features))
        self.dense, self.refiner = DenseHead(sizes), Refiner(sizes, normalises_crops=version > 1)
        self.region_classes = nn.Linear(sizes.last, sizes.classes)
        self.query_output = nn.Linear(
            sizes.states + sizes.last + 4, len(FIT_LEVELS) + sizes.classes
        )
        for layer in (self.region_classes, self.query_output):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def keep_classes(self, kept: list[int]) -> None:
        """Keep only these classes, in this order. Each -1 adds a class with a low initial score."""
        count, is_new = self.region_classes.out_features, torch.tensor(kept) < 0
        for layer in (self.region_classes, self.query_output, self.refiner.output):
            others = layer.out_features - count
            rows = [*range(others), *(others + max(label, 0) for label in kept)]
            weight, bias = layer.weight.detach()[rows], layer.bias.detach()[rows]
            weight[others:][is_new], bias[others:][is_new] = 0, -1
            layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
            layer.out_features = len(rows)

    def dense_maps(self, pixels: Tensor, patches: Tensor) -> Maps:
        """Run the dense head on (B, SIDE, SIDE, 3) bytes and (B, GRID, GRID, D) features."""
        scaled = pixels.permute(0, 3, 1, 2).float().sub_(128).div_(64)
        scales = self.spread.reciprocal().repeat(len(patches), 1, 1, 1)
        scales = functional.dropout(scales, PATCH_DROPOUT, self.training)
        standard = patches.to(torch.float32, copy=True).sub_(self.mean).mul_(scales)
        return self.dense(scaled, standard.permute(0, 3, 1, 2))

    def refine(self, maps: Maps, boxes: Tensor, signs: Tensor) -> Prediction:
        predicted = self.refiner(maps, boxes, signs)
        classes = predicted.classes + self.region_classes(self._region(maps.patches, boxes))
        return Prediction(predicted.boxes, predicted.fit, classes.float())

    def score_queries(
        self, patches: Tensor, boxes: Tensor, objectness: Tensor, states: Tensor
    ) -> Prediction:
        """Score (B, Q, 4) `boxes` of the pretrained detector, with its objectness as the prior."""
        region, prior = self._region(patches, boxes), objectness.logit(1e-3)[..., None]
        sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3).log() + 1
        states = functional.layer_norm(states.float(), states.shape[-1:]) / 4
        inputs = torch.cat([states, region, sides, prior, torch.ones_like(prior)], dim=-1)
        output = self.query_output(functional.dropout(inputs, 0.2, self.training)).float()
        fit, classes = output.tensor_split([len(FIT_LEVELS)], dim=-1)
        return Prediction(boxes, fit + prior / 2 - 2, classes + self.region_classes(region).float())

    def _region(self, patches: Tensor, boxes: Tensor) -> Tensor:
        return _pool(patches[:, -self.region_classes.in_features :], boxes) / 4


def cell_centres(device: torch.device) -> Tensor:
    """Return the (CELLS, CELLS, 2) x and y of the dense head's cells."""
    steps = (torch.arange(CELLS, device=device) + 0.5) / CELLS
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)


def find_peaks(maps: Maps, count: int) -> tuple[Tensor, Tensor]:
    """Return the (B, count, 4) boxes and (B, count) values of the heatmap's highest peaks."""
    heat = maps.heat.detach()
    is_peak = heat == functional.max_pool2d(heat[:, None], 3, 1, 1)[:, 0]
    best, cell = heat.masked_fill(~is_peak, -20).flatten(1).topk(count)
    shapes = maps.shapes.detach().flatten(1, 2).gather(1, cell[..., None].expand(-1, -1, 4))
    sides = shapes[..., 2:].clamp(-5, 0).exp()
    centres = cell_centres(heat.device).flatten(0, 1)[cell] + shapes[..., :2] * sides
    return torch.cat([centres - sides / 2, centres + sides / 2], dim=-1), best.sigmoid()


def _positions(centres: Tensor, spans: Tensor, count: int) -> Tensor:
    """Return the (B, K, 2, count) x and y of a crop's samples."""
    steps = (torch.arange(count, device=centres.device) + 0.5) / count - 0.5
    return centres[..., None] + spans[..., None] * steps


def _crop_pixels(pixels: Tensor, centres: Tensor, spans: Tensor) -> Tensor:
    """Return (B * K, 3, CROP, CROP) crops."""
    x, y = (2 * _positions(centres, spans, CROP) - 1).unbind(2)
    grid = torch.stack(torch.broadcast_tensors(x[..., None, :], y[..., None]), dim=-1)
    crops = functional.grid_sample(pixels, grid.flatten(1, 2), align_corners=False)
    return crops.permute(0, 2, 3, 1).reshape(-1, CROP, CROP, 3).permute(0, 3, 1, 2)


def _weights(centres: Tensor, spans: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the (B, K, count, GRID) weights of the patches' columns, and those of their rows."""
    patches = torch.arange(GRID, device=centres.device) + 0.5
    distance = (GRID * _positions(centres, spans, count)[..., None] - patches).abs()
    reach = (GRID * spans.abs() / count).clamp(min=1)[..., None, None]
    weights = (1 - distance / reach).relu()
    across, down = (weights / weights.sum(dim=-1, keepdim=True).clamp(min=1)).unbind(2)
    return across, down


def _crop_patches(features: Tensor, centres: Tensor, spans: Tensor, side: int) -> Tensor:
    """Return (B * K, C, side, side) crops of (B, C, GRID, GRID) `features`."""
    across, down = _weights(centres, spans, side)
    rows = down.flatten(1, 2) @ features.permute(0, 2, 3, 1).flatten(2)
    rows = rows.view(-1, side, GRID, features.shape[1])
    return (across.flatten(0, 1)[:, None] @ rows).permute(0, 3, 1, 2)


def _pool(features: Tensor, boxes: Tensor) -> Tensor:
    """Return the (B, K, C) mean of (B, C, GRID, GRID) `features` around each box's centre."""
    low, high = boxes[..., :2], boxes[..., 2:]
    across, down = _weights((low + high) / 2, (high - low) / 2, 1)
    return (down.mT * across).flatten(2) @ features.permute(0, 2, 3, 1).flatten(1, 2)
