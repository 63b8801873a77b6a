"""The `Format` record that describes a format, and the arguments of its readers and writer."""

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
"""Split name that selects every image, unless the dataset has a split with this name."""


@dataclass(frozen=True)
class TruthRequest:
    """Which ground truth to read."""

    path: Path
    split: str | None
    images: Path | None
    """Folder of images, if the user named one."""
    section: str
    """Prefix of the settings in error messages, such as `dataset` or `test`."""
    given: Path
    """The path that the user named: `path` or a folder above it."""
    prefers_trainval: bool = False
    """Whether a VOC devkit defaults to its trainval split, as in the paper's experiment."""
    as_existing: bool = False
    """If true, the objects keep their further fields, and images need a file of labels."""

    @property
    def dataset_name(self) -> str:
        """Name for labelling results, such as VOC2007-trainval."""
        return "-".join(filter(None, [self.path.resolve().name, self.split]))

    def choose_split(self, splits: Collection[str]) -> str | None:
        """Return the requested split from `splits`, or None for all images.

        Spellings such as val, valid and val2017 mean the same split.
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
    """Which detections to read."""

    path: Path
    is_format_stated: bool
    """True if the user named the format, false if it was detected."""


@dataclass(frozen=True)
class Provenance:
    """How a campaign's boxes were made. Each format stores it in its own way."""

    columns: Extra
    """Columns such as `annotator`, each with one value per object."""
    incomplete: str | None = None
    """A sentence on what is missing, or None if every object has a box."""
    certified: str | None = None
    """Sentences on what the audits certify."""
    splits: list[str] | None = None
    """Each image's split: train, val or test."""
    quality: dict[str, object] | None = None
    """The estimated precision and recall, with a `description` in words."""
    certificate: dict[str, object] | None = None
    """The bounds of a result with images that nobody has seen, and the `unseen_images`' names."""
    certificate_page: str | None = None
    """What is promised, who has checked, and what is not covered, in Markdown."""

    def to_info(self) -> dict[str, object]:
        """Return the fields for a COCO file's `info`."""
        info: dict[str, object] = {
            "complete": not self.incomplete,
            "description": self.incomplete or "",
        }
        info |= {"quality": self.quality} if self.quality else {}
        info |= {"certificate": self.certificate} if self.certificate else {}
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
    """Functions that recognise a format's files and read them as ground truth or detections."""

    read: Callable[[Request], Listing]
    suffixes: tuple[str, ...] = ()
    """Suffixes of the format's files. Without any, users must name the format."""
    matches: Callable[[Path], bool] = lambda _: True
    """Quick check that a file with one of the `suffixes` is in this format."""
    own_suffixes: tuple[str, ...] = ()
    """Suffixes that select this reader for a named file that nothing matches, for a clear error."""
    find_layout: Callable[[Path], Path | None] = lambda _: None
    """Return the part to read if a folder has this format's layout, which wins over other files."""
    locate: Callable[[list[Path]], list[Path]] = lambda files: [common_folder(files)]
    """For a format of many files: return the paths to read, given the files that match."""
    fallback: Callable[[Path], bool] = lambda _: False
    """Looser check than `matches`, used only if nothing in the folder matches any format."""
    file_names: tuple[str, ...] = ()
    """File names to check whatever their suffix."""

    def may_read(self, file: Path) -> bool:
        return file.suffix.lower() in self.suffixes or file.name in self.file_names


Writer = Callable[[Dataset, Path, Provenance | None], list[str] | None]
"""Function that writes a dataset to a new path, whole or not at all, and may return warnings."""


@dataclass(frozen=True)
class SplitLayout:
    """Where a single-file format puts each split's annotations and images."""

    annotations: str = "annotations/instances_{split}{suffix}"
    images: str = "images/{split}"
    val: str = "val"
    """The name of the validation split."""
    needs_splits: bool = False


ROBOFLOW_LAYOUT = SplitLayout("{split}/_annotations.coco{suffix}", "{split}", "valid", True)


@dataclass(frozen=True)
class Format:
    """A format's ground-truth reader, detections reader and writer. Each is optional."""

    suffix: str
    """Lower-case suffix of the files to look for in a folder."""
    truth: Reader[TruthRequest] | None = None
    detections: Reader[DetectionRequest] | None = None
    write: Writer | None = None
    is_one_file: bool = True
    """Whether one file holds all annotations. A folder then means its one file with `suffix`."""
    has_splits: bool = False
    """Whether the reader selects the split. Otherwise folder and file names define the splits."""
    keeps_crowds: bool = True
    is_upright: bool = False
    """Whether the format's tools apply EXIF rotation, so that boxes must be rotated too."""
    is_for_training: bool = False
    """Whether training code reads the file, and so needs the images as annotators saw them."""
    layout: SplitLayout = SplitLayout()
