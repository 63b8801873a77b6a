"""Dataset settings, and loading of the ground truth that they name."""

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
    """Where the ground truth is, and how to read it."""

    KEY: ClassVar[str] = "dataset"

    path: str | None = None
    """File or folder of annotations. Default: VOC 2007 trainval, with the shipped proposals."""
    split: str | None = None
    """Default: every image. The paper's experiment defaults to a VOC devkit's trainval."""
    images: str | None = None
    """Folder of images. Default: search near the annotations."""
    format: str | None = None
    """Name of a format in `FORMATS`. Default: detected from the files."""
    download: bool = False
    """Download VOC 2007 from its publishers into the cache, and run the detector on its images."""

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
    """The test set on which retrained detectors are scored."""

    KEY: ClassVar[str] = "test"


def load_dataset(
    settings: DatasetSettings, prefers_trainval: bool = False, as_existing: bool = False
) -> Dataset:
    """Read and clean the ground truth at `settings.path`, which must hold a box."""
    reading, request = find_dataset(
        settings, "a VOC2007 folder, or any file or folder of annotations"
    )
    request = replace(request, prefers_trainval=prefers_trainval, as_existing=as_existing)
    listing = read_listing(reading, request)
    if not as_existing:
        listing = replace(listing, ids=replace(listing.ids, attributes=[]))
    dataset = assemble(listing, listing.name or request.dataset_name, request.path, listing.folder)
    if not len(dataset.pairs):
        fault = f"{request.path}, read as {reading.name}, holds no box."
        raise IadError(" ".join([fault, *dataset.notes]))
    origin = f"{reading.name}, from {' and '.join(map(str, reading.paths.values()))}"
    return replace(dataset, notes=(*reading.notes, *dataset.notes), origin=origin)


def find_dataset(settings: DatasetSettings, valid: str) -> tuple[Reading, TruthRequest]:
    """Detect how to read `settings.path`, and drop the files of other splits.

    `valid` describes a valid path, for the error if the path does not exist.
    """
    given = existing(f"{settings.KEY}.path", str(settings.path), valid)
    reading = Recogniser(given, "truth", settings.KEY).choose(settings.format)
    path = given if len(reading.paths) > 1 else reading.path
    request = TruthRequest(path, settings.split, settings.image_folder(), settings.KEY, given)
    if len(reading.paths) > 1 and (split := request.choose_split(reading.paths)):
        reading = replace(reading, paths={split: reading.paths[split]})
    return reading, request
