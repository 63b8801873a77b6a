"""A detector that misses some blocks, and a simulated annotator who corrects it."""

from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import to_reply
from tests.end_to_end.test_trainable_plugin import Colours

TARGET = "alpha=0.5", "auto_accept.precision=0.7", "auto_accept.recall=0.7"
IMAGES = 150


class Careless(Colours):
    """Misses every red block near the top, and the class `rare`."""

    def detect(self, image, classes, model):
        Careless.calls += 1
        for name, box, score in super().detect(image, classes, model):
            if name != "rare" and not (name == "red" and box[1] < 12):
                yield name, box, score


def annotate(dispatcher, truth, until=lambda: False):
    """Answer as the learner learns, until no question is left. Return how many there were."""
    person, count = Simulated(truth, 0.5), 0
    person.preview = lambda sent: {"data": dispatcher.preview(1, sent["question"], sent["data"])}
    while not until():
        while not until() and dispatcher.job.learn_step():
            pass
        dispatcher.campaign.settle()
        if until() or (question := dispatcher.next(1))["kind"] in ("done", "wait"):
            break
        dispatcher.answer(1, question["id"], to_reply(person(question)))
        count += 1
    return count
