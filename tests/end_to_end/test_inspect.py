"""`iad inspect` only looks, and output survives a code page and a log."""

import json
import os
import subprocess
import sys
from itertools import count

import numpy as np
import pytest
from PIL import Image

from iad_cli.core import progress
from tests.generated import coco_text, voc_object, voc_xml, write, write_image
from tests.samples import write_sample


def test_with_no_detector_named_it_says_what_it_read_and_runs_none(iad_ok, tmp_path):
    for split in ("train", "valid"):
        write_sample("retinanet", tmp_path / "pets" / split)
    output = iad_ok("inspect", "dataset.path=pets")
    for line in (
        "Objects by class: cat 2, dog 2",
        "Images by split: train 2, val 2",
        "Format: csv, from pets/train/_annotations.csv and pets/valid/_annotations.csv",
    ):
        assert line in output
    assert ("Detector" in output, (tmp_path / "cache").exists()) == (False, False)


def test_it_says_what_does_not_fit_the_images(iad_ok, tmp_path):
    write_image(tmp_path / "set/a.jpg")
    write_image(tmp_path / "set/spare.jpg")
    write(
        tmp_path / "set/a.xml", voc_xml(*[voc_object("cat", [51, 1, 95, 70])] * 2, size=(80, 100))
    )
    write(tmp_path / "set/gone.xml", voc_xml())
    output = iad_ok("inspect", "dataset.path=set")
    for words in (
        "reach out of their image, clipped: 2 (in a).",
        "stated widths and heights were swapped",
        "(a is 100 x 80, not 80 x 100)",
        "repeat another of their image and class: 1.",
        ": 1 (gone).",
        "no part of the dataset: 1 (spare.jpg).",
    ):
        assert words in output


def test_a_bbox_of_corners_is_counted_and_suspected(iad_ok, tmp_path):
    write(tmp_path / "t.json", coco_text(bbox=[50, 40, 90, 70]))
    output = iad_ok("inspect", "dataset.path=t.json")
    assert "clipped: 1 (in 000007.jpg)" in output
    assert "last two numbers were a second corner" in output


def test_a_contact_sheet_shows_the_photos_with_their_boxes(iad, iad_ok, tmp_path):
    write_image(tmp_path / "b.jpg", colour=(255, 0, 255))
    write(tmp_path / "t.json", coco_text().replace('"dog"', '"$\\\\frac{"'))
    assert "Wrote 1 images" in iad_ok("inspect", "dataset.path=t.json", "--sheet=out/s.png")
    pixels = np.asarray(Image.open(tmp_path / "out/s.png").convert("RGB")).astype(int)
    photo, box = (abs(pixels - c).max(axis=2) < 9 for c in ([255, 0, 255], [0, 114, 178]))
    (top, left), (bottom, right) = (f(np.argwhere(photo), axis=0) for f in (np.min, np.max))
    corners = np.r_[np.argwhere(box).min(axis=0), np.argwhere(box).max(axis=0)] - [top, left] * 2
    scale = np.array([80 / (bottom - top), 100 / (right - left)] * 2)
    assert corners * scale == pytest.approx([20, 10, 60, 40], abs=1.5)
    assert "must be a .jpg or .png" in iad("inspect", "dataset.path=t.json", "--sheet=t.json")[1]


def test_output_that_is_redirected_under_a_code_page_has_every_name(tmp_path):
    def run(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        command = [sys.executable, "-m", "iad_cli", *arguments]
        return subprocess.check_output(command, env=environment, cwd=tmp_path).decode("cp1252")

    write_image(tmp_path / "photos/b.jpg")
    write(tmp_path / "t.json", coco_text().replace('cat"', '猫é"'))
    assert "\\u732bé 1" in run("inspect", "dataset.path=t.json")
    run("campaign", "init", "job", "--images=photos", "--classes=猫", "campaign.strategy=D")
    assert "\\u674e" in run("campaign", "add", "job", "李😀")
    status = json.loads(run("campaign", "status", "job", "--json"))
    assert status["annotators"][-1]["name"] == "李😀"


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    clock = count(step=25)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    monkeypatch.setattr(progress._log, "written", 0)
    assert list(progress.track(range(8), "Training")) == list(range(8))
    assert capsys.readouterr().err.splitlines() == [
        "Training: 3 of 8, about 0:02:05 left",
        "Training: 6 of 8, about 0:00:50 left",
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "draw_seconds=1e308"],
        ["run", "annotator.action_switch_seconds=1e308"],
        ["plan", "plan.hourly_rate=1e308"],
        ["propagate", "question_seconds=1e308"],
    ],
)
def test_a_quantity_whose_sums_would_overflow_is_refused(iad, arguments):
    code, output = iad(*arguments)
    assert (code, "=1e+308 is not valid" in output) == (1, True), output
