"""The backbone gives frozen self-supervised patch features, which the weak detector learns from."""

import torch
from PIL import Image
from transformers import AutoModel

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
        require(is_dino, "detector.model", name, "a DINOv2 model, for the weak detector")
        self.model = model.to(self.device, self.dtype)

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Floats:
        """Return (grid, grid, D) half-precision features of the image, stretched to a square."""
        side = self.grid * self.model.config.patch_size
        square = image.resize((side, side), Image.Resampling.BICUBIC)
        inputs = self.processor(square, do_resize=False, do_center_crop=False, return_tensors="pt")
        tokens = self.model(inputs.pixel_values.to(self.device, self.dtype)).last_hidden_state
        patches = tokens[0, -(self.grid**2) :]
        return patches.reshape(self.grid, self.grid, -1).half().cpu().numpy()
