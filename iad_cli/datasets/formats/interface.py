"""A format's module describes itself with a `Format`, and is called with the records here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import require, require_choice
from iad_cli.core.names import split_named
from iad_cli.core.records import Dataset, Extra
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.source import common_folder

Request = TypeVar("Request")

ALL = "all"
"""This split is every image, unless a dataset has a split of the name."""


@dataclass(frozen=True)
class TruthRequest:
    """This says which ground truth to read."""

    path: Path
    split: str | None
    images: Path | None
    """This is the folder of images, if the user named one."""
    section: str
    """Errors name the settings under this key, such as `dataset` or `test`."""
    given: Path
    """The user named this path, which is `path` or a folder above it."""
    prefers_trainval: bool = False
    """With no `split`, a VOC devkit gives its trainval alone, as in the paper's experiment."""

    @property
    def dataset_name(self) -> str:
        """Results are labelled with this name, such as VOC2007-trainval."""
        return "-".join(filter(None, [self.path.resolve().name, self.split]))

    def choose_split(self, splits: Collection[str]) -> str | None:
        """Return the one of the `splits` that is asked for, or None for all the images.

        The spellings of a split, such as val, valid and val2017, stand for each other.
        """
        if self.split in splits or self.split is None:
            return self.split
        if self.split == ALL:
            return None
        key, meant = f"{self.section}.split", split_named(self.split)
        require(splits, key, self.split, f"unset, as {self.path} has no splits")
        alike = [name for name in splits if meant and split_named(name) == meant]
        require_choice(key, alike[0] if len(alike) == 1 else self.split, [*splits, ALL])
        return alike[0]


@dataclass(frozen=True)
class DetectionRequest:
    """This says which detections to read."""

    path: Path
    is_format_stated: bool
    """It is true if the user named the format, and false if it was recognised."""


@dataclass(frozen=True)
class Provenance:
    """This says how a campaign's boxes came about. Each format stores it in its own way."""

    columns: Extra
    """Each column, such as `annotator`, has a value for every object of the dataset."""
    incomplete: str | None = None
    """This sentence says what is missing. It is None if every object has its box."""
    certified: str | None = None
    """These sentences say what audits certify."""
    splits: list[str] | None = None
    """This is each image's split: train, val or test."""

    def to_info(self) -> dict[str, object]:
        """Return what a COCO file's `info` says of it."""
        info: dict[str, object] = {
            "complete": not self.incomplete,
            "description": self.incomplete or "",
        }
        return info | ({"certified": self.certified} if self.certified else {})

    def take_images(self, dataset: Dataset, chosen: Ints) -> "Provenance":
        """Return the part that goes with `dataset.take_images`, without splits."""
        rows = np.flatnonzero(np.isin(dataset.objects.image, chosen)).tolist()
        columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, splits=None)


def split_for_export(dataset: Dataset, provenance: Provenance | None) -> list[str]:
    """Return each image's split: the campaign's, or the dataset's own if it has several."""
    own = dataset.splits if len(set(dataset.splits)) > 1 else []
    return (provenance.splits if provenance else None) or own


@dataclass(frozen=True)
class Reader(Generic[Request]):
    """A reader reads a format as ground truth or as detections, and recognises its files."""

    read: Callable[[Request], Listing]
    suffixes: tuple[str, ...] = ()
    """Files with these suffixes may be in this format. With none, users must name the format."""
    matches: Callable[[Path], bool] = lambda _: True
    """It says, from a glance, whether a file with such a suffix is in this format."""
    own_suffixes: tuple[str, ...] = ()
    """A file that users name is read by this suffix alone, so that the error says what it lacks."""
    find_layout: Callable[[Path], Path | None] = lambda _: None
    """If a folder has this format's layout, it returns the part that is read, before any other."""
    locate: Callable[[list[Path]], list[Path]] = lambda files: [common_folder(files)]
    """In a format of many files, it leads from those that match to each path that can be read."""
    last_resort: Callable[[Path], bool] = lambda _: False
    """It picks out files that are read only if their folder holds nothing that `matches`."""
    file_names: tuple[str, ...] = ()
    """Files of these names may be in this format too, whatever their suffix."""

    def may_read(self, file: Path) -> bool:
        return file.suffix.lower() in self.suffixes or file.name in self.file_names


Writer = Callable[[Dataset, Path, Provenance | None], list[str] | None]
"""A writer writes a dataset to a new path, whole or not at all, and may return warnings."""


@dataclass(frozen=True)
class SplitLayout:
    """Where a format of one file puts each split's annotations and images."""

    annotations: str = "annotations/instances_{split}{suffix}"
    images: str = "images/{split}"
    val: str = "val"
    """The name of the validation split."""
    needs_splits: bool = False


ROBOFLOW_LAYOUT = SplitLayout("{split}/_annotations.coco{suffix}", "{split}", "valid", True)


@dataclass(frozen=True)
class Format:
    """A format has any of a reader of ground truth, a reader of detections and a writer."""

    suffix: str
    """A folder is searched for files with this suffix, which is in lower case."""
    truth: Reader[TruthRequest] | None = None
    detections: Reader[DetectionRequest] | None = None
    write: Writer | None = None
    is_one_file: bool = True
    """If this is true, a folder stands for the one file with `suffix` that it holds."""
    has_splits: bool = False
    """If this is true, the reader picks the split. Else folders and the files' names do."""
    keeps_crowds: bool = True
    is_upright: bool = False
    """If this is true, the format's tools turn every photo by its EXIF, and so must the boxes."""
    is_for_training: bool = False
    """If this is true, training code reads the one file, and must find the images as shown."""
    layout: SplitLayout = SplitLayout()
