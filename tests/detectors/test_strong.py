import numpy as np
import pytest
import torch
from PIL import Image

from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError
from iad_cli.detectors import hardware
from iad_cli.detectors.settings import StrongSettings
from iad_cli.detectors.strong import StrongDetector


def test_the_fast_path_computes_what_the_plain_model_does(detr, voc2007):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    image = Image.open(voc2007 / "JPEGImages" / "000032.jpg")
    size = {"shortest_edge": 480, "longest_edge": 800}
    inputs = AutoImageProcessor.from_pretrained(detr)(image, size=size, return_tensors="pt")
    model = AutoModelForObjectDetection.from_pretrained(detr)
    with torch.inference_mode():
        plain = model(**inputs)
    scores, queries = plain.logits[0].softmax(dim=1)[:, model.config.label2id["airplane"]].topk(2)

    labels = np.array([0])
    detector = StrongDetector(StrongSettings(precision="float32"), ["aeroplane"], labels)
    our_boxes, our_scores = detector.propose(image, labels)
    assert our_scores[0, :2] == pytest.approx(scores.numpy(), abs=1e-3)
    expected = xyxy_from_cxcywh(plain.pred_boxes[0, queries].numpy())
    assert our_boxes[0, :2] == pytest.approx(expected, abs=1e-3)


def test_classes_that_the_model_lacks_are_named(detr):
    with pytest.raises(IadError, match=r"no class for: unicorn, yeti\."):
        StrongDetector(StrongSettings(), ["cat", "unicorn", "unused", "yeti"], np.array([0, 1, 3]))


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(IadError, match=r"detector\.model=.* cannot be loaded"):
        StrongDetector(StrongSettings(model=str(tmp_path)), ["cat"], np.array([0]))


@pytest.mark.parametrize(
    ("capabilities", "precision", "dtype"),
    [
        ({"avx512_bf16": True}, "auto", torch.bfloat16),
        ({"amx_bf16": True}, "auto", torch.bfloat16),
        ({"avx512_f": True, "avx512_bf16": False}, "auto", torch.float32),
        ({"avx512_bf16": True}, "float32", torch.float32),
    ],
)
def test_bfloat16_is_used_only_where_it_is_fast(monkeypatch, capabilities, precision, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert hardware.pick_dtype(torch.device("cpu"), precision) == dtype
