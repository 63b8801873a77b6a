"""What a strategy learns from: proposals whose answers are known, and how they became known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Floats,
    Ints,
    leading_false,
    owners,
    protect,
    ranks,
    take_groups,
)
from iad_cli.core.boxes import iou
from iad_cli.engine.dialogs.questions import NO_PROPOSAL, Transcript
from iad_cli.engine.dialogs.series import Series
from iad_cli.storage.tensors import Tensors, with_prefix, without_prefix

UNKNOWN, GIVEN, ASKED, BY_DRAWN_BOX, BY_VERIFIED_BOX = range(5)
"""An answer is unknown, a training fold's label, the annotator's, or inferred from a box."""

NEAR_IOU = 0.1
"""A proposal that overlaps the delivered box less than this may be on another object."""


@dataclass(frozen=True)
class AnsweredProposals:
    """The N proposals of P dialogs, each of which has at least one answer.

    Attributes:
        series: This holds the proposals, whether or not their answers are known.
        image: (P,) is each dialog's image, so that validation can hold out whole images.
        accepted: (N,) holds the answers, and is false where they are unknown.
        source: (N,) says how each became known, such as `GIVEN`.
        margin: (N,) is the IoU by which a proposal passes, or fails; NaN where that is unknown.
        turn: (N,) counts the questions of its dialog before it; -1 if it was not asked.
    """

    series: Series
    image: Ints
    accepted: Bools
    source: Ints
    margin: Floats
    turn: Ints

    def __post_init__(self) -> None:
        protect(self)

    @classmethod
    def given(cls, series: Series, image: Ints, margin: Floats) -> "AnsweredProposals":
        """Return a training fold's, whose (N,) `margin` is known for every proposal."""
        source, turn = np.full(len(margin), GIVEN, np.int8), np.full(len(margin), -1, np.int32)
        return cls(series, image, margin >= 0, source, margin, turn)._with_answers()

    @classmethod
    def from_dialogs(
        cls, series: Series, image: Ints, transcript: Transcript, alpha: float | None
    ) -> "AnsweredProposals":
        """Return what dialogs have shown, with no ground truth.

        A proposal that was asked has its answer. If `alpha` is given, any other is accepted if it
        matches the dialog's box, rejected if it is a near miss, and unknown if it is elsewhere.
        """
        count, shown = len(series.rows), transcript.shown
        source, accepted = np.full(count, UNKNOWN, np.int8), np.zeros(count, dtype=bool)
        margin, turn = np.full(count, np.nan), np.full(count, -1, np.int32)
        if alpha is not None:
            ends = transcript.take(transcript.drawn | (transcript.accepted & shown))
            offsets, rows = take_groups(series.offsets, ends.dialog)
            overlap = iou(series.boxes[rows], ends.boxes[owners(offsets)])
            near = overlap >= min(NEAR_IOU, alpha)
            rows, drawn = rows[near], ends.drawn[owners(offsets)][near]
            source[rows] = np.where(drawn, BY_DRAWN_BOX, BY_VERIFIED_BOX)
            accepted[rows], margin[rows] = overlap[near] >= alpha, overlap[near] - alpha

        asked = transcript.take(shown & (transcript.proposal != NO_PROPOSAL))
        asked = asked.take(np.argsort(asked.dialog, kind="stable"))
        rows = asked.proposal
        source[rows], accepted[rows], margin[rows] = ASKED, asked.accepted, np.nan
        turn[rows] = np.arange(len(rows)) - asked.dialog.searchsorted(asked.dialog)
        return cls(series, image, accepted, source, margin, turn)._with_answers()

    @classmethod
    def join(cls, parts: Sequence["AnsweredProposals"]) -> "AnsweredProposals":
        columns = zip(*((part.image, *part._columns()) for part in parts), strict=True)
        return cls(Series.join([part.series for part in parts]), *map(np.concatenate, columns))

    def take(self, dialogs: Ints) -> "AnsweredProposals":
        rows = take_groups(self.series.offsets, dialogs)[1]
        series = self.series.take(dialogs)
        return AnsweredProposals(series, self.image[dialogs], *self._columns(rows))

    def known(self) -> "AnsweredProposals":
        """Return only the proposals whose answers are known and that a dialog could reach.

        No dialog in score order gets past an accepted proposal, so later ones are not inferred.
        """
        offsets = self.series.offsets
        reached = ranks(offsets) <= leading_false(offsets, self.accepted)[owners(offsets)]
        inferred = (self.source == BY_DRAWN_BOX) | (self.source == BY_VERIFIED_BOX)
        kept = (self.source != UNKNOWN) & (reached | ~inferred)
        if kept.all():
            return self
        columns = self._columns(np.flatnonzero(kept))
        return AnsweredProposals(self.series.keep(kept), self.image, *columns)._with_answers()

    def to_tensors(self) -> Tensors:
        columns = {name: column for name, column in vars(self).items() if name != "series"}
        return columns | with_prefix("series", vars(self.series))

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "AnsweredProposals":
        columns = {name: column for name, column in tensors.items() if "." not in name}
        return cls(Series(**without_prefix("series", tensors)), **columns)

    def _columns(self, rows: Ints | slice = slice(None)) -> tuple[Bools, Ints, Floats, Ints]:
        return self.accepted[rows], self.source[rows], self.margin[rows], self.turn[rows]

    def _with_answers(self) -> "AnsweredProposals":
        has_answer = (
            leading_false(self.series.offsets, self.source != UNKNOWN) < self.series.lengths
        )
        return self if has_answer.all() else self.take(np.flatnonzero(has_answer))
