"""Pretrain the few-shot network to find objects of any class, and write the shipped checkpoint.

    .venv/bin/python -m scripts.pretrain.fewshot VOCDEVKIT COCO_MINI

The photos are PASCAL VOC 2007 test, and both splits of Obmutescence/COCO-MINI on GitHub. It takes
about an hour on one core, and 8 GB.
"""

import sys
from pathlib import Path

import numpy as np

from iad_cli.core.progress import track
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.detectors.checkpoint import Checkpoint, write_checkpoint
from iad_cli.detectors.fewshot.encodings import View
from iad_cli.detectors.fewshot.examples import Example
from iad_cli.detectors.fewshot.frozen import SIDE, FrozenModels
from iad_cli.detectors.fewshot.model import FewShotModel
from iad_cli.detectors.fewshot.network import Sizes
from iad_cli.detectors.fewshot.settings import FewShotSettings
from iad_cli.detectors.fewshot.stored import NETWORK, PRETRAINED
from iad_cli.detectors.hardware import seeded
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import digest_path
from iad_cli.storage.tensors import with_prefix
from scripts.pretrain.scenes import Photo, scene

SCENES, STEPS = 2000, 6000


def read_photos(voc: Path, coco: Path) -> list[Photo]:
    sources = [DatasetSettings(path=str(voc), split="test")] + [
        DatasetSettings(path=f"{coco}/annotations/instances_{split}.json", images=f"{coco}/{split}")
        for split in ("val2017", "train2017")
    ]
    return [
        Photo(dataset.images.file(image), dataset.objects.boxes[dataset.objects.image == image])
        for dataset in map(load_dataset, sources)
        for image in range(len(dataset.images.names))
    ]


def example(photos: list[Photo], number: int, models: FrozenModels) -> Example:
    picture, boxes = scene(photos, number)
    view = View(np.array([0.0, 0, 1, 1]), np.array(picture), models.embed(picture))
    return Example(view, boxes / SIDE, np.zeros(len(boxes), int), np.ones(len(boxes), bool), None)


def main(voc: Path, coco: Path) -> None:
    photos, backbone = read_photos(voc, coco), FewShotSettings.model
    models = FrozenModels(backbone, None, "int8", "cpu", Cache.at(None))
    examples = [example(photos, number, models) for number in track(range(SCENES), "Encoding")]
    features = examples[0].view.patches.shape[-1]
    sizes = Sizes(features, features // len(models.depths), states=0, classes=1)
    with seeded(np.random.default_rng(0), "cpu"):
        model = FewShotModel.untrained(examples, sizes, {}, "float32", "cpu")
        model.train(examples, STEPS, (1, 0))
    halved = {
        name: array.astype(np.float16) if name.endswith("matrix") else array
        for name, array in model.to_tensors().items()
        if not name.startswith("query_output")
    }
    recipe = {"model": backbone, "scenes": SCENES, "steps": STEPS}
    seen = sorted({digest_path(photo.file) for photo in photos})
    tensors = with_prefix(NETWORK, halved)
    write_checkpoint(Checkpoint("fewshot", ["object"], recipe, seen, tensors), PRETRAINED)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
