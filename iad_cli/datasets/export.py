"""A dataset is exported in any format that has a writer."""

from pathlib import Path

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.folder_export import copy_images, write_statements
from iad_cli.datasets.formats import find_format
from iad_cli.datasets.interface import Format, Provenance
from iad_cli.datasets.upright import turn_upright
from iad_cli.storage.files import atomic


def export_dataset(
    dataset: Dataset, form: str, path: Path, provenance: Provenance | None = None
) -> list[str]:
    """Write `dataset` to a new `path` in the format called `form`, and return any warnings."""
    found = find_format("format", form, "write")
    require_new(path)
    dataset, warnings = turn_upright(dataset) if found.is_upright else (dataset, [])
    if not found.keeps_crowds and (crowds := dataset.objects.crowd.sum()):
        warnings.append(f"Crowd regions, which {form} cannot hold, left out: {crowds:,}.")
    return warnings + export_with(found, dataset, path, provenance)


def export_with(
    form: Format, dataset: Dataset, path: Path, provenance: Provenance | None
) -> list[str]:
    assert form.write
    if provenance and provenance.splits is not None and form.is_one_file:
        return _write_a_file_a_split(dataset, form, path, provenance)
    return form.write(dataset, path, provenance) or []


def _write_a_file_a_split(
    dataset: Dataset, form: Format, path: Path, provenance: Provenance
) -> list[str]:
    """Lay the folder out as COCO does: annotations/instances_train.json, images/train and so on."""
    assert form.write
    splits = np.array(provenance.splits)
    warnings: list[str] = []
    with atomic(path) as partial:
        (partial / "annotations").mkdir(parents=True)
        for split in np.unique(splits).tolist():
            (chosen,) = (splits == split).nonzero()
            part, file = dataset.take_images(chosen), f"annotations/instances_{split}{form.suffix}"
            own = provenance.take_images(dataset, chosen)
            warnings += form.write(part, partial / file, own) or []
            copy_images(
                part.images, [partial / "images" / split / name for name in part.images.names]
            )
        write_statements(provenance, partial)
    return list(dict.fromkeys(warnings))


def require_new(path: Path) -> None:
    """Refuse a `path` that exists."""
    if path.exists():
        raise IadError(f"{path} exists, and an export replaces nothing. Name a new path.")
