"""Exports in splits."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from iad_cli import IadError, load_dataset
from iad_cli.campaign.export.splits import parse_shares, split_images
from iad_cli.campaign.images.copies import find_copies
from iad_cli.campaign.queue.history import History
from iad_cli.datasets.images.near_copies import group_by_pairs
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work
from tests.generated import scene, write_image


def splits_of(campaign):
    copies = find_copies(campaign.spec, campaign.folder)
    return split_images(campaign.spec.image_order, copies, [80, 10, 10])


def read_split(form, to, split):
    suffix = {"coco": "json", "csv": "csv"}.get(form)
    if suffix:
        return load_dataset(f"{to}/annotations/instances_{split}.{suffix}")
    return load_dataset(to, split=split)


@pytest.mark.parametrize("form", ["coco", "yolo", "voc", "csv"])
def test_splits_stay_as_the_job_goes_on(shapes, objects, dispatcher_of, iad_ok, form):
    truth = shapes(21)
    dispatcher, simulated = dispatcher_of(objects()), Simulated(truth, 0.7)

    def export(to):
        flags = f"--format={form}", f"--to={to}", "--split=60,20,20", "--no-detector"
        output = iad_ok("campaign", "export", "job", *flags)
        parts = [read_split(form, to, split) for split in ("train", "val", "test")]
        assert len(list(Path(to).rglob("*.png"))) == sum(len(part.images) for part in parts)
        return output, [{Path(n).stem for n in part.images} for part in parts], parts

    work(dispatcher, simulated, lambda question: question["progress"]["done"] == 10)
    give(dispatcher, "skip")
    give(dispatcher, "box", (1, 1, 9, 9), name="red")
    output, early, _ = export("early")
    assert "of 21 images, 10 are unfinished and 1 were skipped" in output
    assert list(map(len, early)) == [6, 2, 2]

    History(dispatcher.campaign, 1).undo("a")
    work(dispatcher, simulated)
    output, late, parts = export("late")
    assert all(map(set.issubset, early, late))
    assert len(set.union(*late)) == sum(map(len, late)) == 20
    boxes = sum(len(part.to_frame()) for part in parts)
    assert f"Images: 20, of which {20 - boxes // 3} have no box" in output
    assert "A person has seen every box" in Path("late/CERTIFIED.md").read_text()
    if form == "yolo":
        assert yaml.safe_load(Path("late/data.yaml").read_text())["names"] == {0: "red", 1: "blue"}


def test_an_image_keeps_its_split_when_photos_are_added_or_renamed(
    shapes, objects, dispatcher_of, iad_ok
):
    shapes(20)
    before = splits_of(dispatcher_of(folder := objects()).campaign)
    Path("photos/003.png").rename("photos/zebra.png")
    for number in range(80):
        write_image(Path(f"photos/{number}.png"), colour=number)
    iad_ok("campaign", "update", "job")
    grown = splits_of(dispatcher_of(folder).campaign)
    assert grown[:20].tolist() == before.tolist()
    assert np.unique(grown, return_counts=True)[1].tolist() == [10, 80, 10]


def test_copies_and_frames_share_a_split_and_the_status_counts_them(
    objects, dispatcher_of, status, iad_ok
):
    Path("photos/small").mkdir(parents=True)
    for number in range(20):
        scene(number).save(f"photos/{number}.jpg")
    for number in range(4):
        small = scene(number).resize((96, 72))
        small = small.transpose(number) if number else small  # mirrored or turned
        small.save(f"photos/small/{99 - number}.jpg", quality=40)
        Path(f"photos/copy of {number + 4}.jpg").write_bytes(
            Path(f"photos/{number + 4}.jpg").read_bytes()
        )
    for frame in range(12):
        scene(50, (480, 180)).crop((4 * frame, 0, 4 * frame + 240, 180)).save(
            f"photos/clip{frame}.png"
        )
    folder = objects()
    copies = status()["copies"]
    assert (copies["images"], copies["groups"], copies["largest"]) == (28, 9, 12)
    assert "Copies and near copies: 28 images" in iad_ok("campaign", "status", "job")
    dispatcher = dispatcher_of(folder)
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "done")
    iad_ok(
        "campaign",
        "export",
        "job",
        "--format=coco",
        "--to=out",
        "--split=60,20,20",
        "--no-detector",
    )
    homes = {s: Path("out/images", s) for s in ("train", "val", "test")}
    split = {str(f.relative_to(home)): s for s, home in homes.items() for f in home.rglob("*.*")}
    assert [len({split[name] for name in group}) for group in copies["names"]] == [1] * 9
    assert 22 <= list(split.values()).count("train") <= 26


@pytest.mark.parametrize("seed", range(10))
def test_a_long_clip_beside_a_few_photos_goes_to_train(seed):
    clip = np.c_[np.arange(39), np.arange(1, 40)]
    splits = split_images(np.random.default_rng(seed).permutation(42), clip, [80, 10, 10])
    assert set(splits[:40]) == {"train"}


@given(st.data())
def test_only_copies_move_and_they_stay_put_as_the_job_grows(data):
    old, new = data.draw(st.integers(2, 30)), data.draw(st.integers(1, 30))
    first, later = (data.draw(st.permutations(r)) for r in (range(old), range(old, old + new)))
    order, images = np.array(first + later), st.integers(0, old + new - 1)
    pairs = np.reshape(data.draw(st.lists(st.tuples(images, images), max_size=12)), (-1, 2)).astype(
        int
    )
    plain, whole = (split_images(order, p, [60, 20, 20]) for p in (pairs[:0], pairs))
    early = split_images(order[:old], pairs[pairs.max(axis=1) < old], [60, 20, 20])
    assert (whole[pairs[:, 0]] == whole[pairs[:, 1]]).all()
    group = group_by_pairs(pairs, old + new)
    for members in (group == each for each in set(group)):
        if members.sum() == 1:
            assert whole[members] == plain[members]
        if len(before := set(early[members[:old]])) == 1:
            assert set(whole[members]) == before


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
