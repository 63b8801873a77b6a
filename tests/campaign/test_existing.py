"""Jobs that start from existing labels, and check them: simulated, and in a campaign."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import load_dataset as load
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.review import steps
from iad_cli.core import registry
from iad_cli.core.ids import SourceIds
from iad_cli.core.records import Objects
from iad_cli.datasets.export.boxes import export_dataset
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.formats.frames import to_frame
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.engine.annotations import KEPT
from iad_cli.jobs.objects.existing import planner
from iad_cli.simulation.object_metrics import matched_iou
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply
from tests.campaign.answering import give, learn_all
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.tabs import Tab, hosting
from tests.end_to_end.test_trainable_plugin import Colours
from tests.generated import write_shapes

IMAGES = 30
CORNERS = ["x0", "y0", "x1", "y1"]


@pytest.fixture
def truth(tmp_path, monkeypatch):
    point = registry.EntryPoint("colours", f"{Colours.__module__}:Colours", "iad.detectors")
    monkeypatch.setattr(
        registry, "_installed", lambda group: {"colours": [point]} if group == point.group else {}
    )
    return load_dataset(DatasetSettings(str(write_shapes(tmp_path / "photos", IMAGES))))


@pytest.fixture
def half(truth, tmp_path):
    """Write the labels of every second image, with ids, attributes, a crowd and an empty image."""
    write_coco(truth.take_images(np.arange(0, IMAGES, 2)), file := tmp_path / "half.json")
    content = json.loads(file.read_text())
    for number, each in enumerate(content["annotations"]):
        each |= {"id": 500 + number, "attributes": {"lit": number}, "segmentation": [[1, 2, 3, 4]]}
        each["bbox"][0] += 0.125
    content["annotations"].append(content["annotations"][0] | {"id": 9, "iscrowd": 1})
    content["images"].append({"id": 77, "file_name": "001.png", "width": 160, "height": 120})
    file.write_text(json.dumps(content))
    return content


@pytest.fixture
def faulty(truth, tmp_path):
    """Write labels of which one is missing, one loose, one misnamed and one doubled."""
    true = truth.objects
    first = true.image.searchsorted([3, 8, 14, 21])
    boxes, labels = true.boxes.copy(), true.label.copy()
    boxes[first[1], 2] -= 0.55 * (boxes[first[1], 2] - boxes[first[1], 0])
    labels[first[2]] = 2 - labels[first[2]]
    kept = replace(true, boxes=boxes, label=labels).take(np.arange(len(boxes)) != first[0])
    write_coco(
        truth.with_objects(Objects.join([kept, true.take(first[3:])])), tmp_path / "old.json"
    )


@pytest.fixture
def begin(truth, iad_ok, dispatcher_of):
    def make(*arguments):
        given = "--images=photos", "detector=colours", NO_CHECKS
        make.said = " ".join(iad_ok("campaign", "init", "job", *given, *arguments).split())
        return dispatcher_of(Path("job"))

    return make


def annotate(dispatcher, truth, until=lambda question: False):
    """Answer as the learner learns, and return the questions."""
    person, asked = Simulated(truth, 0.7), []
    while True:
        learn_all(dispatcher.campaign)
        question = dispatcher.next(1)
        if question["kind"] in ("done", "stopped") or until(question):
            return asked
        asked.append(question)
        dispatcher.answer(1, question["id"], to_reply(person(question)))


def is_right(dispatcher, truth):
    rows = dispatcher.campaign.annotations.rows(*KEPT)
    rows["label"] = np.array(list(map(truth.classes.index, dispatcher.job.items.classes)))[
        rows["label"]
    ]
    return len(rows) == len(truth.objects.image) == np.count_nonzero(matched_iou(rows, truth, 0.7))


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


@pytest.mark.parametrize(
    "questions", ["verify,adjust,review,click,draw", "verify,draw", "review,draw"]
)
def test_a_check_fixes_each_kind_of_error_and_lists_it(faulty, begin, truth, iad_ok, questions):
    dispatcher = begin("--existing=old.json", "--check", f"questions=[{questions}]")
    said = iad_ok("campaign", "export", "job", "--format=csv", "--to=early.csv", "--no-detector")
    assert "the check of the existing labels is unfinished" in " ".join(said.split())
    assert load("early.csv").to_frame()[CORNERS].equals(load("old.json").to_frame()[CORNERS])
    asked = annotate(dispatcher, truth)
    assert is_right(dispatcher, truth)
    assert sum(len(each["proposals"]) for each in asked) < len(truth.objects.image) / 3
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    changes = pd.read_csv("out/changes.csv")
    assert len(load("out").to_frame()) == len(truth.objects.image)
    loose = (
        [["008.png", "moved"]]
        if questions != "verify,draw"
        else [["008.png", "added"], ["008.png", "deleted"]]
    )
    assert changes[["image", "change"]].to_numpy().tolist() == [
        ["003.png", "added"],
        *loose,
        ["014.png", "relabelled"],
        ["021.png", "deleted"],
    ]


def test_a_check_survives_undo_a_skip_a_restart_and_taking_work_out(
    faulty, begin, truth, dispatcher_of, exported, status
):
    dispatcher = begin("--existing=old.json", "--check")
    first, untouched = dispatcher.next(1), exported().to_csv(index=False)
    dispatcher.answer(1, first["id"], to_reply(Simulated(truth, 0.7)(first)))
    History(dispatcher.campaign, 1).undo("undo")
    assert (dispatcher.next(1)["proposals"], status()["changes"]) == (first["proposals"], {})
    give(dispatcher, "skip")
    assert exported().to_csv(index=False) == untouched
    History(dispatcher.campaign, 1).undo("again")

    annotate(dispatcher := dispatcher_of(Path("job")), truth)
    assert status()["done"]
    steps.revoke(dispatcher.campaign, "first", redo=True)
    assert (exported().to_csv(index=False), status()["done"]) == (untouched, False)
    steps.admit(dispatcher.campaign, ["first"])
    annotate(dispatcher, truth)
    assert is_right(dispatcher, truth)


def test_planted_checks_never_reach_existing_labels(faulty, begin, truth, status):
    dispatcher = begin("--existing=old.json", "--check", "campaign.check_share=0.03")
    annotate(dispatcher, truth)
    assert is_right(dispatcher, truth)
    (person,) = (each for each in status()["annotators"] if each["answers"])
    assert (person["controls"] > 0, person["accuracy"]) == (True, 1)


def test_a_check_ends_at_a_certificate(faulty, begin, truth, iad_ok, status):
    target = "auto_accept.precision=0.7", "auto_accept.recall=0.7"
    annotate(dispatcher := begin("--existing=old.json", "--check", *target), truth)
    found = status()["certificate"]
    assert min(found["precision"], found["recall"]) >= 0.7
    assert found["unseen"] + found["audited"] == 26 > found["audited"] > 0  # four are empty
    assert (found["trusted_existing"], is_right(dispatcher, truth)) == (0, True)
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    assert "which are existing ones" in Path("out/CERTIFIED.md").read_text()


def test_an_audit_counts_the_errors_that_the_detector_shares(truth, tmp_path, iad_ok):
    """All blue blocks lack their box, so no detector learns of them."""
    write_coco(
        truth.with_objects(truth.objects.take(truth.objects.label == 2)), tmp_path / "a.json"
    )
    given = (
        "dataset.path=photos/truth.json",
        "detector=colours",
        "methods=[IAD]",
        "hydra.run.dir=run",
    )
    target = "auto_accept.precision=0.9", "auto_accept.recall=0.9", "existing.empty=background"
    iad_ok("every-object", *given, "existing.path=a.json", "existing.check=true", *target)
    recall = pd.read_csv("run/results.csv").set_index("method").recall
    assert recall["IAD"] < 0.7 < 0.9 <= recall["IAD-Auto"]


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


def test_inspect_ranks_the_errors_first(faulty, iad_ok):
    given = "dataset.path=old.json", "dataset.images=photos", "detector=colours"
    assert "1 missing, 1 loose, 1 misnamed, 1 doubled" in iad_ok("inspect", "--errors", *given)
    first = pd.read_csv("label-errors/errors.csv").head(4).sort_values("image")
    assert first.error.tolist() == ["missing", "loose", "misnamed", "doubled"]
    assert set(pd.read_csv("label-errors/images.csv").image[:4]) == set(first.image)
    assert Path("label-errors/errors.jpg").stat().st_size > 10_000


def test_a_loose_label_is_put_right_in_a_browser(browser, truth, iad_ok, exported, tmp_path):
    """The owner's own detections serve, with no detector that learns."""
    to_frame(truth).assign(score=0.99).to_csv(tmp_path / "found.csv", index=False)
    boxes = truth.objects.boxes.copy()
    boxes[0, 2] -= 15
    write_coco(truth.with_objects(replace(truth.objects, boxes=boxes)), tmp_path / "old.json")
    given = "--existing=old.json", "--check", "--detections=found.csv", "detector.effort=0"
    iad_ok(
        "campaign", "init", "job", "--images=photos", *given, NO_CHECKS, "questions=[adjust,draw]"
    )
    with hosting(tmp_path / "job") as port:
        tab = Tab.join(browser, port)
        question = tab.question()
        assert (question["box"], boxes[0].tolist() in question["boxed"]) == (
            boxes[0].tolist(),
            False,
        )
        x, y = boxes[0, 2], boxes[0, 1::2].mean()
        tab.drag(tab.at(x, y), tab.at(x + 15, y))
        tab.press("1")
        assert tab.faults == []
    table = exported()
    assert table[CORNERS].to_numpy() == pytest.approx(truth.objects.boxes, abs=0.6)
    assert table.source.tolist() == ["mended"] + ["existing"] * (len(boxes) - 1)


