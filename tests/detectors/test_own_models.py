"""An owner's model: an export in Ultralytics' layout, and Hugging Face's architectures."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, save
from PIL import Image

from iad_cli import Campaign
from iad_cli.config import load_settings
from iad_cli.core.errors import IadError
from iad_cli.detectors.strong.network import DetrNetwork
from iad_cli.detectors.ultralytics_onnx.model import Yolo, _resize
from tests.campaign.conftest import NO_CHECKS
from tests.generated import scene, write, write_image

STATED = {"names": "{0: 'dog', 1: 'cat'}", "imgsz": "[64, 64]", "stride": "32", "task": "detect"}
RAW = [[32, 32, 20, 10, 0.1, 0.9], [33, 32, 20, 10, 0, 0.8], [33, 32, 20, 10, 0.7, 0]]
"""Centres, sizes and each class's score. The second is a duplicate of the first."""


def write_model(path, rows=None, **stated):
    """Write a model that gives these rows for any image."""
    rows = np.transpose(RAW) if rows is None else rows
    value = numpy_helper.from_array(np.array([rows], np.float32))
    given = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])
    found = helper.make_tensor_value_info("output0", TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output0"], value=value)], "yolo", [given], [found]
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, {key: text for key, text in (STATED | stated).items() if text})
    save(model, path)
    return path


def test_boxes_lose_the_padding_and_their_duplicates(tmp_path):
    image = Image.new("RGB", (128, 64))
    boxes, scores, labels = Yolo(write_model(tmp_path / "a.onnx"))(image, 0.01, 0.7, 300)
    assert (boxes * [128, 64, 128, 64]).tolist() == [[44, 22, 84, 42], [46, 22, 86, 42]]
    assert (scores.round(2).tolist(), labels.tolist()) == ([0.9, 0.7], [1, 0])
    ended = write_model(tmp_path / "b.onnx", [[22, 27, 42, 37, 0.9, 1], [0] * 6], end2end="True")
    assert Yolo(ended)(image, 0.01, 0.7, 300)[0].tolist() == boxes[:1].tolist()


def test_scaling_gives_opencvs_pixels():
    pixels = np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8)
    assert _resize(pixels, np.array([3, 2]))[..., 0].tolist() == [[74, 98, 141], [197, 208, 89]]


@pytest.mark.parametrize(
    ("stated", "told"), [({"names": ""}, "lacks the `names`"), ({"task": "obb"}, "the task obb")]
)
def test_a_model_that_does_not_serve_is_named(tmp_path, stated, told):
    with pytest.raises(IadError, match=told):
        Yolo(write_model(tmp_path / "a.onnx", **stated))
    with pytest.raises(IadError, match=r"best\.pt cannot be read .* `yolo export"):
        Yolo(write(tmp_path / "best.pt", "PK"))


def test_our_detector_has_its_keys_beside_theirs():
    given = "detector=file", "detector.path=found.csv"
    assert load_settings([*given, "detector.effort=7"], "object_campaign").learning.effort == 7
    assert load_settings([*given, "detector.effort=0"], "object_campaign").learning is None
    with pytest.raises(IadError, match=r"detector\.effort=-1 is not valid"):
        load_settings([*given, "detector.effort=-1"], "object_campaign")
    with pytest.raises(IadError, match=r"no key 'detector\.effort'"):
        load_settings([*given, "detector.effort=7"])


def test_a_campaign_keeps_the_model_for_new_photos(iad_ok, tmp_path):
    write_image(tmp_path / "photos/a.jpg", (128, 64))
    keys = (
        "detector=onnx",
        f"detector.path={write_model(tmp_path / 'best.onnx')}",
        "detector.effort=0",
    )
    said = iad_ok(
        "campaign", "init", "job", "--images=photos", "--objects=cat,yeti", NO_CHECKS, *keys
    )
    assert "best.onnx has no class for: yeti" in said
    Path("best.onnx").unlink()
    write_image(tmp_path / "photos/b.jpg", (64, 64))
    iad_ok("campaign", "update", "job")
    with Campaign.open("job") as campaign:
        shown = campaign.ask("simulated")["proposals"]
        assert {each["image"]: each["box"] for each in shown} == {
            "a.jpg": [44, 22, 84, 42],
            "b.jpg": [22, 27, 42, 37],
        }


@pytest.mark.parametrize(
    ("kind", "processor", "keys"),
    [
        ("yolos", "Yolos", {"num_hidden_layers": 1, "hidden_size": 24, "intermediate_size": 8}),
        ("rt_detr", "RTDetr", {"decoder_layers": 1}),
    ],
)
def test_other_architectures_give_their_own_best_box(tmp_path, kind, processor, keys):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, num_labels=3, **keys)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    prepare = getattr(transformers, f"{processor}ImageProcessor")(
        size={"height": 192, "width": 192}
    )
    for part in (model, prepare):
        part.save_pretrained(tmp_path)
    with torch.inference_mode():
        output = model(**prepare(image := scene(0).convert("RGB"), return_tensors="pt"))
    (plain,) = prepare.post_process_object_detection(output, threshold=0)
    boxes, probability, _ = DetrNetwork(str(tmp_path), 480, "float32", "cpu", "detector.model")(
        image
    )
    best = plain["scores"].argmax()
    assert probability.max() == pytest.approx(plain["scores"][best].item(), abs=1e-4)
    assert abs(boxes - plain["boxes"][best].numpy()).max(axis=1).min() < 1e-4
