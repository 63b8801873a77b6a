"""A contact sheet of likely label errors, each in a crop of its image."""

from contextlib import suppress
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from iad_cli.core.arrays import Floats
from iad_cli.core.boxes import clip
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.images.reading import read_image
from iad_cli.jobs.objects.existing.suspects import KINDS, MISNAMED, MISSING, Suspects
from iad_cli.reporting.canvas import save, style

EACH_KIND, ACROSS, MIN_SCORE = 12, 6, 0.2


@style
def write_error_sheet(found: Suspects, dataset: Dataset, path: Path) -> None:
    """Draw the likeliest of each kind, from suspects that come by falling score."""
    is_likely = found.score >= min(MIN_SCORE, found.score.max())
    groups = [np.flatnonzero((found.kind == k) & is_likely)[:EACH_KIND] for k in range(len(KINDS))]
    rows, files = np.concatenate(groups), locate_images(dataset.images.names, dataset.images.folder)
    down = ceil(len(rows) / ACROSS)
    figure = Figure(figsize=(2.2 * ACROSS, 2.5 * down + 0.4), layout="constrained")
    figure.suptitle(
        "Likely errors. Red: the label in doubt. White: other labels. Dashed: the detector's box."
    )
    for place, row in enumerate(rows.tolist(), start=1):
        axes, image, kind = (
            figure.add_subplot(down, ACROSS, place),
            found.image[row],
            found.kind[row],
        )
        size, box = dataset.images.sizes[image], found.boxes[row]
        reach = max(box[2:] - box[:2]) * 1.1 + 8
        x0, y0, x1, y1 = clip(
            np.tile((box[:2] + box[2:]) / 2, 2) + reach * np.array([-1, -1, 1, 1]), size
        )
        with suppress(IadError):
            if file := files[image]:
                photo = read_image(file, size)
                scale = photo.width / size[0]
                crop = photo.resize(
                    (300, 300),
                    box=tuple(np.minimum(np.array([x0, y0, x1, y1]) * scale, photo.size * 2)),
                )
                axes.imshow(crop, extent=(x0, x1, y1, y0))
        for other in dataset.objects.boxes[dataset.objects.image == image]:
            _draw(axes, other, "white", "-", 1)
        if kind != MISSING:
            _draw(axes, box, "red", "-", 2)
        _draw(axes, found.suggested[row], "#ffea00", "--", 1.5)
        name = dataset.classes[found.labels[row]][:14]
        if kind == MISNAMED and found.suggested_labels[row] >= 0:
            name += f" or {dataset.classes[found.suggested_labels[row]][:14]}"
        axes.set_title(f"{KINDS[kind]}, {found.score[row]:.2f}: {name}", size=8)
        axes.set_xlabel(dataset.images.names[image][-28:], size=7)
        axes.set(xlim=(x0, x1), ylim=(y1, y0), aspect="equal", xticks=[], yticks=[])
    save(figure, path)


def _draw(axes: Axes, box: Floats, colour: str, line: str, width: float) -> None:
    x0, y0, x1, y1 = box.tolist()
    if x0 < x1:
        axes.add_patch(
            Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=colour, ls=line, lw=width)
        )
