import numpy as np
import pytest
import torch
from PIL import Image

from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError
from iad_cli.detectors import hardware
from iad_cli.detectors.strong.model import Detr
from iad_cli.detectors.strong.settings import StrongSettings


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
    detector = Detr(StrongSettings(precision="float32"), ["aeroplane"], labels, "cpu")
    our_boxes, our_scores = detector.propose(image, labels)
    assert our_scores[0, :2] == pytest.approx(scores.numpy(), abs=1e-3)
    expected = xyxy_from_cxcywh(plain.pred_boxes[0, queries].numpy())
    assert our_boxes[0, :2] == pytest.approx(expected, abs=1e-3)


def test_a_processor_that_pads_gives_the_boxes_of_the_plain_model(detr, voc2007, tmp_path):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    padded = {
        "size": {"max_height": 480, "max_width": 480},
        "pad_size": {"height": 480, "width": 480},
    }
    processor = AutoImageProcessor.from_pretrained(detr, **padded)
    model = AutoModelForObjectDetection.from_pretrained(detr)
    for part in (processor, model):
        part.save_pretrained(tmp_path)
    image = Image.open(voc2007 / "JPEGImages" / "000032.jpg")
    with torch.inference_mode():
        plain = model(**processor(image, return_tensors="pt"))
    query = plain.logits[0].softmax(dim=1)[:, model.config.label2id["airplane"]].argmax()

    settings, labels = StrongSettings(model=str(tmp_path), precision="float32"), np.array([0])
    boxes, _ = Detr(settings, ["aeroplane"], labels, "cpu").propose(image, labels)
    assert boxes[0, 0] == pytest.approx(
        xyxy_from_cxcywh(plain.pred_boxes[0, query].numpy()), abs=1e-3
    )


def test_classes_that_the_model_lacks_are_named(detr):
    with pytest.raises(IadError, match=r"no class for: unicorn, yeti\."):
        Detr(StrongSettings(), ["cat", "unicorn", "unused", "yeti"], np.array([0, 1, 3]), "cpu")


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(IadError, match=r"detector\.model=.* cannot be loaded"):
        Detr(StrongSettings(model=str(tmp_path)), ["cat"], np.array([0]), "cpu")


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
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    assert hardware.pick_dtype(torch.device("cpu"), precision) == dtype


@pytest.mark.parametrize(
    ("accelerator", "name", "device"),
    [
        (None, "auto", "cpu"),
        ("cuda", "auto", "cuda"),
        ("cuda", "cpu", "cpu"),
        ("cuda", "cuda:1", "cuda:1"),
        ("mps", "mps", "mps"),
        ("cuda", "cuda:2", None),
        ("cuda", "mps", None),
        (None, "cuda", None),
    ],
)
def test_the_device_is_the_one_named_or_else_refused(monkeypatch, accelerator, name, device):
    found = accelerator and torch.device(accelerator)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: found)
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    monkeypatch.setattr(hardware, "_fault_of", lambda device: None)
    pick_device = hardware.pick_device.__wrapped__  # other tests must not get a cached mock
    if device:
        assert pick_device(name) == torch.device(device)
    else:
        with pytest.raises(IadError, match=f"device={name} is not available"):
            pick_device(name)
