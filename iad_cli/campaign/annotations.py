"""What a campaign has so far: the answers and edits that count, and the boxes that they give."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from iad_cli.campaign.audits import LoggedAudit
from iad_cli.campaign.events import NO_BOX, Answer, Audit, Box, Edit, Entry, Review, Widen
from iad_cli.core.arrays import Ints

SOURCES = {"box": "drawn", "yes": "verified", "relabel": "relabelled", "unasked": "unasked"}
"""This is the source of the box that each answer gives. An edit may make it `mended`."""

_number = attrgetter("number")


class Delivered(Struct, gc=False):
    """This is a box of the result.

    Attributes:
        number: It is known by the number of the answer that gave it, however it was edited.
        label: This is its class, where its item is a whole image.
        annotator: They gave it, or changed it last.
        seconds: This is the time of all questions since the item's last box, and of its edits.
    """

    number: int
    box: Box
    label: int | None
    source: str
    annotator: int
    seconds: float


def deliver(dialog: Sequence[Answer], edits: Sequence[Edit] = ()) -> list[Delivered]:
    """Return the boxes that an item's answers give, once its edits are made."""
    boxes, seconds = {}, 0.0
    for a in dialog:
        seconds += a.seconds
        if a.box and a.gives_box:
            label, source = a.label if a.relabel is None else a.relabel, SOURCES[a.answer]
            boxes[a.number] = Delivered(a.number, a.box, label, source, a.annotator, seconds)
            seconds = 0.0
    for edit in edits:
        if edit.box is None:
            boxes.pop(edit.target, None)
        elif edit.target == NO_BOX:
            drawn = edit.box, edit.label, "drawn", edit.annotator, edit.seconds
            boxes[edit.number] = Delivered(edit.number, *drawn)
        elif old := boxes.get(edit.target):
            source, seconds = _source_after(old, edit), old.seconds + edit.seconds
            boxes[old.number] = Delivered(
                old.number, edit.box, edit.label, source, edit.annotator, seconds
            )
    return list(boxes.values())


def _source_after(old: Delivered, edit: Edit) -> str:
    if old.source == "drawn" and old.annotator == edit.annotator:
        return "drawn"
    return "relabelled" if edit.box == old.box and old.source != "mended" else "mended"


