"""The refiner's input: a few maps of each image, and the weak detector's boxes.

The input does not depend on collected boxes, so it is computed once for all retrainings.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from iad_cli.core.arrays import Floats, Ints
from iad_cli.detectors.weak.localizer import Localizer, logits
from iad_cli.detectors.weak.settings import WeakSettings
from iad_cli.detectors.weak.voting import vote_boxes
from iad_cli.storage.tensors import Tensors

COMPONENTS = 48
LOGIT_SCALE = 5.0


@dataclass(frozen=True)
class Views:
    """The refiner's input for P pairs in I images, on a grid of G by G patches.

    Attributes:
        shared: (I, COMPONENTS + 3, G, G) holds the features' principal components, then the
            foreground, and each patch's similarity to its neighbours across and down.
        image: (P,) indexes `shared`.
        pair: (P,) indexes the dataset's pairs.
        maps: (P, 3, G, G) holds the weak detector's two maps of the class, and its logits.
        boxes: (P, K, 4) holds its proposals, in fractions. Padding has no area.
        scores: (P, K) holds their scores.
        presence: (P,) is its probability that the image has the class.
    """

    shared: Floats
    image: Ints
    pair: Ints
    maps: Floats
    boxes: Floats
    scores: Floats
    presence: Floats

    @classmethod
    def join(cls, parts: Sequence["Views"]) -> "Views":
        columns = {
            name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])
        }
        first_images = np.cumsum([0, *(len(part.shared) for part in parts[:-1])])
        columns["image"] += first_images.repeat([len(part.image) for part in parts])
        return cls(**columns)

    def channels(self, rows: Ints) -> Tensor:
        """Return (N, COMPONENTS + 6, G, G) for N pairs."""
        maps = torch.from_numpy(self.shared[self.image[rows]]), torch.from_numpy(self.maps[rows])
        return torch.cat(maps, dim=1).float()


@dataclass(frozen=True)
class ViewEncoder:
    """Encoder from patch features to views, with (D, COMPONENTS) principal `components`."""

    localizer: Localizer
    components: Tensor

    @classmethod
    def fit(cls, localizer: Localizer, features: Sequence[Floats]) -> "ViewEncoder":
        patches = torch.cat([localizer.standardise(torch.from_numpy(grid)) for grid in features])
        variance, directions = torch.linalg.eigh(torch.cov(patches.T).cpu())
        variance, directions = variance[-COMPONENTS:], directions[:, -COMPONENTS:]
        return cls(localizer, (directions / variance.mean().sqrt()).to(patches.device))

    @torch.inference_mode()
    def view(
        self,
        features: Floats,
        pairs: Ints,
        labels: Ints,
        settings: WeakSettings,
        min_presence: float = 0,
    ) -> Views:
        """Encode one image's `pairs`, except those whose class is below `min_presence`."""
        localizer, grid = self.localizer, features.shape[:2]
        patches = localizer.standardise(torch.from_numpy(features))
        evidence = logits(patches, localizer.classes[labels]).T
        presence = evidence.topk(settings.pooled_patches, dim=1).values.mean(dim=1).sigmoid()
        kept = (presence >= min_presence).cpu().numpy()
        maps = localizer.maps(patches, labels[kept], settings.temperature).unflatten(2, grid)
        boxes, scores = vote_boxes(maps.cpu(), settings.threshold, settings.proposals)

        flat = [patches @ self.components, logits(patches, localizer.foreground) / LOGIT_SCALE]
        shared = [
            torch.cat(flat, dim=1).T.unflatten(1, grid),
            _likeness(patches.unflatten(0, grid)),
        ]
        of_class = [maps, evidence[kept].unflatten(1, grid)[:, None] / LOGIT_SCALE]
        return Views(
            torch.cat(shared)[None].half().cpu().numpy(),
            np.zeros(kept.sum(), dtype=int),
            pairs[kept],
            torch.cat(of_class, dim=1).half().cpu().numpy(),
            boxes.astype(np.float32),
            scores.astype(np.float32),
            presence[kept].cpu().numpy(),
        )

    def to_tensors(self) -> Tensors:
        return {**self.localizer.to_tensors(), "components": self.components.cpu().numpy()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, device: torch.device) -> "ViewEncoder":
        components = torch.from_numpy(tensors["components"]).to(device)
        return cls(Localizer.from_tensors(tensors, device), components)


def _likeness(patches: Tensor) -> Tensor:
    """Map (G, G, D) patches to (2, G, G), from 0 inside an object to about 2 at its edge."""
    unit = normalize(patches, dim=2)
    across = pad(1 - (unit[:, 1:] * unit[:, :-1]).sum(dim=2), (1, 1))
    down = pad(1 - (unit[1:] * unit[:-1]).sum(dim=2), (0, 0, 1, 1))
    return 2 * torch.stack([across[:, 1:] + across[:, :-1], down[1:] + down[:-1]])
