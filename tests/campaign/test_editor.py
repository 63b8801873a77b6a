"""Each question by mouse, keyboard and touch, in Chromium. The export is what was on screen."""

from pathlib import Path

import numpy as np
import pytest

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.review import steps
from tests.campaign.hands import HANDS, Finger, middle
from tests.campaign.tabs import Tab, hosting

JOB, CORNERS = Path("job"), ["x0", "y0", "x1", "y1"]
COLOURS = {"#00e676": "red", "#ff4fa3": "blue"}
each_hand = pytest.mark.parametrize("kind", HANDS)


def assert_exported(shown, table):
    kept = [each for each in shown if not each["deleted"]]
    kept.sort(key=lambda each: (np.round(each["box"]).tolist(), COLOURS[each["colour"]]))
    table = table.sort_values(
        [*CORNERS, "class"], key=lambda c: c if c.name == "class" else c.round()
    )
    assert table["class"].tolist() == [COLOURS[each["colour"]] for each in kept]
    assert table[CORNERS].to_numpy() == pytest.approx(np.array([e["box"] for e in kept]), abs=0.05)


@each_hand
def test_a_box_is_adjusted_verified_relabelled_or_rejected(browser, blocks, exported, kind):
    true = blocks(count=4, loose=20, questions="adjust,draw")
    with hosting(JOB) as port:
        hand = kind(browser, port)
        hand.pick(0)
        hand.move_right_edge(0, -20)
        (adjusted,) = hand.tab.shown()
        assert adjusted["box"] == pytest.approx(true[0], abs=1)
        answers = ("Yes", "1"), ("Yes", "1"), ("blue", "3"), ("No", "0")
        assert [hand.send(*each) for each in answers][-1] == "complete"
        shown = hand.tab.shown()
        assert (hand.send("Nothing is missing", "n"), hand.tab.faults) == ("done", [])
    assert_exported(shown, table := exported())
    assert table.source.tolist() == ["mended", "verified", "relabelled"]
    assert table[CORNERS].iloc[0].tolist() == pytest.approx(adjusted["box"], abs=0.05)


@each_hand
@pytest.mark.parametrize("is_grid", [False, True])
def test_a_review_is_edited_undone_reloaded_and_sent(browser, blocks, exported, kind, is_grid):
    true = blocks(images=4, count=1, loose=20) if is_grid else blocks(count=5, loose=20)
    with hosting(JOB) as port:
        hand = kind(browser, port)
        tab, first = hand.tab, int(np.argmin([each["box"][0] for each in hand.tab.shown()]))
        assert tab.page.locator("#stage image").count() == (4 if is_grid else 1)
        hand.pick(first)
        hand.move_right_edge(first, -20)
        hand.pick((first + 1) % 4)
        hand.press("blue", "3")
        hand.pick((first + 2) % 4)
        hand.press("Delete", "Delete")
        shown = tab.shown()
        hand.press("Undo", "Control+z")
        assert not any(each["deleted"] for each in tab.shown())
        tab.page.reload()
        tab.ready()
        hand.press("Redo", "Control+y")
        assert tab.shown() == shown
        assert shown[first]["box"] == pytest.approx(true[0], abs=1)
        assert hand.send("Done: 3 changed", "Enter") == "complete"
        assert (hand.send("Undo", "Control+z"), tab.shown()) == ("review", shown)
        hand.send("Done: 3 changed", "Enter")
        while hand.send("Nothing is missing", "n") != "done":
            pass
        assert tab.faults == []
    assert_exported(shown, table := exported())
    assert sorted({*table.source}) == ["mended", "relabelled", "reviewed"]


SHOWS_OFFER = """([left, , , bottom]) => {
    const { x, y, height } = document.querySelector("#stage rect.asked")?.getBBox() ?? {};
    return x < left + 0.01 && Math.abs(y + height - bottom) < 0.01;
}"""


