"""Joining of a dataset's splits into one listing, and search for its images."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.core.names import match_images, split_of
from iad_cli.datasets.discovery.recognition import Reading
from iad_cli.datasets.formats.interface import TruthRequest
from iad_cli.datasets.images.files import guess_image_folder, list_images, locate_images
from iad_cli.datasets.listing import Listing, join_listings
from iad_cli.datasets.source import common_folder

_DERIVED_IMAGES = re.compile(r"(^|/)(masks?|segmentation\w*|previews?|thumbnails?)/", re.IGNORECASE)


def read_listing(reading: Reading, request: TruthRequest) -> Listing:
    """Read the requested split or all, with the image folder and each image's split if known."""
    parts = {
        split: _read_part(reading, replace(request, path=path))
        for split, path in reading.paths.items()
    }
    if "" not in parts:
        return _join_splits(parts, request)
    listing = parts[""]
    if not listing.splits:
        splits = [split_of(name) or "" for name in listing.images]
        listing = replace(listing, splits=splits if all(splits) else [])
    if reading.form.has_splits or not (split := request.choose_split(sorted({*listing.splits}))):
        return listing
    return listing.take_images(np.array(listing.splits) == split)


def _read_part(reading: Reading, request: TruthRequest) -> Listing:
    assert reading.form.truth
    listing = reading.form.truth.read(request)
    folder = request.images or listing.folder or guess_image_folder(request.path, listing.images)
    if request.images or not request.given.is_dir() or _has_any_image(folder, listing):
        return replace(listing, folder=folder)

    try:
        files = _search(request, listing.images)
    except IadError:
        note = f"Several folders have images of these names. {request.section}.images picks one."
        return replace(listing, folder=folder, notes=(*listing.notes, note))
    if not any(files):
        return replace(listing, folder=folder)
    folder = common_folder(filter(None, files))
    if reading.form.is_one_file:
        return replace(listing, folder=folder)
    names = zip(files, listing.images, strict=True)
    found = [file.relative_to(folder).as_posix() if file else name for file, name in names]
    return replace(listing, images=found, folder=folder)


def _search(request: TruthRequest, names: list[str]) -> list[Path | None]:
    """Search the whole folder that the user named, except folders of masks and previews."""
    root, home = request.given.resolve(), Path(os.path.relpath(request.path, request.given))
    files = [name for name in list_images(root) if not _DERIVED_IMAGES.search(name)]
    found = match_images([f"{home.as_posix()}/{name}" for name in names], files)
    return [root / files[index] if index >= 0 else None for index in found]


def _has_any_image(folder: Path | None, listing: Listing) -> bool:
    return bool(folder and folder.is_dir() and any(locate_images(listing.images[:100], folder)))


def _join_splits(parts: dict[str, Listing], request: TruthRequest) -> Listing:
    """Join the splits. Image names become relative to the folder that contains all images."""
    folders = [part.folder for part in parts.values() if part.folder]
    root = Path(os.path.commonpath(folders)) if folders else None
    named: dict[str, str] = {}
    joined = []
    for split, part in parts.items():
        if request.images:
            part = replace(part, folder=_split_folder(request.images, split, part.images))
        home = part.folder.relative_to(root).as_posix() if root and part.folder else split
        names = [name if home == "." else f"{home}/{name}" for name in part.images]
        if twice := next((name for name in names if named.setdefault(name, split) != split), None):
            raise IadError(
                f"The splits {named[twice]} and {split} in {request.given} both have the image"
                f" {twice}. Set {request.section}.split to one of them."
            )
        joined.append(replace(part, images=names, splits=[split] * len(names)))
    return replace(join_listings(joined), folder=root)


def _split_folder(images: Path, split: str, names: list[str]) -> Path:
    """Return the folder, at or under `images`, from which a split's `names` start."""
    folders = (f for f in sorted(images.iterdir()) if split_of(f"{f.name}/") == split)
    fitting = (f for f in folders if f.is_dir() and not any(map(split_of, names[:1])))
    return next(fitting, images)
