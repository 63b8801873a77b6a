"""Multiple-instance learning: each image is a bag of patches, labelled with its classes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.progress import track
from iad_cli.detectors.weak.localizer import Localizer, logits
from iad_cli.detectors.weak.settings import WeakSettings

BAGS_PER_STEP = 16
LEARNING_RATE = 0.003
RARE_LOGIT = -3.0
"""The initial bias of a class. Most classes are absent from most images."""

FOREGROUND_IMAGES = 1000
FOREGROUND_PATCHES = 200
FOREGROUND_STEPS = 400
FOREGROUND_LEVEL, BACKGROUND_LEVEL = 0.6, 0.5


def train_localizer(
    features: Sequence[Floats],
    present: Bools,
    settings: WeakSettings,
    generator: np.random.Generator,
    device: torch.device,
) -> Localizer:
    """Learn from each image's (G, G, D) `features`, and the (I, C) classes `present` in them."""
    some = generator.permutation(len(features))[:100]
    sample = torch.from_numpy(np.stack([features[image] for image in some])).flatten(0, 2).float()
    scale, mean = torch.std_mean(sample.to(device), dim=0)
    width = len(mean) + 1
    classes = torch.zeros(present.shape[1], width, device=device)
    classes[:, -1] = RARE_LOGIT
    localizer = Localizer(
        mean, scale.clamp(min=1e-6), classes, torch.zeros(1, width, device=device)
    )

    def bag_loss(weights: Tensor) -> Tensor:
        """Return the loss. A bag's logit for a class is the mean of its highest patch logits."""
        bags = generator.integers(len(features), size=BAGS_PER_STEP)
        patches = localizer.standardise(torch.from_numpy(np.stack([features[i] for i in bags])))
        highest = logits(patches, weights).mT.topk(settings.pooled_patches, sorted=False).values
        labels = torch.from_numpy(present[bags]).to(highest)
        return binary_cross_entropy_with_logits(highest.mean(dim=2), labels)

    _minimise(bag_loss, localizer.classes, settings.steps, "Learning the classes")
    _learn_foreground(localizer, features, present, settings.temperature, generator)
    return localizer


def _learn_foreground(
    localizer: Localizer,
    features: Sequence[Floats],
    present: Bools,
    temperature: float,
    generator: np.random.Generator,
) -> None:
    """Train `localizer.foreground` to separate high and low values of the class maps."""
    inputs, targets = [], []
    for image in generator.permutation(np.flatnonzero(present.any(axis=1)))[:FOREGROUND_IMAGES]:
        patches = localizer.standardise(torch.from_numpy(features[image]))
        level = localizer.activation(patches, present[image].nonzero()[0], temperature).amax(dim=0)
        clear = ((level > FOREGROUND_LEVEL) | (level < BACKGROUND_LEVEL)).cpu().numpy()
        chosen = generator.permutation(np.flatnonzero(clear))[:FOREGROUND_PATCHES]
        inputs.append(patches[chosen])
        targets.append(level[chosen] > FOREGROUND_LEVEL)
    patches, is_object = torch.cat(inputs), torch.cat(targets).float()

    def patch_loss(weights: Tensor) -> Tensor:
        rows = generator.integers(len(patches), size=2048)
        return binary_cross_entropy_with_logits(
            logits(patches[rows], weights)[:, 0], is_object[rows]
        )

    _minimise(patch_loss, localizer.foreground, FOREGROUND_STEPS, "Learning the foreground")


def _minimise(loss: Callable[[Tensor], Tensor], weights: Tensor, steps: int, what: str) -> None:
    optimizer = torch.optim.AdamW([weights.requires_grad_()], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in track(range(steps), what):
        optimizer.zero_grad()
        loss(weights).backward()
        optimizer.step()
        schedule.step()
    weights.requires_grad_(False)
