"""A frozen DINOv2 backbone, whose patch features the detectors learn from."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import AttentionInterface, AutoModel

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import require
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.pretrained import load_pretrained


class Backbone:
    def __init__(self, name: str, grid: int, precision: str, device: str) -> None:
        self.grid = grid
        self.device = pick_device(device)
        self.dtype = pick_dtype(self.device, precision)
        model, self.processor = load_pretrained(AutoModel, name)
        is_dino = model.config.model_type.startswith("dinov2")
        require(is_dino, "detector.model", name, "a DINOv2 model, for this detector")
        self.model = model.to(self.device, self.dtype)

    def attend_by_head(self) -> None:
        """Compute attention one head at a time where that is twice as fast: bfloat16 on a CPU."""
        if self.device.type == "cpu" and self.dtype == torch.bfloat16:
            AttentionInterface.register("by_head", _attend_by_head)
            self.model.set_attn_implementation("by_head")

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Floats:
        """Return (grid, grid, D) half-precision features of the image, stretched to a square."""
        side = self.grid * self.model.config.patch_size
        square = image.resize((side, side), Image.Resampling.BICUBIC)
        inputs = self.processor(square, do_resize=False, do_center_crop=False, return_tensors="pt")
        tokens = self.model(inputs.pixel_values.to(self.device, self.dtype)).last_hidden_state
        patches = tokens[0, -(self.grid**2) :]
        return patches.reshape(self.grid, self.grid, -1).half().cpu().numpy()


def _attend_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attend within one image, whose inputs are (1, heads, tokens, D)."""
    centred = key[0] - key[0].mean(dim=1, keepdim=True)  # smaller logits lose less to rounding
    heads = zip(query[0] * scaling, centred, value[0], strict=True)
    return torch.stack([(q @ k.T).softmax(dim=1) @ v for q, k, v in heads], dim=1)[None], None
