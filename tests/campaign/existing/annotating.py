"""A simulated annotator for the jobs that start from existing labels."""

import numpy as np

from iad_cli.engine.annotations import KEPT
from iad_cli.simulation.object_metrics import matched_iou
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply
from tests.campaign.answering import learn_all

IMAGES = 30
CORNERS = ["x0", "y0", "x1", "y1"]


def annotate(dispatcher, truth, until=lambda question: False):
    """Answer as the learner learns, and return the questions."""
    person, asked = Simulated(truth, 0.7), []
    while True:
        learn_all(dispatcher.campaign)
        question = dispatcher.next(1)
        if question["kind"] in ("done", "stopped") or until(question):
            return asked
        asked.append(question)
        dispatcher.answer(1, question["id"], to_reply(person(question)))


def is_right(dispatcher, truth):
    rows = dispatcher.campaign.annotations.rows(*KEPT)
    rows["label"] = np.array(list(map(truth.classes.index, dispatcher.job.items.classes)))[
        rows["label"]
    ]
    return len(rows) == len(truth.objects.image) == np.count_nonzero(matched_iou(rows, truth, 0.7))
