"""What a campaign has so far: the answers and edits that count, and the boxes that they give."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from iad_cli.campaign.audits import LoggedAudit
from iad_cli.campaign.events import Answer, Audit, Box, Edit, Entry

SOURCES = {"box": "drawn", "yes": "verified", "relabel": "relabelled", "unasked": "unasked"}
"""This is the source of the box that each answer gives. An edit may make it `mended`."""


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
        dialogs: These are the answers that count, by item.
        edits: These are the edits that count, by item.
        entries: These are all that have ever counted, by number.
        tally: This counts the answers that count, by kind of question and answer.
        finished: (N,) says which items need no further question. That includes the `skipped`.
        order: Its keys are the finished items, in the order in which they were finished.
        reserved: (N,) says which items wait for an audit to go on.
        changed: This lists an item whenever it changes, so that readers can keep their place.
    """

    def __init__(self, items: int) -> None:
        self.dialogs: dict[int, list[Answer]] = {}
        self.edits: dict[int, list[Edit]] = {}
        self.entries: dict[int, Entry] = {}
        self.tally: Counter[tuple[str, str]] = Counter()
        self.finished, self.skipped, self.reserved, self.begun = np.zeros((4, items), dtype=bool)
        self.order: dict[int, None] = {}
        self.audits: list[LoggedAudit] = []
        self.changed: list[int] = []
        self._lost_boxes: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._boxes: dict[int, list[Delivered]] = {}
        self._sources: Counter[str] = Counter()
        self._delivered_to = 0

    def boxes(self, item: int) -> list[Delivered]:
        self._deliver()
        return self._boxes.get(item, [])

    @property
    def sources(self) -> Counter[str]:
        """Count the boxes by their source."""
        self._deliver()
        return self._sources

    @property
    def open_audit(self) -> LoggedAudit | None:
        return next((audit for audit in self.audits if audit.is_open), None)

    def audit_of(self, item: int) -> LoggedAudit | None:
        """Return the audit that has a box of this item still undecided, if one does."""
        return next((a for a in self.audits if a.awaited(item) or a.unsampled(item)), None)

    def counts(self, entry: Entry) -> bool:
        table = self.dialogs if isinstance(entry, Answer) else self.edits
        return any(each is entry for each in table.get(entry.item, []))

    def begin_audit(self, event: Audit) -> None:
        self.audits.append(LoggedAudit(event, 1 + sum(len(a.items) for a in self.audits)))
        self._follow(self.audits[-1])

    def add(self, entry: Entry) -> None:
        self.entries[entry.number] = entry
        if isinstance(entry, Edit):
            self.edits.setdefault(entry.item, []).append(entry)
            self.changed.append(entry.item)
            return
        self.dialogs.setdefault(entry.item, []).append(entry)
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
                if entry.number in audit.members:
                    audit.withdraw(audit.members.pop(entry.number))
                    self._follow(audit)

    def _refresh(self, item: int) -> None:
        """An item that has lost a box since it was finished needs another look."""
        dialog, lost = self.dialogs[item], self._lost_boxes.get(item)
        is_finished = bool(dialog) and dialog[-1].ends and not dialog[-1].waits
        if is_finished and lost and dialog[-1].answer != "unasked":
            is_finished = dialog[-1].number > max(lost.values())
        if is_finished or item in self.order:
            self.finished[item] = is_finished
            self.skipped[item] = is_finished and dialog[-1].answer == "skip"
            self.order.pop(item, None)
            self.order |= {item: None} if is_finished else {}
        self.begun[item] = bool(dialog)
        self.changed.append(item)

    def _follow(self, audit: LoggedAudit) -> None:
        """Release the items that an audit asks about, and all of them once it has ended."""
        self.reserved[audit.items] = False
        self.reserved[audit.waiting] = True
        for answer in audit.unasked():
            self.add(answer)

    def _deliver(self) -> None:
        for item in set(self.changed[self._delivered_to :]):
            self._sources.subtract(box.source for box in self._boxes.get(item, []))
            self._boxes[item] = deliver(self.dialogs.get(item, ()), self.edits.get(item, ()))
            self._sources.update(box.source for box in self._boxes[item])
        self._delivered_to = len(self.changed)
