"""Strategies that learn nothing."""

from dataclasses import dataclass
from math import inf

from iad_cli.engine.dialogs.questions import ADJUST, Questions
from iad_cli.engine.dialogs.state import DialogState


@dataclass(frozen=True)
class VerifyAtMost:
    """The paper's V^k D: verify up to k `proposals` in score order, then draw."""

    proposals: float = inf

    def choose(self, state: DialogState) -> Questions:
        return state.verify_or_draw(state.verifications < self.proposals)


class Adjust:
    """The usual practice: open the top box in an editor, and accept or edit it."""

    def choose(self, state: DialogState) -> Questions:
        first = state.verifications == 0
        draw = state.only(~first).verify_or_draw(False)
        adjust = Questions.of(ADJUST, state.open[first], state.next_proposal[first])
        return Questions.join([adjust, draw])
