"""Horizontal retraining, the paper's V-hor: one question for every open pair, then retrain."""

from collections.abc import Iterator

import numpy as np

from iad_cli.core.arrays import leading_false, owners
from iad_cli.core.matching import Matcher
from iad_cli.schedules.batch import Batch, collect
from iad_cli.schedules.roles import Annotator, Propose
from iad_cli.schedules.vertical import draw


def verify_horizontally(
    pairs: int, rounds: int, propose: Propose, annotator: Annotator, nms: float
) -> Iterator[Batch]:
    """Yield a batch a round, and a last one in which the pairs that are still open are drawn.

    A round asks about each open pair's best proposal that overlaps no rejected box above `nms`.
    """
    done: list[Batch] = []
    is_open, verifications = np.ones(pairs, dtype=bool), np.zeros(pairs, dtype=int)
    rejected_pair, rejected = np.zeros(0, dtype=int), np.zeros((0, 4))
    while len(done) < rounds and is_open.any():
        own = np.flatnonzero(is_open)
        proposals = propose(collect(done), own)
        offsets = proposals.offsets
        overlap, _ = Matcher(rejected, rejected_pair, pairs)(proposals.boxes, own[owners(offsets)])
        rows = offsets[:-1] + leading_false(offsets, overlap <= nms)
        asked, boxes = own[rows < offsets[1:]], proposals.boxes[rows[rows < offsets[1:]]]

        yes = annotator.verify(asked, boxes)
        verifications[asked] += 1
        is_open[asked[yes]] = False
        rejected_pair = np.concatenate([rejected_pair, asked[~yes]])
        rejected = np.concatenate([rejected, boxes[~yes]])
        outcome = asked[yes], boxes[yes], ~yes[yes], verifications[asked[yes]]
        done.append(Batch(len(asked), len(asked), *outcome))
        yield done[-1]
    if is_open.any():
        yield draw(np.flatnonzero(is_open), annotator, verifications[is_open])
