"""Planted checks find the careless, spare the careful, and never reach the labels."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from iad_cli.campaign.quality.sequential import RULES, weigh
from iad_cli.campaign.quality.spoiling import spoil_box
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.review import steps
from iad_cli.campaign.review.cards import Review
from iad_cli.core.boxes import iou
from iad_cli.datasets.formats.coco import write_coco
from iad_cli.datasets.load import DatasetSettings
from iad_cli.datasets.true_masks import load_true_masks
from iad_cli.engine.annotations import KEPT
from iad_cli.simulation.object_metrics import matched_iou
from scripts.trials import simulated_people
from scripts.trials.simulated_client import Simulated
from scripts.trials.simulated_people import CARELESS, BoxPerson, Habits, MaskPerson
from tests.campaign.answering import give, work
from tests.generated import write_mask_case

CHECKS = "campaign.check_share=0.03"


def annotate(dispatcher, truth, habits, annotator=1, seconds=1e9, person=BoxPerson):
    """Return the views, of which the last is not answered."""
    team = {annotator: person(truth, dispatcher, annotator, habits, annotator)}
    return [view for _, view, _ in simulated_people.work(dispatcher, team, seconds)]


def count_right(dispatcher, truth):
    rows = dispatcher.campaign.annotations.rows(*KEPT)
    rows["label"] = np.array(list(map(truth.classes.index, dispatcher.job.items.classes)))[
        rows["label"]
    ]
    return int((matched_iou(rows, truth, 0.7) > 0).sum()), len(rows)


@pytest.mark.parametrize("kind", RULES)
def test_the_test_keeps_its_risk_when_whole_images_go_wrong(kind):
    rule, generator = RULES[kind], np.random.default_rng(0)

    def is_ever_careless(rate):
        items = [(6 * (generator.random() < rate), 6) for _ in range(40)]
        return any(weigh(items[:count], rule).is_careless for count in range(1, 41))

    assert sum(is_ever_careless(rule.tolerance) for _ in range(300)) <= 2
    assert is_ever_careless(0.95)


def test_carelessness_that_begins_late_is_found_with_its_start():
    found = weigh([(0, 1)] * 300 + [(1, 1)] * 18, RULES["review"])
    assert (found.is_careless, found.start, found.failed, found.trials) == (True, 297, 18, 21)
    assert not weigh([(0, 1)] * 300 + [(1, 1)] * 18, RULES["review"], restarts=1).is_careless


def test_a_lucky_start_leaves_no_work_beyond_doubt():
    lucky = [(0, 1)] * 20
    assert weigh(lucky, RULES["review"]).is_cleared
    assert weigh(lucky + [(1, 1)] * 18, RULES["review"]).start == 0


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.9])
def test_a_spoilt_box_has_one_other_edge_and_cannot_fit_what_its_original_fits(threshold):
    box, generator = np.array([40.5, 30.0, 70.0, 50.5]), np.random.default_rng(0)
    for _ in range(50):
        spoilt = spoil_box(box, np.zeros((0, 4)), np.array([100, 80]), threshold, generator)
        assert ((spoilt != box).sum(), (spoilt.round(1) == spoilt).all()) == (1, True)
        assert iou(spoilt, box) < min(threshold**2, 0.5)


@pytest.mark.parametrize(
    ("name", "has_detections"),
    # With no proposals, it does no harm to accept them.
    [(name, True) for name in CARELESS] + [(n, False) for n, h in CARELESS.items() if not h.review],
)
def test_a_careless_person_who_works_alone_is_paused_and_another_redoes_their_work(
    shapes, objects, dispatcher_of, status, exported, name, has_detections
):
    truth = shapes(90 if has_detections else 240)  # only a quarter may be repeated
    dispatcher = dispatcher_of(objects(CHECKS, found=has_detections and truth, questions=None))
    assert annotate(dispatcher, truth, CARELESS[name])[-1]["kind"] == "stopped"
    person = status()["annotators"][0]
    assert (person["stopped"], person["taken_out"], status()["boxes"]) == (True, True, 0)
    assert annotate(dispatcher, truth, Habits(), 2)[-1]["kind"] == "done"
    assert count_right(dispatcher, truth) == (len(truth.objects.image),) * 2
    assert set(exported().annotator) == {"second"}


@pytest.mark.parametrize("questions", ["verify,draw", "review,draw", "draw", None])
def test_an_exact_person_passes_every_check_and_delivers_each_object_once(
    shapes, objects, dispatcher_of, status, questions
):
    truth = shapes(40)
    dispatcher = dispatcher_of(objects(CHECKS, found=truth, questions=questions))
    assert annotate(dispatcher, truth, Habits())[-1]["kind"] == "done"
    assert count_right(dispatcher, truth) == (len(truth.objects.image),) * 2
    person = status()["annotators"][0]
    assert person["agreement" if questions == "draw" else "accuracy"] == 1


def test_a_spoilt_box_that_is_accepted_stays_out_and_an_undo_takes_its_check_back(
    blocks, dispatcher_of
):
    true = blocks(CHECKS, images=9)
    dispatcher = dispatcher_of(Path("job"))
    while not (asked := dispatcher.current(1, (view := dispatcher.next(1))["id"])).originals:
        give(dispatcher, "skip")
    task, shown = dispatcher.team.person(1).task, view["proposals"]
    after = give(dispatcher, "reviewed", boxes=[(each["box"], "red") for each in shown])
    assert set(after["boxed"]) == set(true) & {each["box"] for each in shown}
    assert (after["kind"], after["box"]) in [("verify", p.box) for p in asked.originals.values()]
    assert sum(each.failed for each in task.checks(task.position)) == len(asked.originals)
    History(dispatcher.campaign, 1).undo("a")
    assert task.checks(task.position) == []
    assert dispatcher_of(Path("job")).next(1)["proposals"] == shown


def test_a_detector_that_is_sure_and_wrong_accuses_nobody(shapes, objects, dispatcher_of, status):
    truth = shapes(40)
    wrong = truth.with_objects(replace(truth.objects, image=(truth.objects.image + 1) % 40))
    dispatcher = dispatcher_of(objects(CHECKS, found=wrong, questions=None))
    assert annotate(dispatcher, truth, Habits())[-1]["kind"] == "done"
    assert count_right(dispatcher, truth) == (len(truth.objects.image),) * 2


def test_whoever_says_no_and_done_to_everything_is_found_on_a_colleagues_images(
    shapes, objects, dispatcher_of
):
    truth = shapes(90)
    dispatcher = dispatcher_of(objects(CHECKS, found=truth))
    annotate(dispatcher, truth, Habits(), seconds=400)
    lazy = {"verify": "no", "complete": "done"}
    work(dispatcher, lambda q: {"answer": lazy[q["kind"]], "seconds": 1}, annotator=2)
    assert dispatcher.campaign.suspects() == {2}


def test_a_new_class_and_incomplete_controls_accuse_nobody(
    shapes, objects, dispatcher_of, status, iad_ok
):
    truth = shapes(40)
    red = truth.with_objects(truth.objects.take(truth.objects.label == truth.classes.index("red")))
    some = red.with_objects(red.objects.take(np.arange(len(red.objects.image)) % 4 > 0))
    write_coco(some.take_images(np.arange(12)), Path("few.json"))
    keys = "campaign.check_share=0.3", "--controls=few.json", "controls.test_size=0"
    folder = objects(*keys, classes="red", questions=None)
    for known in (red, truth):
        dispatcher = dispatcher_of(folder)
        team = {key: BoxPerson(known, dispatcher, key, Habits(), key) for key in (1, 2)}
        list(simulated_people.work(dispatcher, team, 1e9))
        annotate(dispatcher, known, Habits())
        iad_ok("campaign", "update", "job", "--objects=red,blue")
    assert [(p["agreement"], p["accuracy"]) for p in status()["annotators"]] == [(1, 1)] * 2
    assert "All done" in iad_ok("campaign", "status", "job")


@pytest.mark.parametrize("strategy", ["D", "V1D"])
def test_in_a_job_of_pairs_boxes_in_a_corner_and_a_yes_to_everything_are_found(
    boxes, truthful, dispatcher_of, strategy
):
    dispatcher = dispatcher_of(boxes(CHECKS, f"campaign.strategy={strategy}"))

    def careless(question):
        is_drawing = question["kind"] == "draw"
        lazy = {"answer": "yes"} if strategy == "V1D" else {}
        return truthful(question) | ({"box": [0, 0, 9, 9]} if is_drawing else lazy)

    work(dispatcher, careless)
    work(dispatcher, truthful, annotator=2)
    assert (dispatcher.campaign.suspects(), dispatcher.next(2)["kind"]) == ({1}, "done")


@pytest.fixture
def certified(iad_ok, tmp_path, dispatcher_of):
    """Return the dispatcher of a job of masks, and each item's true mask."""
    write_mask_case(tmp_path, images=200)
    files = "--images=images", "--labels=truth.json", "--detections=masks.json"
    iad_ok("campaign", "init", "job", "--masks", *files, "k_iou=0.6")
    dispatcher, truth = dispatcher_of(Path("job")), load_true_masks(DatasetSettings("truth.json"))
    names, items = truth.dataset.images.names, dispatcher.job.items
    true = {(names[i], label): m for i, label, m in zip(*vars(truth.masks).values(), strict=True)}
    return dispatcher, [true[items.name(item), items.label[item]] for item in range(len(items))]


