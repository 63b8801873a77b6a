"""The state of many dialogs: what has been proposed, asked and answered, and no truth."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from iad_cli.core.arrays import Bools, Ints, best_in_groups, leading_false, owners, take_groups
from iad_cli.core.errors import IadError
from iad_cli.core.matching import Matcher
from iad_cli.engine.dialogs.questions import DRAW, VERIFY, Answers, Questions, Transcript
from iad_cli.engine.dialogs.series import Series

SAME_BOX = 0.999
"""Two boxes whose IoU is above this are taken for one."""


@dataclass
class DialogState:
    """P dialogs with N proposals in all, in columns, so that one turn serves a million.

    A turn takes time for the open dialogs alone, and changes the arrays in place.

    Attributes:
        series: The proposals, which never change.
        open: (D,) The dialogs that still need a box, in rising order.
        rejected: (N,) The proposals that the answers have ruled out.
        shown: (P,) How many proposals each dialog has had judged.
        cursor: (P,) Each dialog's best-scored proposal that is not rejected.
    """

    series: Series
    open: Ints
    rejected: Bools
    shown: Ints
    cursor: Ints
    turns: list[Transcript] = field(default_factory=list)

    @classmethod
    def start(cls, series: Series, dialogs: Ints | None = None) -> "DialogState":
        """Open all the series' dialogs, or some of them."""
        count = len(series.labels)
        rejected, shown = np.zeros(len(series.rows), dtype=bool), np.zeros(count, dtype=int)
        opened = np.arange(count) if dialogs is None else dialogs
        return cls(series, opened, rejected, shown, series.offsets[:-1].copy())

    @classmethod
    def resume(
        cls, series: Series, dialogs: Ints, rejected: Transcript, nms: float
    ) -> "DialogState":
        """Go on with dialogs whose `rejected` boxes may have been another detector's.

        A proposal is ruled out if its IoU with one of them is above `nms`.
        """
        state, count = cls.start(series, dialogs), len(series.labels)
        state.shown += np.bincount(rejected.dialog, minlength=count)
        overlap, _ = Matcher(rejected.boxes, rejected.dialog, count)(
            series.boxes, owners(series.offsets)
        )
        state.rejected |= overlap > min(nms, SAME_BOX)
        state.cursor += leading_false(series.offsets, ~state.rejected)
        return state

    @property
    def next_proposal(self) -> Ints:
        """Return each open dialog's best-scored proposal that is not rejected."""
        return self.cursor[self.open]

    @property
    def verifications(self) -> Ints:
        """Return how many proposals each open dialog has had judged."""
        return self.shown[self.open]

    @property
    def labels(self) -> Ints:
        """Return the class of each open dialog."""
        return self.series.labels[self.open]

    @property
    def has_proposal(self) -> Bools:
        """Tell which open dialogs have a proposal left."""
        return self.next_proposal < self.series.offsets[self.open + 1]

    @property
    def transcript(self) -> Transcript:
        return Transcript.join(self.turns or [Transcript.empty()])

    def only(self, chosen: Bools) -> "DialogState":
        """Return a view in which only the (D,) `chosen` dialogs are open, to choose questions."""
        return DialogState(self.series, self.open[chosen], self.rejected, self.shown, self.cursor)

    def best_proposal(self, value: ArrayLike) -> Ints:
        """Return each open dialog's proposal of the highest (N,) `value` that is not rejected."""
        offsets, rows = take_groups(self.series.offsets, self.open)
        values = np.nan_to_num(np.asarray(value)[rows].astype(float))
        values[self.rejected[rows]] = -np.inf
        return rows[best_in_groups(offsets, values)]

    def verify_or_draw(self, verify: ArrayLike, proposal: Ints | None = None) -> Questions:
        """Return a question for each open dialog: verify where (D,) `verify` holds, else draw.

        The (D,) `proposal` to verify is each dialog's `next_proposal`, unless it is given.
        """
        action = np.where(verify, np.int8(VERIFY), np.int8(DRAW))
        proposal = self.next_proposal if proposal is None else np.asarray(proposal)
        if action.shape not in ((), self.open.shape) or proposal.shape != self.open.shape:
            raise IadError(
                f"verify_or_draw takes a value for each of the {len(self.open):,} open dialogs,"
                f" and was given the shapes {action.shape} and {proposal.shape}."
            )
        return Questions(self.open, np.broadcast_to(action, self.open.shape), proposal)

    def advance(self, questions: Questions, answers: Answers) -> None:
        """Take in a turn's answers. A dialog ends when it has its box."""
        turn = Transcript(**vars(questions), **vars(answers))
        self.turns.append(turn)
        self.shown[turn.dialog] += turn.shown
        delivered = turn.delivered
        going = np.ones(len(self.open), dtype=bool)
        going[self.open.searchsorted(turn.dialog[delivered])] = False
        self.open = self.open[going]
        self.reject(turn.dialog[~delivered], turn.proposal[~delivered])

    def reject(self, dialogs: Ints, proposals: Ints) -> None:
        """Rule out some `proposals`, which are of these `dialogs`."""
        self.rejected[proposals] = True
        while len(dialogs := dialogs[self.rejected[self.cursor[dialogs]]]):
            self.cursor[dialogs] += 1
            dialogs = dialogs[self.cursor[dialogs] < self.series.offsets[dialogs + 1]]
