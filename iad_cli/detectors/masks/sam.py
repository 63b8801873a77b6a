"""SAM runs at a reduced size, and is prompted with boxes."""

from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision.ops import roi_align
from transformers import AutoModel

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import require
from iad_cli.core.masks import encode
from iad_cli.detectors.hardware import pick_device, pick_dtype
from iad_cli.detectors.masks.segmenter import SegmenterSettings
from iad_cli.detectors.pretrained import load_pretrained

CELLS = 7
PROMPTS_AT_ONCE = 16

Grid = tuple[int, int]


class Sam:
    def __init__(self, settings: SegmenterSettings, device: str) -> None:
        self.side, self.device = settings.size, pick_device(device)
        self.dtype = pick_dtype(self.device, settings.precision)
        model, self.processor = load_pretrained(AutoModel, settings.model, "segmenter.model")
        require(model.config.model_type == "sam", "segmenter.model", settings.model, "a SAM model")
        _resize_input(model, self.side)
        for layer in model.vision_encoder.layers:
            layer.attn.get_decomposed_rel_pos = partial(position_bias, layer.attn)
        self.model = model.to(self.device)
        model.vision_encoder.to(self.dtype)

        # The same projection for every image, shard and machine.
        shape = model.config.vision_config.output_channels * CELLS**2, settings.dimensions
        projection = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        self.projection = torch.from_numpy(projection / shape[1] ** 0.5).to(self.device)

    @torch.inference_mode()
    def segment(
        self, image: Image.Image, size: Floats, boxes: Floats
    ) -> tuple[list[str], Floats, Floats, Floats]:
        """Return, for (N, 4) `boxes` in fractions, masks of this width and height.

        Also return their predicted IoUs, and their features with and without the mask's weights.
        """
        embedding = self._embed(image)
        # SAM sees the image in the top left corner of a square.
        in_square = torch.from_numpy(boxes.clip(0, 1) * np.tile(size / size.max(), 2)).to(embedding)
        counts: list[str] = []
        parts = []
        for prompts in in_square.split(PROMPTS_AT_ONCE):
            output = self.model(
                image_embeddings=embedding,
                input_boxes=prompts[None] * self.side,
                multimask_output=False,
            )
            logits = output.pred_masks[0]  # (N, 1, H, W)
            counts += [_to_counts(mask, size) for mask in logits]
            plain = _pool(embedding, [prompts])
            weighted = plain * _pool(logits.sigmoid(), list(prompts[:, None]))
            features = (grid.flatten(1) @ self.projection for grid in (weighted, plain))
            parts.append([output.iou_scores.flatten().clamp(0, 1), *features])
        quality, weighted, plain = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
        return counts, quality.numpy(), weighted.half().numpy(), plain.half().numpy()

    def _embed(self, image: Image.Image) -> Tensor:
        square = {"height": self.side, "width": self.side}
        inputs = self.processor(
            image, size={"longest_edge": self.side}, pad_size=square, return_tensors="pt"
        )
        pixels = inputs.pixel_values.to(self.device, self.dtype)
        return self.model.get_image_embeddings(pixels).float()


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


def _to_counts(logits: Tensor, size: Floats) -> str:
    width, height = map(round, size)
    square = interpolate(logits[None], max(width, height), mode="bilinear")
    return encode((square[0, 0, :height, :width] > 0).cpu().numpy())


def _resize_input(model: AutoModel, side: int) -> None:
    """Interpolate the position embeddings. The relative ones adapt by themselves."""
    encoder, prompts = model.vision_encoder, model.prompt_encoder
    grid = side // model.config.vision_config.patch_size
    positions = interpolate(
        encoder.pos_embed.data.permute(0, 3, 1, 2), grid, mode="bicubic", antialias=True
    )
    encoder.pos_embed = nn.Parameter(positions.permute(0, 2, 3, 1).contiguous())
    encoder.patch_embed.image_size = side, side
    prompts.input_image_size, prompts.image_embedding_size = side, (grid, grid)
    model.config.prompt_encoder_config.image_embedding_size = grid
