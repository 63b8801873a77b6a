"""The search of a campaign's results, in columns, which ranks a million of them at once."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from iad_cli.campaign.campaign import OpenCampaign
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.annotations import ENDINGS, KEPT, NOBODY, OWNER, SOURCES, Rows, has_source
from iad_cli.jobs.masks.job import NO_MASK, MaskJob

FILTERS = *KEPT, *ENDINGS, "empty", "unseen", NO_MASK
"""A card is of a box or a mask, or else says how an item was ended. An `empty` one has no box."""
PAGE = 48
FAST = 0.25
"""An answer is very fast if it takes less than this share of the usual time."""
USUAL_SPREADS, ODD_SPREADS = 2.5, 5
"""A size begins to be odd this many deviations from its class's mean, and is wholly so there."""
REASONS = {
    "its annotator is stopped": 1.0,
    "the detector disagrees": 0.7,
    "an odd size or shape": 0.7,
    "a very fast answer": 0.6,
    "no box, against its label": 0.8,
}
"""A row's suspicion is the sum of these, each from 0 to its weight."""


@dataclass(frozen=True)
class Query:
    """With `whole`, each image comes once, by its most suspect row."""

    whole: bool = False
    label: int | None = None
    annotator: int | None = None
    source: str | None = None
    order: Literal["suspect", "newest"] = "suspect"
    page: int = 0


def find_cards(campaign: OpenCampaign, query: Query) -> tuple[int, list[dict[str, Any]]]:
    """Return how many annotations match, and those of the query's page."""
    job, table = campaign.job, campaign.annotations.table
    if isinstance(job, MaskJob) and query.source in (NO_MASK, "skipped"):
        return _without_mask(job, query)
    is_kept = campaign.annotations.in_result(*KEPT)
    is_empty = np.bincount(table["item"][is_kept], minlength=len(job.items)) == 0
    (rows,) = _matching(campaign, query, is_kept, is_empty).nonzero()
    parts = _suspicions(campaign, is_kept)
    is_open = ~table["approved"] & (table["annotator"] != OWNER)
    key = (
        np.where(is_open, sum(parts.values()), -1)[rows].astype(float)
        if query.order == "suspect"
        else 1.0 * rows
    )
    if query.whole:
        image = job.items.image[table["item"][rows]]
        best, chosen = np.full((2, len(job.items.images.names)), -np.inf)
        np.maximum.at(best, image, key)
        (leading,) = (key == best[image]).nonzero()
        chosen[image[leading]] = leading
        rows, key = (each[chosen[chosen >= 0].astype(int)] for each in (rows, key))
    key -= np.arange(len(key)) * 1e-12  # so that no row is on two pages
    end = min((query.page + 1) * PAGE, len(rows))
    first = np.argpartition(-key, end - 1)[:end] if end else rows[:0]

    def describe(id: int) -> dict[str, Any]:
        found = {name: table[name][id].item() for name in ("item", "label", "annotator")}
        source = SOURCES[table["source"][id]]
        reasons = [r for r, values in parts.items() if values[id] >= 0.35 * REASONS[r]]
        return found | {
            "number": id if is_kept[id] else 0,
            "source": "empty" if source == "finished" and is_empty[found["item"]] else source,
            "reasons": reasons if is_open[id] else [],
            "is_reviewed": not is_open[id],
        }

    return len(rows), list(
        map(describe, rows[first[np.argsort(-key[first])][query.page * PAGE :]].tolist())
    )


def _without_mask(job: MaskJob, query: Query) -> tuple[int, list[dict[str, Any]]]:
    """Such an object may have no annotation at all."""
    items = job.without_mask()
    if query.source != NO_MASK:
        items = items[job.state.annotations.ended_as("skipped")[items]]
    if query.label is not None:
        items = items[job.items.label[items] == query.label]
    alike = {"annotator": NOBODY, "source": NO_MASK, "reasons": [], "is_reviewed": False}
    page = items[query.page * PAGE :][:PAGE].tolist()
    own = ({"item": i, "number": ~i, "label": int(job.items.label[i])} for i in page)
    return len(items), [each | alike for each in own]


def _matching(campaign: OpenCampaign, query: Query, is_kept: Bools, is_empty: Bools) -> Bools:
    job, table, matching = campaign.job, campaign.annotations.table, is_kept
    if query.source in KEPT:
        matching = campaign.annotations.in_result(query.source)
    elif query.source or query.whole:
        ends = campaign.annotations.in_result(*ENDINGS) & (not job.has_masks)
        is_finished, has_none = has_source(table, "finished"), is_empty[table["item"].clip(0)]
        if query.source in ("finished", "empty"):
            matching = ends & is_finished & (has_none == (query.source == "empty"))
        elif query.source == "unseen":
            matching = ends & (table["annotator"] == NOBODY)
        elif query.source:
            matching = ends & has_source(table, query.source)
        else:
            matching = is_kept | (ends & (has_none | job.whole_images))
    for name, wanted in (("label", query.label), ("annotator", query.annotator)):
        if wanted is not None:
            matching = matching & (table[name] == wanted)
    return matching


def _suspicions(campaign: OpenCampaign, is_kept: Bools) -> dict[str, Floats]:
    job, table, times = campaign.job, campaign.annotations.table, campaign.job.times
    in_result = campaign.annotations.in_result
    flagged = np.isin(table["annotator"], list(campaign.suspects()))
    usual = np.where(in_result("drawn"), times.draw_seconds, times.verify_seconds)
    is_fast = (table["seconds"] < FAST * usual) & (table["annotator"] > NOBODY)
    denied = in_result("absent") & campaign.spec.labelled
    disagreement, shared = np.zeros(len(table), np.float32), np.flatnonzero(in_result())
    disagreement[shared] = job.disagreement(table.take(shared))
    values: tuple[Any, ...] = (
        flagged,
        disagreement,
        _oddness(campaign, table, is_kept),
        is_fast,
        denied,
    )
    return {r: np.float32(w) * v for (r, w), v in zip(REASONS.items(), values, strict=True)}


def _oddness(campaign: OpenCampaign, table: Rows, is_kept: Bools) -> Floats:
    """Compare each box's size and shape with a sample of its class."""
    items, step = campaign.job.items, max(len(table) // 50_000, 1)
    boxes, label = table["box"].astype(np.float32), table["label"].clip(0)
    width, height = (np.log(np.maximum(boxes[:, k + 2] - boxes[:, k], 0.5)) for k in (0, 1))
    image_area = np.log(items.images.sizes.prod(axis=1), dtype=np.float32)[items.image]
    sample: Ints = np.flatnonzero(is_kept[::step]) * step
    known, classes = label[sample], len(items.classes)
    count = np.maximum(np.bincount(known, minlength=classes), 1)
    spreads = np.zeros(len(table), np.float32)
    for values in (width + height - image_area[table["item"].clip(0)], width - height):
        mean = np.bincount(known, values[sample], classes) / count
        spread = np.sqrt(np.bincount(known, (values[sample] - mean[known]) ** 2, classes) / count)
        spread = np.where(count < 10, np.inf, spread + 0.05).astype(np.float32)
        spreads = np.fmax(spreads, np.abs(values - mean.astype(np.float32)[label]) / spread[label])
    return np.clip((spreads - USUAL_SPREADS) / (ODD_SPREADS - USUAL_SPREADS), 0, 1) * is_kept
