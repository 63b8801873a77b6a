"""Export of a campaign's boxes or masks, with how each came about, by whom and how quickly."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.campaign.export.detector import ExportedDetector, latest_detector, train_on_split
from iad_cli.campaign.export.log_table import LOG, log_table
from iad_cli.campaign.export.result import gather_result
from iad_cli.campaign.export.splits import choose_splits
from iad_cli.campaign.export.tables import export_tables
from iad_cli.campaign.images.copies import find_copies
from iad_cli.campaign.log.store import current_stage
from iad_cli.campaign.quality.statement import describe_quality
from iad_cli.campaign.review.status import status
from iad_cli.campaign.review.status_sheet import (
    describe_copies,
    lost_image_warnings,
    quality_warnings,
)
from iad_cli.campaign.spec.files import Survey
from iad_cli.core.errors import IadError
from iad_cli.core.names import SPLITS
from iad_cli.core.spreadsheet import to_csv
from iad_cli.datasets.export.boxes import write_boxes
from iad_cli.datasets.export.masks import write_masks
from iad_cli.datasets.formats.table import find_format
from iad_cli.datasets.notes import count_notes
from iad_cli.detectors.training import CHECKPOINT
from iad_cli.jobs.masks.job import MaskJob
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.storage.files import write_bytes, write_text
from iad_cli.storage.staging import require_new, staged


@dataclass
class Messages:
    """Sentences on what a command has done, and what it warns of."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def export_campaign(
    campaign: OpenCampaign, form: str, to: Path, shares: list[float] | None, with_detector: bool
) -> Messages:
    """Write the boxes or masks, whole or not at all, in splits of these `shares` if there are any.

    An every-object job's detector can go with them.
    """
    require_new(to)
    if form == LOG:
        write_text(to, to_csv(table := log_table(campaign), decimals=3))
        return Messages([f"Wrote {len(table):,} rows of the log to {to}"])
    if form != "png":
        find_format("format", form, "write")
    job, spec = campaign.job, campaign.spec
    survey = Survey.of(job.items.images, spec.files, spec.labelled)
    images, dataset, provenance = gather_result(campaign, survey.replaced)
    if not len(images):
        raise IadError(f"No image is finished, so nothing is written. {provenance.incomplete}")
    has_own = bool(spec.splits)
    copies = find_copies(spec, campaign.folder) if shares or has_own else None
    found, splits, gaps = status(campaign, survey, copies, most=0), None, 0
    if copies is not None:
        chosen = choose_splits(spec, copies, shares or [1, 0])[images]
        (kept,), gaps = chosen.nonzero(), int((chosen == "").sum())
        if gaps:
            provenance, dataset = provenance.take_images(dataset, kept), dataset.take_images(kept)
        images, splits = images[kept], chosen[kept].tolist()
    if (
        splits
        and not shares
        and form != "png"
        and to.suffix == find_format("format", form, "write").suffix
    ):
        by_box = [splits[image] for image in dataset.objects.image]  # one file is wanted
        provenance, splits = (
            replace(provenance, columns={**provenance.columns, "split": by_box}),
            None,
        )
    provenance = replace(provenance, splits=splits)

    things, boxed = "masks" if job.has_masks else "boxes", dataset.objects.image
    empty = f", of which {len(images) - len(np.unique(boxed)):,} have no box" * (things == "boxes")
    told = Messages(
        [f"Wrote {len(boxed):,} {things} to {to}", f"Images: {len(images):,}{empty}."],
        [*filter(None, [provenance.incomplete])],
    )
    if splits:
        _tell_splits(splits, None if has_own else shares, told)
        told.notes += count_notes({"Frames between the splits of a lone clip, left out": gaps})
        told.notes += describe_copies(found) * (not spec.clips)
    told.notes += filter(None, [provenance.certified, describe_quality(job, found["quality"])])
    with staged(to) as place:
        if isinstance(job, MaskJob):
            told.warnings += write_masks(dataset, form, place, provenance, job.lacking())
        else:
            told.warnings += write_boxes(dataset, form, place, provenance)
        for name, table in export_tables(campaign, images).items():
            file, final = _beside(name, place, to, to.suffix)
            require_new(final)
            write_text(file, to_csv(table, decimals=4))
            told.notes.append(f"Wrote {len(table):,} rows to {final}")
        if with_detector and isinstance(job, ObjectJob) and job.parts.detector:
            latest = partial(latest_detector, job, campaign.folder, spec.settings.detector.kind)
            get = partial(train_on_split, job, images, dataset, splits) if splits else latest
            _write_detector(get, place, to, told)
    told.warnings += lost_image_warnings(found) + quality_warnings(found)
    if spec.mask_settings and current_stage(campaign.folder) == campaign.folder:
        told.warnings.append("These are boxes. The masks begin once every image is finished.")
    if waiting := sum(person["unsubmitted"] for person in found["annotators"]):
        told.warnings.append(
            f"Answers that do not count until their tasks are submitted: {waiting:,}."
        )
    return told


def _beside(name: str, place: Path, to: Path, suffix: str = "") -> tuple[Path, Path]:
    """Return a file's path in or beside the export at `place`, and once that is at `to`."""
    if place.is_dir():
        return place / name, to / name
    return place.with_suffix(f"{suffix}.{name}"), to.with_suffix(f"{suffix}.{name}")


def _tell_splits(splits: list[str], shares: list[float] | None, told: Messages) -> None:
    """Without `shares`, the splits are those of the existing labels."""
    shares = shares or [splits.count(name) for name in SPLITS]
    counts = {name: splits.count(name) for name, s in zip(SPLITS, shares, strict=False) if s}
    told.notes.append(f"Split: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    for name, share in zip(SPLITS, shares, strict=False):
        wanted = len(splits) * share / sum(shares)
        if share and (not counts[name] or abs(counts[name] - wanted) > max(wanted / 2, 5)):
            told.warnings.append(
                f"The split {name} has {counts[name]:,} of {len(splits):,} images: too few are"
                " finished, or too many are near copies or frames of one clip."
            )


def _write_detector(
    get: Callable[[], ExportedDetector | None], place: Path, to: Path, told: Messages
) -> None:
    """Put the detector in the folder at `place`, or beside the file. That will be moved `to`."""
    file, final = _beside(CHECKPOINT, place, to)
    try:
        require_new(final)
        detector = get()
    except IadError as error:
        told.warnings.append(f"The detector is not written. {error}")
        return
    if detector is None:
        told.warnings.append("No detector has been trained yet.")
        return
    write_bytes(file, detector.checkpoint.read_bytes())
    if place.is_dir():
        write_text(place / "DETECTOR.md", f"{CHECKPOINT}: {detector.description}\n")
    told.notes.append(f"Wrote the detector to {final}. {detector.description}")
    told.warnings += detector.warnings
