"""The log of campaign formats 1 to 4, replayed as far as its migration needs.

That log held answers and edits, and other events that took them out or brought them back.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from iad_cli.engine.annotations import NOBODY, Box


class OldEvent(Struct, gc=False):
    """Any event of such a log. An `entry` is an answer or an edit."""

    event: str
    number: int = 0
    annotator: int = NOBODY
    item: int = 0
    position: int = -1
    kind: str = ""
    answer: str = ""
    box: Box | None = None
    label: int | None = None
    relabel: int | None = None
    mask: str | None = None
    seconds: float = 0
    ends: bool = False
    waits: bool = False
    target: int = 0
    approves: bool = False
    entries: tuple[int, ...] = ()
    outcome: str = ""
    first: int = 0
    action: str = ""
    entry: "OldEvent | None" = None
    out: tuple[int, ...] = ()
    back: tuple[int, ...] = ()
    withdrawn: tuple[int, ...] = ()
    reinstated: tuple[int, ...] = ()
    undoes: int | None = None

    @property
    def gives_box(self) -> bool:
        return self.box is not None and self.answer in ("yes", "box", "relabel", "unasked")


@dataclass
class OldItem:
    """The entries that count for one item, in one layer.

    Attributes:
        lost: When each box's answer was taken out, by the answer's number.
    """

    entries: list[OldEvent] = field(default_factory=list)
    lost: dict[int, int] = field(default_factory=dict)

    @property
    def answers(self) -> list[OldEvent]:
        return [each for each in self.entries if each.event == "answer"]


class OldLog:
    """The entries that count, by item and layer.

    Attributes:
        widened: Each time that the job gained classes, with the first new one.
    """

    def __init__(self) -> None:
        self.items: defaultdict[tuple[int, int], OldItem] = defaultdict(OldItem)
        self.entries: dict[int, OldEvent] = {}
        self.widened: list[OldEvent] = []
        self._swaps: set[tuple[int, int]] = set()

    def add(self, entry: OldEvent, layer: int = 0) -> None:
        self.entries[entry.number] = entry
        insort(self.items[entry.item, layer].entries, entry, key=lambda each: each.number)

    def take_out(self, numbers: Iterable[int], when: int, layer: int = 0) -> None:
        for entry in map(self.entries.__getitem__, numbers):
            if entry in (own := self.items[entry.item, layer]).entries:
                own.entries.remove(entry)
                own.lost |= {entry.number: when} if entry.gives_box else {}

    def bring_back(self, numbers: Iterable[int], when: int) -> None:
        for entry in map(self.entries.__getitem__, numbers):
            self.items[entry.item, 0].lost.pop(entry.number, None)
            self._swaps.add((entry.number, when))
            self.add(entry)

    def ending(self, item: int, layer: int) -> OldEvent | None:
        """Return the answer that ended an item, unless it lost a box or gained a class since."""
        own = self.items[item, layer]
        last = next((each for each in reversed(own.entries) if each.event == "answer"), None)
        if not last or not last.ends or last.waits:
            return None
        if layer or last.answer in ("unasked", "skip"):
            return last
        has_lost = any(
            box < last.number < when and (last.number, when) not in self._swaps
            for box, when in own.lost.items()
        )
        return None if has_lost or self.widening_after(last) else last

    def widening_after(self, entry: OldEvent) -> OldEvent | None:
        return next((each for each in self.widened if each.number > entry.number), None)
