"""The images and classes of a campaign that starts from existing labels."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.spec.files import fingerprint
from iad_cli.campaign.spec.sources import ImageFolder, Labels, every_pair
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.ids import unique_ids
from iad_cli.core.names import class_key, match_images, without_suffix
from iad_cli.core.records import Dataset, Images
from iad_cli.datasets.images.files import locate_images
from iad_cli.datasets.notes import name_notes
from iad_cli.jobs.objects.existing.labels import ExistingLabels, tell_empty
from iad_cli.jobs.objects.existing.settings import ExistingSettings
from iad_cli.storage.tensors import with_prefix


def with_existing(source: ImageFolder, s: ExistingSettings, listed: list[str] | None) -> Labels:
    """Return all of a folder's images with the labels that some have. `listed` may add classes."""
    dataset, path = s.load(source.folder), Path(str(s.path))
    file = _find_files(dataset.images, source)
    if not (file[dataset.objects.image] >= 0).any():
        theirs = f", which are in {dataset.images.folder}" * bool(dataset.images.folder)
        raise IadError(
            f"{source.folder} holds none of the images that {path} labels{theirs}. --images must"
            " name a folder that holds them or their copies, at any depth, beside any new ones."
        )
    missing = [dataset.images.names[image] for image in np.flatnonzero(file < 0)]
    source.notes += dataset.notes
    source.notes += name_notes(
        {f"Images of {path.name} that are not in {source.folder}, left out": missing}
    )
    sizes, here = np.zeros((len(source.files), 2)), np.flatnonzero(file >= 0)
    sizes[file[here]] = dataset.images.sizes[here]
    images, place = source.find(Images(source.files, sizes), path)
    index = np.where(file >= 0, place[file], -1)

    classes, here = _classes(dataset, listed, s), np.flatnonzero(index >= 0)
    labels, rows = ExistingLabels.match(dataset, index, images, classes, s.empty)
    source.notes += tell_empty(labels, len(here), s)
    numbers = (key for key in dataset.ids.objects if isinstance(key, int) and key < 2**62)
    labels = replace(labels, last_id=max(numbers, default=0))
    if new := classes[len(dataset.classes) :]:
        labels = replace(labels, first_new=len(dataset.classes))
        source.notes.append(f"The labelled images are asked about the new classes: {some_of(new)}.")
    row_of, known = np.full(len(images.names), -1), dataset.ids.images
    row_of[index[here]] = here
    ids = dataset.ids.take(row_of.tolist(), rows.tolist())
    fresh = iter(unique_ids(known, len(known) + len(row_of))[len(known) :])
    ids = replace(ids, images=[next(fresh) if key is None else key for key in ids.images])
    splits = {images.names[index[image]]: dataset.splits[image] for image in here if dataset.splits}
    splits = splits if set(splits.values()) != {"train"} else {}
    arrays = with_prefix("existing", labels.to_tensors())
    return Labels(every_pair(images, classes), dataset.numbering, None, ids, arrays, splits)


def _find_files(images: Images, source: ImageFolder) -> Ints:
    """Return each image's place among a folder's files, or -1.

    Other photos often have the same names. So a dataset's own files are found by their place or
    their content, and only one that has none goes by the names.
    """
    if not any(own := locate_images(images.names, images.folder)):
        return _by_name(images.names, source.files)
    paths = [(source.folder / name).resolve() for name in source.files]
    places, by_size = {path: at for at, path in enumerate(paths)}, defaultdict(list)
    found = np.array([places.get(file.resolve(), -1) if file else -1 for file in own])
    for at in np.setdiff1d(np.arange(len(paths)), found).tolist():
        by_size[paths[at].stat().st_size if paths[at].exists() else -1].append(at)
    for image, file in enumerate(own):
        if file and found[image] < 0 and (alike := by_size[file.stat().st_size]):
            alike.sort(key=lambda at: paths[at].name != file.name)
            wanted = fingerprint(file)
            found[image] = next((at for at in alike if fingerprint(paths[at]) == wanted), -1)
            alike[:] = [at for at in alike if at != found[image]]
    return found


def _by_name(names: list[str], files: list[str]) -> Ints:
    """If any image is in the folder that its name states, all must be."""

    def folder(name: str) -> str:
        return without_suffix(name).rpartition("/")[0].rpartition("/")[2]

    found = match_images(names, files)
    agrees = np.array(
        [at >= 0 and folder(n) == folder(files[at]) for n, at in zip(names, found, strict=True)]
    )
    is_stated = np.array([bool(folder(name)) for name in names])
    return np.where(is_stated & ~agrees & (is_stated & agrees).any(), -1, found)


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
