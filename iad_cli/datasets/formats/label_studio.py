"""Reader of Label Studio's JSON and JSON-MIN exports."""

import re
from collections import Counter, defaultdict
from math import radians
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

import msgspec
from msgspec import Struct, field

from iad_cli.core.boxes import enclose, enclose_ellipse, enclose_rotated
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import UPLOAD_PREFIX, has_image_suffix
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.json_source import is_json_list, json_keys, read_json
from iad_cli.datasets.formats.label_studio_export import write_label_studio
from iad_cli.datasets.listing import Listing, ListingBuilder

_Key = tuple[str, int | None]
"""An image's key in its task's data, and its index if that key holds a list."""
_MAIN: _Key = "image", None


class _Value(Struct):
    """A region, in percent of the image size."""

    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    radius_x: float = field(name="radiusX", default=0)
    radius_y: float = field(name="radiusY", default=0)
    rotation: float = 0
    points: list[tuple[float, float]] = []
    rectanglelabels: list[str] | None = None
    polygonlabels: list[str] | None = None
    ellipselabels: list[str] | None = None
    labels: list[str] | None = None
    choices: list[Any] | None = None

    @property
    def names(self) -> list[str]:
        return self.rectanglelabels or self.polygonlabels or self.ellipselabels or self.labels or []

    @property
    def has_area(self) -> bool:
        """False for a keypoint, which has a width (that of its dot) but no height."""
        return bool(self.points or self.height or self.radius_x)


class _Result(Struct):
    id: str | int | None = None
    to_name: str = ""
    item_index: int | None = None
    value: _Value = field(default_factory=_Value)
    original_width: float = 0
    original_height: float = 0


class _Annotation(Struct):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Meta(Struct):
    width: Any = 0
    height: Any = 0


class _Task(Struct):
    data: dict[str, Any]
    meta: _Meta | None = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []


def read_label_studio(path: Path) -> Listing:
    """Read each task's annotation that is marked as ground truth, or else its latest."""
    builder = ListingBuilder()
    keys = json_keys(path)
    is_full = _is_full(keys) or "result" in keys
    tasks = read_json(path, list[_Task], "Label Studio's JSON") if is_full else _read_min(path)
    stored = [_image_names(task, f"{path}, task {n}") for n, task in enumerate(tasks, start=1)]
    uploads = Counter(UPLOAD_PREFIX.sub("", name) for own in stored for name in own.values())
    for number, (task, names) in enumerate(zip(tasks, stored, strict=True), start=1):
        place = f"{path}, task {number}"
        done = [each for each in task.annotations or task.completions if not each.was_cancelled]
        if not done:
            builder.skipped["Tasks that nobody has annotated"] += 1
            continue
        unused = len(done) - 1
        builder.skipped["Annotations of a task other than its ground truth or latest"] += unused
        for key, name in names.items():
            if uploads[original := UPLOAD_PREFIX.sub("", name)] == 1:
                names[key] = name = original
            if builder.has_image(name):
                raise IadError(f"{place} is a second task for the image {name}.")
            builder.add_image(name, *_stated_size(task))
        chosen = max(reversed(done), key=lambda each: (each.ground_truth, each.updated_at or ""))
        regions = defaultdict(list)
        for position, result in enumerate(chosen.result):
            regions[result.id or (position,)].append(result)
        for results in regions.values():
            _add_region(builder, names, results, place)
    return builder.build()


def _read_min(path: Path) -> list[_Task]:
    """Read JSON-MIN: one row per annotation, with the task's data and lists of regions."""
    tasks: dict[object, _Task] = {}
    for number, row in enumerate(read_json(path, list[dict[str, Any]], "JSON-MIN"), start=1):
        listed = (item for value in row.values() if isinstance(value, list) for item in value)
        regions = [item for item in listed if isinstance(item, dict) and "original_width" in item]
        # Where a tool and its labels are two tags, each lists the region, and only one its label.
        named = [region for region in regions if any(key.endswith("labels") for key in region)]
        content = {
            "result": [region | {"value": region} for region in named or regions],
            "updated_at": row.get("updated_at"),
        }
        try:
            annotation = msgspec.convert(content, _Annotation, strict=False)
        except msgspec.ValidationError as error:
            raise IadError(f"{path}, row {number}: {error}.") from None
        tasks.setdefault(str(row.get("id", (number,))), _Task(row)).annotations.append(annotation)
    return list(tasks.values())


