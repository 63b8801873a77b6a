"""Exports in splits."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from iad_cli import IadError, load_dataset
from iad_cli.campaign.splits import parse_shares, split_images
from scripts.trials.simulated_client import ObjectAnnotator
from tests.campaign.answering import give, work
from tests.generated import write_image


def read_split(form, to, split):
    suffix = {"coco": "json", "csv": "csv"}.get(form)
    if suffix:
        return load_dataset(f"{to}/annotations/instances_{split}.{suffix}")
    return load_dataset(to, split=split)


@pytest.mark.parametrize("form", ["coco", "yolo", "voc", "csv"])
def test_splits_stay_as_the_job_goes_on(shapes, objects, dispatcher_of, iad_ok, form):
    truth = shapes(21)
    dispatcher, simulated = dispatcher_of(objects()), ObjectAnnotator(truth, 0.7)

    def export(to):
        flags = f"--format={form}", f"--to={to}", "--split=60,20,20", "--no-detector"
        output = iad_ok("campaign", "export", "job", *flags)
        parts = [read_split(form, to, split) for split in ("train", "val", "test")]
        assert len(list(Path(to).rglob("*.png"))) == sum(len(part.images) for part in parts)
        return output, [{Path(n).stem for n in part.images} for part in parts], parts

    work(dispatcher, simulated, lambda question: question["finished"] == 10)
    give(dispatcher, "skip")
    give(dispatcher, "box", (1, 1, 9, 9), name="red")
    output, early, _ = export("early")
    assert "of 21 images, 10 are unfinished and 1 were skipped" in output
    assert list(map(len, early)) == [6, 2, 2]

    give(dispatcher, "back")
    work(dispatcher, simulated)
    output, late, parts = export("late")
    assert all(map(set.issubset, early, late))
    assert len(set.union(*late)) == sum(map(len, late)) == 20
    boxes = sum(len(part.to_frame()) for part in parts)
    assert f"Images: 20, of which {20 - boxes // 3} have no box" in output
    assert "A person has drawn or verified every box" in Path("late/CERTIFIED.md").read_text()
    if form == "yolo":
        assert yaml.safe_load(Path("late/data.yaml").read_text())["names"] == {0: "red", 1: "blue"}


def test_an_image_keeps_its_split_when_photos_are_added_or_renamed(
    shapes, objects, dispatcher_of, iad_ok
):
    shapes(20)
    before = split_images(dispatcher_of(folder := objects()).campaign.job, [80, 10, 10])
    Path("photos/003.png").rename("photos/zebra.png")
    for number in range(80):
        write_image(Path(f"photos/{number}.jpg"))
    iad_ok("campaign", "update", "job")
    grown = split_images(dispatcher_of(folder).campaign.job, [80, 10, 10])
    assert grown[:20].tolist() == before.tolist()
    assert np.unique(grown, return_counts=True)[1].tolist() == [10, 80, 10]


@pytest.mark.parametrize("text", ["80,10,10", "80%, 10%, 10%", "0.8,0.1,.1", "80/10/10"])
def test_shares_as_people_write_them(text):
    shares = np.array(parse_shares(text))
    assert shares / shares.sum() == pytest.approx([0.8, 0.1, 0.1])


@pytest.mark.parametrize(
    "text", ["", "100", "80,10", "80,x,20", "0,50,50", "110,-10", "25,25,25,25"]
)
def test_other_shares_are_refused(text):
    with pytest.raises(IadError, match="as in 80,10,10"):
        parse_shares(text)
