"""What IAD-Plus sees: the first few entries of each series side by side, and how they relate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints, owners, ranks
from iad_cli.core.boxes import area, iou
from iad_cli.dialogs.plans import Costs, Plan
from iad_cli.dialogs.series import Series

LENGTH = 10
CLUES = 22
BORDER = 0.02
"""An edge that is within this share of the image's side touches it."""
_BLOCK = 10_000


@dataclass(frozen=True)
class Shortlist:
    """Of P pairs that have a proposal, padded to K entries each."""

    entries: Ints
    """(P, K) index into the series' entries."""
    real: Bools
    """(P, K) false for the padding."""
    strength: Floats
    """(P, K) the score as a share of the top one."""
    overlap: Floats
    """(P, K, K)"""
    lasting: Floats
    """(P, K, CLUES - 3) the clues that no answer changes."""

    def clues(self, pairs: Ints, rejected: Bools) -> tuple[Floats, Bools]:
        """Return (N, CLUES) for the entries that are still open, and (len(pairs), K) which are."""
        is_open = self.real[pairs] & ~rejected
        pair, rank = is_open.nonzero()
        with_rejected = self.overlap[pairs[pair], rank] * rejected[pair]
        history = with_rejected.max(axis=1), with_rejected.sum(axis=1), rejected.sum(axis=1)[pair]
        clues = np.column_stack([self.lasting[pairs[pair], rank], *history])
        return clues.astype(np.float32), is_open


def build_shortlist(series: Series, pairs: Ints) -> Shortlist:
    lengths = series.lengths[pairs, None]
    rank = np.arange(LENGTH)
    entries, real = series.offsets[pairs, None] + np.minimum(rank, lengths - 1), rank < lengths
    score, pixels = series.features[entries, 0], series.boxes[entries]
    boxes = pixels / np.tile(series.sizes[pairs], 2)[:, None]
    sides = np.maximum(pixels[..., 2:] - pixels[..., :2], 1e-3)

    above_floor = score - np.minimum(score[:, -1:], 0) + 1e-9  # scores may be negative
    strength = above_floor / above_floor[:, :1] * real
    # From here on, axis 1 is the entry that is described and axis 2 another of its pair.
    size = area(boxes) + 1e-9
    with np.errstate(invalid="ignore"):
        overlap = np.nan_to_num(iou(boxes[:, :, None], boxes[:, None]))
    shared = overlap * (size[:, :, None] + size[:, None]) / (1 + overlap)
    covers, covered = shared / size[:, None], shared / size[:, :, None]
    weight = strength[:, None] * (rank[:, None] != rank)

    clues = {
        "score": score,
        "top score": score[:, :1],
        "strength": strength,
        "strength of all": strength.sum(axis=1, keepdims=True),
        "strength of the next": np.roll(strength * (rank > 0), -1, axis=1) / (strength + 1e-9),
        "rank": rank,
        "area": np.log(size),
        "area against the leaders": np.log(size / (size * strength).max(axis=1, keepdims=True)),
        "shorter side": np.log(sides.min(axis=2)),
        "aspect": np.log(sides[..., 0] / sides[..., 1]),
        "borders touched": (np.dstack([boxes[..., :2], 1 - boxes[..., 2:]]) < BORDER).sum(axis=2),
        "off centre": abs(boxes[..., :2] + boxes[..., 2:] - 1).max(axis=2),
        "overlap with earlier ones": (overlap * (rank[:, None] > rank)).max(axis=2),
        "closest rival": (weight * overlap).max(axis=2),
        "agreement": (weight * overlap).sum(axis=2),
        "covers another": (weight * covers).max(axis=2),
        "covers others": (weight * covers**2).sum(axis=2),
        "inside another": (weight * covered).max(axis=2),
        "inside others": (weight * covered**2).sum(axis=2),
    }
    lasting = np.stack(np.broadcast_arrays(*clues.values()), axis=2, dtype=np.float32)
    return Shortlist(entries, real, strength, overlap, lasting)


def plan_afresh(
    series: Series, probability: Callable[[Floats, Ints], Floats], costs: Costs
) -> Plan:
    """Verify the likeliest open entry while that pays, judging all anew after each rejection.

    A dialog ends at its first yes, so the whole of it can be planned ahead.
    """
    verifications, first_chance = np.zeros(len(series.labels), int), np.zeros(len(series.labels))
    turn = LENGTH + ranks(series.offsets)
    having = np.flatnonzero(series.lengths)
    for start in range(0, len(having), _BLOCK):
        pairs = having[start : start + _BLOCK]
        shortlist, going = build_shortlist(series, pairs), np.arange(len(pairs))
        rejected = np.zeros_like(shortlist.real)
        for step in range(LENGTH):
            clues, is_open = shortlist.clues(going, rejected[going])
            chance = np.full(is_open.shape, -1.0)
            chance[is_open] = probability(clues, series.labels[pairs[going[is_open.nonzero()[0]]]])
            best, pays = chance.argmax(axis=1), chance.max(axis=1) > costs.threshold
            if step == 0:
                first_chance[pairs] = chance.max(axis=1)
                turn[shortlist.entries[going, best]] = 0  # even if it does not pay, for an audit
            going, best = going[pays], best[pays]
            rejected[going, best], turn[shortlist.entries[going, best]] = True, step
            verifications[pairs[going]] += 1
    return Plan(verifications, np.lexsort((turn, owners(series.offsets))), first_chance)
