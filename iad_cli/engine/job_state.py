"""The state that a job's log adds up to. It changes only as entries are applied, in order."""

import numpy as np
from msgspec import Struct, field

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.annotations import OWNER, Annotations, Rows
from iad_cli.engine.job_audit import AuditRecord, JobAudit
from iad_cli.engine.log import AuditPlan, CheckPlan, Entry, ImageAuditPlan, MaskAuditPlan, Step
from iad_cli.engine.question import Question
from iad_cli.engine.work_time import WorkTime

OUT_OF_BUDGET = "out of budget"
"""The action of a step that delivers labels because the budget is spent."""
RESUME = "resume audit"
"""The action of a step that takes an audit's labels back, for its sample to grow."""
IMPORT, CHECK = "import", "check"
"""The actions that take in existing labels, and that open the images of a round of their check."""


class ImageAuditRecord(Struct):
    """What has become of an audit of whole images.

    Attributes:
        delivered: The action of the step that has delivered its labels, while they stand.
        is_abandoned: Whether it was withdrawn, or a later audit has begun before it delivered.
    """

    plan: ImageAuditPlan
    delivered: str = ""
    is_abandoned: bool = False


class Summary(Struct):
    """A job's state, apart from its arrays.

    Attributes:
        applied: The number of the last entry.
        removal: The number of the owner's last step that took out work which a model may know.
        timeline: The total seconds of work, and the finished items, whenever their number changed.
        checks_opened: How many rounds of the `checks` of existing labels have begun.
        is_out_of_budget: Whether the delivery at the end of the budget has begun, and stands.
        masks: The masks that people have edited, by id.
    """

    applied: int = 0
    removal: int = 0
    time: WorkTime = field(default_factory=WorkTime)
    timeline: list[tuple[float, int]] = []
    audits: list[AuditRecord] = []
    image_audits: list[ImageAuditRecord] = []
    mask_audits: list[MaskAuditPlan] = []
    checks: list[CheckPlan] = []
    checks_opened: int = 0
    is_out_of_budget: bool = False
    masks: dict[int, str] = {}


class JobState:
    """The annotations, the audits and the times of a job of N items.

    Attributes:
        last_question: The last that was answered about each unfinished item, in this process.
    """

    def __init__(self, items: int, summary: Summary | None = None, rows: Rows | None = None):
        self.summary = summary = summary or Summary()
        self.annotations = Annotations(items, rows, summary.masks)
        summary.masks = self.annotations.masks
        self.audits = [JobAudit(record) for record in summary.audits]
        self.last_question: dict[int, Question] = {}
        self._changed_at: Ints = np.full(items, summary.applied)

    @property
    def open_audit(self) -> JobAudit | None:
        return next((audit for audit in self.audits if audit.is_open), None)

    @property
    def risk_taken(self) -> float:
        """A bound on the probability that any audit errs. Withdrawn ones count too."""
        return sum(1 - audit.confidence for audit in self.audits)

    def audit_of(self, item: int) -> JobAudit | None:
        """Return the audit that has yet to decide on a proposal of this item, if one has."""
        return next((a for a in self.audits if a.is_open and item in a.undecided()), None)

    def reserved(self) -> Bools:
        """Tell which items wait for an audit to go on."""
        reserved = np.zeros(len(self._changed_at), dtype=bool)
        for audit in self.audits:
            if audit.is_open:
                reserved[audit.undecided()] = True
                reserved[audit.items[audit.pending()]] = False
        return reserved

    def changed_since(self, number: int) -> Ints:
        """Return the items that may have changed after the entry with this number."""
        return np.flatnonzero(self._changed_at > number)

    def apply(self, entry: Entry) -> None:
        self.summary.applied = entry.number
        if isinstance(entry, Step):
            self._take_step(entry)
        elif isinstance(entry, AuditPlan):
            self.summary.audits.append(record := AuditRecord(entry))
            self.audits.append(JobAudit(record))
        elif isinstance(entry, ImageAuditPlan):
            for earlier in self.summary.image_audits:
                earlier.is_abandoned = not earlier.delivered
            self.summary.image_audits.append(ImageAuditRecord(entry))
        elif isinstance(entry, MaskAuditPlan):
            self.summary.mask_audits.append(entry)
        elif isinstance(entry, CheckPlan):
            self.summary.checks.append(entry)

    def _take_step(self, step: Step) -> None:
        summary = self.summary
        finished = self.annotations.finished_count
        self.annotations.apply(step.changes)
        items = [change.subject.item for change in step.changes if not change.subject.layer]
        self._changed_at[items] = step.number
        for item in set(items):
            self.last_question.pop(item, None)
            if step.question and step.answer and not self.annotations.finished[item]:
                self.last_question[item] = step.question
        for audit in self.audits:
            batch, record = audit.plan.batch, audit.stored
            record.is_delivered |= batch == step.delivers
            record.is_withdrawn = (record.is_withdrawn or batch in step.withdrawn) and (
                batch not in step.reinstated
            )
            if audit.is_open:
                audit.update(self.annotations, items)
        for each in summary.image_audits:
            if each.plan.batch == step.delivers:
                each.delivered = step.action
            elif each.plan.batch in step.withdrawn:
                each.delivered, each.is_abandoned = "", step.action != RESUME
        if step.action == OUT_OF_BUDGET or step.withdrawn:
            summary.is_out_of_budget = step.action == OUT_OF_BUDGET
        if step.answer or step.seconds:
            summary.time.add(step)
        if step.annotator == OWNER and _takes_out_work(step):
            summary.removal = step.number
        summary.checks_opened += step.action == CHECK
        if self.annotations.finished_count != finished and step.action not in (IMPORT, CHECK):
            summary.timeline.append((summary.time.total, self.annotations.finished_count))


def _takes_out_work(step: Step) -> bool:
    return step.action in ("send back", "take out", "undo") or any(
        change.subject.source == "deleted" for change in step.changes if step.action == "mend"
    )
