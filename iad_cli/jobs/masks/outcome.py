"""Propagation and its baselines report their outcomes in one form."""

from dataclasses import dataclass

from iad_cli.core.arrays import Ints


@dataclass(frozen=True)
class Outcome:
    """A method asked Q questions and accepted A masks.

    Attributes:
        asked: (Q,) holds the masks, in the order of the questions.
        accepted: (A,) holds the accepted masks.
        paid: (A,) is how many questions had been asked when each mask was accepted.
    """

    asked: Ints
    accepted: Ints
    paid: Ints

    def until(self, questions: int) -> "Outcome":
        early = self.paid <= questions
        return Outcome(self.asked[:questions], self.accepted[early], self.paid[early])
