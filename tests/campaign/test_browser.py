"""The page in real Chromium, worked by keys and clicks."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from scripts.trials.simulated_client import serving
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.tabs import HOSTILE, Tab, hosting
from tests.campaign.test_review_page import owners_link
from tests.generated import copy_sample, write


@pytest.mark.parametrize("window", [(1280, 800), (640, 900)])
def test_drawn_boxes_lie_where_the_clicks_were(browser, voc2007, iad_ok, tmp_path, window):
    photos = sorted(copy_sample(voc2007, tmp_path / "images", 3).glob("*.jpg"))
    upright = [Image.open(photo).convert("RGB") for photo in photos]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright[1].rotate(90, expand=True).save(photos[1], exif=exif)
    labels = "".join(f"{photo.name},{HOSTILE}\n" for photo in photos)
    write(tmp_path / "labels.csv", f"image,class\n{labels}")
    iad_ok(
        "campaign",
        "init",
        "job",
        "--images=images",
        "--labels=labels.csv",
        "campaign.strategy=D",
        "retrain.batches=[100]",
    )

    expected = []
    with hosting(tmp_path / "job") as port:
        tab = Tab.join(browser, port, window)
        for image in upright:
            assert HOSTILE in tab.page.inner_text("#prompt")
            x, y, width, height = tab.picture()
            shot = tab.page.screenshot(clip={"x": x, "y": y, "width": width, "height": height})
            small = [
                own.convert("L").resize((16, 16)) for own in (Image.open(io.BytesIO(shot)), image)
            ]
            assert np.corrcoef(np.ravel(small[0]), np.ravel(small[1]))[0, 1] > 0.95

            x0, y0, x1, y1 = np.round(
                [x, y, x, y] + np.array([0.2, 0.3, 0.7, 0.9]) * [width, height, width, height]
            )
            tab.page.mouse.click(x + 1, y + 1)
            tab.page.keyboard.press("u")
            for point in ((x1, y0 + 9), (x0 + 9, y1), (x0 + 20, y0)):
                tab.page.mouse.click(*point)
            tab.page.mouse.click(x0, y1 - 9)
            kind = tab.press("Enter")
            scale = image.width / width
            expected.append(((np.array([x0, y0, x1, y1]) - [x, y, x, y]) * scale, scale))
        assert (kind, tab.faults) == ("done", [])
    iad_ok("campaign", "export", "job", "--format=csv", "--to=out.csv")
    table = pd.read_csv("out.csv")
    assert table[["width", "height"]].to_numpy().tolist() == [list(own.size) for own in upright]
    for found, (box, pixel) in zip(
        table[["x0", "y0", "x1", "y1"]].to_numpy(), expected, strict=True
    ):
        assert found == pytest.approx(box, abs=pixel)
    assert set(table.annotator) == {HOSTILE}


def test_verifying_by_keys_goes_on_over_a_restart(browser, voc2007, iad_ok, tmp_path, status):
    copy_sample(voc2007, tmp_path / "images", 6)
    lines = (f"{xml.stem} 0.9 100 100 200 180\n" for xml in (tmp_path / "images").glob("*.xml"))
    write(tmp_path / "found/cat.txt", "".join(lines))
    files = "--images=images", "--classes=cat", "--detections=found"
    iad_ok("campaign", "init", "job", *files, "campaign.strategy=V1D", NO_CHECKS)
    with serving(tmp_path / "job") as port:
        tab = Tab.join(browser, port)
        assert [tab.press(key) for key in "01"] == ["present", "verify"]
        zoomed = tab.picture()
        tab.page.keyboard.press("z")
        assert tab.picture()[2] < zoomed[2]
        assert [tab.press(key) for key in "0u1"] == ["draw", "verify", "present"]
        assert tab.faults == []
    tab.page.keyboard.press("1")
    tab.page.wait_for_selector("#notice:has-text('Trying again')")
    with serving(tmp_path / "job", port=port):
        tab.page.wait_for_selector("[data-question][data-kind=verify]")
        assert [tab.press(key) for key in "ns"] == ["present", "present"]
        tab.page.click("text=Status")
        assert "4 of 6 pairs, 1 of them skipped" in tab.page.inner_text("body")
        assert tab.page.inner_text("td") == HOSTILE
    assert status()["verified"] == 1


def test_the_test_is_failed_and_passed_and_a_mask_task_is_submitted(
    browser, masks, right_answers, status
):
    folder = masks("search.k_pa=0", "search.n_s=6", "campaign.task_size=6", "controls.test_size=4")

    def submit(keys):
        assert [tab.press(key) for key in keys][-1] == "submit"
        tab.press("1")
        return tab.dismiss("#result")

    def right_keys():
        return ["1" if yes else "0" for yes in right_answers(folder)]

    with serving(folder) as port:
        tab = Tab.join(browser, port)
        feedback = submit("1" * 4)
        assert "try the test again" in feedback
        assert feedback.count("no, it is not tight") == 2
        assert "You passed the test" in submit(right_keys())
        assert tab.page.inner_text("#progress").startswith("Task: 0 of 6")
        assert "Task submitted" in submit(right_keys())
        assert status()["answered"] == 6
        tab.page.goto(f"http://127.0.0.1:{port}{owners_link(folder)}")
        tab.page.click("text=Cluster trees")
        tab.page.wait_for_selector("figure img")
        assert tab.faults == []
