"""The plan: what each strategy would cost on a job, judged by a pilot that is annotated."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.errors import IadError
from iad_cli.dialogs.annotator import Episodes
from iad_cli.dialogs.forecast import forecast
from iad_cli.dialogs.plans import AGENTS, BOUNDS, FIXED
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.featurize import featurize
from iad_cli.experiments.settings import PlanSettings
from iad_cli.experiments.simulate import play
from iad_cli.experiments.task import Stream, Task, make_task
from iad_cli.experiments.train import Trained, train
from iad_cli.reporting.plan import JobPlan, Recommendation
from iad_cli.storage.cache import Cache
from iad_cli.strategies.agent import write_agent

MIN_IMAGES = 20


@dataclass(frozen=True)
class PilotTask(Task):
    """Agents train on all folds but their own. No pair is in the last, so its agents have all."""

    def learns_from(self, fold: int) -> Bools:
        return self.fold != fold


class Pilot:
    """The pilot at one alpha."""

    def __init__(self, detection: Detection, settings: PlanSettings, cache: Cache) -> None:
        if (images := len(np.unique(detection.table.pairs.image))) < MIN_IMAGES:
            raise IadError(
                f"The pilot has {images} annotated images. A plan needs {MIN_IMAGES} at least,"
                " and a few hundred to be of much use."
            )
        task = make_task(detection, featurize(detection, settings.nms, cache), settings)
        task = replace(task, key=f"pilot-{task.key}", folds=task.folds + 1)
        self.settings, self.task = settings, PilotTask(**vars(task))
        strategies = [strategy for strategy in settings.scored if strategy not in BOUNDS]
        self.trained: dict[str, Trained] = {
            name: train(name, self.task, settings, cache) for name in strategies if name in AGENTS
        }
        self.episodes = {strategy: self._held_out(strategy) for strategy in strategies}

    def rows(self) -> Iterator[dict[str, object]]:
        job = self.settings.plan
        for strategy, episodes in self.episodes.items():
            hours = self._hours(episodes.seconds)
            rate = np.nan if job.hourly_rate is None else job.hourly_rate
            yield {
                "alpha": self.settings.alpha,
                "strategy": strategy,
                "seconds_per_box": episodes.seconds.mean(),
                **dict(zip(("hours", "hours_low", "hours_high"), hours.clip(0), strict=True)),
                **dict(zip(("cost", "cost_low", "cost_high"), hours.clip(0) * rate, strict=True)),
                "drawn_fraction": episodes.drawn.mean(),
                "mean_iou": episodes.iou.mean(),
                "precision": np.mean(episodes.iou >= self.settings.alpha),
            }

    def recommend(self) -> Recommendation:
        """Name the fastest strategy, and what it saves over the best fixed one."""
        seconds = {strategy: episodes.seconds for strategy, episodes in self.episodes.items()}
        best, fixed = (min(among, key=lambda s: seconds[s].mean()) for among in (seconds, FIXED))
        saved = self._hours(seconds[fixed] - seconds[best])
        return Recommendation(self.settings.alpha, best, fixed, *saved.tolist())

    def _held_out(self, strategy: str) -> Episodes:
        """Return each pair's dialog with the agent that never saw it."""
        played = list(play(self.task, strategy, self.trained))
        place = self.task.fold, np.arange(len(self.task.fold))
        columns = zip(*(vars(episodes).values() for episodes in played), strict=True)
        return Episodes(*(np.stack(column)[place] for column in columns))

    def _hours(self, seconds: Floats) -> Floats:
        """Return the job's expected hours, and their interval's ends."""
        pairs = self.settings.plan.pairs
        assert pairs
        generator = np.random.default_rng([self.settings.seed, Stream.INTERVALS])
        found = forecast(seconds, self.task.image, pairs, generator)
        return np.array([found.mean, found.low, found.high]) * pairs / 3600


def make_plan(detection: Detection, settings: PlanSettings, cache: Cache, folder: Path) -> JobPlan:
    """Plan at every alpha, and store `settings.alpha`'s agents, trained on the whole pilot."""
    if settings.plan.pilot_images:
        image = detection.table.pairs.image
        generator = np.random.default_rng([settings.seed, Stream.PILOT])
        chosen = generator.permutation(np.unique(image))[: settings.plan.pilot_images]
        detection = detection.take(np.flatnonzero(np.isin(image, chosen)))
    pilots = {
        alpha: Pilot(detection, replace(settings, alpha=alpha), cache)
        for alpha in sorted({settings.alpha, *settings.plan.alphas})
    }
    for strategy in AGENTS:
        file = folder / "agents" / f"{strategy.lower()}.safetensors"
        if trained := pilots[settings.alpha].trained.get(strategy):
            write_agent(trained.agents[-1], file)
        else:
            file.unlink(missing_ok=True)  # an earlier plan's
    pairs = detection.table.pairs
    return JobPlan(
        settings=asdict(settings),
        pilot={
            "dataset": detection.table.dataset,
            "detector": detection.detector,
            "images": len(np.unique(pairs.image)),
            "pairs": len(pairs),
        },
        rows=pd.DataFrame([row for pilot in pilots.values() for row in pilot.rows()]),
        recommendation=pilots[settings.alpha].recommend(),
    )
