"""Export of masks as COCO, as YOLO polygons, or as one instance PNG per image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from iad_cli.core.arrays import Floats, Ints, rows_by_group
from iad_cli.core.errors import IadError, require_choice
from iad_cli.core.masks import decode, mask_area, mask_rings
from iad_cli.core.records import Dataset
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.export.boxes import write_with
from iad_cli.datasets.formats.coco_masks import write_coco_masks
from iad_cli.datasets.formats.folder_export import FolderExport
from iad_cli.datasets.formats.interface import ROBOFLOW_LAYOUT, Format, Provenance
from iad_cli.datasets.formats.yolo_export import write_yolo_lines
from iad_cli.datasets.images.upright import ignored_orientations, turn_points
from iad_cli.datasets.notes import count_notes
from iad_cli.storage.files import write_text

MASK = "mask"
"""Name of the provenance column that holds the encoded masks. Not exported as a column."""
WITHOUT_MASK = "without_mask"
MAX_INSTANCES = 65_535


def write_masks(
    dataset: Dataset,
    form: str,
    path: Path,
    provenance: Provenance,
    lacking: Sequence[dict[str, object]],
) -> list[str]:
    """Write the masks in `provenance`, and a list of the items that are `lacking` a mask."""
    write_coco = partial(_write_coco, lacking=[] if provenance.splits else lacking)
    writers = {
        "coco": Format(".json", write=write_coco, is_for_training=True),
        "roboflow": Format(".json", write=write_coco, layout=ROBOFLOW_LAYOUT),
        "yolo": Format(".txt", write=_write_yolo, is_one_file=False),
        "png": Format(".png", write=_write_png, is_one_file=False),
    }
    require_choice("format", form, writers)
    warnings = write_with(writers[form], dataset, path, provenance)
    if lacking and path.is_dir():
        table = pd.DataFrame(lacking)
        if "box" in table:
            table[["x0", "y0", "x1", "y1"]] = table.pop("box").tolist()
        write_text(path / f"{WITHOUT_MASK}.csv", to_csv(table))
    return warnings


def _separate_masks(provenance: Provenance | None) -> tuple[Sequence[str], Provenance]:
    assert provenance
    columns = {name: values for name, values in provenance.columns.items() if name != MASK}
    return provenance.columns[MASK], replace(provenance, columns=columns)


def _write_coco(
    dataset: Dataset, path: Path, given: Provenance | None, lacking: Sequence[object]
) -> list[str]:
    counts, provenance = _separate_masks(given)
    info = provenance.to_info() | ({WITHOUT_MASK: lacking} if lacking else {})
    return write_coco_masks(dataset, counts, provenance.columns, path, **info)


def _write_yolo(dataset: Dataset, path: Path, given: Provenance | None) -> list[str]:
    (counts, provenance), objects = _separate_masks(given), dataset.objects
    orientation = ignored_orientations(dataset.images)
    _, indices = dataset.ids.class_indices(dataset.classes)
    lines: list[list[str]] = [[] for _ in dataset.images.names]
    for image, label, mask in zip(objects.image, objects.label, counts, strict=True):
        size = dataset.images.sizes[image]
        fractions = (one_polygon(mask_rings(mask, size)) / size).clip(0, 1)
        points = turn_points(fractions, np.ones(2), orientation[image]).ravel()
        lines[image].append(f"{indices[label]} {' '.join(f'{value:.6f}' for value in points)}\n")
    return write_yolo_lines(dataset, path, provenance, lines)


def one_polygon(rings: list[Floats]) -> Floats:
    """Join a mask's parts and holes by zero-width bridges: YOLO has one polygon per object."""
    from scipy.spatial import KDTree

    joined = rings[0]
    for ring in rings[1:]:
        distance, nearest = KDTree(joined).query(ring)
        start = int(distance.argmin())
        here, loop = nearest[start], np.roll(ring, -start, axis=0)
        joined = np.vstack([joined[: here + 1], loop, loop[:1], joined[here:]])
    return joined


def _write_png(dataset: Dataset, path: Path, given: Provenance | None) -> list[str]:
    """Write PNGs of each mask's `instance` in provenance.csv, or 0. Smaller masks are on top."""
    (counts, provenance), images = _separate_masks(given), dataset.images
    by_image = rows_by_group(dataset.objects.image, len(images.names))
    instance = np.zeros(len(counts), int)
    for rows in by_image:
        instance[rows] = np.arange(1, len(rows) + 1)
    if instance.max(initial=0) > MAX_INSTANCES:
        raise IadError(f"A PNG holds at most {MAX_INSTANCES:,} masks. Export as coco.")
    provenance = replace(provenance, columns={"instance": instance.tolist(), **provenance.columns})
    splits, overlapping = provenance.splits or [""] * len(by_image), 0
    places = [f"{split}/{name}" for split, name in zip(splits, images.names, strict=True)]
    export = FolderExport(dataset, path, places)
    for name, rows, size in zip(export.stems, by_image, images.sizes, strict=True):
        pixels = _paint([counts[row] for row in rows], size)
        overlapping += int(np.count_nonzero(pixels)) < sum(mask_area(counts[r], size) for r in rows)
        stream = BytesIO()
        Image.fromarray(pixels).save(stream, "PNG")
        export.write(f"masks/{name}.png", stream.getvalue())
    export.write_provenance(provenance, by_split=True)
    notes = count_notes({"Images whose masks overlap, where the smaller is on top": overlapping})
    return notes + export.write_images("images")


def _paint(counts: list[str], size: Floats) -> Ints:
    pixels = np.zeros(size[::-1].round().astype(int), np.uint8 if len(counts) < 255 else np.uint16)
    for row in np.argsort([-mask_area(mask, size) for mask in counts], kind="stable").tolist():
        pixels[decode(counts[row], size)] = row + 1
    return pixels
