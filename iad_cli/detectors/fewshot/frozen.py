"""The frozen pretrained models of the few-shot detector, each loaded on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats
from iad_cli.detectors.chunks import model_key
from iad_cli.storage.cache import Cache

if TYPE_CHECKING:
    from iad_cli.detectors.backbone import Backbone
    from iad_cli.detectors.strong.network import DetrNetwork

GRID, SIDE = 32, 448
"""The number of patches, and of pixels, along each side of a view."""
QUANTISED = "backbone.onnx"


@dataclass(frozen=True)
class FrozenModels:
    """A backbone and, optionally, a pretrained detector.

    Attributes:
        depths: The backbone's layers that give features. The middle one tells where edges are.
        query_side: The short side of the pretrained detector's input, in pixels.
        is_auto_int8: Whether `auto` precision is 8 bits on a CPU that lacks bfloat16.
    """

    model: str
    query_model: str | None
    precision: str
    device: str
    cache: Cache
    depths: tuple[float, ...] = (0.5, 1)
    query_side: int = 384
    is_auto_int8: bool = True

    def for_version_1(self) -> "FrozenModels":
        """Return the models as the first version of the network was trained on them."""
        return replace(self, depths=(1,), query_side=480, is_auto_int8=False)

    @cached_property
    def backbone_key(self) -> list[object]:
        return [model_key(self.model), self.depths, self.precision, self.is_auto_int8]

    @cached_property
    def detector_key(self) -> list[object]:
        return [model_key(str(self.query_model)), self.query_side, self.precision]

    @cached_property
    def embed(self) -> Callable[[Image.Image], Floats]:
        """Return a function from a view's picture to its (GRID, GRID, D) features."""
        from iad_cli.detectors.hardware import has_fast_bfloat16, pick_device

        device = pick_device(self.device)
        is_slow = device.type == "cpu" and not has_fast_bfloat16(device)
        if self.precision == "int8" or (self.precision == "auto" and self.is_auto_int8 and is_slow):
            return self._quantised()
        backbone = self._backbone(self.precision, self.device)
        backbone.attend_by_head()
        return backbone.embed

    @cached_property
    def detector(self) -> "DetrNetwork":
        from iad_cli.detectors.strong.network import DetrNetwork

        hardware = self.precision, self.device
        return DetrNetwork(
            str(self.query_model), self.query_side, *hardware, "detector.query_model"
        )

    def _backbone(self, precision: str, device: str) -> "Backbone":
        from iad_cli.detectors.backbone import Backbone

        return Backbone(self.model, GRID, precision, device, self.depths)

    def _quantised(self) -> Callable[[Image.Image], Floats]:
        import torch

        from iad_cli.detectors.quantised import QuantisedModel, write_quantised

        def build(folder: Path) -> None:
            backbone = self._backbone("float32", "cpu")
            example = torch.zeros(backbone.side, backbone.side, 3, dtype=torch.uint8)
            write_quantised(backbone, example, folder / QUANTISED)

        entry = self.cache.fetch(
            "quantise", [model_key(self.model), self.depths], self.model, build
        )
        model = QuantisedModel(entry / QUANTISED)
        size = model.input_shape[1], model.input_shape[0]
        return lambda picture: model(np.asarray(picture.resize(size))).astype(np.float16)
