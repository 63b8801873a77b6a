"""The tree search hands out the questions about masks, a round at a time."""

from collections import Counter
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import numpy as np

from iad_cli.audit import Audit
from iad_cli.campaign.annotations import Delivered
from iad_cli.campaign.events import NOBODY, Answer, Kind
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Progress, Question, Work
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.masks import Predicted, mask_box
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
        assert isinstance(self.job.settings, MaskCampaignSettings)
        self.settings, self.group = self.job.settings, self.job.items.label
        self._changed: list[int] = []
        self._kept = np.zeros(len(self.group), dtype=bool)
        self._seen = self._answered_to = 0
        self._start_search()
        self.pending()

    def _start_search(self) -> None:
        s, self._removal = self.settings, self.state.removal
        stored = without_prefix("forest", self.job.arrays)
        forest = Forest(dict(stored["roots"].tolist()), **{name: stored[name] for name in _FOREST})
        generator = Stream.SEARCH.generator(s.seed)
        self.search = Search(forest, s.search, generator, s.questions - s.audit_size)
        self.audit: Audit | None = None

    def pending(self) -> Bools:
        """Hand on the answers that count by now, and tell which masks are still awaited."""
        if self._removal != self.state.removal:  # what followed from those answers goes too
            self._start_search()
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
        self.pending()
        propagated = self.search.outcome().accepted
        if not self.settings.search.keep_no:
            propagated = propagated[~self.annotations.finished[propagated]]
        return np.setdiff1d(np.union1d(propagated, self.verified()), self._discarded())

    def certified_precision(self) -> float | None:
        """Return the audit's bound on the precision of the accepted masks, once it has one."""
        if not (len(accepted := self.accepted()) and self.audit and self.audit.certificate):
            return None
        correct = len(self.verified()) + self.audit.certificate.fewest_correct
        return max(correct - len(self._discarded()), 0) / len(accepted)

    @property
    def changed(self) -> list[int]:
        if self._seen != self.state.applied:
            kept, self._seen = (
                np.isin(np.arange(len(self.group)), self.accepted()),
                self.state.applied,
            )
            answered = self.annotations.changed[self._answered_to :]
            self._changed += np.flatnonzero(kept != self._kept).tolist() + answered
            self._kept, self._answered_to = kept, len(self.annotations.changed)
        return self._changed

    def results(self, item: int) -> list[Delivered]:
        """This is as of the last look at `changed`."""
        if not self._kept[item]:
            return []
        items, dialog = self.job.items, self.annotations.dialogs.get(item)
        box = tuple(mask_box(items.counts[item], items.images.sizes[items.image[item]]).tolist())
        if dialog and dialog[-1].answer == "yes":
            given = dialog[-1]
            return [Delivered(given.number, box, None, "verified", given.annotator, given.seconds)]
        return [Delivered(~item, box, None, "propagated", NOBODY, 0)]

    def count_by(self, field: Literal["label", "annotator"]) -> Counter[int]:
        if field == "label":
            return Counter(self.group[self.accepted()].tolist())
        return Counter(
            self.annotations.dialogs[mask][-1].annotator for mask in self.verified().tolist()
        )

    @property
    def judging(self) -> float:
        return self.mean_seconds("mask", self.settings.question_seconds)

    def mask(self, item: int, result: Delivered) -> str:
        return self.job.items.counts[item]

    def doubts(self, item: Ints, number: Ints, boxes: Floats) -> Floats:
        return np.where(number != 0, 1 - self.job.arrays["scores"][item].clip(0, 1), np.nan)

    def _discarded(self) -> list[int]:
        edits = self.annotations.edits.items()
        return [mask for mask, made in edits if any(not edit.approves for edit in made)]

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