def _image_names(task: _Task, place: str) -> dict[_Key, str]:
    """Return the images of a task that can have regions."""
    names = {}
    for key, value in task.data.items():
        links: Any = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, link in links:
            if isinstance(link, str) and (has_image_suffix(name := _name(link)) or key == "image"):
                names[key, index] = name
    if not names:
        raise IadError(f"{place} names no image in its data.")
    # A task may also list a thumbnail or the file's name. Those have no regions.
    first = _MAIN if _MAIN in names else next(iter(names))
    results = [r for each in task.annotations or task.completions for r in each.result]
    tags = {result.to_name for result in results if result.value.has_area}
    files = {key: UPLOAD_PREFIX.sub("", name.rpartition("/")[2]) for key, name in names.items()}

    def is_extra(key: _Key) -> bool:
        is_copy = files[key] == files[first] or re.search("thumb|preview", key[0], re.IGNORECASE)
        return key != first and key[1] is None and key[0] not in tags and bool(is_copy)

    return {key: name for key, name in names.items() if not is_extra(key)}


def _name(link: str) -> str:
    path, _, query = re.sub(r"^\w+://[^/]*", "", link).partition("?")
    name = parse_qs(query).get("d", [unquote(path)])[0]  # Local storage uses d.
    return re.sub(r"^/data/upload/\d+/", "", name).lstrip("/")


def _stated_size(task: _Task) -> tuple[float, float]:
    """Return the size from `meta`. Our export writes it, for images that have no region."""
    size = (task.meta.width, task.meta.height) if task.meta else (0, 0)
    return size if all(isinstance(side, int) and side < 2**31 for side in size) else (0, 0)


def _add_region(
    builder: ListingBuilder, names: dict[_Key, str], results: list[_Result], place: str
) -> None:
    """Add a region. One of its `results` may give the shape and another the label."""
    shape = next((result for result in results if result.value.has_area), None)
    labels = [label for result in results for label in result.value.names]
    labels = labels or [str(choice) for result in results for choice in result.value.choices or []]
    if not (shape and labels):
        builder.skipped["Results that are no labelled rectangle, polygon or ellipse"] += 1
        return
    if min(shape.original_width, shape.original_height) <= 0:
        raise IadError(f"{place} has a region without original_width and original_height.")
    fitting = [key for key in names if len(names) == 1 or key[1] == shape.item_index]
    fitting = [key for key in fitting if len(fitting) == 1 or key[0] == shape.to_name]
    if len(fitting) != 1:
        raise IadError(
            f"{place} has the images {some_of(key for key, _ in names)}, and a region's to_name"
            f" '{shape.to_name}' is none of them. Name each Image tag as its key in the data, and"
            " export the full JSON."
        )
    image = builder.add_image(names[fitting[0]], shape.original_width, shape.original_height)
    for label in dict.fromkeys(labels):
        builder.add_box(image, builder.add_class(label), _box_of(shape))


def _box_of(result: _Result) -> list[float]:
    value, across, down = result.value, result.original_width / 100, result.original_height / 100
    if value.points:
        return enclose([c for x, y in value.points for c in (x * across, y * down)])
    x, y, degrees = value.x * across, value.y * down, value.rotation % 360
    if value.radius_x:
        radii = value.radius_x * across, value.radius_y * down
        return enclose_ellipse(x, y, *radii, radians(degrees))
    # A rectangle that was drawn upwards or leftwards may have a negative size.
    corners = [x, y, x + value.width * across, y + value.height * down]
    return enclose(enclose_rotated(corners, degrees, (x, y)))


def _is_full(keys: set[str]) -> bool:
    return "data" in keys and bool(keys & {"annotations", "completions", "predictions", "result"})


def _matches(file: Path) -> bool:
    keys = json_keys(file)
    is_min = bool(keys & {"original_width", "annotation_id"})
    return (_is_full(keys) or is_min) and is_json_list(file)


LABEL_STUDIO = Format(
    ".json",
    truth=Reader(lambda request: read_label_studio(request.path), (".json",), _matches),
    write=write_label_studio,
    keeps_crowds=False,
    is_upright=True,
)
