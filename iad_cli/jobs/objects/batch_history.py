"""Learning from finished batches of images: the probability model, and the design of audits."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np

from iad_cli.agents.auto import design_audit, size_audit
from iad_cli.agents.images.auto import Outcomes, most_confident
from iad_cli.agents.images.probability import BatchLessons, ProbabilityModel
from iad_cli.engine.annotations import Box, Proposal
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.image_state import ImageState
from iad_cli.engine.job_audit import plan_of
from iad_cli.engine.log import AuditPlan
from iad_cli.jobs.objects.scores import Scores

REMEMBERED, GUIDING = 6, 3
"""The model learns from this many of the last batches, and this many guide an audit's design."""
WORTH_A_BATCH = 0.15
"""The detector stops learning for an audit that promises to spare this share of its boxes."""


@dataclass
class BatchHistory:
    """What the last batches have shown. Only with a `precision` are there audits."""

    alpha: float
    precision: float | None = None
    images: list[Sequence[ImageState]] = field(default_factory=list)
    lessons: list[BatchLessons] = field(default_factory=list)
    outcomes: list[Outcomes] = field(default_factory=list)
    scores: list[Scores] = field(default_factory=list)

    def score(self, images: Sequence[ImageState], trained: int, classes: int) -> Scores:
        """Score the detector on a batch that is not added yet."""
        new = Scores.of_batch(images, self.fit(), trained, classes)
        self.scores = [*self.scores, new][-GUIDING:]
        return new

    def add(self, images: Sequence[ImageState], audited: Container[tuple[int, Box]]) -> None:
        if self.precision:
            outcomes = Outcomes.of_batch(images, self.fit(), self.alpha, audited)
            self.outcomes = [*self.outcomes, outcomes][-GUIDING:]
        self.images = [*self.images, images][-REMEMBERED:]
        self.lessons = [*self.lessons, BatchLessons.of(images)][-REMEMBERED:]

    def fit(self) -> ProbabilityModel:
        return ProbabilityModel.fit(self.lessons, self.alpha)

    def wants_one_audit(self, images: int, risk: float) -> bool:
        """Tell whether the last `images` should share one audit, which costs less than several."""
        if not (self.precision and self.outcomes):
            return False
        known, seen = Outcomes.join(self.outcomes), sum(map(len, self.images[-GUIDING:]))
        rank = np.linspace(0, 1, len(known.rank) * images // seen)
        *_, spared = size_audit(rank, known.rank, known.correct, self.precision, risk)
        return spared > max(WORTH_A_BATCH * len(rank), 1)

    def design_audit(
        self, found: Candidates, batch: int, risk: float, generator: np.random.Generator
    ) -> AuditPlan | None:
        """Select a population before any question. Earlier outcomes only guide its size."""
        assert self.precision
        known = Outcomes.join([Outcomes(np.zeros(0), np.zeros(0, dtype=bool)), *self.outcomes])
        rules = known.rank, known.correct, self.precision, risk, generator
        rows, rank = most_confident(found, self.fit())
        audit = design_audit(rows, rank, *rules)
        chosen = found.take(audit.population)
        proposals = list(map(Proposal, map(tuple, chosen.boxes.tolist()), chosen.labels.tolist()))
        return plan_of(audit, batch, chosen.image, proposals, audit.target) if audit.looks else None
