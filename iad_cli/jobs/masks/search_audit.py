"""A search picks its clusters by their answers, so an audit of it needs fresh answers."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Ints
from iad_cli.engine.audit import Audit, Certificate
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search import Search


@dataclass(frozen=True)
class Audited:
    outcome: Outcome
    """The search's outcome gains the audit's questions, and loses the masks that it found wrong."""
    certificate: Certificate
    bound: float
    """The precision of that outcome is at least this."""


def freeze_audit(
    search: Search, size: int, confidence: float, generator: np.random.Generator
) -> Audit:
    """Return an audit of the accepted masks that nobody has seen, once the search is over."""
    accepted = search.outcome().accepted
    return Audit(generator.permutation(accepted[~search.answered[accepted]]), [size], confidence)


def conclude(search: Search, certificate: Certificate, wrong: Ints) -> Audited:
    """Bound the precision of all accepted masks. The audit found those that are `wrong`."""
    found = search.outcome()
    seen_correct = int(search.correct[found.accepted].sum()) + certificate.yes
    kept = ~np.isin(found.accepted, wrong) | search.settings.keep_no
    asked = np.append(found.asked, certificate.audited)
    bound = (seen_correct + certificate.fewest_correct) / kept.sum() if kept.any() else np.nan
    return Audited(Outcome(asked, found.accepted[kept], found.paid[kept]), certificate, bound)
