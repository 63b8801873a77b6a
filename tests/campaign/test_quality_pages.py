"""Checks, the review box by box, and updates of a served campaign, in real Chromium."""

import json
import re
from pathlib import Path

import pytest

from iad_cli.campaign.campaign import read_campaign
from iad_cli.core.masks import decode
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work
from tests.campaign.conftest import INIT_MASKS
from tests.campaign.tabs import Page, Tab, hosting
from tests.campaign.test_certified_masks import judge_of
from tests.campaign.test_checks import CHECKS
from tests.campaign.test_review_page import owners_link
from tests.generated import write_mask_case

JOB = Path("job")


class Owner(Page):
    def __init__(self, browser, port, address="review"):
        context = browser.new_context(viewport={"width": 1280, "height": 800})
        super().__init__(context, f"http://127.0.0.1:{port}{owners_link(JOB)}{address}")
        self.page.wait_for_selector("[data-loaded], .status")

    def edit(self, action, *arguments):
        with self.page.expect_response(re.compile("/(images/|steps|preview)")):
            action(*arguments)
        self.page.wait_for_selector("#editor[data-ready]")

    def close(self):
        with self.page.expect_response("**/steps"):
            self.page.keyboard.press("Escape")
        self.page.wait_for_selector("[data-loaded]")

    def select(self, first, last):
        self.page.click(f".tick >> nth={first}")
        self.page.click(f".tick input >> nth={last}", modifiers=["Shift"])

    def told(self, text):
        self.page.wait_for_selector(f"#selection:enabled #done:has-text('{text}')")


@pytest.mark.parametrize("key", ["1", "n"], ids=["accepts", "overlooks"])
def test_somebody_careless_is_paused_until_the_owner_restarts_them(
    browser, blocks, iad_ok, status, key
):
    true = blocks(CHECKS, images=30, questions="verify,draw")
    with hosting(JOB) as port:
        tab = Tab.join(browser, port, name="hasty")
        assert "on purpose" in tab.page.text_content("#guide")
        while (question := tab.question())["kind"] != "stopped":
            drawn = [box for box in true if list(box) not in question["boxed"]]
            is_wrong = question["kind"] == "verify" and (
                tuple(question["box"]) not in true or question["class"] != "red"
            )
            if question["kind"] == "complete" and drawn and key == "1":
                tab.do(tab.drag_box, drawn[0])
            elif question["kind"] == "complete":
                tab.press("n")
            else:
                tab.press("0" if is_wrong and key == "n" else "1")
        assert ("You are paused" in tab.page.inner_text("#prompt"), status()["boxes"]) == (True, 0)
        owner = Owner(browser, port, "status")
        assert (
            f"hasty is stopped: they {'accepted' if key == '1' else 'overlooked'}"
            in owner.page.inner_text(".trouble")
        )
        iad_ok("campaign", "add", "job", "hasty")
        tab.page.wait_for_selector("body[data-kind=verify], body[data-kind=complete]")
        assert tab.faults + owner.faults == []


def test_a_spoilt_mask_looks_like_its_original_and_can_be_left_as_a_box(
    browser, iad_ok, tmp_path, status
):
    write_mask_case(tmp_path, images=30)
    iad_ok(*INIT_MASKS, "controls.test_size=0", "questions=[verify,draw]")
    with hosting(JOB) as port:
        tab = Tab.join(browser, port)

        def looks():
            shapes = tab.page.locator(".shapes rect.unasked").count()
            buttons = tab.page.locator("#actions button:enabled:visible").all_inner_texts()
            return shapes, buttons, tab.page.inner_text("#prompt")

        def is_spoilt():
            with read_campaign(JOB) as campaign:
                return "originals" in campaign.store.shown()[0][2].replace('"originals":{}', "")

        while not is_spoilt():
            tab.press("s")
        spoilt, picture = looks(), tab.page.request.get(tab.page.url + tab.question()["picture"])
        tab.press("n")
        assert (is_spoilt(), looks()) == (False, spoilt)
        assert (
            tab.page.request.get(tab.page.url + tab.question()["picture"]).body() != picture.body()
        )
        tab.press("1")
    assert (status()["annotators"][0]["accuracy"], status()["accepted"]) == (1, 1)


