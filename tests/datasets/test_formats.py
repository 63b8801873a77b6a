import re

import pytest

from iad_cli import IadError
from iad_cli.datasets.formats.table import check_detection_format, format_names
from tests.generated import coco_text, voc_xml


def test_a_file_of_an_unknown_suffix_names_the_key_to_set(truth):
    with pytest.raises(IadError, match=r"format of .*t\.dat\. Set dataset\.format to one of: voc"):
        truth("t.dat", coco_text())


def test_a_stated_format_settles_it(truth):
    assert len(truth("t.dat", coco_text(), format="coco")) == 2


def test_the_table_says_what_each_format_can_do():
    assert {use: " ".join(format_names(use)) for use in ("truth", "detections", "write")} == {
        "truth": "voc coco yolo csv openimages cvat label-studio labelme via imagefolder"
        " createml kitti mot corner-text",
        "detections": "voc coco yolo yolo-score-second csv openimages cvat kitti mot corner-text",
        "write": "voc coco yolo csv cvat label-studio roboflow",
    }


def test_a_format_that_cannot_serve_is_refused_with_those_that_can(truth):
    with pytest.raises(IadError, match=r"detector\.format=via is not.* voc, coco, yolo, yolo-"):
        check_detection_format("via")
    with pytest.raises(IadError, match=r"dataset\.format=cocoo is not valid\. Did you mean coco"):
        truth("t.json", coco_text(), format="cocoo")


@pytest.mark.parametrize("command", [["export"], ["campaign", "export", "job"]])
@pytest.mark.parametrize("name", ["via", "unknown"])
def test_an_export_lists_the_formats_that_can_be_written(iad, command, name):
    code, output = iad(*command, f"--format={name}", "--to=out")
    words = " ".join(re.findall(r"\w+", output))
    assert (code, "Choose from voc coco yolo csv" in words) == (2, True), output


def test_a_format_without_splits_refuses_one(truth):
    for name, text in (("t.json", coco_text()), ("t.xml", voc_xml())):
        with pytest.raises(IadError, match=r"dataset\.split=val is not valid.* has no splits"):
            truth(name, text, split="val")
