"""Dialogs about whole images, with given candidates and no detector."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from iad_cli.agents.images.prelabel import PreLabel
from iad_cli.engine.dialogs.image_state import ImageCosts, ImageState
from iad_cli.simulation.image_annotator import ImageAnnotator

from iad_cli.agents.images.agent import AnsweredCandidates, ImageAgent
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.dialogs.loop import hold_dialogs
from iad_cli.engine.dialogs.questions import ACCEPT, Questions
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.object_metrics import ideal_dialogs, matched_iou
from tests.generated import candidates_of, dataset_of

COSTS = ImageCosts(1.8, 7, 1.8)
CAT, DOG = range(2)
LEFT, LOOSE, RIGHT = [10, 10, 40, 40], [10, 10, 40, 60], [60, 10, 90, 40]
AGENT = ImageAgent.fit([], 0.7, COSTS)


def annotator_of(dataset, candidates, alpha=0.7):
    return ImageAnnotator(dataset, AnnotatorModel(), alpha, COSTS, 0).about(candidates)


def play(strategy, dataset, candidates):
    state = ImageState.start(candidates, np.arange(len(dataset.images.names)))
    hold_dialogs(strategy, state, annotator_of(dataset, candidates))
    return state


def steps(state):
    """Return each step's word and seconds, image by image."""
    t = state.transcript.take(np.argsort(state.transcript.dialog, kind="stable"))
    words = np.where(t.delivered, t.sources, np.where(t.shown, "no", "finish"))
    return list(zip(words.tolist(), t.seconds.tolist(), strict=True))


def test_each_step_has_its_price():
    objects = [(0, CAT, LEFT), (0, DOG, RIGHT), (0, DOG, [10, 60, 40, 90])]
    found = [(0, CAT, LEFT, 0.9), (0, CAT, RIGHT, 0.8), (0, CAT, [60, 60, 90, 90], 0.7)]
    state = play(PreLabel(), dataset_of(objects), candidates_of(found))
    expected = [("verified", 1.8), ("relabelled", 3.6), ("no", 1.8), ("drawn", 7), ("finish", 1.8)]
    assert steps(state) == expected
    assert state.transcript.labels[state.transcript.delivered].tolist() == [CAT, DOG, DOG]


def test_an_empty_image_is_only_scanned():
    state = play(AGENT, dataset_of([(1, CAT, LEFT)], images=3), Candidates.none())
    assert [word for word, _ in steps(state)] == ["finish", "drawn", "finish", "finish"]


@pytest.mark.parametrize("strategy", [AGENT, PreLabel()])
def test_boxes_of_two_classes_on_one_object_deliver_one(strategy):
    found = candidates_of([(0, DOG, LEFT, 0.99), (0, CAT, LEFT, 0.98)])
    transcript = play(strategy, dataset_of([(0, CAT, LEFT)]), found).transcript
    assert transcript.labels[transcript.delivered].tolist() == [CAT]
    assert transcript.seconds.sum() == pytest.approx(3.6 + 1.8)


def test_an_object_that_truly_has_two_classes_gets_both():
    dataset = dataset_of([(0, CAT, LEFT), (0, DOG, LEFT)])
    transcript = play(AGENT, dataset, candidates_of([(0, DOG, LEFT, 0.99)])).transcript
    assert transcript.labels[transcript.delivered].tolist() == [DOG, CAT]


def test_a_second_box_is_offered_after_a_no_and_not_after_a_yes():
    found = candidates_of([(0, CAT, LOOSE, 0.95), (0, CAT, LEFT, 0.9)])
    tight, loose = (steps(play(AGENT, dataset_of([(0, CAT, b)]), found)) for b in (LEFT, LOOSE))
    assert [word for word, _ in tight] == ["no", "verified", "finish"]
    assert [word for word, _ in loose] == ["verified", "finish"]


def test_the_agent_draws_where_that_is_cheaper():
    dataset, found = dataset_of([(0, CAT, LEFT)]), candidates_of([(0, CAT, LEFT, 0.5)])
    quick = replace(AGENT, costs=ImageCosts(1.8, 2, 1.8))
    assert steps(play(AGENT, dataset, found))[0][0] == "verified"
    assert steps(play(quick, dataset, found))[0][0] == "drawn"


def test_the_agent_learns_from_noes_and_drawings_that_the_scores_mislead():
    dataset = dataset_of([(n, CAT, LEFT) for n in range(60)], images=60)
    rows = [(n, CAT, *rest) for n in range(60) for rest in ((RIGHT, 0.9), (LEFT, 0.1))]
    before = play(AGENT, dataset, candidates_of(rows))
    taught = ImageAgent.fit([AnsweredCandidates.of_dialogs(before, 0.7)], 0.7, COSTS)
    after = play(taught, dataset, candidates_of(rows))
    assert [word for word, _ in steps(before)] == ["no", "drawn", "finish"] * 60
    assert [word for word, _ in steps(after)] == ["verified", "finish"] * 60


def test_an_unasked_box_hides_one_object_even_if_it_is_wrong():
    dataset = dataset_of([(0, CAT, LEFT), (0, CAT, RIGHT)])
    found = candidates_of([(0, CAT, LOOSE, 1.0), (0, CAT, [80, 30, 99, 99], 1.0)])

    class AcceptAll:
        def choose(self, state):
            return Questions.of(ACCEPT, state.open, state.remaining[:1])

    state = play(AcceptAll(), dataset, found)
    assert steps(state) == [("unasked", 0), ("unasked", 0), ("drawn", 7), ("finish", 1.8)]
    delivered = state.transcript.take(state.transcript.delivered)
    assert matched_iou(delivered, dataset, 0.7).tolist() == [0, 0, 1]


def test_a_crowd_is_no_object():
    dataset = dataset_of([(0, CAT, LEFT), (0, CAT, RIGHT)])
    dataset = replace(dataset, objects=replace(dataset.objects, crowd=np.array([True, False])))
    state = play(AGENT, dataset, candidates_of([(0, CAT, LEFT, 0.9)]))
    assert [word for word, _ in steps(state)] == ["no", "drawn", "finish"]


@given(st.integers(0, 10_000))
def test_every_object_gets_one_box_and_no_method_beats_the_bound(seed):
    generator = np.random.default_rng(seed)
    image, corners = np.sort(generator.integers(4, size=12)), generator.uniform(0, 50, (12, 2))
    boxes = np.hstack([corners, corners + generator.uniform(20, 45, (12, 2))])
    dataset = dataset_of(zip(image, generator.integers(2, size=12), boxes, strict=True), images=5)
    near = boxes.repeat(3, axis=0) + generator.normal(0, 3, (36, 4))
    columns = image.repeat(3), generator.integers(2, size=36), near, generator.random(36)
    found = candidates_of(zip(*columns, strict=True))
    bound = ideal_dialogs(found, np.arange(5), dataset, 0.7, COSTS).seconds.sum()
    for strategy in (AGENT, PreLabel(0)):
        t = play(strategy, dataset, found).transcript
        assert np.count_nonzero(matched_iou(t.take(t.delivered), dataset, 0.7)) == 12
        assert t.delivered.sum() == 12
        checks = t.shown.sum() + t.relabelled.sum() + 5
        assert t.seconds.sum() == pytest.approx(1.8 * checks + 7 * t.drawn.sum())
        assert t.seconds.sum() >= bound - 1e-9
