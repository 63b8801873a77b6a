"""What leaves a campaign: its images, ids and detector, whole or not at all."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import DEFAULT, Mock

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageOps
from torchvision.datasets import CocoDetection

from iad_cli.campaign.campaign import open_campaign
from iad_cli.campaign.learning.process import learn
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.datasets.images.reading import read_image, read_size
from iad_cli.detectors.checkpoint import read_checkpoint
from iad_cli.storage.files import digest_path
from iad_cli.storage.files import write_text as write_whole
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.processes import wait_for
from tests.datasets.test_ids import ids_of
from tests.generated import coco_text, scene, write, write_image, write_mask_case

EXPORT = "campaign", "export", "job"
COPIED = {"plain.jpg": "plain.jpg", "web.jfif": "web.jpg", "opaque.png": "opaque.png"}


def names_in(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def finish(dispatcher, name="red"):
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "box", (70, 10, 90, 30), name=name)
        give(dispatcher, "done")


@pytest.fixture
def odd_photos(tmp_path):
    """Write photos of 100 x 60 that readers decode in different ways."""
    (folder := tmp_path / "photos").mkdir()
    pictures = (scene(seed, (100, 60)) for seed in range(20))
    exif = Image.Exif()
    for name, orientation, turn in (("phone.jpg", 6, 90), ("flipped.png", 3, 180)):
        exif[ExifTags.Base.Orientation] = orientation
        next(pictures).rotate(turn, expand=True).save(folder / name, exif=exif)
    Image.fromarray(np.asarray(next(pictures))[..., 0].astype(np.uint16) * 16).save(
        folder / "deep.png"
    )
    ink = next(pictures)
    ink.putalpha(ImageOps.invert(next(pictures).convert("L")))
    ink.save(folder / "ink.png")
    next(pictures).convert("CMYK").save(folder / "print.jpg")
    next(pictures).convert("RGBA").save(folder / "opaque.png")
    next(pictures).save(folder / "stack.tif", save_all=True, append_images=[next(pictures)])
    for name in ("plain.jpg", "web.jfif", "sign.ppm", "film.gif"):
        next(pictures).save(folder / name)
    return {file.stem: file for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("form", "flags", "home"),
    [
        ("yolo", [], "out/images"),
        ("voc", [], "out/JPEGImages"),
        ("coco", [], "out.images"),
        ("coco", ["--split=80,20"], "out/images"),
        ("roboflow", ["--split=80,20"], "out"),
    ],
)
def test_a_reader_that_ignores_exif_sees_what_the_annotator_saw(
    odd_photos, objects, dispatcher_of, iad_ok, form, flags, home
):
    finish(dispatcher_of(objects()))
    said = iad_ok(*EXPORT, f"--format={form}", "--to=out", "--no-detector", *flags)
    assert "written as they are shown: 8" in said
    files = [file for file in Path(home).rglob("*") if file.suffix in (".jpg", ".png")]
    assert sorted(file.stem for file in files) == sorted(odd_photos)
    for file in files:
        source, image = odd_photos[file.stem], Image.open(file)
        shown = np.asarray(read_image(source, np.array(read_size(source))), int)
        assert abs(np.asarray(image.convert("RGB")) - shown).max() <= 4 * (file.suffix == ".jpg")
        assert (len(image.getexif()), getattr(image, "n_frames", 1)) == (0, 1)
        assert (file.read_bytes() == source.read_bytes()) == (COPIED.get(source.name) == file.name)
    if form in ("coco", "roboflow"):
        places = {
            "out.images": (home, "out"),
            "out/images": ("out/images/val", "out/annotations/instances_val.json"),
            "out": ("out/valid", "out/valid/_annotations.coco.json"),
        }
        found = [(image.size, box["bbox"]) for image, (box,) in CocoDetection(*places[home])]
        assert found == [((100, 60), [70, 10, 20, 20])] * (3 if flags else 11)


def test_one_file_has_no_images_beside_it_where_the_photos_serve(
    shapes, objects, dispatcher_of, iad_ok
):
    shapes(2)
    finish(dispatcher_of(objects()))
    iad_ok(*EXPORT, "--format=coco", "--to=out/boxes.json", "--no-detector")
    assert names_in("out") == ["boxes.json"]


def test_names_in_the_provenance_are_those_of_the_files(objects, dispatcher_of, iad_ok, tmp_path):
    for number, name in enumerate(["<b>f.png", "day/images/g.gif"]):
        write_image(tmp_path / "photos" / name, colour=99 * number)
    finish(dispatcher_of(objects()))
    iad_ok(*EXPORT, "--format=yolo", "--to=out", "--split=50,50", "--no-detector")
    rows = pd.read_csv("out/provenance.csv")
    assert rows[["image", "original"]].to_numpy().tolist() == [
        ["_b_f.png", "<b>f.png"],
        ["day/g.png", "day/images/g.gif"],
    ]
    assert all(Path("out/images", row.split, row.image).is_file() for row in rows.itertuples())


def test_a_new_suffix_takes_no_other_images_name(objects, dispatcher_of, iad_ok, tmp_path):
    for number, name in enumerate(["a.png", "a.gif"]):
        write_image(tmp_path / "photos" / name, colour=99 * number)
    finish(dispatcher_of(objects()))
    iad_ok(*EXPORT, "--format=coco", "--to=out.json", "--no-detector")
    assert sorted(ids_of("out.json")[0]) == (names_in("out.images")) == ["a.gif.png", "a.png"]
    assert "Image files: in " + str(tmp_path / "out.images") in iad_ok(
        "inspect", "dataset.path=out.json"
    )


def test_an_export_with_no_finished_image_fails_and_writes_nothing(
    shapes, objects, dispatcher_of, iad
):
    shapes(2)
    give(dispatcher_of(objects()), "box", (1, 1, 9, 9), name="red")
    code, said = iad(*EXPORT, "--format=yolo", "--to=out/set")
    assert (code, "No image is finished" in said, Path("out").exists()) == (1, True, False)


def test_a_failed_export_leaves_nothing_to_block_the_next(
    shapes, objects, dispatcher_of, iad, monkeypatch
):
    shapes(2)
    finish(dispatcher_of(objects()))
    command = *EXPORT, "--format=label-studio", "--to=out/tasks.json", "--no-detector"
    with monkeypatch.context() as patch:
        write_text = Mock(
            wraps=write_whole, side_effect=[DEFAULT, OSError(28, "No space left on device")]
        )
        patch.setattr("iad_cli.datasets.formats.label_studio_export.write_text", write_text)
        assert iad(*command) == (
            1,
            "Error: Cannot write out/tasks.json: No space left on device.\n",
        )
    assert names_in("out") == []
    assert iad(*command)[0] == 0
    Path("out/tasks.json").unlink()
    assert iad(*command)[0] == 0


def test_what_a_killed_export_leaves_goes_with_the_next(shapes, objects, dispatcher_of, iad_ok):
    shapes(2)
    finish(dispatcher_of(objects()))
    script = (
        "import pathlib, time; from iad_cli.storage.staging import staged\n"
        "with staged(pathlib.Path('out/set')) as place: place.mkdir(); time.sleep(300)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        wait_for(lambda: list(Path("out").glob(".*/files/set")))
        iad_ok(*EXPORT, "--format=yolo", "--to=out/first", "--no-detector")
        assert len(names_in("out")) == 2  # that export is still at work
        process.send_signal(signal.SIGKILL)
    iad_ok(*EXPORT, "--format=yolo", "--to=out/second", "--no-detector")
    assert names_in("out") == ["first", "second"]


def test_boxes_keep_the_ids_of_their_labels_as_photos_are_added(dispatcher_of, iad_ok, tmp_path):
    for number, name in enumerate(["000007.jpg", "b.jpg"]):
        write_image(tmp_path / "photos" / name, colour=99 * number)
    write(tmp_path / "t.json", coco_text((42, 7), (1, 18)))
    keys = "campaign.strategy=D", NO_CHECKS
    iad_ok("campaign", "init", "job", "--images=photos", "--labels=t.json", *keys)
    write_image(tmp_path / "photos/new.jpg")
    write(tmp_path / "new.csv", "image,class\nnew,cat")
    iad_ok("campaign", "update", "job", "--labels=new.csv")
    write_image(tmp_path / "photos/late.jpg")
    write(tmp_path / "late.json", coco_text((42, 77), (1, 18)).replace("b.jpg", "late.jpg"))
    iad_ok("campaign", "update", "job", "--labels=late.json")
    dispatcher = dispatcher_of(Path("job"))
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "box", (1, 1, 9, 9))
    iad_ok(*EXPORT, "--format=coco", "--to=out.json")
    assert ids_of("out.json") == (
        {"000007.jpg": 42, "b.jpg": 7, "new.jpg": 78, "late.jpg": 77},
        [(18, "dog"), (1, "cat")],
        [(1, 42, 1), (2, 7, 18), (3, 78, 1), (4, 77, 18)],
    )


def test_masks_keep_the_ids_of_their_boxes(sam2, dispatcher_of, iad_ok, tmp_path):
    write_mask_case(tmp_path, images=2, classes=("zebra", "ant"))
    content = json.loads(Path("truth.json").read_text())
    for number, annotation in enumerate(content["annotations"]):
        annotation["id"] = 900 - number
    content["annotations"].reverse()
    write(Path("truth.json"), json.dumps(content))
    iad_ok(
        "campaign",
        "init",
        "job",
        "--images=images",
        "--masks",
        "--boxes=truth.json",
        "questions=[verify,draw]",
        "segmenter.size=128",
    )
    dispatcher = dispatcher_of(Path("job"))
    give(dispatcher, "leave")
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "yes")
    iad_ok(*EXPORT, "--format=coco", "--to=out.json")
    (images, classes, masks), source = ids_of("out.json"), ids_of("truth.json")
    assert (images, classes, len(masks)) == (*source[:2], 3)
    assert set(masks) < set(source[2])


@pytest.fixture
def trained(shapes, objects, dispatcher_of, tiny):
    """Finish a job of ten images, and have its detector learn from them all."""
    truth = shapes(10)
    folder = objects(*tiny)
    work(dispatcher_of(folder), Simulated(truth, 0.7))
    learn(folder, "cpu")
    return folder


def test_with_splits_the_detector_learns_from_train_alone_and_is_scored_on_val(trained, iad_ok):
    def exported(to):
        said = iad_ok(*EXPORT, "--format=yolo", f"--to={to}", "--split=60,20,20")
        seen = read_checkpoint(Path(to, "detector.safetensors"), "fewshot").training_images
        assert seen == sorted(map(digest_path, Path(to, "images/train").iterdir()))
        return said

    score = re.search(
        r"mAP at IoU 0.5 on val is [01]\.\d{3}, over \d boxes in 2 images", exported("out")
    )
    assert score[0] in Path("out/DETECTOR.md").read_text()

    trained.rename("first")  # its detector has seen every image
    iad_ok(
        "campaign",
        "init",
        "job",
        "--images=photos",
        "--objects=red,blue",
        "detector.checkpoint=first/detector.safetensors",
        "detector.effort=1",
        NO_CHECKS,
    )
    with open_campaign(trained) as campaign:
        campaign.store.enrol("first")
        finish(Dispatcher(campaign))
    assert "does not start from it" in exported("again")


@pytest.mark.parametrize(
    "damage", [lambda whole: whole[:1000], lambda whole: whole[:-999] + b"x" * 999]
)
def test_a_damaged_detector_is_trained_again(trained, iad_ok, damage):
    file = trained / "detector.safetensors"
    file.write_bytes(damage(file.read_bytes()))
    iad_ok(*EXPORT, "--format=coco", "--to=out.json")
    assert len(read_checkpoint(Path("out.detector.safetensors"), "fewshot").training_images) == 10
