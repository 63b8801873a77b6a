"""From photos to masks in one campaign, and the grid and the editor of masks."""

import json
from pathlib import Path

import numpy as np
import pytest

from iad_cli import Campaign
from iad_cli.campaign.campaign import open_campaign, read_campaign
from iad_cli.campaign.images.mask_editor import MaskEditor, Stroke
from iad_cli.core.masks import decode, encode
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.engine.annotations import NOBODY, ItemState, Proposal
from iad_cli.engine.effects import AddBox, ChangeSet, FinishImage
from scripts.trials.simulated_client import Simulated, serving
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.hands import HANDS, middle
from tests.campaign.tabs import Tab, hosting
from tests.campaign.test_certified_masks import filled
from tests.generated import write_mask_case

JOB = Path("job")
SMALL = "segmenter.size=256", "segmenter.small_side=12"


def test_a_page_goes_from_boxes_to_masks_by_itself(
    browser, sam2, shapes, objects, tiny, iad_ok, status
):
    truth = shapes(2)
    objects("--masks", *tiny, *SMALL, "k_iou=0.8", questions=None)
    with serving(JOB) as port:
        tab, simulated = Tab.join(browser, port), Simulated(truth, 0.7)
        while (question := tab.question())["kind"] != "wait":
            tab.page.request.post(f"{tab.page.url}answer", data=simulated(question))
            if question["progress"]["done"] == 1 and not Path("early.csv").exists():
                said = iad_ok(
                    "campaign", "export", "job", "--format=csv", "--to=early.csv", "--no-detector"
                )
                assert "The masks begin once" in said
        tab.page.reload(timeout=120_000)
        tab.page.wait_for_selector("body.masks #guide[open]", timeout=300_000)
        assert "80%" in tab.dismiss("#guide")
        while tab.ready() != "done":
            tab.press("Enter" if tab.ready() == "review" else "1")
        assert tab.faults == []
    assert (status()["coverage"], status()["annotators"][0]["answers"] > 0) == (1, True)
    iad_ok("campaign", "export", "job", "--format=coco", "--to=masks.json")
    masks = load_true_masks(DatasetSettings("masks.json", images="photos")).masks
    areas = [decode(counts, (160, 120)).sum() for counts in masks.counts]
    assert areas == pytest.approx(
        np.diff(truth.objects.boxes.reshape(-1, 2, 2), axis=1).prod(axis=2).ravel(), rel=0.15
    )
    assert "Wrote 6 boxes" in iad_ok(
        "campaign", "export", "job", "--boxes", "--format=csv", "--to=boxes.csv", "--no-detector"
    )


def test_the_page_says_when_the_masks_cannot_be_made(browser, shapes, objects, tiny, status):
    simulated = Simulated(shapes(1), 0.7)
    Path("no-model").mkdir()
    objects("--masks", *tiny, f"segmenter.model={Path('no-model').resolve()}")
    with serving(JOB) as port:
        tab = Tab.join(browser, port)
        while (question := tab.question())["kind"] != "wait":
            tab.page.request.post(f"{tab.page.url}answer", data=simulated(question))
        tab.page.reload()
        tab.page.get_by_text("their masks could not be made").wait_for(timeout=300_000)
        assert "no-model" in status()["learner"]["failure"]


@pytest.mark.filterwarnings("ignore:Files that are not")
def test_new_photos_get_boxes_and_then_masks_once_the_masks_have_begun(sam2, shapes, iad_ok):
    shapes(2)
    Path("photos/001.png").rename("later.png")

    def box_and_mask(name):
        asked = job.answer(name, job.ask(name), "box", seconds=1, box=(10, 10, 50, 50))
        asked = job.answer(name, asked, "done", seconds=1)
        assert job.answer(name, asked, "yes", seconds=1)["kind"] == "done"
        return asked["kind"], asked["image"]

    given = {"images": "photos", "objects": ["red"], "masks": True, "learn": False}
    with Campaign.create("job", *SMALL, "questions=[verify,draw]", NO_CHECKS, **given) as job:
        assert box_and_mask("me") == ("mask", "000.png")
        link = iad_ok("campaign", "add", "job", "late")
        Path("later.png").rename("photos/001.png")
        assert "get their boxes first" in iad_ok("campaign", "update", "job")
        assert box_and_mask("late") == ("mask", "001.png")
        assert (job.status()["accepted"], job.status()["coverage"]) == (2, 1)
    assert iad_ok("campaign", "add", "job", "late") == link


@pytest.mark.filterwarnings("ignore:Files that are not")
def test_python_goes_on_to_masks_and_one_without_a_box_is_done(sam2, shapes, iad):
    shapes(1)
    given = {"images": "photos", "objects": ["red"], "masks": True, "learn": False}
    with Campaign.create("empty", *SMALL, **given) as job:
        assert job.answer("me", job.ask("me"), "done", seconds=1)["kind"] == "done"
    with Campaign.create("job", *SMALL, "questions=[verify,draw]", **given) as job:
        asked = job.answer("me", job.ask("me"), "box", seconds=1, box=(10, 10, 50, 50))
        assert job.answer("me", asked, "done", seconds=1)["kind"] == "mask"
    with Campaign.open("job") as job:
        assert job.answer("me", job.ask("me"), "yes", seconds=1)["kind"] == "done"


