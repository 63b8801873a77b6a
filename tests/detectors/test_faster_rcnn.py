import torch
from torchvision.models.detection._utils import Matcher

from iad_cli.detectors.faster_rcnn.model import ignoring_far_regions
from tests.generated import copy_sample, experiment


def test_a_region_far_from_the_boxed_object_is_not_background():
    overlap = torch.tensor([[0.9, 0.3, 0.05, 0.0]])
    assert Matcher(0.5, 0.5)(overlap).tolist() == [0, -1, -1, -1]
    ignored = Matcher.BETWEEN_THRESHOLDS
    assert ignoring_far_regions(Matcher(0.5, 0.5))(overlap).tolist() == [0, -1, ignored, ignored]


def test_it_fits_a_few_images_and_its_checkpoint_serves_a_run(iad_ok, voc2007, resnet18, tmp_path):
    data = f"dataset.path={copy_sample(voc2007, tmp_path / 'sample', 4)}", "detector=fasterrcnn"
    small = f"detector.model={resnet18}", "detector.short_side=96", "detector.batch_size=2"
    accepted = []
    for steps in (1, 100):
        length = (
            "detector.epochs=0.1",
            f"detector.min_steps={steps}",
            "detector.learning_rate=0.0003",
        )
        iad_ok("train-detector", *data, *small, *length, f"hydra.run.dir={steps}")
        table = experiment(
            *data, f"detector.checkpoint={steps}/detector.safetensors"
        ).detection.table
        accepted.append(table.first_accepted(0.5).mean())
    assert "was trained on 4 of these 4 images" in table.notes[0]
    assert accepted[0] <= 0.4
    assert accepted[1] >= 0.8
