"""Search for the images and label files of a YOLO dataset."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import SPLIT_FOLDER, match_images, split_named, split_of, without_suffix
from iad_cli.datasets.formats.interface import TruthRequest
from iad_cli.datasets.formats.yolo_names import (
    DESCRIPTIONS,
    Names,
    find_names,
    is_description,
    names_of,
    read_description,
)
from iad_cli.datasets.formats.yolo_paths import find, resolve, swap
from iad_cli.datasets.images.files import list_images
from iad_cli.datasets.source import annotation_files, name_beside, read_lines

_OTHER_KEYS = {"path", "names", "download", "backup"}


@dataclass(frozen=True)
class Layout:
    """The files of a YOLO dataset. Its description is its data.yaml or Darknet .data file."""

    names: dict[Path | None, Names]
    """Class names for the label files in each folder. The key None covers all other folders."""
    folder: Path
    """Folder to which the image names are relative."""
    labels: dict[str, Path | None]
    """Label file of each image, if it has one."""
    orphans: int
    """Number of label files without an image."""
    splits: list[str] = field(default_factory=list)
    """Each image's split, if the description gives one for every image."""
    absent: int = 0
    """Number of folders or lists that the description names but that do not exist."""
    has_keypoints: bool | None = None
    """None if there is no description."""
    unlabelled: list[Path] = field(default_factory=list)
    """Folders or lists in which no image has a label file."""

    def notes(self) -> list[str]:
        """Return warnings about what may be a mistake in the layout."""
        notes = []
        if len({tuple(names.order) for names in self.names.values()}) > 1:
            notes.append(
                "The folders list their classes differently. Each is read by its own list."
            )
        if self.unlabelled:
            notes.append(
                f"No image of {some_of(self.unlabelled)} has a label file, beside it or under"
                " labels/, so all are taken to have no object."
            )
        return notes


def descriptions_in(folder: Path) -> list[Path]:
    """Return the files such as data.yaml that are directly in `folder`."""
    files = (f for f in sorted(folder.iterdir()) if f.suffix.lower() in DESCRIPTIONS)
    return [f for f in files if f.is_file() and not f.name.startswith(".") and is_description(f)]


def find_layout(request: TruthRequest) -> Layout:
    """Read a data.yaml or Darknet .data file, or a folder with one, or a bare folder."""
    path = request.path
    if path.is_file() and path.suffix.lower() == ".txt":
        raise IadError(f"{path} labels one image. Set {request.section}.path to the folder.")
    files = [path] if path.is_file() else descriptions_in(path)
    if len(files) > 1:
        keys = some_of(f"{request.section}.path={file}" for file in files)
        raise IadError(f"{path} holds several descriptions. Set one key: {keys}.")
    return _layout_of_description(files[0], request) if files else _layout_of_folder(request)


def label_files(path: Path) -> dict[str, Path]:
    """Return the label files at or under `path`, by the name of their image."""
    return {name_beside(file, path): file for file in annotation_files(path, ".txt")}


def _layout_of_folder(request: TruthRequest) -> Layout:
    path = request.path
    label_folder = path / "labels" if (path / "labels").is_dir() else path
    folder = request.images or swap(label_folder.resolve(), "labels", "images")
    if not request.images and not list_images(folder):
        folder = request.given.resolve()
    labels, orphans = _pair_up(folder, label_folder)
    if split := request.choose_split(sorted(set(filter(None, map(split_of, labels))))):
        labels = {name: file for name, file in labels.items() if split_of(name) == split}
    homes = sorted({label_folder, *(file.parent for file in labels.values() if file)})
    found = {home: find_names(home, request.given) for home in homes}
    names: dict[Path | None, Names] = {home: own for home, own in found.items() if own}
    if (lists := list(names.values())) and all(own == lists[0] for own in lists):
        names = {None: lists[0]}
    return Layout(names, folder, labels, orphans)


