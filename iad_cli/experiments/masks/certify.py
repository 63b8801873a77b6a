"""The method `certified` on a pool, with a simulated annotator."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from iad_cli.core.randomness import Stream
from iad_cli.experiments.masks.settings import MaskSettings
from iad_cli.jobs.masks.baselines import verify_every_object
from iad_cli.jobs.masks.certifier import Certifier
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.search import Ask
from iad_cli.jobs.masks.tree import Forest
from iad_cli.reporting.propagation_runs import CERTIFIED, VERIFY_EACH
from iad_cli.simulation.certified_run import CertifiedRun
from iad_cli.simulation.pool import Pool

CURVE_POINTS = 60


class Certification:
    def __init__(self, settings: MaskSettings, pool: Pool, forest: Forest, ask: Ask) -> None:
        self.settings = s = settings
        self.pool, self.judge, self.ask = pool, pool.judge(s.k_iou), ask
        model = QualityModel(pool.masks, forest, Stream.LEARNING.generator(s.seed))
        certifier = Certifier(model, pool.masks.group, s.certify, s.most_questions)
        generator = Stream.AUDIT.generator(s.seed, 1)
        self._run = CertifiedRun(
            pool.masks,
            certifier,
            s.audit.confidence,
            self.ask,
            generator,
            s.times,
            "review" in s.questions,
        )
        self.outcome, self.bound = self._run.run(), self._run.job.delivery().bound
        self.hours = s.hours(0) + self._run.job.state.summary.time.total / 3600

    def coverage_curves(self) -> Iterator[dict[str, object]]:
        """Yield the coverage by questions, had the rest been verified too, beside verifying all."""
        s, masks, run = self.settings, self.pool.masks, self._run
        run.job.certifier.settings = replace(s.certify, verify_rest=True)
        run.job.plan_round()
        each = verify_every_object(masks.scores, masks.group, self.ask)
        for method, outcome in {CERTIFIED: run.run(), VERIFY_EACH: each}.items():
            points = (
                np.linspace(0, min(len(outcome.asked), s.most_questions), CURVE_POINTS + 1)
                .round()
                .astype(int)
            )
            for step, questions in enumerate(points.tolist()):
                coverage = self.judge.covered(outcome.until(questions)) / self.pool.objects
                yield {
                    "method": method,
                    "seed": s.seed,
                    "step": step,
                    "questions": questions,
                    "coverage": coverage,
                }
