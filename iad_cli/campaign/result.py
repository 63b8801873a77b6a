"""A campaign's result as a dataset, with what it lacks and what is certified of it."""

from dataclasses import replace
from math import floor

import numpy as np

from iad_cli.campaign.audits import tell_certified
from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.masks.propagated import PropagatedWork
from iad_cli.campaign.masks.work import MaskWork
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.core.arrays import Ints
from iad_cli.core.ids import unique_ids
from iad_cli.core.records import Dataset, Objects
from iad_cli.datasets.export.masks import MASK
from iad_cli.datasets.formats.interface import Provenance


def gather_result(campaign: Campaign, replaced: list[int]) -> tuple[Ints, Dataset, Provenance]:
    """Return the job's images that are in the result, and the result. The `replaced` are not."""
    job, work, names, items = campaign.job, campaign.work, campaign.names(), campaign.job.items
    if isinstance(work, MaskWork):
        kept, gaps = _masked_images(work)
    else:
        kept, gaps = (
            _whole_images(work) if isinstance(work, ObjectWork) else _begun_images(campaign)
        )
    if count := np.isin(kept, replaced).sum():
        kept = np.setdiff1d(kept, replaced)
        gaps.append(f"{count:,} images are left out, as their files have been replaced")
    shown = np.flatnonzero(np.isin(items.image, kept)).tolist()
    found = [(item, each) for item in shown for each in work.results(item)]
    if len(kept) and not found:
        gaps.append(f"not one of the {len(kept):,} finished images has a box")

    item = np.array([item for item, _ in found], dtype=int)
    label = [items.label[item] if each.label is None else each.label for item, each in found]
    boxes, unflagged = np.array([each.box for _, each in found]).reshape(-1, 4), item < 0
    objects = Objects(items.image[item], np.array(label, dtype=int), boxes, unflagged, unflagged)
    ids = job.ids.take(None, item.tolist())
    if ids.images:  # photos that the job has gained may have none, or an earlier one's
        ids = replace(ids, images=list(unique_ids(ids.images, len(items.images.names))))
    dataset = Dataset(
        campaign.folder.name, items.images, job.classes, objects, ids=ids
    ).take_images(kept)
    behind = work.verifiers(names) if isinstance(work, PropagatedWork) else {}
    columns: dict[str, list[object]] = {
        "source": [each.source for _, each in found],
        "annotator": [names[each.annotator] or behind.get(item, "") for item, each in found],
        "seconds": [round(each.seconds, 3) for _, each in found],
    }
    if isinstance(work, MaskWork):
        columns["score"] = work.score(item).astype(float).round(5).tolist()
        columns[MASK] = list(map(work.mask, item.tolist()))
    gap = f"Incomplete: {'; '.join(gaps)}." if gaps else None
    return kept, dataset, Provenance(columns, gap, _certified(campaign))


def _certified(campaign: Campaign) -> str | None:
    work, threshold = campaign.work, campaign.job.settings.threshold
    if not isinstance(work, MaskWork):
        is_told = isinstance(work, ObjectWork) or work.annotations.count_by("source")["unasked"]
        return tell_certified(work.annotations.audits, threshold) if is_told else None
    unseen = len(np.setdiff1d(work.accepted(), work.verified()))
    if bound := work.certified_precision():
        return (
            f"Nobody has seen {unseen:,} of the masks. At {work.confidence:.0%}"
            f" confidence, an audit certifies that an annotator would accept a share of"
            f" {floor(bound * 1000) / 1000} or more of all the masks, at IoU {threshold:g}."
        )
    if unseen:
        return f"Nobody has seen {unseen:,} of the masks, and their precision is not certified."
    return "A person has verified every mask. No other could be certified so far."


def _masked_images(work: MaskWork) -> tuple[Ints, list[str]]:
    items, gaps = work.job.items, []
    kept = np.unique(items.image[work.accepted()])
    if "boxes" not in work.job.arrays:
        gaps.append("objects whose mask was not accepted are missing")
    elif lacking := len(work.lacking()):
        gaps.append(f"{lacking:,} of {len(items):,} objects have no mask")
    if bare := len(items.images.names) - len(kept):
        gaps.append(
            f"{bare:,} of {len(items.images.names):,} images have no mask, and are left out"
        )
    return kept, gaps + ["the campaign is unfinished"] * bool(work.pending().any())


def _whole_images(work: ObjectWork) -> tuple[Ints, list[str]]:
    """An image that lacks some of its boxes would teach a detector that those are background."""
    kept, total = np.sort(work.learnable()).astype(int), len(work.job.items)
    skipped = int(work.annotations.skipped.sum())
    gap = (
        f"of {total:,} images, {total - len(kept) - skipped:,} are unfinished and {skipped:,} were"
        " skipped, and those are left out"
    )
    return kept, [gap] * (len(kept) < total)


def _begun_images(campaign: Campaign) -> tuple[Ints, list[str]]:
    """An image that nobody has got to would pass for one without objects."""
    work, annotations, items = campaign.work, campaign.annotations, campaign.job.items
    assert isinstance(work, BoxWork)
    unsettled, absent = (
        ~annotations.finished | annotations.skipped,
        annotations.absent & work.job.labelled,
    )
    boxed = items.image[[pair for pair in annotations.dialogs if annotations.boxes(pair)]]
    untouched = np.setdiff1d(items.image[unsettled], boxed)
    gaps = []
    if not work.settings.campaign.every_object:
        gaps.append("there is one box for each image and class, and other objects are not boxed")
    if unsettled.any():
        gaps.append(f"{unsettled.sum():,} of {len(items):,} pairs are unfinished or skipped")
    if absent.any():
        gaps.append(
            f"{absent.sum():,} of {len(items):,} pairs were answered 'not in this image', against"
            " their labels"
        )
    return np.setdiff1d(np.arange(len(items.images.names)), untouched), gaps
