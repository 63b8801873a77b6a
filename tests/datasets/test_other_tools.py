"""LabelMe's, VIA's and Create ML's files, and text files of corners."""

import json
from math import pi

import pytest

from iad_cli import IadError, load_dataset
from tests.generated import write, write_image
from tests.samples import boxes_of, write_files

BOX = [10, 20, 40, 60]


@pytest.fixture(autouse=True)
def photo(tmp_path):
    write_image(tmp_path / "a.jpg")


def labelme(*shapes, image="a.jpg"):
    listed = [{"label": "cat", "group_id": None} | shape for shape in shapes]
    return json.dumps({"shapes": listed, "imagePath": image, "imageData": "x" * 200_000})


def via(*regions):
    listed = [{"shape_attributes": shape, "region_attributes": given} for shape, given in regions]
    return json.dumps({"a.jpg1": {"filename": "a.jpg", "regions": dict(enumerate(listed))}})


RECT = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 40}


@pytest.mark.parametrize(
    ("shapes", "box"),
    [
        ([{"points": [[10, 30], [40, 20], [20, 60]]}], BOX),
        ([{"points": [[30, 40], [33, 44]], "shape_type": "circle"}], [25, 35, 35, 45]),
        ([{"points": [[10, 20], [39, 59]], "shape_type": "mask"}], BOX),
        ([{"points": [p, [20, 30], [22, 33]], "group_id": 0} for p in (BOX[:2], BOX[2:])], BOX),
    ],
)
def test_labelmes_shapes_give_their_boxes(truth, shapes, box):
    assert truth("a.json", labelme(*shapes)) == [["a.jpg", "cat", *box]]


def test_labelmes_points_are_counted_and_a_stale_name_gives_way(tmp_path):
    shapes = {"points": [[1, 1]], "shape_type": "point"}, {"points": [BOX[:2], BOX[2:]]}
    dataset = load_dataset(write(tmp_path / "a.json", labelme(*shapes, image="IMG_7.jpg")))
    assert dataset.images == ["a.jpg"]
    assert dataset.warnings == ["Shapes of the kind point, which have no box, skipped: 1."]


@pytest.mark.parametrize(
    "shape",
    [
        RECT,
        {"name": "polygon", "all_points_x": [10, 40, 20], "all_points_y": [30, 20, 60]},
        {"name": "ellipse", "cx": 25, "cy": 40, "rx": 20, "ry": 15, "theta": pi / 2},
    ],
)
def test_vias_shapes_give_their_boxes(truth, shape):
    ((*_, x0, y0, x1, y1),) = truth("t.json", via((shape, {"kind": "cat"})))
    assert [x0, y0, x1, y1] == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("attributes", "classes", "note"),
    [
        ({"kind": {"cat": True, "dog": False}, "remark": ""}, ["cat"], ""),
        ({"name": "Tom", "Type": "cat"}, ["cat"], "attribute 'Type', and not name"),
        ({}, ["object"], "so each is an 'object'"),
    ],
)
def test_vias_class_is_an_attribute_and_a_guess_is_said(tmp_path, attributes, classes, note):
    dataset = load_dataset(write(tmp_path / "t.json", via((RECT, attributes))))
    assert (dataset.classes, len(dataset.warnings)) == (classes, bool(note))
    assert note in "".join(dataset.warnings)


def test_vias_attributes_that_could_each_be_the_class_are_named(truth):
    with pytest.raises(IadError, match=r"attributes kind, colour\. In VIA, rename"):
        truth("t.json", via((RECT, {"kind": "cat", "colour": "red"})))


def test_create_mls_other_field_names_and_a_file_for_each_image_are_read(tmp_path):
    box = {"label": "cat", "coordinates": {"x": 25, "y": 40, "width": 30, "height": 40}}
    write_image(tmp_path / "b.jpg")
    files = {
        "a.json": [{"imagefilename": "a.jpg", "annotation": [box]}],
        "b.json": [{"image": "b.jpg", "verified": False, "annotations": []}],
    }
    dataset = load_dataset(write_files(tmp_path, files))
    assert (dataset.images, boxes_of(dataset)) == (["a.jpg", "b.jpg"], [["a.jpg", "cat", *BOX]])


@pytest.mark.parametrize(
    "line", ["big cat 10 20 40 60", "big cat,10.0,20,40,60", "1\t10 20 40 60 difficult"]
)
def test_a_text_of_corners_has_names_or_indices(tmp_path, line):
    write_files(tmp_path, {"labels/a.txt": line, "classes.txt": "dog\nbig cat"})
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset) == [["a.jpg", "big cat", *BOX]]
    assert dataset.to_frame().difficult.tolist() == ["difficult" in line]


def test_a_text_of_corners_with_a_number_too_many_is_no_longer_class(truth):
    with pytest.raises(IadError, match=r"a\.txt, line 2: expected 'class x0 y0 x1 y1'"):
        truth("a.txt", "cat 10 20 40 60\ncat 0.9 10 20 40 60")


def test_a_text_of_corners_may_have_scores(detect):
    table = detect("found/b.txt", "dog 0.5 10 20 40 60", "detector.format=corner-text", at="found")
    assert (table.iou.tolist(), table.proposals.scores.tolist()) == ([1], [0.5])


def test_vias_numbered_options_and_flags_give_the_names(truth):
    options = {"region": {"kind": {"type": "dropdown", "options": {"1": "cat", "2": "dog"}}}}
    project = {
        "_via_img_metadata": json.loads(via((RECT, {"kind": "2"}))),
        "_via_attributes": options,
    }
    assert truth("t.json", json.dumps(project)) == [["a.jpg", "dog", *BOX]]
    assert truth("t.json", via((RECT, {"cat": "no", "dog": "yes"}))) == [["a.jpg", "dog", *BOX]]
