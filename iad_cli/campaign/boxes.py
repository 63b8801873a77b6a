"""The dialog about a pair: is it there, verify what is planned, draw, and are there more."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from iad_cli.campaign.events import Answer, Box, Kind
from iad_cli.campaign.ledger import Ledger
from iad_cli.campaign.settings import BoxCampaignSettings
from iad_cli.core.arrays import Bools, Floats, Ints, offsets_from_lengths, owners, ranks
from iad_cli.core.boxes import iou
from iad_cli.core.errors import IadError
from iad_cli.core.records import Proposals
from iad_cli.dialogs.plans import PROB, Costs, Plan
from iad_cli.dialogs.series import Series
from iad_cli.storage.tensors import Tensors, read_tensors, with_prefix, without_prefix

LEARNT = "learnt.safetensors"
"""The latest `Planned`. It is made again if it is lost."""
SAME_BOX, SAME_OBJECT = 0.999, 0.5
PRIOR_ANSWERS = 5
"""The settings' times weigh as much as so many measured ones."""


@dataclass(frozen=True)
class Planned:
    """Each pair's proposals, and the boxes that are worth verifying, in their order."""

    proposals: Proposals
    offsets: Ints
    boxes: Floats

    @classmethod
    def of(cls, proposals: Proposals, series: Series, plan: Plan) -> "Planned":
        asked = ranks(series.offsets) < plan.verifications[owners(series.offsets)]
        boxes = proposals.boxes[plan.rows(series)[asked]]
        return cls(proposals, offsets_from_lengths(plan.verifications), boxes)

    def to_tensors(self) -> Tensors:
        own = {"offsets": self.offsets, "boxes": self.boxes}
        return own | with_prefix("proposals", vars(self.proposals))

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Planned":
        proposals = Proposals(**without_prefix("proposals", tensors))
        return cls(proposals, tensors["offsets"], tensors["boxes"])


class BoxWork:
    def __init__(self, ledger: Ledger, folder: Path) -> None:
        job = ledger.job
        assert isinstance(job.settings, BoxCampaignSettings)
        self.ledger, self.settings, self.folder = ledger, job.settings, folder
        self.batch: Ints = job.arrays["batch"]
        self.group = self.batch
        """A task is of one group."""
        self.planned, self.stage = Planned.from_tensors(job.arrays), 0
        self._stage_ends = np.bincount(self.batch).cumsum()[:-1]
        self.load_learnt()

    def load_learnt(self) -> None:
        try:
            tensors, header = read_tensors(self.folder / LEARNT)
        except IadError:
            return
        self.planned, self.stage = Planned.from_tensors(tensors), header["stage"]

    @property
    def stage_due(self) -> int:
        """How many batches' worth of pairs are done, if there is anything left to learn for."""
        finished, campaign = np.count_nonzero(self.ledger.finished), self.settings.campaign
        learns = (campaign.strategy == PROB or campaign.retrain) and finished < len(self.batch)
        return int(np.searchsorted(self._stage_ends, finished, side="right")) if learns else 0

    @property
    def costs(self) -> Costs:
        """Return the measured times."""
        means = []
        for kind, prior in zip(("verify", "draw"), vars(self.settings.costs).values(), strict=True):
            count, seconds = self.ledger.paid(kind)
            means.append((seconds + PRIOR_ANSWERS * prior) / (count + PRIOR_ANSWERS))
        return Costs(*means)

    def wanted(self) -> Bools:
        return ~self.ledger.finished

    def ask(self, item: int, dialog: list[Answer]) -> tuple[Kind, Box | None]:
        if not dialog and not self.ledger.job.labelled:
            return "present", None
        if dialog and dialog[-1].gives_box:
            return "more", None
        planned = self.planned
        boxes = planned.boxes[planned.offsets[item] : planned.offsets[item + 1]]
        for answer in dialog:
            if answer.box:
                most = SAME_OBJECT if answer.gives_box else min(self.settings.nms, SAME_BOX)
                boxes = boxes[iou(boxes, np.array(answer.box)) <= most]
        return ("verify", tuple(boxes[0].tolist())) if len(boxes) else ("draw", None)

    def ends(self, kind: Kind, answer: str) -> bool:
        if (kind, answer) in (("verify", "yes"), ("draw", "box")):
            return not self.settings.campaign.every_object
        return (kind, answer) not in (("present", "yes"), ("more", "yes"), ("verify", "no"))
