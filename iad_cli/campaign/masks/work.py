"""What both kinds of work on masks have in common."""

from abc import abstractmethod
from collections import Counter
from pathlib import Path
from typing import Literal

import numpy as np

from iad_cli.campaign.annotations import Delivered
from iad_cli.campaign.audits import risk_taken
from iad_cli.campaign.events import NOBODY, Answer
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.work import Work
from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.masks import mask_box
from iad_cli.jobs.masks.tree import Forest
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

_FOREST = ("children", "order", "start", "size", "score")
"""A forest's arrays are stored under these names."""


def pack_forest(forest: Forest) -> Tensors:
    arrays = {name: getattr(forest, name) for name in _FOREST}
    return with_prefix("forest", arrays | {"roots": np.array(list(forest.roots.items()))})


def unpack_forest(arrays: Tensors) -> Forest:
    stored = without_prefix("forest", arrays)
    return Forest(dict(stored["roots"].tolist()), **{name: stored[name] for name in _FOREST})


class MaskWork(Work):
    """An item has one mask at most, and may get it without a question of its own."""

    UNSEEN: str
    """This is the source of such a mask."""

    def __init__(self, state: CampaignState, folder: Path) -> None:
        super().__init__(state, folder)
        assert isinstance(self.job.settings, MaskCampaignSettings)
        self.settings, self.group = self.job.settings, self.job.items.label
        self._changed: list[int] = []
        self._kept = np.zeros(len(self.group), dtype=bool)
        self._seen = self._answered_to = 0

    @abstractmethod
    def accepted(self) -> Ints:
        """Return the items that have a mask."""

    @abstractmethod
    def certified_precision(self) -> float | None:
        """Return an audit's bound on the precision of the accepted masks, once there is one."""

    @abstractmethod
    def score(self, items: Ints) -> Floats:
        """Return the segmenter's score for each item."""

    @property
    def confidence(self) -> float:
        """Return the confidence with which all of the job's audits hold together."""
        return min(self.settings.audit.confidence, 1 - risk_taken(self.annotations.audits))

    def verified(self) -> Ints:
        """Return the items whose mask a person has accepted, discarded ones too."""
        return np.array(
            sorted(item for item in self.annotations.order if self.accepting(item)), int
        )

    def accepting(self, item: int) -> Answer | None:
        """Return the answer that gave an item its mask, if one did."""
        dialog = self.annotations.dialogs.get(item)
        return dialog[-1] if dialog and dialog[-1].answer in ("yes", "mend") else None

    def discarded(self) -> list[int]:
        edits = self.annotations.edits.items()
        return [item for item, made in edits if any(not edit.approves for edit in made)]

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
        if not (self.changed and self._kept[item]):
            return []
        items, given = self.job.items, self.accepting(item)
        box = tuple(mask_box(self.mask(item), items.images.sizes[items.image[item]]).tolist())
        if given is None:
            return [Delivered(~item, box, None, self.UNSEEN, NOBODY, 0)]
        source, seconds = (
            "mended" if given.mask else "verified",
            sum(a.seconds for a in self.annotations.dialogs[item]),
        )
        return [Delivered(given.number, box, None, source, given.annotator, seconds)]

    def mask(self, item: int) -> str:
        return self.job.items.counts[item]

    def count_by(self, field: Literal["label", "annotator"]) -> Counter[int]:
        if field == "label":
            return Counter(self.group[self.accepted()].tolist())
        return Counter(
            given.annotator for item in self.accepted().tolist() if (given := self.accepting(item))
        )

    @property
    def judging(self) -> float:
        return self.mean_seconds("mask", self.settings.question_seconds)

    def doubts(self, item: Ints, number: Ints, boxes: Floats) -> Floats:
        return np.where(number != 0, 1 - self.score(item).clip(0, 1), np.nan)

    def lacking(self) -> list[dict[str, object]]:
        """Return the objects without a mask or, if objects are unknown, such images and classes."""
        items, has = self.job.items, self.accepted()
        if "boxes" in self.job.arrays:
            rows = np.setdiff1d(np.arange(len(items)), has)
            found = zip(
                items.image[rows],
                items.label[rows],
                self.job.arrays["boxes"][rows].round(2).tolist(),
                strict=True,
            )
            return [
                {"image": items.images.names[i], "class": self.job.classes[c], "box": box}
                for i, c, box in found
            ]
        count = len(self.job.classes)
        keys = items.image * count + items.label
        pairs = np.setdiff1d(self.job.arrays.get("pairs", keys), keys[has]).tolist()
        return [
            {"image": items.images.names[key // count], "class": self.job.classes[key % count]}
            for key in pairs
        ]