@pytest.mark.filterwarnings("ignore:Files that are not")
def test_an_export_of_masks_says_that_nobody_has_seen_their_boxes(sam2, shapes, iad_ok):
    shapes(1)
    given = {"images": "photos", "objects": ["red"], "masks": True, "learn": False}
    Campaign.create("job", *SMALL, "questions=[verify,draw]", NO_CHECKS, **given).close()
    with open_campaign(JOB) as boxes:
        changes = ChangeSet(boxes.annotations, NOBODY)
        changes.apply(
            [AddBox(Proposal((10, 10, 50, 50), 0), "unasked"), FinishImage()], ItemState(0)
        )
        boxes.record(boxes.job.step_of("auto-accept", changes))
        said = boxes.job.describe_certificate()
    with Campaign.open("job") as job:
        job.answer("me", job.ask("me"), "yes", seconds=1)
    iad_ok("campaign", "export", "job", "--format=coco", "--to=masks.json")
    assert json.loads(Path("masks.json").read_text())["info"]["certified"].endswith(
        f"those: {said}"
    )


@pytest.fixture
def given_masks(iad_ok, tmp_path):
    write_mask_case(tmp_path, images=8)
    iad_ok(
        "campaign",
        "init",
        "job",
        "--masks",
        "--images=images",
        "--labels=truth.json",
        "--detections=masks.json",
        NO_CHECKS,
    )


@pytest.mark.parametrize("kind", HANDS)
def test_a_wrong_mask_of_a_grid_comes_alone_and_is_painted(
    browser, given_masks, iad_ok, monkeypatch, kind
):
    monkeypatch.setattr(MaskEditor, "_embed", lambda *_: None)  # the brush needs no segmenter
    with hosting(JOB) as port:
        hand = kind(browser, port)
        tab, page, singly = hand.tab, hand.page, 0
        while tab.ready() != "review":
            singly += bool(hand.send("Yes", "1"))
        assert len(grid := tab.question()["proposals"]) > 1
        if kind is HANDS[1]:
            hand.pick(0)
            hand.press("Delete", "Delete")
        else:
            place = page.locator(".mask").first.bounding_box()
            hand.point(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)
        assert hand.send("Done: 1 changed", "Enter") == "mask"
        alone = tab.question()
        assert (alone["image"], alone["class"]) == (grid[0]["image"], grid[0]["class"])
        hand.press("Edit", "Enter")
        hand.press("Stop editing", "Escape")
        assert page.is_visible("button:has-text('Leave as a box')")
        for button in (("Edit", "Enter"), ("Brush", "p"), ("Remove", "x")):
            hand.press(*button)
        assert ("right" in page.inner_text("#prompt"), "Paint" in page.inner_text("#prompt")) == (
            False,
            True,
        )
        x, y = middle(alone["box"])
        hand.point(*tab.at(x, y))
        page.wait_for_selector("button:has-text('Keep the mask'):visible")
        path = page.get_attribute("path.asked", "d")
        hand.send("Keep the mask", "Enter")
        assert tab.faults == []
    rings = [[p.split(",") for p in ring.split()] for ring in path.replace("M", "").split("z")[:-1]]
    on_screen = filled([np.array(ring, dtype=float) for ring in rings], alone["size"])
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
    listed = json.loads(Path("out.json").read_text())["annotations"]
    assert (
        sorted(each["source"] for each in listed)
        == ["mended"] + ["reviewed"] * (len(grid) - 1) + ["verified"] * singly
    )
    (edited,) = (each["segmentation"]["counts"] for each in listed if each["source"] == "mended")
    assert (decode(edited, alone["size"]) == on_screen).all()
    assert filled(alone["outline"], alone["size"])[int(y), int(x)] > on_screen[int(y), int(x)]


def test_a_click_changes_only_the_part_that_it_touches(given_masks, monkeypatch):
    with read_campaign(JOB) as campaign:
        editor, size = MaskEditor.of(campaign, None, "cpu"), campaign.job.items.size(0)

    def pixels(*boxes):
        found = np.zeros(size[::-1].astype(int), dtype=bool)
        for x0, y0, x1, y1 in boxes:
            found[y0:y1, x0:x1] = True
        return found

    # The segmenter drops most of the mask, and finds two further parts.
    found = pixels((15, 5, 30, 20), (0, 25, 5, 28))
    monkeypatch.setattr(editor, "_regions", lambda _, clicks: [found == clicks[-1].adds])
    shown, click = encode(pixels((5, 5, 20, 20))), Stroke(((25, 10),), True)
    assert editor.edit(0, shown, (click,)) == encode(pixels((5, 5, 30, 20)))
    assert editor.edit(0, shown, (click, Stroke(((7, 7),), False))) == encode(
        pixels((15, 5, 30, 20))
    )
    assert editor.edit(0, shown, (Stroke(((10, 23),), True),)) == shown
