"""The marks that one item gives: for its checks, and for a second look at finished work.

A check proves nothing by itself, as a detector's box may be wrong. It counts only if its original
is accepted in the end, so somebody who fails it has contradicted themselves.
"""

from collections.abc import Sequence

import numpy as np

from iad_cli.campaign.log.events import Check
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.boxes import iou
from iad_cli.engine.annotations import ACCEPTED, ADDED, OWNER, Annotation, ItemState, Proposal
from iad_cli.engine.image_state import corners

Tally = dict[str, tuple[int, int]]
"""The failures and the trials: of each of the test's `RULES`, and of these.

- `inexact`: drawn or edited boxes that miss the threshold.
- `passed`: accepted proposals that a second look has refused.
- `unfound`: objects that a second look has found, beside those that the first had drawn.
- `differ`: boxes on which the two looks differ.
"""
LENIENCE = 0.8
"""The errors of two boxes add up, so they agree at this share of the threshold."""
BY_HAND = *ADDED, "mended"


def agree(a: Proposal, b: Proposal, threshold: float) -> bool:
    return bool(iou(np.array(a.box), np.array(b.box)) >= LENIENCE * threshold)


def match(a: Floats, b: Floats, threshold: float) -> tuple[Ints, Floats]:
    """Return for each of (N, 4) boxes the one of `b` on its object, or -1, and their IoU."""
    overlap, partner, best = iou(a[:, None], b), np.full(len(a), -1), np.zeros(len(a))
    rows, columns = (overlap >= LENIENCE * threshold / 2).nonzero()
    for pair in np.argsort(-overlap[rows, columns], kind="stable"):
        if partner[row := rows[pair]] < 0 and (column := columns[pair]) not in partner:
            partner[row], best[row] = column, overlap[row, column]
    return partner, best


def author(state: ItemState) -> int | None:
    """Return who has finished an item, if one annotator did all but the owner's edits."""
    people = {each.annotator for each in state.annotations if each.annotator} - {OWNER}
    is_done = state.ending and state.ending.source != "skipped"
    return people.pop() if is_done and len(people) == 1 else None


def mark_checks(
    checks: Sequence[Check], state: ItemState, threshold: float, has_masks: bool, is_known: bool
) -> Tally:
    """Mark an ended item's checks. If its boxes are known, drawing needs no confirmation."""

    def confirms(kept: Annotation, check: Check) -> bool:
        original = check.original
        if has_masks:
            is_its = kept.candidate == original.candidate
            return is_its and (kept.source in ACCEPTED or not check.failed)
        if not check.failed or check.kind == "overlook":
            return agree(kept.proposal, original, threshold)
        overlap = iou(np.array(kept.box), np.array(original.box))
        return kept.label == original.label and bool(overlap >= threshold)

    tally: Tally = {}
    for each in checks:
        counts = any(confirms(kept, each) for kept in state.boxes)
        if each.kind == "draw" and (counts or is_known):
            add(tally, "draw", each.failed, 1)
            add(tally, "inexact", each.overlap < threshold, 1)
        elif counts and each.kind != "hide":
            add(tally, each.kind, each.failed, 1)
    return tally


def mark_second_look(first: ItemState, second: ItemState, threshold: float) -> Tally:
    """Mark the `first` work on an item by a look at its result."""
    tally: Tally = {}
    for each in first.having(*ACCEPTED, *BY_HAND):
        verdict = next((a for a in second.annotations if a.shows(each.proposal)), None)
        if verdict and each.annotator != OWNER:
            is_refused = not verdict.is_kept or verdict.label != each.label
            add(tally, "inexact" if each.source in BY_HAND else "passed", is_refused, 1)
    partner, overlap = match(corners(second.boxes), corners(first.boxes), threshold)
    alike = [
        at >= 0 and first.boxes[at].label == each.label
        for at, each in zip(partner, second.boxes, strict=True)
    ]
    found = int((partner < 0).sum()) + bool(second.having("present") and not first.boxes)
    add(tally, "unfound", found, found + len(first.having(*ADDED)))
    boxes = max(len(first.boxes), len(second.boxes), found)
    add(tally, "differ", boxes - int((overlap[alike] >= LENIENCE * threshold).sum()), boxes)
    return tally


def mark_by_truth(state: ItemState, true: Floats, threshold: float, needs_all: bool) -> Tally:
    """Mark an item by (T, 4) true boxes, which may lack some objects, and by no class.

    Unless it `needs_all`, any one object will do.
    """
    tally: Tally = {}
    partner, overlap = match(corners(state.boxes), true, threshold)
    for each, at, fit in zip(state.boxes, partner, overlap, strict=True):
        if at >= 0 and each.source in (*ACCEPTED, *BY_HAND):
            add(tally, "inexact" if each.source in BY_HAND else "passed", fit < threshold, 1)
    wanted = len(true) if needs_all else min(len(true), 1)
    missed = wanted - int((partner >= 0).sum()) if needs_all else 0
    add(tally, "unfound", missed, missed + len(state.having(*ADDED)) * needs_all)
    add(tally, "differ", wanted - int((overlap >= LENIENCE * threshold).sum()), wanted)
    return tally


def add(tally: Tally, key: str, failed: int, trials: int) -> None:
    if trials:
        before = tally.get(key, (0, 0))
        tally[key] = before[0] + int(failed), before[1] + trials
