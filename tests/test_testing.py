"""The checks for plug-ins pass ours, and tell the author of a faulty one what is wrong."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError, extend, testing
from iad_cli.agents.images.agent import MostTimeSaved
from iad_cli.questions.verify import Verify
from iad_cli.simulation.annotator_models import NoisyAnnotator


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


ROUNDING = extend.TableFormat(
    ".tsv", lambda path: pd.read_csv(path).assign(x0=0), lambda frame, path: frame.to_csv(path)
)


def test_our_own_parts_pass():
    testing.check_question_type(Again)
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
        (
            "question_type",
            question(effects=lambda *_: [extend.AddBox(extend.Proposal((0, 0, 9, 9), 7))]),
            "no class 7",
        ),
        (
            "question_type",
            question(effects=lambda *_: [extend.RejectCandidate(extend.Proposal((0, 0, 1, 1), 0))]),
            "not finished after 200 questions",
        ),
        ("agent", UnknownAction, "the unknown action 9"),
        ("agent", OtherKind, "one of the kinds: verify, complete"),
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
