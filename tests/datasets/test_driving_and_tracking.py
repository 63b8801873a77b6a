"""KITTI's and MOT's labels, and HEIC photos."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from iad_cli import load_dataset
from iad_cli.core.errors import IadError
from iad_cli.datasets.images.reading import read_image, read_size
from tests.generated import scene, write, write_image

CAR = "Car 0.00 1 -1.58 10.5 20 40 60 1.65 1.67 3.64 -0.65 1.71 46.7 -1.59"
DONT_CARE = "DontCare -1 -1 -10 1 2 3 4 -1 -1 -1 -1000 -1000 -1000 -10"


def test_kitti_is_found_beside_its_calibration(truth, tmp_path):
    for name in ("000000", "000001"):
        write_image(tmp_path / f"kitti/training/image_2/{name}.png")
        write(tmp_path / f"kitti/training/calib/{name}.txt", "P0:" + " 7.07e+02" * 12)
    write(tmp_path / "kitti/training/label_2/000001.txt", "")
    found = truth("kitti/training/label_2/000000.txt", f"{CAR}\r\n{DONT_CARE}\r\n", at="kitti")
    assert found == [["000000.png", "Car", 10.5, 20, 40, 60]]
    with pytest.raises(IadError, match=r"000000\.txt, line 2: expected a class and 14 numbers"):
        truth("kitti/training/label_2/000000.txt", f"{CAR}\nCar 1 2 3\n", at="kitti")


def test_kitti_results_have_a_score(detect):
    table = detect("results/000007.txt", CAR.replace("Car", "cat") + " 0.75", at="results")
    assert (table.proposals.boxes.tolist(), table.proposals.scores) == (
        [[10.5, 20, 40, 60]],
        [0.75],
    )


def test_mot_counts_from_1_and_leaves_out_what_is_to_be_ignored(truth, tmp_path):
    for name in ("A/img1/000001", "A/img1/000002", "B/img1/000001"):
        write_image(tmp_path / f"mot/{name}.jpg")
    write(tmp_path / "mot/A/det/det.txt", "1,-1,5,5,9,9,0.5,-1,-1,-1")
    write(tmp_path / "mot/B/gt/gt.txt", "1,4,1,1,10,10,1,3,0.5\n1,5,2,2,9,9,0,7,1")
    assert truth("mot/A/gt/gt.txt", "2, 7, 11, 21, 30, 40, 1, 4.5, 5.5, 0", at="mot") == [
        ["B/img1/000001.jpg", "car", 0, 0, 10, 10],
        ["A/img1/000002.jpg", "pedestrian", 10, 20, 40, 60],
    ]
    assert len(load_dataset(tmp_path / "mot/A/gt/gt.txt").to_frame()) == 1


def test_cvats_mot_has_its_own_classes_and_names(truth, tmp_path):
    for number in (9, 10):
        write_image(tmp_path / f"task/img1/frame_{number}.png")
    write(tmp_path / "task/gt/labels.txt", "cat\ndog\n")
    found = truth("task/gt/gt.txt", "2,1,11,21,30,40,1,2,1.0", at="task")
    assert found == [["img1/frame_10.png", "dog", 10, 20, 40, 60]]
    assert truth("task/gt/gt.txt", "2;1;11;21;30;40;1;2;1.0", at="task") == found
    with pytest.raises(IadError, match="line 1: expected finite numbers"):
        truth("task/gt/gt.txt", "2,1,11,21,,40,1,1,1,1", at="task")
    with pytest.raises(IadError, match="line 1: class 3 has no name"):
        truth("task/gt/gt.txt", "2,1,11,21,30,40,1,3,1.0", at="task")


def test_a_heic_photo_is_read_upright_and_exported_as_a_jpeg(tmp_path):
    stored, exif = scene(0).convert("RGB"), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored.save(file := tmp_path / "IMG_1.HEIC", exif=exif.tobytes(), quality=95)
    upright = stored.transpose(Image.Transpose.ROTATE_270)
    assert read_size(file) == upright.size
    assert np.abs(np.asarray(read_image(file, np.array(upright.size)), int) - upright).mean() < 3
    write(tmp_path / "boxes.csv", "image,class,x0,y0,x1,y1\nIMG_1.HEIC,cat,1,2,30,40")
    with pytest.warns(UserWarning, match="written as they are shown"):
        load_dataset(tmp_path / "boxes.csv").export(tmp_path / "out", "voc")
    assert Image.open(tmp_path / "out/JPEGImages/IMG_1.jpg").size == upright.size
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(IadError, match=r"IMG_1\.HEIC cannot be read"):
        read_image(file, np.array(upright.size))
