"""The method `certified`, run with an annotator who answers each round at once."""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.audit import Audit, Certificate
from iad_cli.jobs.masks.certified import Answered, Certifier, deliver
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search import Ask


@dataclass(frozen=True)
class Certified:
    """This is a run of the method to its end.

    Attributes:
        outcome: A mask that went unasked is paid for when the precision was reached.
        bound: The precision of the outcome is at least this.
        unasked: So many of its masks nobody has seen. With none, nothing could be certified.
    """

    outcome: Outcome
    bound: float
    unasked: int
    certificate: Certificate | None


class CertifiedRun:
    """It holds the answers of an annotator who is asked one round after another."""

    def __init__(self, certifier: Certifier, ask: Ask, generator: np.random.Generator) -> None:
        self.certifier, self._ask, self._generator = certifier, ask, generator
        self._answer, self._refusals = (
            np.full(len(certifier.group), -1),
            np.zeros(len(certifier.group), int),
        )
        self._asked: list[int] = []
        self._certificate: Certificate | None = None
        self._certified_at: int | None = None
        self._risk = 0.0

    def run(self) -> Certified:
        """Go on to the end. It may be run again with a certifier who wants more."""
        while True:
            found = self.certifier.next_round(self._answered(), self._certificate, self._generator)
            if found.audit:
                self._certificate = self.audit(found.audit)
            elif len(found.masks):
                self._put(found.masks)
            delivery = deliver(
                self._answered(), self._certificate, self.certifier.group, self.certifier.precision
            )
            if len(delivery.unasked) and self._certified_at is None:
                self._certified_at = len(self._asked)
            if not (found.audit or len(found.masks)):
                break
        asked, unasked = np.array(self._asked, dtype=int), delivery.unasked
        (yes,) = (self._answer[asked] == 1).nonzero()
        paid = np.r_[yes + 1, np.full(len(unasked), self._certified_at or 0)]
        outcome = Outcome(asked, np.r_[asked[yes], unasked], paid)
        return Certified(outcome, delivery.bound, len(unasked), self._certificate)

    def audit(self, audit: Audit) -> Certificate | None:
        """Put an audit's questions, and return its result. None stands for a withdrawn one."""
        self._risk += 1 - audit.confidence
        return audit.run(self._put)

    def _put(self, masks: Ints) -> Bools:
        group, yes = self.certifier.group, self._ask(masks)
        self._answer[masks] = yes
        self._refusals += np.isin(group, group[masks[~yes]]) & (self._answer < 0)
        self._asked += masks.tolist()
        return yes

    def _answered(self) -> Answered:
        group, is_yes = self.certifier.group, self._answer == 1
        closed = np.bincount(group, is_yes) > 0
        return Answered(
            self._answer, self._refusals, closed, int(is_yes.sum()), len(self._asked), self._risk
        )
