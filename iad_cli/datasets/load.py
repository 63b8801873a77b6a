"""Loading the dataset that the settings name."""

from dataclasses import dataclass
from pathlib import Path

from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.core.records import Dataset
from iad_cli.datasets import voc
from iad_cli.datasets.assemble import assemble
from iad_cli.datasets.source import existing

FORMATS = ("voc",)


@dataclass
class DatasetSettings:
    path: str | None = None
    """Unset: VOC 2007 trainval, with the shipped proposals."""
    split: str | None = None
    """Unset: trainval where there is one, else every image."""
    images: str | None = None
    format: str | None = None
    download: bool = False
    """Fetch VOC 2007 from its publishers into the cache folder, and detect from its pixels."""

    def __post_init__(self) -> None:
        if self.format is not None:
            require_choice("dataset.format", self.format, FORMATS)
        require(not (self.download and self.path), "dataset.download", True, "false with a path")

    def image_folder(self) -> Path | None:
        if self.images is None:
            return None
        return existing("dataset.images", self.images, "the folder of images")


def load_dataset(settings: DatasetSettings) -> Dataset:
    assert settings.path is not None
    path = existing("dataset.path", settings.path, "a VOC2007 folder, or a folder of VOC XML")
    split = settings.split
    devkit = voc.find_devkit(path)
    if devkit is None:
        require(split is None, "dataset.split", split, f"unset, as {path} has no splits")
    elif split is None and "trainval" in voc.list_splits(devkit):
        split = "trainval"
    listing = voc.read_voc(path, split)
    name = "-".join(filter(None, [(devkit or path).resolve().name, split]))
    dataset = assemble(listing, name, path, settings.image_folder() or listing.folder)
    if not len(dataset.pairs):
        raise IadError(f"{path} holds no annotated box.")
    return dataset
