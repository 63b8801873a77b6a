"""A checkpoint, opened for a dataset whose classes may be named or ordered otherwise."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.records import Pairs
from iad_cli.datasets.source import existing
from iad_cli.detectors.checkpoint import Checkpoint, read_checkpoint
from iad_cli.detectors.class_names import match_classes
from iad_cli.detectors.settings import TrainableSettings
from iad_cli.storage.files import digest_path

S = TypeVar("S", bound=TrainableSettings)


@dataclass(frozen=True)
class Trained(Generic[S]):
    settings: S
    """The user's, with those that training has fixed taken from the checkpoint."""
    checkpoint: Checkpoint
    key: str
    labels: Ints
    """The checkpoint's class for each of the dataset's, or -1."""


def open_trained(settings: S, pairs: Pairs, labelled: bool) -> Trained[S]:
    """If the `pairs` are `labelled`, that is truly present, the detector must know them all."""
    valid = "a file from `iad train-detector` or `iad retrain`"
    path = existing("detector.checkpoint", str(settings.checkpoint), valid)
    checkpoint = read_checkpoint(path, settings.KIND)
    matches = match_classes(pairs.classes, checkpoint.classes, settings.classes)
    if several := [name for name, own in zip(pairs.classes, matches, strict=True) if len(own) > 1]:
        raise IadError(f"detector.classes must give one class of {path} for {some_of(several)}.")
    labels = np.array([own[0] if own else -1 for own in matches])
    if labelled and (
        lacking := [pairs.classes[c] for c in np.unique(pairs.label) if labels[c] < 0]
    ):
        raise IadError(
            f"{path} has no class for: {some_of(lacking, 100)}. Map each with"
            f" detector.classes.NAME=ITS_NAME. It has: {some_of(checkpoint.classes, 100)}."
        )
    fixed = {key: checkpoint.recipe[key] for key in settings.FIXED_BY_TRAINING}
    return Trained(replace(settings, **fixed), checkpoint, digest_path(path), labels)
