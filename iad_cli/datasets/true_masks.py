"""Loading of ground-truth masks from a COCO file or a VOC devkit's instance PNGs."""

from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.boxes import sort_corners
from iad_cli.core.errors import IadError, require
from iad_cli.core.ids import SourceIds
from iad_cli.core.masks import Masks, encode, mask_area, mask_iou
from iad_cli.core.names import class_key, match_images, stem
from iad_cli.core.progress import track
from iad_cli.core.records import Dataset
from iad_cli.datasets.assemble import assemble
from iad_cli.datasets.formats import voc
from iad_cli.datasets.formats.coco import read_coco
from iad_cli.datasets.formats.coco_masks import read_segmentations
from iad_cli.datasets.formats.interface import ALL
from iad_cli.datasets.images.files import guess_image_folder
from iad_cli.datasets.images.reading import read_indices
from iad_cli.datasets.listing import Listing
from iad_cli.datasets.load import DatasetSettings, find_dataset
from iad_cli.datasets.source import files_under

VOID = 255


@dataclass(frozen=True)
class TrueMasks:
    """A dataset with the masks of its objects."""

    dataset: Dataset
    masks: Masks
    """Masks of all objects except crowds."""
    boxes: Floats
    """The annotated box of each mask."""
    valid: dict[int, str]
    """For each image that has void pixels, the mask of all its other pixels."""
    ids: SourceIds = field(default_factory=SourceIds)
    """The ids of the dataset's images and classes, and of the objects that have a mask."""

    def measure_own(self, found: Masks, rows: Ints) -> Floats:
        """Return the (N,) IoU of each found mask with the true mask at its entry in `rows`."""
        sizes, ious = self.dataset.images.sizes, []
        for counts, image, row in zip(found.counts, found.image, rows, strict=True):
            iou = mask_iou([counts], [self.masks.counts[row]], sizes[image], self.valid.get(image))
            ious.append(iou[0, 0])
        return np.array(ious)

    def measure(self, found: Masks) -> tuple[Floats, Ints]:
        """Return each mask's (N,) best IoU with an object of its class, and its row or -1."""
        best, index = np.zeros(len(found.image)), np.full(len(found.image), -1)
        sizes = self.dataset.images.sizes
        by_image = (rows_by_group(masks.image, len(sizes)) for masks in (found, self.masks))
        for image, (rows, true_rows) in enumerate(zip(*by_image, strict=True)):
            if len(rows) and len(true_rows):
                counts = [found.counts[row] for row in rows]
                true_counts = [self.masks.counts[row] for row in true_rows]
                overlap = mask_iou(counts, true_counts, sizes[image], self.valid.get(image))
                overlap *= found.label[rows, None] == self.masks.label[true_rows]
                best[rows], index[rows] = overlap.max(axis=1), true_rows[overlap.argmax(axis=1)]
        return best, np.where(best > 0, index, -1)


def load_true_masks(settings: DatasetSettings) -> TrueMasks:
    """Read the ground truth at `settings.path`, which must hold an object with a mask."""
    valid = "a COCO file with masks, or a VOC2007 folder"
    reading, request = find_dataset(settings, valid)
    given, form, path = request.given, reading.name, reading.path
    splits = f"one of {', '.join(reading.paths)}, as masks are read from one file"
    require(len(reading.paths) == 1, f"{settings.KEY}.split", settings.split, splits)
    if "" not in reading.paths or settings.split == ALL:
        settings = replace(settings, split=None)
    devkit = voc.find_devkit(path) if form == "voc" else None
    require(devkit or form == "coco", f"{settings.KEY}.path", given, valid)
    truth = _read_voc(devkit, settings) if devkit else _read_coco(path, settings)
    if not len(truth.masks.image):
        raise IadError(f"{given} holds no object with a mask. It must be {valid}.")
    return truth


def _read_coco(path: Path, settings: DatasetSettings) -> TrueMasks:
    valid = f"unset, as {path} has no splits"
    require(not settings.split, f"{settings.KEY}.split", settings.split, valid)
    listing = read_coco(path)
    folder = settings.image_folder() or guess_image_folder(path, listing.images)
    dataset = assemble(listing, path.name, path, folder)
    image, label = _dataset_indices(listing, dataset)
    rows = np.flatnonzero((image >= 0) & ~listing.crowd)
    sizes = dataset.images.sizes[image[rows]]
    counts = read_segmentations(path, rows, sizes)
    has_mask = [bool(c and mask_area(c, size)) for c, size in zip(counts, sizes, strict=True)]
    if missing := has_mask.count(False):
        note = f"Objects without a mask, which no mask can match: {missing:,}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    rows = rows[has_mask]
    masks = Masks(image[rows], label[rows], list(map(str, compress(counts, has_mask))))
    ids = replace(dataset.ids, objects=listing.ids.take(None, rows.tolist()).objects)
    return TrueMasks(dataset, masks, _boxes(listing, dataset, image, rows), {}, ids)


def _read_voc(devkit: Path, settings: DatasetSettings) -> TrueMasks:
    """Read the images that have a PNG. Pixel value k is the k-th object in the image's XML."""
    files = {file.stem: file for file in files_under(devkit / "SegmentationObject", ".png")}
    listing = voc.read_voc(devkit, settings.split)
    name = "-".join(filter(None, [devkit.resolve().name, settings.split]))
    dataset = assemble(listing, name, devkit, settings.image_folder() or listing.folder)
    dataset = dataset.take_images(np.flatnonzero([stem(n) in files for n in dataset.images.names]))
    image, label = _dataset_indices(listing, dataset)

    rows, counts, valid = [], [], {}
    for index in track(range(len(dataset.images.names)), "Reading masks"):
        file = files[stem(dataset.images.names[index])]
        pixels, objects = read_indices(file, dataset.images.sizes[index]), (image == index)
        valid[index] = encode(pixels != VOID)
        for number in np.setdiff1d(np.flatnonzero(np.bincount(pixels.ravel())), [0, VOID]):
            if number > objects.sum():
                raise IadError(f"{file} has an object {number}, which its XML file lacks.")
            rows.append(np.flatnonzero(objects)[number - 1])
            counts.append(encode(pixels == number))
    boxes = _boxes(listing, dataset, image, np.array(rows, dtype=int))
    return TrueMasks(dataset, Masks(image[rows], label[rows], counts), boxes, valid)


def _boxes(listing: Listing, dataset: Dataset, image: Ints, rows: Ints) -> Floats:
    """Return the boxes of some `rows`, clipped to their images but at least 1 x 1 pixel."""
    sizes = dataset.images.sizes[image[rows]]
    boxes = sort_corners(listing.boxes[rows])
    low = boxes[:, :2].clip(0, sizes - 1)
    return np.hstack([low, boxes[:, 2:].clip(low + 1, sizes)])


def _dataset_indices(listing: Listing, dataset: Dataset) -> tuple[Ints, Ints]:
    """Return the dataset's image index (or -1) and class index for each row of the `listing`."""
    position = {class_key(name): index for index, name in enumerate(dataset.classes)}
    labels = np.array([position[class_key(name)] for name in listing.classes], dtype=int)
    return match_images(listing.images, dataset.images.names)[listing.image], labels[listing.label]
