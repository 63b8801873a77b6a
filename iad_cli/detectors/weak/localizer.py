"""The trained weak detector: from patch features to maps of where a class is."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from iad_cli.core.arrays import Floats, Ints
from iad_cli.detectors.settings import WeakSettings
from iad_cli.detectors.weak.voting import vote_boxes
from iad_cli.storage.tensors import Tensors


@dataclass(frozen=True)
class Localizer:
    """Two linear classifiers of standardised patch features. A row's last weight is its bias."""

    mean: Tensor
    scale: Tensor
    classes: Tensor
    """(C, D + 1) is this patch evidence of the class?"""
    foreground: Tensor
    """(1, D + 1) is this patch part of any object?"""

    def standardise(self, features: Tensor) -> Tensor:
        """(..., G, G, D) -> (..., G * G, D)."""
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
        return {name: tensor.cpu().numpy() for name, tensor in vars(self).items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, device: torch.device) -> "Localizer":
        return cls(**{name: torch.from_numpy(array).to(device) for name, array in tensors.items()})


def logits(patches: Tensor, weights: Tensor) -> Tensor:
    """(..., D) and (C, D + 1) -> (..., C)."""
    return patches @ weights[:, :-1].T + weights[:, -1]


def _stretch(maps: Tensor) -> Tensor:
    low, high = maps.aminmax(dim=1, keepdim=True)
    return (maps - low) / (high - low).clamp(min=1e-9)
