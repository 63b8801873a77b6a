"""IAD-Auto: accept the surest boxes unasked, if a random audit certifies their precision."""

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
    """IAD-Auto certifies that this share of its unasked boxes is correct."""


@dataclass(frozen=True)
class AutoAccept:
    """It holds one job's audit, whose population is dialogs. All others are the agent's.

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
            action, chosen, reserved = ACCEPT, audit.certificate.unasked, audit.certificate.unasked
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
    """Select the open dialogs whose first candidate is surest, before any of them is asked.

    The `answered` proposals only guide how many to select and to audit. That is settled before
    the first question, so wrong chances cost time but never the guarantee.
    """
    known, known_chance = agent.candidates(DialogState.start(answered.series))
    reliable = ~np.isin(answered.source[known], (UNKNOWN, BY_VERIFIED_BOX))
    calibration = known_chance[reliable], answered.accepted[known[reliable]]

    job, proposal = state.only(state.has_proposal), np.zeros(len(state.cursor), dtype=int)
    proposal[job.open], chance = agent.candidates(job)
    audit = design_audit(job.open, chance, *calibration, precision, risk, generator)
    return AutoAccept(agent, audit, proposal)


def design_audit(
    items: Ints,
    chance: Floats,
    known_chance: Floats,
    known_yes: Bools,
    precision: float,
    risk: float,
    generator: np.random.Generator,
) -> Audit:
    """Return the audit of the surest `items` that promises most unasked boxes. It may be empty."""
    first, count, _ = size_audit(chance, known_chance, known_yes, precision, risk)
    population = items[generator.permutation(np.argsort(-chance, kind="stable")[:count])]
    return Audit(population, _looks(first, count), 1 - risk, precision)


def size_audit(
    chance: Floats, known_chance: Floats, known_yes: Bools, precision: float, risk: float
) -> tuple[int, int, float]:
    """Return the best first sample and population, and the unasked boxes that they promise."""
    falling = np.sort(chance)[::-1]
    best, most = (0, 0), 1.0
    for count in np.unique(np.linspace(0, len(chance), CUTS + 1).astype(int))[1:].tolist():
        alike = known_yes[known_chance >= falling[count - 1]]
        for first in FIRST_SAMPLES[count > FIRST_SAMPLES].tolist():
            looks = np.array(_looks(first, count))
            passed = np.maximum.accumulate(_chance_to_pass(looks, count, alike, precision, risk))
            if (unasked := np.diff(passed, prepend=0) @ (count - looks)) > most:
                best, most = (first, count), unasked
    return *best, most


def _looks(first: int, count: int) -> list[int]:
    return [first * multiple for multiple in LOOKS if first * multiple < count]


def _chance_to_pass(looks: Ints, count: int, alike: Bools, precision: float, risk: float) -> Floats:
    """Approximate it for each look, by the answers to boxes that are `alike`."""
    from scipy.stats import betabinom

    spread = np.sqrt(looks * precision * (1 - precision) * count / (count - looks))
    allowed = looks * (1 - precision) + NormalDist().inv_cdf(risk / len(LOOKS)) * spread - 0.5
    noes = np.arange(max(allowed.max(), 0) + 1)[:, None]
    each = betabinom.pmf(noes, looks, (~alike).sum() + 1, alike.sum() + 1)
    return (each * (noes <= allowed)).sum(axis=0)
