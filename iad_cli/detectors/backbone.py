"""A frozen DINOv2 backbone, whose patch features the detectors learn from."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AttentionInterface, AutoModel

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import require
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.pretrained import load_pretrained


class Backbone(nn.Module):
    """Gives `grid` by `grid` patches the features of some layers, side by side.

    Each of the `depths` is a layer's place in the model, as a share of all layers.
    """

    def __init__(
        self, name: str, grid: int, precision: str, device: str, depths: Sequence[float] = (1,)
    ) -> None:
        super().__init__()
        self.grid = grid
        self.device = pick_device(device)
        self.dtype = pick_dtype(self.device, precision)
        model, processor = load_pretrained(AutoModel, name)
        is_dino = model.config.model_type.startswith("dinov2")
        require(is_dino, "detector.model", name, "a DINOv2 model, for this detector")
        self.model = model.to(self.device, self.dtype)
        self.side = grid * model.config.patch_size
        self._layers = [ceil(depth * model.config.num_hidden_layers) for depth in depths]
        self._colours = torch.tensor([processor.image_mean, processor.image_std]).to(self.device)

    def attend_by_head(self) -> None:
        """Compute attention one head at a time where that is twice as fast: bfloat16 on a CPU."""
        if self.device.type == "cpu" and self.dtype == torch.bfloat16:
            AttentionInterface.register("by_head", _attend_by_head)
            self.model.set_attn_implementation("by_head")

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the (grid, grid, D) features of (side, side, 3) bytes."""
        scaled = (pixels.float() / 255 - self._colours[0]) / self._colours[1]
        states = [self.model.embeddings(scaled.permute(2, 0, 1)[None].to(self.dtype))]
        for layer in self.model.encoder.layer:
            states.append(layer(states[-1]))
        chosen = [self.model.layernorm(states[k][0, -(self.grid**2) :]) for k in self._layers]
        return torch.cat(chosen, dim=-1).reshape(self.grid, self.grid, -1)

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Floats:
        """Return the half-precision features of an RGB image, stretched to a square."""
        square = np.array(image.resize((self.side, self.side), Image.Resampling.BICUBIC))
        return self.forward(torch.from_numpy(square).to(self.device)).half().cpu().numpy()


def _attend_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attend within one image, whose inputs are (1, heads, tokens, D)."""
    centred = key[0] - key[0].mean(dim=1, keepdim=True)  # smaller logits lose less to rounding
    heads = zip(query[0] * scaling, centred, value[0], strict=True)
    return torch.stack([(q @ k.T).softmax(dim=1) @ v for q, k, v in heads], dim=1)[None], None
