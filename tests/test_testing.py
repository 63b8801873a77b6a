"""The checks for plug-ins pass ours, and tell the author of a faulty one what is wrong."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError, extend, testing
from iad_cli.agents.images.agent import MostTimeSaved
from iad_cli.questions.verify import Verify
from iad_cli.simulation import driver
from iad_cli.simulation.annotator_models import NoisyAnnotator
from iad_cli.simulation.image_person import ImagePerson


class Again(Verify):
    kind, page_module = "again", Verify().page_module


def question(**members):
    return type("Faulty", (Again,), members)


class UnknownAction:
    def choose(self, state):
        return extend.Questions.of(9, state.open, state.next_proposal)


class OtherKind(extend.ImageAgent):
    def choose_question(self, image, options):
        return image.question("guess")


@dataclass
class OnePace(extend.AnnotatorModel):
    def pace(self, count, generator):
        return 1.0


class NoScore(extend.ImageDetector):
    def detect(self, image, classes):
        yield classes[0], (0, 0, 9, 9)


class Pickled(extend.TrainableImageDetector):
    def train(self, images, generator):
        return {"model": object()}

    def detect(self, image, classes, model):
        return []


class Widths(extend.ImageDetector):
    def detect(self, image, classes):
        yield classes[0], (50, 50, 20, 20), 1


class Repeats(extend.ImageAgent):
    def choose_question(self, image, options):
        return extend.Question("verify", image.state.item, (extend.Proposal((0, 0, 9, 9), 0),))


class Forgets(MostTimeSaved):
    def fit(self, images, generator):
        return {"weights": np.ones(1)}


class KeepsItsFit(MostTimeSaved):
    def fit(self, images, generator):
        self.weights = np.ones(1)


class Confirm(Again):
    """Asks about each verified box once more, with NumPy's types."""

    def options(self, image):
        for each in image.state.having("verified"):
            data = {"id": np.int64(each.id), "box": np.add(each.box, 1e-6)}
            yield extend.Option(image.question(self.kind, data=data), 1, 1)

    def simulate(self, question, person):
        return extend.Answer("yes", 1)

    def effects(self, question, answer):
        return [extend.MoveBox(question.data["id"], np.array(question.data["box"]))]


class Idle(Confirm):
    def effects(self, question, answer):
        (box,) = (each for each in question.boxed if each.id == question.data["id"])
        return [extend.Relabel(box.id, box.label)]


def adding(*proposal):
    return question(effects=lambda *_: [extend.AddBox(extend.Proposal(*proposal))])


ROUNDING = extend.TableFormat(
    ".tsv", lambda path: pd.read_csv(path).assign(x0=0), lambda frame, path: frame.to_csv(path)
)


def test_our_own_parts_pass():
    testing.check_question_type(Again)
    testing.check_question_type(Confirm)
    testing.check_agent(MostTimeSaved)
    testing.check_annotator(NoisyAnnotator)


@pytest.mark.parametrize(
    ("check", "plugin", "message"),
    [
        ("question_type", question(kind="verify"), "its `kind` must be a word"),
        ("question_type", question(page_module=Path("gone.js")), "needs its page module at gone"),
        ("question_type", question(options=lambda *_: []), "never offered a question"),
        ("question_type", question(effects=lambda *_: []), "has no effect"),
        ("question_type", question(effects=lambda *_: ["add"]), "'add' is not a valid effect"),
        ("question_type", question(simulate=lambda *_: "yes"), "must give an Answer"),
        ("question_type", question(simulate=lambda *_: extend.Answer("maybe")), "are: yes, no"),
        ("question_type", question(simulate=lambda *_: extend.Answer("yes")), "of them right"),
        ("question_type", adding((0, 0, 9, 9), 7), "no class 7"),
        ("question_type", adding((0, 0, 9, 9), "red"), "Expected `int`, got `str`"),
        ("question_type", adding((50, 50, 20, 20), 0), "has no area"),
        ("question_type", question(effects=lambda *_: extend.FinishImage()), "must be a list"),
        ("question_type", Idle, "has no effect"),
        (
            "question_type",
            question(effects=lambda *_: [extend.RejectCandidate(extend.Proposal((0, 0, 1, 1), 0))]),
            "not finished after 200 questions",
        ),
        ("agent", UnknownAction, "the unknown action 9"),
        ("agent", OtherKind, "allows only the kinds: verify, complete"),
        ("agent", Repeats, "has not been judged before"),
        ("agent", Forgets, "no load"),
        ("agent", KeepsItsFit, "fit gave None"),
        ("detector", Widths, "not x0, y0, x1, y1 in pixels"),
        ("agent", np.pi, "with a method choose"),
        ("annotator", OnePace, r"pace gave the shape \(\), not \(48,\)"),
        ("detector", NoScore, "a finite score"),
        ("detector", Pickled, "train"),
        ("format", ROUNDING, "the column x0"),
    ],
)
def test_a_fault_is_named(check, plugin, message):
    with pytest.raises(IadError, match=message):
        getattr(testing, f"check_{check}")(plugin)


def test_a_simulation_that_gets_nowhere_is_stopped(monkeypatch):
    monkeypatch.setattr(driver, "MAX_IDLE_TURNS", 50)
    job, rejection = (
        testing._job(MostTimeSaved),
        extend.RejectCandidate(extend.Proposal((0, 0, 1, 1), 0)),
    )
    job.question_types = {
        **job.question_types,
        "verify": question(kind="verify", effects=lambda *_: [rejection])(),
    }
    job.image_state = lambda state, _, whole=job.image_state: whole(replace(state, annotations=()))
    with pytest.raises(IadError, match="50 questions in a row"):
        driver.annotate(
            job, ImagePerson(testing._scenes(), NoisyAnnotator(), 0.7, job.times, 0), job.order[:1]
        )
