"""One experiment: the stages, chained. Each runs when its result is first wanted."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import pandas as pd

from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.detectors.settings import FileSettings
from iad_cli.dialogs.plans import AGENTS, AUTO, PLUS, PROB
from iad_cli.experiments.detect import Detection, detect, detect_shipped, open_dataset, pixel_run
from iad_cli.experiments.examples import choose_examples
from iad_cli.experiments.featurize import Featurized, featurize
from iad_cli.experiments.settings import Settings
from iad_cli.experiments.simulate import Simulated, simulate_dialogs
from iad_cli.experiments.task import Task, make_task
from iad_cli.experiments.train import Trained, agent_file, train
from iad_cli.reporting.runs import Run, write_run
from iad_cli.storage.cache import Cache, cache_root
from iad_cli.strategies.agent import write_agent


class Experiment:
    def __init__(self, settings: Settings, dataset: Dataset | None = None) -> None:
        """A `dataset` that is already loaded stands in for the one that `settings` name."""
        self.settings, self._given = settings, dataset
        self.cache = Cache(cache_root(settings.cache_dir))

    @cached_property
    def dataset(self) -> Dataset | None:
        """None stands for VOC 2007 trainval with the shipped proposals."""
        return self._given or open_dataset(self.settings.dataset, self.cache)

    @cached_property
    def detection(self) -> Detection:
        if self.dataset is None:
            return detect_shipped(self.settings.dataset, self.settings.detector)
        return detect(self.dataset, self.settings.detector, self.cache)

    def detect_shard(self, shard: int) -> int:
        """Put a shard's work on pixels in the cache; return how many chunks it has."""
        if self.dataset is None or isinstance(self.settings.detector, FileSettings):
            raise IadError(
                "shard needs images to look at: dataset.path, and detector=weak or strong."
            )
        run = pixel_run(self.settings.detector, self.dataset.pairs, self.cache)
        return len(run.process_all(shard, self.settings.shards))

    @cached_property
    def featurized(self) -> Featurized:
        return featurize(self.detection, self.settings.nms, self.cache)

    @cached_property
    def task(self) -> Task:
        return make_task(self.detection, self.featurized, self.settings)

    def train(self, strategy: str) -> Trained:
        return train(strategy, self.task, self.settings, self.cache)

    @cached_property
    def trained(self) -> dict[str, Trained]:
        needed = [PLUS if name == AUTO else name for name in self.settings.scored]
        return {name: self.train(name) for name in AGENTS if name in needed}

    @cached_property
    def simulated(self) -> Simulated:
        return simulate_dialogs(self.task, self.settings, self.trained, self.cache)

    @cached_property
    def results(self) -> pd.DataFrame:
        """The rows of results.csv."""
        own = ("scenario", "alpha", "verify_seconds", "draw_seconds", "seed")
        labels = {
            "dataset": self.detection.table.dataset,
            "detector": self.detection.detector,
            **{key: getattr(self.settings, key) for key in own},
        }
        scores = self.simulated.scores
        return scores.assign(**labels)[[*labels, *scores]]

    def save(self, folder: Path) -> Run:
        """Store the run, and its agents, in `folder`."""
        examples = []
        if PROB in self.trained:
            examples = choose_examples(self.detection, self.task, self.trained[PROB].agents[0])
        run = Run(
            folder=folder,
            settings=asdict(self.settings),
            inputs=self.detection.key,
            proposals=self.detection.origin,
            results=self.results,
            calibration=self.simulated.calibration,
            examples=examples,
            audits=self.simulated.audits,
        )
        write_run(run)
        for strategy in AGENTS:
            save_agents(strategy, self.trained.get(strategy), folder)
        return run


def save_agents(strategy: str, trained: Trained | None, folder: Path) -> None:
    """Store a strategy's agents, in place of any that an earlier run left in `folder`."""
    earlier = set((folder / "agents").glob(agent_file(strategy, "*")))
    for fold, agent in enumerate(trained.agents if trained else []):
        file = folder / "agents" / agent_file(strategy, fold)
        write_agent(agent, file)
        earlier.discard(file)
    for file in earlier:
        file.unlink()
