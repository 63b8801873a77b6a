from pathlib import Path

import pytest

from iad_cli import IadError, load_dataset
from tests.generated import coco_text, write, write_image
from tests.samples import boxes_of

BOX = "0.25 0.5 0.3 0.5"
PIXELS = [10, 20, 40, 60]


@pytest.fixture
def project(tmp_path):
    for name in ("train/a", "train/empty", "train/unlabelled", "val/a"):
        write_image(tmp_path / f"set/images/{name}.jpg")
    write(tmp_path / "set/labels/train/a.txt", f"\r\n1 {BOX}\r\n\r\n")
    write(tmp_path / "set/labels/train/empty.txt", "")
    write(tmp_path / "set/labels/val/a.txt", "0 0.1 0.25 0.4 0.3 0.2 0.75")
    return tmp_path / "set"


@pytest.mark.parametrize(
    "description",
    [
        "train: images/train\nval: images/val\ntest:\nnames: [no, cat]",
        "path: ../datasets/moved\ntrain: [images/train, images/val]\nnames:\n  1: cat\n  0: no",
        "train: ../images/train\nval: ..\\images\\val\nnames: ['no', cat]",
    ],
)
def test_a_data_yaml_keeps_empty_images_and_reads_polygons(project, truth, description):
    rows = truth("set/data.yaml", description, at="set")
    assert rows == [["train/a.jpg", "cat", *PIXELS], ["val/a.jpg", "no", *PIXELS]]
    assert len(load_dataset(project).images) == 4


def test_a_split_that_is_not_there_is_reported(project):
    write(project / "data.yaml", "train: images/train\ntest: ../test/images\nnames: [dog, cat]")
    (warning,) = load_dataset(project).warnings
    assert warning == "Splits whose folder or list is not there, skipped: 1."
    with pytest.raises(IadError, match="test/images, which cannot be found"):
        load_dataset(project, split="test")


def test_a_split_can_be_chosen(project, truth):
    description = "train: images/train\nval: images/val\nnames: [dog, cat]"
    assert truth("set/data.yaml", description, split="val") == [["a.jpg", "dog", *PIXELS]]


def test_darknets_layout_is_read_with_images_from_elsewhere(truth, tmp_path):
    write(tmp_path / "set/obj.names", "\ufeffdog\r\ncat\r\n")
    write(tmp_path / "set/train.txt", "data/obj_train_data/a.jpg\n")
    write(tmp_path / "set/obj_train_data/a.txt", f"1 {BOX}")
    description = "classes = 2\ntrain = data/train.txt\nnames = data/obj.names"
    with pytest.raises(IadError, match=r"no size for a\.jpg.*dataset\.images"):
        truth("set/obj.data", description, at="set")
    images = write_image(tmp_path / "photos/a.jpg").parent
    assert truth("set/obj.data", description, images=images) == [["a.jpg", "cat", *PIXELS]]


@pytest.mark.parametrize(("images", "labels"), [("images/", "labels/"), ("", "")])
def test_a_bare_folder_is_read(truth, tmp_path, images, labels):
    write_image(tmp_path / f"set/{images}a.png")
    write(tmp_path / f"set/{labels}a.txt", f"1 {BOX}")
    assert truth("set/classes.txt", "dog\ncat", at="set") == [["a.png", "cat", *PIXELS]]


def test_an_unreadable_image_and_an_orphan_label_are_reported(project):
    write(project / "images/val/a.jpg", "not a photo")
    write(project / "labels/val/gone.txt", f"0 {BOX}")
    dataset = load_dataset(project)
    assert dataset.to_frame().image.tolist() == ["train/a.jpg"]
    assert dataset.warnings[0] == "Label files without an image, skipped: 1."
    assert "val/a.jpg cannot be read" in dataset.warnings[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"2 {BOX}", "class 2 has no name. Only 0, 1 have"),
        (f"cat {BOX}", "expected finite numbers"),
        ("0 25 40 30 40", "YOLO's coordinates are fractions"),
        (f"0 {BOX} 0.9", "expected 'class cx cy w h'"),
        ("0 0.5 nan 0.1 0.1", "expected finite numbers"),
    ],
)
def test_a_bad_line_is_named(project, truth, line, message):
    write(project / "classes.txt", "dog\ncat")
    with pytest.raises(IadError, match=rf"a\.txt, line 2: {message}"):
        truth("set/labels/val/a.txt", f"\n{line}", at="set")


@pytest.mark.parametrize(
    ("form", "line"), [("yolo", f"{BOX} 0.9"), ("yolo-score-second", f"0.9 {BOX}")]
)
def test_detections_have_the_score_last_or_second(detect, form, line):
    # The dataset lists dog first.
    table = detect("found/000007.txt", f"1 {line}", f"detector.format={form}", at="found")
    assert (table.proposals.boxes.tolist(), table.proposals.scores.tolist()) == ([PIXELS], [0.9])


