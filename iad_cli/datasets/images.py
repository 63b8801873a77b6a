"""This module finds and opens image files."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_IMAGE_PIXELS
from iad_cli.core.names import has_image_suffix, match_images
from iad_cli.storage.files import list_files

_USUAL_FOLDERS = ("images", "JPEGImages")


def list_images(folder: Path) -> list[str]:
    """Return the sorted relative paths of the image files at any depth under `folder`."""
    return [name for name in list_files(folder) if has_image_suffix(name)]


def guess_image_folder(annotations: Path, names: Sequence[str]) -> Path | None:
    """Look where exports keep their images. Any folder above might be too large to search."""
    home = annotations.resolve() if annotations.is_dir() else annotations.resolve().parent
    split = annotations.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
    places = [home, *(up / name for up in (home, home.parent) for name in (split, *_USUAL_FOLDERS))]
    places += [home / "images" / split, home.parent / "images" / split]
    endings = ("", ".jpg", ".png")
    for place in places:
        with suppress(OSError):  # A name may be too long to be a file's.
            if any(Path(f"{place}/{n}{end}").is_file() for n in names[:10] for end in endings):
                return place
    return home / "images" if (home / "images").is_dir() else None


def locate_images(names: Sequence[str], folder: Path | None) -> list[Path | None]:
    """Return the file of each image. Only files under `folder` are ever considered."""
    if folder is None:
        return [None] * len(names)
    files = list_images(folder)
    return [folder / files[index] if index >= 0 else None for index in match_images(names, files)]


def read_size(path: Path) -> tuple[int, int]:
    """Return an image's upright width and height, from its header."""
    with _opened(path) as image:
        return _upright_size(image)


def read_image(path: Path, size: Floats) -> Image.Image:
    """Return an image as RGB, in the frame of annotations that give it this (2,) `size`.

    That is the upright frame, unless `size` shows that they ignored the EXIF rotation.
    """
    with _opened(path) as stored:
        if same_shape(_upright_size(stored), size):
            image = ImageOps.exif_transpose(stored) if _orientation(stored) else stored
        elif same_shape(stored.size, size):
            image = stored
        else:
            raise IadError(
                f"{path} is {stored.width} x {stored.height},"
                f" but is annotated as {size[0]:g} x {size[1]:g}."
            )
        if image.mode.startswith("I"):  # Pillow clips 16-bit grey instead of scaling it
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGB")


def read_indices(path: Path, size: Floats) -> Ints:
    """Return the (height, width) pixels of a label image that must have this (2,) `size`."""
    with _opened(path) as image:
        if image.mode not in ("P", "L") or image.size != tuple(size):
            raise IadError(f"{path} is not a palette or grey image of {size[0]:g} x {size[1]:g}.")
        return np.asarray(image)


def _orientation(image: Image.Image) -> int | None:
    """Look in the header alone, as browsers do. A PNG's own method decodes all its pixels."""
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    on_its_side = _orientation(image) in (5, 6, 7, 8)
    return (image.height, image.width) if on_its_side else image.size


def same_shape(actual: tuple[int, int], stated: Floats) -> bool:
    """Say whether an image could be a resized copy of one of the (2,) `stated` size."""
    return bool(np.isclose(actual[0] * stated[1], actual[1] * stated[0], rtol=0.03))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = IadError(f"{path} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError) as error:
        raise IadError(f"{path} cannot be read as an image: {error}.") from None
