"""IAD-Prob: a classifier predicts acceptance, and Theorem 1 decides whether to verify."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Interval

from iad_cli.agents.networks.descent import DescentSettings
from iad_cli.agents.networks.mlp import fit_mlps
from iad_cli.agents.networks.models import History, Model, constant_network, probability
from iad_cli.agents.networks.scikit import fit_estimator, fit_forest, fit_logistic
from iad_cli.agents.trainer import AgentTrainer, ThresholdAgent, TrainingJob
from iad_cli.core.arrays import Floats, Ints, take_groups
from iad_cli.core.errors import require
from iad_cli.core.progress import track
from iad_cli.core.randomness import Stream
from iad_cli.core.settings import Count
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.questions import Costs
from iad_cli.engine.dialogs.series import FEATURES
from iad_cli.engine.dialogs.state import DialogState


@dataclass(frozen=True)
class ProbAgent(ThresholdAgent):
    sort: bool = False

    def candidates(self, state: DialogState) -> tuple[Ints, Floats]:
        series = state.series
        if not self.sort:
            proposal = state.next_proposal
            return proposal, probability(self.model, series.features[proposal], state.labels)
        offsets, rows = take_groups(series.offsets, state.open)
        p_yes, labels = np.empty(len(series.rows)), state.labels.repeat(np.diff(offsets))
        p_yes[rows] = probability(self.model, series.features[rows], labels)
        proposal = state.best_proposal(p_yes)
        return proposal, p_yes[proposal]


@dataclass
class ProbTrainer(DescentSettings, AgentTrainer):
    stream: ClassVar = Stream.PROB

    classifier: Literal["mlp", "logistic", "forest"] = "mlp"
    sort: bool = False
    """Whether to verify in order of probability, as in Algorithm 1, instead of score."""
    layers: list[Count] = field(default_factory=lambda: [2, 3, 5])
    units: list[Count] = field(default_factory=lambda: [5, 20, 50])
    """Cross-validation chooses among all combinations of `layers` and `units`."""
    cv_folds: Annotated[int, Interval(ge=2)] = 3

    def __post_init__(self) -> None:
        for key in ("layers", "units"):
            require(getattr(self, key), f"prob.{key}", [], "a list of one size or more")

    def agent(self, model: Model, costs: Costs) -> ProbAgent:
        return ProbAgent(model, costs, self.sort)

    def fit_models(self, jobs: Sequence[TrainingJob]) -> list[tuple[Model, History]]:
        sets = [job.answered.known() for job in jobs]
        mixed = [index for index, data in enumerate(sets) if len(np.unique(data.accepted)) == 2]
        classes, generators = jobs[0].classes, [jobs[index].generator for index in mixed]
        fitted = self._fit([sets[index] for index in mixed], generators, classes)
        models = dict(zip(mixed, fitted, strict=True))
        return [models.get(i) or (_constant(data, classes), {}) for i, data in enumerate(sets)]

    def _fit(
        self, sets: list[AnsweredProposals], generators: list[np.random.Generator], classes: int
    ) -> Sequence[tuple[Model, History]]:
        """Fit a classifier to each set. Every set has accepted and rejected proposals."""
        if self.classifier == "mlp":
            shapes = [[units] * layers for layers in self.layers for units in self.units]
            return fit_mlps(sets, generators, classes, shapes, self.cv_folds, self)
        fit = fit_logistic if self.classifier == "logistic" else fit_forest
        jobs = track(list(zip(sets, generators, strict=True)), "Training IAD-Prob")
        return [(fit(data, classes, generator), {}) for data, generator in jobs]


class EstimatorTrainer(ProbTrainer):
    """IAD-Prob with any scikit-learn classifier. Its agents cannot be cached or stored."""

    def __init__(self, estimator: Any, sort: bool) -> None:
        super().__init__(sort=sort)
        self.estimator = estimator

    @property
    def is_storable(self) -> bool:
        return False

    def _fit(
        self, sets: list[AnsweredProposals], generators: list[np.random.Generator], classes: int
    ) -> Sequence[tuple[Model, History]]:
        jobs = track(list(zip(sets, generators, strict=True)), "Training IAD-Prob")
        return [(fit_estimator(self.estimator, data, classes, rng), {}) for data, rng in jobs]


def _constant(data: AnsweredProposals, classes: int) -> Model:
    """Return a constant rate, by Laplace's rule, for data with at most one kind of answer."""
    odds = (data.accepted.sum() + 1) / ((~data.accepted).sum() + 1)
    return constant_network([np.log(odds)], len(FEATURES), classes)
