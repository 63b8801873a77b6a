"""Conversion of any colour mode to the 8-bit RGB that people and models see."""

import numpy as np
from PIL import Image

from iad_cli.core.arrays import Floats

BACKGROUNDS = 255, 0, 160
"""Grey levels to put behind a transparent image, in order of preference."""
MIN_CONTRAST = 64
OUTLIER_SHARE = 0.001
SAMPLE_PIXELS, STRIP_ROWS = 2_000_000, 256


def to_rgb(image: Image.Image, is_deep: bool) -> Image.Image:
    """Convert a loaded image. `is_deep` means that its file has 16 bits per channel."""
    if image.mode.startswith(("I", "F")):
        image = _stretch(image)
    if has_transparency(image):
        return _flatten(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    # Pillow keeps the top 8 of 16 bits per channel, which leaves 12-bit data almost black.
    return _stretch(image) if is_deep else image


def has_transparency(image: Image.Image) -> bool:
    """Check whether any pixel is not fully opaque."""
    return image.has_transparency_data and _alpha(image).getextrema()[0] != 255


def _alpha(image: Image.Image) -> Image.Image:
    return (image if "A" in image.getbands() else image.convert("RGBA")).getchannel("A")


def _flatten(image: Image.Image) -> Image.Image:
    """Put the image on the background that hides the fewest of its pixels."""
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    alpha = _alpha(image)
    counts = np.array(image.convert("L").histogram(alpha))
    is_hidden = abs(np.arange(256) - np.array(BACKGROUNDS)[:, None]) < MIN_CONTRAST
    flat = Image.new("RGB", image.size, (BACKGROUNDS[(is_hidden @ counts).argmin()],) * 3)
    flat.paste(image, mask=alpha)
    return flat


def _stretch(image: Image.Image) -> Image.Image:
    """Spread the values over 8 bits: a 12-bit sensor fills a sixteenth of a 16-bit file."""
    step = max(round((image.width * image.height / SAMPLE_PIXELS) ** 0.5), 1)
    windows = [
        (0, top, image.width, min(top + STRIP_ROWS, image.height))
        for top in range(0, image.height, STRIP_ROWS)
    ]
    sample = np.concatenate([np.asarray(image.crop(w))[::step, ::step].ravel() for w in windows])
    low, high = _display_range(sample[np.isfinite(sample)].astype(float))
    stretched = Image.new("RGB" if image.mode == "RGB" else "L", image.size)
    for window in windows:
        shares = (np.asarray(image.crop(window)).astype(float) - low) / (high - low)
        levels = (np.nan_to_num(shares).clip(0, 1) * 255).round().astype(np.uint8)
        stretched.paste(Image.fromarray(levels), window)
    return stretched


def _display_range(values: Floats) -> tuple[float, float]:
    """Return the lowest and highest value, ignoring far outliers such as hot pixels."""
    least, most = (values.min(), values.max()) if values.size else (0, 0)
    if least == most:
        return 0, next((top for top in (1, 255, 4095, 65_535) if most <= top), most)
    low, high = _without_outliers(values)
    if low == high:  # a flat background, so the few other values are the objects
        others = _without_outliers(values[values != low])
        low, high = min(low, *others), max(high, *others)
    width = high - low
    return (
        least if least >= low - width else low - width / 4,
        most if most <= high + width else high + width / 4,
    )


def _without_outliers(values: Floats) -> tuple[float, float]:
    skipped = max(int(OUTLIER_SHARE * len(values)), min(len(values) // 8, 4))
    ends = [skipped, len(values) - 1 - skipped]
    return tuple(np.partition(values, ends)[ends])
