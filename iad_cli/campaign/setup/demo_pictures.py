"""The demo's generated pictures of fruit, with boxes as a fair detector would propose them."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import clip, iou
from iad_cli.core.randomness import Stream
from iad_cli.storage.files import write_text

CLASSES = {"apple": (200, 40, 40), "lemon": (240, 210, 50), "plum": (100, 50, 140)}
"""Each class's colour."""
ASPECTS = 1.05, 1.4, 0.85
SIZE = np.array([960, 640])
COUNTS = 9, 12, 7, 14, 10, 8, *[2] * 14
"""The objects in each picture. The sparse ones are reviewed in grids."""
OUTCOMES = {"tight": 0.7, "loose": 0.12, "misnamed": 0.05, "missed": 0.13}


def write_demo(folder: Path) -> tuple[Path, Path]:
    """Write the pictures and their detections, and return the paths of both."""
    generator, photos, rows = Stream.DRAW.generator(0), folder / "photos", []
    photos.mkdir(parents=True, exist_ok=True)
    order = Stream.ORDER.generator(0).permutation(len(COUNTS))  # as a campaign hands them out
    for number, count in zip(order, COUNTS, strict=True):
        labels, name = generator.integers(len(CLASSES), size=count), f"fruit-{number:02d}.jpg"
        boxes = _scatter(np.take(ASPECTS, labels), generator)
        _paint(boxes, np.array([*CLASSES.values()])[labels], generator).save(
            photos / name, quality=90
        )
        for box, label in zip(boxes, labels, strict=True):
            outcome = generator.choice([*OUTCOMES], p=[*OUTCOMES.values()])
            shift = generator.normal(0, 0.015, 4)
            shift[generator.integers(4)] += generator.choice([-0.4, 0.4]) * (outcome == "loose")
            found = clip(box + shift * np.tile(box[2:] - box[:2], 2), SIZE).round(1)
            named = [*CLASSES][(label + (outcome == "misnamed")) % len(CLASSES)]
            score = generator.uniform(0.75, 0.99) if outcome != "loose" else 0.6
            rows += [(name, named, *found, round(score, 2))] * bool(outcome != "missed")
    table = pd.DataFrame(rows, columns=["image", "class", "x0", "y0", "x1", "y1", "score"])
    write_text(file := folder / "detections.csv", table.to_csv(index=False))
    return photos, file


def _scatter(aspects: Floats, generator: np.random.Generator) -> Floats:
    """Return (N, 4) boxes of these shapes that do not overlap."""
    boxes = np.zeros((0, 4))
    while len(boxes) < len(aspects):
        sides = generator.uniform(65, 110) * np.array([aspects[len(boxes)], 1])
        corner = generator.uniform(10, SIZE - sides - 10)
        if not iou(box := np.r_[corner, corner + sides].round(), boxes).any():
            boxes = np.r_[boxes, [box]]
    return boxes


def _paint(boxes: Floats, colours: Floats, generator: np.random.Generator) -> Image.Image:
    """Paint shaded fruit on a wooden table."""
    grain = Image.fromarray(generator.integers(150, 190, (120, 5), dtype=np.uint8))
    wood = np.asarray(grain.resize(tuple(SIZE), Image.Resampling.BICUBIC))[..., None]
    picture = Image.fromarray((wood * [1.1, 0.95, 0.75]).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    for box, colour in zip(boxes, colours, strict=True):
        light = np.tile(0.65 * box[:2] + 0.35 * box[2:], 2)
        for share in np.linspace(0, 0.97, 30):
            shade = colour * (0.6 + 0.5 * share) + 140 * share**6
            pen.ellipse(
                (box + share * (light - box)).tolist(), tuple(shade.clip(0, 255).astype(int))
            )
    return picture.filter(ImageFilter.GaussianBlur(0.8))