@each_hand
def test_clicks_are_completed_to_a_box_and_four_of_them_draw_it(browser, blocks, exported, kind):
    true = blocks(count=3, found=1, questions="verify,click,draw")
    with hosting(JOB) as port:
        hand = kind(browser, port)
        tab = hand.tab
        assert hand.send("Yes", "1") == "complete"
        x0, y0, x1, _ = true[1]
        for point in ((x0 + 4, y0), (x1, y0 + 20)):
            with tab.page.expect_response("**/preview") as reply:
                hand.point(*tab.at(*point))
            tab.page.wait_for_function(SHOWS_OFFER, arg=reply.value.json()["data"])
        offer = tab.shown()[-1]["box"]
        assert offer == pytest.approx(true[1], abs=6)
        assert offer[1:3] == pytest.approx([y0, x1], abs=1.1)
        hand.press("Nothing is missing", "n")
        assert "not finished" in tab.page.inner_text("#hint")
        hand.send("Keep the box", "Enter")
        assert tab.shown()[-1]["box"] == pytest.approx(offer, abs=0.05)
        hand.press("blue", "3")
        *three, last = tab.extreme_points(true[2])
        for point in three:
            hand.point(*point)
        tab.do(hand.point, *last)
        shown = tab.shown()
        assert shown[-1]["box"] == pytest.approx(true[2], abs=1.1)
        assert (hand.send("Nothing is missing", "n"), tab.faults) == ("done", [])
    assert_exported(shown, table := exported())
    assert table.source.tolist()[:2] == ["verified", "clicked"]


@each_hand
def test_a_pair_is_asked_for_drawn_and_edited_from_the_history(
    browser, iad_ok, blocks, exported, kind
):
    true = blocks(count=1)
    iad_ok("campaign", "init", "pairs", "--images=photos", "--classes=red", "campaign.strategy=D")
    with hosting(Path("pairs")) as port:
        hand = kind(browser, port)
        assert (hand.tab.ready(), hand.send("Yes", "1")) == ("present", "draw")
        for point in hand.tab.extreme_points(np.add(true[0], [0, 0, 30, 0])):
            hand.point(*point)
        hand.press("Not in this image", "n")
        assert "not finished" in hand.page.inner_text("#hint")
        assert hand.send("Keep the box", "Enter") == "done"
        hand.tab.do(hand.page.click, "#history img")
        hand.tab.do(hand.move_right_edge, 0, -30 if kind is not HANDS[1] else -1)
        shown = hand.tab.shown()
        assert shown[0]["box"][2] < true[0][2] + 29.5
        assert (hand.send("Back to work", "Escape"), hand.tab.faults) == ("done", [])
    assert_exported(shown, exported("pairs"))


def test_a_box_that_was_drawn_or_edited_takes_no_further_gesture_or_key(browser, blocks, exported):
    blocks(questions="draw")
    with hosting(JOB) as port:
        tab = Tab.join(browser, port)
        tab.do(tab.drag_box, (20, 20, 60, 60))
        tab.do(tab.drag_box, (60, 60, 100, 100))
        tab.page.keyboard.down("Control")  # a Mac's right click
        tab.page.mouse.click(*tab.at(40, 40))
        tab.page.keyboard.up("Control")
        tab.do(tab.drag, tab.at(20, 30), tab.at(10, 30))
        tab.page.keyboard.press("3")
        tab.do(tab.drag_box, (200, 20, 240, 60))
        tab.page.mouse.click(*tab.at(220, 40), button="right")
        tab.press("2")
        assert tab.page.get_attribute("#classes [aria-pressed=true]", "value") == "red"
        tab.do(tab.drag_box, (300, 20, 340, 60))
        tab.page.keyboard.press("3")
        tab.page.reload()
        tab.ready()
        tab.do(tab.drag_box, (300, 120, 340, 160))
        tab.press("n")
    table = exported()
    assert table["class"].tolist() == ["red"] * 4 + ["blue"]
    expected = np.array([[10, 20, 60, 60], [60, 60, 100, 100]])
    assert table[CORNERS].to_numpy()[:2] == pytest.approx(expected, abs=0.6)


