"""Reading of image files as upright 8-bit RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.limits import LARGE_IMAGE_PIXELS, MAX_IMAGE_PIXELS
from iad_cli.datasets.images.colours import has_transparency, to_rgb

pillow_heif.register_heif_opener()

MAX_MISSING = 0.1
"""A truncated JPEG is used if at most this share of its rows is missing."""

_PORTABLE_MODES = {
    "JPEG": ("RGB", "L"),
    "PNG": ("RGB", "L", "1", "P", "RGBA", "LA"),
    "BMP": ("RGB", "L"),
    "WEBP": ("RGB",),
    "TIFF": ("RGB",),
}
"""Pillow and OpenCV decode these formats and colour modes to the same pixels."""
_TIFF_COMPRESSIONS = "raw", "packbits", "tiff_lzw", "tiff_adobe_deflate"
_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_TO_STORED = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""For each EXIF orientation that swaps width and height, the transform from upright to stored."""


def read_size(path: Path) -> tuple[int, int]:
    """Return an image's upright width and height, from its header."""
    with _opened(path) as image:
        return _upright_size(image)


def ignored_orientation(path: Path, size: Floats) -> int | None:
    """Return the EXIF orientation, 5 to 8, that annotations of this (2,) `size` have ignored."""
    with _opened(path) as image:
        return _ignored_orientation(image, size)


def read_image(path: Path, size: Floats, side: int | None = None) -> Image.Image:
    """Return an image as RGB, in the frame of annotations that give it this (2,) `size`.

    That is the upright frame, unless `size` shows that they ignored the EXIF rotation. A large
    JPEG may come reduced, down to this longer `side`, which saves time and memory.
    """
    with _opened(path) as stored:
        ignored, (width, height) = _ignored_orientation(stored, size), _upright_size(stored)
        if not (ignored or same_shape((width, height), size)):
            raise IadError(
                f"{path} is {width} x {height}, but is annotated as {size[0]:g} x {size[1]:g}."
            )
        if side and width * height > LARGE_IMAGE_PIXELS:
            _draft(stored, side)
        orientation, is_deep = _orientation(stored), _is_deep(stored)
        image = _decoded(stored, path)
        if orientation:
            ImageOps.exif_transpose(image, in_place=True)
        image = to_rgb(image, is_deep)
        image.info = {}
        return image.transpose(_TO_STORED[ignored]) if ignored else image


def read_thumbnail(path: Path, side: int) -> Image.Image:
    """Return an image upright and squeezed to a square, decoding as little as its format allows."""
    with _opened(path) as stored:
        _draft(stored, 4 * side)
        is_deep, image = _is_deep(stored), _decoded(stored, path)
        ImageOps.exif_transpose(image, in_place=True)
        return to_rgb(image, is_deep).resize((side, side), Image.Resampling.BOX)


def read_format(path: Path) -> str:
    """Return Pillow's name for a file's format. A JPEG with extra previews (MPO) is a JPEG."""
    with _opened(path) as image:
        return _format(image)


def is_portable(path: Path) -> bool:
    """Check that common readers, with or without EXIF, decode a file as `read_image` does."""
    with _opened(path) as image:
        return (
            image.mode in _PORTABLE_MODES.get(_format(image), ())
            and (image.format != "TIFF" or image.info["compression"] in _TIFF_COMPRESSIONS)
            and _orientation(image) not in range(2, 9)
            and not (_is_deep(image) or _frames(image) > 1 or has_transparency(image))
            and not is_truncated(path)
        )


def count_frames(path: Path) -> int:
    """Return the number of pages or frames in a file, or 1 if it cannot be read."""
    try:
        with _opened(path) as image:
            return _frames(image)
    except (IadError, EOFError, TypeError):
        return 1


def read_indices(path: Path, size: Floats) -> Ints:
    """Return the (height, width) pixels of a label image that must have this (2,) `size`."""
    with _opened(path) as image:
        if image.mode not in ("P", "L") or image.size != tuple(size):
            raise IadError(f"{path} is not a palette or grey image of {size[0]:g} x {size[1]:g}.")
        return np.asarray(image)


def is_truncated(path: Path) -> bool:
    """Check whether a file is a JPEG that ends early but is still usable."""
    try:
        with path.open("rb") as stream:
            if stream.read(2) != b"\xff\xd8":
                return False
            stream.seek(max(path.stat().st_size - 16_384, 0))
            if (tail := stream.read()).rfind(_END) > tail.rfind(_SCAN):
                return False
        with _opened(path) as image:  # A camera may have appended a video to the picture.
            return _decoded(image, path) is not image
    except (IadError, OSError):
        return False


def same_shape(actual: tuple[int, int], stated: Floats) -> bool:
    """Check whether an image could be a resized copy of one of the (2,) `stated` size."""
    return bool(np.isclose(actual[0] * stated[1], actual[1] * stated[0], rtol=0.03))


def _decoded(image: Image.Image, path: Path) -> Image.Image:
    """Load the pixels. A truncated JPEG gets an end marker, and its missing rows are grey."""
    try:
        image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        content = path.read_bytes()
        ended = Image.open(BytesIO(content + _END))
        grey = np.ptp(pixels := np.asarray(ended.convert("L")), axis=1) == 0
        missing = np.cumprod((grey & (pixels[:, 0] == 128))[::-1]).mean()
        if missing > MAX_MISSING or not _is_in_last_pass(content):
            raise OSError("much of its picture is cut off") from None
        return ended
    return image


def _is_in_last_pass(jpeg: bytes) -> bool:
    """Check whether the last scan holds the finest detail. A progressive JPEG has several."""
    start = jpeg.rfind(_SCAN) + 2
    end = start + int.from_bytes(jpeg[start : start + 2])
    return end <= len(jpeg) and jpeg[end - 2] == 63 and not jpeg[end - 1] & 15


def _draft(image: Image.Image, side: int) -> None:
    width, height = (-(-side * length // max(image.size)) for length in image.size)
    image.draft(None, (width, height))


def _format(image: Image.Image) -> str:
    return "JPEG" if image.format == "MPO" else str(image.format)


def _frames(image: Image.Image) -> int:
    """Count the frames. Extra images in a JPEG are previews, and in a Photoshop file layers."""
    return 1 if image.format in ("MPO", "PSD") else getattr(image, "n_frames", 1)


def _is_deep(image: Image.Image) -> bool:
    """Check for 16 bits per channel that Pillow cuts to 8. Call before loading the pixels."""
    return ";16" in str(getattr(image, "tile", "")) and not image.mode.startswith(("I", "F"))


def _orientation(image: Image.Image) -> int | None:
    """Read the EXIF orientation from the header only, as browsers do.

    Pillow's own method for PNG would decode all the pixels.
    """
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation)


def _upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the size after EXIF rotation. For a TIFF, Pillow has already applied it."""
    on_its_side = _orientation(image) in _TO_STORED and image.format != "TIFF"
    return (image.height, image.width) if on_its_side else image.size


def _ignored_orientation(image: Image.Image, size: Floats) -> int | None:
    width, height = _upright_size(image)
    is_stored = not same_shape((width, height), size) and same_shape((height, width), size)
    return _orientation(image) if is_stored and _orientation(image) in _TO_STORED else None


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = IadError(f"{path} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels.")
    try:
        # Given a path, Pillow maps a TIFF's pixels at the size that it has after rotation.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            image = Image.open(stream)
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise IadError(f"{path} cannot be read as an image: its format is unknown.") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        raise IadError(f"{path} cannot be read as an image: {str(error).strip()}.") from None
