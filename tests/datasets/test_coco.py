import json

import numpy as np
import pytest
from pycocotools import mask

from iad_cli import IadError, load_dataset
from iad_cli.datasets.formats.coco import read_coco_results
from tests.generated import coco_text, voc_object, voc_xml, write

READ = [["000007.jpg", "cat", 10, 20, 40, 60], ["b.jpg", "dog", 10, 20, 40, 60]]


def results(*rows):
    keys = ("image_id", "category_id", "score")
    return json.dumps([dict(zip(keys, row, strict=True), bbox=[10, 20, 30, 40]) for row in rows])


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_info_and_iscrowd_may_be_missing(truth, mark):
    assert truth("t.json", mark + coco_text()) == READ


@pytest.mark.parametrize(
    ("listed", "used"),
    [
        (("x", "y"), "x"),
        ((10**30, 10**30 + 1), 10**30),
        ((1, 2), "1"),
        (("1", "2"), 1),
        ((1, 2), 1.0),
    ],
)
def test_ids_are_opaque(detect, tmp_path, listed, used):
    dataset = write(tmp_path / "t.json", coco_text(listed, image_id=used))
    table = detect("d.json", results((used, "1", 0.5)), dataset=dataset)
    assert (table.proposals.offsets.tolist(), table.iou.tolist()) == ([0, 1, 1], [1])


def test_category_ids_may_start_at_zero_and_have_gaps(detect, tmp_path):
    dataset = write(tmp_path / "t.json", coco_text(class_ids=(90, 0)))
    assert detect("d.json", results((1, 90, 1), (2, 0, 1)), dataset=dataset).iou.tolist() == [1, 1]
    load_dataset(dataset).export(tmp_path / "out.json", "coco")
    written = json.loads((tmp_path / "out.json").read_text())
    ids = [
        [item["id"] for item in written[part]] for part in ("images", "categories", "annotations")
    ]
    assert ids == [[1, 2], [0, 90], [1, 2]]


def test_a_crowd_is_never_a_box_to_accept_or_draw(detect, tmp_path):
    content = json.loads(coco_text(iscrowd=1))
    crowd = {"image_id": 2, "category_id": 2, "bbox": [10, 20, 30, 40], "iscrowd": True}
    content["annotations"][1:] = [crowd, {**crowd, "bbox": [70, 0, 9, 9], "iscrowd": 0}]
    dataset = write(tmp_path / "t.json", json.dumps(content))
    table = detect("d.json", results((1, 1, 0.9), (2, 2, 0.9)), dataset=dataset)
    assert (len(table.pairs), table.iou.tolist()) == (1, [0])


def segmentations():
    pixels = np.zeros((80, 100), dtype=np.uint8, order="F")
    pixels[20:60, 10:40] = 1
    runs = np.diff(np.flatnonzero(np.diff(pixels.ravel("F"), prepend=9, append=9)), prepend=0)[1:]
    return [
        [[10, 20, 40, 25, 20, 30], [15, 50, 20, 60, 12, 55]],
        {"size": [80, 100], "counts": runs.tolist()},
        {"size": [80, 100], "counts": mask.encode(pixels)["counts"].decode()},
    ]


@pytest.mark.parametrize("segmentation", segmentations())
@pytest.mark.parametrize("bbox", [[10, 20, 30, 40], [], None])
def test_every_kind_of_mask_is_read_and_can_give_the_box(truth, segmentation, bbox):
    assert truth("t.json", coco_text(segmentation=segmentation, bbox=bbox)) == READ


def test_a_full_file_of_detections_is_matched_by_names(detect):
    content = json.loads(
        coco_text(image_ids=(2, 1), class_ids=(7, 1), score=0.9, bbox=[0, 0, 5, 5])
    )
    content["annotations"][1]["score"] = 0.4
    table = detect("d.json", json.dumps(content))
    assert (table.proposals.scores.tolist(), table.iou.tolist()) == ([0.9, 0.4], [0, 1])