def test_a_fingers_pan_beside_a_small_box_leaves_it(browser, blocks):
    blocks(questions="draw")
    with hosting(JOB) as port:
        hand = Finger(browser, port)
        hand.tab.do(hand.tab.tap_box, (100, 100, 116, 116))
        hand.press("Select", "e")
        hand.pick(0)
        (before,) = hand.tab.shown()
        x, y = before["screen"][2] + 18, middle(before["screen"])[1]
        hand.drag((x, y), (x + 100, y))
        (after,) = hand.tab.shown()
        assert after["box"] == pytest.approx(before["box"], abs=0.01)
        assert after["screen"][0] > before["screen"][0] + 50
        hand.press("Guide", "h")
        assert "right button" not in hand.page.inner_text("#guide")


def test_any_earlier_image_opens_in_one_step_and_gains_a_box(browser, blocks, exported):
    blocks(images=3, questions="draw")
    with hosting(JOB) as port:
        tab = Tab.join(browser, port)
        first = tab.question()["image"]
        assert [tab.press(key) for key in "nsn"][-1] == "done"
        assert tab.do(tab.page.click, "#history button >> nth=3") == "earlier"
        tab.do(tab.drag_box, (20, 20, 60, 60))
        assert (tab.press("Control+z"), tab.shown()) == ("earlier", [])
        tab.press("Control+Shift+z")
        assert exported().image.tolist() == [first]
        tab.press("l")
        assert "You skipped this." in tab.page.inner_text("#prompt")
        assert [tab.press(key) for key in "an"] == ["complete", "done"]
        with open_campaign(JOB) as campaign:
            campaign.record(steps.send_back(campaign.job, [0]))
        tab.page.wait_for_selector("[data-kind=complete]")
        assert tab.faults == []


@pytest.mark.parametrize("width", [1280, 768, 390])
def test_a_yes_or_no_shows_few_controls_and_hides_nothing(browser, objects, shapes, width):
    with hosting(objects(found=shapes(1), questions="adjust,draw")) as port:
        tab = Tab.join(browser, port, (width, 800))
        tab.page.keyboard.press("v")
        assert not tab.page.is_visible(".asked")
        tab.press("1")
        assert tab.page.is_visible(".asked")
        controls = tab.page.locator("footer :is(button, summary):visible").all_inner_texts()
        assert sorted(text.split()[-1] for text in controls) == [
            "No",
            "Skip",
            "Undo",
            "View",
            "Yes",
        ]
        header, name, stage, strip = (
            tab.page.locator(each).bounding_box()
            for each in ("header", "h1 b", "#stage", "#history")
        )
        assert name["y"] + name["height"] <= header["height"] <= stage["y"]
        is_beside = strip["x"] + strip["width"] <= stage["x"]
        assert is_beside or strip["y"] >= stage["y"] + stage["height"]
        assert tab.page.evaluate("document.documentElement.scrollWidth") == width


def test_a_double_press_accepts_no_review_and_keys_go_to_the_box_under_the_pointer(
    browser, blocks, status
):
    blocks(images=2)
    with hosting(JOB) as port:
        tab = Tab.join(browser, port)
        page, (first, second, *_) = tab.page, tab.shown()
        page.keyboard.press("h")
        page.evaluate(
            """document.querySelector("#guide button").click();
            dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}))"""
        )
        assert (tab.ready(), status()["boxes"]) == ("review", 0)
        page.mouse.click(*middle(first["screen"]))
        page.mouse.move(*middle(second["screen"]))
        page.keyboard.press("Delete")
        assert [each["deleted"] for each in tab.shown()] == [False, True, False, False, False]
