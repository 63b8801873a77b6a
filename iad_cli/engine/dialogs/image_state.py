"""The state of dialogs about whole images, which go on until every object has its box."""

from dataclasses import dataclass, field, replace

import numpy as np

from iad_cli.core.arrays import (
    Bools,
    Columns,
    Floats,
    Ints,
    best_in_groups,
    offsets_from_owners,
    owners,
    take_groups,
)
from iad_cli.core.boxes import area, intersection, iou
from iad_cli.core.matching import Matcher
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.questions import (
    ACCEPT,
    DRAW,
    NO_PROPOSAL,
    VERIFY,
    Answers,
    Costs,
    Questions,
    Transcript,
)
from iad_cli.engine.dialogs.state import SAME_BOX

SAME_OBJECT = 0.7
"""A candidate that overlaps a delivered box of its class this much is never asked about."""
NEAR = 0.4
"""A no counts against the candidates that overlap its box this much."""


@dataclass(frozen=True)
class ImageCosts(Costs):
    scan_seconds: float
    """Saying that no object of an image lacks its box takes so long."""


@dataclass(frozen=True)
class ImageAnswers(Answers):
    """`DRAW` asks for one more object. An answer that draws none says that nothing is missing.

    Attributes:
        labels: (Q,) is the class that is delivered, or else the one that was asked about, or -1.
        relabelled: (Q,) says whether a box was accepted as another class than was proposed.
    """

    labels: Ints
    relabelled: Bools


@dataclass(frozen=True)
class ImageTranscript(ImageAnswers, Transcript):
    """Its dialogs are the job's images."""

    @classmethod
    def empty(cls) -> "ImageTranscript":
        none = Transcript.empty()
        return cls(**vars(none), labels=none.dialog, relabelled=none.drawn)

    @property
    def sources(self) -> np.ndarray:
        """Return how each delivered box came about, in a word. Other rows have an empty one."""
        cases = self.drawn, self.action == ACCEPT, self.relabelled, self.accepted
        return np.select(cases, ["drawn", "unasked", "relabelled", "verified"], "")


@dataclass(frozen=True)
class Context(Columns):
    """This is what the answers about its image say of each of N candidates.

    Attributes:
        boxed_alike: (N,) is its best IoU with a delivered box of its class.
        boxed: (N,) is its best IoU with any delivered box.
        nested: (N,) is the most that it and a delivered box share, as a part of the smaller.
        refused: (N,) is its best IoU with a box that got a no.
        refusals: (N,) counts the noes to boxes near it.
        yeses: (N,) counts the image's delivered boxes.
        noes: (N,) counts the image's noes.
    """

    boxed_alike: Floats
    boxed: Floats
    nested: Floats
    refused: Floats
    refusals: Floats
    yeses: Floats
    noes: Floats

    @classmethod
    def blank(cls, count: int) -> "Context":
        return cls(*np.zeros((len(cls.__dataclass_fields__), count)))


