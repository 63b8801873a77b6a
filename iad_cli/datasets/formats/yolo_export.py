"""Writer of YOLO datasets in Ultralytics' layout."""

from pathlib import Path

import yaml

from iad_cli.core.names import split_of
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.folder_export import FolderExport
from iad_cli.datasets.formats.interface import Provenance, split_for_export


def write_yolo(dataset: Dataset, path: Path, provenance: Provenance | None = None) -> list[str]:
    """Write data.yaml, labels/ and the available images/. Crowds are left out."""
    lines: list[list[str]] = [[] for _ in dataset.images.names]
    _, indices = dataset.ids.class_indices(dataset.classes)
    for image, label, (x0, y0, x1, y1), _, crowd in dataset.objects.rows():
        width, height = dataset.images.sizes[image]
        box = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
        if not crowd:
            lines[image].append(f"{indices[label]} {' '.join(f'{value:.10f}' for value in box)}\n")
    return write_yolo_lines(dataset, path, provenance, lines)


def write_yolo_lines(
    dataset: Dataset, path: Path, provenance: Provenance | None, lines: list[list[str]]
) -> list[str]:
    """Write the folder, given the `lines` of each image's file, and return any warnings."""
    splits = split_for_export(dataset, provenance)
    folders = {split: f"images/{split}" for split in ("train", "val", "test") if split in splits}
    # Ultralytics needs both of these keys.
    train = folders.get("train", next(iter(folders.values()), "images"))
    sources = {"train": train, "val": folders.get("test", train)} | folders
    classes, _ = dataset.ids.class_indices(dataset.classes)
    description = sources | {"names": dict(enumerate(classes))}
    listed = zip(dataset.images.names, splits or [""] * len(lines), strict=True)
    places = [_image_path(name, split) for name, split in listed]
    export = FolderExport(dataset, path, places, any_size=True)
    export.write("data.yaml", yaml.safe_dump(description, allow_unicode=True, sort_keys=False))
    for name, image_lines in zip(export.stems, lines, strict=True):
        export.write(f"labels/{name}.txt", "".join(image_lines))
    export.write_provenance(provenance, by_split=True)
    warnings = export.write_images("images")
    if not {"train", "val"} <= set(folders):
        warnings.append(
            "The dataset is not split into train and val, so data.yaml has"
            f" `train: {train}` and `val: {sources['val']}`."
        )
    if not (path / "images").exists():
        warnings.append(f"No image was found to copy. YOLO needs them in {path.name}/images.")
    return warnings


def _image_path(name: str, split: str) -> str:
    """Return an image's path under images/, in which no other folder may have that name.

    Ultralytics finds a label by swapping the last /images/ of a path for /labels/.
    """
    *folders, file = name.replace("\\", "/").split("/")
    kept = (f for f in folders if f.strip(". ") != "images" and split_of(f"{f}/") != split)
    return "/".join([split, *kept, file])
