"""Refitting a strategy for pairs on the answers that are paid for anyway."""

from dataclasses import dataclass

from iad_cli.agents.auto import RISK, freeze_audit
from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.table import Method
from iad_cli.agents.trainer import ThresholdAgent, TrainingJob
from iad_cli.core.arrays import Ints
from iad_cli.core.randomness import Stream
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Costs, Transcript
from iad_cli.engine.dialogs.replay import replay
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import DialogState


@dataclass
class Learner:
    """Collects the answers of a job on P pairs, and fits its method on them.

    Attributes:
        image: (P,) The image of each pair.
        seed: The run's seed, followed by the fold if there is one.
        switch_seconds: The time that the annotator loses when the action changes.
        alpha: If set, delivered boxes give the answers to proposals that were not asked about.
        forgets: Whether only the last batch counts, as it must when the detector is retrained.
        strategy: The strategy until there is something to learn from. Unset, all is drawn.
        answered: What is known so far.
    """

    method: Method
    image: Ints
    classes: int
    costs: Costs
    seed: tuple[int, ...]
    switch_seconds: float = 0
    alpha: float | None = None
    forgets: bool = False
    strategy: Strategy | None = None
    answered: AnsweredProposals | None = None
    _is_stale: bool = False

    def observe(self, series: Series, transcript: Transcript) -> None:
        """Take in a batch's dialogs."""
        self._is_stale = True
        if self.method.learns:
            new = AnsweredProposals.from_dialogs(series, self.image, transcript, self.alpha)
            earlier = [] if self.forgets or self.answered is None else [self.answered]
            self.answered = AnsweredProposals.join([*earlier, new])

    @property
    def planning_costs(self) -> Costs:
        assert self.answered
        return planning_costs(self.answered, self.costs, self.switch_seconds)

    def refit(self) -> Strategy:
        """Return the strategy that has learnt from all that was observed."""
        if self._is_stale and self.answered is not None:
            generator = self.method.part.stream.generator(*self.seed)
            job = TrainingJob(self.answered, self.classes, self.planning_costs, generator)
            self.strategy = self.method.part.fit_all([job])[0].strategy
        self._is_stale = False
        return VerifyAtMost(0) if self.strategy is None else self.strategy

    def strategy_for(self, state: DialogState, number: int, share: float) -> Strategy:
        """Return the strategy for the batch with this `number`, which is open in `state`.

        The batch is this `share` of the job, and its audit gets that share of the risk.
        """
        strategy, precision = self.refit(), self.method.precision
        if precision is None or self.answered is None:
            return strategy
        assert isinstance(strategy, ThresholdAgent)
        generator = Stream.AUDIT.generator(*self.seed, number)
        return freeze_audit(strategy, self.answered, state, precision, RISK * share, generator)


def planning_costs(answered: AnsweredProposals, costs: Costs, switch: float) -> Costs:
    """Return the times for an agent to plan by, where changing the action takes `switch` seconds.

    If a share a of dialogs starts by verifying and a share d ends in drawing, each costs
    2 * switch * a * d more. That is charged at the margin, around the best fixed strategy.
    """
    if not switch or not len((known := answered.known()).image):
        return costs
    trials, dialogs = [], len(known.image)
    for most in range(4):
        transcript = replay(VerifyAtMost(most), known.series, known.accepted, costs)
        a, d = float(most > 0), transcript.drawn.sum() / dialogs
        first = dialogs / transcript.shown.sum() if most else 1
        trials.append((transcript.seconds.sum() / dialogs + 2 * switch * a * d, d * first, a))
    _, verifying, drawing = min(trials)
    return Costs(
        costs.verify_seconds + 2 * switch * float(verifying),
        costs.draw_seconds + 2 * switch * drawing,
    )
