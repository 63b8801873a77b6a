import re
import shutil
from pathlib import Path

import torch
from torchvision.models.detection._utils import Matcher

from iad_cli.detectors.faster_rcnn.model import ignoring_far_regions
from tests.generated import copy_sample, experiment, write


def test_a_region_far_from_the_boxed_object_is_not_background():
    overlap = torch.tensor([[0.9, 0.3, 0.05, 0.0]])
    assert Matcher(0.5, 0.5)(overlap).tolist() == [0, -1, -1, -1]
    ignored = Matcher.BETWEEN_THRESHOLDS
    assert ignoring_far_regions(Matcher(0.5, 0.5))(overlap).tolist() == [0, -1, ignored, ignored]


def test_it_fits_a_few_images_and_its_checkpoint_serves_a_run(
    iad_ok, voc2007, resnet18, tmp_path, monkeypatch
):
    # Most of a step's time goes into the regions.
    monkeypatch.setattr("iad_cli.detectors.faster_rcnn.model.TRAINING_REGIONS", 16)
    data = f"dataset.path={copy_sample(voc2007, tmp_path / 'sample', 4)}", "detector=fasterrcnn"
    small = f"detector.model={resnet18}", "detector.short_side=64", "detector.batch_size=2"
    accepted = []
    for steps in (1, 60):
        length = (
            "detector.epochs=0.1",
            f"detector.min_steps={steps}",
            "detector.learning_rate=0.0005",
        )
        iad_ok("train-detector", *data, *small, *length, f"hydra.run.dir={steps}")
        table = experiment(
            *data, f"detector.checkpoint={steps}/detector.safetensors"
        ).detection.table
        accepted.append(table.first_accepted(0.5).mean())
    assert "was trained on 4 of these 4 images" in table.notes[0]
    assert accepted[0] <= 0.4
    assert accepted[1] >= 0.8


def test_the_documented_commands_for_voc_2012_run(iad_ok, voc2007, resnet18, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/retraining.md").read_text()
    train, run = (line.split()[1:] for line in re.findall(r"iad .*=fasterrcnn.*frcnn.*", manual))
    for year in ("2007", "2012"):
        (devkit := tmp_path / f"VOCdevkit/VOC{year}").mkdir(parents=True)
        names = sorted(
            f.stem for f in copy_sample(voc2007, devkit / "Annotations", 4).glob("*.xml")
        )
        shutil.copytree(devkit / "Annotations", devkit / "JPEGImages")
        for split, listed in {"train": names, "trainval": names}.items():
            write(devkit / f"ImageSets/Main/{split}.txt", "\n".join(listed))
    small = f"detector.model={resnet18} detector.short_side=96 detector.epochs=0.1"
    assert "frcnn/detector.safetensors, trained" in iad_ok(
        *train, *small.split(), "detector.min_steps=1", "detector.batch_size=1"
    )
    assert "trained on 4 of these 4" in iad_ok(*run, "folds=2", "strategies=fixed")
