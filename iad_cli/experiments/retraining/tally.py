"""The rows that a retraining run writes about its batches."""

from collections import defaultdict

import numpy as np
import pandas as pd

from iad_cli.core.records import Dataset
from iad_cli.experiments.retraining.settings import RetrainSettings
from iad_cli.jobs.pairs.batch import Batch
from iad_cli.reporting.runs import audit_row
from iad_cli.simulation.annotator import Truth
from iad_cli.simulation.episodes import Episodes

DIALOGS = {"X": (0, True), "V": (1, False), "VX": (1, True), "VV": (2, False)}
"""The paper names a dialog by its verifications, and by whether it ends in drawing."""


class Tally:
    def __init__(self, settings: RetrainSettings, dataset: Dataset, truth: Truth) -> None:
        self._settings, self._labels, self._truth = settings, dataset.pairs.label, truth
        self.rows: list[dict[str, object]] = []
        self.audits: list[dict[str, object]] = []
        self._delivered: defaultdict[str, list[Episodes]] = defaultdict(list)
        self._verifications: dict[str, np.ndarray] = {}

    def add(self, method: str, batch: Batch) -> str:
        """Count a method's next batch, and return a line about it."""
        s, transcript = self._settings, batch.transcript
        episodes = Episodes.of(
            transcript, self._labels, s.annotator, lambda e: self._truth.iou(e.dialog, e.boxes)
        )
        pairs = transcript.dialog[transcript.delivered]
        self._delivered[method].append(ended := episodes.take(pairs))
        # In V-hor, a dialog runs over several batches.
        asked = self._verifications[method] = (
            self._verifications.get(method, 0) + episodes.verifications
        )
        dialogs = {
            name: np.sum((asked[pairs] == verifications) & (ended.drawn == drawn))
            for name, (verifications, drawn) in DIALOGS.items()
        }
        dialogs["other"] = len(pairs) - sum(dialogs.values())

        number, seconds = len(self._delivered[method]), episodes.seconds.sum()
        each = 1 / len(pairs) if len(pairs) else np.nan
        self.rows.append(
            {
                "method": method,
                "seed": s.seed,
                "alpha": s.alpha,
                "batch": number,
                "episodes": len(np.unique(transcript.dialog)),
                "annotated": len(pairs),
                "seconds": seconds,
                "seconds_per_box": seconds * each,
                "drawn_fraction": ended.drawn.sum() * each,
                "mean_iou": ended.iou.sum() * each,
                **{name: count * each for name, count in dialogs.items()},
            }
        )
        if batch.certificate:
            self.audits.append({"batch": number, **audit_row(batch.certificate, episodes, s.alpha)})
        return f"{method}, batch {number}: {len(pairs):,} boxes in {seconds:,.0f} simulated seconds"

    def quality(self) -> pd.DataFrame:
        """Return a row a method, on how good its boxes truly are."""
        rows = []
        for method, batches in self._delivered.items():
            boxes = pd.concat(pd.DataFrame(vars(episodes)) for episodes in batches)
            verified = boxes.iou[~boxes.drawn & ~boxes.auto_accepted]
            rows.append(
                {
                    "method": method,
                    "seed": self._settings.seed,
                    "verified_iou": verified.mean(),
                    "unasked_fraction": boxes.auto_accepted.mean(),
                    "precision": (boxes.iou >= self._settings.alpha).mean(),
                }
            )
        return pd.DataFrame(rows)