@pytest.mark.parametrize("name", ["accepts everything", "answers at random", "exact"])
def test_masks_are_checked_by_questions_like_any_other(certified, status, name):
    dispatcher, true = certified
    views = annotate(dispatcher, true, CARELESS.get(name, Habits()), person=MaskPerson)
    assert views[-1]["kind"] == ("done" if name == "exact" else "stopped")
    assert status()["annotators"][0]["controls"] >= 5
    forms = {(v["kind"], *v, *v["answers"], v["box"] is None) for v in views[:-1]}
    assert len(forms) == len({view["kind"] for view in views[:-1]})
    assert (status()["accepted"] > 0) == (name == "exact")


def test_leaving_a_spoilt_mask_as_a_box_passes_and_its_original_comes_next(certified):
    dispatcher, _ = certified
    while True:
        view = dispatcher.next(1)
        if (asked := dispatcher.current(1, view["id"])).kind == "mask" and asked.originals:
            break
        give(dispatcher, "skip")
    view = give(dispatcher, "leave")
    assert dispatcher.current(1, view["id"]).proposals == (asked.originals[0],)
    give(dispatcher, "yes")
    (marks,) = dispatcher.campaign.records.of(1).marks.values()
    assert marks.tally == {"verify": (0, 1)}


def test_the_owner_restarts_somebody_and_brings_their_work_back(
    shapes, objects, dispatcher_of, iad_ok, status
):
    truth = shapes(60)
    dispatcher = dispatcher_of(objects(CHECKS, found=truth, questions=None))
    annotate(dispatcher, truth, CARELESS["accepts everything"])
    said = iad_ok("campaign", "status", "job")
    assert ("first is stopped: they accepted" in said, "`iad campaign add`" in said) == (True, True)
    (step,) = Review(dispatcher.campaign).steps(None)
    assert step["text"].startswith("Took out the work of first, who failed too many checks:")
    dispatcher.campaign.record(steps.undo(dispatcher.campaign, step["number"]))
    assert status()["annotators"][0]["to_review"] == status()["boxes"] > 0
    iad_ok("campaign", "add", "job", "first")
    dispatcher = dispatcher_of(Path("job"))
    assert annotate(dispatcher, truth, Habits(), seconds=5)[-1]["kind"] != "stopped"
    assert annotate(dispatcher, truth, CARELESS["accepts everything"])[-1]["kind"] == "stopped"


