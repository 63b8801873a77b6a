"""The drawing surface in real Chromium, by mouse and by touch."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from iad_cli import load_dataset
from scripts.trials.simulated_client import Client, Simulated, serving
from tests.campaign.tabs import HOSTILE, PHONE, Tab, hosting
from tests.generated import write, write_image

CORNERS = ["x0", "y0", "x1", "y1"]


@pytest.mark.parametrize("by_touch", [False, True])
def test_a_job_goes_from_class_names_to_the_export(
    browser, shapes, objects, tiny_dinov2, iad_ok, by_touch
):
    truth = shapes(3)
    folder = objects(
        f"detector.model={tiny_dinov2}",
        "detector.query_model=null",
        "detector.precision=float32",
        "detector.effort=1",
    )
    simulated = Simulated(truth, 0.7)
    with serving(folder) as port:
        tab = Tab.join(browser, port, **PHONE if by_touch else {})
        push = tab.page.tap if by_touch else tab.page.click
        while (question := tab.question())["kind"] != "done":
            reply = simulated(question)
            if reply["answer"] == "box":
                push(f"#classes button[value={reply['class']}]")
                by_mouse = tab.click_box if len(question["boxed"]) % 2 else tab.drag_box
                tab.do(tab.tap_box if by_touch else by_mouse, reply["box"])
            else:
                text = {"done": "Nothing is missing", "yes": "Yes", "no": "No"}.get(reply["answer"])
                tab.do(
                    push,
                    f"#actions :text-is('{text}'):visible"
                    if text
                    else f"#classes >> text={reply['class']}",
                )
        assert tab.page.inner_text("#progress") == "3 of 3 images"
        assert tab.faults == []
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--split=80,10,10")
    found = (
        load_dataset("out")
        .to_frame()
        .assign(image=lambda t: t.image.str[-7:])
        .sort_values(["image", "x0"])
    )
    assert found["class"].tolist() == [truth.classes[label] for label in truth.objects.label]
    assert found[CORNERS].to_numpy() == pytest.approx(truth.objects.boxes, abs=2)
    assert Path("out/detector.safetensors").exists()


@pytest.mark.parametrize("by_touch", [False, True])
def test_a_small_object_in_a_large_photo_is_boxed_within_a_pixel(
    browser, objects, tmp_path, exported, by_touch
):
    photo, box = Image.new("L", (4000, 3000), 128), (3101, 707, 3121, 727)
    photo.paste(Image.fromarray(np.indices((20, 20)).sum(axis=0) % 2 == 0), box)
    (tmp_path / "photos").mkdir()
    photo.save(tmp_path / "photos/large.png")
    with hosting(objects(classes="speck")) as port:
        tab = Tab.join(browser, port, **PHONE if by_touch else {})
        if by_touch:
            tab.touch((tab.at(3111, 717), (195, 300)))
        for _ in range(3 if by_touch else 5):
            x, y = aim = tab.at(3111, 717)
            if by_touch:
                tab.touch(((x - 20, y), (x - 100, y)), ((x + 20, y), (x + 100, y)))
            else:
                tab.page.mouse.move(x, y)
                tab.page.mouse.wheel(0, -550)
                tab.page.wait_for_timeout(50)
        assert np.abs(np.subtract(tab.at(3111, 717), aim)).max() < 3
        assert tab.page.locator(".click").count() == 0

        tab.page.wait_for_selector("#stage .detail")
        tab.page.wait_for_timeout(500)
        tab.page.mouse.move(0, 0)
        (x0, y0), (x1, y1) = tab.at(*box[:2]), tab.at(*box[2:])
        shot = tab.page.screenshot(clip={"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0})
        seen = Image.open(io.BytesIO(shot)).convert("L").resize((20, 20), Image.Resampling.NEAREST)
        assert np.corrcoef(np.ravel(seen), np.ravel(photo.crop(box)))[0, 1] > 0.9

        tab.do(tab.tap_box if by_touch else tab.click_box, box)
        assert (tab.press("n"), tab.faults) == ("done", [])
    assert exported()[CORNERS].to_numpy().tolist() == [pytest.approx(box, abs=1)]


def test_a_pinch_or_a_drag_on_a_draw_question_saves_nothing(browser, boxes, status):
    with hosting(boxes()) as port:
        tab = Tab.join(browser, port, **PHONE)
        before = tab.picture()
        for _ in range(2):
            tab.touch(((170, 300), (140, 290)), ((220, 350), (250, 360)))
        assert tab.picture()[2] > 2 * before[2]
        before = tab.picture()
        for _ in range(4):
            tab.touch(((170, 300), (190, 330)))
        assert tab.picture() - before == pytest.approx([80, 120, 0, 0], abs=2)
        assert tab.page.locator(".click, .handle").count() == 0
        assert not tab.page.is_visible("text=Keep the box")

        tab.page.tap("summary")
        tab.page.tap("text=Fit")
        tab.page.tap("text=Drag draws")
        tab.touch((tab.at(10, 10), tab.at(50, 40)))
        tab.touch((tab.at(50, 25), tab.at(70, 30)))
        assert status()["boxes"] == 0
        tab.do(tab.page.tap, "text=Keep the box")
        tab.do(tab.page.tap, "#history img")
        handles = [each.bounding_box() for each in tab.page.locator(".handle").all()]
        assert (handles[3]["x"] + 4, handles[3]["y"] + 4) == pytest.approx(tab.at(70, 40), abs=2)
    assert status()["boxes"] == 1


def test_any_box_can_be_mended_relabelled_or_deleted(browser, shapes, objects, exported, tmp_path):
    truth = shapes(1)
    write(tmp_path / "guide.yaml", f"red:\n  description: '{HOSTILE}'\n  examples: photos/000.png")
    classes = f"red,blue,{HOSTILE},{','.join(f'kind {n}' for n in range(30))},Éclair"
    with hosting(objects("--guide=guide.yaml", found=truth, classes=classes)) as port:
        tab = Tab.join(browser, port)
        assert [tab.press(key) for key in "114"] == ["verify", "verify", "complete"]
        tab.page.keyboard.press("2")
        assert HOSTILE in tab.page.inner_text("#classes .about")
        assert (
            tab.page.eval_on_selector(
                "#classes img", "image => image.decode().then(() => image.naturalWidth)"
            )
            == 160
        )
        first, second, third = tab.question()["boxed"]
        assert len({each.get_attribute("stroke") for each in tab.page.locator(".boxed").all()}) > 1

        def middle(box):
            return tab.at(*np.reshape(box, (2, 2)).mean(axis=0))

        # With the clock stopped, only the drag tells these two clicks from a double click.
        tab.page.evaluate("{ const now = performance.now(); performance.now = () => now; }")
        tab.page.mouse.click(*middle(first), button="right")
        tab.do(tab.drag, tab.at(*first[:2]), tab.at(first[0] + 5, first[1] + 7))
        tab.page.mouse.click(*middle(first), button="right")
        tab.page.keyboard.press("/")
        tab.page.keyboard.type("ecl")
        tab.press("Enter")
        tab.page.keyboard.press("e")
        tab.page.mouse.click(*middle(second))
        tab.press("Delete")
        tab.page.click("summary")
        tab.page.locator("#brightness").fill("1")
        assert "brightness(2)" in tab.page.eval_on_selector(
            "#stage image", "e => e.ownerSVGElement.style.filter"
        )
        assert (tab.press("n"), tab.faults) == ("done", [])
    table = exported()
    assert table[["class", "source"]].to_numpy().tolist() == [
        ["Éclair", "mended"],
        [HOSTILE, "relabelled"],
    ]
    assert table[CORNERS].to_numpy() == pytest.approx(
        np.add([first, third], [[5, 7, 0, 0], [0] * 4]), abs=0.5
    )


def test_panning_and_zooming_leave_500_boxes_as_they_are(browser, objects, tmp_path):
    write_image(tmp_path / "photos/crowd.jpg", (2500, 2000))
    with hosting(objects(classes="dot")) as port:
        tab = Tab.join(browser, port)
        client = Client(port, tab.page.url.removeprefix(f"http://127.0.0.1:{port}"))
        question = client.post("question")
        for x, y in np.ndindex(25, 20):
            box = [100 * x, 100 * y, 100 * x + 60, 100 * y + 60]
            question = client.post(
                "answer", {"question": question["id"], "answer": "box", "box": box, "seconds": 1}
            )
        tab.page.reload()
        tab.ready()
        assert tab.page.locator(".boxed").count() == 500
        tab.page.evaluate(
            """window.changes = 0;
            new MutationObserver((found) => (changes += found.length)).observe(
                document.querySelector('.shapes'),
                {subtree: true, childList: true, attributes: true})"""
        )
        before = tab.picture()
        tab.drag((500, 300), (600, 400), "right")
        tab.page.keyboard.press("+")
        assert tab.picture()[2] == pytest.approx(1.5 * before[2])
        assert (tab.page.evaluate("changes"), tab.faults) == (0, [])
