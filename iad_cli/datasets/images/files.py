"""Finding of a dataset's image files, and notes on their problems."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import has_image_suffix, match_images
from iad_cli.core.progress import track
from iad_cli.core.records import Images
from iad_cli.datasets.images.reading import (
    count_frames,
    ignored_orientation,
    is_truncated,
    read_size,
    same_shape,
)
from iad_cli.datasets.notes import name_notes
from iad_cli.storage.files import is_of_system, list_files, list_system_files

_USUAL_FOLDERS = ("images", "JPEGImages")
_ENDINGS = "", ".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".PNG", ".tif", ".tiff", ".bmp", ".webp"


def list_images(folder: Path) -> list[str]:
    """Return the sorted relative paths of the image files at any depth under `folder`.

    The file system's root is never searched. Splits on two disks have it as their common folder.
    """
    is_root = folder.is_absolute() and folder == folder.parent
    return [] if is_root else [name for name in list_files(folder) if has_image_suffix(name)]


def guess_image_folder(annotations: Path, names: Sequence[str]) -> Path | None:
    """Look in the usual image folders of exports. A parent may be too large to search in full."""
    home = annotations.resolve() if annotations.is_dir() else annotations.resolve().parent
    split = annotations.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
    places = [
        home / f"{annotations.stem}.images",
        home,
        *(up / name for up in (home, home.parent) for name in (split, *_USUAL_FOLDERS)),
    ]
    places += [home / "images" / split, home.parent / "images" / split, home.parent]
    for place in places:
        with suppress(OSError):  # A name may be too long for the file system.
            if any(Path(f"{place}/{n}{end}").is_file() for n in names[:10] for end in _ENDINGS):
                return place
    return home / "images" if (home / "images").is_dir() else None


def locate_images(names: Sequence[str], folder: Path | None) -> list[Path | None]:
    """Return the file of each image. Only files under `folder` are ever considered."""
    if folder is None:
        return [None] * len(names)
    files = list_images(folder)
    files += [name for name in sorted({*names} - {*files}) if _is_unlisted(folder, name, files)]
    return [folder / files[index] if index >= 0 else None for index in match_images(names, files)]


def tell_other_files(folder: Path, used: Sequence[str] = ()) -> list[str]:
    """Return notes on the files under `folder` that are neither images nor `used` otherwise."""
    others = sorted({name for name in list_files(folder) if not has_image_suffix(name)} - {*used})
    notes = name_notes({"Files that are not in a supported image format, left out": others})
    return notes + _system_image_notes(folder)


def _system_image_notes(folder: Path) -> list[str]:
    names = []
    for name in list_system_files(folder):
        inside = (file.relative_to(folder).as_posix() for file in (folder / name).rglob("*"))
        names += [each for each in (name, *inside) if _is_image_file(folder, each)]
    return name_notes({"Hidden images, thumbnails and images in recycle bins, left out": names})


def tell_further_frames(files: Iterable[Path | None]) -> list[str]:
    """Return a note on the pages and frames after the first, which are not used."""
    stacks = (file for file in files if file and file.suffix.lower() not in (".jpg", ".jpeg"))
    counts = [(file.name, count_frames(file) - 1) for file in stacks]
    if not (names := [name for name, further in counts if further]):
        return []
    return [
        "Pages or frames after a file's first, left out:"
        f" {sum(further for _, further in counts):,} (in {some_of(names, 3)})."
        " Save each as a file of its own to have it annotated."
    ]


def tell_cut_short(files: Iterable[Path | None]) -> list[str]:
    """Return a note on truncated JPEGs."""
    cut = [file.name for file in files if file and is_truncated(file)]
    return name_notes({"Truncated JPEGs, used as far as they go": cut})


def check_images(images: Images) -> list[str]:
    """Read every image's header, and return notes on those that do not match the annotations."""
    if images.folder is None:
        return []
    files = locate_images(images.names, images.folder)
    absent, unreadable, rotated, resized, wrong_shape = [], [], [], [], []
    listed = list(zip(images.names, files, images.sizes, strict=True))
    for name, file, size in track(listed, "Measuring images"):
        if file is None:
            absent.append(name)
            continue
        try:
            if (actual := read_size(file)) == tuple(size):
                continue
            mismatch = f"{name} is {actual[0]} x {actual[1]}, not {size[0]:g} x {size[1]:g}"
            if ignored_orientation(file, size):
                rotated.append(name)
            elif same_shape(actual, size):
                resized.append(mismatch)
            else:
                wrong_shape.append(mismatch)
        except IadError as error:
            unreadable.append(str(error).rstrip("."))
    used = set(files)
    others = [name for name in list_images(images.folder) if images.folder / name not in used]
    faulty = {
        "Images whose stated size is not the file's, so that no model sees them": wrong_shape,
        "Images whose file is a resized copy, with boxes at the stated size": resized,
        "Images annotated without their EXIF rotation, and used without it": rotated,
        "Unreadable images": unreadable,
    }
    unmatched = {
        f"Images that are not in {images.folder}": absent,
        f"Images in {images.folder} that are no part of the dataset": others,
    }
    partial = tell_cut_short(files) + tell_further_frames(files)
    return name_notes(faulty) + partial + _system_image_notes(images.folder) + name_notes(unmatched)


def _is_unlisted(folder: Path, name: str, listed: list[str]) -> bool:
    """Check whether `name` is an image that `list_images` skips, such as one in a recycle bin."""
    return (not listed or is_of_system(name)) and _is_image_file(folder, name)


def _is_image_file(folder: Path, name: str) -> bool:
    is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
    return is_inside and has_image_suffix(name) and os.path.isfile(folder / name)  # noqa: PTH113
