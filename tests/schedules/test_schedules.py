"""The schedules, on generated pairs and a made-up detector that improves with its boxes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.core.arrays import owners
from iad_cli.core.records import Dataset, Images, Objects, Proposals
from iad_cli.dialogs.annotator import SimulatedAnnotator, measure_iou
from iad_cli.dialogs.plans import PROB, Costs, plan_by_probability
from iad_cli.dialogs.series import build_series
from iad_cli.schedules.batch import collect
from iad_cli.schedules.horizontal import verify_horizontally
from iad_cli.schedules.labels import label_series
from iad_cli.schedules.roles import TruthfulAnnotator
from iad_cli.schedules.vertical import Vertical, hold, split_batches
from iad_cli.strategies.agent import Agent
from iad_cli.strategies.classifiers import fit_classifiers
from iad_cli.strategies.settings import ProbSettings
from tests.generated import series_of

COUNT, COSTS = 400, Costs(1.8, 7)
LEFT, RIGHT = np.array([10.0, 10, 40, 40]), np.array([60.0, 10, 90, 40])


def make_dataset(shift=0):
    """Each image has an object near LEFT and one near RIGHT. `shift` moves them all."""
    boxes = np.tile([LEFT, RIGHT], (COUNT, 1)) + np.random.default_rng(1).random((2 * COUNT, 4))
    no = np.zeros(2 * COUNT, dtype=bool)
    objects = Objects(np.arange(COUNT).repeat(2), no.astype(int), boxes + shift, no, no)
    images = Images([f"{n}.jpg" for n in range(COUNT)], np.full((COUNT, 2), 100.0))
    return Dataset("generated", images, ["cat"], objects)


class Spy:
    """Plays detector and agent's trainer, and keeps all that each is handed."""

    def __init__(self):
        self.collected, self.lessons, self.proposed = [], [], []

    def propose(self, collected, pairs):
        self.collected.append(collected)
        generator = np.random.default_rng(len(collected.pair))
        noise = generator.normal(0, 8 / (1 + len(collected.pair) / 40), (3 * len(pairs), 4))
        scores = 1 / (1 + abs(noise).sum(axis=1) / 10)
        sizes, pair = np.full((len(pairs), 2), 100), np.arange(len(pairs)).repeat(3)
        self.proposed.append(Proposals.collect(sizes, pair, LEFT + noise, scores))
        return self.proposed[-1]

    def train(self, lessons):
        self.lessons.append(lessons)
        settings = ProbSettings(classifier="logistic")
        (model,) = fit_classifiers([lessons], [np.random.default_rng(0)], 1, settings)
        return Agent(PROB, model, ["cat"], 0.7, 0.7, COSTS)

    def received(self):
        arrays = [array for own in self.collected for array in (own.pair, own.boxes)]
        arrays += [array for own in self.lessons for array in (own.accepted, own.series.features)]
        return [array.tolist() for array in arrays]


def annotator_of(dataset):
    return TruthfulAnnotator(dataset, 0.7, np.random.default_rng(0))


def annotate(method, dataset, annotator=None):
    spy, annotator = Spy(), annotator or annotator_of(dataset)
    batches = split_batches(dataset.pairs.image, [10, 10, 30, 50], np.random.default_rng(0))
    vertical = Vertical(dataset.pairs, batches, spy.propose, annotator, 0.7, 0.7)
    schedules = {
        "IAD": vertical.learning(spy.train),
        "V2D": vertical.fixed(2),
        "X": vertical.draw_all(),
        "V-hor": verify_horizontally(COUNT, 3, spy.propose, annotator, 0.7),
    }
    return list(schedules[method]), spy


@pytest.mark.parametrize("method", ["IAD", "V2D", "X", "V-hor"])
def test_every_pair_gets_one_good_box_and_every_action_is_paid(method):
    truthful, actions = annotator_of(make_dataset()), {"verify": 0, "draw": 0}

    class Counting:
        def verify(self, pairs, boxes):
            actions["verify"] += len(pairs)
            return truthful.verify(pairs, boxes)

        def draw(self, pairs):
            actions["draw"] += len(pairs)
            return truthful.draw(pairs)

    batches, _ = annotate(method, make_dataset(), Counting())
    boxes = collect(batches)
    assert boxes.pair.tolist() == list(range(COUNT))
    assert truthful.verify(boxes.pair, boxes.boxes).all()
    seconds = sum(batch.seconds(COSTS) for batch in batches)
    assert seconds == pytest.approx(1.8 * actions["verify"] + 7 * actions["draw"])
    assert sum(batch.verifications.sum() for batch in batches) == actions["verify"]


