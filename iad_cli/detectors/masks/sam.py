"""SAM 2 at a reduced input size, prompted with boxes and clicks."""

from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate, scaled_dot_product_attention
from torchvision.ops import roi_align

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import require
from iad_cli.core.masks import encode
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.masks.settings import SegmenterSettings
from iad_cli.detectors.pretrained import load_pretrained, pretrained_config

CELLS = 7
PROMPTS_AT_ONCE = 16
KEY = "segmenter.model"

Embedding = list[Tensor]
"""The feature maps of an image that is stretched to a square. The last is the coarsest."""


class Sam:
    """SAM 2, which gives four masks for a prompt. The first is the model's own choice."""

    def __init__(self, settings: SegmenterSettings, device: str) -> None:
        name, self.side = settings.model, settings.size
        is_sam2 = pretrained_config(name, KEY).get("model_type") in ("sam2", "sam2_video")
        require(is_sam2, KEY, name, f"a SAM 2 model, such as {SegmenterSettings.model}")
        require(self.side % 32 == 0, "segmenter.size", self.side, "a multiple of 32 for SAM 2")
        self.device = pick_device(device)
        self.dtype = pick_dtype(self.device, settings.precision)
        self.model, self.processor = load_pretrained(transformers.Sam2Model, name, KEY)
        prompts, grid = self.model.prompt_encoder, self.side // 16
        prompts.input_image_size, prompts.image_embedding_size = self.side, (grid, grid)
        self._adapt()
        self.model.to(self.device).vision_encoder.to(self.dtype)

        # The same projection for every image, shard and machine.
        shape = prompts.hidden_size * CELLS**2, settings.dimensions
        projection = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        self.projection = torch.from_numpy(projection / shape[1] ** 0.5).to(self.device)

    @torch.inference_mode()
    def segment(
        self, image: Image.Image, size: Floats, boxes: Floats
    ) -> tuple[list[str], Floats, Floats, Floats]:
        """Return run-length masks of this `size`, for (N, 4) `boxes` in fractions.

        Also return their predicted IoUs, and their features with and without weighting by the mask.
        """
        embedding = self.embed(image)
        counts: list[str] = []
        parts = []
        for prompts in self.tensor(boxes.clip(0, 1)).split(PROMPTS_AT_ONCE):
            logits, quality = self.decode(embedding, True, input_boxes=prompts[None] * self.side)
            counts += [_to_counts(mask, size) for mask in logits[:, :1]]
            parts.append([quality[:, 0], *self.describe(embedding, prompts, logits[:, :1])])
        quality, weighted, plain = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
        return counts, quality.numpy(), weighted.half().numpy(), plain.half().numpy()

    def tensor(self, array: Floats) -> Tensor:
        return torch.from_numpy(array).to(self.device, torch.float32)

    def describe(
        self, embedding: Embedding, boxes: Tensor, logits: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the features in N boxes: weighted by the (N, 1, H, W) masks, and unweighted."""
        plain = _pool(embedding[-1].float(), [boxes])
        weighted = plain * _pool(logits.sigmoid(), list(boxes[:, None]))
        return weighted.flatten(1) @ self.projection, plain.flatten(1) @ self.projection

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Embedding:
        square = {"height": self.side, "width": self.side}
        pixels = self.processor(image, size=square, return_tensors="pt").pixel_values
        with self._autocast():
            return self.model.get_image_embeddings(pixels.to(self.device, self.dtype))

    def decode(
        self, embedding: Embedding, first_only: bool = False, **prompts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the (N, K, H, W) mask logits for N prompts, and their predicted IoUs."""
        model, given = (
            self.model,
            dict.fromkeys(("input_points", "input_labels", "input_boxes", "input_masks")),
        )
        sparse, dense = model.prompt_encoder(**given | prompts)
        # Positions are encoded in float32, because bfloat16 would blur them.
        places = model.get_image_wide_positional_embeddings()
        with self._autocast():
            logits, quality, *_ = model.mask_decoder(
                embedding[-1], places, sparse, dense, False, embedding[:-1]
            )
        if first_only:
            logits, quality = self._most_stable(logits, quality)
        return logits[0].float(), quality[0].float().clamp(0, 1)

    def _adapt(self) -> None:
        """Make the model take images of our size, and skip work that we do not need."""
        self.model.backbone_feature_sizes = [[self.side // stride] * 2 for stride in (4, 8, 16)]
        decoder = self.model.mask_decoder
        # The decoder gives all four masks. Where one is wanted, `decode` applies SAM 2's own rule:
        # the first mask, or the best of the other three if that one is unstable.
        self._most_stable = decoder._dynamic_multimask_via_stability
        decoder.dynamic_multimask_via_stability = True
        decoder._dynamic_multimask_via_stability = lambda masks, quality: (masks, quality)
        for block in self.model.vision_encoder.backbone.blocks:
            block.attn.forward = partial(attend, block.attn)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)


def attend(attention: Any, hidden_states: Tensor, **_: object) -> Tensor:
    """Compute SAM 2's attention. Its own method also computes weights that it never uses."""
    count, height, width, _channels = hidden_states.shape
    heads = attention.num_attention_heads
    query, key, value = (
        attention.qkv(hidden_states).view(count, height * width, 3, heads, -1).unbind(2)
    )
    if stride := attention.query_stride:
        grid = query.reshape(count, height, width, -1).permute(0, 3, 1, 2)
        grid = nn.functional.max_pool2d(grid, stride, stride).permute(0, 2, 3, 1)
        height, width = grid.shape[1:3]
        query = grid.reshape(count, height * width, heads, -1)
    query, key, value = (each.transpose(1, 2) for each in (query, key, value))
    mixed = scaled_dot_product_attention(query, key, value, scale=attention.scale)
    return attention.proj(mixed.transpose(1, 2).reshape(count, height, width, -1))


def _pool(maps: Tensor, boxes: list[Tensor]) -> Tensor:
    """Resample each square map inside its boxes, which are in fractions."""
    return roi_align(maps, boxes, CELLS, spatial_scale=maps.shape[-1], aligned=True)


def _to_counts(logits: Tensor, size: Floats) -> str:
    whole = interpolate(logits[None], [round(side) for side in size[::-1]], mode="bilinear")
    return encode((whole[0, 0] > 0).cpu().numpy())