def test_a_label_that_is_moved_after_a_planted_check_is_not_asked_again(
    truth, begin, exported, tmp_path
):
    boxes = truth.objects.boxes.copy()
    boxes[::4, 2] -= 0.55 * (boxes[::4, 2] - boxes[::4, 0])
    write_coco(truth.with_objects(replace(truth.objects, boxes=boxes)), tmp_path / "old.json")
    annotate(begin("--existing=old.json", "--check", "campaign.check_share=0.03"), truth)
    assert len(exported()) == len(boxes)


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


def test_a_larger_budget_lets_a_check_go_on(faulty, begin, truth, iad_ok, dispatcher_of, status):
    annotate(begin("--existing=old.json", "--check", "budget.hours=0.004"), truth)
    assert (status()["done"], status()["checking"], status()["unlabelled"]) == (True, True, 4)
    iad_ok("campaign", "update", "job", "--hours=5")
    annotate(dispatcher := dispatcher_of(Path("job")), truth)
    assert (is_right(dispatcher, truth), status()["checking"]) == (True, False)


def test_a_certificate_covers_images_that_were_only_completed_or_skipped(
    truth, begin, status, tmp_path
):
    """A third of the boxes are missing, so that asking what else is missing pays."""
    write_coco(truth.with_objects(truth.objects.take(np.arange(78) % 3 > 0)), tmp_path / "old.json")
    target = "auto_accept.precision=0.7", "auto_accept.recall=0.7", "error_seconds=60"
    give(dispatcher := begin("--existing=old.json", "--check", *target), "skip")
    annotate(dispatcher, truth)
    annotations = dispatcher.campaign.annotations
    assert any(plan.whole for plan in dispatcher.job.check.plans)
    assert not annotations.completed[annotations.rows("existing")["item"]].any()
    (audit,) = dispatcher.job.delivery.audits
    assert audit.is_member[annotations.ended_as("skipped")].all()


def test_labels_that_lack_many_boxes_stop_teaching_the_detector(truth, iad_ok, monkeypatch):
    true, learn, lessons = truth.objects, Colours.learn, []
    is_kept = np.diff(true.image, prepend=-1) > 0  # an image's first box
    write_coco(truth.with_objects(true.take(is_kept)), Path("old.json"))

    def noting(self, model, annotated, *rest):
        lessons.append([len(a.labels) == np.sum(true.image == a.image) for a in annotated])
        return learn(self, model, annotated, *rest)

    monkeypatch.setattr(Colours, "learn", noting)
    monkeypatch.setattr(planner, "ENOUGH_BOXES", 5)
    monkeypatch.setattr(planner, "SMALLEST_ROUND", 5)
    monkeypatch.setattr(planner, "TRIAL", 1)
    given = "dataset.path=photos/truth.json", "detector=colours", "hydra.run.dir=run"
    iad_ok("every-object", *given, "existing.path=old.json", "existing.check=true", "methods=[IAD]")
    assert [all(each) for each in lessons[:3]] == [False] * 3  # the folds
    assert any(all(each) and len(each) < IMAGES / 2 for each in lessons)
    assert pd.read_csv("run/results.csv").recall.item() > 0.95
