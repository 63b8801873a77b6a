"""The method `certified`, run to its end with a simulated annotator."""

import numpy as np

from iad_cli.core.masks import Predicted
from iad_cli.core.records import Images
from iad_cli.engine.annotations import ACCEPTED, has_source
from iad_cli.engine.job import Items
from iad_cli.engine.times import Times
from iad_cli.jobs.masks.certified import CertifiedJob
from iad_cli.jobs.masks.certifier import Certifier
from iad_cli.jobs.masks.job import Offers
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search import Ask
from iad_cli.simulation.driver import batches, take_turn
from iad_cli.simulation.people import MaskPerson

_TIMES = Times(1, 1)
"""Unless they are given times, runs on masks are measured in questions."""


class CertifiedRun:
    def __init__(
        self,
        masks: Predicted,
        certifier: Certifier,
        confidence: float,
        ask: Ask,
        generator: np.random.Generator,
        times: Times = _TIMES,
        has_grids: bool = False,
    ) -> None:
        first = masks.first_choices
        items = Items(Images([], np.zeros((0, 2))), [], masks.image[first], masks.label[first])
        rules = confidence, certifier.precision, lambda: certifier, lambda _: generator
        offers = Offers(masks.group, masks.scores, [])
        self.job = CertifiedJob(items, 0, times, offers, *rules, has_grids)
        self.person = MaskPerson(ask, times)
        self._certified_at = 0

    def run(self) -> Outcome:
        """Go on to the end. An auto-accepted mask counts from when the precision was reached."""
        annotations = self.job.state.annotations
        for batch in batches(self.job):
            take_turn(self.job, self.person, batch)
            self.after_round()
        asked, unseen = annotations.rows(*ACCEPTED, "rejected"), self.job.unseen_masks()
        (yes,) = has_source(asked, *ACCEPTED).nonzero()
        paid = np.r_[yes + 1, np.full(len(unseen), self._certified_at)]
        return Outcome(asked["candidate"], np.r_[asked["candidate"][yes], unseen], paid)

    def after_round(self) -> None:
        if not self._certified_at and len(self.job.unseen_masks()):
            self._certified_at = int(
                self.job.state.annotations.in_result(*ACCEPTED, "rejected").sum()
            )
