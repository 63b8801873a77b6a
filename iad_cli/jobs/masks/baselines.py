"""The baselines choose masks without a tree."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints, offsets_from_owners, ranks
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search import Ask


def by_score(scores: Floats) -> Ints:
    return np.argsort(-scores, kind="stable")


def verify_each(order: Ints, ask: Ask, questions: int) -> Outcome:
    asked = order[:questions]
    yes = ask(asked)
    return Outcome(asked, asked[yes], np.flatnonzero(yes) + 1)


def top_score(order: Ints, masks: int) -> Outcome:
    return Outcome(order[:0], order[:masks], np.zeros(len(order[:masks]), dtype=int))


def verify_every_object(scores: Floats, group: Ints, ask: Ask) -> Outcome:
    """Verify each object's first mask by falling score, then its second after a no, and so on."""
    rank, asked = ranks(offsets_from_owners(group, 0)), np.zeros(0, dtype=int)
    for turn in range(rank.max(initial=-1) + 1):
        (masks,) = ((rank == turn) & ~np.isin(group, group[asked[ask(asked)]])).nonzero()
        asked = np.r_[asked, masks[by_score(scores[masks])]]
    return verify_each(asked, ask, len(asked))
