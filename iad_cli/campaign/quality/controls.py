"""The qualification test's controls: for a true object, one that is right and one clearly wrong."""

from dataclasses import replace
from typing import Any

import numpy as np

from iad_cli.campaign.quality.spoiling import spoil_box, spoil_mask
from iad_cli.campaign.spec.job_spec import Controls
from iad_cli.campaign.spec.settings import (
    CampaignSettings,
    ControlSource,
    MaskCampaignSettings,
    ObjectCampaignSettings,
)
from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.core.arrays import Floats, rows_by_group
from iad_cli.core.boxes import area, clip
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.masks import mask_box
from iad_cli.core.names import class_key
from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.load import load_dataset
from iad_cli.datasets.source import existing
from iad_cli.datasets.true_masks import load_true_masks

PER_CLASS = 100
MIN_AREA = 0.01
"""An object under this share of its image is too hard to judge."""


def make_controls(
    settings: CampaignSettings, folder: ImageFolder, classes: list[str]
) -> tuple[Controls, Dataset | None]:
    """Return the controls and, for boxes, their dataset with its images named as the folder's."""
    if settings.controls.path is None:
        none, images = np.zeros(0, int), Images([], np.zeros((0, 2)))
        return Controls(images, classes, none, none, [], np.zeros((0, 4)), none > 0), None
    given = settings.controls
    source = ControlSource(given.path, given.split, str(folder.folder), given.format)
    path, counts = existing("controls.path", settings.controls.path, "ground truth"), []
    if isinstance(settings, MaskCampaignSettings):
        truth = load_true_masks(source)
        dataset, image, label = truth.dataset, truth.masks.image, truth.masks.label
        counts, sizes = list(truth.masks.counts), dataset.images.sizes[image]
        boxes = np.array([mask_box(*mask) for mask in zip(counts, sizes, strict=True)])
        clear = np.ones(len(image), dtype=bool)
    else:
        dataset = load_dataset(source)
        image, label, boxes, difficult, crowd = vars(dataset.objects).values()
        sizes, clear = dataset.images.sizes[image], ~difficult & ~crowd

    images, place = folder.find(dataset.images, path)
    known = {class_key(name): index for index, name in enumerate(classes)}
    label = np.array([known.get(class_key(name), -1) for name in dataset.classes])[label]
    usable = clear & (label >= 0) & (place[image] >= 0) & (area(boxes) >= MIN_AREA * sizes.prod(1))
    generator = Stream.CONTROLS.generator(settings.seed)
    rows: list[int] = []
    made: list[Any] = []
    for members in rows_by_group(label[usable], len(classes)):
        for row in generator.permutation(np.flatnonzero(usable)[members])[:PER_CLASS]:
            same_pair = np.flatnonzero((image == image[row]) & (label == label[row]))
            rules = sizes[row], settings.threshold, generator
            both: list[Any]
            if counts:
                both = [
                    counts[row],
                    spoil_mask(counts[row], [counts[i] for i in same_pair], *rules),
                ]
            else:
                right = _nudged(boxes[row], *rules)
                both = [right, spoil_box(right, boxes[same_pair], *rules)]
            both *= both[1] is not None
            rows, made = rows + [row] * len(both), made + both
    if isinstance(settings, ObjectCampaignSettings) and ((label >= 0) & (place[image] >= 0)).any():
        folder.notes += [f"{path.name} has no object large enough for a test."] * (not rows)
    elif not rows:
        raise IadError(
            f"{path} gives no control. It needs objects of {some_of(classes)} that cover"
            f" {MIN_AREA:.0%} or more of an image in {folder.folder}."
        )
    here = dataset.take_images(np.flatnonzero(place >= 0))
    here = replace(here, images=replace(here.images, names=images.take(place[place >= 0]).names))
    counts, boxes = (made, np.zeros((0, 4))) if counts else ([], np.reshape(made, (-1, 4)))
    correct = np.arange(len(rows)) % 2 == 0
    controls = Controls(images, classes, place[image[rows]], label[rows], counts, boxes, correct)
    return controls, None if isinstance(settings, MaskCampaignSettings) else here


def _nudged(box: Floats, size: Floats, threshold: float, generator: np.random.Generator) -> Floats:
    sides = np.tile(box[2:] - box[:2], 2)
    return clip(box + sides * generator.uniform(-1, 1, 4) * (1 - threshold) / 8, size).round(1)
