"""A campaign's result as a dataset, with what it lacks and what is certified of it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign, read_campaign
from iad_cli.campaign.log.store import FILE, MASKS
from iad_cli.campaign.quality.estimates import estimate_quality
from iad_cli.campaign.quality.statement import describe_missing, describe_parts, describe_quality
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.ids import SourceIds, unique_ids
from iad_cli.core.records import Dataset, Objects
from iad_cli.datasets.export.masks import MASK
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.engine.annotations import AUTOMATIC, KEPT, NOBODY, OWNER, SOURCES, Rows, has_source
from iad_cli.jobs.masks.job import MaskJob
from iad_cli.jobs.objects.existing.labels import ExistingLabels
from iad_cli.jobs.objects.job import ObjectJob
from iad_cli.jobs.objects.unseen.statement import describe_bounds
from iad_cli.reporting.certificate_page import Checker, certificate_page

_SHAPE = "segmentation", "area"


def gather_result(campaign: OpenCampaign, replaced: list[int]) -> tuple[Ints, Dataset, Provenance]:
    """Return the job's images that are in the result, and the result. The `replaced` are not."""
    job, names, items = campaign.job, campaign.names(), campaign.job.items
    images, gaps = job.result_images()
    if count := np.isin(images, replaced).sum():
        images = np.setdiff1d(images, replaced)
        gaps.append(f"{count:,} images are left out, as their files have been replaced")
    rows = campaign.annotations.rows()
    rows = rows[np.isin(items.image[rows["item"]], images)]
    rows = rows[np.lexsort((~has_source(rows, *AUTOMATIC), rows["item"]))]
    seconds, rows = _seconds(rows)[is_kept := has_source(rows, *KEPT)], rows[is_kept]
    if len(images) and not len(rows):
        gaps.append(f"not one of the {len(images):,} finished images has a box")
    item, no = rows["item"].astype(int), np.zeros(len(rows), dtype=bool)
    objects = Objects(items.image[item], rows["label"].astype(int), rows["box"].copy(), no, no)
    ids = campaign.spec.ids.take(None, item.tolist())
    if existing := campaign.spec.existing:
        objects, ids = _with_existing(
            objects, rows["candidate"], existing, campaign.spec.ids, images
        )
    if ids.images:  # photos that the job has gained may have none, or an earlier one's
        own = ids.images if existing else []  # its splits may each count from 1
        others = unique_ids(ids.images, len(items.images.names))[len(own) :]
        ids = replace(ids, images=[*own, *others])
    dataset = Dataset(campaign.folder.name, items.images, items.classes, objects, ids=ids)
    who = np.where(has_source(rows, "existing"), NOBODY, rows["annotator"])
    columns: dict[str, list[object]] = {
        "source": [SOURCES[code] for code in rows["source"].tolist()],
        "annotator": [names[annotator] for annotator in who.tolist()],
        "seconds": [round(each, 3) or 0 for each in seconds.tolist()],
    }
    for name, value in {"source": "existing", "annotator": "", "seconds": 0}.items():
        columns[name] += [value] * (len(objects.image) - len(rows))  # the crowds
    if isinstance(job, MaskJob):
        behind, edited = job.verifiers(), campaign.annotations.masks
        columns["annotator"] = [
            name or ", ".join(sorted(names[each] for each in behind.get(own, ())))
            for name, own in zip(columns["annotator"], item.tolist(), strict=True)
        ]
        scores = job.offers.scores[rows["candidate"]] * (rows["candidate"] >= 0)
        columns["score"] = scores.astype(float).round(5).tolist()
        masks = rows[["id", "candidate"]].tolist()
        columns[MASK] = [edited.get(id) or job.offers.counts[mask] for id, mask in masks]
    quality = estimate_quality(campaign.records, campaign.store.names())
    gaps += filter(None, [describe_missing(job, quality)])
    lines = [describe_quality(job, quality)]
    for key in ("classes", "annotators") if quality["precision"] else ():
        lines.append("\n".join(f"- {line}" for line in describe_parts(quality, key)))
    gap = f"Incomplete: {'; '.join(gaps)}." if gaps else None
    described = quality | {"description": "\n\n".join(lines)}
    audits = job.delivery.status(replaced) if isinstance(job, ObjectJob) else {}
    certified = (audits and describe_bounds(audits, job.threshold)) or job.describe_certificate()
    of_boxes, name = _describe_first_stage(campaign.folder), campaign.folder.resolve().name
    certified = f"{certified} {of_boxes}" if of_boxes else certified
    provenance = Provenance(columns, gap, certified, quality=described)
    page = certificate_page(job, audits, name, _checkers(campaign), *filter(None, [of_boxes, gap]))
    provenance = replace(provenance, certificate_page=page)
    if found := audits.get("certificate"):
        unseen = map(items.name, images[campaign.annotations.unseen[images]].tolist())
        provenance = replace(provenance, certificate=dict(found, unseen_images=list(unseen)))
    return images, dataset.take_images(images), provenance


