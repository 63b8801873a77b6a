"""Strategies that know the answers. They bound what others can reach, and annotate nothing."""

from iad_cli.agents.table import STRATEGIES, Role, Row
from iad_cli.core.arrays import Bools, leading_false
from iad_cli.engine.dialogs.questions import Costs, Questions
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import DialogState

LOWER_BOUND, ORACLE = "lower bound", "any-order oracle"


class LowerBound:
    """The cheapest dialog in score order, given the (N,) `accepted` answers."""

    def __init__(self, series: Series, accepted: Bools, costs: Costs) -> None:
        needed = leading_false(series.offsets, accepted) + 1
        cheaper = needed * costs.verify_seconds < costs.draw_seconds
        self._pays = (needed <= series.lengths) & cheaper

    def choose(self, state: DialogState) -> Questions:
        return state.verify_or_draw(self._pays[state.open])


class AnyOrderOracle:
    """A strategy that asks about an acceptable proposal at once, if there is one."""

    def __init__(self, series: Series, accepted: Bools, costs: Costs) -> None:
        self._accepted, self._pays = accepted, costs.threshold < 1

    def choose(self, state: DialogState) -> Questions:
        proposal = state.best_proposal(self._accepted)
        return state.verify_or_draw(self._accepted[proposal] & self._pays, proposal)


BOUNDS = {
    LOWER_BOUND: Row(LowerBound, Role.BOUND),
    ORACLE: Row(
        AnyOrderOracle,
        Role.BOUND,
        note="The lower bound holds in score order only, and the any-order oracle in every order.",
    ),
}


def describe(name: str) -> Row:
    """Return a strategy's row without loading a plug-in. Any unknown name is an agent's."""
    return BOUNDS.get(name) or STRATEGIES.built_in.get(name) or Row(None)
