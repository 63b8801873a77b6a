"""The schedules, on generated pairs and a made-up detector that improves with its boxes."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.agents.fixed import VerifyAtMost
from iad_cli.agents.prob import ProbTrainer
from iad_cli.agents.table import Method
from iad_cli.agents.trainer import Trainer
from iad_cli.core.records import Collected, Dataset, Images, Objects, Proposals
from iad_cli.engine.annotations import KEPT, REFUSED
from iad_cli.engine.dialogs.questions import Costs, Transcript
from iad_cli.engine.dialogs.series import build_series
from iad_cli.engine.job import Items
from iad_cli.engine.times import Times
from iad_cli.jobs.pairs.batch import Batch, collect, split_batches
from iad_cli.jobs.pairs.horizontal import verify_horizontally
from iad_cli.jobs.pairs.job import PairJob, PairParts
from iad_cli.jobs.pairs.transcript import to_transcript
from iad_cli.simulation import driver
from iad_cli.simulation.annotator import Drawings, Judgements, SimulatedAnnotator, Truth
from iad_cli.simulation.people import PairPerson

COUNT, COSTS = 400, Costs(1.8, 7)
LEFT, RIGHT = np.array([10.0, 10, 40, 40]), np.array([60.0, 10, 90, 40])


def make_dataset(shift=0):
    """Each image has an object near LEFT and one near RIGHT. `shift` moves them all."""
    boxes = np.tile([LEFT, RIGHT], (COUNT, 1)) + np.random.default_rng(1).random((2 * COUNT, 4))
    no = np.zeros(2 * COUNT, dtype=bool)
    objects = Objects(np.arange(COUNT).repeat(2), no.astype(int), boxes + shift, no, no)
    images = Images([f"{n}.jpg" for n in range(COUNT)], np.full((COUNT, 2), 100.0))
    return Dataset("generated", images, ["cat"], objects)


def proposing(dataset, propose):
    """Return a detector's `propose`, from one that gives three boxes and scores for each pair."""
    sizes = dataset.pairs.sizes
    return lambda boxes, pairs: Proposals.collect(sizes, pairs.repeat(3), *propose(boxes, pairs))


def annotator_of(dataset, proposals):
    truth, pairs = Truth(dataset), dataset.pairs
    drawings = Drawings(np.ones(COUNT), truth.pick_objects(np.random.default_rng(0)))
    series = build_series(proposals, pairs.sizes, pairs.label, 0.7)
    judgements = Judgements(truth.proposal_iou(proposals)[series.rows], np.ones(len(series.rows)))
    return SimulatedAnnotator(series, judgements, drawings, 0.7, COSTS)


def preparing(dataset, propose):
    def prepare(collected, batch):
        annotator = annotator_of(dataset, proposing(dataset, propose)(collected, batch))
        return annotator.series, annotator

    return prepare


class Spy(Trainer):
    """It plays the detector and the agent's trainer, and keeps all that each is handed."""

    def __init__(self):
        self.collected, self.answered, self.proposed = [], [], []

    def __deepcopy__(self, memo):
        return self

    def propose(self, collected, pairs):
        self.collected.append(collected)
        generator = np.random.default_rng(len(collected.pair))
        noise = generator.normal(0, 8 / (1 + len(collected.pair) / 40), (3 * len(pairs), 4))
        self.proposed.append((LEFT + noise).clip(0))
        return self.proposed[-1], 1 / (1 + abs(noise).sum(axis=1) / 10)

    def fit(self, answered, costs, generator):
        self.answered.append(answered)
        return ProbTrainer(classifier="logistic").fit(answered, costs, generator)

    def received(self):
        arrays = [array for boxes in self.collected for array in (boxes.pair, boxes.boxes)]
        arrays += [array for a in self.answered for array in a.to_tensors().values()]
        return [array.tobytes() for array in arrays]


