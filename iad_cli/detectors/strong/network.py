"""A pretrained model of the DETR family, optimised for the CPU."""

from itertools import pairwise

import torch
from PIL import Image
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from transformers import AutoModelForObjectDetection

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.pretrained import load_pretrained


class DetrNetwork:
    """A model that runs on one image at a time, scaled to `short_side` pixels."""

    def __init__(self, name: str, short_side: int, precision: str, device: str, key: str) -> None:
        self.short_side, self.device = short_side, pick_device(device)
        model, self.processor = load_pretrained(AutoModelForObjectDetection, name, key)
        self.classes = [model.config.id2label[index] for index in range(model.config.num_labels)]
        _fold_batch_norms(model)
        if pick_dtype(self.device, precision) == torch.bfloat16:
            _run_body_in_bfloat16(model, self.device)
        self.model = model.to(self.device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> tuple[Floats, Floats, Floats]:
        """Return (Q, 4) boxes in fractions, (Q, C) class probabilities and (Q, D) query states."""
        inputs = self.processor(image, size=self._size(), return_tensors="pt").to(self.device)
        pixels = inputs.pop("pixel_values").to(memory_format=torch.channels_last)
        output = self.model(pixels, **inputs)  # a processor that pads also gives a pixel_mask
        logits, count = output.logits[0].float(), len(self.classes)
        probability = logits.softmax(dim=1) if logits.shape[1] > count else logits.sigmoid()
        boxes = xyxy_from_cxcywh(output.pred_boxes[0].float().cpu().numpy())
        states = output.last_hidden_state[0].float()
        return boxes, probability[:, :count].cpu().numpy(), states.cpu().numpy()

    def _size(self) -> dict[str, int]:
        native = dict(self.processor.size)
        if not native.get("shortest_edge"):
            return native
        scale = self.short_side / native["shortest_edge"]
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
