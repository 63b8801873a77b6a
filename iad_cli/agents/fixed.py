"""Strategies that learn nothing."""

from dataclasses import dataclass
from math import inf

from iad_cli.engine.dialogs.questions import ADJUST, Questions
from iad_cli.engine.dialogs.state import DialogState


@dataclass(frozen=True)
class VerifyAtMost:
    """This is the paper's V^k D: verify up to so many proposals in score order, and then draw."""

    proposals: float = inf

    def choose(self, state: DialogState) -> Questions:
        return state.verify_or_draw(state.verifications < self.proposals)


class Adjust:
    """This is what teams do today: open the top box in an editor, and accept or mend it."""

    def choose(self, state: DialogState) -> Questions:
        first = state.verifications == 0
        draw = state.only(~first).verify_or_draw(False)
        adjust = Questions.of(ADJUST, state.open[first], state.next_proposal[first])
        return Questions.join([adjust, draw])
