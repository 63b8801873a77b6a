"""The refiner: a network, shared by all classes, that adjusts a box's edges and scores it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, normalize

from iad_cli.detectors.light.views import COMPONENTS

SIDE = 14
"""A box and its surroundings are resampled to this many cells each way."""
MARGIN = 0.3
"""The crop extends by this share of the box's size, plus one patch, on each side."""
MIXED = 16
MIN_SIZE = 0.01


class Refiner(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(COMPONENTS, MIXED, 1)
        self.stem = nn.Conv2d(MIXED + 10, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
            for dilation in (2, 4, 1)
        )
        self.context = nn.Linear(width, width)
        self.edges = nn.Conv2d(width, 8, 1)
        self.judge = nn.Sequential(nn.Linear(2 * width + 7, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, channels: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Return better (N, K, 4) `boxes` and their (N, K) logits, given (N, C, G, G) views."""
        flat = boxes.flatten(0, 1)
        centre, size = (flat[:, :2] + flat[:, 2:]) / 2, flat[:, 2:] - flat[:, :2]
        reach = size * (0.5 + MARGIN) + 1 / channels.shape[-1]
        steps = (torch.arange(SIDE, device=boxes.device) + 0.5) / SIDE * 2 - 1
        cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))  # (2, S, S), -1 to 1

        hidden = self.stem(self._crop(channels, centre, reach, cells)).relu()
        for number, block in enumerate(self.blocks):
            if number == 1:
                hidden = hidden + self.context(hidden.mean(dim=(2, 3)))[..., None, None]
            hidden = hidden + block(hidden).relu()

        # Each edge is an average of the cells' positions and offsets, weighted by attention.
        attention, offsets = self.edges(hidden).float().flatten(2).chunk(2, dim=1)
        attention = attention.softmax(dim=2)
        edges = (attention * (cells.flatten(1).repeat(2, 1) + offsets / 4)).sum(dim=2)
        moved = (centre.repeat(1, 2) + edges * reach.repeat(1, 2)).unflatten(1, (2, 2))
        low = moved.amin(dim=1).clamp(0, 1 - MIN_SIZE)
        refined = torch.cat([low, moved.amax(dim=1).maximum(low + MIN_SIZE).clamp(max=1)], dim=1)

        new = refined.detach()
        evidence = [
            hidden.mean(dim=(2, 3)),
            hidden.amax(dim=(2, 3)),
            (new - flat).abs() / reach.repeat(1, 2) * 4,
            (new[:, 2:] - new[:, :2]).log(),
            attention.detach().amax(dim=2).mean(dim=1, keepdim=True),
        ]
        logit = self.judge(torch.cat(evidence, dim=1)).float()
        return refined.view_as(boxes), logit.view(boxes.shape[:2])

    def _crop(self, channels: Tensor, centre: Tensor, reach: Tensor, cells: Tensor) -> Tensor:
        """Return (N * K, MIXED + 10, S, S) inputs."""
        points = centre[:, None, None] + reach[:, None, None] * cells.permute(1, 2, 0)
        in_image = torch.ones_like(channels[:, :1])
        grid = (2 * points - 1).reshape(len(channels), -1, SIDE, 2)
        crops = grid_sample(torch.cat([channels, in_image], dim=1), grid, align_corners=False)
        crops = crops.unflatten(2, (-1, SIDE)).transpose(1, 2).flatten(0, 1)
        components, maps = crops[:, :COMPONENTS], crops[:, COMPONENTS:]

        # Similarity to the class's patches near the centre separates neighbouring objects.
        weight = (-8 * cells.square().sum(dim=0)).exp() * maps[:, 3:4].square()
        middle = normalize((components * weight).sum(dim=(2, 3), keepdim=True), dim=1)
        likeness = (normalize(components, dim=1) * middle).sum(dim=1, keepdim=True)
        position = cells.expand(len(crops), -1, -1, -1)
        inputs = torch.cat([self.mix(components), 2 * maps, 2 * likeness, position], dim=1)
        return inputs.contiguous(memory_format=torch.channels_last)
