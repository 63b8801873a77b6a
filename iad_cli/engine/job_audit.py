"""An audit within a job, which reads its answers from the annotations."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from iad_cli.core.arrays import Bools, Ints
from iad_cli.engine.annotations import Annotations, Proposal
from iad_cli.engine.audit import Audit
from iad_cli.engine.log import AuditPlan


class AuditRecord(Struct):
    """All that must be stored of an audit.

    Attributes:
        answers: For each answered member, the id of the annotation that says so, and the verdict.
        is_withdrawn: Whether work that the audit rests on was taken out.
        is_delivered: Whether its boxes have been auto-accepted.
    """

    plan: AuditPlan
    answers: dict[int, tuple[int, bool]] = {}
    is_withdrawn: bool = False
    is_delivered: bool = False


class JobAudit(Audit):
    """An audit whose members are the places of its plan's proposals, each of one of `items`."""

    def __init__(self, record: AuditRecord) -> None:
        self.stored, self.plan, plan = record, record.plan, record.plan
        self.items: Ints = np.array(plan.items)
        rules = plan.looks, plan.confidence, plan.precision
        super().__init__(np.arange(len(self.items)), *rules)
        while known := [member for member in self.pending().tolist() if member in record.answers]:
            self.record(np.array(known), np.array([record.answers[each][1] for each in known]))

    @property
    def is_withdrawn(self) -> bool:
        return self.stored.is_withdrawn

    @property
    def is_open(self) -> bool:
        return self.certificate is None and not self.is_withdrawn

    def awaited(self, item: int) -> Proposal | None:
        """Return the next of an item's proposals that awaits an answer."""
        pending = self.pending()
        members = pending[self.items[pending] == item]
        return self.plan.proposals[members[0]] if len(members) else None

    def undecided(self) -> Ints:
        """Return the items with a proposal that awaits an answer, or is not sampled so far."""
        return np.r_[self.items[self.pending()], self.items[self.sample_size :]]

    def relies_on(self) -> set[int]:
        """Return the ids of the annotations that a conclusion has been drawn from."""
        settled = self.settled_size
        return {id for member, (id, _) in self.stored.answers.items() if member < settled}

    def update(self, annotations: Annotations, items: Iterable[int]) -> None:
        """Take in the answers about some items that have changed."""
        answers, sampled = self.stored.answers, self.items[: self.sample_size]
        members = np.flatnonzero(np.isin(sampled, list(items)))
        while len(members := members[members >= self.settled_size]):
            size = self.sample_size
            for member in members.tolist():
                if answers.pop(member, None):
                    self.withdraw(member)
            found = {m: a for m in members.tolist() if (a := self._answer(annotations, m))}
            answers |= found
            yes = np.array([verdict for _, verdict in found.values()], dtype=bool)
            self.record(np.array(list(found), dtype=int), yes)
            members = np.arange(size, self.sample_size)  # a further look may have begun

    def _answer(self, annotations: Annotations, member: int) -> tuple[int, bool] | None:
        """Anything but a plain yes counts against a proposal, and so does ending its item."""
        state, proposal = annotations.state(self.plan.items[member]), self.plan.proposals[member]
        found = next((each for each in state.annotations if each.shows(proposal)), state.ending)
        return (found.id, found.source in ("verified", "reviewed")) if found else None


def plan_of(
    audit: Audit, batch: int, items: Ints, proposals: list[Proposal], precision: float
) -> AuditPlan:
    """Return the plan of an audit whose population is these proposals, of these items."""
    return AuditPlan(batch, items.tolist(), proposals, audit.looks, audit.confidence, precision)


def among_untouched(plan: AuditPlan, untouched: Bools) -> AuditPlan | None:
    """Return a plan without the items that were begun since it was made, if any look is left."""
    kept = np.flatnonzero(untouched[plan.items]).tolist()
    looks = [size for size in plan.looks if size < len(kept)]
    items, proposals = [plan.items[i] for i in kept], [plan.proposals[i] for i in kept]
    return replace(plan, items=items, proposals=proposals, looks=looks) if looks else None
