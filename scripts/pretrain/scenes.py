"""Scenes for pretraining the few-shot network: mosaics of photos, and generated shapes.

A mosaic makes a photo's objects as small and as many as in the jobs that need help. The shapes
stand for what everyday photos lack: many objects of one kind that touch and hide each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import area
from iad_cli.detectors.fewshot.frozen import SIDE

CANVAS = 2 * SIDE
"""Shapes are drawn at this size and then shrunk, which smooths their edges."""
Scene = tuple[Image.Image, Floats]
"""A picture and its (T, 4) boxes, in pixels."""


@dataclass(frozen=True)
class Photo:
    file: Path
    boxes: Floats


def scene(photos: Sequence[Photo], number: int) -> Scene:
    """Return the scene of this `number`. Every fifth has shapes."""
    random = np.random.default_rng(number)
    picture, boxes = _shapes(photos, random) if number % 5 == 4 else _mosaic(photos, random)
    if random.random() < 0.15:
        picture = picture.convert("L").convert("RGB")
    elif random.random() < 0.3:
        picture = _tinted(picture, random.uniform(0.1, 0.6), random)
    if random.random() < 0.15:
        picture, boxes = picture.transpose(Image.Transpose.TRANSPOSE), boxes[:, [1, 0, 3, 2]]
    return picture, boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 4]


def _mosaic(photos: Sequence[Photo], random: np.random.Generator) -> Scene:
    count = random.choice([1, 2, 3, 4], p=[0.2, 0.4, 0.3, 0.1])
    weights = np.sqrt([len(photo.boxes) for photo in photos])

    def cuts() -> list[int]:
        inner = np.arange(1, count) + random.uniform(-0.2, 0.2, count - 1)
        return [round(cut * SIDE / count) for cut in (0, *inner, count)]

    picture, boxes = Image.new("RGB", (SIDE, SIDE)), []
    for top, bottom in pairwise(cuts()):
        for left, right in pairwise(cuts()):
            photo = photos[random.choice(len(photos), p=weights / weights.sum())]
            piece, found = _piece(photo, (right - left, bottom - top), random)
            picture.paste(piece, (left, top))
            boxes.append(found + np.tile([left, top], 2))
    return picture, np.vstack(boxes)


def _piece(photo: Photo, size: tuple[int, int], random: np.random.Generator) -> Scene:
    """Return most of a photo at this `size`, perhaps mirrored."""
    picture = Image.open(photo.file).convert("RGB")
    wanted = np.array(size) / max(size) * max(picture.size) * random.uniform(0.75, 1.3, 2)
    sides = np.minimum(picture.size, wanted)
    origin = random.random(2) * (picture.size - sides)
    picture = picture.resize(size, Image.Resampling.BICUBIC, (*origin, *(origin + sides)))
    boxes = (photo.boxes - np.tile(origin, 2)) / np.tile(sides, 2)
    boxes = boxes.clip(0, 1)[area(boxes.clip(0, 1)) > 0.3 * area(boxes)]
    if random.random() < 0.5:
        picture = ImageOps.mirror(picture)
        boxes = np.c_[1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]]
    return picture, boxes * np.tile(size, 2)


def _shapes(photos: Sequence[Photo], random: np.random.Generator) -> Scene:
    """Return shaded shapes with one photo's texture, on another's."""
    canvas, texture = _texture(photos, random), _texture(photos, random)
    rim, light = random.uniform(-0.3, 0.6), random.normal(size=2) * random.uniform(0, 0.2)
    owner, areas = np.zeros((CANVAS, CANVAS), dtype=int), {}
    for number, (centre, radius, outline) in enumerate(_outlines(random), 1):
        stencil = Image.new("1", (CANVAS, CANVAS))
        ImageDraw.Draw(stencil).polygon([(point.real, point.imag) for point in outline], fill=1)
        if box := stencil.getbbox():
            window = np.s_[box[1] : box[3], box[0] : box[2]]
            inside, (y, x) = np.array(stencil)[window], np.mgrid[window]
            depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1] / radius
            slope = 1 + ((x - centre.real) * light[0] + (y - centre.imag) * light[1]) / radius
            shading = (1 - rim * np.exp(-5 * depth)) * slope * random.uniform(0.85, 1.15)
            colours = np.roll(texture, random.integers(CANVAS, size=2), (0, 1))[window]
            canvas[window][inside] = (colours * shading[..., None])[inside]
            owner[window][inside], areas[number] = number, inside.sum()
    boxes = [
        (seen[1].start, seen[0].start, seen[1].stop, seen[0].stop)
        for number, seen in enumerate(ndimage.find_objects(owner), 1)
        if seen and (owner[seen] == number).sum() > 0.2 * areas[number]
    ]
    canvas += random.normal(size=(CANVAS, CANVAS, 1)) * random.uniform(0, 15)
    picture = Image.fromarray(canvas.clip(0, 255).astype(np.uint8))
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 2.5)))
    return picture.resize((SIDE, SIDE)), np.reshape(boxes, (-1, 4)) * SIDE / CANVAS


def _outlines(random: np.random.Generator) -> list[tuple[complex, float, np.ndarray]]:
    """Return the centre, radius and corners of similar shapes. Half touch an earlier one."""
    typical = np.exp(random.uniform(np.log(12), np.log(100)))
    count = int(np.clip(random.uniform(0.1, 0.7) * (SIDE / typical) ** 2, 3, 70))
    roughness, stretch, spread = random.uniform([0, 0, 0.05], [0.2, 0.7, 0.5])
    angles = np.linspace(0, 2 * np.pi, random.choice([3, 4, 6, *[48] * 6]), endpoint=False)
    orders = np.arange(2, 6)[:, None]
    outlines: list[tuple[complex, float, np.ndarray]] = []
    for _ in range(count):
        radius, long = (
            typical * np.exp(spread * random.normal()),
            np.exp(random.uniform(0, stretch)),
        )
        waves = random.normal(size=(4, 1)) * np.cos(orders * angles + random.uniform(0, 7, (4, 1)))
        radii = radius * np.exp(roughness * (waves / np.sqrt(orders)).sum(axis=0))
        turn, away = np.exp(2j * np.pi * random.random(2))
        centre = complex(*random.uniform(0, CANVAS, 2))
        if outlines and random.random() < 0.5:
            centre = outlines[random.integers(len(outlines))][0] + 1.9 * radius * away
        corners = radii * (long * np.cos(angles) + 1j * np.sin(angles) / long) * turn
        outlines.append((centre, radius, centre + corners))
    return outlines


def _texture(photos: Sequence[Photo], random: np.random.Generator) -> Floats:
    picture = Image.open(photos[int(random.integers(len(photos)))].file).convert("RGB")
    sides = np.array(picture.size) * random.uniform(0.15, 1)
    origin = random.random(2) * (picture.size - sides)
    picture = picture.resize((CANVAS, CANVAS), box=(*origin, *(origin + sides)))
    return np.array(_tinted(picture, random.uniform(0.1, 0.8), random), dtype=np.float32)


def _tinted(picture: Image.Image, share: float, random: np.random.Generator) -> Image.Image:
    colour = tuple(random.integers(256, size=3).tolist())
    return Image.blend(picture, Image.new("RGB", picture.size, colour), share)
