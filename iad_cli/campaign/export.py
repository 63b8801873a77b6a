"""A campaign's boxes or masks are exported with how each came about, by whom and how quickly."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from iad_cli.campaign.audits import tell_certified
from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.files import Survey
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.objects.learning import ObjectLearning
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.campaign.owner.status import status
from iad_cli.campaign.owner.status_sheet import tell_doubtful_work, tell_lost_images
from iad_cli.campaign.splits import SPLITS, split_images
from iad_cli.core.arrays import Ints
from iad_cli.core.errors import IadError
from iad_cli.core.masks import Masks
from iad_cli.core.records import Dataset, Extra, Objects
from iad_cli.datasets.coco_masks import write_coco_masks
from iad_cli.datasets.export import export_dataset, require_new
from iad_cli.datasets.interface import Provenance
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.propagation.search import Verdict
from iad_cli.storage.files import write_bytes


@dataclass
class Exported:
    """So many boxes or masks were written. The `notes` and `warnings` are sentences."""

    count: int
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def export_campaign(
    campaign: Campaign, form: str, to: Path, shares: list[float] | None = None
) -> Exported:
    """Write the boxes or masks, in splits of these `shares` if there are any."""
    require_new(to)
    job = campaign.job
    survey = Survey.of(job.items.images, job.files, job.labelled)
    if not isinstance(campaign.work, MaskWork):
        done = _export_boxes(campaign, form, to, shares, survey.replaced)
    elif form != "coco" or shares:
        raise IadError("Masks are exported with --format coco, and without --split.")
    else:
        done = _export_masks(campaign.work, campaign.names(), to)
    found = status(campaign, survey, most=0)
    done.warnings += tell_lost_images(found) + tell_doubtful_work(found)
    if waiting := sum(person["unsubmitted"] for person in found["annotators"]):
        done.warnings.append(
            f"Answers that do not count until their tasks are submitted: {waiting:,}."
        )
    return done


def export_detector(campaign: Campaign, to: Path) -> Exported:
    """Put the detector in the export's folder, or beside its file.

    The detector of a finished job first learns from any boxes that it has not seen.
    """
    work, place = (
        campaign.work,
        to / CHECKPOINT if to.is_dir() else to.with_suffix(f".{CHECKPOINT}"),
    )
    assert isinstance(work, ObjectWork)
    checkpoint: Path | None = campaign.folder / CHECKPOINT
    boxes, exists = work.plan.boxes, (campaign.folder / CHECKPOINT).exists()
    is_tainted = exists and work.plan.removal != campaign.state.removal
    try:
        require_new(place)
        if is_tainted or (not work.pending().any() and (work.wants_learner or not exists)):
            checkpoint, boxes = ObjectLearning(campaign).final_detector()
    except IadError as error:
        return Exported(0, warnings=[f"The detector is not written. {error}"])
    if checkpoint is None or not checkpoint.exists():
        return Exported(0, warnings=["No detector has been trained yet."])
    write_bytes(place, checkpoint.read_bytes())
    told = f"Wrote the detector to {place}. It has learnt from {boxes:,} boxes, of all splits."
    return Exported(1, [told])


def _export_boxes(
    campaign: Campaign, form: str, to: Path, shares: list[float] | None, replaced: list[int]
) -> Exported:
    job, annotations, names = campaign.job, campaign.annotations, campaign.names()
    work, items = campaign.work, job.items
    kept, gaps = _whole_images(work) if isinstance(work, ObjectWork) else _begun_images(campaign)
    if count := np.isin(kept, replaced).sum():
        kept = np.setdiff1d(kept, replaced)
        gaps.append(f"{count:,} images are left out, as their files have been replaced")
    shown = np.flatnonzero(np.isin(items.image, kept) & annotations.begun).tolist()
    boxed = [(item, each) for item in shown for each in annotations.boxes(item)]

    item = np.array([item for item, _ in boxed], dtype=int)
    label = [items.label[item] if each.label is None else each.label for item, each in boxed]
    boxes, unflagged = np.array([each.box for _, each in boxed]).reshape(-1, 4), item < 0
    objects = Objects(items.image[item], np.array(label, dtype=int), boxes, unflagged, unflagged)
    dataset = Dataset(campaign.folder.name, items.images, job.classes, objects).take_images(kept)
    columns: Extra = {
        "source": [each.source for _, each in boxed],
        "annotator": [names[each.annotator] for _, each in boxed],
        "seconds": [round(each.seconds, 3) for _, each in boxed],
    }
    if len(kept) and not boxed:
        gaps.append(f"not one of the {len(kept):,} finished images has a box")
    gap = f"Incomplete: {'; '.join(gaps)}." if gaps else None
    is_told = isinstance(work, ObjectWork) or annotations.count_by("source")["unasked"]
    certified = tell_certified(annotations.audits, job.settings.threshold) if is_told else None
    splits = split_images(job, shares)[kept].tolist() if shares else None
    warnings = export_dataset(dataset, form, to, Provenance(columns, gap, certified, splits))

    empty = len(kept) - len(np.unique(objects.image))
    notes = [f"Images: {len(kept):,}, of which {empty:,} have no box."]
    if shares:
        counts = {
            name: (splits or []).count(name) for name, s in zip(SPLITS, shares, strict=False) if s
        }
        notes.append(f"Split: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
        warnings += [f"The split {name} has no image yet." for name in counts if not counts[name]]
    return Exported(
        len(boxed), [*notes, *filter(None, [certified])], [*filter(None, [gap]), *warnings]
    )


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


def _export_masks(work: MaskWork, names: dict[int, str], to: Path) -> Exported:
    """A propagated mask is by those who verified its cluster's sample, and took no time."""
    search, job, dialogs = work.search, work.job, work.annotations.dialogs
    verifiers: dict[int, str] = {}
    for node, decision in search.decisions.items():
        if decision.verdict is Verdict.ACCEPTED:
            sample = search.sample(node, work.settings.search.n_s).tolist()
            people = ", ".join(sorted({names[dialogs[mask][-1].annotator] for mask in sample}))
            verifiers |= dict.fromkeys(search.forest.members(node).tolist(), people)

    rows, verified, origins = work.accepted(), set(work.verified().tolist()), []
    for mask in rows.tolist():
        answer = dialogs[mask][-1] if mask in verified else None
        by = (names[answer.annotator], answer.seconds) if answer else (verifiers[mask], 0)
        origins.append(("verified" if answer else "propagated", *by))
    extra = {
        key: [origin[i] for origin in origins]
        for i, key in enumerate(("source", "annotator", "seconds"))
    }
    extra["score"] = job.arrays["scores"][rows].astype(float).round(5).tolist()
    items, gap = job.items, "Incomplete: objects whose mask was not accepted are missing."
    kept, image = np.unique(items.image[rows], return_inverse=True)
    masks = Masks(image, items.label[rows], [items.counts[row] for row in rows])
    images = items.images.take(kept)
    write_coco_masks(images, job.classes, masks, extra, to, complete=False, description=gap)
    return Exported(len(rows), warnings=[gap])
