"""Reader of YOLO labels and detections: one text file per image, with boxes in fractions."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.boxes import xyxy_from_cxcywh
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.progress import track
from iad_cli.datasets.formats.interface import DetectionRequest, Format, Reader, TruthRequest
from iad_cli.datasets.formats.yolo_export import write_yolo
from iad_cli.datasets.formats.yolo_layout import descriptions_in, find_layout, label_files
from iad_cli.datasets.formats.yolo_lines import (
    centred,
    has_keypoints,
    has_track_ids,
    read_rows,
    sample_rows,
    without_track_id,
)
from iad_cli.datasets.formats.yolo_names import DESCRIPTIONS, Names, is_description
from iad_cli.datasets.listing import Listing, ListingBuilder
from iad_cli.datasets.source import common_folder, first_lines, read_lines

SCORE_COLUMN = {"yolo": 4, "yolo-score-second": 0}
"""For each detections format, the index of the score among the numbers after the class."""

_IDS_NOTE = "The scores are whole numbers. If they are track ids, save again with save_conf=True."
_KEYPOINTS_NOTE = "The lines are taken for boxes with keypoints, of which the boxes are read."


def read_yolo(request: TruthRequest) -> Listing:
    """Read the labels that a data.yaml or Darknet .data file names, or those of a folder."""
    layout, builder = find_layout(request), ListingBuilder()
    labels = {
        folder: {index: builder.add_class(name) for index, name in names.by_index.items()}
        for folder, names in layout.names.items()
    }
    sample = sample_rows(filter(None, layout.labels.values()))
    is_guessed = layout.has_keypoints is None and has_keypoints(sample)
    for name, file in track(list(layout.labels.items()), "Reading labels"):
        image, known = builder.add_image(name), labels.get(file and file.parent, labels.get(None))
        for place, index, values in read_rows(file) if file else ():
            values = values[:4] if layout.has_keypoints or is_guessed else values
            if len(values) < 4 or len(values) % 2:
                raise IadError(f"{place}: expected 'class cx cy w h', or a class and a polygon.")
            if not all(-1 <= value <= 2 for value in values):
                raise IadError(
                    f"{place}: YOLO's coordinates are fractions of the image's size. For corners"
                    f" in pixels, set {request.section}.format=corner-text."
                )
            if known and index not in known:
                raise IadError(f"{place}: class {index} has no name. Only {some_of(known)} have.")
            label = known[index] if known else builder.add_class(str(index))
            builder.add_box(image, label, centred(values))
    builder.skipped["Label files without an image"] += layout.orphans
    builder.skipped["Splits whose folder or list is not there"] += layout.absent
    listing = builder.build()
    lists = [*layout.names.values()] or [Names({int(name): name for name in listing.classes})]
    indices = next(iter(labels.values()), {}) if lists[0].has_gaps else {}
    listing = replace(
        listing,
        boxes=xyxy_from_cxcywh(listing.boxes),
        fractions=True,
        folder=layout.folder,
        class_order=lists[0].order,
        class_ids={str(index): label for index, label in indices.items()},
        splits=layout.splits,
        notes=(*[_KEYPOINTS_NOTE] * is_guessed, *layout.notes()),
    )
    has_file = np.array([file is not None for file in layout.labels.values()], dtype=bool)
    return listing.take_images(has_file) if request.as_existing else listing


def read_yolo_detections(request: DetectionRequest, form: str) -> Listing:
    """Read detections as `form` if the user stated it, else detect the form from the values.

    `form` is a key of `SCORE_COLUMN`. The listing's classes are indices, not names.
    """
    builder, files = ListingBuilder(), label_files(request.path)
    sample = sample_rows(files.values())
    is_tracked = has_track_ids(sample)
    shapes = [(without_track_id(row) if is_tracked else row)[:-1] for row in sample]
    if not (is_pose := has_keypoints(shapes)) and has_keypoints(sample, triples_only=True):
        raise IadError(f"{request.path} has keypoints and no scores. Save it with save_conf=True.")
    for name, file in track(list(files.items()), "Reading boxes"):
        image = builder.add_image(name)
        for place, index, values in read_rows(file):
            values = without_track_id(values) if is_tracked else values
            shape = values[:-1][: 4 if is_pose else None]
            if len(shape) < 4 or len(shape) % 2:
                raise IadError(f"{place}: expected a class, a box and a score (save_conf=True).")
            builder.add_box(image, builder.add_class(str(index)), centred(shape), values[-1])
    listing = builder.build()
    rows = np.column_stack([listing.boxes, listing.scores])

    def where(row: int) -> str:
        earlier = int((listing.image[:row] == listing.image[row]).sum())
        return list(read_lines(list(files.values())[listing.image[row]]))[earlier][0]

    may_be_ids = not is_tracked and _could_be_track_ids(listing.scores, listing.image)
    if may_be_ids and _look_like_ids(listing.scores, listing.image):
        raise IadError(
            f"{where(int(listing.scores.argmax()))}: the last number looks like a track id, and no"
            " score. Save the detections with save_conf=True, or give scores from 0 to 1."
        )
    # Only Ultralytics writes longer lines, and it puts the score after the shape.
    is_known = request.is_format_stated or any(len(row) > 5 for row in sample)
    form = _choose_form(rows, form if is_known else None, request.path, where)
    return replace(
        listing,
        boxes=xyxy_from_cxcywh(np.delete(rows, SCORE_COLUMN[form], axis=1)),
        scores=rows[:, SCORE_COLUMN[form]],
        fractions=True,
        box_form="cxcywh",
        numbered="indices",
        notes=(*[_KEYPOINTS_NOTE] * is_pose, *[_IDS_NOTE] * (may_be_ids and form == "yolo")),
    )


def _could_be_track_ids(last: Floats, image: Ints) -> bool:
    """Check that the `last` numbers are whole, at least 1, and unique within each image."""
    if not len(last) or (last % 1).any() or last.min() < 1 or last.max() == 1:
        return False
    return len(np.unique(np.c_[image, last], axis=0)) == len(last)


def _look_like_ids(last: Floats, image: Ints) -> bool:
    """Check that numbers look like ids and not percentages: the first frame has 1, 2 and so on."""
    first = last[image == image[0]]
    return bool(first.max() == len(first) > 1 or (last.min() == 1 and last.max() < 30))


def _choose_form(rows: Floats, stated: str | None, path: Path, where: Callable[[int], str]) -> str:
    """Detect the score column of (N, 5) `rows`. The wrong one puts many boxes outside the image."""
    impossible: dict[str, Bools] = {}
    outside: dict[str, Bools] = {}
    for form, column in SCORE_COLUMN.items():
        centred = np.delete(rows, column, axis=1)
        impossible[form] = abs(centred - 0.5).max(axis=1) > 1.5
        outside[form] = abs(xyxy_from_cxcywh(centred) - 0.5).max(axis=1) > 0.55

    def wrong_rows(form: str, other: str) -> Bools:
        often = max(10, len(rows) / 10, 10 * outside[other].sum())
        suspect = outside[form].sum() >= often and not impossible[other].any()
        return outside[form] if suspect and not impossible[form].any() else impossible[form]

    wrong = {form: wrong_rows(form, other) for form, other in permutations(SCORE_COLUMN)}
    fitting = [form for form in SCORE_COLUMN if not wrong[form].any()]
    if stated is None and len(fitting) == 2 and len(rows):
        ways = permutations(SCORE_COLUMN)
        fitting = [a for a, b in ways if outside[b].any() or outside[a].mean() <= 0.5]
    if stated is None and len(fitting) == 2 and len(rows):
        raise IadError(
            f"The lines in {path} could have their score last or second."
            " Set detector.format=yolo or detector.format=yolo-score-second."
        )
    form = stated or next(iter(fitting), "yolo")
    if form not in fitting:
        advice = "YOLO's are fractions."
        if fitting:
            advice = f"The values fit detector.format={fitting[0]}."
        raise IadError(f"{where(int(wrong[form].argmax()))}: the box is out of range. {advice}")
    return form


def _is_truth(file: Path) -> bool:
    if file.suffix.lower() in DESCRIPTIONS:
        return is_description(file)
    return bool(first_lines(file)) and _has_fractions(file)


def _has_fractions(file: Path) -> bool:
    """Check whether a file is empty, or has a line with an index and then three small numbers."""
    lines = [" ".join(words[:5]) for words in first_lines(file)]
    fraction = r" -?([01]?\.\d+|[01]\.?|\d(\.\d+)?[eE][+-]\d+)"
    return not lines or any(re.fullmatch(rf"[\d.e+]+ [\d.e+-]+({fraction}){{3}}", x) for x in lines)


def _find_labels(folder: Path) -> Path | None:
    """Return `folder` if it has a file such as data.yaml, else its labels/ if those are YOLO."""
    if descriptions_in(folder):
        return folder
    files = label_files(folder / "labels").values()
    first = next((file for file in files if first_lines(file)), None)
    return folder / "labels" if first and _is_truth(first) else None


def _locate(files: list[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in DESCRIPTIONS] or [common_folder(files)]


YOLO = Format(
    ".txt",
    truth=Reader(
        read_yolo, (".txt", *DESCRIPTIONS), _is_truth, DESCRIPTIONS, _find_labels, _locate
    ),
    detections=Reader(partial(read_yolo_detections, form="yolo"), (".txt",), _has_fractions),
    write=write_yolo,
    is_one_file=False,
    has_splits=True,
    keeps_crowds=False,
    is_upright=True,
)
YOLO_SCORE_SECOND = Format(
    ".txt",
    detections=Reader(partial(read_yolo_detections, form="yolo-score-second")),
    is_one_file=False,
)
