"""The test set on which retraining scores its detectors."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import stem
from iad_cli.core.records import Collected, Dataset
from iad_cli.datasets.formats import voc
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.load import DatasetSettings
from iad_cli.detectors.training import DetectorTraining
from iad_cli.experiments.detect import digest_dataset, open_dataset
from iad_cli.simulation.detection_metrics import every_pair, mean_average_precision
from iad_cli.storage.cache import Cache
from iad_cli.storage.files import write_json

DEVELOPMENT_IMAGES = 500
"""The number of images at the start of VOC 2007 test on which the detectors were tuned."""


def open_test_set(
    given: DatasetSettings, data: DatasetSettings, annotated: Dataset, cache: Cache
) -> Dataset | None:
    """Return the test set that is `given`; else a VOC devkit's split `test`, if that can serve."""
    if given.path or given.download:
        return _checked(open_dataset(given, cache), annotated)
    beside = replace(data, split=given.split or "test", images=given.images or data.images)
    if given.split or given.images:
        return _checked(open_dataset(beside, cache), annotated)
    devkit = data.path and voc.find_devkit(Path(data.path).expanduser())
    if not (data.download or (devkit and "test" in voc.list_splits(devkit))):
        return None
    try:
        return _checked(open_dataset(beside, cache), annotated)
    except IadError:
        return None


def score_detector(training: DetectorTraining, collected: Collected, test: Dataset) -> float:
    """Return the mAP on `test` of a detector that is trained on these boxes."""
    request = replace(training.request, pairs=every_pair(test), labelled=False)
    detector = training.trained(collected, request)

    def build(folder: Path) -> None:
        found = detector.propose().proposals.detections(request.pairs)
        write_json(folder / "map.json", mean_average_precision(found, test))

    inputs = [detector.fingerprint(), detector.settings.recipe(), digest_dataset(test)]
    entry = request.cache.fetch("map", inputs, f"{detector.name} on {test.name}", build)
    return float(json.loads((entry / "map.json").read_bytes()))


def is_voc2007_test(dataset: Dataset) -> bool:
    names = dataset.images.names
    return (len(names), stem(names[0]), stem(names[-1])) == (4952, "000001", "009963")


def _checked(test: Dataset | None, annotated: Dataset) -> Dataset:
    assert test
    if is_voc2007_test(test):
        test = test.take_images(np.arange(DEVELOPMENT_IMAGES, len(test.images.names)))
    names = test.images.names
    files = locate_images(names, test.images.folder)
    if absent := [name for name, file in zip(names, files, strict=True) if file is None]:
        raise IadError(f"The test images {some_of(absent, 3)} are not at hand. Set test.images.")
    seen = locate_images(annotated.images.names, annotated.images.folder)
    if both := {f.resolve() for f in files if f} & {f.resolve() for f in seen if f}:
        raise IadError(f"The test set shares images with the dataset: {some_of(sorted(both), 3)}.")
    if not (~test.objects.difficult & ~test.objects.crowd).any():
        raise IadError(f"The test set {test.name} has only difficult objects and crowds.")
    return test