def _with_existing(
    objects: Objects, rows: Ints, labels: ExistingLabels, ids: SourceIds, images: Ints
) -> tuple[Objects, SourceIds]:
    """Give boxes the ids and attributes of the existing `rows` that they are, and add the crowds.

    A new box gets an id that the source has never had, and a moved one loses its mask.
    """
    existing = labels.objects
    crowds = np.flatnonzero(existing.crowd & np.isin(existing.image, images))
    objects = replace(objects, difficult=np.r_[existing.difficult, False][rows])
    objects, rows = Objects.join([objects, existing.take(crowds)]), np.r_[rows, crowds]
    own, new = ids.take(None, rows.tolist()), np.flatnonzero(rows < 0).tolist()
    taken = [*ids.objects, labels.last_id]
    fresh = unique_ids(list(dict.fromkeys(taken)), len({*taken}) + len(new))[len({*taken}) :]
    for row, key in zip(new, fresh, strict=True) if ids.objects else ():
        own.objects[row] = key
    is_moved = (rows >= 0) & (objects.boxes != existing.boxes[rows]).any(axis=1)
    for row in np.flatnonzero(is_moved).tolist() if own.attributes else ():
        own.attributes[row] = {k: v for k, v in own.fields_of(row).items() if k not in _SHAPE}
    return objects, own


def _describe_first_stage(folder: Path) -> str | None:
    """Say what is certified of the boxes of a second stage's masks, if any is unseen."""
    if not (folder.name == MASKS and (folder.parent / FILE).is_file()):
        return None
    with read_campaign(folder.parent) as boxes:
        if not (boxes.annotations.unseen.any() or boxes.annotations.in_result("unasked").any()):
            return None
        return f"The masks take their boxes as right. Of those: {boxes.job.describe_certificate()}"


def _checkers(campaign: OpenCampaign) -> list[Checker]:
    job, annotations = campaign.job, campaign.annotations
    who = annotations.table["annotator"][annotations.ending]
    is_audited = np.zeros(len(who), dtype=bool)
    for audit in job.delivery.delivered if isinstance(job, ObjectJob) else ():
        is_audited[audit.items[: audit.size]] = audit.answered
    is_audited[annotations.table["item"][[id for id, _ in job.audit_answers()]]] = True
    return [
        Checker(name, count, int(is_audited[who == key].sum()))
        for key, name in campaign.names().items()
        if name and (count := int((annotations.finished & (who == key)).sum()))
    ]


def _seconds(rows: Rows) -> Floats:
    """Return each row's seconds, with those of its item's rows since the last box before it."""
    is_box = has_source(rows, *KEPT, "deleted") & ~has_source(rows, *AUTOMATIC)
    is_box &= (rows["annotator"] != OWNER) | (rows["seconds"] > 0)  # not what the owner has added
    begins = np.r_[True, is_box[:-1] | (np.diff(rows["item"]) != 0)][: len(rows)]
    run = begins.cumsum() - 1
    return np.bincount(run, rows["seconds"])[run] * is_box
