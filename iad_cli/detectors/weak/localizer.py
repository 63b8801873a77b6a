"""The weak detector's model, which turns patch features into a map for each class."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from iad_cli.core.arrays import Floats, Ints
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.detectors.weak.voting import vote_boxes
from iad_cli.storage.tensors import Tensors

STORED = ("mean", "scale", "classes", "foreground")
"""The names of the tensors in a checkpoint."""


@dataclass(frozen=True)
class Localizer:
    """Two linear classifiers of standardised patch features. Each has its bias last.

    The (C, D + 1) `classes` say whether a patch is evidence of each class, and the (1, D + 1)
    `foreground` whether it is part of any object.
    """

    mean: Tensor
    scale: Tensor
    classes: Tensor
    foreground: Tensor

    def standardise(self, features: Tensor) -> Tensor:
        """Map (..., G, G, D) features to (..., G * G, D) patches."""
        return (features.flatten(-3, -2).to(self.mean) - self.mean) / self.scale

    def activation(self, patches: Tensor, labels: Ints, temperature: float) -> Tensor:
        """Return (L, G * G) maps from 0 to 1, each patch averaged with those that look like it."""
        directions = normalize(patches, dim=1)
        affinity = (directions @ directions.T / temperature).softmax(dim=1)
        return _stretch((affinity @ logits(patches, self.classes[labels])).T)

    def maps(self, patches: Tensor, labels: Ints, temperature: float) -> Tensor:
        """Return (L, 2, G * G): each class's activation, and the same on the foreground alone."""
        plain = self.activation(patches, labels, temperature)
        # Sky and rails are evidence of aeroplanes and trains, but background in other images.
        objects = _stretch(plain * logits(patches, self.foreground).T.sigmoid().sqrt())
        return torch.stack([plain, objects], dim=1)

    @torch.inference_mode()
    def propose(
        self, features: Floats, labels: Ints, settings: WeakSettings
    ) -> tuple[Floats, Floats]:
        """Return (L, K, 4) boxes in fractions of the image, and (L, K) scores, for L classes."""
        patches = self.standardise(torch.from_numpy(features))
        maps = self.maps(patches, labels, settings.temperature).unflatten(2, features.shape[:2])
        return vote_boxes(maps.cpu(), settings.threshold, settings.proposals)

    def to_tensors(self) -> Tensors:
        parts = self.mean, self.scale, self.classes, self.foreground
        return {name: part.cpu().numpy() for name, part in zip(STORED, parts, strict=True)}

    @classmethod
    def from_tensors(cls, tensors: Tensors, device: torch.device) -> "Localizer":
        return cls(*(torch.from_numpy(tensors[name]).to(device) for name in STORED))


def logits(patches: Tensor, weights: Tensor) -> Tensor:
    """Return the (..., C) logits of (..., D) patches under (C, D + 1) weights."""
    return patches @ weights[:, :-1].T + weights[:, -1]


def _stretch(maps: Tensor) -> Tensor:
    low, high = maps.aminmax(dim=1, keepdim=True)
    return (maps - low) / (high - low).clamp(min=1e-9)
