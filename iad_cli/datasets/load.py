"""This module loads the dataset that the settings name."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from iad_cli.core.errors import IadError, require
from iad_cli.core.records import Dataset
from iad_cli.datasets.assemble import assemble
from iad_cli.datasets.discovery.layout import read_listing
from iad_cli.datasets.discovery.recognition import Reading, Recogniser
from iad_cli.datasets.formats.interface import TruthRequest
from iad_cli.datasets.formats.table import find_format
from iad_cli.datasets.source import existing


@dataclass
class DatasetSettings:
    """These settings say where the ground truth is, and how to read it."""

    KEY: ClassVar[str] = "dataset"

    path: str | None = None
    """If it is unset, VOC 2007 trainval is used, with the shipped proposals."""
    split: str | None = None
    """If it is unset, every image is read. The paper's experiment takes a devkit's trainval."""
    images: str | None = None
    """This is the folder of images. If it is unset, they are looked for beside the annotations."""
    format: str | None = None
    """This is a name in the table of formats. If it is unset, the format is recognised."""
    download: bool = False
    """Fetch VOC 2007 from its publishers into the cache folder, and detect from its pixels."""

    def __post_init__(self) -> None:
        if self.format is not None:
            find_format(f"{self.KEY}.format", self.format, "truth")
        require(
            not (self.download and self.path), f"{self.KEY}.download", True, "false with a path"
        )

    def image_folder(self) -> Path | None:
        """Return the folder that `images` names, or None if it is unset."""
        if self.images is None:
            return None
        return existing(f"{self.KEY}.images", self.images, "the folder of images")


@dataclass
class HeldOutSettings(DatasetSettings):
    """These settings name the test set on which retrained detectors are scored."""

    KEY: ClassVar[str] = "test"


def load_dataset(settings: DatasetSettings, prefers_trainval: bool = False) -> Dataset:
    """Read and clean the ground truth at `settings.path`, which must hold a box."""
    reading, request = find_dataset(
        settings, "a VOC2007 folder, or any file or folder of annotations"
    )
    listing = read_listing(reading, replace(request, prefers_trainval=prefers_trainval))
    dataset = assemble(listing, listing.name or request.dataset_name, request.path, listing.folder)
    if not len(dataset.pairs):
        fault = f"{request.path}, read as {reading.name}, holds no box."
        raise IadError(" ".join([fault, *dataset.notes]))
    origin = f"{reading.name}, from {' and '.join(map(str, reading.paths.values()))}"
    return replace(dataset, notes=(*reading.notes, *dataset.notes), origin=origin)


def find_dataset(settings: DatasetSettings, valid: str) -> tuple[Reading, TruthRequest]:
    """Return how to read `settings.path`, which must be `valid`, less any files of other splits."""
    given = existing(f"{settings.KEY}.path", str(settings.path), valid)
    reading = Recogniser(given, "truth", settings.KEY).choose(settings.format)
    path = given if len(reading.paths) > 1 else reading.path
    request = TruthRequest(path, settings.split, settings.image_folder(), settings.KEY, given)
    if len(reading.paths) > 1 and (split := request.choose_split(reading.paths)):
        reading = replace(reading, paths={split: reading.paths[split]})
    return reading, request
