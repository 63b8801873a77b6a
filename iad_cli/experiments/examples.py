"""A few of an agent's dialogs, chosen to be pictured."""

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.datasets.images import locate_images
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.task import Task
from iad_cli.reporting.runs import Example
from iad_cli.strategies.agent import Agent

COURSES = ((1, False), (2, False), (3, False), (2, True), (1, True), (0, True))
"""The kinds of dialog to show: how many verifications, and whether it ends in drawing."""


def choose_examples(detection: Detection, task: Task, agent: Agent) -> list[Example]:
    """Return the first scored dialog of each kind whose image is at hand, by fold 0's `agent`."""
    if detection.image_folder is None:
        return []
    pairs, series = detection.table.pairs, task.series
    try:
        files = locate_images(pairs.images.names, detection.image_folder.resolve())
    except IadError:  # pictures are not worth losing the results over
        return []
    eligible = np.array([file is not None for file in files])[pairs.image] & (task.fold != 0)
    plan = agent.plan(series)
    episodes = task.annotator.follow(plan, series)
    rows = plan.rows(series)

    examples = []
    for verifications, drawn in COURSES:
        fitting = eligible & (episodes.verifications == verifications) & (episodes.drawn == drawn)
        for pair in np.flatnonzero(fitting)[:1]:
            asked = rows[series.offsets[pair] :][:verifications]
            example = Example(
                image=str(files[pairs.image[pair]]),
                size=pairs.images.sizes[pairs.image[pair]].tolist(),
                label=pairs.classes[pairs.label[pair]],
                planned=int(plan.verifications[pair]),
                boxes=detection.table.proposals.boxes[asked].tolist(),
                drawn=drawn,
                seconds=float(episodes.seconds[pair]),
            )
            examples.append(example)
    return examples
