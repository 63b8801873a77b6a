"""A pretrained model of the DETR family, made quick on a processor."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from transformers import AutoModelForObjectDetection

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError, some_of
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.pretrained import load_pretrained
from iad_cli.detectors.strong.detector import StrongSettings


class Detr:
    def __init__(
        self, settings: StrongSettings, classes: Sequence[str], asked: Ints, device: str
    ) -> None:
        """Load the model, which must know those of the dataset's `classes` that are `asked`."""
        self.settings = settings
        self.device = pick_device(device)
        model, self.processor = load_pretrained(AutoModelForObjectDetection, settings.model)

        known = [model.config.id2label[index] for index in range(model.config.num_labels)]
        self.matches = match_classes(classes, known, settings.classes)
        if lacking := [classes[label] for label in np.unique(asked) if not self.matches[label]]:
            raise IadError(
                f"{settings.model} has no class for: {some_of(lacking, 100)}. Map each with"
                f" detector.classes.NAME=ITS_NAME, or use detector=weak."
                f" It has: {some_of(dict.fromkeys(known), 100)}."
            )

        _fold_batch_norms(model)
        if pick_dtype(self.device, settings.precision) == torch.bfloat16:
            _run_body_in_bfloat16(model, self.device)
        self.model = model.to(self.device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def propose(self, image: Image.Image, labels: Ints) -> tuple[Floats, Floats]:
        """Return the K likeliest queries for each of L classes, however unlikely they are.

        The (L, K, 4) boxes are in fractions of the image's size; the scores are (L, K).
        """
        pixels = self.processor(image, size=self._size(), return_tensors="pt").pixel_values
        output = self.model(pixels.to(self.device, memory_format=torch.channels_last))
        logits = output.logits[0].float()
        has_background = logits.shape[1] > self.model.config.num_labels
        probability = logits.softmax(dim=1) if has_background else logits.sigmoid()
        scores = torch.stack([probability[:, self.matches[label]].amax(dim=1) for label in labels])
        scores, queries = scores.topk(min(self.settings.proposals, scores.shape[1]), dim=1)
        boxes = output.pred_boxes[0, queries].float().cpu().numpy()
        return xyxy_from_cxcywh(boxes), scores.cpu().numpy()

    def _size(self) -> dict[str, int]:
        native = dict(self.processor.size)
        if not native.get("shortest_edge"):
            return native
        scale = self.settings.short_side / native["shortest_edge"]
        return {edge: round(pixels * scale) for edge, pixels in native.items() if pixels}


def _fold_batch_norms(model: nn.Module) -> None:
    """Fold each frozen batch norm into the convolution that is declared just before it.

    DETR's norms otherwise take two more passes over every activation, in float32.
    """
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                state = norm.state_dict()
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight,
                    conv.bias,
                    state["running_mean"],
                    state["running_var"],
                    1e-5,
                    state["weight"],
                    state["bias"],
                )
                setattr(parent, name, nn.Identity())


def _run_body_in_bfloat16(model: nn.Module, device: torch.device) -> None:
    """Leave the heads in float32: bfloat16 would round boxes to a few pixels, and tie scores."""
    body = model.get_submodule(str(model.base_model_prefix))
    body.forward = torch.autocast(device.type, torch.bfloat16)(body.forward)
    for head in set(model.modules()) - set(body.modules()):
        if isinstance(head, nn.Linear):
            head.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