def test_exports_give_the_estimates_and_say_that_objects_are_missing(
    shapes, objects, dispatcher_of, iad_ok
):
    truth = shapes(150)
    found = truth.with_objects(truth.objects.take(np.arange(len(truth.objects.image)) % 3 == 0))
    keys = "campaign.check_share=0.3", "controls.failures=1000"
    dispatcher = dispatcher_of(objects(*keys, found=found, questions=None))
    annotate(dispatcher, truth, CARELESS["overlooks 30%"])
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json", "--no-detector")
    info = json.loads(Path("out.json").read_text())["info"]
    recall, right = info["quality"]["recall"], count_right(dispatcher, truth)[0]
    assert recall["low"] < right / len(truth.objects.image) < recall["high"] < 0.95
    assert (info["complete"], "have no box that fits" in info["description"]) == (False, True)
    iad_ok("campaign", "export", "job", "--format=yolo", "--to=out", "--no-detector")
    text = Path("out/QUALITY.md").read_text()
    assert all(part in text for part in ("That assumes", "- red: precision", "- first: precision"))


def test_without_checks_nothing_is_estimated(shapes, objects, dispatcher_of, iad_ok, status):
    exact = Simulated(shapes(3), 0.7)
    work(dispatcher_of(objects()), exact)
    assert (status()["quality"]["precision"], status()["quality"]["recall"]) == (None, None)
    assert "Too little is known" in iad_ok("campaign", "status", "job")


def test_the_agent_plans_by_the_checks_that_somebody_has_failed(
    shapes, objects, dispatcher_of, status
):
    truth = shapes(40)
    dispatcher = dispatcher_of(objects(CHECKS, "controls.failures=99", found=truth, questions=None))
    annotate(dispatcher, truth, Habits(review=1))
    rates = status()["annotators"][0]["error_rates"]
    assert (rates["review"] > 0.2, rates["verify"], rates["overlook"]) == (True, 0, 0)


def test_a_job_too_small_for_a_pause_is_not_called_all_done(blocks, dispatcher_of, iad_ok):
    blocks(CHECKS, "controls.failures=99", images=3, questions="review,draw")
    lazy = {"review": "reviewed", "complete": "done"}
    work(
        dispatcher_of(Path("job")),
        lambda q: {"answer": lazy[q["kind"]], "seconds": 1, "boxes": q["proposals"]},
    )
    said = iad_ok("campaign", "status", "job")
    assert ("too little for a pause" in said, "All done" in said) == (True, False), said
