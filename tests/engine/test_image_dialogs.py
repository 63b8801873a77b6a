"""Dialogs about whole images, with given candidates and no detector."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli.agents.images.agent import MostTimeSaved, PreLabel, VerifyAll
from iad_cli.engine.annotations import KEPT, NOBODY, SOURCES, Proposal
from iad_cli.engine.candidates import Candidates
from iad_cli.engine.effects import AddBox, ChangeSet
from iad_cli.engine.times import Times
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.jobs.objects.job import ObjectJob, ObjectParts, whole_images
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.driver import annotate
from iad_cli.simulation.image_person import ImagePerson
from iad_cli.simulation.object_metrics import ideal_annotations, matched_iou
from tests.generated import candidates_of, dataset_of

TIMES = Times(1.8, 7, 1.8)
CAT, DOG = range(2)
LEFT, LOOSE, RIGHT = [10, 10, 40, 40], [10, 10, 40, 60], [60, 10, 90, 40]
AGENT = MostTimeSaved()
ASKED = "verified", "relabelled", "rejected"
"""The sources of the boxes that a person was asked to verify."""


def job_of(agent, dataset, candidates, times=TIMES, alpha=0.7, **parts):
    parts, images = ObjectParts(lambda: agent, **parts), np.arange(len(dataset.images.names))
    for image in images.tolist():
        parts.store.put_candidates(image, candidates.take(candidates.image == image))
    return ObjectJob(whole_images(dataset.images, dataset.classes), alpha, times, images, parts)


def person_for(job, dataset, model=None):
    return ImagePerson(dataset, model or AnnotatorModel(), job.threshold, job.times, 0, job.preview)


def finish(job, dataset):
    annotate(job, person_for(job, dataset), job.order)
    return job


def play(agent, dataset, candidates, times=TIMES):
    return finish(job_of(agent, dataset, candidates, times), dataset)


def rows(job, *sources):
    return job.state.annotations.rows(*sources)


def image_states(job):
    return [job.image_state(job.state.annotations.state(i)) for i in range(len(job.items))]


def steps(job):
    """Return each annotation's source and seconds, image by image."""
    found = rows(job)[np.argsort(rows(job)["item"], kind="stable")]
    return [(SOURCES[row["source"]], row["seconds"]) for row in found]


def test_each_step_has_its_price():
    objects = [(0, CAT, LEFT), (0, DOG, RIGHT), (0, DOG, [10, 60, 40, 90])]
    found = [(0, CAT, LEFT, 0.9), (0, CAT, RIGHT, 0.8), (0, CAT, [60, 60, 90, 90], 0.7)]
    job = play(PreLabel(), dataset_of(objects), candidates_of(found))
    expected = [("verified", 1.8), ("relabelled", 3.6), ("rejected", 1.8), ("drawn", 7)]
    assert steps(job) == [*expected, ("finished", 1.8)]
    assert rows(job, *KEPT)["label"].tolist() == [CAT, DOG, DOG]


def test_an_empty_image_is_only_scanned():
    job = play(AGENT, dataset_of([(1, CAT, LEFT)], images=3), Candidates.none())
    assert [word for word, _ in steps(job)] == ["finished", "drawn", "finished", "finished"]


@pytest.mark.parametrize("agent", [AGENT, PreLabel()])
def test_boxes_of_two_classes_on_one_object_deliver_one(agent):
    found = candidates_of([(0, DOG, LEFT, 0.99), (0, CAT, LEFT, 0.98)])
    job = play(agent, dataset_of([(0, CAT, LEFT)]), found)
    assert rows(job, *KEPT)["label"].tolist() == [CAT]
    assert rows(job)["seconds"].sum() == pytest.approx(3.6 + 1.8)


def test_an_object_that_truly_has_two_classes_gets_both():
    dataset = dataset_of([(0, CAT, LEFT), (0, DOG, LEFT)])
    job = play(AGENT, dataset, candidates_of([(0, DOG, LEFT, 0.99)]))
    assert rows(job, *KEPT)["label"].tolist() == [DOG, CAT]


