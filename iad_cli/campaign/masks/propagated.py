"""The paper's tree search hands out the questions about masks, a round at a time."""

from pathlib import Path
from types import MappingProxyType

import numpy as np

from iad_cli.campaign.events import Answer, Kind
from iad_cli.campaign.masks.work import MaskWork, unpack_forest
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Progress, Question
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.masks import Predicted
from iad_cli.core.randomness import Stream
from iad_cli.engine.audit import Audit
from iad_cli.jobs.masks.audited import freeze_audit
from iad_cli.jobs.masks.search import Search, Verdict
from iad_cli.reporting.mask_pages import MaskPages
from iad_cli.simulation.pool import Pool


class PropagatedWork(MaskWork):
    """The search and then the audit follow from the seed and the answers, so neither is logged."""

    ANSWERS = MappingProxyType({"mask": ("yes", "no", "skip")})
    UNIT, UNSEEN = "questions", "propagated"

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        self._start_search()
        self.pending()

    def _start_search(self) -> None:
        s, self._removal, forest = self.settings, self.state.removal, unpack_forest(self.job.arrays)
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

    def accepted(self) -> Ints:
        """A mask that was answered yes is kept, whatever becomes of its cluster."""
        self.pending()
        propagated = self.search.outcome().accepted
        if not self.settings.search.keep_no:
            propagated = propagated[~self.annotations.finished[propagated]]
        return np.setdiff1d(np.union1d(propagated, self.verified()), self.discarded())

    def certified_precision(self) -> float | None:
        """Return the audit's bound on the precision of the accepted masks, once it has one."""
        if not (len(accepted := self.accepted()) and self.audit and self.audit.certificate):
            return None
        correct = len(self.verified()) + self.audit.certificate.fewest_correct
        return max(correct - len(self.discarded()), 0) / len(accepted)

    def score(self, items: Ints) -> Floats:
        return self.job.arrays["scores"][items]

    def verifiers(self, names: dict[int, str]) -> dict[int, str]:
        """Name, for each propagated mask, those who verified its cluster's sample."""
        search, dialogs, found = self.search, self.annotations.dialogs, dict[int, str]()
        for node, decision in search.decisions.items():
            if decision.verdict is Verdict.ACCEPTED:
                sample = search.sample(node, self.settings.search.n_s).tolist()
                people = ", ".join(sorted({names[dialogs[mask][-1].annotator] for mask in sample}))
                found |= dict.fromkeys(search.forest.members(node).tolist(), people)
        return found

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

    def write_viewer(self, path: Path, gallery: str | None) -> None:
        job, items, none = self.job, self.job.items, np.zeros(0, int)
        masks = Predicted(items.image, items.label, items.counts, job.arrays["scores"], np.zeros(0))
        pool = Pool(
            self.folder.resolve().name, items.images, job.classes, masks, np.zeros(0), none, 0, {}
        )
        answers = np.where(self.search.answered, self.search.correct, -1)
        MaskPages(pool, answers).write_viewer(self.search, self.accepted(), path, gallery)
