"""The page under a hurried person: double presses, two tabs, and a server that goes away."""

import re
from dataclasses import replace

import pytest

from iad_cli.campaign.campaign import open_campaign
from iad_cli.jobs.pairs.model_store import write_model
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.tabs import Tab, hosting
from tests.generated import write, write_image


@pytest.fixture
def cats(iad_ok, tmp_path):
    """Make the campaign `job`, in which each of eight images has some boxes to verify."""

    def make(*arguments, boxes=("11 11 40 40", "61 11 90 40")):
        for number in range(8):
            write_image(tmp_path / f"images/{number}.jpg", (100, 60 + 20 * number))
        write(
            tmp_path / "labels.csv", "image,class\n" + "".join(f"{n}.jpg,cat\n" for n in range(8))
        )
        lines = (f"{n} 0.{9 - rank} {box}\n" for n in range(8) for rank, box in enumerate(boxes))
        write(tmp_path / "found/cat.txt", "".join(lines))
        files = "--images=images", "--labels=labels.csv", "--detections=found"
        iad_ok("campaign", "init", "job", *files, "campaign.strategy=V*D", NO_CHECKS, *arguments)
        return tmp_path / "job"

    return make


def test_a_double_press_is_one_answer_and_the_buttons_stay_put(browser, cats, status):
    with hosting(cats()) as port:
        tab = Tab.join(browser, port)
        page, place = tab.page, tab.page.locator("#actions button:visible").first.bounding_box()
        # The second press comes as soon as the next picture is shown, whatever the machine's load.
        page.evaluate(
            """window.again = (act) => new MutationObserver((_, it) => (it.disconnect(), act()))
                .observe(document.querySelector('#progress'), {childList: true})"""
        )
        page.evaluate("again(() => dispatchEvent(new KeyboardEvent('keydown', {key: '1'})))")
        tab.press("1")
        page.evaluate("again(() => document.querySelector('#actions :enabled').click())")
        tab.do(page.mouse.click, place["x"] + 5, place["y"] + 5)
        assert status()["verified"] == 2
        for _ in range(3):
            tab.do(page.mouse.click, place["x"] + 5, place["y"] + 5)
            assert page.locator("#actions button:visible").first.bounding_box() == place
        assert status()["verified"] == 5
        assert page.inner_text("#progress") == "5 of 8 pairs · about 1 min left"


def test_the_question_on_the_screen_counts_after_learning_and_a_restart(browser, cats, exported):
    folder = cats()
    with hosting(folder) as port:
        tab = Tab.join(browser, port)
    with open_campaign(folder) as campaign:
        learnt = campaign.job.model
    moved = replace(learnt.proposals, boxes=learnt.proposals.boxes + 3)
    write_model(replace(learnt, proposals=moved), folder)
    with hosting(folder, port):
        tab.press("1")
        assert tab.page.inner_text("#notice") == ""
        tab.press("1")
    assert sorted(exported().x0) == [10, 13]


def test_looking_back_changes_nothing_until_a_pair_is_asked_again(browser, cats, exported):
    with hosting(cats()) as port:
        tab = Tab.join(browser, port)
        for key in "111":
            tab.press(key)
        where, before = tab.question(), exported()
        for key in ("b", "b", "PageUp"):
            tab.press(key)
        assert tab.page.get_attribute("#history button >> nth=3", "aria-current") == "true"
        tab.press("Escape")
        assert (tab.question(), exported().equals(before)) == (where, True)

        for key in "bba01":  # after the no, that image's other box comes up
            tab.press(key)
        assert [tab.question()[key] for key in ("image", "box")] == [where["image"], where["box"]]
        assert (sorted(exported().x0), tab.faults) == ([10, 10, 60], [])


def test_an_answer_to_a_lost_server_warns_on_leaving_and_is_sent_later(browser, cats, status):
    folder, warnings = cats(), []
    with hosting(folder) as port:
        tab = Tab.join(browser, port)
    address = tab.page.url
    tab.page.keyboard.press("1")
    tab.page.wait_for_selector("#notice:has-text('Your answer is kept')")
    tab.page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    with tab.page.expect_event("close"):
        tab.page.close(run_before_unload=True)
    with hosting(folder, port):
        assert (warnings, status()["verified"]) == (["beforeunload"], 0)
        later = Tab(tab.context, address)
        later.ready()
        assert (status()["verified"], later.page.is_visible("#guide")) == (1, False)
        later.page.keyboard.press("h")
        assert later.page.is_visible("#guide")


def test_a_second_tab_is_told_that_its_other_answer_does_not_count(browser, cats, status):
    with hosting(cats()) as port:
        tab = Tab.join(browser, port)
        same, other = tab.another(), tab.another()
        for each, key in ((tab, "1"), (same, "1"), (other, "0")):
            each.page.bring_to_front()
            each.press(key)
        assert same.page.inner_text("#notice") == ""
        assert "That answer, 'yes', stands" in other.page.inner_text("#notice")
    assert status()["annotators"][0]["answers"] == status()["verified"] == 1


def test_a_picture_that_fails_is_tried_again_and_a_skip_can_be_undone(browser, cats, status):
    with hosting(cats()) as port:
        tab = Tab.join(browser, port)
        tab.page.route("**/pictures/**", lambda route: route.abort())
        tab.page.reload()
        tab.page.wait_for_selector("#notice:has-text('Trying again')")
        assert not tab.page.locator("#actions button:visible").count()
        tab.page.unroute("**/pictures/**")
        tab.ready()
        assert (tab.page.inner_text("#notice"), tab.page.locator("#stage image").count()) == ("", 1)
        tab.press("s")
        assert len(status()["skipped"]) == 1
        tab.press("u")
        assert status()["skipped"] == []


def test_n_says_what_it_does_and_can_be_undone_and_redone(browser, cats, status):
    with hosting(cats()) as port:
        tab = Tab.join(browser, port)
        assert [tab.press(key) for key in "00"] == ["verify", "draw"]
        assert tab.page.is_enabled("button:visible:has-text('Not in this image')")
        tab.press("n")
        assert re.fullmatch(r"No cat in \d.jpg. Undo reverses that.", tab.page.inner_text("#hint"))
        assert status()["absent_count"] == 1
        assert (tab.press("u"), status()["finished"]) == ("draw", 0)
        assert (tab.press("j"), status()["absent_count"]) == ("verify", 1)


def test_an_open_page_learns_of_a_new_class(browser, shapes, objects, iad_ok, status):
    shapes(2)
    with hosting(folder := objects()) as port:
        tab = Tab.join(browser, port)
    iad_ok("campaign", "update", "job", "--objects=red,blue,green")
    with hosting(folder, port):
        tab.page.keyboard.press("n")
        tab.page.wait_for_selector("#classes button:has-text('green')")
        assert (tab.ready(), status()["finished"]) == ("complete", 0)