def test_a_second_box_is_offered_after_a_no_and_not_after_a_yes():
    found = candidates_of([(0, CAT, LOOSE, 0.95), (0, CAT, LEFT, 0.9)])
    tight, loose = (steps(play(AGENT, dataset_of([(0, CAT, b)]), found)) for b in (LEFT, LOOSE))
    assert [word for word, _ in tight] == ["rejected", "verified", "finished"]
    assert [word for word, _ in loose] == ["verified", "finished"]


def test_the_agent_draws_where_that_is_cheaper():
    dataset, found = dataset_of([(0, CAT, LEFT)]), candidates_of([(0, CAT, LEFT, 0.5)])
    assert steps(play(AGENT, dataset, found))[0][0] == "verified"
    assert steps(play(AGENT, dataset, found, Times(1.8, 2, 1.8)))[0][0] == "drawn"


def test_the_agent_learns_from_rejections_and_drawings_that_the_scores_mislead():
    dataset = dataset_of([(n, CAT, LEFT) for n in range(60)], images=60)
    found = [(n, CAT, *rest) for n in range(60) for rest in ((RIGHT, 0.9), (LEFT, 0.1))]
    before, history = play(AGENT, dataset, candidates_of(found)), BatchHistory(0.7)
    history.add(image_states(before), audited=())
    after = job_of(AGENT, dataset, candidates_of(found))
    after.store.update(probability=vars(history.fit()))
    finish(after, dataset)
    assert [word for word, _ in steps(before)] == ["rejected", "drawn", "finished"] * 60
    assert [word for word, _ in steps(after)] == ["verified", "finished"] * 60


def test_an_auto_accepted_box_hides_one_object_even_if_it_is_wrong():
    dataset = dataset_of([(0, CAT, LEFT), (0, CAT, RIGHT)])
    found = candidates_of([(0, CAT, LOOSE, 1.0), (0, CAT, [80, 30, 99, 99], 1.0)])
    job = job_of(AGENT, dataset, found)
    changes = ChangeSet(job.state.annotations, NOBODY)
    effects = [AddBox(Proposal(tuple(box), CAT), "unasked") for box in found.boxes.tolist()]
    changes.apply(effects, job.state.annotations.state(0))
    job.apply(job.step_of("auto-accept", changes))
    finish(job, dataset)
    assert steps(job) == [("unasked", 0), ("unasked", 0), ("drawn", 7), ("finished", 1.8)]
    assert matched_iou(rows(job, *KEPT), dataset, 0.7).tolist() == [0, 0, 1]


def test_a_crowd_is_no_object():
    dataset = dataset_of([(0, CAT, LEFT), (0, CAT, RIGHT)])
    dataset = replace(dataset, objects=replace(dataset.objects, crowd=np.array([True, False])))
    job = play(AGENT, dataset, candidates_of([(0, CAT, LEFT, 0.9)]))
    assert [word for word, _ in steps(job)] == ["rejected", "drawn", "finished"]


@given(st.integers(0, 10_000))
def test_every_object_gets_one_box_and_no_method_beats_the_bound(seed):
    generator = np.random.default_rng(seed)
    image, corners = np.sort(generator.integers(4, size=12)), generator.uniform(0, 50, (12, 2))
    boxes = np.hstack([corners, corners + generator.uniform(20, 45, (12, 2))])
    dataset = dataset_of(zip(image, generator.integers(2, size=12), boxes, strict=True), images=5)
    near = boxes.repeat(3, axis=0) + generator.normal(0, 3, (36, 4))
    columns = image.repeat(3), generator.integers(2, size=36), near, generator.random(36)
    found = candidates_of(zip(*columns, strict=True))
    bound = ideal_annotations(found, np.arange(5), dataset, 0.7, TIMES)["seconds"].sum()
    for agent in (AGENT, VerifyAll()):
        job = play(agent, dataset, found)
        kept, seconds = rows(job, *KEPT), rows(job)["seconds"].sum()
        assert np.count_nonzero(matched_iou(kept, dataset, 0.7)) == len(kept) == 12
        checks = len(rows(job, *ASKED)) + len(rows(job, "relabelled")) + 5
        assert seconds == pytest.approx(1.8 * checks + 7 * len(rows(job, "drawn")))
        assert seconds >= bound - 1e-9
