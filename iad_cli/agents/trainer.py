"""Trainers, which fit a strategy to answered proposals, and the agents that they return."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from iad_cli.agents.networks.models import History, Model, model_from_tensors
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.errors import IadError
from iad_cli.core.randomness import Stream
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs, Questions
from iad_cli.engine.dialogs.state import DialogState
from iad_cli.storage.tensors import Tensors


@dataclass(frozen=True)
class TrainingJob:
    """The inputs for training one agent."""

    answered: AnsweredProposals
    classes: int
    costs: Costs
    generator: np.random.Generator


@dataclass(frozen=True)
class Fitted:
    """A trained strategy, with snapshots of it by training step."""

    strategy: Strategy
    snapshots: dict[int, Strategy] = field(default_factory=dict)


class Trainer(ABC):
    """Base of strategies that learn. A dataclass's fields become keys under the strategy's name."""

    stream: ClassVar[Stream] = Stream.TRAINING

    @abstractmethod
    def fit(
        self, answered: AnsweredProposals, costs: Costs, generator: np.random.Generator
    ) -> Strategy:
        """Return a strategy that has learnt from the `answered` proposals."""

    def fit_copy(
        self, answered: AnsweredProposals, costs: Costs, generator: np.random.Generator
    ) -> Strategy:
        """Fit a copy, so that a trainer that returns itself keeps no state between folds."""
        strategy = deepcopy(self).fit(answered, costs, generator)
        if not isinstance(strategy, Strategy):
            raise IadError(f"{type(self).__name__}.fit must return a strategy, not {strategy!r}.")
        return strategy

    def fit_all(self, jobs: Sequence[TrainingJob]) -> list[Fitted]:
        """Fit a strategy for each job, such as each fold."""
        return [Fitted(self.fit_copy(job.answered, job.costs, job.generator)) for job in jobs]

    @property
    def is_storable(self) -> bool:
        """Return whether its strategies can be written to the cache and to an agent's file."""
        return False

    def online_refits(self) -> list[float]:
        """Return the shares of a job in `iad run` at which to fit again, with its answers."""
        return []


@dataclass(frozen=True)
class Agent(ABC):
    """A strategy that decides from a model of plain arrays and from the annotator's times."""

    model: Model
    costs: Costs

    @abstractmethod
    def choose(self, state: DialogState) -> Questions:
        """See `Strategy`."""


class ThresholdAgent(Agent):
    """Agent that verifies while the acceptance probability is above Theorem 1's threshold."""

    @abstractmethod
    def candidates(self, state: DialogState) -> tuple[Ints, Floats]:
        """Return the proposal to verify next in each open dialog, and its probability."""

    def choose(self, state: DialogState) -> Questions:
        proposal, probability = self.candidates(state)
        return state.verify_or_draw(probability > self.costs.threshold, proposal)


class AgentTrainer(Trainer):
    """Trainer that fits the models of all jobs at once. Its agents can be cached and stored."""

    models_depend_on_costs: ClassVar[bool] = False

    @property
    def is_storable(self) -> bool:
        return True

    @abstractmethod
    def fit_models(self, jobs: Sequence[TrainingJob]) -> list[tuple[Model, History]]:
        """Return each job's model, and its snapshots by training step."""

    @abstractmethod
    def agent(self, model: Model, costs: Costs) -> Agent:
        """Return the agent for a model from `fit_models`."""

    def load(self, tensors: Tensors, costs: Costs) -> Agent:
        return self.agent(model_from_tensors(tensors), costs)

    def fit(
        self, answered: AnsweredProposals, costs: Costs, generator: np.random.Generator
    ) -> Strategy:
        classes = int(answered.series.labels.max(initial=0)) + 1
        return self.fit_all([TrainingJob(answered, classes, costs, generator)])[0].strategy

    def fit_all(self, jobs: Sequence[TrainingJob]) -> list[Fitted]:
        return [
            Fitted(
                self.agent(model, job.costs),
                {step: self.agent(earlier, job.costs) for step, earlier in snapshots.items()},
            )
            for job, (model, snapshots) in zip(jobs, self.fit_models(jobs), strict=True)
        ]
