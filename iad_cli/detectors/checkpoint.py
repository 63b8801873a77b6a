"""Checkpoints: the files of trained detectors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.storage import versions
from iad_cli.storage.files import digest
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors


@dataclass(frozen=True)
class Checkpoint:
    detector: str
    """The value of the key `detector` that loads it."""
    classes: list[str]
    recipe: dict[str, Any]
    """The settings that it was trained with."""
    training_images: list[str] | None
    """Digests of the image files that it was trained on, or None if they are unknown."""
    tensors: Tensors


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    header = {
        "detector": checkpoint.detector,
        "classes": checkpoint.classes,
        "recipe": checkpoint.recipe,
        "training_images": checkpoint.training_images,
        "digest": _digest(checkpoint.tensors),
    }
    write_tensors(path, checkpoint.tensors, versions.CHECKPOINT.stamp(header))


def read_checkpoint(path: Path, detector: str) -> Checkpoint:
    tensors, header = read_tensors(path)
    if "detector" not in header:
        raise IadError(f"{path} is not a detector. `iad train-detector` writes one.")
    header = versions.CHECKPOINT.upgrade(path, header)
    if header["detector"] != detector:
        raise IadError(f"{path} is for detector={header['detector']}, not detector={detector}.")
    if "digest" in header and header["digest"] != _digest(tensors):
        raise IadError(f"{path} is damaged: its weights are not those that were written.")
    about = header["classes"], header["recipe"], header["training_images"]
    return Checkpoint(detector, *about, tensors)


def _digest(tensors: Tensors) -> str:
    return digest(*(np.ravel(tensors[name]) for name in sorted(tensors)))
