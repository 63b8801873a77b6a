"""The questions about masks: the tree search hands them out, a round at a time."""

from pathlib import Path

import numpy as np

from iad_cli.campaign.events import Answer, Kind
from iad_cli.campaign.ledger import Ledger
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.masks import Predicted
from iad_cli.experiments.task import Stream
from iad_cli.propagation.pool import Pool
from iad_cli.propagation.search import Search
from iad_cli.propagation.tree import Forest
from iad_cli.reporting.mask_pages import MaskPages
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix


def pack_masks(masks: Predicted, forest: Forest) -> Tensors:
    roots = np.array(list(forest.roots.items()))
    return {"scores": masks.scores} | with_prefix("forest", vars(forest) | {"roots": roots})


class MaskWork:
    def __init__(self, ledger: Ledger) -> None:
        job, settings = ledger.job, ledger.job.settings
        assert isinstance(settings, MaskCampaignSettings)
        self.ledger, self.settings, self.group = ledger, settings, job.items.label
        stored = without_prefix("forest", job.arrays)
        forest = Forest(dict(stored.pop("roots").tolist()), **stored)
        generator = np.random.default_rng([settings.seed, Stream.SEARCH])
        self.search = Search(forest, settings.search, generator, settings.questions)
        self.wanted()

    def wanted(self) -> Bools:
        """Hand the search the answers that count by now, and tell which masks it still awaits."""
        while len(known := (asked := self.search.questions())[self.ledger.finished[asked]]):
            answers = [self.ledger.dialogs[mask][-1].answer == "yes" for mask in known.tolist()]
            self.search.answer(known, np.array(answers))
        wanted = np.zeros(len(self.group), dtype=bool)
        wanted[asked] = True
        return wanted

    def accepted(self) -> Ints:
        """A mask that was answered yes is kept, whatever becomes of its cluster."""
        return np.union1d(self.search.outcome().accepted, np.flatnonzero(self.search.correct))

    def ask(self, item: int, dialog: list[Answer]) -> tuple[Kind, None]:
        return "mask", None

    def ends(self, kind: Kind, answer: str) -> bool:
        return True

    def write_viewer(self, path: Path) -> None:
        job, items, none = self.ledger.job, self.ledger.job.items, np.zeros(0, int)
        masks = Predicted(items.image, items.label, items.counts, job.arrays["scores"], np.zeros(0))
        pool = Pool(
            path.resolve().parent.name, items.images, job.classes, masks, np.zeros(0), none, 0, {}
        )
        answers = np.where(self.search.answered, self.search.correct, -1)
        MaskPages(pool, answers).write_viewer(self.search, path)
