"""The tree search hands out the questions about masks, a round at a time."""

from pathlib import Path
from types import MappingProxyType

import numpy as np

from iad_cli.audit import Audit
from iad_cli.campaign.events import Answer, Kind
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Progress, Question, Work
from iad_cli.core.arrays import Bools, Ints
from iad_cli.core.masks import Predicted
from iad_cli.core.randomness import Stream
from iad_cli.propagation.audited import freeze_audit
from iad_cli.propagation.search import Search
from iad_cli.propagation.tree import Forest
from iad_cli.reporting.mask_pages import MaskPages
from iad_cli.simulation.pool import Pool
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

_FOREST = ("children", "order", "start", "size", "score")
"""A forest's arrays are stored under these names."""


def pack_masks(masks: Predicted, forest: Forest) -> Tensors:
    arrays = {name: getattr(forest, name) for name in _FOREST}
    arrays["roots"] = np.array(list(forest.roots.items()))
    return {"scores": masks.scores} | with_prefix("forest", arrays)


class MaskWork(Work):
    """The search and then the audit follow from the seed and the answers, so neither is logged."""

    ANSWERS = MappingProxyType({"mask": ("yes", "no", "skip")})
    UNIT = "questions"

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        job, s = state.job, state.job.settings
        assert isinstance(s, MaskCampaignSettings)
        self.settings, self.group = s, job.items.label
        stored = without_prefix("forest", job.arrays)
        forest = Forest(dict(stored["roots"].tolist()), **{name: stored[name] for name in _FOREST})
        generator = Stream.SEARCH.generator(s.seed)
        self.search = Search(forest, s.search, generator, s.questions - s.audit_size)
        self.audit: Audit | None = None
        self.pending()

    def pending(self) -> Bools:
        """Hand on the answers that count by now, and tell which masks are still awaited."""
        s, awaited = self.settings, self._catch_up(self.search)
        if s.audit_size and not len(awaited):
            generator = Stream.AUDIT.generator(s.seed)
            rules = s.audit_size, s.audit.confidence, generator
            self.audit = self.audit or freeze_audit(self.search, *rules)
            awaited = self._catch_up(self.audit)
        pending = np.zeros(len(self.group), dtype=bool)
        pending[awaited] = True
        return pending

    def progress(self) -> Progress:
        """How many rounds will follow is not known, so this counts up to the end of this one."""
        done, waiting = len(self.annotations.order), int(self.pending().sum())
        each = self.state.seconds / done if done else 0
        return Progress(done, done + waiting, waiting * (each or self.settings.question_seconds))

    def verified(self) -> Ints:
        """Return the masks that were answered yes."""
        (answered,) = self.annotations.finished.nonzero()
        return answered[self._is_yes(answered)]

    def accepted(self) -> Ints:
        """A mask that was answered yes is kept, whatever becomes of its cluster."""
        propagated = self.search.outcome().accepted
        if not self.settings.search.keep_no:
            propagated = propagated[~self.annotations.finished[propagated]]
        return np.union1d(propagated, self.verified())

    def certified_precision(self) -> float | None:
        """Return the audit's bound on the precision of the accepted masks, once it has one."""
        if not (self.audit and self.audit.certificate and len(accepted := self.accepted())):
            return None
        return (len(self.verified()) + self.audit.certificate.fewest_correct) / len(accepted)

    def _catch_up(self, asker: Search | Audit) -> Ints:
        while len(known := (asked := asker.pending())[self.annotations.finished[asked]]):
            asker.record(known, self._is_yes(known))
        return asked

    def _is_yes(self, masks: Ints) -> Bools:
        answers = [self.annotations.dialogs[mask][-1].answer == "yes" for mask in masks.tolist()]
        return np.array(answers, dtype=bool)

    def ask(self, item: int, dialog: list[Answer]) -> Question:
        return Question("mask")

    def ends(self, kind: Kind, answer: str) -> bool:
        return True

    def write_viewer(self, path: Path) -> None:
        job, items, none = self.job, self.job.items, np.zeros(0, int)
        masks = Predicted(items.image, items.label, items.counts, job.arrays["scores"], np.zeros(0))
        pool = Pool(
            path.resolve().parent.name, items.images, job.classes, masks, np.zeros(0), none, 0, {}
        )
        answers = np.where(self.search.answered, self.search.correct, -1)
        MaskPages(pool, answers).write_viewer(self.search, path)
