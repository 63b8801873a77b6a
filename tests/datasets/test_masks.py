import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from iad_cli import IadError
from iad_cli.core.masks import Masks, decode, encode
from iad_cli.datasets.formats.coco_masks import _runs
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from tests.generated import coco_text, rectangle, voc_object, voc_xml, write

CAT = rectangle(10, 20, 40, 60)
RUNS = [820, *[40, 40] * 29, 40, 4820]


def load(tmp_path, segmentation, **first):
    file = write(tmp_path / "truth.json", coco_text(segmentation=segmentation, **first))
    return load_true_masks(DatasetSettings(str(file)))


@pytest.mark.parametrize(
    "segmentation",
    [
        [[10, 20, 40, 20, 40, 60, 10, 60]],
        [[10, 20, 40, 20, 40, 40, 10, 40], [1, 1, 2, 2], [10, 40, 40, 40, 40, 60, 10, 60]],
        {"size": [80, 100], "counts": RUNS},
        {"size": [80, 100], "counts": CAT},
    ],
)
def test_polygons_and_both_encodings_give_one_mask(tmp_path, segmentation):
    truth = load(tmp_path, segmentation)
    assert truth.masks.counts == [CAT]
    assert truth.dataset.notes == ("Objects without a mask, which no mask can match: 1.",)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_packed_counts_are_the_runs_of_the_mask(pixels):
    runs = _runs(encode(pixels))
    assert np.repeat(np.arange(len(runs)) % 2, runs).tolist() == pixels.T.ravel().tolist()
    assert (decode(encode(pixels), np.array(pixels.shape[::-1])) == pixels).all()


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ({"size": [100, 80], "counts": RUNS}, r"annotation 1: its mask's size is \[100, 80\]"),
        ({"size": [80, 100], "counts": RUNS[:-1]}, "annotation 1: its mask's counts"),
        ({"size": [80, 100], "counts": [8001, -1]}, "do not add up"),
        ({"size": [80, 100], "counts": CAT[:-1]}, "do not add up"),
        ([[0, 0, 1e12, 0, 5, 5]], "in or near its image"),
        ("round", "annotation 1"),
        ([], "holds no object with a mask"),
    ],
)
def test_a_faulty_mask_is_named(tmp_path, segmentation, message):
    with pytest.raises(IadError, match=message):
        load(tmp_path, segmentation)


def test_a_mask_is_measured_against_objects_of_its_class_and_no_crowd(tmp_path):
    content = json.loads(coco_text(segmentation={"size": [80, 100], "counts": CAT}))
    crowd = {"iscrowd": 1, "segmentation": {"size": [80, 100], "counts": CAT}}
    content["annotations"][1] |= crowd
    truth = load_true_masks(DatasetSettings(str(write(tmp_path / "t.json", json.dumps(content)))))
    found = Masks(np.array([0, 0, 1]), np.array([0, 1, 1]), [rectangle(10, 20, 25, 60), CAT, CAT])
    assert [column.tolist() for column in truth.measure(found)] == [[0.5, 0, 0], [0, -1, -1]]


def test_voc_index_k_is_the_kth_object_and_the_void_is_ignored(tmp_path):
    objects = [
        voc_object("bird", (5, 5, 4, 4)),
        *(voc_object(n, (1, 1, 9, 9)) for n in ("dog", "cat")),
    ]
    for name in ("a", "no-mask"):
        write(tmp_path / f"Annotations/{name}.xml", voc_xml(*objects))
    pixels = np.zeros((80, 100), dtype=np.uint8)
    pixels[15:65, 5:45], pixels[20:60, 10:40], pixels[:10, 90:] = 255, 3, 2
    (tmp_path / "SegmentationObject").mkdir()
    Image.fromarray(pixels).save(png := tmp_path / "SegmentationObject/a.png")

    truth = load_true_masks(DatasetSettings(str(tmp_path)))
    assert truth.dataset.images.names == ["a"]
    assert [truth.dataset.classes[label] for label in truth.masks.label] == ["dog", "cat"]
    found = Masks(np.array([0]), np.array([1]), [rectangle(5, 15, 45, 65)])
    assert truth.measure(found)[0].tolist() == [1]

    Image.fromarray(pixels).convert("RGB").save(png)
    with pytest.raises(IadError, match=r"a\.png is not a palette or grey image of 100 x 80"):
        load_true_masks(DatasetSettings(str(tmp_path)))
