"""`iad plan`: what each strategy would cost on a job, estimated from an annotated pilot."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Interval

from iad_cli.agents.agent_file import write_agent
from iad_cli.agents.table import AUTO, DRAW_ALL, FIXED, STRATEGIES, Method, Role
from iad_cli.core.arrays import Bools, Floats
from iad_cli.core.errors import IadError, require
from iad_cli.core.randomness import Stream
from iad_cli.core.settings import Count, Positive, PositiveShare
from iad_cli.engine.dialogs.questions import Transcript
from iad_cli.experiments.advice import check_pilot, estimate_row, recommend
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.settings import to_keys
from iad_cli.experiments.table.featurize import featurize
from iad_cli.experiments.table.settings import STRATEGY_SETS, TableSettings
from iad_cli.experiments.table.simulate import best_fixed
from iad_cli.experiments.table.task import CrossValidation, make_task
from iad_cli.experiments.table.train import train
from iad_cli.reporting.plan import JobPlan, Recommendation
from iad_cli.simulation.bounds import BOUNDS
from iad_cli.simulation.episodes import Episodes
from iad_cli.simulation.forecast import forecast

_FIGURES = "seconds_per_box", "drawn_fraction", "mean_iou", "precision"


@dataclass
class JobSettings:
    pairs: Annotated[int, Interval(ge=1, le=10**12)] | None = None
    """The number of boxes wanted: the job's image-class pairs, without the pilot's."""
    hourly_rate: Positive | None = None
    alphas: list[PositiveShare] = field(default_factory=lambda: [0.5, 0.7, 0.8])
    pilot_images: Count | None = None
    """The number of random images to use as the pilot. Default: all."""


@dataclass(kw_only=True)
class PlanSettings(TableSettings):
    plan: JobSettings = field(default_factory=JobSettings)

    def __post_init__(self) -> None:
        if self.plan.pairs is None:
            raise IadError(
                "Give the job's number of image-class pairs, as in plan.pairs=100000. For a job"
                " that boxes every object, give its images, as in plan.images=10000."
            )
        why = "as a plan cannot foresee an audit"
        require(AUTO not in self.listed, "strategies", AUTO, f"another, {why}")
        precision = self.auto_accept.precision
        require(precision is None, "auto_accept.precision", precision, f"unset, {why}")
        for name in [] if str(self.strategies) in STRATEGY_SETS else self.listed:
            valid = "another, as a bound knows the answers and nobody can follow it"
            require(name not in BOUNDS, "strategies", name, valid)
        super().__post_init__()


@dataclass(frozen=True)
class PilotCrossValidation(CrossValidation):
    """Agents train on all folds except their own. The last fold is empty: its agents get all."""

    def learns_from(self, fold: int) -> Bools:
        return self.fold != fold


class Pilot:
    """Every strategy, simulated on the pilot at one alpha."""

    def __init__(self, detection: Detection, settings: PlanSettings) -> None:
        check_pilot(len(np.unique(detection.table.pairs.image)))
        task = make_task(detection, featurize(detection, settings.nms, settings.cache), settings)
        task = replace(task, key=f"pilot-{task.key}", folds=task.folds + 1)
        self.settings, self.task = settings, PilotCrossValidation(**vars(task))
        self.methods = [method for method in settings.methods() if method.role is not Role.BOUND]
        self.trained = train(self.methods, self.task, settings.cache)
        self.episodes = {method.name: self._held_out(method) for method in self.methods}

    def rows(self) -> Iterator[dict[str, object]]:
        alpha, rate = self.settings.alpha, self.settings.plan.hourly_rate
        for strategy, episodes in self.episodes.items():
            scores = self.task.score(episodes)
            figures = {name: scores[name] for name in _FIGURES}
            yield estimate_row(alpha, strategy, self._hours([episodes.seconds]), rate, figures)

    def recommend(self) -> Recommendation:
        names, seconds = list(self.episodes), {s: e.seconds for s, e in self.episodes.items()}
        baseline = best_fixed(self.task, self.methods, seconds).name
        drawing = self._held_out(self.settings.method("strategies", DRAW_ALL)).seconds
        fixed = [name for name in seconds if name in FIXED]
        return recommend(self.settings.alpha, names, seconds, fixed, baseline, drawing, self._hours)

    def _held_out(self, method: Method) -> Episodes:
        """Return each pair's dialog with the agent that was not trained on it."""
        if not method.learns:
            return self.task.episodes(self.task.play(method.part))
        folds = enumerate(self.trained[method.name].folds)
        parts = [self.task.play(a.strategy, np.flatnonzero(self.task.fold == f)) for f, a in folds]
        return self.task.episodes(Transcript.join(parts))

    def _hours(self, seconds: list[Floats]) -> Floats:
        """Return the job's expected hours for each row, with simultaneous intervals."""
        pairs, generator = self.settings.plan.pairs, Stream.INTERVALS.generator(self.settings.seed)
        assert pairs
        return forecast(np.array(seconds), self.task.image, pairs, generator) * pairs / 3600


def make_plan(detection: Detection, settings: PlanSettings, folder: Path) -> JobPlan:
    """Plan at every alpha, and store `settings.alpha`'s agents, trained on the whole pilot."""
    if count := settings.plan.pilot_images:
        image = detection.table.pairs.image
        chosen = Stream.PILOT.generator(settings.seed).permutation(np.unique(image))[:count]
        detection = detection.take(np.flatnonzero(np.isin(image, chosen)))
    pilots = {
        alpha: Pilot(detection, replace(settings, alpha=alpha))
        for alpha in sorted({settings.alpha, *settings.plan.alphas})
    }
    pilot, pairs = pilots[settings.alpha], detection.table.pairs
    for name in STRATEGIES.built_in:  # remove the agents of an earlier plan
        (folder / "agents" / f"{name.lower()}.safetensors").unlink(missing_ok=True)
    for method in (method for method in pilot.methods if method.is_storable):
        agent = pilot.trained[method.name].folds[-1].strategy
        file = folder / "agents" / f"{method.agent_name.lower()}.safetensors"
        write_agent(method, agent, pairs.classes, settings.alpha, settings.nms, file)
    return JobPlan(
        settings=to_keys(settings),
        pilot={
            "dataset": detection.table.dataset,
            "detector": detection.detector,
            "images": len(np.unique(pairs.image)),
            "pairs": len(pairs),
        },
        rows=pd.DataFrame([row for pilot in pilots.values() for row in pilot.rows()]),
        recommendation=pilot.recommend(),
        job=f"{settings.plan.pairs:,} boxes",
    )
