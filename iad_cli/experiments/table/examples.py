"""Selection of example dialogs for the report's figure."""

import numpy as np

from iad_cli.core.errors import IadError
from iad_cli.datasets.images.files import locate_images
from iad_cli.engine.dialogs.loop import Strategy
from iad_cli.engine.dialogs.replay import proposals_to_verify
from iad_cli.experiments.detect import Detection
from iad_cli.experiments.table.task import CrossValidation
from iad_cli.reporting.runs import Example

KINDS = ((1, False), (2, False), (3, False), (2, True), (1, True), (0, True))
"""The kinds of dialog to show: the number of verifications, and whether the box is drawn."""


def choose_examples(detection: Detection, task: CrossValidation, agent: Strategy) -> list[Example]:
    """Return the first scored dialog of each kind that has an image file, for fold 0's `agent`."""
    if detection.image_folder is None:
        return []
    pairs = detection.table.pairs
    try:
        files = locate_images(pairs.images.names, detection.image_folder.resolve())
    except IadError:  # missing pictures must not stop the run
        return []
    eligible = np.array([file is not None for file in files])[pairs.image] & (task.fold != 0)
    transcript = task.play(agent)
    episodes = task.episodes(transcript)

    examples = []
    for verifications, drawn in KINDS:
        fitting = eligible & (episodes.verifications == verifications) & (episodes.drawn == drawn)
        for pair in np.flatnonzero(fitting)[:1]:
            example = Example(
                image=str(files[pairs.image[pair]]),
                size=pairs.images.sizes[pairs.image[pair]].tolist(),
                label=pairs.classes[pairs.label[pair]],
                planned=len(proposals_to_verify(agent, task.series.take(np.array([pair])))),
                boxes=transcript.boxes[(transcript.dialog == pair) & transcript.shown].tolist(),
                drawn=drawn,
                seconds=float(episodes.seconds[pair]),
            )
            examples.append(example)
    return examples
