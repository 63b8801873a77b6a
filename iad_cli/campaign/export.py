"""A campaign's boxes or masks are exported with how each came about, by whom and how quickly."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.files import Survey
from iad_cli.campaign.masks.work import MaskWork
from iad_cli.campaign.objects.learning import ObjectLearning
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.campaign.owner.status import status
from iad_cli.campaign.owner.status_sheet import tell_doubtful_work, tell_lost_images
from iad_cli.campaign.result import gather_result
from iad_cli.campaign.splits import SPLITS, split_images
from iad_cli.core.errors import IadError
from iad_cli.datasets.export import export_dataset, require_new
from iad_cli.datasets.mask_export import export_masks
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.storage.files import write_bytes


@dataclass
class Told:
    """These sentences say what a command has done, and what it warns of."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def export_campaign(
    campaign: Campaign, form: str, to: Path, shares: list[float] | None = None
) -> Told:
    """Write the boxes or masks, in splits of these `shares` if there are any."""
    require_new(to)
    job, work = campaign.job, campaign.work
    survey = Survey.of(job.items.images, job.files, job.labelled)
    images, dataset, provenance = gather_result(campaign, survey.replaced)
    splits = split_images(job, shares)[images].tolist() if shares else None
    provenance = replace(provenance, splits=splits)
    if isinstance(work, MaskWork):
        things, warnings = "masks", export_masks(dataset, form, to, provenance, work.lacking())
    else:
        things, warnings = "boxes", export_dataset(dataset, form, to, provenance)

    notes, empty = (
        [f"Wrote {len(dataset.objects.image):,} {things} to {to}"],
        len(images) - len(set(dataset.objects.image.tolist())),
    )
    notes.append(
        f"Images: {len(images):,}" + f", of which {empty:,} have no box" * (things == "boxes") + "."
    )
    if shares:
        counts = {
            name: (splits or []).count(name) for name, s in zip(SPLITS, shares, strict=False) if s
        }
        notes.append(f"Split: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
        warnings += [f"The split {name} has no image yet." for name in counts if not counts[name]]
    found = status(campaign, survey, most=0)
    warnings += tell_lost_images(found) + tell_doubtful_work(found)
    if waiting := sum(person["unsubmitted"] for person in found["annotators"]):
        warnings.append(f"Answers that do not count until their tasks are submitted: {waiting:,}.")
    return Told(
        [*notes, *filter(None, [provenance.certified])],
        [*filter(None, [provenance.incomplete]), *warnings],
    )


def export_detector(campaign: Campaign, to: Path) -> Told:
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
        return Told(warnings=[f"The detector is not written. {error}"])
    if checkpoint is None or not checkpoint.exists():
        return Told(warnings=["No detector has been trained yet."])
    write_bytes(place, checkpoint.read_bytes())
    told = f"Wrote the detector to {place}. It has learnt from {boxes:,} boxes, of all splits."
    return Told([told])
