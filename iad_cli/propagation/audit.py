"""The audit. The search picks its clusters by their answers, so a claim needs fresh ones."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.confidence import fewest_correct
from iad_cli.propagation.outcome import Outcome
from iad_cli.propagation.search import Ask, Search


@dataclass(frozen=True)
class Audit:
    outcome: Outcome
    """The search's, with the audit's questions, and less the masks that it found wrong."""
    sampled: int
    yes: int
    bound: float
    """On the precision of that outcome."""


def audit(
    search: Search, ask: Ask, size: int, confidence: float, generator: np.random.Generator
) -> Audit:
    """Sample the accepted masks that nobody has seen. The others count by their answers."""
    found = search.outcome()
    unseen = found.accepted[~search.answered[found.accepted]]
    asked = generator.permutation(unseen)[:size]
    answers = ask(asked)
    yes = int(answers.sum())
    fewest = fewest_correct(len(unseen), len(asked), yes, confidence)
    fewest += int(search.correct[found.accepted].sum())

    kept = ~np.isin(found.accepted, asked[~answers]) | search.settings.keep_no
    outcome = Outcome(np.append(found.asked, asked), found.accepted[kept], found.paid[kept])
    return Audit(outcome, len(asked), yes, fewest / kept.sum() if kept.any() else np.nan)
