"""Learning from the answers so far. The server runs this module as a process of its own."""

import os
import sys
from pathlib import Path

import numpy as np

from iad_cli.campaign.boxes import LEARNT, SAME_BOX, BoxWork, Planned
from iad_cli.campaign.campaign import open_campaign
from iad_cli.core.arrays import Ints, owners
from iad_cli.core.errors import IadError
from iad_cli.core.matching import Matcher
from iad_cli.core.records import Collected, Pairs, Proposals
from iad_cli.dialogs.plans import FIXED, PROB, fixed_plan
from iad_cli.dialogs.series import Series, build_series
from iad_cli.experiments.task import Stream
from iad_cli.schedules.labels import label_series
from iad_cli.storage.cache import Cache, cache_root
from iad_cli.storage.tensors import write_tensors
from iad_cli.strategies.agent import Agent, write_agent
from iad_cli.strategies.classifiers import fit_classifiers
from iad_cli.strategies.training_set import TrainingSet

AGENT = "agent.safetensors"


class Lesson:
    def __init__(self, work: BoxWork) -> None:
        self.work, self.settings, self.ledger = work, work.settings, work.ledger
        job = self.ledger.job
        self.pairs = Pairs(job.items.images, job.classes, job.items.image, job.items.label)
        given = [a for own in self.ledger.dialogs.values() for a in own if a.gives_box]
        boxes = np.array([answer.box for answer in given]).reshape(-1, 4)
        self.collected = Collected(np.array([answer.item for answer in given], dtype=int), boxes)

    def learn(self, stage: int) -> None:
        """Plan all pairs anew, after so many batches."""
        s, proposals = self.settings, self.work.planned.proposals
        if not len(self.collected.pair):
            return
        agent = self._train_agent(proposals, stage) if s.campaign.strategy == PROB else None
        if s.campaign.retrain:
            proposals = self._retrain(proposals)
        series = self._series(proposals, np.arange(len(self.pairs)))
        plan = agent.plan(series) if agent else fixed_plan(series, FIXED[s.campaign.strategy])
        if agent:
            write_agent(agent, self.work.folder / AGENT)
        planned = Planned.of(proposals, series, plan)
        write_tensors(self.work.folder / LEARNT, planned.to_tensors(), {"stage": stage})

    def lessons(self, proposals: Proposals, stage: int) -> TrainingSet:
        """Label the proposals by each dialog up to its first box.

        Of a detector that is retrained, only the last batch's are much like the next one's.
        """
        pairs, first = np.unique(self.collected.pair, return_index=True)
        recent = self.work.batch[pairs] >= stage - 1
        if self.settings.campaign.retrain and recent.any():
            pairs, first = pairs[recent], first[recent]
        own = proposals.take(pairs)
        series = self._series(own, pairs)
        proposed = own.boxes[series.rows]

        group, boxes, answers = [], [], []
        for number, pair in enumerate(pairs.tolist()):
            for answer in self.ledger.dialogs[pair]:
                if answer.kind == "verify":
                    group.append(number)
                    boxes.append(answer.box)
                    answers.append(answer.gives_box)
                if answer.gives_box:
                    break
        match = Matcher(np.array(boxes).reshape(-1, 4), np.array(group, dtype=int), len(pairs))
        overlap, index = match(proposed, owners(series.offsets))
        asked, accepted = overlap > SAME_BOX, np.array([*answers, False])[index]
        found = self.collected.boxes[first], self.pairs.image[pairs]
        return label_series(series, proposed, asked, accepted, *found, self.settings.alpha)

    def _train_agent(self, proposals: Proposals, stage: int) -> Agent:
        s, classes = self.settings, self.pairs.classes
        generator = np.random.default_rng([s.seed, Stream.PROB])
        lessons = self.lessons(proposals, stage)
        (model,) = fit_classifiers([lessons], [generator], len(classes), s.prob)
        return Agent(PROB, model, classes, s.alpha, s.nms, self.work.costs, s.prob.sort)

    def _retrain(self, old: Proposals) -> Proposals:
        """Finished pairs keep the proposals that they were asked about."""
        from iad_cli.experiments.learner import Learner

        s, finished = self.settings, self.ledger.finished
        learner = Learner(s.detector, self.pairs, Cache(cache_root(s.cache_dir)), s.seed)
        parts = [
            (pairs := np.flatnonzero(finished), old.take(pairs)),
            (pairs := np.flatnonzero(~finished), learner.propose(self.collected, pairs)),
        ]
        columns = [(pairs[owners(own.offsets)], own.boxes, own.scores) for pairs, own in parts]
        return Proposals.collect(self.pairs.sizes, *map(np.concatenate, zip(*columns, strict=True)))

    def _series(self, proposals: Proposals, pairs: Ints) -> Series:
        sizes, labels = self.pairs.sizes[pairs], self.pairs.label[pairs]
        return build_series(proposals, sizes, labels, self.settings.nms)


def learn(folder: Path, stage: int) -> None:
    with open_campaign(folder) as campaign:
        assert isinstance(campaign.work, BoxWork)
    Lesson(campaign.work).learn(stage)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        learn(Path(sys.argv[1]), int(sys.argv[2]))
    except IadError as error:
        sys.exit(f"Warning: the campaign goes on as planned, as learning failed. {error}")
