"""CVAT's and Label Studio's exports."""

import json

import pytest

from iad_cli import IadError, load_dataset
from tests.generated import coco_text, write
from tests.samples import boxes_of


def cvat(shapes):
    return (
        f'<annotations><image name="a.jpg" width="100" height="80">{shapes}</image></annotations>'
    )


def annotation(label="cat", **value):
    value = value or {"x": 10, "y": 25, "width": 30, "height": 50}
    region = {"original_width": 100, "original_height": 80, "value": {**value, "labels": [label]}}
    return {"result": [region]}


def label_studio(*annotations, image="a.jpg"):
    return json.dumps([{"data": {"image": image}, "annotations": annotations}])


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="60"/>',
        '<box label="cat" xtl="5" ytl="25" xbr="45" ybr="55" rotation="90"/>',
        '<polygon label="cat" points="10,30;40,20;20,60"/>',
        '<ellipse label="cat" cx="25" cy="40" rx="15" ry="20"/>',
        '<mask label="cat" rle="0, 1200" left="10" top="20" width="30" height="40"/>',
    ],
)
def test_cvats_shapes_give_their_boxes(truth, shape):
    ((image, label, *box),) = truth("t.xml", cvat(shape))
    assert (image, label, box) == ("a.jpg", "cat", pytest.approx([10, 20, 40, 60]))


def test_cvats_other_shapes_are_counted_and_its_videos_refused(tmp_path):
    text = cvat('<tag label="day"/><box label="cat" xtl="1" ytl="2" xbr="4" ybr="6"/>')
    (warning,) = load_dataset(write(tmp_path / "t.xml", text)).warnings
    assert warning == "Shapes of the kind <tag>, which have no box, skipped: 1."
    with pytest.raises(IadError, match="CVAT for images"):
        load_dataset(write(tmp_path / "t.xml", "<annotations><track/></annotations>"))


@pytest.mark.parametrize(
    "value",
    [
        {},
        {"x": 40, "y": 25, "width": 40, "height": 37.5, "rotation": 90},
        {"points": [[10, 30], [40, 25], [20, 75]]},
    ],
)
def test_label_studios_regions_give_their_boxes(truth, value):
    ((*_, x0, y0, x1, y1),) = truth("t.json", label_studio(annotation(**value)))
    assert [x0, y0, x1, y1] == pytest.approx([10, 20, 40, 60])


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("/data/upload/3/0a1b2c3d-my%20cat.jpg", "my cat.jpg"),
        ("/data/local-files/?d=pets%2Fa.jpg", "pets/a.jpg"),
        ("s3://bucket/pets/a.jpg?signature=1", "pets/a.jpg"),
    ],
)
def test_label_studios_links_give_file_names(truth, link, name):
    assert truth("t.json", label_studio(annotation(), image=link))[0][0] == name


def test_two_uploads_of_one_name_keep_their_prefixes(truth):
    names = ["aaaaaaaa-x.jpg", "bbbbbbbb-x.jpg"]
    tasks = [json.loads(label_studio(annotation(), image=f"/data/upload/1/{n}"))[0] for n in names]
    assert [row[0] for row in truth("t.json", json.dumps(tasks))] == names


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [({}, {}, "dog"), ({"ground_truth": True}, {}, "cat"), ({}, {"was_cancelled": True}, "cat")],
)
def test_one_annotation_of_a_task_counts(truth, first, second, kept):
    text = label_studio(annotation("cat") | first, annotation("dog") | second)
    assert [row[1] for row in truth("t.json", text)] == [kept]


@pytest.mark.parametrize(
    ("name", "images", "boxes"), [("data", 2, 4), ("data_obb", 3, 25), ("data_polygons", 1, 1)]
)
def test_label_studios_own_samples_are_read(real_data, name, images, boxes):
    dataset = load_dataset(real_data / f"formats/label-studio/test_export_yolo/{name}.json")
    assert (len(dataset.images), len(dataset.to_frame())) == (images, boxes)


def regions(*results, **data):
    size = {"original_width": 100, "original_height": 80}
    annotations = [{"result": [size | result for result in results]}]
    return json.dumps([{"data": data or {"image": "a.jpg"}, "annotations": annotations}])


RECTANGLE = {"x": 10, "y": 25, "width": 30, "height": 50}
CAT = RECTANGLE | {"rectanglelabels": ["cat"]}


@pytest.mark.parametrize(
    "values",
    [
        [CAT | {"x": 40, "y": 75, "width": -30, "height": -50}],
        [RECTANGLE, RECTANGLE | {"labels": ["cat"]}],
        [RECTANGLE, {"choices": ["cat"]}],
        [CAT, RECTANGLE | {"choices": ["blurred"]}],
        [{"x": 25, "y": 50, "radiusX": 15, "radiusY": 25, "ellipselabels": ["cat"]}],
    ],
)
def test_the_results_of_one_region_give_one_box_and_no_warning(tmp_path, values):
    text = regions(*({"id": "r1", "value": value} for value in values))
    dataset = load_dataset(write(tmp_path / "t.json", text))
    assert (boxes_of(dataset), dataset.warnings) == ([["a.jpg", "cat", 10, 20, 40, 60]], [])


@pytest.mark.parametrize(
    ("data", "marks", "names"),
    [
        ({"left": "l.jpg", "right": "r.jpg"}, {"to_name": "right"}, ["r.jpg"]),
        ({"image": "l.jpg", "after": "r.jpg"}, {"to_name": "after"}, ["r.jpg"]),
        ({"pages": ["l.jpg", "r.jpg"]}, {"to_name": "pdf", "item_index": 1}, ["r.jpg"]),
        ({"image": "l.jpg", "thumbnail": "small.jpg"}, {"to_name": "img"}, ["l.jpg"]),
    ],
)
def test_a_region_says_which_of_its_tasks_images_it_is_on(truth, data, marks, names):
    assert [row[0] for row in truth("t.json", regions({"value": CAT} | marks, **data))] == names


def test_a_region_that_could_be_on_either_image_is_refused(truth):
    with pytest.raises(IadError, match="has the images image, right, and a region's to_name 'img'"):
        truth("t.json", regions({"value": CAT, "to_name": "img"}, image="l.jpg", right="r.jpg"))


def test_cvats_coco_export_has_the_angle_as_an_attribute(truth):
    text = coco_text(bbox=[5, 25, 40, 30], attributes={"occluded": False, "rotation": 90.0})
    assert [row[2:] for row in truth("t.json", text)] == [[10, 20, 40, 60]] * 2
