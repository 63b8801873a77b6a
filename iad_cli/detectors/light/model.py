"""Training the refiner on collected boxes, and proposing boxes with it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import generalized_box_iou_loss

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import area, iou, xyxy_from_cxcywh
from iad_cli.core.matching import Matcher
from iad_cli.core.progress import track
from iad_cli.core.suppression import suppress_boxes
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.light.refiner import Refiner
from iad_cli.detectors.light.settings import LightSettings
from iad_cli.detectors.light.views import Views
from iad_cli.storage.tensors import Tensors

PAIRS_PER_STEP = 16
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.05
JITTER = 0.2
"""The standard deviation of the random shift and scaling of a training box."""
REGRESSION_IOU = 0.3
SCORE_RAMP = 0.35, 0.9
"""A box's target score rises from 0 to 1 between these IoUs."""
DUPLICATE_IOU = 0.6


class LightModel:
    def __init__(
        self, settings: LightSettings, device: str, tensors: Tensors | None = None
    ) -> None:
        self.settings, self.device = settings, pick_device(device)
        self.half = pick_dtype(self.device, settings.precision) == torch.bfloat16
        self.refiner = Refiner(settings.width)
        if tensors is not None:
            self.refiner.load_state_dict({k: torch.from_numpy(v) for k, v in tensors.items()})
        self.refiner.to(self.device).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def propose(self, views: Views, rows: Ints) -> tuple[Floats, Floats]:
        """Return (N, K, 4) boxes in fractions and (N, K) scores, padded with empty boxes."""
        channels = views.channels(rows).to(self.device)
        boxes = self._tensor(starting_boxes(views.boxes[rows], self.settings.starts))
        for number in range(self.settings.passes):
            boxes, logit = self._refine(channels, boxes, mirror=number % 2 == 1)
        return _merge_duplicates(boxes.cpu().numpy(), logit.sigmoid().cpu().numpy())

    def fit(
        self, views: Views, row: Ints, boxes: Floats, complete: bool, generator: np.random.Generator
    ) -> None:
        """Learn from (N, 4) `boxes` in fractions, each of the pair in its `row` of `views`."""
        match = Matcher(boxes, row, len(views.pair))
        settings = self.settings
        steps = min(settings.refiner_steps, round(settings.epochs * len(row) / PAIRS_PER_STEP) + 20)
        optimizer = torch.optim.AdamW(self.refiner.parameters(), weight_decay=WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, LEARNING_RATE, total_steps=steps + 1, pct_start=0.1
        )
        for _ in track(range(steps), "Training the refiner"):
            chosen = generator.integers(len(row), size=PAIRS_PER_STEP)
            starts = self._training_starts(views.boxes[row[chosen]], boxes[chosen], generator)
            channels, mirror = views.channels(row[chosen]).to(self.device), generator.random() < 0.5
            with torch.no_grad():  # refine half the boxes first, to train the second pass too
                starts[:, 2:] = self._refine(channels, starts[:, 2:], not mirror)[0]
            refined, logit = (
                output.flatten(0, 1) for output in self._refine(channels, starts, mirror)
            )

            group = row[chosen].repeat(starts.shape[1])
            near, target = match(starts.flatten(0, 1).cpu().numpy(), group)
            box_loss = generalized_box_iou_loss(refined, self._tensor(boxes[target]))
            found = refined.detach().cpu().numpy()
            overlap, target = match(found, group)
            score = self._tensor(np.interp(overlap, SCORE_RAMP, (0, 1)))
            score_loss = binary_cross_entropy_with_logits(logit, score, reduction="none")
            loss = 2 * self._mean(box_loss, near >= REGRESSION_IOU)
            loss += self._mean(score_loss, is_on_object(found, boxes[target]) | complete)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.refiner.parameters(), 1)
            optimizer.step()
            schedule.step()

    def to_tensors(self) -> Tensors:
        return {name: tensor.cpu().numpy() for name, tensor in self.refiner.state_dict().items()}

    def _training_starts(
        self, weak: Floats, boxes: Floats, generator: np.random.Generator
    ) -> Tensor:
        """Return (N, 4, 4) boxes: one jittered annotation, and three of the `starting_boxes`."""
        starts = starting_boxes(weak, self.settings.starts)
        chosen = generator.integers(starts.shape[1], size=(len(starts), 3, 1))
        centre, size = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        shift, scale = generator.normal(0, JITTER, (2, *size.shape))
        jittered = xyxy_from_cxcywh(
            np.hstack([centre + shift * size * 0.7, size * np.exp(scale * 1.4)])
        )
        usual = np.take_along_axis(starts, chosen, axis=1)
        return self._tensor(np.hstack([jittered[:, None].clip(0, 1), usual]))

    def _refine(self, channels: Tensor, boxes: Tensor, mirror: bool) -> tuple[Tensor, Tensor]:
        if mirror:
            refined, logit = self._refine(channels.flip(3), _flip(boxes), mirror=False)
            return _flip(refined), logit
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.half):
            return self.refiner(channels, boxes)

    def _mean(self, losses: Tensor, counted: Bools) -> Tensor:
        return losses @ self._tensor(counted / max(counted.sum(), 1))

    def _tensor(self, array: Floats) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)


def is_on_object(found: Floats, collected: Floats) -> Bools:
    """Tell which boxes are on the collected object. Others may be on an object with no box."""
    overlap = iou(found, collected)
    shared = overlap * (area(found) + area(collected)) / (1 + overlap)
    return (overlap >= REGRESSION_IOU) | (shared >= 0.8 * area(found))


def starting_boxes(weak: Floats, count: int) -> Floats:
    """Return (N, count, 4): the best of (N, K, 4) `weak` boxes, and the first one's two halves.

    The weak detector tends to merge objects that stand side by side.
    """
    weak = weak[:, : count - 2]
    weak = np.where(area(weak)[..., None] > 0, weak, weak[:, :1])
    left, right = weak[:, 0].copy(), weak[:, 0].copy()
    left[:, 2] = right[:, 0] = (weak[:, 0, 0] + weak[:, 0, 2]) / 2
    return np.hstack([weak, left[:, None], right[:, None]])


def _flip(boxes: Tensor) -> Tensor:
    x0, y0, x1, y1 = boxes.unbind(-1)
    return torch.stack([1 - x1, y0, 1 - x0, y1], dim=-1)


def _merge_duplicates(boxes: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Replace each box by the mean of those on the same object, and drop all but the best."""
    order = np.argsort(-scores, axis=1, kind="stable")
    boxes = np.take_along_axis(boxes, order[..., None], axis=1)
    scores = np.take_along_axis(scores, order, axis=1)
    overlap = iou(boxes[:, :, None], boxes[:, None])
    weight = overlap**4 * (overlap > DUPLICATE_IOU) * scores[:, None] + 1e-9
    merged = weight @ boxes / weight.sum(axis=2, keepdims=True)
    kept, offsets = np.zeros(scores.shape, bool), np.arange(0, scores.size + 1, scores.shape[1])
    kept.flat[suppress_boxes(offsets, boxes.reshape(-1, 4), DUPLICATE_IOU)] = True
    return merged * kept[..., None], scores * kept
