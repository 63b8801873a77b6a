"""Datasets as Hugging Face, Kaggle and Open Images publish them, and layouts that are not read."""

import json

import pytest

from iad_cli import IadError, load_dataset
from tests.generated import coco_text, voc_xml, write, write_image

BOX = [10, 10, 30, 20]
CORNERS = [10, 10, 40, 30]
OPEN_IMAGES = "ImageID,LabelName,XMin,XMax,YMin,YMax\n"


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": [BOX], "categories": [3]},
        {"id": [7], "bbox": [BOX], "category_id": [3]},
        [{"bbox": BOX, "category": 3}],
    ],
)
def test_an_image_folder_is_read_with_its_splits(truth, tmp_path, objects):
    for split in ("train", "test"):
        write_image(tmp_path / "set" / split / "a.png")
        line = json.dumps({"file_name": "a.png", "objects": objects})
        rows = truth(f"set/{split}/metadata.jsonl", f"\ufeff{line}\r\n\r\n", at="set")
    assert rows == [["test/a.png", "3", *CORNERS], ["train/a.png", "3", *CORNERS]]
    assert load_dataset(tmp_path / "set", split="test").images == ["a.png"]


def test_a_bad_line_of_an_image_folder_is_named(truth):
    line = json.dumps({"file_name": "a.png", "objects": {"bbox": [BOX], "category": [1, 2]}})
    with pytest.raises(IadError, match="jsonl, line 1 has 1 boxes and 2 classes"):
        truth("metadata.jsonl", line)


@pytest.mark.parametrize(
    "cell",
    ['"[10.0, 10.0, 30.0, 20.0]"', "[10. 10. 30. 20.]", '"[[10, 10, 30, 20]]"', "10 10 30 20"],
)
def test_a_box_in_one_cell_needs_no_class(truth, cell):
    text = f"image_id,width,height,bbox,source\na,96,64,{cell},farm\nb,96,64,[],farm"
    assert truth("train.csv", text) == [["a", "object", *CORNERS]]
    assert truth("t.csv", text.replace("source", "species").rpartition("\n")[0])[0][1] == "farm"


def test_lists_of_boxes_and_classes_go_together(truth):
    text = "image,width,height,labels,boxes\na,96,64,\"['cat', 'dog']\",[[1 2 3 4] [5 6 7 8]]"
    assert truth("t.csv", text) == [["a", "cat", 1, 2, 4, 6], ["a", "dog", 5, 6, 12, 14]]


def test_classes_under_an_unknown_name_are_never_merged(truth):
    with pytest.raises(IadError, match="If animal holds the classes, rename it"):
        truth("t.csv", "image,width,height,animal,x0,y0,x1,y1\na,96,64,cat,1,2,30,40")
    line = json.dumps({"file_name": "a.png", "objects": {"bbox": [BOX], "animal": ["cat"]}})
    with pytest.raises(IadError, match="line 1: if animal holds the classes"):
        truth("metadata.jsonl", line)


def test_a_table_without_classes_is_read_only_where_nothing_else_is(truth, tmp_path):
    write(tmp_path / "set/sample_submission.csv", "image_id,PredictionString\nc,1 0 0 9 9")
    table = "image_id,width,height,bbox\na,96,64,[10 10 30 20]"
    assert truth("set/train.csv", table, at="set") == [["a", "object", *CORNERS]]
    assert [row[1] for row in truth("set/t.json", coco_text(), at="set")] == ["cat", "dog"]


def test_a_name_that_ends_like_its_stem_gets_no_second_suffix(truth, tmp_path):
    write_image(tmp_path / "g.png")
    assert truth("t.csv", "image,class,x0,y0,x1,y1\ng.png,cat,1,2,30,40")[0][0] == "g.png"


def test_a_cell_that_is_no_box_is_named(truth):
    with pytest.raises(IadError, match=r"line 2: expected a box as \[x, y, width, height\]"):
        truth("t.csv", "image,width,height,bbox\na,96,64,[10 10 30]")


@pytest.mark.parametrize("heading", ["", "LabelName,DisplayName\n"])
def test_open_images_classes_get_their_names(truth, tmp_path, heading):
    names = '/m/01,Teapot\n/m/02,Bat\n/m/03,Bat\n/m/04,"Bowl, deep"\n'
    write(tmp_path / "set/oidv7-class-descriptions-boxable.csv", heading + names)
    write_image(tmp_path / "set/validation/a.jpg")
    boxes = "".join(f"a,/m/0{number},0.1,0.4,0.1,0.4\n" for number in range(1, 6))
    rows = truth("set/validation-annotations-bbox.csv", OPEN_IMAGES + boxes, at="set")
    assert [row[1] for row in rows] == [
        "Teapot",
        "Bat (/m/02)",
        "Bat (/m/03)",
        "Bowl, deep",
        "/m/05",
    ]


def test_labels_of_images_that_were_never_downloaded_are_counted(tmp_path):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / "t.csv", OPEN_IMAGES + "a,cat,0.1,0.4,0.1,0.4\nb,cat,0.1,0.4,0.1,0.4")
    dataset = load_dataset(tmp_path / "t.csv")
    assert dataset.images == ["a.jpg"]
    assert dataset.warnings == ["Images of unknown size, skipped: 1. b has no file."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.tfrecord", "", "train.tfrecord looks like a TFRecord"),
        ("data/train-0.parquet", "", "train-0.parquet looks like a Parquet"),
        ("metadata.jsonl", '{"file_name": "a.png", "text": "a cat"}', "metadata.jsonl looks like"),
        ("masks/a.png", "", r"masks.a.png looks like a mask"),
        ("a.xml", "<dataset><images/></dataset>", "dlib's XML that starts with <dataset>"),
        ("a.xml", voc_xml("<object><name>a</name><robndbox/></object>"), "<robndbox> is roLabel"),
        ("a.xml", voc_xml("<object><name>a</name><polygon/></object>"), "<polygon> is the poly"),
        ("a.json", '{"frames": [], "clip": 1}', "It has the keys clip, frames"),
    ],
)
def test_a_layout_that_is_not_read_is_named(truth, name, text, message):
    with pytest.raises(IadError, match=message):
        truth(f"set/{name}", text, at="set")
