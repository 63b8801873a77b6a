"""Generated photos with partial labels, and with faulty ones."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from iad_cli.core import registry
from iad_cli.core.records import Objects
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings, load_dataset
from tests.campaign.conftest import NO_CHECKS
from tests.campaign.existing.annotating import IMAGES
from tests.end_to_end.test_trainable_plugin import Colours
from tests.generated import write_shapes


@pytest.fixture
def truth(tmp_path, monkeypatch):
    point = registry.EntryPoint("colours", f"{Colours.__module__}:Colours", "iad.detectors")
    monkeypatch.setattr(
        registry, "_installed", lambda group: {"colours": [point]} if group == point.group else {}
    )
    return load_dataset(DatasetSettings(str(write_shapes(tmp_path / "photos", IMAGES))))


@pytest.fixture
def half(truth, tmp_path):
    """Write the labels of every second image, with ids, attributes, a crowd and an empty image."""
    write_coco(truth.take_images(np.arange(0, IMAGES, 2)), file := tmp_path / "half.json")
    content = json.loads(file.read_text())
    for number, each in enumerate(content["annotations"]):
        each |= {"id": 500 + number, "attributes": {"lit": number}, "segmentation": [[1, 2, 3, 4]]}
        each["bbox"][0] += 0.125
    content["annotations"].append(content["annotations"][0] | {"id": 9, "iscrowd": 1})
    content["images"].append({"id": 77, "file_name": "001.png", "width": 160, "height": 120})
    file.write_text(json.dumps(content))
    return content


@pytest.fixture
def faulty(truth, tmp_path):
    """Write labels of which one is missing, one loose, one misnamed and one doubled."""
    true = truth.objects
    first = true.image.searchsorted([3, 8, 14, 21])
    boxes, labels = true.boxes.copy(), true.label.copy()
    boxes[first[1], 2] -= 0.55 * (boxes[first[1], 2] - boxes[first[1], 0])
    labels[first[2]] = 2 - labels[first[2]]
    kept = replace(true, boxes=boxes, label=labels).take(np.arange(len(boxes)) != first[0])
    write_coco(
        truth.with_objects(Objects.join([kept, true.take(first[3:])])), tmp_path / "old.json"
    )


@pytest.fixture
def begin(truth, iad_ok, dispatcher_of):
    def make(*arguments):
        given = "--images=photos", "detector=colours", NO_CHECKS
        make.said = " ".join(iad_ok("campaign", "init", "job", *given, *arguments).split())
        return dispatcher_of(Path("job"))

    return make
