"""This module finds where a YOLO dataset keeps its images, labels and class names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from iad_cli.core.errors import IadError, require, require_choice, some_of
from iad_cli.core.names import SPLIT_FOLDER, match_images, without_suffix
from iad_cli.datasets.images import list_images
from iad_cli.datasets.source import files_under, read_lines, read_yaml

DESCRIPTIONS = (".yaml", ".yml", ".data")
CLASS_LIST = "classes.txt"
_SPLITS = ("train", "val", "valid", "test")
_NAME_FILES = (CLASS_LIST, "*.names")


@dataclass(frozen=True)
class Layout:
    """This says which files make up a YOLO dataset."""

    names: list[str] | None
    folder: Path
    """The images' names start from this folder."""
    labels: dict[str, Path | None]
    """It maps each image to its label file, if it has one."""
    orphans: int
    """This many label files have no image."""
    absent: int = 0
    """This many of the description's folders or lists are not there."""
    has_keypoints: bool = False


def has_layout(folder: Path) -> bool:
    """Say whether `folder` holds a file such as data.yaml, or label files under labels/."""
    if any(file.suffix.lower() in DESCRIPTIONS for file in folder.iterdir()):
        return True
    return (folder / "labels").is_dir() and bool(label_files(folder / "labels"))


def find_layout(path: Path, split: str | None, images: Path | None) -> Layout:
    """Read a data.yaml or Darknet .data file, or a folder with one, or a bare folder."""
    file = path if path.is_file() else _only(path, [f"*{suffix}" for suffix in DESCRIPTIONS])
    if file is None:
        require(split is None, "dataset.split", split, f"unset, as {path} has no splits")
        names_file = _only(path, _NAME_FILES) or _only(path / "labels", _NAME_FILES)
        if path.resolve().name == "labels":
            names_file = names_file or _only(path.resolve().parent, _NAME_FILES)
        label_folder = path / "labels" if (path / "labels").is_dir() else path
        folder = images or _swap(label_folder.resolve(), "labels", "images")
        names = read_names(names_file) if names_file else None
        return Layout(names, folder, *_pair_up(folder, label_folder))

    description = _describe(file)
    splits = [name for name in _SPLITS if description.get(name)]
    if split is not None:
        require_choice("dataset.split", split, splits)
    entries = [
        entry for name in ([split] if split else splits) for entry in _listed(description[name])
    ]
    if not entries:
        raise IadError(f"{file} names no train, val or test images.")
    found = [_find(entry, file, str(description.get("path", ""))) for entry in entries]
    if not any(found):
        raise IadError(f"{file} names {some_of(entries)}, which cannot be found.")
    gathered = _gather(list(dict.fromkeys(filter(None, found))))
    names = _names_of(description, file)
    return Layout(names, *gathered, found.count(None), "kpt_shape" in description)


def read_names(file: Path) -> list[str]:
    """Read class names in the order of their indices: one a line, or those of a data.yaml."""
    if file.suffix.lower() in DESCRIPTIONS:
        return _names_of(_describe(file), file)
    return [line for _, line in read_lines(file)]


def label_files(folder: Path) -> dict[str, Path]:
    """Return the label files under `folder`, by the name of their image."""
    return {
        file.relative_to(folder).as_posix()[: -len(file.suffix)]: file
        for file in files_under(folder, ".txt")
        if file.name != CLASS_LIST
    }


def _describe(file: Path) -> dict[str, Any]:
    if file.suffix.lower() == ".data":
        settings = (line.partition("=") for _, line in read_lines(file))
        return {key.strip(): value.strip() for key, _, value in settings}
    content = read_yaml(file)
    return {k: v for k, v in content.items() if v != "null"} if isinstance(content, dict) else {}


def _names_of(description: dict[str, Any], file: Path) -> list[str]:
    names = description.get("names")
    if isinstance(names, str):
        return [line for _, line in read_lines(_resolve(names, file))]
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not names or not all(isinstance(name, str) for name in names):
        raise IadError(f"{file} needs `names`: a list of classes, or a map from 0, 1, 2 and so on.")
    return list(names)


def _listed(entry: Any) -> list[str]:
    return [
        item for item in (entry if isinstance(entry, list) else [entry]) if isinstance(item, str)
    ]


def _only(folder: Path, patterns: Sequence[str]) -> Path | None:
    found = sorted(file for pattern in patterns for file in folder.glob(pattern))
    found = [file for file in found if not file.name.startswith(".")]
    if len(found) > 1:
        raise IadError(
            f"{folder} holds {some_of(file.name for file in found)}, and only one can count."
        )
    return found[0] if found else None


def _resolve(entry: str, file: Path) -> Path:
    if (path := _find(entry, file, "")) is None:
        raise IadError(f"{file} names {entry}, which cannot be found.")
    return path


def _find(entry: str, file: Path, root: str) -> Path | None:
    """Find what `file` names. Exports start their paths from folders that have since moved."""
    base = file.resolve().parent
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    # Without its split's folder, test/images would become all the images.
    last = max(
        (n for n, part in enumerate(parts) if SPLIT_FOLDER.match(f"{part}/")), default=len(parts)
    )
    tails = [Path(*parts[start:]) for start in range(len(parts)) if start <= last]
    for candidate in (base / root / Path(*parts), *(base / tail for tail in tails)):
        if candidate.exists() or _swap(candidate, "images", "labels").exists():
            return Path(os.path.normpath(candidate))
    return None


def _gather(sources: list[Path]) -> tuple[Path, dict[str, Path | None], int]:
    """Join folders of images and files that list images."""
    labels: dict[Path, Path | None] = {}
    folders: list[Path] = []
    orphans = 0
    for source in sources:
        if source.is_file():
            homes: dict[PurePosixPath, Path] = {}
            for _, line in read_lines(source):
                listed = PurePosixPath(line.replace("\\", "/"))
                if listed.parent not in homes:
                    homes[listed.parent] = _resolve(str(listed.parent), source)
                home = homes[listed.parent]
                name = f"{without_suffix(listed.name)}.txt"
                places = (_swap(home, "images", "labels") / name, home / name)
                labels[home / listed.name] = next(filter(Path.is_file, places), None)
            folders += homes.values()
        else:
            label_folder = _swap(source, "images", "labels")
            found, alone = _pair_up(source, label_folder if label_folder.is_dir() else source)
            labels |= {source / name: file for name, file in found.items()}
            folders.append(source)
            orphans += alone
    folder = Path(os.path.commonpath(folders or sources))
    return folder, {image.relative_to(folder).as_posix(): f for image, f in labels.items()}, orphans


def _pair_up(images: Path, labels: Path) -> tuple[dict[str, Path | None], int]:
    """Give each image its label file. With no image at hand, the label files name the images."""
    files, names = label_files(labels), list_images(images)
    if not names:
        return dict(files), 0
    stems = list(files)
    found = match_images(names, stems)
    paired = {n: files[stems[i]] if i >= 0 else None for n, i in zip(names, found, strict=True)}
    return paired, len(files) - int((found >= 0).sum())


def _swap(path: Path, old: str, new: str) -> Path:
    """Replace the last folder called `old`."""
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)
