"""A campaign's boxes or masks are exported with how each came about, by whom and how quickly."""

from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.masks import MaskWork
from iad_cli.core.errors import IadError
from iad_cli.core.masks import Masks
from iad_cli.core.records import Dataset, Objects
from iad_cli.datasets.coco_masks import write_coco_masks
from iad_cli.datasets.export import export_dataset, require_new
from iad_cli.datasets.interface import Provenance
from iad_cli.propagation.search import Verdict


def export_campaign(campaign: Campaign, form: str, to: Path) -> tuple[int, str | None]:
    """Write the boxes or masks. Return their number, and why they are incomplete if they are."""
    require_new(to)
    work, names = campaign.work, campaign.store.names()
    if isinstance(work, BoxWork):
        return _export_boxes(work, names, form, to)
    assert isinstance(work, MaskWork)
    if form != "coco":
        raise IadError(f"{form} cannot hold masks. Use --format coco.")
    return _export_masks(work, names, to)


def _export_boxes(
    work: BoxWork, names: dict[int, str], form: str, to: Path
) -> tuple[int, str | None]:
    """A box's seconds are those of all questions since the pair's last box."""
    state, items, rows = work.state, work.state.job.items, []
    for pair, dialog in sorted(state.dialogs.items()):
        seconds = 0.0
        for answer in dialog:
            seconds += answer.seconds
            if answer.gives_box:
                source = "drawn" if answer.kind == "draw" else "verified"
                rows.append((pair, answer.box, source, names[answer.annotator], round(seconds, 3)))
                seconds = 0
    rows += [(pair, box, "unasked", "", 0.0) for pair, box in state.unasked.items()]
    rows.sort(key=lambda row: row[0])
    table = pd.DataFrame(rows, columns=["pair", "box", "source", "annotator", "seconds"])
    pairs, boxes = (
        table.pop("pair").to_numpy(int),
        np.array(table.pop("box").tolist()).reshape(-1, 4),
    )
    unflagged = np.zeros(len(pairs), dtype=bool)
    objects = Objects(items.image[pairs], items.label[pairs], boxes, unflagged, unflagged)

    # An image that nobody has got to would pass for one without objects.
    unsettled = ~state.finished | state.skipped
    untouched = np.setdiff1d(items.image[unsettled], objects.image)
    dataset = Dataset(work.folder.name, items.images, state.job.classes, objects)
    dataset = dataset.take_images(np.setdiff1d(np.arange(len(items.images.names)), untouched))
    gaps = []
    if not work.settings.campaign.every_object:
        gaps.append("there is one box for each image and class, and other objects are not boxed")
    if unsettled.any():
        gaps.append(f"{unsettled.sum():,} of {len(items):,} pairs are unfinished or skipped")
    gap = f"Incomplete: {'; '.join(gaps)}." if gaps else None

    columns = {str(name): column.tolist() for name, column in table.items()}
    export_dataset(dataset, form, to, Provenance(columns, gap))
    return len(pairs), gap


def _export_masks(work: MaskWork, names: dict[int, str], to: Path) -> tuple[int, str]:
    """A propagated mask is by those who verified its cluster's sample, and took no time."""
    search, job, dialogs = work.search, work.state.job, work.state.dialogs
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
    return len(rows), gap
