"""Jobs that check existing labels for errors."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import load_dataset as load
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.review import steps
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.formats.frames import to_frame
from iad_cli.jobs.objects.existing import planner
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply
from tests.campaign.answering import give
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.existing.annotating import CORNERS, IMAGES, annotate, is_right
from tests.campaign.tabs import Tab, hosting
from tests.end_to_end.test_trainable_plugin import Colours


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
