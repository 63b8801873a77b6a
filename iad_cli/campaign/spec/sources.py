"""The images of a campaign, and which classes to ask about in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError, require, some_of
from iad_cli.core.ids import SourceIds
from iad_cli.core.names import class_key, match_images, tell_alike, tidy
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset, Images, Numbering, Objects, Pairs
from iad_cli.datasets.assemble import merge_classes
from iad_cli.datasets.formats.csv_table import is_table, read_labels
from iad_cli.datasets.formats.table import FORMATS
from iad_cli.datasets.images.files import (
    list_images,
    tell_cut_short,
    tell_further_frames,
    tell_other_files,
)
from iad_cli.datasets.images.reading import read_size, same_shape
from iad_cli.datasets.load import DatasetSettings, load_dataset
from iad_cli.storage.tensors import Tensors


@dataclass(frozen=True)
class Labels:
    """The image-class pairs to ask about, and what detections' numbers mean."""

    pairs: Pairs
    numbering: Numbering
    objects: Objects | None = None
    """The boxes that are to become masks."""
    ids: SourceIds = field(default_factory=SourceIds)
    arrays: Tensors = field(default_factory=dict)
    """Any existing labels, as they are stored."""
    splits: dict[str, str] = field(default_factory=dict)
    """The splits that existing labels give some images, by their names."""
    are_frames: bool = False


def parse_classes(flag: str, listed: str | Sequence[str]) -> list[str]:
    """Return the classes that a flag lists, as in `cat,dog`, in their order and each once."""
    names = listed.split(",") if isinstance(listed, str) else listed
    given = {class_key(name): tidy(name) for name in names if name.strip()}
    if not given:
        raise IadError(f"{flag} names no class. Write it as in {flag} cat,dog.")
    return list(given.values())


def every_pair(images: Images, classes: list[str]) -> Pairs:
    return Pairs(images, classes, *np.indices((len(images.names), len(classes))).reshape(2, -1))


class ImageFolder:
    """Matches a folder of images with labels. Its `notes` say what was left out."""

    def __init__(self, folder: Path, only: list[str] | None = None) -> None:
        self.folder, self.files = folder.resolve(), only or list_images(folder)
        self.notes = [] if only else tell_other_files(folder)
        if not self.files:
            fault = f"--images {folder} is not a folder with images."
            raise IadError(" ".join([fault, *self.notes]))

    def images(self) -> Images:
        """Return all the folder's images that can be opened."""
        found, _ = self.find(Images(self.files, np.zeros((len(self.files), 2))), self.folder)
        if not found.names:
            raise IadError(" ".join([f"{self.folder} leaves nothing to annotate.", *self.notes]))
        return found

    def with_labels(self, settings: DatasetSettings) -> Labels:
        """Read a table of labels, or a dataset, of which only each image's classes are kept."""
        path = Path(str(settings.path))
        if is_table(path) and settings.format in (None, *FORMATS.built_in):
            valid = "unset with a CSV of labels"
            require(settings.split is None, "dataset.split", settings.split, valid)
            listing = read_labels(path)
            classes, label = merge_classes(listing)
            self.notes += [*listing.tell(), *tell_alike(classes)]
            images = Images(listing.images, listing.sizes)
            pairs = Pairs(images, classes, listing.image, label[listing.label])
            return Labels(self._place(pairs, path)[0], Numbering())
        dataset = load_dataset(replace(settings, images=str(self.folder)))
        self.notes += dataset.notes
        self.notes.append(
            f"--labels takes only the classes of each image, and not the boxes of {path.name}. To"
            " keep those, give --existing in its place."
        )
        pairs, index = self._place(dataset.pairs, path)
        return Labels(pairs, dataset.numbering, ids=dataset.ids.take(_sources(index), []))

    def with_boxes(self, dataset: Dataset, source: Path) -> Labels:
        """Keep a dataset's boxes in the images that are here, by image. Crowds are left out."""
        images, index = self.find(dataset.images, source)
        objects = replace(dataset.objects, image=index[dataset.objects.image])
        if crowds := int(objects.crowd.sum()):
            self.notes.append(f"Crowds, which get no mask: {crowds:,}.")
        (rows,) = ((objects.image >= 0) & ~objects.crowd).nonzero()
        if not len(rows):
            raise IadError(" ".join([f"{source} has no box in {self.folder}.", *self.notes]))
        rows = rows[np.argsort(objects.image[rows], kind="stable")]
        objects, ids = objects.take(rows), dataset.ids.take(_sources(index), rows.tolist())
        kept = Dataset(dataset.name, images, dataset.classes, objects)
        return Labels(kept.pairs, dataset.numbering, objects, ids)

    def find(self, images: Images, source: Path) -> tuple[Images, Ints]:
        """Return those of the I `images` that are here, and each one's (I,) index or -1.

        A stated size is kept, as detections are in its frame.
        """
        file, sizes = match_images(images.names, self.files), images.sizes.copy()
        faults, resized = [], []
        if missing := [images.names[index] for index in np.flatnonzero(file < 0)]:
            self.notes.append(
                f"Images of {source.name} that are not in {self.folder}, left out:"
                f" {len(missing):,} ({some_of(missing)})."
            )
        for index in track(np.flatnonzero(file >= 0).tolist(), "Measuring"):
            try:
                actual = _checked_size(self.folder / self.files[file[index]], sizes[index])
            except IadError as error:
                faults.append(str(error).rstrip("."))
                file[index] = -1
                continue
            if not sizes[index].all():
                sizes[index] = actual
            elif sorted(actual) != sorted(sizes[index]):
                resized.append(images.names[index])
        if faults:
            self.notes.append(f"Unusable images, left out: {len(faults):,}. {some_of(faults)}.")
        if resized:
            self.notes.append(
                f"Images of another size than {source.name} states: {len(resized):,}"
                f" ({some_of(resized)}). Exports give their boxes at the stated size."
            )
        kept, first = np.unique(file[file >= 0], return_index=True)
        paths = [self.folder / self.files[index] for index in kept]
        self.notes += tell_cut_short(paths) + tell_further_frames(paths)
        found = Images([self.files[index] for index in kept], sizes[file >= 0][first], self.folder)
        return found, np.where(file >= 0, np.searchsorted(kept, file), -1)

    def _place(self, pairs: Pairs, source: Path) -> tuple[Pairs, Ints]:
        images, index = self.find(pairs.images, source)
        keys = (index[pairs.image] * len(pairs.classes) + pairs.label)[index[pairs.image] >= 0]
        if not len(keys):
            raise IadError(" ".join([f"{source} leaves nothing to annotate.", *self.notes]))
        named = match_images(pairs.images.names, self.files)
        if others := len(self.files) - len(np.unique(named[named >= 0])):
            self.notes.append(f"Images that {source.name} does not name, left out: {others:,}.")
        return Pairs(images, pairs.classes, *np.divmod(np.unique(keys), len(pairs.classes))), index


def _sources(index: Ints) -> list[int]:
    """Return the image that `ImageFolder.find` took each of its results from."""
    found, first = np.unique(index, return_index=True)
    return list(first[found >= 0].tolist())


def _checked_size(path: Path, stated: Floats) -> tuple[int, int]:
    size = width, height = read_size(path)
    if stated.all() and not (same_shape(size, stated) or same_shape((height, width), stated)):
        raise IadError(f"{path} is {width} x {height}, not {stated[0]:g} x {stated[1]:g}.")
    return size
