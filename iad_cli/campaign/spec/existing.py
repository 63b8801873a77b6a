"""The images and classes of a campaign that starts from existing labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.spec.sources import ImageFolder, Labels, every_pair
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import SPLITS, class_key, match_images, split_of
from iad_cli.core.records import Dataset, Images
from iad_cli.jobs.objects.existing.labels import ExistingLabels, tell_empty
from iad_cli.jobs.objects.existing.settings import ExistingSettings
from iad_cli.storage.tensors import with_prefix


def with_existing(source: ImageFolder, s: ExistingSettings, listed: list[str] | None) -> Labels:
    """Return all of a folder's images with the labels that some have. `listed` may add classes."""
    dataset, path = s.load(source.folder), Path(str(s.path))
    source.notes += dataset.notes
    known, found = source.find(dataset.images, path)
    if not (found[dataset.objects.image] >= 0).any():
        raise IadError(
            f"{source.folder} holds none of the images that {path} labels. --images must name a"
            " folder that holds them, at any depth, beside any new ones."
        )
    named = set(match_images(dataset.images.names, source.files).tolist())
    rest = [name for at, name in enumerate(source.files) if at not in named]
    others, _ = source.find(Images(rest, np.zeros((len(rest), 2))), source.folder)
    joined = Images(
        [*known.names, *others.names], np.vstack([known.sizes, others.sizes]), source.folder
    )
    order = np.array(sorted(range(len(joined.names)), key=joined.names.__getitem__))
    images, index = joined.take(order), np.where(found >= 0, np.argsort(order)[found], -1)

    classes = _classes(dataset, listed, s)
    labels, rows = ExistingLabels.match(dataset, index, images, classes, s.empty)
    source.notes += tell_empty(labels, len(known.names), s)
    if new := classes[len(dataset.classes) :]:
        labels = replace(labels, first_new=len(dataset.classes))
        source.notes.append(f"The labelled images are asked about the new classes: {some_of(new)}.")
    row_of = np.full(len(images.names), -1)
    row_of[index[index >= 0]] = np.flatnonzero(index >= 0)
    arrays = labels.to_tensors()
    if len(set(dataset.splits)) > 1:
        splits = (
            dataset.splits[row] if row >= 0 else split_of(name)
            for row, name in zip(row_of.tolist(), images.names, strict=True)
        )
        arrays["splits"] = np.array([SPLITS.index(each) if each else -1 for each in splits])
    ids = dataset.ids.take(row_of.tolist(), rows.tolist())
    return Labels(
        every_pair(images, classes), dataset.numbering, None, ids, with_prefix("existing", arrays)
    )


def _classes(dataset: Dataset, listed: list[str] | None, s: ExistingSettings) -> list[str]:
    """Return the dataset's classes in its own order, and then any new ones."""
    own, keys = dataset.ids.in_order(dataset.classes), set(map(class_key, listed or ()))
    if listed and (lacking := [name for name in own if class_key(name) not in keys]):
        raise IadError(
            f"--objects lacks {some_of(lacking)}, which {s.path} has. List all the classes, or"
            " leave --objects out."
        )
    new = [name for name in listed or () if class_key(name) not in set(map(class_key, own))]
    if new and s.check:
        raise IadError(
            f"{s.path} has no class {some_of(new)}. Check it first, and then add classes with"
            " `iad campaign update --objects`."
        )
    return own + new