def test_one_crop_is_approved_or_sent_back_and_its_image_keeps_the_others(
    browser, shapes, objects, dispatcher_of, status
):
    exact, dispatcher = Simulated(shapes(1), 0.7), dispatcher_of(objects())
    work(dispatcher, exact)
    with hosting(JOB) as port:
        owner = Owner(browser, port)
        owner.edit(owner.page.click, ".card")
        owner.edit(owner.page.keyboard.press, "1")
        owner.edit(owner.page.keyboard.press, "0")
        owner.close()
        assert [owner.page.locator(each).count() for each in (".card", ".reviewed")] == [2, 1]
        assert re.fullmatch(
            r"Sent back 1 box of \w+ in 000.png. Undo\nApproved 1 box of \w+ in 000.png. Undo",
            owner.page.inner_text("#steps"),
        )
    dispatcher.campaign.catch_up()
    assert [len(each["boxed"]) for each in work(dispatcher, exact)] == [2, 3]
    assert (status()["done"], owner.faults) == (True, [])


def test_many_are_selected_and_each_action_is_one_step(
    browser, shapes, objects, dispatcher_of, exported, status
):
    exact = Simulated(shapes(4), 0.7)
    work(dispatcher_of(objects(classes="red,blue,green")), exact)
    with hosting(JOB) as port:
        owner = Owner(browser, port, "review#order=newest")
        page = owner.page
        owner.select(0, 3)
        page.select_option("#relabel", label="green")
        owner.told("Relabelled 4 boxes")
        assert sum(exported()["class"] == "green") == 4
        owner.select(4, 6)
        page.dblclick("#selection >> text=Delete")
        owner.told("Deleted 3 boxes")
        assert len(exported()) == 9
        page.click("#done button")
        page.wait_for_selector("#count:has-text('12 in all')")
        owner.select(10, 11)
        page.click("#selection >> text=Send back")
        owner.told("Sent back 2 boxes")
        assert (status()["boxes"], status()["finished"]) == (10, 3)
        page.check("#all")
        page.click("#selection >> text=Approve")
        owner.told("Approved 10 boxes in 4 images")
        assert [page.locator(each).count() for each in (".reviewed", "#steps li")] == [10, 5]
        assert owner.faults == []


def test_a_skipped_image_is_finished_by_the_owner(
    browser, shapes, objects, dispatcher_of, exported
):
    shapes(1)
    give(dispatcher_of(objects()), "skip")
    with hosting(JOB) as port:
        owner = Owner(browser, port, "review#source=skipped")
        owner.edit(owner.page.click, ".card")
        owner.edit(owner.drag_box, (20, 20, 60, 70))
        assert "in no export" in owner.page.inner_text("#prompt")
        assert not owner.page.is_visible("text=All is right")
        owner.edit(owner.page.keyboard.press, "n")
        assert owner.page.inner_text("#hint").startswith("Finished 000.png.")
    assert (exported().annotator.tolist(), owner.faults) == (["(owner)"], [])


def test_a_skipped_pair_gets_the_owners_box(browser, boxes, dispatcher_of, status):
    give(dispatcher_of(boxes()), "skip")
    with hosting(JOB) as port:
        owner = Owner(browser, port, "review#source=skipped")
        owner.edit(owner.page.click, ".card")
        owner.edit(owner.drag_box, (20, 20, 60, 70))
    assert (status()["skipped_count"], status()["drawn"], owner.faults) == (0, 1, [])


