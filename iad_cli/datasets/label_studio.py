"""This module reads Label Studio's full JSON export."""

import re
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from msgspec import Struct, field

from iad_cli.core.boxes import enclose, enclose_rotated
from iad_cli.core.errors import IadError
from iad_cli.core.names import UPLOAD_PREFIX, has_image_suffix
from iad_cli.datasets.interface import Format, Reader
from iad_cli.datasets.json_source import is_json_list, read_json
from iad_cli.datasets.listing import Listing, ListingBuilder


class _Value(Struct):
    """This is a region, in percent of the image's size."""

    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = field(default_factory=list)
    rectanglelabels: list[str] | None = None
    polygonlabels: list[str] | None = None
    labels: list[str] | None = None


class _Result(Struct):
    type: str = ""
    value: _Value = field(default_factory=_Value)
    original_width: float = 0
    original_height: float = 0


class _Annotation(Struct):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str = ""


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = field(default_factory=list)


def read_label_studio(path: Path) -> Listing:
    """Read each task's annotation that is marked as ground truth, or else its latest."""
    builder = ListingBuilder()
    what = "Label Studio's full JSON export, the only ground truth that is a JSON list"
    tasks = read_json(path, list[_Task], what)
    stored = [_image_name(task, f"{path}, task {n}") for n, task in enumerate(tasks, start=1)]
    uploads = Counter(UPLOAD_PREFIX.sub("", name) for name in stored)
    for number, (task, name) in enumerate(zip(tasks, stored, strict=True), start=1):
        place = f"{path}, task {number}"
        done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
        if not done:
            builder.skipped["Tasks that nobody has annotated"] += 1
            continue
        builder.skipped["Annotations of a task other than its ground truth or latest"] += (
            len(done) - 1
        )
        if uploads[original := UPLOAD_PREFIX.sub("", name)] == 1:
            name = original
        if builder.has_image(name):
            raise IadError(f"{place} is a second task for the image {name}.")
        builder.add_image(name)
        for result in max(reversed(done), key=lambda a: (a.ground_truth, a.updated_at)).result:
            _add_region(builder, name, result, place)
    return builder.build()


def _image_name(task: _Task, place: str) -> str:
    links = [task.data["image"]] if "image" in task.data else task.data.values()
    for link in (urlsplit(link) for link in links if isinstance(link, str)):
        name = parse_qs(link.query).get("d", [unquote(link.path)])[0]  # Local storage uses d.
        if "image" in task.data or has_image_suffix(name):
            return re.sub(r"^/data/upload/\d+/", "", name).lstrip("/")
    raise IadError(f"{place} names no image in its data.")


def _add_region(builder: ListingBuilder, name: str, result: _Result, place: str) -> None:
    value, x_scale, y_scale = (
        result.value,
        result.original_width / 100,
        result.original_height / 100,
    )
    labels = value.rectanglelabels or value.polygonlabels or value.labels
    if not labels or not (value.points or value.width):
        builder.skipped["Results that are no labelled rectangle or polygon"] += 1
        return
    if min(x_scale, y_scale) <= 0:
        raise IadError(f"{place} has a region without original_width and original_height.")
    if value.points:
        box = enclose([c for x, y in value.points for c in (x * x_scale, y * y_scale)])
    else:
        x, y = value.x * x_scale, value.y * y_scale
        upright = [x, y, x + value.width * x_scale, y + value.height * y_scale]
        box = enclose_rotated(upright, value.rotation, (x, y))
    image = builder.add_image(name, result.original_width, result.original_height)
    for label in labels:
        builder.add_box(image, builder.add_class(label), box)


LABEL_STUDIO = Format(
    ".json",
    truth=Reader(
        lambda request: read_label_studio(request.path),
        (".json",),
        matches=lambda _, files: is_json_list(files[0]),
    ),
)
