"""Effects: what an answer or an edit does to the annotations of its item.

Each effect is logged as the `Change` that it made, which names one annotation and has an inverse.
Labels, undo, review, status and export read nothing else, so they need to know no question type.
"""

from collections.abc import Iterable
from math import isfinite
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import (
    ADDED,
    ENDINGS,
    NONE,
    Annotation,
    Annotations,
    Box,
    Change,
    ItemState,
    Proposal,
)
from iad_cli.engine.question import as_plain

BoxSource = Literal[
    "verified", "reviewed", "relabelled", "mended", "drawn", "clicked", "unasked", "propagated"
]


class AddBox(Struct, frozen=True):
    """Add a box or a mask to the result. `placed` says which edges a person has put right."""

    proposal: Proposal
    source: BoxSource = "verified"
    placed: tuple[bool, ...] = ()


class RejectCandidate(Struct, frozen=True):
    """Note that a proposal does not fit, so that it is not asked about again."""

    proposal: Proposal


class MoveBox(Struct, frozen=True):
    id: int
    box: Box


class Relabel(Struct, frozen=True):
    id: int
    label: int


class DeleteBox(Struct, frozen=True):
    id: int


class FinishImage(Struct, frozen=True):
    """End the item, or another `item` of a grid: it is complete, skipped, or lacks its class."""

    outcome: Literal["finished", "skipped", "absent"] = "finished"
    item: int = NONE


class MarkPresent(Struct, frozen=True):
    """Note that a pair's class is in its image."""


Effect = AddBox | RejectCandidate | MoveBox | Relabel | DeleteBox | FinishImage | MarkPresent


class ChangeSet:
    """The changes of one step, collected without touching the annotations."""

    def __init__(self, annotations: Annotations, annotator: int) -> None:
        self.annotations, self.annotator = annotations, annotator
        self._next_id = annotations.size
        self._after: dict[int, Annotation | None] = {}

    @property
    def changes(self) -> tuple[Change, ...]:
        found = (Change(self.annotations.get(id), after) for id, after in self._after.items())
        return tuple(change for change in found if change.before or change.after)

    def get(self, id: int) -> Annotation | None:
        return self._after[id] if id in self._after else self.annotations.get(id)

    def put(self, annotation: Annotation) -> None:
        self._after[annotation.id] = annotation

    def remove(self, annotations: Iterable[Annotation]) -> None:
        self._after |= {each.id: None for each in annotations}

    def add(self, annotation: Annotation) -> None:
        """Add an annotation under the next free id."""
        self.put(replace(annotation, id=self._next_id))
        self._next_id += 1

    def revert(self, changes: Iterable[Change]) -> None:
        self._after |= {change.subject.id: change.before for change in changes}

    def apply(self, effects: Iterable[Effect], state: ItemState, label: int = NONE) -> None:
        """Add the changes that effects make to an item. What has no class gets the `label`."""

        def add(source: str, shown: Proposal | None = None, **fields: Any) -> None:
            new = Annotation(
                0, state.item, source, label=label, annotator=self.annotator, layer=state.layer
            )
            if shown:
                own = {k: v for k in ("label", "item") if (v := getattr(shown, k)) != NONE}
                new = replace(new, box=shown.box, candidate=shown.candidate, mask=shown.mask, **own)
            self.add(replace(new, **fields))

        for effect in effects:
            match effect:
                case AddBox(proposal, source, placed):
                    add(source, proposal, placed=_bits(placed))
                case RejectCandidate(proposal):
                    add("rejected", proposal)
                case FinishImage("finished" | "skipped" | "absent" as outcome, item):
                    item = state.item if item == NONE else item
                    self.remove(a for a in state.having(*ENDINGS) if a.item == item)
                    add(outcome, item=item)
                case MarkPresent():
                    add("present")
                case MoveBox(id, box):
                    self._edit(state, id, "mended", box=box)
                case Relabel(id, new_label):
                    self._edit(state, id, "relabelled", label=new_label)
                case DeleteBox(id):
                    self._edit(state, id, "deleted")

    def charge(self, seconds: float) -> None:
        """Share the step's time among its boxes, or else add it to its last annotation."""
        touched = [each for each in self._after.values() if each]
        chosen = [each for each in touched if each.is_kept] or touched[-1:]
        for each in chosen:
            self.put(replace(each, seconds=each.seconds + seconds / len(chosen)))

    def _edit(self, state: ItemState, id: int, source: str, **fields: Any) -> None:
        """Edit a box. One that is edited by the person who drew it still counts as drawn."""
        old = self.get(id)
        if not (old and old.is_kept and old.item == state.item):
            raise IadError(f"This image has no box with the id {id}.")
        is_own_drawing = old.source in ADDED and old.annotator == self.annotator
        if source != "deleted" and (is_own_drawing or old.source == "mended"):
            source = old.source
        if old.box and "box" in fields and not all(old.exact_edges):
            fields["placed"] = old.placed | _bits(moved_edges(old.box, fields["box"]))
        self.put(replace(old, source=source, annotator=self.annotator, approved=False, **fields))


def _bits(flags: Iterable[bool]) -> int:
    return sum(flag << place for place, flag in enumerate(flags))


def moved_edges(old: Box, new: Box) -> tuple[bool, ...]:
    return tuple(before != after for before, after in zip(old, new, strict=True))


def checked_effect(effect: Effect) -> Effect:
    """Return a question type's effect on a whole image as plain data, if it is valid."""
    if not isinstance(effect, Effect):
        raise IadError(f"{effect!r} is not a valid effect.")
    match effect := as_plain(effect):
        case AddBox(Proposal(box)) | RejectCandidate(Proposal(box)) | MoveBox(_, box):
            if not (all(map(isfinite, box)) and box[0] < box[2] and box[1] < box[3]):
                raise IadError(f"{effect!r} has no area. A box is x0, y0, x1, y1.")
    return effect


def edit_effects(old: Annotation, box: Box | None, label: int) -> list[Effect]:
    """Return the effects that give a box this place and class, or with no `box` delete it."""
    if box is None:
        return [DeleteBox(old.id)]
    effects: list[Effect] = [Relabel(old.id, label)] if label != old.label else []
    return [*effects, MoveBox(old.id, box)] if box != old.box else effects
