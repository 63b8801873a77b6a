"""The dialogs of a method on each fold's scored pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from iad_cli.agents.table import Method, Role
from iad_cli.core.arrays import Ints
from iad_cli.core.randomness import Stream
from iad_cli.engine.audit import Certificate
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.questions import Transcript
from iad_cli.experiments.table.task import CrossValidation
from iad_cli.experiments.table.train import Trained
from iad_cli.jobs.pairs.learner import Learner
from iad_cli.jobs.pairs.vertical import annotate_vertically
from iad_cli.simulation.episodes import Episodes


@dataclass(frozen=True)
class Played:
    """A method's dialogs in one fold. Only those of the scored pairs count."""

    transcript: Transcript
    episodes: Episodes
    certificate: Certificate | None = None


def play_folds(method: Method, task: CrossValidation, trained: Trained | None) -> Iterator[Played]:
    """Yield each fold's dialogs. They differ between folds only for an agent."""
    if trained:
        return (_play_agent(method, task, f, fit.strategy) for f, fit in enumerate(trained.folds))
    strategy, is_bound = method.part, method.role is Role.BOUND
    if is_bound:
        strategy = method.part(task.series, task.annotator.margin >= 0, task.annotator.costs)
    transcript = task.play(strategy)
    return iter([Played(transcript, task.episodes(transcript, is_bound))] * task.folds)


def _play_agent(method: Method, task: CrossValidation, fold: int, agent: Strategy) -> Played:
    """Annotate a fold's scored pairs as one job, with one audit or with refits between parts."""
    refits = [] if method.precision else method.part.online_refits()
    if not refits and not method.precision:
        transcript = task.play(agent)
        return Played(transcript, task.episodes(transcript))
    learner = Learner(
        method,
        task.image,
        len(task.classes),
        task.annotator.costs,
        (task.seed, fold),
        task.model.action_switch_seconds,
        strategy=agent,
        answered=task.training_sets[fold],
    )
    parts = _split_job(task, fold, refits)
    batches = list(annotate_vertically(parts, task.series, task.annotator, learner))
    transcript = Transcript.join([batch.transcript for batch in batches])
    return Played(transcript, task.episodes(transcript), batches[0].certificate)


def _split_job(task: CrossValidation, fold: int, cuts: list[float]) -> list[Ints]:
    """Put the scored images in a random order, and cut it at these shares."""
    job = np.flatnonzero(~task.learns_from(fold))
    images, place = np.unique(task.image[job], return_inverse=True)
    turn = Stream.LEARNING.generator(task.seed, fold).permutation(len(images))[place] / len(images)
    return [job[(start <= turn) & (turn < end)] for start, end in pairwise([0, *cuts, 1])]
