"""Loading the dataset that the settings name."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from iad_cli.core.errors import IadError, require, require_choice
from iad_cli.core.records import Dataset
from iad_cli.datasets import voc
from iad_cli.datasets.assemble import assemble
from iad_cli.datasets.coco import read_coco
from iad_cli.datasets.csv_table import read_csv
from iad_cli.datasets.cvat import read_cvat
from iad_cli.datasets.formats import TRUTH_FORMATS, tell_truth_format
from iad_cli.datasets.images import guess_image_folder
from iad_cli.datasets.label_studio import read_label_studio
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.source import existing
from iad_cli.datasets.yolo import read_yolo


@dataclass
class DatasetSettings:
    KEY: ClassVar[str] = "dataset"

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
            require_choice(f"{self.KEY}.format", self.format, TRUTH_FORMATS)
        require(
            not (self.download and self.path), f"{self.KEY}.download", True, "false with a path"
        )

    def image_folder(self) -> Path | None:
        if self.images is None:
            return None
        return existing(f"{self.KEY}.images", self.images, "the folder of images")


@dataclass
class HeldOutSettings(DatasetSettings):
    """A test set."""

    KEY: ClassVar[str] = "test"


def load_dataset(settings: DatasetSettings) -> Dataset:
    valid = "a VOC2007 folder, or any file or folder of annotations"
    given = existing(f"{settings.KEY}.path", str(settings.path), valid)
    form, path = tell_truth_format(given, settings.format)
    split, images = settings.split, settings.image_folder()
    devkit = voc.find_devkit(path) if form == "voc" else None
    if devkit is None and form != "yolo":
        require(split is None, f"{settings.KEY}.split", split, f"unset, as {path} has no splits")
    if devkit and split is None and "trainval" in voc.list_splits(devkit):
        split = "trainval"

    listing = _read(form, path, split, images)
    name = "-".join(filter(None, [(devkit or path).resolve().name, split]))
    folder = images or listing.folder or guess_image_folder(path, listing.images)
    dataset = assemble(listing, name, path, folder)
    if not len(dataset.pairs):
        raise IadError(" ".join([f"{path}, read as {form}, holds no box.", *dataset.notes]))
    return dataset


def _read(form: str, path: Path, split: str | None, images: Path | None) -> Listing:
    match form:
        case "voc":
            return voc.read_voc(path, split)
        case "yolo":
            return read_yolo(path, split, images)
        case "coco":
            return read_coco(path)
        case "cvat":
            return read_cvat(path)
        case "label-studio":
            return read_label_studio(path)
    return read_csv(path, fractions=form == "openimages")