def test_class_indices_follow_detector_names(detect, tmp_path):
    names = write(tmp_path / "own.names", "cat\ndog")
    table = detect("000007.txt", f"0 {BOX} 0.9", "detector.format=yolo", f"detector.names={names}")
    assert table.iou.tolist() == [1]


def test_an_order_that_the_values_leave_open_must_be_stated(detect):
    with pytest.raises(IadError, match=r"Set detector\.format=yolo or"):
        detect("000007.txt", "1 0.5 0.5 0.5 0.5 0.5")


@pytest.mark.parametrize(
    ("text", "stated", "other"),
    [
        (f"1 90 {BOX}", "yolo", "yolo-score-second"),
        (f"1 {BOX} 90", "yolo-score-second", "yolo"),
        (f"1 0.99 {BOX}\n" * 10, "yolo", "yolo-score-second"),
    ],
)
def test_values_out_of_range_name_the_other_order(detect, text, stated, other):
    with pytest.raises(IadError, match=rf"000007\.txt, line 1: .* detector\.format={other}\."):
        detect("000007.txt", text, f"detector.format={stated}")
    assert detect("000007.txt", text).iou[0] == 1


def test_a_name_may_have_dots_and_even_an_images_suffix(tmp_path):
    names = ["1.5.jpg", "shot.jpg", "shot.webp.jpg", "v.mp4#t=2.png"]
    for label, name in enumerate(names):
        write_image(tmp_path / "set/images" / name)
        write(tmp_path / "set/labels" / f"{name[:-4]}.txt", f"{label} {BOX}")
    expected = [[name, str(label), *PIXELS] for label, name in enumerate(names)]
    dataset = load_dataset(tmp_path / "set")
    assert boxes_of(dataset) == expected
    dataset.export(tmp_path / "voc", "voc")
    assert boxes_of(load_dataset(tmp_path / "voc")) == expected


@pytest.mark.parametrize(
    ("description", "classes"),
    [
        ("train: images/train\nvalidation: images/val\nnames: [dog, cat]", ["cat", "dog"]),
        ("train: images/train\nval: images/val\nnc: 2", ["1", "0"]),
        ("Train: Train.txt\nday 2: day 2.txt\nnames: {0: dog, 1: cat}\npath: .", ["cat", "dog"]),
    ],
)
def test_no_split_of_a_description_is_dropped(project, truth, description, classes):
    write(project / "Train.txt", "data/images/train/a.jpg")
    write(project / "day 2.txt", "data/images/val/a.jpg")
    assert [row[1] for row in truth("set/data.yaml", description, at="set")] == classes


def test_a_map_of_names_may_start_at_1_and_have_gaps(project, truth, detect):
    description = "train: images\nnames: {1: cat, 7: dog}"
    with pytest.raises(IadError, match=r"class 0 has no name\. Only 1, 7 have"):
        truth("set/data.yaml", description)
    write(project / "labels/val/a.txt", f"7 {BOX}")
    assert [row[1] for row in truth("set/data.yaml", description)] == ["cat", "dog"]
    assert load_dataset(project).classes == ["cat", "dog"]
    table = detect("found/val/a.txt", f"7 {BOX} 0.9", at="found", dataset=project)
    assert table.iou.tolist() == [1]


def test_keypoints_of_the_truth_are_no_polygon(project, truth):
    write(project / "labels/train/a.txt", f"1 {BOX} 0.2 0.4 2 0 0 0")
    rows = truth("set/labels/val/a.txt", f"0 {BOX} 0.3 0.6 1 0.2 0.3 2", at="set")
    assert [row[2:] for row in rows] == [PIXELS] * 2


@pytest.mark.filterwarnings("ignore:The dataset is not split")
@pytest.mark.parametrize("homes", [["train/images", "valid/images"], ["images", "x/images/y"]])
def test_an_export_has_each_label_where_ultralytics_looks(tmp_path, homes):
    text = coco_text().replace("000007", f"{homes[0]}/a").replace("b.jpg", f"{homes[1]}/a.jpg")
    for home in homes:
        write_image(tmp_path / home / "a.jpg")
    load_dataset(write(tmp_path / "t.json", text)).export(out := tmp_path / "out", "yolo")
    images = [file.with_suffix(".txt").as_posix() for file in sorted(out.rglob("*.jpg"))]
    labels = [Path("/labels/".join(image.rsplit("/images/", 1))) for image in images]
    assert [label.read_text()[0] for label in labels] == ["1", "0"]  # the file lists dog first
    is_split = "train" in homes[0]
    assert ("val: images/val" in (out / "data.yaml").read_text()) == is_split
