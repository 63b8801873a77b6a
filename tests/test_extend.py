"""Slips that are easy to make in a plug-in change no result in silence."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError, extend, run_experiment
from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.core import registry
from tests.generated import experiment, write_image

pytestmark = pytest.mark.filterwarnings("ignore:Detections with no area", "ignore:The agents of")


@pytest.fixture
def plug_in(monkeypatch):
    """Register an object as `mine`, as an entry point of this module would."""

    def register(group, part):
        monkeypatch.setitem(globals(), "MINE", part)
        points = {"mine": [registry.EntryPoint("mine", f"{__name__}:MINE", group)]}
        monkeypatch.setattr(registry, "_installed", lambda asked: points if asked == group else {})

    return register


class Memorise(extend.Trainer):
    def fit(self, answered, costs, generator):
        self.good = answered.series.scores[answered.accepted]
        return self

    def choose(self, state):
        return state.verify_or_draw(np.isin(state.series.scores[state.next_proposal], self.good))


def test_a_trainer_that_returns_itself_knows_nothing_of_the_other_folds(case):
    results = run_experiment(*case, strategies=[Memorise()])
    assert results.drawn_fraction.min() > 0.95  # a few scores recur


def test_a_fit_that_returns_nothing_or_is_never_called_is_refused(case):
    class Forgetful(extend.Trainer):
        def fit(self, answered, costs, generator):
            pass

    class NoTrainer(VerifyAtMost):
        fit = Memorise.fit

    with pytest.raises(IadError, match=r"Forgetful\.fit must return a strategy, not None"):
        run_experiment(*case, strategies=[Forgetful()])
    with pytest.raises(IadError, match="choose and no fit"):
        run_experiment(*case, strategies=[NoTrainer()])


def test_shared_arrays_and_the_truth_cannot_be_changed(case, plug_in):
    class Normalising:
        def choose(self, state):
            state.series.scores[:] = 0

    class Lenient(extend.AnnotatorModel):
        def perceive(self, iou, boxes, generator):
            iou += 0.2

    plug_in("iad.annotators", Lenient)
    with pytest.raises(ValueError, match="read-only"):
        run_experiment(*case, strategies=[Normalising()])
    with pytest.raises(ValueError, match="read-only"):
        run_experiment(*case, "annotator=mine")


@pytest.mark.parametrize("decorate", [lambda kind: kind, dataclass])
def test_a_default_that_would_be_ignored_is_refused(plug_in, decorate):
    plug_in(
        "iad.annotators", decorate(type("Sloppy", (extend.AnnotatorModel,), {"uncertainty": 1}))
    )
    with pytest.raises(IadError, match=r"Sloppy needs @dataclass, .*: uncertainty"):
        experiment("annotator=mine")


def test_every_key_of_a_detector_is_part_of_its_cache_key(case, plug_in, tmp_path):
    class Named(extend.ImageDetector):
        @dataclass
        class Settings(extend.DetectorSettings):
            checkpoint: Path = Path("a")

        def detect(self, image, classes):
            return [(name, (0, 0, 9, len(self.settings.checkpoint.name)), 1) for name in classes]

    plug_in("iad.detectors", Named)
    for number in range(60):
        write_image(tmp_path / f"images/{number:06d}.jpg")
    for name in ("a", "bb"):
        run = experiment(case[0], "detector=mine", f"detector.checkpoint={name}")
        assert set(run.detection.table.proposals.boxes[:, 3]) == {len(name)}


def test_a_changed_reader_is_never_served_from_the_cache(case, plug_in, monkeypatch):
    plug_in("iad.formats", extend.TableFormat(".mine", pd.read_csv))
    before = experiment(*case).detection.key
    monkeypatch.setattr("iad_cli.detectors.file.digest_source", lambda module: "edited")
    assert experiment(*case).detection.key != before


def test_strategies_that_differ_get_columns_of_their_own(case, plug_in, iad_ok):
    @dataclass
    class FromFile:
        model_path: Path = Path("0")

        def choose(self, state):
            return state.verify_or_draw(state.verifications < int(self.model_path.name))

    plug_in("iad.strategies", FromFile)
    iad_ok("run", "-m", *case, "strategies=[mine]", "mine.model_path=m/0,m/1", "hydra.sweep.dir=a")
    for most in (0, 1):
        run_experiment(*case, strategies=[VerifyAtMost(most)], to=f"b/{most}")
    iad_ok("report", "b")
    for folder in "ab":
        first, second = pd.read_csv(f"{folder}/table1.csv").iloc[0, 1::3]
        assert first == 7 > second
