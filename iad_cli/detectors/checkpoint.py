"""A trained detector's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iad_cli.core.errors import IadError
from iad_cli.storage.files import check_version
from iad_cli.storage.tensors import Tensors, read_tensors, write_tensors

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    detector: str
    """The value of the key `detector` that loads it."""
    classes: list[str]
    recipe: dict[str, Any]
    """The settings that it was trained with."""
    tensors: Tensors


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, **vars(checkpoint)}
    write_tensors(path, header.pop("tensors"), header)


def read_checkpoint(path: Path, detector: str) -> Checkpoint:
    tensors, header = read_tensors(path)
    if "detector" not in header:
        raise IadError(f"{path} is not a detector. `iad train-detector` writes one.")
    check_version(path, header.pop("format_version"), FORMAT_VERSION)
    if header["detector"] != detector:
        raise IadError(f"{path} is for detector={header['detector']}, not detector={detector}.")
    return Checkpoint(tensors=tensors, **header)
