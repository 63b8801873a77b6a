"""What a method asked and what it accepted."""

from dataclasses import dataclass

from iad_cli.core.arrays import Ints


@dataclass(frozen=True)
class Outcome:
    asked: Ints
    """Masks, in the order of the questions."""
    accepted: Ints
    paid: Ints
    """For each accepted mask, how many questions had been asked by then."""

    def until(self, questions: int) -> "Outcome":
        early = self.paid <= questions
        return Outcome(self.asked[:questions], self.accepted[early], self.paid[early])
