"""IAD-Auto for whole images: a batch's surest boxes go unasked, if its audit certifies them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from iad_cli.agents.auto import design_audit
from iad_cli.agents.images.agent import ImageAgent
from iad_cli.core.arrays import Bools, Columns, Floats, Ints, offsets_from_owners
from iad_cli.core.matching import Matcher
from iad_cli.core.suppression import suppress_boxes
from iad_cli.engine.audit import Audit
from iad_cli.engine.dialogs.image_state import ImageState
from iad_cli.engine.dialogs.questions import ACCEPT, VERIFY, Questions

MIN_CHANCE = 0.5
APART = 0.3
"""Boxes that may go unasked overlap one another no more than this, so that each has its object."""


@dataclass(frozen=True)
class Outcomes(Columns):
    """Earlier sure boxes had this (N,) `rank` in their batch, and were (N,) `correct` or not."""

    rank: Floats
    correct: Bools


@dataclass(frozen=True)
class AuditedAgent:
    """It holds one batch's audit, whose population is candidates. The agent asks the rest.

    An image with a box of the population waits until the audit ends. So neither the detector nor
    another question can change what the sample stands for.

    Attributes:
        sure: These candidates were fit for the population.
        rank: This is each one's place among them, up to 1 for the likeliest. Unlike the agent's
            chances, it means much the same in every batch.
    """

    agent: ImageAgent
    audit: Audit
    sure: Ints
    rank: Floats

    @classmethod
    def freeze(
        cls,
        agent: ImageAgent,
        state: ImageState,
        earlier: Sequence[Outcomes],
        precision: float,
        risk: float,
        generator: np.random.Generator,
    ) -> "AuditedAgent":
        """Select the population before any question. The `earlier` outcomes only guide its size."""
        ranked = cls.without_audit(agent, state)
        known = Outcomes.join([Outcomes(np.zeros(0), np.zeros(0, dtype=bool)), *earlier])
        rules = known.rank, known.correct, precision, risk, generator
        return replace(ranked, audit=design_audit(ranked.sure, ranked.rank, *rules))

    @classmethod
    def without_audit(cls, agent: ImageAgent, state: ImageState) -> "AuditedAgent":
        """Only rank the sure boxes, before any question, so that their outcomes can be known."""
        found = state.candidates
        chance = agent.chance(found, state.context) * found.class_chance
        rows = np.lexsort((-chance, found.image))
        rows = rows[chance[rows] >= MIN_CHANCE]
        sure = rows[
            suppress_boxes(offsets_from_owners(found.image[rows], 0), found.boxes[rows], APART)
        ]
        rank = (chance[sure].argsort(kind="stable").argsort() + 1) / len(sure)
        return cls(agent, Audit(sure[:0], [], 1), sure, rank)

    def choose(self, state: ImageState) -> Questions:
        audit, image = self.audit, state.candidates.image
        answered = (pending := audit.pending())[state.rejected[pending]]
        audit.record(answered, state.confirmed[answered])
        if audit.certificate:
            unasked = audit.certificate.unasked
            action, chosen = ACCEPT, unasked[~state.rejected[unasked]]
            reserved = chosen
        else:
            action, chosen, reserved = VERIFY, audit.pending(), audit.population
        dialogs, first = np.unique(image[chosen], return_index=True)
        free = ~np.isin(state.open, image[reserved])
        parts = [Questions.of(action, dialogs, chosen[first])]
        return Questions.join(parts + ([self.agent.choose(state.only(free))] if free.any() else []))

    def outcomes(self, state: ImageState, alpha: float) -> Outcomes:
        """Return how finished dialogs' sure boxes fared. The sample stands for the unasked."""
        transcript, found = state.transcript, state.candidates.take(self.sure)
        boxed = transcript.take(transcript.delivered)
        overlap, best = Matcher(boxed.boxes, boxed.dialog, len(state.offsets))(
            found.boxes, found.image
        )
        correct = (overlap >= alpha) & (np.append(boxed.labels, -1)[best] == found.labels)
        asked = np.isin(self.sure, transcript.proposal[transcript.shown])
        correct[asked] = state.confirmed[self.sure[asked]]
        rows = np.arange(len(self.sure))
        if (certificate := self.audit.certificate) and certificate.passed:
            is_unasked = np.isin(self.sure, certificate.unasked)
            rows[is_unasked] = np.resize(
                rows[np.isin(self.sure, certificate.audited)], is_unasked.sum()
            )
        return Outcomes(self.rank, correct).take(rows)