@pytest.fixture
def certified(iad_ok, tmp_path, dispatcher_of):
    """Finish a job of masks on all images but five, which are moved to `later`."""
    write_mask_case(tmp_path, images=155)
    Path("later").mkdir()
    for number in range(5):
        Path(f"images/{number}.png").rename(f"later/{number}.png")
    files = "--images=images", "--labels=truth.json", "--detections=masks.json"
    iad_ok("campaign", "init", "job", "--masks", *files, "certify.precision=0.8", "k_iou=0.6")
    work(dispatcher_of(JOB), judge := judge_of(tmp_path / "truth.json", 0.6))
    return judge


def test_the_owner_edits_an_unseen_mask_and_gives_one_to_an_object_without(
    browser, certified, status, iad_ok
):
    def mended():
        Path("out.json").unlink(missing_ok=True)
        iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json")
        found = json.loads(Path("out.json").read_text())["annotations"]
        return [
            decode(a["segmentation"]["counts"], (100, 80)) for a in found if a["source"] == "mended"
        ]

    before = status()
    with hosting(JOB) as port:
        for source in ("unasked", "no mask"):
            owner = Owner(browser, port, f"review#source={source}")
            owner.edit(owner.page.click, ".card")
            for key in ("z", "Enter", "p"):
                owner.page.keyboard.press(key)
            owner.edit(owner.drag, owner.at(90, 72), owner.at(96, 76))
            owner.edit(owner.page.keyboard.press, "Enter")
            assert owner.faults == []
        assert [mask[74, 93] for mask in mended()] == [True, True]
        after = status()
        assert (after["unseen"], after["accepted"]) == (
            before["unseen"] - 1,
            before["accepted"] + 1,
        )
        owner.edit(owner.page.keyboard.press, "u")
        assert len(mended()) == 1


def test_a_job_of_masks_gains_photos_while_it_is_served(browser, certified, status, iad_ok):
    before = status()
    with hosting(JOB) as port:
        tab = Tab.join(browser, port)
        assert tab.ready() == "done"
        for file in Path("later").iterdir():
            file.rename(Path("images") / file.name)
        assert "New images: 5" in iad_ok("campaign", "update", "job", "--labels=truth.json")
        tab.page.wait_for_selector("body:not([data-kind=done])")
        asked = set()
        while (question := tab.question())["kind"] != "done":
            asked |= {
                each["image"] for each in (question, *question["proposals"]) if "image" in each
            }
            tab.page.request.post(f"{tab.page.url}answer", data=certified(question))
    assert asked >= {f"{number}.png" for number in range(5)}
    assert (status()["masks"], status()["unseen"]) == (before["masks"] + 10, before["unseen"])
    assert status()["certified_precision"] >= 0.8


def test_a_class_is_added_while_people_work_and_the_status_page_agrees_with_itself(
    browser, shapes, objects, dispatcher_of, iad_ok, status
):
    exact = Simulated(shapes(30), 0.7)
    objects(CHECKS, "campaign.lease_seconds=2")
    iad_ok("campaign", "add", "job", "first", "W" * 60)
    work(dispatcher_of(JOB), exact, annotator=2)
    with hosting(JOB) as port:
        tab = Tab.join(browser, port, name="late")
        iad_ok("campaign", "update", "job", "--objects=red,blue,green")
        tab.page.wait_for_selector("body[data-kind=complete] #classes >> text=green")
        tab.ready()
        tab.press("n")
        tab.page.wait_for_timeout(3500)
        page = Owner(browser, port, "status").page
        (worked,) = re.findall(r"Worked: (\S+) hours", page.inner_text("body"))
        assert f"{worked} hours of work" in page.text_content(".plots")
        assert page.locator("td.text").all_inner_texts() == ["idle"] * 4
        assert "Precision" in page.inner_text(".wide >> nth=0")
        fits = "(all) => all.every((each) => each.scrollWidth <= each.clientWidth)"
        assert page.locator(".wide").evaluate_all(fits)
    assert status()["finished"] == 1
