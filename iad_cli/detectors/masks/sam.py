"""SAM and SAM 2 run at a reduced size, and are prompted with boxes and clicks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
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

Grid = tuple[int, int]


@dataclass(frozen=True)
class Embedding:
    """A model sees a picture in the top left of a square, of which it has this (2,) `extent`.

    The last of the `maps` is the coarsest.
    """

    maps: list[Tensor]
    extent: Floats


class Sam(ABC):
    """Both generations give four masks for a prompt, of which the first is their own choice."""

    def __init__(self, settings: SegmenterSettings, device: str, model_class: Any) -> None:
        self.side, self.device = settings.size, pick_device(device)
        self.dtype = pick_dtype(self.device, settings.precision)
        self.model, self.processor = load_pretrained(model_class, settings.model, KEY)
        prompts, grid = self.model.prompt_encoder, self.side // 16
        prompts.input_image_size, prompts.image_embedding_size = self.side, (grid, grid)
        self._adapt()
        self.model.to(self.device).vision_encoder.to(self.dtype)

        # The same projection for every image, shard and machine.
        shape = prompts.hidden_size * CELLS**2, settings.dimensions
        projection = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        self.projection = torch.from_numpy(projection / shape[1] ** 0.5).to(self.device)

    @abstractmethod
    def embed(self, image: Image.Image) -> Embedding: ...

    @abstractmethod
    def decode(
        self, seen: Embedding, first_only: bool = False, **prompts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the (N, K, H, W) logits in the square for N prompts, and their predicted IoUs."""

    @abstractmethod
    def _adapt(self) -> None:
        """Make the model take images of our size, and spare it needless work."""

    @torch.inference_mode()
    def segment(
        self, image: Image.Image, size: Floats, boxes: Floats
    ) -> tuple[list[str], Floats, Floats, Floats]:
        """Return, for (N, 4) `boxes` in fractions, masks of this width and height.

        Also return their predicted IoUs, and their features with and without the mask's weights.
        """
        seen = self.embed(image)
        counts: list[str] = []
        parts = []
        for prompts in self.in_square(seen, boxes.clip(0, 1)).split(PROMPTS_AT_ONCE):
            logits, quality = self.decode(seen, True, input_boxes=prompts[None] * self.side)
            counts += [_to_counts(mask, size, seen.extent) for mask in logits[:, :1]]
            parts.append([quality[:, 0], *self.describe(seen, prompts, logits[:, :1])])
        quality, weighted, plain = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
        return counts, quality.numpy(), weighted.half().numpy(), plain.half().numpy()

    def in_square(self, seen: Embedding, fractions: Floats) -> Tensor:
        """Move points or boxes from fractions of the picture to those of the square."""
        scaled = fractions * np.tile(seen.extent, fractions.shape[-1] // 2)
        return torch.from_numpy(scaled).to(self.device, torch.float32)

    def describe(self, seen: Embedding, boxes: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features in N boxes, with the weights of (N, 1, H, W) masks and without."""
        plain = _pool(seen.maps[-1].float(), [boxes])
        weighted = plain * _pool(logits.sigmoid(), list(boxes[:, None]))
        return weighted.flatten(1) @ self.projection, plain.flatten(1) @ self.projection


class FirstSam(Sam):
    """It keeps a picture's shape, and pads it."""

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Embedding:
        square = {"height": self.side, "width": self.side}
        inputs = self.processor(
            image, size={"longest_edge": self.side}, pad_size=square, return_tensors="pt"
        )
        found = self.model.get_image_embeddings(inputs.pixel_values.to(self.device, self.dtype))
        return Embedding([found.float()], np.array(image.size) / max(image.size))

    def decode(
        self, seen: Embedding, first_only: bool = False, **prompts: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs = [
            self.model(image_embeddings=seen.maps[0], multimask_output=several, **prompts)
            for several in ([False] if first_only else [False, True])
        ]
        logits = torch.cat([output.pred_masks[0] for output in outputs], dim=1)
        return logits, torch.cat([output.iou_scores[0] for output in outputs], dim=1).clamp(0, 1)

    def _adapt(self) -> None:
        """Interpolate the position embeddings. The relative ones adapt by themselves."""
        encoder, grid = self.model.vision_encoder, self.side // 16
        positions = interpolate(
            encoder.pos_embed.data.permute(0, 3, 1, 2), grid, mode="bicubic", antialias=True
        )
        encoder.pos_embed = nn.Parameter(positions.permute(0, 2, 3, 1).contiguous())
        encoder.patch_embed.image_size = self.side, self.side
        self.model.config.prompt_encoder_config.image_embedding_size = grid
        for layer in encoder.layers:
            layer.attn.get_decomposed_rel_pos = partial(position_bias, layer.attn)


class SecondSam(Sam):
    """It stretches a picture to the square."""

    @torch.inference_mode()
    def embed(self, image: Image.Image) -> Embedding:
        square = {"height": self.side, "width": self.side}
        pixels = self.processor(image, size=square, return_tensors="pt").pixel_values
        with self._autocast():
            maps = self.model.get_image_embeddings(pixels.to(self.device, self.dtype))
        return Embedding(maps, np.ones(2))

    def decode(
        self, seen: Embedding, first_only: bool = False, **prompts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The prompts' places are encoded in full precision, which bfloat16 would blur."""
        model, given = self.model, dict.fromkeys(("input_points", "input_labels", "input_masks"))
        sparse, dense = model.prompt_encoder(**given | prompts)
        places = model.get_image_wide_positional_embeddings()
        with self._autocast():
            logits, quality, *_ = model.mask_decoder(
                seen.maps[-1], places, sparse, dense, False, seen.maps[:-1]
            )
        if first_only:
            logits, quality = self._most_stable(logits, quality)
        return logits[0].float(), quality[0].float().clamp(0, 1)

    def _adapt(self) -> None:
        require(self.side % 32 == 0, "segmenter.size", self.side, "a multiple of 32 for SAM 2")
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


def load_sam(settings: SegmenterSettings, device: str) -> Sam:
    kind = pretrained_config(settings.model, KEY).get("model_type")
    require(kind in ("sam", "sam2", "sam2_video"), KEY, settings.model, "a SAM or SAM 2 model")
    if kind == "sam":
        return FirstSam(settings, device, transformers.SamModel)
    return SecondSam(settings, device, transformers.Sam2Model)


def attend(attention: Any, hidden_states: Tensor, **_: object) -> Tensor:
    """Return what SAM 2's method does, which also works out weights that it never uses."""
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


def position_bias(
    attention: Any, query: Tensor, rows: Tensor, columns: Tensor, grid: Grid, keys: Grid
) -> Tensor:
    """Return what SAM's method does, by a product, as its broadcast sum is far slower."""
    (height, width), query = keys, query.unflatten(1, grid)
    by_row = torch.einsum("bhwc,hkc->bhwk", query, attention.get_rel_pos(grid[0], height, rows))
    by_column = torch.einsum(
        "bhwc,wkc->bhwk", query, attention.get_rel_pos(grid[1], width, columns)
    )
    row_of_key = torch.eye(height).repeat_interleave(width, dim=1)
    column_of_key = torch.eye(width).repeat(1, height)
    spread = torch.cat([row_of_key, column_of_key]).to(query)
    return (torch.cat([by_row, by_column], dim=-1) @ spread).unflatten(-1, keys)


def _pool(maps: Tensor, boxes: list[Tensor]) -> Tensor:
    """Resample square maps inside each one's boxes, which are in fractions."""
    return roi_align(maps, boxes, CELLS, spatial_scale=maps.shape[-1], aligned=True)


def _to_counts(logits: Tensor, size: Floats, extent: Floats) -> str:
    (width, height), square = map(round, size), (size / extent).round().astype(int).tolist()
    whole = interpolate(logits[None], square[::-1], mode="bilinear")
    return encode((whole[0, 0, :height, :width] > 0).cpu().numpy())
