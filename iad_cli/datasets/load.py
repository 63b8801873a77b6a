"""This module loads the dataset that the settings name."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from iad_cli.core.errors import IadError, require
from iad_cli.core.records import Dataset
from iad_cli.datasets.assemble import assemble
from iad_cli.datasets.formats import find_format
from iad_cli.datasets.images import guess_image_folder
from iad_cli.datasets.interface import TruthRequest
from iad_cli.datasets.recognition import choose_format
from iad_cli.datasets.source import existing


@dataclass
class DatasetSettings:
    """These settings say where the ground truth is, and how to read it."""

    KEY: ClassVar[str] = "dataset"

    path: str | None = None
    """If it is unset, VOC 2007 trainval is used, with the shipped proposals."""
    split: str | None = None
    """If it is unset, trainval is read where there is one, and else every image."""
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


def load_dataset(settings: DatasetSettings) -> Dataset:
    """Read and clean the ground truth at `settings.path`, which must hold a box."""
    valid = "a VOC2007 folder, or any file or folder of annotations"
    given = existing(f"{settings.KEY}.path", str(settings.path), valid)
    format_name, form, path = choose_format(given, settings.format, "truth")
    request = TruthRequest(path, settings.split, settings.image_folder(), settings.KEY)
    if not form.has_splits:
        request.refuse_split()

    assert form.truth
    listing = form.truth.read(request)
    name = listing.name or request.dataset_name
    folder = request.images or listing.folder or guess_image_folder(path, listing.images)
    dataset = assemble(listing, name, path, folder)
    if not len(dataset.pairs):
        raise IadError(" ".join([f"{path}, read as {format_name}, holds no box.", *dataset.notes]))
    return dataset
