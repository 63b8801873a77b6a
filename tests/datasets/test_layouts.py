"""Folders as people download them."""

import json
import shutil

import pytest
import yaml

from iad_cli import IadError, load_dataset
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.load import load_dataset as load_truth
from tests.generated import coco_text, experiment, write, write_image
from tests.samples import BOXES, DETECTIONS, SAMPLES, boxes_of, write_files, write_sample

CLUTTER = {
    "README.txt": "Pets\n1 cat and 1 dog, in 2 photos of 100 80\n",
    "README.roboflow.txt": "",
    "changes.txt": "First release",
    "environment.yml": "name: pets\nchannels: !!python/tuple\n- main\n",
}


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "pets-main", CLUTTER)


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(
    ("annotations", "images"),
    [("data", "data"), ("annotations", "images"), ("set/annots", "set/pictures")],
)
def test_a_downloaded_folder_is_read_with_its_images(root, kind, annotations, images):
    write_sample(kind, root / annotations, root / images)
    dataset = load_truth(DatasetSettings(str(root)), prefers_trainval=True)
    assert all((dataset.images.folder / name).is_file() for name in dataset.images.names)
    rows = boxes_of(load_dataset(root))
    assert ([[name[-5:], *rest] for name, *rest in rows], dataset.notes) == (BOXES, ())


@pytest.mark.parametrize("kind", SAMPLES)
def test_splits_are_read_together_or_alone_and_an_export_keeps_them(root, tmp_path, kind):
    for split in ("train", "valid", "test"):
        write_sample(kind, root / split)
    whole = load_dataset(root)
    expected = [[f"{s}/{name}", *rest] for name, *rest in BOXES for s in ("test", "train", "valid")]
    assert boxes_of(whole) == expected
    assert boxes_of(load_dataset(root, images=root)) == expected
    for spelling in ("val", "valid"):
        alone = boxes_of(load_dataset(root, split=spelling))
        assert [[name.removeprefix("valid/"), *rest] for name, *rest in alone] == BOXES
    whole.export(tmp_path / "out", "yolo")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["val"] == "images/val"
    assert (tmp_path / "out/labels/val/b.txt").read_text().startswith("1 0.7")


def test_cocos_own_layout_is_read_without_its_captions_and_keypoints(root):
    for split in ("train2017", "val2017"):
        write_image(root / split / "b.jpg")
        write(root / f"annotations/instances_{split}.json", coco_text())
        write(root / f"annotations/person_keypoints_{split}.json", coco_text())
    assert "val2017/b.jpg" in load_dataset(root).images
    assert len(load_dataset(root).images) == 4


def test_image_ids_that_two_splits_share_match_nothing_until_one_is_chosen(root, detect):
    for split in ("train", "valid"):
        write_sample("coco", root / split)
    found = json.dumps(
        [{"image_id": 0, "category_id": "cat", "bbox": [10, 20, 30, 40], "score": 1}]
    )
    with pytest.raises(IadError, match=r"id 0 of another or several splits.*dataset\.split"):
        detect("d.json", found, dataset=root)
    assert detect("d.json", found, "dataset.split=valid", dataset=root).iou.tolist() == [1]


def test_two_splits_that_share_an_image_are_not_added_up(root):
    write_image(root / "b.jpg")
    for split in ("train", "val"):
        write(root / f"{split}.json", coco_text())
    with pytest.raises(IadError, match=r"both have the image 000007\.jpg\. Set dataset\.split"):
        load_dataset(root)


def test_two_readings_are_both_named_with_the_key_that_picks_one(root):
    write_sample("voc", root / "annotations", root / "images")
    for name in ("all", "some"):
        write(root / f"data/{name}.csv", SAMPLES["csv"]["_annotations.csv"])
    with pytest.raises(IadError) as raised:
        load_dataset(root)
    for key in ("format=voc (annotations)", f"path={root}/data/all.csv", f"path={root}/data/some"):
        assert f"dataset.{key}" in str(raised.value)
    assert boxes_of(load_dataset(root, format="voc")) == BOXES
    assert boxes_of(load_dataset(root / "data/all.csv")) == BOXES


def test_a_devkit_wins_over_other_files_and_says_so(root):
    write_sample("voc", root / "Annotations", root / "JPEGImages")
    write(root / "t.json", coco_text())
    (note,) = load_dataset(root).warnings
    assert note.endswith(f"read as voc. {root} also holds dataset.format=coco (t.json).")