@pytest.mark.parametrize("method", ["IAD", "V2D", "V-hor"])
def test_no_true_box_reaches_detector_or_agent_but_by_a_paid_drawing(method):
    dataset = make_dataset()
    batches, spy = annotate(method, dataset)
    paid = {tuple(box) for batch in batches for box in batch.boxes[batch.drawn]}
    proposed = {tuple(box) for own in spy.proposed for box in own.boxes}
    handed = {tuple(box) for own in spy.collected for box in own.boxes}
    assert handed <= paid | proposed
    assert handed & proposed

    # Move every true box that nobody drew, by too little to change an answer.
    unpaid = np.array([tuple(box) not in paid for box in dataset.objects.boxes])
    assert unpaid.sum() > COUNT
    moved = make_dataset(shift=1e-7 * unpaid[:, None])
    assert annotate(method, moved)[1].received() == spy.received()
    if method != "V-hor":  # the comparison can fail: drawn boxes do reach them
        assert annotate(method, make_dataset(shift=1e-7))[1].received() != spy.received()


def test_the_agent_learns_from_the_last_batch_with_the_detector_from_before_it():
    batches, spy = annotate("IAD", make_dataset())
    assert [len(own.pair) for own in spy.collected] == [0, 40, 80, 200]
    assert batches[0].dialog_counts()["X"] == 40
    for batch, proposals, lessons in zip(batches, spy.proposed, spy.lessons, strict=False):
        assert set(lessons.image) <= set(batch.pair)
        assert lessons.series.features[:, 0] == pytest.approx(proposals.scores[lessons.series.rows])
    assert batches[-1].drawn.mean() < batches[1].drawn.mean()


def test_held_dialogs_are_those_that_the_simulator_plays():
    dataset, pairs = make_dataset(), np.arange(COUNT)
    proposals = Spy().propose(collect([]), pairs)
    series = build_series(proposals, dataset.pairs.sizes, dataset.pairs.label, 0.7)
    plan = plan_by_probability(
        series.offsets, np.random.default_rng(0).random(len(series.rows)), COSTS
    )
    batch, _, _ = hold(pairs, series, proposals.boxes[series.rows], plan, annotator_of(dataset))
    played = SimulatedAnnotator(measure_iou(proposals, dataset), 0.7, COSTS).follow(plan, series)
    assert batch.verifications.tolist() == played.verifications.tolist()
    assert batch.drawn.tolist() == played.drawn.tolist()


def test_v_hor_moves_away_from_rejected_boxes_and_draws_what_stays_open():
    dataset = make_dataset()
    wrong, nearly_the_same = np.array([10.0, 60, 40, 90]), np.array([10.0, 60, 40, 89])

    def propose(_, pairs):
        boxes = np.tile([wrong, nearly_the_same, LEFT], (len(pairs), 1))
        pair = np.arange(len(pairs)).repeat(3)
        boxes[(pairs[pair] < 100) & (boxes[:, 1] == 10)] = 0  # these pairs run out of proposals
        return Proposals.collect(dataset.pairs.sizes[pairs], pair, boxes, -np.arange(len(pair)))

    batches = list(verify_horizontally(COUNT, 3, propose, annotator_of(dataset), 0.7))
    assert [(own.questions, len(own.pair)) for own in batches] == [
        (400, 0),
        (300, 300),
        (0, 0),
        (0, 100),
    ]
    assert (batches[1].dialog_counts()["VV"], batches[3].dialog_counts()["VX"]) == (300, 100)


def test_a_proposal_elsewhere_is_no_lesson_unless_it_was_asked():
    near_miss = LEFT + np.array([0, 0, 30, 0])
    proposed = np.array([RIGHT, near_miss, LEFT, near_miss, RIGHT, RIGHT, RIGHT])
    series = series_of([[7, 6, 5, 4], [3, 2], [1]])
    asked = np.arange(7) == 4
    lessons = label_series(
        series, proposed, asked, asked & False, np.array([LEFT] * 3), np.arange(3), 0.7
    )
    assert lessons.series.rows.tolist() == [1, 2, 4]
    assert lessons.accepted.tolist() == [False, True, False]
    assert lessons.image[owners(lessons.series.offsets)].tolist() == [0, 0, 1]


def test_each_object_of_a_pair_can_be_the_one_drawn():
    drawn = annotator_of(make_dataset()).draw(np.arange(COUNT))
    assert 0.4 < np.mean(drawn[:, 0] < 50) < 0.6


def test_the_batches_have_the_papers_sizes():
    pairs = replace(make_dataset().pairs, image=np.arange(320).repeat(2))
    batches = split_batches(
        pairs.image, [3.125, 3.125, 6.25, 12.5, 25, 50], np.random.default_rng(0)
    )
    assert [len(set(pairs.image[own])) for own in batches] == [10, 10, 20, 40, 80, 160]


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=6), st.integers(6, 40))
def test_batches_hold_whole_images_and_none_is_empty(percentages, images):
    image = np.arange(images).repeat(2) * 3
    batches = split_batches(image, percentages, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(2 * images))
    assert all(len(own) == 2 * len(set(image[own])) > 0 for own in batches)
