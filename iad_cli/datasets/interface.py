"""A format's module describes itself with a `Format`, and is called with the records here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.core.errors import require
from iad_cli.core.records import Dataset, Extra, Numbering
from iad_cli.datasets.listing import Listing

Request = TypeVar("Request")


@dataclass(frozen=True)
class TruthRequest:
    """This says which ground truth to read."""

    path: Path
    split: str | None
    images: Path | None
    """This is the folder of images, if the user named one."""
    section: str
    """Errors name the settings under this key, such as `dataset` or `test`."""

    @property
    def dataset_name(self) -> str:
        """Results are labelled with this name, such as VOC2007-trainval."""
        return "-".join(filter(None, [self.path.resolve().name, self.split]))

    def refuse_split(self) -> None:
        """Raise an error if a split was asked for."""
        valid = f"unset, as {self.path} has no splits"
        require(self.split is None, f"{self.section}.split", self.split, valid)


@dataclass(frozen=True)
class DetectionRequest:
    """This says which detections to read."""

    path: Path
    numbering: Numbering
    """It gives the names that the file's ids and class indices stand for."""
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


@dataclass(frozen=True)
class Reader(Generic[Request]):
    """A reader reads a format as ground truth or as detections, and recognises its files."""

    read: Callable[[Request], Listing]
    suffixes: tuple[str, ...] = ()
    """Files with these suffixes may be in this format. With none, users must name the format."""
    matches: Callable[[Path, list[Path]], bool] | None = None
    """Given a path and its files with such a suffix, it says whether they are in this format.

    A reader without this test gets the files that pass no other reader's test.
    """
    matches_folder: Callable[[Path], bool] | None = None
    """It says whether a folder has this format's layout, whatever other files lie in it."""


Writer = Callable[[Dataset, Path, Provenance | None], str | None]
"""A writer writes a dataset to a new path, whole or not at all, and may return a warning."""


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
    """If this is false, a split is refused before the reader is called."""
    side_files: tuple[str, ...] = ()
    """Files with these names lie among the annotations, and hold no boxes."""
