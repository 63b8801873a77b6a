"""Jobs that start from existing labels."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli.core.ids import SourceIds
from iad_cli.datasets.export.boxes import export_dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset
from tests.campaign.answering import give
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.existing.annotating import annotate, is_right
from tests.generated import write_shapes


def test_given_labels_train_the_detector_and_come_out_unchanged(half, begin, truth, iad_ok, status):
    before = Path("half.json").read_bytes()
    dispatcher = begin("--existing=half.json")
    assert "list with no box: 3. They count as unlabelled" in begin.said
    assert dispatcher.next(1)["proposals"]
    assert (status()["finished"], status()["existing"]) == (13, len(half["annotations"]) - 1)
    asked = annotate(dispatcher, truth)
    seen = {each.get("image", q["image"]) for q in asked for each in [q, *q["proposals"]]}
    assert seen == {*truth.images.names[1::2], "006.png", "020.png"}  # those two have no box
    assert is_right(dispatcher, truth)

    said = iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    assert f"Nobody has checked {len(half['annotations']) - 1} existing boxes" in said
    out = json.loads(Path("out.json").read_text())
    by_id = {each["id"]: each for each in out["annotations"]}
    added = {"source": "existing", "annotator": "", "seconds": 0}
    assert [by_id.pop(each["id"]) for each in half["annotations"]] == [
        each | added for each in half["annotations"]
    ]
    assert min(by_id) == 500 + len(half["annotations"]) - 1
    assert all(image in out["images"] for image in half["images"])
    assert (pd.read_csv("out.json.changes.csv").empty, Path("half.json").read_bytes()) == (
        True,
        before,
    )
    iad_ok("campaign", "export", "job", "--format=cvat", "--to=out.xml", "--no-detector")
    iad_ok("campaign", "export", "job", "--format=voc", "--to=voc", "--no-detector")
    for path in ("out.xml", "voc"):
        again = load_dataset(DatasetSettings(path), as_existing=True)
        assert again.ids.attributes_of(1)["lit"] == "1"


def test_only_an_empty_file_can_be_background(truth, iad_ok, status):
    splits = ["train"] * 20 + ["val"] * 10
    export_dataset(replace(truth, splits=splits), "yolo", Path("set"))
    Path("set/labels/train/000.txt").write_text("")
    for name in ("train/001", "val/029"):
        Path(f"set/labels/{name}.txt").unlink()
    shutil.copy("photos/028.png", "set/images/copy-of-val.png")
    given = "--existing=set", "detector=colours", "existing.empty=background"
    said = iad_ok("campaign", "init", "job", "--images=set", *given)
    assert "no box: 5. They count as finished" in " ".join(said.split())
    assert (status()["finished"], status()["images"]) == (28, 31)
    iad_ok("campaign", "init", "alone", *given)
    assert status("alone")["finished"] == 28


def test_new_images_join_the_splits_of_the_labels(truth, iad_ok, dispatcher_of, tmp_path):
    some = replace(truth.take_images(np.arange(20)), splits=["train"] * 15 + ["val"] * 5)
    export_dataset(some, "yolo", tmp_path / "all/set")
    (tmp_path / "all/new").mkdir()
    for name in ("025.png", "026.png"):
        shutil.copy(tmp_path / "photos" / name, tmp_path / "all/new")
    shutil.copy(tmp_path / "photos/019.png", tmp_path / "all/new/029.png")
    iad_ok(
        "campaign",
        "init",
        "job",
        "--images=all",
        "--existing=all/set",
        "detector=colours",
        NO_CHECKS,
    )
    annotate(dispatcher_of(tmp_path / "job"), truth)
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    in_val = sorted(file.stem for file in Path("out/labels/val").rglob("*.txt"))
    assert in_val == ["015", "016", "017", "018", "019", "029"]  # the last is a copy
    assert len(list(Path("out/labels/train").rglob("*.txt"))) == 17
    iad_ok("campaign", "export", "job", "--format=csv", "--to=out.csv", "--no-detector")
    assert set(pd.read_csv("out.csv").split.dropna()) == {"train", "val"}


def test_a_new_class_is_asked_about_in_the_labelled_images(truth, begin, iad, status, tmp_path):
    reds = truth.objects.take(truth.objects.label == truth.classes.index("red"))
    reds = replace(truth, classes=["red"], objects=replace(reds, label=0 * reds.label))
    write_coco(replace(reds, ids=SourceIds()), tmp_path / "red.json")
    code, said = iad(
        "campaign", "init", "job", "--images=photos", "--existing=red.json", "--objects=blue"
    )
    assert (code, "--objects lacks red" in said, Path("job").exists()) == (1, True, False)
    dispatcher = begin("--existing=red.json", "--objects=red,blue")
    assert status()["finished"] == 0
    annotate(dispatcher, truth)
    assert is_right(dispatcher, truth)
    assert status()["existing"] == len(reds.objects.image)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--images=photos", "--labels=half.json", "--objects=red"], "give --existing"),
        (["--images=photos", "--objects=red", "--check"], "--existing DATASET"),
        (["--objects=red"], "Give --images"),
        (["--images=other", "--existing=half.json"], "holds none of the images"),
    ],
)
def test_a_wrong_start_names_the_right_one(half, iad, arguments, told):
    Path("other").mkdir()
    shutil.copy("photos/003.png", "other/new.png")
    code, said = iad("campaign", "init", "job", *arguments)
    assert (code, told in " ".join(said.split()), Path("job").exists()) == (1, True, False)


@pytest.mark.parametrize("check", [False, True])
def test_the_simulator_bills_only_the_work_that_is_left(half, faulty, iad_ok, check):
    keys = (
        ("existing.path=old.json", "existing.check=true") if check else ("existing.path=half.json",)
    )
    given = "dataset.path=photos/truth.json", "detector=colours", "hydra.run.dir=run"
    iad_ok("every-object", *given, *keys)
    r = pd.read_csv("run/results.csv").set_index("method")
    bill = 1.8 * (r.verifications + r.relabelled + r.images - r.unseen) + 7 * r.drawn
    assert r.seconds.tolist() == pytest.approx((bill + 0.7 * r.reviewed + 1.75 * r.clicks).tolist())
    assert (r[["precision", "recall"]] == 1).all(axis=None)
    assert r.unseen[["draw-all", "editor"]].tolist() == [0 if check else 13] * 2
    assert r.seconds["IAD"] < r.seconds["editor" if check else "draw-all"] / 2
    boxes = pd.DataFrame(json.loads(Path("run/boxes/IAD.json").read_text())["annotations"])
    assert (len(boxes), (boxes.source == "existing").mean() > 0.4) == (r.objects["IAD"], True)


def test_labels_stay_off_other_photos_of_the_same_name(truth, iad, iad_ok, status, tmp_path):
    export_dataset(truth.take_images(np.arange(5)), "voc", tmp_path / "all/set")
    write_shapes(tmp_path / "all/new", 5, seed=1)
    code, said = iad("campaign", "init", "job", "--images=all/new", "--existing=all/set")
    assert (code, "holds none of the images" in " ".join(said.split())) == (1, True)
    Path("all/set/JPEGImages/002.png").unlink()
    said = iad_ok(
        "campaign", "init", "job", "--images=all", "--existing=all/set", "detector=colours"
    )
    assert ("left out: 1 (002.png)" in said, status()["finished"], status()["images"]) == (
        True,
        4,
        9,
    )
    iad_ok(
        "campaign", "init", "copies", "--images=photos", "--existing=all/set", "detector=colours"
    )
    assert status("copies")["finished"] == 4


def test_a_copy_of_a_val_image_is_in_val_wherever_it_lies(truth, iad_ok, dispatcher_of):
    some = replace(truth.take_images(np.arange(6)), splits=["train"] * 4 + ["val"] * 2)
    export_dataset(some, "yolo", Path("set"))
    (copy := Path("set/images/train/copy")).mkdir()
    shutil.copy("photos/005.png", copy)
    iad_ok(
        "campaign",
        "init",
        "job",
        "--existing=set",
        "detector=colours",
        NO_CHECKS,
        "questions=[draw]",
    )
    shutil.copy("photos/025.png", "set/images/val")
    iad_ok("campaign", "update", "job")
    dispatcher = dispatcher_of(Path("job"))
    assert [give(dispatcher, "done")["kind"] for _ in range(2)] == ["complete", "done"]
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    assert sorted(file.stem for file in Path("out/labels/val").rglob("*.txt")) == [
        "004",
        "005",
        "005",
        "025",
    ]
