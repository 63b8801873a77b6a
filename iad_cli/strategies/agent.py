"""A trained agent: its decision rule, and its file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.dialogs.plans import PLUS, RL, Costs, Plan, plan_by_probability, plan_while
from iad_cli.dialogs.series import Series
from iad_cli.dialogs.shortlist import plan_afresh
from iad_cli.storage.files import check_version
from iad_cli.storage.tensors import read_tensors, write_tensors
from iad_cli.strategies.models import Forest, Model, Network

FORMAT_VERSION = 1

VERIFY, DRAW = 0, 1
"""The actions, as columns of a Q-network's output."""

_MODELS: dict[str, type[Model]] = {"network": Network, "forest": Forest}
_BLOCK = 50_000


@dataclass(frozen=True)
class Agent:
    strategy: str
    """One of `AGENTS`."""
    model: Model
    classes: list[str]
    alpha: float
    nms: float
    costs: Costs
    sort: bool = False
    """Whether IAD-Prob verifies by falling probability instead of falling score."""

    def plan(self, series: Series) -> Plan:
        if self.strategy == RL:
            return plan_by_value(self.model, series)
        if self.strategy == PLUS:
            return plan_afresh(series, self.probability, self.costs)
        if self.sort:
            probability = self.probability(series.features, series.entry_labels)
            return plan_by_probability(series.offsets, probability, self.costs)
        return plan_while(series, lambda *entry: self.probability(*entry) > self.costs.threshold)

    def probability(self, features: Floats, labels: Ints) -> Floats:
        """Return the probability that each entry is accepted. IAD-RL has none."""
        log_odds = np.empty(len(labels))
        for start in range(0, len(labels), _BLOCK):
            block = slice(start, start + _BLOCK)
            log_odds[block] = self.model(features[block], labels[block])[:, 0]
        return np.exp(-np.logaddexp(0, -log_odds))


def plan_by_value(q: Model, series: Series) -> Plan:
    """Verify while that is the action of most value."""
    return plan_while(series, lambda *entry: q(*entry).argmax(axis=1) == VERIFY)


def write_agent(agent: Agent, path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        **vars(agent),
        "model": type(agent.model).__name__.lower(),
        "costs": asdict(agent.costs),
    }
    write_tensors(path, agent.model.to_tensors(), header)


def read_agent(path: Path) -> Agent:
    tensors, header = read_tensors(path)
    if "strategy" not in header:
        raise IadError(f"{path} is not an agent.")
    check_version(path, header.pop("format_version"), FORMAT_VERSION)
    model = _MODELS[header.pop("model")].from_tensors(tensors)
    return Agent(model=model, costs=Costs(**header.pop("costs")), **header)
