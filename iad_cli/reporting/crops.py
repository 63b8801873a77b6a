"""Thumbnails of masks, outlined on their images."""

import base64
from io import BytesIO

import numpy as np
from PIL import Image, ImageFilter

from iad_cli.core.arrays import Floats
from iad_cli.core.masks import decode, mask_box


def outline(
    image: Image.Image | None,
    counts: str,
    size: Floats,
    colour: str,
    side: int,
    margin: float = 0.15,
) -> Image.Image:
    """Return a square crop around the mask, or its silhouette if there is no image."""
    box = mask_box(counts, size)
    centre, reach = (box[:2] + box[2:]) / 2, max(box[2:] - box[:2]) * (0.5 + margin)
    window = np.concatenate([centre - reach, centre + reach])

    def cut(source: Image.Image) -> Image.Image:
        x0, y0, x1, y1 = (window * source.width / size[0]).tolist()
        part = source.crop((x0, y0, max(x1, x0 + 2), max(y1, y0 + 2)))
        return part.resize((side, side), Image.Resampling.BILINEAR)

    inside = cut(Image.fromarray(decode(counts, size)).convert("L")).point(lambda v: 255 * (v > 99))
    picture = cut(image) if image else inside.point(lambda v: 40 + v // 2).convert("RGB")
    grown = inside.filter(ImageFilter.MaxFilter(5))
    picture.paste(colour, mask=Image.fromarray(np.asarray(grown) > np.asarray(inside)))
    return picture


def to_jpeg(picture: Image.Image, quality: int) -> bytes:
    stream = BytesIO()
    picture.save(stream, "JPEG", quality=quality, subsampling=0)
    return stream.getvalue()


def to_data_url(picture: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(picture, 80)).decode()}"
