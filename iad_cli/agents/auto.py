"""IAD-Auto: auto-accept the most confident boxes, if a random audit certifies their precision."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from iad_cli.agents.trainer import ThresholdAgent
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.settings import OpenShare
from iad_cli.engine.audit import Audit
from iad_cli.engine.dialogs.answered import BY_VERIFIED_BOX, UNKNOWN, AnsweredProposals
from iad_cli.engine.dialogs.questions import ACCEPT, VERIFY, Questions
from iad_cli.engine.dialogs.state import DialogState

RISK = 0.05
"""A job's certificates are all true, but for this probability."""
LOOKS = 1, 2, 4
"""An audit that has not passed goes on to these multiples of its first sample."""
CUTS = 25
FIRST_SAMPLES = np.geomspace(10, 2500, 14).astype(int)


@dataclass
class AutoSettings:
    precision: OpenShare | None = None
    """IAD-Auto certifies that this share of its auto-accepted boxes is correct."""


@dataclass(frozen=True)
class AutoAccept:
    """A strategy that runs an audit on some dialogs, and leaves the others to an agent.

    A dialog of the population waits until the audit ends, unless it is in the sample. There the
    audit's question is its first, and the agent goes on after a no.

    Attributes:
        proposal: (P,) is the proposal that is audited, or accepted, in each dialog.
    """

    agent: ThresholdAgent
    audit: Audit
    proposal: Ints

    def choose(self, state: DialogState) -> Questions:
        audit, proposal = self.audit, self.proposal
        answered = (pending := audit.pending())[state.shown[pending] > 0]
        audit.record(answered, ~state.rejected[proposal[answered]])
        if audit.certificate:
            action, chosen, reserved = (
                ACCEPT,
                audit.certificate.auto_accepted,
                audit.certificate.auto_accepted,
            )
        else:
            action, chosen, reserved = VERIFY, audit.pending(), audit.population
        chosen = np.intersect1d(chosen, state.open)
        free = ~np.isin(state.open, reserved) | (state.verifications > 0)
        parts = [Questions.of(action, chosen, proposal[chosen])]
        return Questions.join(parts + [self.agent.choose(state.only(free))] * bool(free.any()))


def freeze_audit(
    agent: ThresholdAgent,
    answered: AnsweredProposals,
    state: DialogState,
    precision: float,
    risk: float,
    generator: np.random.Generator,
) -> AutoAccept:
    """Select the open dialogs with the most confident first candidates, before any is asked.

    The `answered` proposals only guide how many to select and to audit. That is settled before
    the first question, so wrong probabilities cost time but never the guarantee.
    """
    known, known_probability = agent.candidates(DialogState.start(answered.series))
    reliable = ~np.isin(answered.source[known], (UNKNOWN, BY_VERIFIED_BOX))
    calibration = known_probability[reliable], answered.accepted[known[reliable]]

    job, proposal = state.only(state.has_proposal), np.zeros(len(state.cursor), dtype=int)
    proposal[job.open], probability = agent.candidates(job)
    audit = design_audit(job.open, probability, *calibration, precision, risk, generator)
    return AutoAccept(agent, audit, proposal)


def design_audit(
    items: Ints,
    probability: Floats,
    known_probability: Floats,
    known_yes: Bools,
    precision: float,
    risk: float,
    generator: np.random.Generator,
) -> Audit:
    """Return the audit of the likeliest `items` that should auto-accept most. It may be empty."""
    first, count, _ = size_audit(probability, known_probability, known_yes, precision, risk)
    population = items[generator.permutation(np.argsort(-probability, kind="stable")[:count])]
    return Audit(population, _looks(first, count), 1 - risk, precision)


def size_audit(
    probability: Floats, known_probability: Floats, known_yes: Bools, precision: float, risk: float
) -> tuple[int, int, float]:
    """Return the best first sample and population, and the boxes that they should auto-accept."""
    falling = np.sort(probability)[::-1]
    best, most = (0, 0), 1.0
    for count in np.unique(np.linspace(0, len(probability), CUTS + 1).astype(int))[1:].tolist():
        alike = known_yes[known_probability >= falling[count - 1]]
        for first in FIRST_SAMPLES[count > FIRST_SAMPLES].tolist():
            looks = np.array(_looks(first, count))
            passed = np.maximum.accumulate(
                _probability_to_pass(looks, count, alike, precision, risk)
            )
            if (expected := np.diff(passed, prepend=0) @ (count - looks)) > most:
                best, most = (first, count), expected
    return *best, most


def _looks(first: int, count: int) -> list[int]:
    return [first * multiple for multiple in LOOKS if first * multiple < count]


def _probability_to_pass(
    looks: Ints, count: int, alike: Bools, precision: float, risk: float
) -> Floats:
    """Approximate it for each look, by the answers to boxes that are `alike`."""
    from scipy.stats import betabinom

    spread = np.sqrt(looks * precision * (1 - precision) * count / (count - looks))
    allowed = looks * (1 - precision) + NormalDist().inv_cdf(risk / len(LOOKS)) * spread - 0.5
    rejections = np.arange(max(allowed.max(), 0) + 1)[:, None]
    each = betabinom.pmf(rejections, looks, (~alike).sum() + 1, alike.sum() + 1)
    return (each * (rejections <= allowed)).sum(axis=0)
