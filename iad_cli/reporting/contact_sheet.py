"""A contact sheet: sample images with their boxes, to show at once if a file was read wrongly."""

from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset, Detections
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_image, read_size, same_shape
from iad_cli.reporting.canvas import PALETTE, save, style

SUFFIXES = ".jpg", ".jpeg", ".png"
IMAGES, ACROSS, MOST_BOXES = 20, 5, 300


@style
def write_contact_sheet(dataset: Dataset, found: Detections | None, path: Path) -> int:
    """Draw the true boxes solid and the `found` ones dashed. Return the number of images."""
    files = locate_images(dataset.images.names, dataset.images.folder)
    chosen = _choose(dataset, np.array([file is not None for file in files]))
    across = min(ACROSS, len(chosen))
    down = ceil(len(chosen) / across)
    figure = Figure(figsize=(max(3.2 * across, 6), 2.7 * down + 0.4), layout="constrained")
    figure.suptitle(
        f"{dataset.name}: true boxes" + ", and dashed the first proposals" * bool(found)
    )
    for place, image in enumerate(chosen.tolist(), start=1):
        axes, size = figure.add_subplot(down, across, place), dataset.images.sizes[image]
        title = dataset.images.names[image]
        title = title if len(title) <= 40 else f"{title[:19]}…{title[-20:]}"
        axes.set(title=title + _show_photo(axes, files[image], size), xticks=[], yticks=[])
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal", facecolor="#dddddd")
        axes.spines[:].set_visible(False)
        for boxes, is_true in (dataset.objects, True), *[(found, False)] * bool(found):
            assert boxes
            rows = np.flatnonzero(boxes.image == image)
            _draw_boxes(axes, boxes.boxes[rows], boxes.label[rows], dataset.classes, is_true)
    save(figure, path)
    return len(chosen)


def _choose(dataset: Dataset, has_file: Ints) -> Ints:
    """Choose an image of each class, then evenly spaced ones. Prefer images that have a file."""
    objects = dataset.objects
    rows = np.flatnonzero(has_file[objects.image] | ~has_file[objects.image].any())
    firsts = objects.image[rows[np.unique(objects.label[rows], return_index=True)[1]]]
    firsts = np.unique(firsts[: IMAGES // 2])
    others = np.setdiff1d(objects.image[rows], firsts)
    places = np.linspace(0, len(others) - 1, min(IMAGES - len(firsts), len(others)))
    return np.union1d(firsts, others[places.round().astype(int)])


def _show_photo(axes: Axes, file: Path | None, size: Floats) -> str:
    """Draw the photo, stretched to the stated `size`. Return a remark to add to the title."""
    if file is None:
        return "\nno such file"
    try:
        actual, remark = read_size(file), ""
        try:
            photo = read_image(file, size)
        except IadError:
            if same_shape(actual, size):
                raise
            photo = read_image(file, np.array(actual))
            remark = f"\nis {actual[0]} x {actual[1]}, not {size[0]:g} x {size[1]:g}"
    except IadError:
        return "\nunreadable"
    photo.thumbnail((500, 500))
    axes.imshow(photo, extent=(0, size[0], size[1], 0))
    return remark


def _draw_boxes(axes: Axes, boxes: Floats, labels: Ints, classes: list[str], is_true: bool) -> None:
    """Draw the boxes. Label only the first of each class, so that labels hide no objects."""
    if len(boxes) > MOST_BOXES:
        axes.set_xlabel(f"{MOST_BOXES} of {len(boxes):,} boxes")
    named = set()
    for (x0, y0, x1, y1), label in zip(boxes[:MOST_BOXES], labels.tolist(), strict=False):
        colour = PALETTE[label % len(PALETTE)]
        for edge, width in ("white", 2.4), (colour, 1.4):
            frame = Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=edge, lw=width)
            frame.set_linestyle("-" if is_true or edge == "white" else "--")
            axes.add_patch(frame)
        if label not in named:
            named.add(label)
            tag = {"facecolor": colour, "edgecolor": "none", "pad": 1}
            text = classes[label][:30] + "?" * (not is_true)
            at, side = ((x0, y0), "top") if is_true else ((x0, y1), "bottom")
            axes.text(*at, text, color="white", size=7, va=side, bbox=tag, clip_on=True)