def test_results_need_their_ids_explained_when_the_truth_has_none(detect, tmp_path):
    dataset = write(tmp_path / "000007.xml", voc_xml(voc_object("cat", [11, 21, 40, 60])))
    with pytest.raises(IadError, match=r"detector\.names"):
        detect("d.json", results((7, 1, 0.5)), dataset=dataset)
    names = write(tmp_path / "names.txt", "dog\ncat\n")
    for image, explained in ((7, names), (1, tmp_path / "truth.json")):
        text = results((image, 1, 0.5))
        assert detect("d.json", text, f"detector.names={explained}", dataset=dataset).iou == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco_text(bbox=[1, float("nan"), 2, 3]), r"t\.json, line 32: .*NaN"),
        (coco_text(bbox=[1, "NaN", 2, 3]), "annotation 1: expected a bbox of four finite"),
        (coco_text(bbox=[1, 2, 3]), "annotation 1: expected a bbox of four"),
        (coco_text(bbox=None), "annotation 1 has no bbox"),
        (coco_text(image_id=9), "annotation 1: its image_id 9 is not listed"),
        (coco_text(image_ids=(1, "1")), "twice"),
        (coco_text()[:-20], "truncated"),
        ('{"images": []}', "not a COCO file.*categories"),
        (results((1, 1, 1)), "a list of COCO results, which cannot be read as ground truth"),
    ],
)
def test_a_bad_file_is_named_with_the_place(truth, text, message):
    with pytest.raises(IadError, match=message):
        truth("t.json", text)


def test_detections_need_scores(detect):
    with pytest.raises(IadError, match="annotation 1 has no score"):
        detect("d.json", coco_text())


def test_fractions_do_not_pass_as_pixels(detect):
    with pytest.raises(IadError, match=r"d\.json should give pixels"):
        detect("d.json", results((1, 1, 1)).replace("10, 20, 30, 40", "0.1, 0.2, 0.3, 0.4"))


@pytest.mark.parametrize("flag", [1, 1.0, True, "1"])
def test_a_crowd_is_flagged_however_a_table_library_wrote_the_flag(tmp_path, flag):
    file = write(tmp_path / "t.json", coco_text(iscrowd=flag))
    assert load_dataset(file).to_frame().crowd.tolist() == [True, False]


def test_a_class_in_full_width_letters_is_the_same_class(tmp_path):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "cat")
    assert (
        len(load_dataset(write(tmp_path / "t.json", coco_text().replace("dog", wide))).classes) == 1
    )


def test_a_box_of_a_nameless_class_is_refused(truth):
    with pytest.raises(IadError, match=r"a box in b\.jpg has a class with no name"):
        truth("t.json", coco_text().replace("dog", " "))


@pytest.fixture(params=["whole", "halved"])
def small_blocks(request, monkeypatch):
    if request.param == "halved":
        monkeypatch.setattr("iad_cli.datasets.formats.json_source._HALVED_BYTES", 0)
        monkeypatch.setattr(
            "iad_cli.datasets.formats.coco.map_beside", lambda f, x, wanted: [*map(f, x)]
        )
    monkeypatch.setattr("iad_cli.datasets.formats.json_source._BLOCK_ITEMS", 3000)
    monkeypatch.setattr("iad_cli.datasets.formats.json_source._BLOCK_BYTES", 100_000)


def many_results(**changed):
    """Return 9,000 results, which make several blocks. `changed` alters the 8,001st."""
    rows = [
        {"image_id": n // 10, "category_id": n % 3, "bbox": [n, 0.5, 2, 3], "score": n / 8}
        for n in range(9000)
    ]
    rows[8000] |= changed
    return rows


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"image_id": "800", "category_id": 2.0, "score": "1000", "iscrowd": None},
        {"bbox": [], "segmentation": [[8000, 0.5, 8002, 0.5, 8002, 3.5]]},
        {"note": "},{" * 200_000},
        {"parts": [{}] * 200_000},
    ],
    ids=["plain", "text", "mask", "braces", "nested"],
)
def test_a_long_list_reads_the_same_wherever_it_is_cut(small_blocks, tmp_path, changed):
    listing = read_coco_results(write(tmp_path / "d.json", json.dumps(many_results(**changed))))
    assert (listing.images, listing.classes) == (list(map(str, range(900))), ["0", "1", "2"])
    assert listing.image.tolist() == [n // 10 for n in range(9000)]
    assert listing.label.tolist() == [0, 1, 2] * 3000
    assert listing.boxes.tolist() == [[n, 0.5, n + 2, 3.5] for n in range(9000)]
    assert listing.scores.tolist() == [n / 8 for n in range(9000)]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"score": None}, "result 8001 has no score"),
        ({"score": "NaN"}, "result 8001: expected .* a finite score"),
        ({"bbox": [1, 2, 3, 4, 5]}, "result 8001: expected a bbox of four"),
        ({"image_id": []}, r"result 8001: Expected .* at `\$\.image_id`"),
        ({"score": float("nan")}, "line 1: .*NaN"),
    ],
)
def test_a_fault_in_a_later_block_is_named_by_its_number(small_blocks, tmp_path, changed, message):
    with pytest.raises(IadError, match=message):
        read_coco_results(write(tmp_path / "d.json", json.dumps(many_results(**changed))))
