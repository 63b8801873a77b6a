"""How each dialog went: its questions, its seconds and the true IoU of its box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.dialogs.questions import ACCEPT, Transcript
from iad_cli.simulation.annotator_models import AnnotatorModel


@dataclass(frozen=True)
class Episodes:
    """Each column has a value for each of P dialogs, which is 0 if the dialog was not held."""

    verifications: Ints
    drawn: Bools
    auto_accepted: Bools
    seconds: Floats
    iou: Floats

    @classmethod
    def of(
        cls,
        transcript: Transcript,
        labels: Ints,
        model: AnnotatorModel,
        true_iou: Callable[[Transcript], Floats],
    ) -> "Episodes":
        """Sum a transcript up. `true_iou` measures the boxes of the answers that deliver one."""
        count, dialog = len(labels), transcript.dialog
        ends = transcript.take(np.flatnonzero(transcript.delivered))
        drawn, auto_accepted, iou = np.zeros(count, bool), np.zeros(count, bool), np.zeros(count)
        drawn[ends.dialog], auto_accepted[ends.dialog] = ends.drawn, ends.action == ACCEPT
        iou[ends.dialog] = true_iou(ends)
        verifications = np.bincount(dialog[transcript.shown], minlength=count)
        seconds = np.bincount(dialog, transcript.seconds, count) + model.switching_seconds(
            transcript, labels
        )
        return cls(verifications, drawn, auto_accepted, seconds, iou)

    def take(self, dialogs: Ints | Bools) -> "Episodes":
        return Episodes(*(column[dialogs] for column in vars(self).values()))