def annotate(name, dataset, retrains=True):
    spy, pairs = Spy(), dataset.pairs
    if name == "V-hor":
        return list(verify_horizontally(COUNT, 3, preparing(dataset, spy.propose), 0.7)), spy
    method = Method(name, spy if name == "IAD" else VerifyAtMost(2))
    detector = SimpleNamespace(propose=proposing(dataset, spy.propose))
    first = detector.propose(Collected(np.arange(0), np.zeros((0, 4))), np.arange(COUNT))
    batch = split_batches(pairs.image, [10, 10, 30, 50], np.random.default_rng(0))
    parts = PairParts(lambda: method, batch, 0.7, 0, first, lambda: detector, retrains=retrains)
    job, done = PairJob(Items(**vars(pairs)), 0.7, Times(1.8, 7), parts), []
    for own in driver.batches(job):
        person = PairPerson(annotator_of(dataset, job.model.proposals), job.times)
        driver.annotate(job, person, own)
        rows = job.state.annotations.rows(*KEPT, *REFUSED)
        done.append(Batch(to_transcript(rows[np.isin(rows["item"], own)])))
    return done, spy


@pytest.mark.parametrize("method", ["IAD", "V2D", "V-hor"])
def test_every_pair_gets_one_good_box_and_every_action_is_paid(method):
    batches, _ = annotate(method, make_dataset())
    boxes, whole = collect(batches), Transcript.join([batch.transcript for batch in batches])
    assert boxes.pair.tolist() == list(range(COUNT))
    assert Truth(make_dataset()).iou(boxes.pair, boxes.boxes).min() >= 0.7
    assert whole.seconds.sum() == pytest.approx(1.8 * whole.shown.sum() + 7 * whole.drawn.sum())


@pytest.mark.parametrize("method", ["IAD", "V2D", "V-hor"])
def test_no_true_box_reaches_detector_or_agent_but_by_a_paid_drawing(method):
    dataset = make_dataset()
    batches, spy = annotate(method, dataset)
    whole = Transcript.join([batch.transcript for batch in batches])
    paid = set(map(tuple, whole.boxes[whole.drawn]))
    proposed = set(map(tuple, np.vstack(spy.proposed)))
    handed = {tuple(box) for boxes in spy.collected for box in boxes.boxes}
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
    assert [len(boxes.pair) for boxes in spy.collected] == [0, 40, 80, 200]
    assert batches[0].transcript.drawn.tolist() == [True] * 40
    assert len(spy.answered) == 3
    for batch, proposed, answered in zip(batches, spy.proposed, spy.answered, strict=False):
        assert set(answered.image) <= set(batch.transcript.dialog)
        assert set(map(tuple, answered.series.boxes)) <= set(map(tuple, proposed))
    assert batches[-1].transcript.drawn.sum() / 200 < batches[1].transcript.drawn.sum() / 40


def test_with_a_fixed_detector_the_agent_learns_from_all_batches():
    images = [set(a.image) for a in annotate("IAD", make_dataset(), retrains=False)[1].answered]
    assert images[0] < images[1] < images[2]


def test_v_hor_moves_away_from_rejected_boxes_and_draws_what_stays_open():
    wrong, nearly_the_same = np.array([10.0, 60, 40, 90]), np.array([10.0, 60, 40, 89])

    def propose(_, pairs):
        boxes = np.tile([wrong, nearly_the_same, LEFT], (len(pairs), 1))
        boxes[(pairs.repeat(3) < 100) & (boxes[:, 1] == 10)] = 0  # these run out of proposals
        return boxes, -np.arange(len(boxes))

    batches = verify_horizontally(COUNT, 3, preparing(make_dataset(), propose), 0.7)
    counts = [(b.transcript.shown.sum(), b.transcript.delivered.sum()) for b in batches]
    assert counts == [(400, 0), (300, 300), (0, 0), (0, 100)]


def test_each_object_of_a_pair_can_be_the_one_drawn():
    drawn = Truth(make_dataset()).pick_objects(np.random.default_rng(0))
    assert 0.4 < np.mean(drawn[:, 0] < 50) < 0.6


def test_the_batches_have_the_papers_sizes():
    pairs = replace(make_dataset().pairs, image=np.arange(320).repeat(2))
    batch = split_batches(pairs.image, [3.125, 3.125, 6.25, 12.5, 25, 50], np.random.default_rng(0))
    assert [len(set(pairs.image[batch == n])) for n in range(6)] == [10, 10, 20, 40, 80, 160]


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=6), st.integers(6, 40))
def test_batches_hold_whole_images_and_none_is_empty(percentages, images):
    image = np.arange(images).repeat(2) * 3
    batch = split_batches(image, percentages, np.random.default_rng(0))
    assert (len(batch), set(batch)) == (2 * images, set(range(len(percentages))))
    assert batch[::2].tolist() == batch[1::2].tolist()
