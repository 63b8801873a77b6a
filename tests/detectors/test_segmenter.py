import pytest
import torch
from transformers import SamVisionConfig
from transformers.models.sam.modeling_sam import SamVisionAttention

from iad_cli.detectors.masks.sam import position_bias


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_position_bias_is_sams_own(dtype):
    attention = SamVisionAttention(SamVisionConfig(hidden_size=16, num_attention_heads=2), 4)
    generator, grid = torch.Generator().manual_seed(0), (3, 5)
    shapes = (2, 15, 8), (7, 8), (7, 8)
    inputs = *(torch.randn(shape, generator=generator, dtype=dtype) for shape in shapes), grid, grid
    assert torch.equal(position_bias(attention, *inputs), attention.get_decomposed_rel_pos(*inputs))
