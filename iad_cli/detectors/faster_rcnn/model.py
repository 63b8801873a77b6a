"""torchvision's Faster R-CNN, on a feature pyramid over an ImageNet ResNet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.transforms.functional import to_tensor

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, require
from iad_cli.core.progress import track
from iad_cli.detectors.faster_rcnn.settings import FasterRcnnSettings
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.storage.tensors import Tensors

STAGES = ("layer1", "layer2", "layer3", "layer4")
TRAINED_STAGES = STAGES[1:]
TRAINING_REGIONS = 128
"""The number of regions per image that the box head is trained on in one step."""
BACKGROUND_IOU = 0.1
"""If only some objects have a box, a background region must overlap one of them this much."""
IGNORED = -2
"""torchvision's code for a region that is neither an object nor background."""


@dataclass(frozen=True)
class Example:
    """A training image, with (N, 4) `boxes` in fractions of its size."""

    read: Callable[[], Image.Image]
    boxes: Floats
    labels: Ints


class FasterRcnn:
    def __init__(
        self,
        settings: FasterRcnnSettings,
        classes: int,
        device: str,
        tensors: Tensors | None = None,
    ) -> None:
        """Load the trained `tensors`, or else start from the ImageNet model."""
        self.settings, self.device = settings, pick_device(device)
        self.half = pick_dtype(self.device, settings.precision) == torch.bfloat16
        self.model = FasterRCNN(
            _backbone(settings.model, pretrained=tensors is None),
            classes + 1,
            min_size=settings.short_side,
            max_size=settings.short_side * 5 // 3,
            rpn_post_nms_top_n_test=300,
            box_batch_size_per_image=TRAINING_REGIONS,
            box_score_thresh=0,
            box_detections_per_img=300 * classes,
        )
        if tensors is not None:
            self.model.load_state_dict({k: torch.from_numpy(v) for k, v in tensors.items()})
        if self.half:
            _run_in_bfloat16(self.model.backbone, self.device)
        self.model.to(self.device).eval()

    @torch.inference_mode()
    def propose(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return (L, K, 4) boxes in fractions and (L, K) scores, padded with empty boxes."""
        (found,) = self.model([to_tensor(image).to(self.device)])
        found = {name: column.cpu().numpy() for name, column in found.items()}
        scores = np.zeros((len(labels), self.settings.proposals))
        boxes = np.zeros((*scores.shape, 4))
        for row, label in enumerate(labels):
            best = np.flatnonzero(found["labels"] == label + 1)[: self.settings.proposals]
            boxes[row, : len(best)] = found["boxes"][best] / np.tile(image.size, 2)
            scores[row, : len(best)] = found["scores"][best]
        return boxes, scores

    def fit(
        self, examples: Sequence[Example], complete: bool, generator: np.random.Generator
    ) -> None:
        """Train. Unless the boxes are `complete`, unboxed objects must not become background."""
        if not complete:
            for head in (self.model.rpn, self.model.roi_heads):
                head.proposal_matcher = ignoring_far_regions(head.proposal_matcher)
        size = min(self.settings.batch_size, len(examples))
        steps = max(self.settings.min_steps, ceil(self.settings.epochs * len(examples) / size))
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.settings.learning_rate, total_steps=steps + 1, pct_start=0.1
        )
        self.model.train()
        for _ in track(range(steps), "Training Faster R-CNN"):
            chosen = generator.choice(len(examples), size, replace=False)
            batch = [self._load(examples[i], generator.random() < 0.5) for i in chosen]
            losses = self.model(*map(list, zip(*batch, strict=True)))
            optimizer.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            torch.nn.utils.clip_grad_norm_(weights, 10)
            optimizer.step()
            schedule.step()
        self.model.eval()

    def to_tensors(self) -> Tensors:
        return {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}

    def _load(self, example: Example, flip: bool) -> tuple[Tensor, dict[str, Tensor]]:
        image, boxes = example.read(), example.boxes
        if flip:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            boxes = abs(boxes[:, [2, 1, 0, 3]] - [1, 0, 1, 0])
        target = {
            "boxes": torch.tensor(boxes * np.tile(image.size, 2), dtype=torch.float32),
            "labels": torch.tensor(example.labels + 1),
        }
        return to_tensor(image).to(self.device), {k: v.to(self.device) for k, v in target.items()}


def ignoring_far_regions(matcher: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Wrap torchvision's matcher of a (boxes, regions) matrix of IoUs."""

    def match(overlap: Tensor) -> Tensor:
        matches = matcher(overlap)
        return matches.masked_fill((matches < 0) & (overlap.amax(dim=0) < BACKGROUND_IOU), IGNORED)

    return match


def _backbone(name: str, pretrained: bool) -> BackboneWithFPN:
    try:
        body: Any = timm.create_model(name.removeprefix("timm/"), pretrained=pretrained)
    except (OSError, RuntimeError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise IadError(f"detector.model={name} cannot be loaded: {reason}") from error
    require(isinstance(body, timm.models.ResNet), "detector.model", name, "one of timm's ResNets")
    timm.layers.freeze_batch_norm_2d(body)
    for layer, weight in body.named_parameters():
        weight.requires_grad_(layer.startswith(TRAINED_STAGES))
    widths = [level["num_chs"] for level in body.feature_info[-len(STAGES) :]]
    return BackboneWithFPN(body, {stage: str(n) for n, stage in enumerate(STAGES)}, widths, 256)


def _run_in_bfloat16(backbone: torch.nn.Module, device: torch.device) -> None:
    """Leave the heads in float32: bfloat16 would round boxes to a few pixels."""
    backbone.forward = torch.autocast(device.type, torch.bfloat16)(backbone.forward)
    backbone.register_forward_hook(lambda _, __, maps: {k: v.float() for k, v in maps.items()})
