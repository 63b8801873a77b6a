"""One experiment: a chain of stages. Each runs when its result is first needed."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iad_cli.agents.agent_file import write_agent
from iad_cli.agents.table import PROB, STRATEGIES, Method
from iad_cli.core.errors import IadError
from iad_cli.core.records import Dataset
from iad_cli.datasets.listing import Listing
from iad_cli.detectors.base import Detector
from iad_cli.detectors.file import ListedDetector
from iad_cli.detectors.pixels import PixelDetector
from iad_cli.detectors.table import open_detector
from iad_cli.experiments.detect import Detection, detect, detect_shipped, open_dataset, request_for
from iad_cli.experiments.settings import to_keys
from iad_cli.experiments.table.examples import choose_examples
from iad_cli.experiments.table.featurize import Featurized, featurize
from iad_cli.experiments.table.settings import TableSettings
from iad_cli.experiments.table.simulate import Simulated, simulate_dialogs
from iad_cli.experiments.table.task import CrossValidation, make_task
from iad_cli.experiments.table.train import Trained, train
from iad_cli.reporting.runs import Run, write_run
from iad_cli.simulation.bounds import describe

MAX_EPISODES = 20_000_000
"""A run with more rows than this leaves episodes.parquet out, unless `episodes` is set."""


class Experiment:
    """The stages of `iad run`. `dataset`, `detections` and `methods` override the settings."""

    def __init__(
        self,
        settings: TableSettings,
        dataset: Dataset | None = None,
        detections: Listing | None = None,
        methods: Sequence[Method] | None = None,
    ) -> None:
        self.settings, self.cache = settings, settings.cache
        self._dataset, self._detections = dataset, detections
        self.methods = settings.methods() if methods is None else methods
        self._is_cached = methods is None and all(describe(m.name).part for m in self.methods)

    @cached_property
    def dataset(self) -> Dataset | None:
        """Return the dataset, or None for VOC 2007 trainval with the shipped proposals."""
        return self._dataset or open_dataset(
            self.settings.dataset, self.cache, prefers_trainval=True
        )

    @cached_property
    def detector(self) -> Detector | None:
        if self.dataset is None:
            return None
        request = request_for(self.dataset, self.settings)
        if self._detections:
            return ListedDetector(self.settings.detector, request, self._detections)
        return open_detector(self.settings.detector, request)

    @cached_property
    def detection(self) -> Detection:
        if self.dataset is None or self.detector is None:
            return detect_shipped(self.settings.dataset, self.settings.detector)
        return detect(self.dataset, self.detector)

    def detect_shard(self, shard: int) -> int:
        """Process a shard's images into the cache, and return the number of chunks."""
        if not isinstance(self.detector, PixelDetector):
            raise IadError(
                "shard needs images to look at: dataset.path, and detector=weak or strong."
            )
        return len(self.detector.process_all(shard, self.settings.shards))

    @cached_property
    def featurized(self) -> Featurized:
        return featurize(self.detection, self.settings.nms, self.cache)

    @cached_property
    def task(self) -> CrossValidation:
        return make_task(self.detection, self.featurized, self.settings)

    @cached_property
    def trained(self) -> dict[str, Trained]:
        return train(self.methods, self.task, self.cache)

    @property
    def _episode_count(self) -> int:
        return len(self.task.fold) * (self.task.folds - 1) * len(self.methods)

    @property
    def _keeps_episodes(self) -> bool:
        wanted = self.settings.episodes
        return self._episode_count <= MAX_EPISODES if wanted is None else wanted

    @cached_property
    def simulated(self) -> Simulated:
        listed = self.detection.table.pairs if self._keeps_episodes else None
        cache = self.cache if self._is_cached else None
        return simulate_dialogs(self.task, self.methods, self.trained, listed, cache)

    @cached_property
    def results(self) -> pd.DataFrame:
        """Return the rows of results.csv."""
        keys = ("scenario", "alpha", "verify_seconds", "draw_seconds", "seed")
        labels = {
            "dataset": self.detection.table.dataset,
            "detector": self.detection.detector,
            **{key: getattr(self.settings, key) for key in keys},
        }
        scores = self.simulated.scores
        return scores.assign(**labels)[[*labels, *scores]]

    def save(self, folder: Path, given: dict[str, Any] | None = None) -> Run:
        """Store the run and its agents. `given` describes objects that replaced settings."""
        examples, simulated, pairs = [], self.simulated, self.detection.table.pairs
        if PROB in self.trained:
            agent = self.trained[PROB].folds[0].strategy
            examples = choose_examples(self.detection, self.task, agent)
        images, first = np.unique(pairs.image, return_index=True)
        names = pd.array(pairs.images.names, dtype="str").take(images)
        run = Run(
            folder=folder,
            settings=to_keys(self.settings) | (given or {}),
            inputs=self.detection.inputs,
            proposals=self.detection.origin,
            results=self.results,
            comparisons=simulated.comparisons,
            calibration=simulated.calibration,
            curves=simulated.curves,
            examples=examples,
        )
        folds = pd.DataFrame({"image": names, "fold": self.task.fold[first]})
        write_run(run, folds, simulated.episodes, simulated.audits)
        for name in STRATEGIES.built_in:
            _remove_agents(folder, name)
        self.save_agents(folder)
        return run

    def save_agents(self, folder: Path) -> None:
        """Store each fold's agents. They replace earlier agents of the same strategies."""
        about = self.task.classes, self.settings.alpha, self.settings.nms
        for method in (method for method in self.methods if method.is_storable):
            _remove_agents(folder, method.agent_name)
            for fold, fitted in enumerate(self.trained[method.name].folds):
                file = folder / "agents" / f"{method.agent_name.lower()}-fold{fold}.safetensors"
                write_agent(method, fitted.strategy, *about, file)

    def left_out(self) -> list[str]:
        """Return warnings about what `save` does not write."""
        notes = [
            f"The agents of {method.name} are not stored, as they are not plain arrays."
            for method in self.methods
            if method.learns and not method.is_storable
        ]
        if self.settings.episodes is None and not self._keeps_episodes:
            notes.append(
                f"episodes.parquet is left out, as it would have {self._episode_count:,} rows."
                " episodes=true writes it."
            )
        return notes


def _remove_agents(folder: Path, strategy: str) -> None:
    for file in folder.glob(f"agents/{strategy.lower()}-fold*.safetensors"):
        file.unlink()
