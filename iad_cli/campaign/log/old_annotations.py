"""The annotations that the entries of a log of formats 1 to 4 stand for."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from iad_cli.campaign.log.old_log import OldEvent, OldLog
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.masks import mask_box
from iad_cli.engine.annotations import NONE, OWNER, Annotation, Box, Proposal
from iad_cli.engine.question import Answer, Question

Key = tuple[int, str]
"""The number of the entry that made an annotation, and the part that this is of the entry."""

_KEPT = {"yes": "verified", "relabel": "relabelled", "box": "drawn", "unasked": "unasked"}
_ACTIONS = {"box": "draw", "done": "finish", "relabel": "relabel", "skip": "skip", "absent": "skip"}


class OldAnnotations:
    def __init__(self, spec: JobSpec, log: OldLog) -> None:
        self.spec, self.log = spec, log
        offered = spec.arrays.get("offers.counts")
        self._masks = spec.counts if offered is None else offered.tobytes().decode().split()
        self._owners = spec.arrays.get("offers.item", np.arange(len(spec.items)))
        self.audited_masks: dict[int, int] = {}

    def proposal(self, item: int, box: Box | None, label: int | None) -> Proposal | None:
        """Return what an answer was about. For masks, its `label` was the mask's number."""
        items, row = self.spec.find(item)
        if self.spec.kind != "masks":
            return box and Proposal(box, int(items.label[row]) if label is None else label)
        if item < 0:
            return self.spec.controls.proposal(row)
        first = self.audited_masks.get(item, int(self._owners.searchsorted(item)))
        mask = first if label is None else label
        return Proposal(self._box(item, self._masks[mask]), int(items.label[row]), mask)

    def asked(self, old: OldEvent) -> tuple[str, Question, Answer]:
        """Return an old answer's action, its question, and the answer itself."""
        shown = None if old.answer == "box" else self.proposal(old.item, old.box, old.label)
        is_last = old.ends and old.answer in ("yes", "no") and not old.waits
        question = Question(old.kind, old.item, (shown,) if shown else (), is_last)
        label = old.label if old.answer == "box" else old.relabel
        drawn = old.box if old.answer == "box" else None
        answer = Answer(old.answer, old.seconds, drawn, NONE if label is None else label)
        return _ACTIONS.get(old.answer, old.kind.replace("mask", "verify")), question, answer

    def of_item(self, item: int, layer: int) -> dict[Key, Annotation]:
        """Return an item's annotations in a layer, without their ids."""
        found: dict[Key, Annotation] = {}
        own, ending, unspent = self.log.items[item, layer], self.log.ending(item, layer), 0.0
        for old in own.answers:
            unspent += old.seconds
            parts = self._parts(old, ending, any(each.is_kept for each in found.values()))
            if old.answer == "done" and "outdated" in parts:
                found = {key: each for key, each in found.items() if key[1] != "outdated"}
            timed = next((s for s in parts if s in (*_KEPT.values(), "mended")), [None, *parts][-1])
            for source, fields in parts.items():
                seconds, unspent = (unspent, 0) if source == timed else (0, unspent)
                about: dict[str, Any] = fields | {
                    "annotator": old.annotator,
                    "seconds": seconds,
                    "layer": layer,
                }
                found[old.number, source] = Annotation(0, item, source, **about)
        for old in own.entries:
            if old.event == "edit":
                self._edit(found, old)
        return found

    def _parts(
        self, old: OldEvent, ending: OldEvent | None, has_box: bool
    ) -> dict[str, dict[str, Any]]:
        items, row = self.spec.find(old.item)
        shown, tag = self.proposal(old.item, old.box, old.label), {"label": int(items.label[row])}
        names = ("box", "label", "candidate", "mask") if shown else ()
        fields = {name: getattr(shown, name) for name in names}
        parts: dict[str, dict[str, Any]] = {}
        if shown and old.answer in _KEPT:
            parts[_KEPT[old.answer]] = fields | (
                {} if old.relabel is None else {"label": old.relabel}
            )
        elif shown and (old.kind, old.answer) != ("mask", "skip"):
            parts["rejected"] = fields
        elif (old.kind, old.answer) == ("present", "yes"):
            parts["present"] = tag
        if old.mask:
            parts["mended"] = fields | {"mask": old.mask, "box": self._box(old.item, old.mask)}
        if old is ending:
            is_absent = old.answer == "absent" and not has_box
            parts["skipped" if old.answer == "skip" else "absent" if is_absent else "finished"] = (
                tag
            )
        elif old.answer == "done" and (widening := self.log.widening_after(old)):
            parts["outdated"] = {"label": widening.first}
        return parts

    def _edit(self, found: dict[Key, Annotation], edit: OldEvent) -> None:
        kept = [key for key, each in found.items() if each.is_kept]
        key = next((key for key in kept if key[0] == edit.target), None)
        label = int(self.spec.items.label[edit.item]) if edit.label is None else edit.label
        made = Annotation(
            0, edit.item, "drawn", edit.box, label, NONE, edit.annotator, edit.seconds
        )
        if edit.approves:
            found |= {
                k: replace(each, approved=True) for k, each in found.items() if k[0] < edit.number
            }
        elif self.spec.kind == "masks" and not kept:  # the owner discarded one that nobody had seen
            shown = self.proposal(edit.item, None, None)
            assert shown
            found[edit.number, "deleted"] = replace(
                made, source="deleted", box=shown.box, candidate=shown.candidate
            )
            if not any(source in ("finished", "skipped") for _, source in found):
                found[edit.number, "finished"] = replace(made, source="finished")
        elif self.spec.kind == "masks":
            found[kept[0]] = replace(found[kept[0]], source="deleted", annotator=OWNER)
        elif not edit.target and edit.box:
            found[edit.number, "drawn"] = made
        elif key:
            old = found[key]
            is_own = old.source == "drawn" and old.annotator == edit.annotator
            is_relabelled = edit.box == old.box and old.source != "mended"
            source = "drawn" if is_own else "relabelled" if is_relabelled else "mended"
            changed = (
                {"source": source, "box": edit.box, "label": label}
                if edit.box
                else {"source": "deleted"}
            )
            seconds = old.seconds + edit.seconds
            found[key] = replace(
                old, annotator=edit.annotator, seconds=seconds, approved=False, **changed
            )

    def _box(self, item: int, counts: str) -> Box:
        return tuple(mask_box(counts, self.spec.items.size(item)).tolist())
