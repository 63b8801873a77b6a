import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Sam2HieraDetConfig, SamConfig
from transformers.models.sam2.modeling_sam2 import Sam2MultiScaleAttention

from iad_cli.core.boxes import area, intersection
from iad_cli.core.errors import IadError
from iad_cli.detectors.masks.crops import plan_views
from iad_cli.detectors.masks.sam import Sam, attend
from iad_cli.detectors.masks.settings import SegmenterSettings
from tests.generated import scene


def test_a_model_of_the_first_sam_is_refused(tmp_path):
    SamConfig().save_pretrained(tmp_path)
    with pytest.raises(IadError, match="must be a SAM 2 model, such as facebook/sam2"):
        Sam(SegmenterSettings(model=str(tmp_path)), "cpu")


@pytest.mark.parametrize("stride", [None, (2, 2)])
def test_the_attention_is_sam_2s_own(stride):
    config = Sam2HieraDetConfig()
    config._attn_implementation = "eager"
    attention = Sam2MultiScaleAttention(config, 8, 16, 2, stride)
    states = torch.randn((3, 4, 6, 8), generator=torch.Generator().manual_seed(0))
    assert torch.allclose(attend(attention, states), attention(states), atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([(60, 40), (500, 375), (4000, 3000), (3000, 90)]))
def test_every_box_is_in_one_view_and_a_small_one_is_magnified(seed, size):
    generator, size = np.random.default_rng(seed), np.array(size, dtype=float)
    sides = size * generator.uniform(0.05, 1, (30, 1)) ** 3 * generator.uniform(0.3, 1, (30, 2))
    low = generator.random((30, 2)) * (size - sides)
    boxes = np.hstack([low, low + sides])
    views = plan_views(boxes, size, 448, 32)
    assert sorted(row for _, rows in views for row in rows) == list(range(30))
    for window, rows in views:
        assert (window[:2] >= 0).all()
        assert (window[2:] <= size).all()
        assert intersection(boxes[rows], window) == pytest.approx(area(boxes[rows]))
        is_large = np.sqrt(area(boxes[rows]) / area(window)) * 448 >= 30
        assert is_large.all() or area(window) <= 1.5 * 114**2


def test_a_single_mask_is_the_one_that_sam_2_itself_would_give(sam2):
    ours = Sam(SegmenterSettings(model=sam2, size=256, precision="float32"), "cpu")
    seen = ours.embed(scene(0).effect_spread(30))
    corners = np.sort(np.random.default_rng(0).random((16, 2, 2)), axis=1).reshape(-1, 4)
    prompts = {"input_boxes": ours.tensor(corners)[None] * ours.side}
    with torch.inference_mode():
        single, four = (ours.decode(seen, first_only, **prompts)[0] for first_only in (True, False))
        del ours.model.mask_decoder._dynamic_multimask_via_stability
        theirs = ours.decode(seen, **prompts)[0]
    assert torch.equal(single, theirs)
    assert not torch.equal(single[:, 0], four[:, 0])  # some first masks are unstable
