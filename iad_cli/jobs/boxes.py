"""What the two jobs on boxes share: auto-accepting after an audit, and their status."""

from abc import abstractmethod
from math import floor

from iad_cli.engine.annotations import KEPT, NOBODY
from iad_cli.engine.effects import AddBox, ChangeSet, Effect, FinishImage
from iad_cli.engine.job import Job, Status
from iad_cli.engine.log import Entry
from iad_cli.engine.work_time import KEYS
from iad_cli.jobs.audit_status import audit_status, describe_audit

_UNSAVED = "present", "finish", "skip"
"""The actions that a job with drawing alone would need too."""
_OTHERS = {
    "clicked": "completed from clicks",
    "reviewed": "passed in a review",
    "relabelled": "relabelled",
    "mended": "edited",
    "existing": "existing",
    "unasked": "auto-accepted",
}


class BoxJob(Job):
    @property
    @abstractmethod
    def learning_lags(self) -> bool:
        """Whether learning is so far behind the answers that more is drawn than need be."""

    def auto_accept(self) -> Entry | None:
        annotations = self.state.annotations
        for audit in self.state.audits:
            if audit.is_withdrawn or audit.stored.is_delivered or not audit.certificate:
                continue
            changes = ChangeSet(annotations, NOBODY)
            for member in audit.certificate.auto_accepted.tolist():
                state = annotations.state(audit.plan.items[member])
                effects: list[Effect] = [AddBox(audit.plan.proposals[member], "unasked")]
                effects += [] if self.whole_images or state.ending else [FinishImage()]
                changes.apply(effects, state, int(self.items.label[state.item]))
            return self.step_of("auto-accept", changes, delivers=audit.plan.batch)
        return None

    def describe_certificate(self) -> str | None:
        found = [audit.certificate for audit in self.state.audits if not audit.is_withdrawn]
        if not (passed := [each for each in found if each and each.passed]):
            return (
                "A person has seen every box, and may have erred. Nothing is certified by an audit."
            )
        unseen = sum(len(each.auto_accepted) for each in passed)
        correct = sum(each.fewest_correct for each in passed)
        return (
            f"{unseen:,} boxes were auto-accepted. At {1 - self.state.risk_taken:.1%} confidence,"
            f" audits certify that an annotator would have accepted {correct:,} or more of them at"
            f" IoU {self.threshold:g}: a precision of {floor(1000 * correct / unseen) / 1000}. A"
            " person has seen every other box. Recall is not certified."
        )

    def status(self, most: int | None) -> Status:
        annotations, time = self.state.annotations, self.state.summary.time
        progress = self.progress()
        sources = (s for s in KEPT if s in self.sources or s == "relabelled")
        counts = {source: int(annotations.in_result(source).sum()) for source in sources}
        boxes, drawing = sum(counts.values()), time.mean("draw")
        drawing = self.given_times.draw_seconds if drawing is None else drawing
        spent = sum(seconds for action, seconds in time.seconds.items() if action not in _UNSAVED)
        return {
            self.unit: progress.total,
            "finished": progress.done,
            "boxes": boxes,
            **counts,
            "audits": list(map(audit_status, self.state.audits)),
            "seconds_per_box": time.total / boxes if boxes else None,
            **{key: getattr(self.times, key) for key in KEYS},
            "hours_saved": ((boxes - counts.get("existing", 0)) * drawing - spent) / 3600,
            "hours_left": progress.seconds_left and progress.seconds_left / 3600,
            "learner": {"lags": self.learning_lags},
        }

    def describe_results(self, status: Status) -> list[str]:
        s = status
        others = "".join(f", {s[key]:,} {name}" for key, name in _OTHERS.items() if s.get(key))
        return [
            f"Finished: {s['finished']:,} of {s[self.unit]:,} {self.unit},"
            f" {s['skipped_count']:,} of them skipped. Boxes: {s['drawn']:,} drawn{others} and"
            f" {s['verified']:,} verified.",
            *map(describe_audit, s["audits"]),
        ]
