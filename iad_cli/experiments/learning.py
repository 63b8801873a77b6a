"""IAD-Plus on a job: it goes on learning from the answers that are paid for anyway."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from iad_cli.core.arrays import Ints, take_groups
from iad_cli.dialogs.annotator import SimulatedAnnotator
from iad_cli.dialogs.plans import Plan
from iad_cli.experiments.task import Stream, Task
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.plus import Lessons, fit_plus, recall, rehearse
from iad_cli.strategies.settings import PlusSettings


def plan_while_learning(task: Task, agents: Sequence[Agent], settings: PlusSettings) -> list[Plan]:
    """Return each fold's plan for the pairs that it is scored on.

    They are worked through in a random order of images, in parts. Each part is planned before
    any of its questions is asked, by an agent that has the fold and the earlier parts' answers.
    """
    series, generators = task.series, task.generators(Stream.LEARNING)
    answer = SimulatedAnnotator(task.annotator.iou, task.annotator.alpha, task.annotator.costs)
    lessons = [
        rehearse(data, generator, settings.softness)
        for data, generator in zip(task.training_sets(), generators, strict=True)
    ]
    jobs = [
        _parts(task, fold, settings.refit_at, generator)
        for fold, generator in enumerate(generators)
    ]
    verifications = np.zeros((task.folds, len(series.labels)), int)
    orders = np.tile(np.arange(len(series.rows)), (task.folds, 1))

    for number, parts in enumerate(zip(*jobs, strict=True)):
        if number:
            models = fit_plus(lessons, generators, len(task.classes), settings)
            agents = [replace(own, model=model) for own, model in zip(agents, models, strict=True)]
        for fold, pairs in enumerate(parts):
            part, entries = series.take(pairs), take_groups(series.offsets, pairs)[1]
            plan = agents[fold].plan(part)
            verifications[fold, pairs], orders[fold, entries] = (
                plan.verifications,
                entries[plan.order],
            )
            if number < len(settings.refit_at):
                played = answer.follow(plan, part)
                answers = recall(part, plan, played.verifications, ~played.drawn)
                lessons[fold] = Lessons.join([lessons[fold], answers])
    return list(map(Plan, verifications, orders))


def _parts(task: Task, fold: int, cuts: list[float], generator: np.random.Generator) -> list[Ints]:
    job = np.flatnonzero(~task.learns_from(fold))
    images, place = np.unique(task.image[job], return_inverse=True)
    turn = generator.permutation(len(images))[place] / len(images)
    return [job[(start <= turn) & (turn < end)] for start, end in pairwise([0, *cuts, 1])]
