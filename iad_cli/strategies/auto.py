"""IAD-Auto: accept the surest boxes unasked, if a random audit certifies their precision."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import betabinom

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.confidence import fewest_correct

CONFIDENCE = 0.95
LOOKS = 1, 2, 4
"""An audit that has not passed goes on to these multiples of its first sample."""
_EACH_LOOK = 1 - (1 - CONFIDENCE) / len(LOOKS)
CUTS = 25
FIRST_SAMPLES = np.geomspace(10, 2500, 14).astype(int)


@dataclass(frozen=True)
class Certificate:
    selected: int
    """How many boxes were sure enough, the audited ones included."""
    audited: Ints
    yes: int
    bound: float
    """The least precision that the selected boxes outside the audit can have."""
    unasked: Ints
    """Those boxes, if the bound is high enough; else none."""


def certify(
    chance: Floats,
    ask: Callable[[Ints], Bools],
    known_chance: Floats,
    known_yes: Bools,
    precision: float,
    generator: np.random.Generator,
) -> Certificate:
    """Select among boxes by their `chance`, and `ask` about a sample of them.

    The known boxes, a training fold's, only guide how many to select and to audit. That is settled
    before the first question, so wrong chances cost time but never the guarantee.
    """
    surest = np.argsort(-chance, kind="stable")
    count, first = _design(chance[surest], known_chance, known_yes, precision)
    selected, audited, yes, bound = generator.permutation(surest[:count]), 0, 0, 0.0
    for sample in _looks(first, count):
        yes, audited = yes + int(ask(selected[audited:sample]).sum()), sample
        bound = (fewest_correct(count, sample, yes, _EACH_LOOK) - yes) / (count - sample)
        if bound >= precision:
            return Certificate(count, selected[:audited], yes, bound, selected[audited:])
    return Certificate(count, selected[:audited], yes, bound, selected[:0])


def _looks(first: int, count: int) -> list[int]:
    return [first * multiple for multiple in LOOKS if first * multiple < count]


def _design(
    falling: Floats, known_chance: Floats, known_yes: Bools, precision: float
) -> tuple[int, int]:
    """Return the numbers to select and to audit first that promise most unasked boxes, or zeros."""
    best, most = (0, 0), 1.0
    for count in np.unique(np.linspace(0, len(falling), CUTS + 1).astype(int))[1:].tolist():
        alike = known_yes[known_chance >= falling[count - 1]]
        for first in FIRST_SAMPLES[count > FIRST_SAMPLES].tolist():
            samples = np.array(_looks(first, count))
            passed = np.maximum.accumulate(_chance_to_pass(samples, count, alike, precision))
            if (unasked := np.diff(passed, prepend=0) @ (count - samples)) > most:
                best, most = (count, first), unasked
    return best


def _chance_to_pass(samples: Ints, count: int, alike: Bools, precision: float) -> Floats:
    """Approximate it for samples of each size, by the answers to boxes that are `alike`."""
    spread = np.sqrt(samples * precision * (1 - precision) * count / (count - samples))
    allowed = samples * (1 - precision) - ndtri(_EACH_LOOK) * spread - 0.5
    noes = np.arange(max(allowed.max(), 0) + 1)[:, None]
    each = betabinom.pmf(noes, samples, (~alike).sum() + 1, alike.sum() + 1)
    return (each * (noes <= allowed)).sum(axis=0)