def _layout_of_description(file: Path, request: TruthRequest) -> Layout:
    description = read_description(file)
    root = description.get("path")
    root = root if isinstance(root, str) else ""
    splits = {key: _as_list(value) for key, value in description.items() if key not in _OTHER_KEYS}
    # In CVAT a subset can have any name, and its images are listed in a file of that name.
    splits = {
        key: entries
        for key, entries in splits.items()
        if entries and (SPLIT_FOLDER.match(f"{key}/") or entries == [f"{key}.txt"])
    }
    if not splits:
        raise IadError(f"{file} names no train, val or test images.")
    chosen = request.choose_split(splits)
    entries = [(key, entry) for key in ([chosen] if chosen else splits) for entry in splits[key]]
    found = [(key, find(entry, file, root, request.given)) for key, entry in entries]
    sources = {source: key for key, source in reversed(found) if source}
    if not sources:
        raise IadError(
            f"{file} names {some_of(e[:200] for _, e in entries)}, which cannot be found."
        )

    labels: dict[Path, Path | None] = {}
    split: dict[Path, str] = {}
    folders: list[Path] = []
    orphans, unlabelled = 0, []
    for source, key in sources.items():
        gather = _gather_listed if source.is_file() else _gather_folder
        own, homes, unmatched = gather(source)
        labels |= own
        unlabelled += [source] * bool(own and not any(own.values()))
        split |= dict.fromkeys(own, split_named(key) or "")
        folders, orphans = folders + homes, orphans + unmatched
    folder = Path(os.path.commonpath(folders or list(sources)))
    return Layout(
        {None: names_of(description, file)},
        folder,
        {image.relative_to(folder).as_posix(): label for image, label in labels.items()},
        orphans,
        splits=list(split.values()) if all(split.values()) else [],
        absent=sum(source is None for _, source in found),
        has_keypoints="kpt_shape" in description,
        unlabelled=unlabelled[::-1],
    )


def _as_list(entry: Any) -> list[str]:
    entries = entry if isinstance(entry, list) else [entry]
    return [item for item in entries if isinstance(item, str)]


_Gathered = tuple[dict[Path, Path | None], list[Path], int]
"""Each image's label file, the image folders, and the number of labels without an image."""


def _gather_listed(source: Path) -> _Gathered:
    labels: dict[Path, Path | None] = {}
    homes: dict[PurePosixPath, Path] = {}
    label_folder = cache(_label_folder)
    for _, line in read_lines(source):
        listed = PurePosixPath(line.replace("\\", "/"))
        if listed.parent not in homes:
            homes[listed.parent] = resolve(str(listed.parent), source)
        home, name = homes[listed.parent], f"{without_suffix(listed.name)}.txt"
        places = (label_folder(home) / name, home / name)
        labels[home / (listed.name or "_")] = next(filter(os.path.isfile, places), None)
    return labels, list(homes.values()), 0


def _gather_folder(source: Path) -> _Gathered:
    found, orphans = _pair_up(source, _label_folder(source))
    return {source / name: file for name, file in found.items()}, [source], orphans


def _label_folder(images: Path) -> Path:
    """Ultralytics keeps labels/ beside images/, and Darknet beside JPEGImages/ too."""
    swapped = (swap(images, name, "labels") for name in ("images", "JPEGImages"))
    return next((folder for folder in swapped if folder != images and folder.is_dir()), images)


def _pair_up(images: Path, labels: Path) -> tuple[dict[str, Path | None], int]:
    """Match images to label files. If there are no images, the label files give the image names."""
    files, names = label_files(labels), list_images(images)
    if not names:
        return dict(files), 0
    paired: dict[str, Path | None] = dict.fromkeys(names)
    found = match_images(list(files), names).tolist()
    paired |= {names[i]: file for i, file in zip(found, files.values(), strict=True) if i >= 0}
    return paired, found.count(-1)
