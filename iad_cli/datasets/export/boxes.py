"""Export of a dataset in any format that has a writer."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.core.names import split_of
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.folder_export import safe_names, write_statements
from iad_cli.datasets.formats.interface import Format, Provenance
from iad_cli.datasets.formats.table import find_format
from iad_cli.datasets.images.copying import ImageFile, plan_image_files, write_image_files
from iad_cli.datasets.images.upright import turn_upright
from iad_cli.storage.staging import staged


def export_dataset(
    dataset: Dataset, form: str, path: Path, provenance: Provenance | None = None
) -> list[str]:
    """Write `dataset` to a new `path`, whole or not at all, and return any warnings."""
    with staged(path) as place:
        return write_boxes(dataset, form, place, provenance)


def write_boxes(
    dataset: Dataset, form: str, path: Path, provenance: Provenance | None
) -> list[str]:
    """Write `dataset` in the format called `form`, and return any warnings."""
    found = find_format("format", form, "write")
    dataset, warnings = turn_upright(dataset) if found.is_upright else (dataset, [])
    if not found.keeps_crowds and (crowds := dataset.objects.crowd.sum()):
        warnings.append(f"Crowd regions, which {form} cannot hold, left out: {crowds:,}.")
    return warnings + write_with(found, dataset, path, provenance)


def write_with(
    form: Format, dataset: Dataset, path: Path, provenance: Provenance | None
) -> list[str]:
    """Call a format's writer. For a single-file format, also write the images if needed."""
    assert form.write
    splits = provenance.splits if provenance else None
    if form.layout.needs_splits:
        splits = splits or dataset.splits
        if not {"train", "val"} <= set(splits):
            raise IadError(
                "This format needs images in both train and val. For a campaign, give --split"
                " 80,10,10."
            )
    if splits and form.is_one_file:
        return _write_splits(dataset, splits, form, path, provenance)
    if provenance and form.is_for_training:
        files = plan_image_files(dataset.images)
        if not all(file.is_unchanged for file in files):
            folder = path.with_suffix(".images")
            dataset, warnings = _write_images(dataset, files, folder)
            warnings.append(f"Train on the images in {folder.name}, beside the file.")
            return warnings + (form.write(dataset, path, provenance) or [])
    return form.write(dataset, path, provenance) or []


def _write_splits(
    dataset: Dataset, splits: list[str], form: Format, path: Path, provenance: Provenance | None
) -> list[str]:
    assert form.write
    layout, folders = form.layout, [form.layout.val if s == "val" else s for s in splits]
    places = [layout.images.format(split=folder) for folder in folders]
    files = plan_image_files(dataset.images)
    if not (provenance and provenance.splits):  # the names start with the source's split
        names = [_without_split_folder(name) for name in dataset.images.names]
        dataset = replace(dataset, images=replace(dataset.images, names=names))
    dataset, warnings = _write_images(dataset, files, path, places)
    for split in sorted(set(folders)):
        (chosen,) = (np.array(folders) == split).nonzero()
        file = path / layout.annotations.format(split=split, suffix=form.suffix)
        own = provenance and provenance.take_images(dataset, chosen)
        warnings += form.write(dataset.take_images(chosen), file, own) or []
    if provenance:
        write_statements(provenance, path)
    return list(dict.fromkeys(warnings))


def _without_split_folder(name: str) -> str:
    first, _, rest = name.partition("/")
    return rest if rest and split_of(f"{first}/") else name


def _write_images(
    dataset: Dataset, files: list[ImageFile], path: Path, folders: list[str] | None = None
) -> tuple[Dataset, list[str]]:
    """Write each image into its entry of `folders`. Return the renamed dataset and warnings."""
    folders = folders or [""] * len(files)
    listed = list(zip(folders, dataset.images.names, files, strict=True))
    taken, names = {(folder, name.casefold()) for folder, name, _ in listed}, []
    for folder, name, file in listed:
        (stem,) = safe_names([name])
        new = stem + file.suffix if file.source else name
        while new != name and (folder, new.casefold()) in taken:  # a.gif must not become a.png too
            new = f"{stem}{file.source and file.source.suffix}{file.suffix}"
            stem += "_"
        taken.add((folder, new.casefold()))
        names.append(new)
    places = [path / folder / name for folder, name in zip(folders, names, strict=True)]
    images = replace(dataset.images, names=names, folder=None)
    return replace(dataset, images=images), write_image_files(files, places)
