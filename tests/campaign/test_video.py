"""Videos and folders of frames, from the files to a split export."""

import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from iad_cli.core.clips import Clips
from iad_cli.core.records import Dataset, Images, Objects
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.images.video import read_frames
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work
from tests.campaign.conftest import NO_CHECKS
from tests.generated import scene, write, write_image

SIZE, FRAMES = (240, 180), 33


def block(number):
    return [10 + 3 * number, 40, 70 + 3 * number, 100]


def picture(number, seed=0):
    image = scene(seed, SIZE).convert("RGB")
    ImageDraw.Draw(image).rectangle(block(number), "red")
    return image


def write_video(path, times=range(0, 100 * FRAMES, 100), seed=0, rotation=0):
    """Write a block that moves right, with a frame at each of these milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=10, options={"crf": "10"})
        stream.width, stream.height = SIZE
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for number, time in enumerate(times):
            frame = av.VideoFrame.from_image(picture(number, seed))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if rotation:  # as a phone that is held upright states it, in the track's header
        plain, turned = (
            np.array([a, b, 0, -b, a, 0, 0, 0, 2**30], ">i4").tobytes()
            for a, b in ((2**16, 0), (0, 2**16))
        )
        path.write_bytes(turned.join(path.read_bytes().rsplit(plain, 1)))
    return path


def truth_of(names, folder):
    count, no = len(names), np.zeros(len(names), dtype=bool)
    objects = Objects(
        np.arange(count), 0 * no, np.array(list(map(block, range(count))), float), no, no
    )
    return Dataset("clip", Images(names, np.tile(SIZE, (count, 1)), folder), ["block"], objects)


def init(iad_ok, images, *arguments):
    said = iad_ok(
        "campaign", "init", "job", f"--images={images}", "--objects=block", NO_CHECKS, *arguments
    )
    return " ".join(said.split())


def test_frames_are_taken_by_their_own_times_and_turned_upright(tmp_path):
    times = [0, 20, 40, 60, 490, 510, 530, 1700, 1990, 2000]
    video = write_video(tmp_path / "phone.mov", times, rotation=90)
    assert [time for time, _ in read_frames(video, None)] == times
    found = dict(read_frames(video, 2))
    assert list(found) == [0, 510, 1700, 2000]
    clockwise = picture(0).transpose(Image.Transpose.ROTATE_270)
    assert np.abs(np.asarray(found[0], int) - np.asarray(clockwise)).mean() < 5


def test_each_frame_comes_midway_between_earlier_ones():
    names = [*(f"a/{number}.png" for number in range(9)), "photo.png"]
    assert not Clips.of(names, are_frames=False)
    order = Clips.of(names[:9], are_frames=True).coarse_to_fine(np.arange(9))
    assert order.tolist() == [0, 8, 4, 2, 6, 1, 3, 5, 7]


def test_a_lone_video_is_carried_along_and_cut_into_stretches(iad_ok, dispatcher_of, tmp_path):
    video = write_video(tmp_path / "walk.mp4")
    before = video.read_bytes()
    init(iad_ok, "walk.mp4", "video.fps=null")
    shutil.move("job", "moved")
    names = list_images(Path("moved/images"))
    assert names[:2] == ["walk.mp4/walk_000000000ms.jpg", "walk.mp4/walk_000000100ms.jpg"]
    dispatcher = dispatcher_of(Path("moved"))
    work(dispatcher, Simulated(truth_of(names, None), 0.7))
    found = dispatcher.job.status(0)
    assert (found["boxes"], found["drawn"] <= 4) == (FRAMES, True)

    export = "campaign", "export", "moved", "--format=yolo", "--to=out", "--no-detector"
    assert "lone clip, left out: 2" in iad_ok(*export, "--split=60,20,20")
    table = pd.read_csv("out/frame_times.csv").merge(
        pd.read_csv("out/provenance.csv"), left_on="image", right_on="original"
    )
    assert set(table.video) == {"walk.mp4"}
    ends = table.groupby("split", sort=False).seconds_x.agg(["min", "max"])
    assert ends.to_numpy().tolist() == [[0, 1.8], [2.0, 2.5], [2.7, 3.2]]
    assert (len(list_images(Path("out/images"))), video.read_bytes()) == (FRAMES - 2, before)


def test_clips_stay_whole_beside_photos_and_broken_files(iad_ok, dispatcher_of, status, tmp_path):
    for seed in range(4):
        write_video(tmp_path / f"in/day 1/{seed}.MP4", range(0, 1500, 100), seed)
    write(tmp_path / "in/broken.mov", "no video")
    write(tmp_path / "in/list.mp4", "ffconcat version 1.0\nfile 'day 1/0.MP4'\n")
    write_image(tmp_path / "in/live.jpg")
    write_video(tmp_path / "in/live.mov")
    files = sorted(Path("in").rglob("*"))
    said = init(iad_ok, "in")
    assert "cannot be read to their end: 2. broken.mov" in said
    assert "left out: 1 (live.mov)" in said
    assert (status()["images"], sorted(Path("in").rglob("*"))) == (4 * 3 + 1, files)
    write_video(tmp_path / "in/later.mkv", range(0, 1500, 100), 9)
    assert "New images: 3" in iad_ok("campaign", "update", "job")

    dispatcher = dispatcher_of(Path("job"))
    while dispatcher.next(1)["kind"] != "done":
        give(dispatcher, "done")
    iad_ok(
        "campaign",
        "export",
        "job",
        "--format=yolo",
        "--to=out",
        "--split=60,20,20",
        "--no-detector",
    )
    parts = pd.DataFrame(name.split("/", 1) for name in list_images(Path("out/images")))
    splits = parts.groupby(parts[1].str.rpartition("/")[0])[0].agg(set)
    assert (len(splits), set(map(len, splits)), len(set(parts[0]))) == (6, {1}, 3)


def test_a_video_that_is_cut_short_gives_the_frames_that_it_has(iad, iad_ok, status, tmp_path):
    video = write_video(tmp_path / "in/cut.avi")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    init(iad_ok, "in", "video.fps=null")
    assert 0 < status()["images"] < FRAMES
    write(tmp_path / "empty.mp4", "")
    code, said = iad("campaign", "init", "other", "--images=empty.mp4", "--objects=a")
    assert (code, "leaves nothing to annotate" in said, Path("other").exists()) == (1, True, False)


@pytest.mark.parametrize("are_frames", [False, True])
def test_the_simulator_carries_boxes_only_between_declared_frames(iad_ok, tmp_path, are_frames):
    names = [f"frame{number}.png" for number in range(FRAMES)]
    for number, name in enumerate(names):
        picture(number).save(tmp_path / name)
    write_coco(truth_of(names, tmp_path), tmp_path / "truth.json")
    write(tmp_path / "found.csv", "image,class,score,x0,y0,x1,y1\nframe0.png,block,0.01,0,0,9,9\n")
    keys = (
        "detector=file",
        "detector.path=found.csv",
        "detector.effort=0",
        "questions=[review,draw]",
    )
    run = "methods=[IAD]", f"video.frames={are_frames}", "hydra.run.dir=run"
    iad_ok("every-object", "dataset.path=truth.json", *keys, *run)
    row = pd.read_csv("run/results.csv").iloc[0]
    assert row.recall == 1
    assert row.drawn <= 5 if are_frames else row.drawn == FRAMES
