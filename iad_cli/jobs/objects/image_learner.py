"""A method at work on whole images: what it asks about, how, and what it learns from a batch."""

from dataclasses import dataclass, field

import numpy as np

from iad_cli.agents.auto import RISK, size_audit
from iad_cli.agents.images.agent import AnsweredCandidates, ImageAgent
from iad_cli.agents.images.auto import AuditedAgent, Outcomes
from iad_cli.core.randomness import Stream
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.image_state import ImageState
from iad_cli.engine.dialogs.loop import Chooser
from iad_cli.engine.dialogs.questions import Costs

REMEMBERED, GUIDING = 6, 3
"""The agent learns from so many of the last batches, and so many guide an audit's design."""
WORTH_A_BATCH = 0.15
"""The detector stops learning for an audit that promises to spare this share of the sure boxes."""


@dataclass
class ImageLearner:
    """It refits the agent after each batch. With a `precision`, each batch may have an audit."""

    alpha: float
    costs: Costs
    seed: int
    precision: float | None = None
    answered: list[AnsweredCandidates] = field(default_factory=list)
    outcomes: list[Outcomes] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    """The batches of the `outcomes` had so many images."""
    risk: float = RISK
    """This much is left for the audits to come."""

    def select(self, candidates: Candidates) -> Candidates:
        """Return the candidates that may be asked about: all of them."""
        return candidates

    def wants_one_batch(self, images: int) -> bool:
        """Tell whether the last `images` should share one audit, which costs less than several."""
        if self.precision is None or not self.outcomes:
            return False
        known = Outcomes.join(self.outcomes)
        rank = np.linspace(0, 1, len(known.rank) * images // sum(self.sizes))
        *_, unasked = size_audit(rank, known.rank, known.correct, self.precision, self.risk)
        return unasked > max(WORTH_A_BATCH * len(rank), 1)

    def refit(self) -> ImageAgent:
        return ImageAgent.fit(self.answered, self.alpha, self.costs)

    def strategy_for(self, state: ImageState, number: int, share: float) -> Chooser[ImageState]:
        """Return the strategy for the batch with this `number`, which is open in `state`.

        The batch is this `share` of the images left. Its audit gets that share of the risk left.
        """
        agent = self.refit()
        if self.precision is None:
            return agent
        rules = self.precision, self.risk * share, Stream.AUDIT.generator(self.seed, number)
        return AuditedAgent.freeze(agent, state, self.outcomes, *rules)

    def observe(self, strategy: Chooser[ImageState], state: ImageState) -> None:
        """Take in a finished batch."""
        new = AnsweredCandidates.of_dialogs(state, self.alpha)
        self.answered = [*self.answered, new][-REMEMBERED:]
        if isinstance(strategy, AuditedAgent):
            self.outcomes = [*self.outcomes, strategy.outcomes(state, self.alpha)][-GUIDING:]
            self.sizes = [*self.sizes, len(np.unique(state.transcript.dialog))][-GUIDING:]
            self.risk -= (1 - strategy.audit.confidence) * bool(strategy.audit.looks)
