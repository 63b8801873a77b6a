"""What each question costs and does, with given candidates and a simulated annotator."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iad_cli import IadError
from iad_cli.agents.images.agent import ReviewAll
from iad_cli.core.boxes import edges_to_move, iou, pairwise_iou
from iad_cli.core.suppression import suppress_boxes, suppress_in_one_image
from iad_cli.engine.annotations import KEPT
from iad_cli.engine.question import Answer
from iad_cli.engine.times import ErrorRates
from iad_cli.experiments.every_object.work import Work
from iad_cli.jobs.objects.batch_history import BatchHistory
from iad_cli.questions.table import ALL, find_question_types
from iad_cli.simulation.annotator_models import AnnotatorModel, FallibleAnnotator, NoisyAnnotator
from iad_cli.simulation.object_metrics import matched_iou
from tests.engine.test_image_dialogs import (
    AGENT,
    CAT,
    DOG,
    LEFT,
    LOOSE,
    RIGHT,
    TIMES,
    image_states,
    job_of,
    person_for,
    rows,
    steps,
)
from tests.generated import candidates_of, dataset_of

BELOW, NOWHERE = [10, 60, 40, 90], [60, 60, 90, 90]
SCAN = 1.8


def work_on(objects, found, questions, agent=AGENT, times=TIMES, model=None, images=1, **parts):
    dataset = dataset_of(objects, images)
    work = Work(job_of(agent, dataset, candidates_of(found), times, questions=questions, **parts))
    work.annotate(person_for(work.job, dataset, model), work.job.order)
    return work


def counts(work):
    return dict(+sum(work.actions, Counter()))


def sources(work):
    return [source for source, _ in steps(work.job)]


@pytest.mark.parametrize(
    ("shown", "label", "kept", "seconds"),
    [
        (LEFT, CAT, LEFT, 1.8),
        ([11, 10, 40, 60], CAT, [11, 10, 40, 40], 1.8 + 1.75),  # only the worst edge
        ([10, 10, 55, 55], CAT, LEFT, 1.8 + 2 * 1.75),
        (LOOSE, DOG, LEFT, 3.6 + 1.75),
    ],
)
def test_adjusting_moves_the_worst_edges_until_the_box_fits(shown, label, kept, seconds):
    work = work_on([(0, CAT, LEFT)], [(0, label, shown, 0.9)], ["verify", "adjust", "draw"])
    assert (work.boxes["box"].tolist(), work.boxes["label"].tolist()) == ([kept], [CAT])
    assert work.seconds == pytest.approx(seconds + SCAN)


def test_a_box_that_is_not_on_its_object_cannot_be_adjusted():
    work = work_on([(0, CAT, LEFT)], [(0, CAT, [10, 10, 70, 70], 0.9)], ["adjust", "draw"])
    assert steps(work.job) == [("rejected", 1.8), ("drawn", 7), ("finished", SCAN)]


def test_the_detector_is_told_which_edges_were_moved():
    objects = [(0, CAT, box) for box in (LEFT, RIGHT, BELOW)]
    work = work_on(objects, [(0, CAT, RIGHT, 0.9), (0, CAT, LOOSE, 0.8)], ["adjust", "draw"])
    exact = [box.exact_edges for box in work.job.state.annotations.state(0).boxes]
    assert exact == [[False] * 4, [False, False, False, True], [True] * 4]


def test_a_review_charges_a_glance_for_each_box_and_clicks_for_the_wrong_ones():
    objects = [(0, CAT, LEFT), (0, DOG, RIGHT), (0, CAT, [10, 65, 40, 85])]
    shown = RIGHT, LEFT, NOWHERE, [10, 65, 40, 99]
    work = work_on(objects, [(0, CAT, box, 0.9) for box in shown], ["review", "draw"], ReviewAll())
    assert sources(work) == ["relabelled", "reviewed", "rejected", "rejected", "mended", "finished"]
    assert counts(work) == {"reviewed": 4, "clicks": 4, "relabelled": 1, "scans": 1}
    assert work.seconds == pytest.approx(4 * 0.7 + 4 * 1.75 + 1.8 + SCAN)


def test_of_two_boxes_on_one_object_a_review_keeps_the_one_that_fits():
    found = [(0, CAT, LOOSE, 0.9), (0, CAT, LEFT, 0.6)]
    work = work_on([(0, CAT, LEFT)], found, ["review", "draw"], ReviewAll())
    assert sources(work) == ["rejected", "reviewed", "finished"]


def test_a_reviews_answer_needs_an_entry_for_each_box():
    job = job_of(
        ReviewAll(), dataset_of([(0, CAT, LEFT)]), candidates_of([(0, CAT, LEFT, 1)]), questions=ALL
    )
    with pytest.raises(IadError, match="for each of the 1 proposals"):
        job.record(*job.next_questions(job.order), Answer("reviewed"))


def test_confident_boxes_are_reviewed_and_doubtful_ones_asked_singly():
    objects = [(0, CAT, box) for box in (LEFT, RIGHT, BELOW)]
    found = [
        (0, CAT, LEFT, 0.99),
        (0, CAT, RIGHT, 0.8),
        (0, CAT, BELOW, 0.3),
        (0, CAT, NOWHERE, 0.03),
    ]
    questions = "adjust", "review", "draw"
    assert sources(work_on(objects, found, questions))[:3] == ["reviewed", "reviewed", "verified"]
    careful = work_on(objects, found, questions, errors=ErrorRates(0.05, 0.3, 0.15, 20))
    assert sources(careful) == ["reviewed", "verified", "verified", "finished"]
    slow = work_on(objects, found, questions, times=replace(TIMES, glance_seconds=1.8))
    assert "reviewed" not in sources(slow)


def test_a_grid_has_one_class_of_many_images():
    objects = [(n, *each) for n in range(30) for each in ((CAT, LEFT), (DOG, RIGHT))]
    dataset, found = dataset_of(objects, 30), candidates_of([(*each, 0.99) for each in objects])
    job = job_of(AGENT, dataset, found, questions=ALL)
    grids = job.next_questions(job.order)
    assert [(len(q.items), {each.label for each in q.proposals}) for q in grids] == [
        (24, {CAT}),
        (6, {CAT}),
    ]
    Work(job).annotate(person_for(job, dataset), job.order)
    assert rows(job, "reviewed")["item"].tolist() == [*range(30)] * 2


def test_a_click_is_completed_by_a_candidate_that_was_not_worth_a_question():
    objects = [(0, CAT, LEFT), (0, CAT, [50, 50, 95, 65])]
    work = work_on(objects, [(0, CAT, objects[1][2], 0.2)], ["click", "draw"])
    assert steps(work.job) == [("drawn", 7), ("clicked", 1.75 + 1.8), ("finished", SCAN)]
    assert counts(work) == {"drawn": 1, "clicks": 1, "verifications": 1, "scans": 1}


def test_further_points_and_the_sizes_so_far_complete_a_click_without_a_candidate():
    objects = [(0, CAT, [x, y, x + 12, y + 15]) for x in range(5, 90, 18) for y in range(5, 80, 20)]
    work = work_on(objects, [(0, CAT, [0, 0, 2, 2], 0.02)], ["click", "draw"])
    assert sources(work) == ["drawn", *["clicked"] * 19, "finished"]
    assert set(work.boxes["seconds"][1:].round(2)) == {3.55, 5.3}


def test_there_is_no_offer_where_drawing_is_quicker():
    objects, slow = [(0, CAT, LEFT), (0, CAT, RIGHT)], replace(TIMES, verify_seconds=6)
    work = work_on(objects, [(0, CAT, RIGHT, 0.9)], ["click", "draw"], times=slow)
    assert sources(work) == ["drawn", "drawn", "finished"]


def test_the_agent_learns_which_boxes_are_near_and_which_are_misnamed():
    objects = [(n, CAT, LEFT) for n in range(80)]
    found = [(n, DOG, LOOSE, 0.9) for n in range(80)]
    history, job = BatchHistory(0.7), work_on(objects, found, ALL, images=80).job
    history.add(image_states(job), audited=())
    after = job_of(AGENT, dataset_of(objects, 80), candidates_of(found))
    after.store.update(probability=vars(history.fit()))
    learnt = image_states(after)[0].estimates
    expected = {"fits": 0, "near": 1, "edges": 1, "right_class": 0}
    assert {name: value[0] for name, value in vars(learnt).items()} == pytest.approx(
        expected, abs=0.1
    )


def test_small_boxes_and_crowded_images_take_longer_to_search():
    objects = [(0, CAT, LEFT), (0, CAT, [60, 10, 62.5, 12.5]), (0, CAT, BELOW)]
    times = replace(TIMES, size_seconds=1, crowding_seconds=0.1)
    found = [(*each, 0.99) for each in objects]
    drawn = work_on(objects, found, ["draw"], times=times)
    assert drawn.boxes["seconds"] == pytest.approx([7, 7 + 2 + 0.1, 7 + 0.2])
    editor = work_on(objects, found, ["review", "draw"], ReviewAll(), times)
    assert editor.seconds == pytest.approx(3 * 0.7 + 2 + 3 * 0.2 + SCAN)
    assert work_on(objects, found, ALL, times=times).seconds == pytest.approx(3 * 0.7 + SCAN)


def test_a_doubtful_box_is_asked_about_if_its_object_would_be_slow_to_find():
    objects = [(0, CAT, [60, 10, 62.5, 12.5])]
    asked = (
        sources(work_on(objects, [(*objects[0], 0.1)], ["verify", "draw"], times=times))[0]
        for times in (TIMES, replace(TIMES, size_seconds=10))
    )
    assert list(asked) == ["drawn", "verified"]


def test_the_agent_keeps_to_a_class_and_starts_no_question_that_does_not_pay_for_its_switch():
    objects = [(0, CAT, LEFT), (0, DOG, RIGHT), (0, CAT, BELOW)]
    found = [(*each, score) for each, score in zip(objects, (0.99, 0.95, 0.8), strict=True)]

    def work(**switches):
        return work_on(objects, found, ["verify", "draw"], times=replace(TIMES, **switches))

    assert work().boxes["label"].tolist() == [CAT, DOG, CAT]
    ordered = work(class_switch_seconds=1, action_switch_seconds=2)
    assert ordered.boxes["label"].tolist() == [CAT, CAT, DOG]
    assert ordered.seconds == pytest.approx(3 * 1.8 + 1 + 2 + SCAN)
    assert "verified" not in sources(work(action_switch_seconds=12))


@pytest.mark.parametrize(
    ("question", "rate"), [("review", 0.3), ("verify", 0.05), ("adjust", 0.05)]
)
def test_a_fallible_annotator_lets_wrong_boxes_pass_and_overlooks_objects(question, rate):
    objects, found = (
        [(n, CAT, LEFT) for n in range(500)],
        [(n, CAT, NOWHERE, 0.99) for n in range(500)],
    )
    work = work_on(objects, found, [question, "draw"], model=FallibleAnnotator(), images=500)
    assert len(rows(work.job, "reviewed", "verified")) / 500 == pytest.approx(rate, rel=0.3)
    assert len(rows(work.job, "drawn")) / 500 == pytest.approx(0.85, abs=0.04)


def test_a_loose_box_that_passes_hides_its_object():
    blind = AnnotatorModel(review_error=1)
    work = work_on([(0, CAT, LEFT)], [(0, CAT, LOOSE, 0.99)], ALL, model=blind)
    assert sources(work) == ["reviewed", "finished"]


def scenes(seed):
    generator = np.random.default_rng(seed)
    image, corners = np.sort(generator.integers(3, size=12)), generator.uniform(10, 50, (12, 2))
    boxes = np.hstack([corners, corners + generator.uniform(20, 40, (12, 2))])
    near = boxes.repeat(2, axis=0) + generator.uniform(-7, 7, (24, 4))
    columns = image.repeat(2), generator.integers(2, size=24), near, generator.random(24)
    objects = zip(image, generator.integers(2, size=12), boxes, strict=True)
    return list(objects), list(zip(*columns, strict=True))


@given(st.integers(0, 10_000), st.sets(st.sampled_from(ALL[:-1])))
def test_any_questions_give_each_object_one_right_box_at_the_reference_prices(seed, questions):
    objects, found = scenes(seed)
    work = work_on(objects, found, [*sorted(questions), "draw"], images=4)
    kept, n = rows(work.job, *KEPT), Counter(counts(work))
    assert np.count_nonzero(matched_iou(kept, dataset_of(objects, 4), 0.7)) == len(kept) == 12
    bill = 1.8 * (n["verifications"] + n["relabelled"] + 4) + 7 * n["drawn"]
    assert work.seconds == pytest.approx(bill + 0.7 * n["reviewed"] + 1.75 * n["clicks"])
    assert rows(work.job, "clicked")["seconds"].max(initial=0) <= 7 + 1.8


@given(st.integers(0, 10_000))
def test_a_noisy_annotator_ends_with_one_box_for_each_object(seed):
    assert len(work_on(*scenes(seed), ALL, model=NoisyAnnotator(), images=4).boxes) == 12


@given(st.integers(0, 10_000))
def test_the_quick_geometry_agrees_with_the_plain(seed):
    true, found = (np.array([row[2] for row in part]) for part in scenes(seed))
    np.testing.assert_array_equal(pairwise_iou(true, found), iou(true[:, None], found))
    plain = suppress_boxes(np.array([0, len(found)]), found, 0.4)
    np.testing.assert_array_equal(suppress_in_one_image(found, 0.4), plain)
    assert (edges_to_move(found[::2], true, 1) == 4).all()


def test_a_question_that_extends_another_replaces_it_in_any_order():
    for names in (ALL, ALL[::-1]):
        found = {kind: type(each).__name__ for kind, each in find_question_types(names).items()}
        assert found == {"verify": "Adjust", "review": "Review", "complete": "Click"}
    with pytest.raises(IadError, match="different kinds"):
        find_question_types(["draw", "draw"])
