"""The baselines choose masks without a tree."""

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.propagation.outcome import Outcome
from iad_cli.propagation.search import Ask


def by_score(scores: Floats) -> Ints:
    return np.argsort(-scores, kind="stable")


def verify_each(order: Ints, ask: Ask, questions: int) -> Outcome:
    asked = order[:questions]
    yes = ask(asked)
    return Outcome(asked, asked[yes], np.flatnonzero(yes) + 1)


def top_score(order: Ints, masks: int) -> Outcome:
    return Outcome(order[:0], order[:masks], np.zeros(len(order[:masks]), dtype=int))