@dataclass
class ImageState:
    """A dialog verifies candidates, then has the rest drawn, and ends when nothing is missing.

    Attributes:
        candidates: These N boxes never change.
        offsets: (I + 1,) bounds each of the job's images' candidates.
        open: (D,) lists, in rising order, the images that are not finished.
        rejected: (N,) says which candidates can no longer be asked about.
        confirmed: (N,) says which were accepted, with their class.
        context: A candidate's stays as it was when it was asked about, or when drawing began.
    """

    candidates: Candidates
    offsets: Ints
    open: Ints
    rejected: Bools
    confirmed: Bools
    context: Context
    turns: list[ImageTranscript] = field(default_factory=list)

    @classmethod
    def start(cls, candidates: Candidates, images: Ints) -> "ImageState":
        count = len(candidates.image)
        offsets = offsets_from_owners(candidates.image, max(images) + 1)
        rejected, confirmed = np.zeros((2, count), dtype=bool)
        return cls(candidates, offsets, np.sort(images), rejected, confirmed, Context.blank(count))

    @classmethod
    def resume(cls, candidates: Candidates, image: int, past: ImageTranscript) -> "ImageState":
        """Go on with a dialog whose `past` questions may have been about other candidates."""
        state = cls.start(candidates, np.array([image]))
        past = state._with_proposals(past)
        state.rejected[past.proposal[past.proposal != NO_PROPOSAL]] = True
        state._update_context(past)
        return state

    def replay(self, past: ImageTranscript) -> None:
        """Take in whole dialogs, sorted by image, that may have been about other candidates."""
        past = self._with_proposals(past)
        turn = np.arange(len(past.dialog)) - past.dialog.searchsorted(past.dialog)
        for number in range(turn.max(initial=-1) + 1):
            self._take_turn(past.take(turn == number))

    @property
    def has_proposal(self) -> Bools:
        """Tell which open dialogs have a candidate left."""
        return np.isin(self.open, self.candidates.image[self.remaining])

    @property
    def remaining(self) -> Ints:
        """Return the open dialogs' candidates that can still be asked about."""
        rows = take_groups(self.offsets, self.open)[1]
        return rows[~self.rejected[rows]]

    @property
    def transcript(self) -> ImageTranscript:
        return ImageTranscript.join(self.turns or [ImageTranscript.empty()])

    @property
    def has_answer(self) -> Bools:
        """Tell which candidates of finished dialogs were verified, or left when drawing began."""
        known, transcript = self.context.boxed_alike < SAME_OBJECT, self.transcript
        unasked = transcript.proposal[transcript.action == ACCEPT]
        known[unasked[unasked != NO_PROPOSAL]] = False
        return known

    def only(self, chosen: Bools) -> "ImageState":
        """Return a view in which only the (D,) `chosen` dialogs are open, to choose questions."""
        return replace(self, open=self.open[chosen])

    def verify_best_or_draw(self, gain: Floats) -> Questions:
        """Verify each dialog's candidate of the highest `gain`, unless that is negative.

        There is a gain for each of the `remaining` candidates.
        """
        rows = self.remaining
        offsets = np.append(self.candidates.image[rows].searchsorted(self.open), len(rows))
        best = best_in_groups(offsets, gain)
        action = np.where(gain[best] >= 0, np.int8(VERIFY), np.int8(DRAW))
        return Questions(self.open, action, rows[best])

    def advance(self, questions: Questions, answers: Answers) -> None:
        """Take in a turn's answers."""
        self._take_turn(ImageTranscript.of_turn(questions, answers))

    def _with_proposals(self, past: ImageTranscript) -> ImageTranscript:
        """Name the candidate that each question showed, where it is among these."""
        match = Matcher(self.candidates.boxes, self.candidates.image, len(self.offsets))
        overlap, found = match(past.boxes, past.dialog)
        is_known = (overlap > SAME_BOX) & (past.action != DRAW)
        return replace(past, proposal=np.where(is_known, found, NO_PROPOSAL))

    def _take_turn(self, turn: ImageTranscript) -> None:
        self.turns.append(turn)
        drawing = turn.action == DRAW
        shown = turn.take(~drawing & (turn.proposal != NO_PROPOSAL))
        self.rejected[shown.proposal] = True
        self.confirmed[shown.proposal[shown.accepted & ~shown.relabelled]] = True
        self.rejected[take_groups(self.offsets, turn.dialog[drawing])[1]] = True
        self.open = np.setdiff1d(self.open, turn.dialog[drawing & ~turn.drawn])
        self._update_context(turn.take(~drawing))

    def _update_context(self, turn: ImageTranscript) -> None:
        offsets, rows = take_groups(self.offsets, turn.dialog)
        is_left = ~self.rejected[rows]
        rows, turn = rows[is_left], turn.take(owners(offsets)[is_left])
        boxes, yes, context = self.candidates.boxes[rows], turn.delivered, self.context
        overlap, alike = iou(boxes, turn.boxes), self.candidates.labels[rows] == turn.labels
        nested = intersection(boxes, turn.boxes) / np.minimum(area(boxes), area(turn.boxes))
        for column, value in (
            (context.boxed_alike, overlap * (yes & alike)),
            (context.boxed, overlap * yes),
            (context.nested, nested * yes),
            (context.refused, overlap * ~yes),
        ):
            np.maximum.at(column, rows, value)
        for column, counted in (
            (context.refusals, ~yes & (overlap >= NEAR)),
            (context.yeses, yes),
            (context.noes, ~yes),
        ):
            np.add.at(column, rows[counted], 1.0)
        self.rejected[rows] = context.boxed_alike[rows] >= SAME_OBJECT