@pytest.mark.parametrize("kind", ["coco", "labelme", "createml", "voc"])
def test_a_broken_file_of_one_split_is_never_passed_over(root, kind):
    for split in ("train", "valid"):
        write_sample(kind, root / split)
    name, *_ = SAMPLES[kind]
    write(root / "valid" / name, "")
    try:
        told = " ".join(load_dataset(root).warnings)
    except IadError as error:
        told = str(error)
    assert f"valid/{name}" in told


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("a.json", '{"size": {}, "objects": [{"classTitle": "cat"}]}', "Supervisely's JSON"),
        ("a.json", '[{"name": "a", "labels": [{"box2d": {}}]}]', "BDD100K's JSON"),
        ("a.json", '{"images": [], "annotations": [{"image_id": 1, "caption": ""}]}', "captions"),
        ("a.json", '{"boxes": [[1, 2, 3, 4]]}', "in no format that is read"),
        ("a.json", "[1, 2]", "in no format that is read"),
        ("a.xml", "<dataset><images/></dataset>", "XML that starts with <dataset>"),
        ("a.txt", "10 20 40 20 40 60 10 60 ship 0", "DOTA"),
        ("a.txt", "684,8,273,116,0,0,0,0", "VisDrone"),
    ],
)
@pytest.mark.parametrize("copies", [0, 1, 2])
def test_a_format_that_is_not_read_is_told_so(tmp_path, name, text, told, copies):
    file = write(tmp_path / "set/labels" / name, text)
    if copies == 2:
        write(file.with_stem("b"), text)
    with pytest.raises(IadError, match=told):
        load_dataset(tmp_path / "set" if copies else file)


@pytest.mark.parametrize("kind", DETECTIONS)
def test_a_folder_of_detections_may_hold_other_files(root, tmp_path, kind):
    write_files(root, DETECTIONS[kind]).joinpath("changes.txt").unlink()
    truth = write_sample("yolo", tmp_path / "truth")
    found = experiment(f"dataset.path={truth}", "detector=file", f"detector.path={root}")
    assert found.detection.table.iou.round(6).tolist() == [1, 1]


def test_a_label_file_may_be_named_like_a_licence(root):
    write_image(root / "license_plate_1.jpg")
    write(root / "license_plate_1.txt", SAMPLES["yolo"]["a.txt"])
    assert boxes_of(load_dataset(root)) == [["license_plate_1.jpg", "0", *BOXES[0][2:]]]


@pytest.mark.parametrize(("kind", "home"), [("voc", "Annotations"), ("yolo", "labels")])
def test_a_second_set_beside_a_layout_is_named(root, kind, home):
    for folder in (root, root / "test"):
        write_sample(kind, folder / home, folder / "images")
    assert f"also holds dataset.path={root}/test/{home}." in " ".join(load_dataset(root).warnings)


def test_each_folder_is_read_by_its_own_list_of_classes(root):
    for split in ("train", "val"):
        write_sample("yolo", root / f"{split}_labels", root / f"{split}_images")
    write(root / "val_labels/_darknet.labels", "dog\ncat")
    dataset = load_dataset(root)
    assert [row[:2] for row in boxes_of(dataset)[:2]] == [
        ["train_images/a.jpg", "cat"],
        ["val_images/a.jpg", "dog"],
    ]
    assert "list their classes differently" in dataset.warnings[-1]


def test_a_moved_description_is_followed_and_a_split_without_labels_is_said(root):
    write_sample("yolo", root / "set/train/labels", root / "set/train/images")
    write_sample("yolo", root / "set/val/label", root / "set/val/images")
    write(
        root / "conf/data.yaml", "path: /content/set\ntrain: train/images\nval: val/images\nnc: 2"
    )
    dataset = load_dataset(root)
    assert len(boxes_of(dataset)) == 2
    assert dataset.warnings[0].startswith(f"No image of {root}/set/val/images has a label file")


def test_images_that_could_be_in_either_folder_are_not_guessed_at(root):
    for images in ("original", "resized", "masks"):
        write_sample("coco", root, root / images)
    dataset = experiment(f"dataset.path={root}").dataset
    assert (dataset.images.folder, "dataset.images picks one" in dataset.notes[0]) == (None, True)
    shutil.rmtree(root / "resized")
    assert experiment(f"dataset.path={root}").dataset.images.folder == root / "original"


def test_cocos_boxes_are_read_whatever_other_keys_the_file_has(truth):
    assert len(truth("t.json", coco_text(caption="a cat", metadata={"instances": 1}))) == 2


@pytest.mark.parametrize(
    ("name", "line"), [("t.csv", "a.jpg,1,10,20,40,60"), ("a.txt", "1 10 20 40 60")]
)
def test_an_order_that_numbers_alone_cannot_show_is_said(tmp_path, name, line):
    write_image(tmp_path / "a.jpg")
    assert " taken for " in load_dataset(write(tmp_path / name, line)).warnings[0]
