"""Export of image files, so that every common reader decodes the pixels that annotators saw.

A file that passes `is_portable` is copied. Any other is encoded again: upright, in 8-bit RGB,
and without EXIF, transparency or extra frames.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats
from iad_cli.core.errors import IadError
from iad_cli.core.progress import track
from iad_cli.core.records import Images
from iad_cli.datasets.images.files import locate_images, tell_further_frames
from iad_cli.datasets.images.reading import is_portable, read_format, read_image, read_size
from iad_cli.datasets.notes import name_notes

_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
}
"""Training code lists files by these suffixes."""


@dataclass(frozen=True)
class ImageFile:
    """How one image gets into an export.

    Attributes:
        source: The file, or None if it is missing.
        suffix: Suffix of the exported file.
        size: The (2,) width and height to encode it at, or None if it is copied.
    """

    source: Path | None
    suffix: str = ""
    size: Floats | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.source is None or (self.size is None and self.suffix == self.source.suffix)


def plan_image_files(images: Images, any_size: bool = False) -> list[ImageFile]:
    """Decide how to export each image. `any_size` means the boxes are fractions, upright."""
    files = list(zip(locate_images(images.names, images.folder), images.sizes, strict=True))
    return [
        _plan(file, None if any_size else size) if file else ImageFile(None)
        for file, size in track(files, "Checking images")
    ]


def write_image_files(files: Sequence[ImageFile], places: Sequence[Path]) -> list[str]:
    """Write each available image to its path, and return warnings."""
    faults, encoded = [], []
    for file, place in track(list(zip(files, places, strict=True)), "Writing images"):
        if file.source is None:
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            if file.size is None:
                shutil.copyfile(file.source, place)
            else:
                _encode(read_image(file.source, file.size), file.size, place)
                encoded.append(file.source.name)
        except IadError as error:
            faults.append(str(error).rstrip("."))
    absent = [place.name for file, place in zip(files, places, strict=True) if not file.source]
    groups = {
        "Images that other readers would decode differently, written as they are shown": encoded,
        "Images that cannot be read, whose labels are written alone": faults,
        "Images that are missing, whose labels are written alone": absent,
    }
    converted = (file.source for file in files if file.size is not None)
    return name_notes(groups) + tell_further_frames(converted)


def _plan(file: Path, stated: Floats | None) -> ImageFile:
    try:
        kind, actual = read_format(file), np.array(read_size(file))
        size = actual if stated is None else stated
        is_copy = is_portable(file) and np.array_equal(actual, size.round())
    except IadError:
        return ImageFile(file, file.suffix, np.ones(2))  # writing it reports the error
    suffixes = _SUFFIXES[kind if is_copy else "JPEG" if kind in ("JPEG", "HEIF") else "PNG"]
    is_listed = is_copy and file.suffix.lower() in (*_SUFFIXES["JPEG"], *_SUFFIXES["PNG"])
    suffix = file.suffix if is_listed or file.suffix.lower() in suffixes else suffixes[0]
    return ImageFile(file, suffix, None if is_copy else size)


def _encode(image: Image.Image, size: Floats, place: Path) -> None:
    """Save at `size`. A photo becomes a JPEG of top quality: a PNG would be much larger."""
    if image.size != (wanted := (round(size[0]), round(size[1]))):
        image = image.resize(wanted, Image.Resampling.BICUBIC)
    if place.suffix.lower() == ".png":
        image.save(place, "PNG", compress_level=3)
    else:
        image.save(place, "JPEG", quality=100, subsampling=0)