class Annotations:
    """Entries are added as they come to count, and may be taken out again.

    Attributes:
        dialogs: These are the answers that count, by item, in the order of their numbers.
        edits: These are the edits that count, by item.
        entries: These are all that have ever counted, by number.
        tally: This counts the answers that count, by kind of question and answer.
        finished: (N,) says which items need no further question. That includes the `skipped`,
            and the `absent` pairs, which have no box as their class was said not to be there.
        order: Its keys are the finished items, in the order in which they were finished.
        reserved: (N,) says which items wait for an audit to go on.
        changed: This lists an item whenever it changes, so that readers can keep their place.
        widening: This is the last time that the job gained a class.
    """

    def __init__(self, labels: Ints) -> None:
        """Begin with no entry for N items, which have these (N,) classes."""
        self.dialogs: dict[int, list[Answer]] = {}
        self.edits: dict[int, list[Edit]] = {}
        self.entries: dict[int, Entry] = {}
        self.tally: Counter[tuple[str, str]] = Counter()
        self.finished, self.skipped, self.absent = np.zeros((3, len(labels)), dtype=bool)
        self.reserved, self.begun = np.zeros((2, len(labels)), dtype=bool)
        self.widening = Widen(0)
        self.order: dict[int, None] = {}
        self.audits: list[LoggedAudit] = []
        self.changed: list[int] = []
        self._lost_boxes: defaultdict[int, dict[int, int]] = defaultdict(dict)
        """This is when each box's answer was taken out, by item."""
        self._swaps: set[tuple[int, int]] = set()
        """Each is an entry and a step that brought it back, in the place of what that took out."""
        self._boxes: dict[int, list[Delivered]] = {}
        self._labels: list[int] = labels.tolist()
        self._counts: Counter[tuple[str, int, int]] = Counter()
        self._delivered_to = 0

    def boxes(self, item: int) -> list[Delivered]:
        self._deliver()
        return self._boxes.get(item, [])

    def count_by(self, field: Literal["source", "label", "annotator"]) -> Counter[Any]:
        """Count the boxes by one of their fields."""
        self._deliver()
        counts, place = Counter[Any](), ("source", "label", "annotator").index(field)
        for key, count in self._counts.items():
            counts[key[place]] += count
        return counts

    @property
    def open_audit(self) -> LoggedAudit | None:
        return next((audit for audit in self.audits if audit.is_open), None)

    def audit_of(self, item: int) -> LoggedAudit | None:
        """Return the audit that has a box of this item still undecided, if one does."""
        return next((a for a in self.audits if a.awaited(item) or a.unsampled(item)), None)

    def counts(self, entry: Entry) -> bool:
        table = self.dialogs if isinstance(entry, Answer) else self.edits
        return any(each is entry for each in table.get(entry.item, []))

    def of_item(self, item: int) -> list[Entry]:
        """Return all of an item's entries that count."""
        return [*self.dialogs.get(item, ()), *self.edits.get(item, ())]

    def begin_audit(self, event: Audit) -> None:
        self.audits.append(LoggedAudit(event, 1 + sum(len(a.items) for a in self.audits)))
        self._follow(self.audits[-1])

    def add(self, entry: Entry) -> None:
        self.entries[entry.number] = entry
        if isinstance(entry, Edit):
            insort(self.edits.setdefault(entry.item, []), entry, key=_number)
            self.changed.append(entry.item)
            return
        insort(self.dialogs.setdefault(entry.item, []), entry, key=_number)
        self.tally[entry.kind, entry.answer] += 1
        self._refresh(entry.item)
        for audit in self.audits:
            if audit.is_open and audit.take(entry):
                self._follow(audit)

    def take_out(self, entries: Iterable[Entry], when: int) -> None:
        """Let entries count no more, from the log's row `when` on."""
        for entry in entries:
            if isinstance(entry, Edit):
                self.edits[entry.item].remove(entry)
                self.changed.append(entry.item)
                continue
            self.dialogs[entry.item].remove(entry)
            self.tally[entry.kind, entry.answer] -= 1
            if entry.gives_box:
                self._lost_boxes[entry.item][entry.number] = when
            self._refresh(entry.item)
            for audit in self.audits:
                if entry.number in audit.members and not audit.rests_on(entry.number):
                    audit.withdraw(audit.members.pop(entry.number))
                    self._follow(audit)

    def review(self, step: Review) -> None:
        for audit in self.audits:
            if audit.event.batch in (*step.withdrawn, *step.reinstated):
                audit.is_withdrawn = audit.event.batch in step.withdrawn
                self.reserved[audit.items] = False
        self.take_out([self.entries[number] for number in step.out], step.number)
        for entry in (self.entries[number] for number in step.back):
            self._lost_boxes[entry.item].pop(entry.number, None)
            self._swaps.add((entry.number, step.number))
            self.add(entry)
        if step.entry:
            step.entry.number = step.number
            self.add(step.entry)

    def widen(self, widening: Widen) -> None:
        self.widening = widening
        for item in list(self.order):
            self._refresh(item)

    def _refresh(self, item: int) -> None:
        """An item needs another look if it has lost a box, or the job gained a class, since."""
        dialog, lost = self.dialogs[item], self._lost_boxes.get(item)
        is_finished = bool(dialog) and dialog[-1].ends and not dialog[-1].waits
        if is_finished and dialog[-1].answer not in ("unasked", "skip"):
            ended = dialog[-1].number
            has_lost = lost and any(
                box < ended < when and (ended, when) not in self._swaps
                for box, when in lost.items()
            )
            is_finished = ended > self.widening.number and not has_lost
        if is_finished or item in self.order:
            self.finished[item] = is_finished
            self.skipped[item] = is_finished and dialog[-1].answer == "skip"
            is_denied = is_finished and dialog[-1].answer == "absent"
            self.absent[item] = is_denied and not any(answer.gives_box for answer in dialog)
            self.order.pop(item, None)
            self.order |= {item: None} if is_finished else {}
        self.begun[item] = bool(dialog)
        self.changed.append(item)

    def _follow(self, audit: LoggedAudit) -> None:
        """Release the items that an audit asks about, and all of them once it has ended."""
        self.reserved[audit.items] = False
        self.reserved[audit.waiting] = True
        for answer in [] if audit.is_withdrawn else audit.unasked():
            self.add(answer)

    def _deliver(self) -> None:
        for item in set(self.changed[self._delivered_to :]):
            self._count(item, -1)
            self._boxes[item] = deliver(self.dialogs.get(item, ()), self.edits.get(item, ()))
            self._count(item, 1)
        self._delivered_to = len(self.changed)

    def _count(self, item: int, each: int) -> None:
        for box in self._boxes.get(item, ()):
            label = self._labels[item] if box.label is None else box.label
            self._counts[box.source, label, box.annotator] += each
