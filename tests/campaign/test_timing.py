"""Simulated people with set times: what a campaign measures of them, and how it plans by that."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli.campaign.export.timing import fit_times
from iad_cli.campaign.quality.profiles import MIN_TIMED
from iad_cli.engine.times import PRICED_BY, Times
from iad_cli.engine.work_time import KEYS
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work

JOB, METHODS = Path("job"), ["draw-all", "editor", "IAD"]


def person(truth, dispatcher, annotator, model=None, **times):
    simulated = Simulated(truth, 0.7, model=model)
    simulated.times = replace(simulated.times, **times)
    simulated.preview = lambda body: {"data": dispatcher.preview(annotator, *body.values())}
    return simulated


def spoilt(truth):
    """Return detections that miss a fifth of the objects, and are loose on a third of the rest."""
    found = truth.objects.take(np.arange(len(truth.objects.image)) % 5 > 0)
    found.boxes[::3, 2] += 22
    return truth.with_objects(found)


def test_a_comparison_is_balanced_and_recovers_the_times(shapes, objects, dispatcher_of, iad_ok):
    truth, times = shapes(120), Times(2.5, 9, 1.2, 0.5, 1.1)
    objects(
        f"--compare={','.join(METHODS)}",
        "campaign.check_share=0.2",
        found=spoilt(truth),
        questions=None,
    )
    dispatcher, generator = dispatcher_of(JOB), np.random.default_rng(0)
    people = {key: person(truth, dispatcher, key, **vars(times)) for key in (1, 2)}
    while busy := [k for k in people if dispatcher.next(k)["kind"] not in ("wait", "done")]:
        for key in busy:
            reply = people[key](dispatcher.next(key))
            reply["seconds"] *= generator.uniform(0.99, 1.01)
            once = iter([False, True])
            work(dispatcher, lambda _, reply=reply: reply, lambda _, once=once: next(once), key)
    said = iad_ok("report", "job")
    fitted, methods = (
        pd.read_csv(JOB / f"{name}.csv", index_col=0) for name in ("times", "methods")
    )
    assert fitted.seconds.tolist() == pytest.approx([getattr(times, key) for key in KEYS], rel=0.03)
    assert ((fitted.low < fitted.seconds) & (fitted.seconds < fitted.high)).all()
    assert re.search(r"draw_seconds=(8\.9|9\.0)\d", said)
    drawing = methods.loc["draw-all"]
    assert drawing.seconds == pytest.approx(9 + 1.2 * drawing.images / drawing.objects, rel=0.01)
    assert (methods.ratio_low["draw-all"] > 1.5, methods.agreement.min()) == (True, 1)

    iad_ok("campaign", "export", "job", "--format=log", "--to=log.csv")
    log = pd.read_csv("log.csv")
    assert log.seconds.sum() == pytest.approx(dispatcher.job.state.summary.time.total, abs=0.5)
    assert log.boxes[~log.check].sum() == len(truth.objects.image)
    kinds = log.groupby("method").kind.agg(set)
    assert (kinds["draw-all"], kinds["editor"]) == ({"complete"}, {"review", "complete"})
    orders = log[(log.answer == "done") & log.method.notna()].groupby("annotator").method.agg(list)
    assert orders["first"][0] != orders["second"][0]
    for order in orders:
        blocks = [tuple(order[start : start + 3]) for start in range(0, 18, 3)]
        assert (len(set(blocks)), set(Counter(order[:18]).values())) == (6, {6})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["--compare=IAD"], "two methods or more"),
        (["--compare=IAD,editr"], "editor"),
        (["--compare=IAD,editor", "questions=[verify,draw]"], "a list with review"),
        (["--compare=IAD,editor", "auto_accept.precision=0.9"], "unset with --compare"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(shapes, iad, keys, message):
    shapes(1)
    code, said = iad("campaign", "init", "job", "--images=photos", "--objects=red", *keys)
    assert (code, message in said, JOB.exists()) == (1, True, False)


def test_somebody_who_reviews_slowly_verifies_while_the_other_reviews(
    shapes, objects, dispatcher_of
):
    truth = shapes(60)
    dispatcher = dispatcher_of(objects(found=truth, questions=None))
    dispatcher.next(2)
    kinds = {}
    for key, glance, done in ((2, 0.5, 10), (1, 4, 40), (2, 0.5, 60)):
        simulated = person(truth, dispatcher, key, glance_seconds=glance)
        asked = work(dispatcher, simulated, lambda q, n=done: q["progress"]["done"] >= n, key)
        kinds[key] = [each["kind"] for each in asked if each["kind"] != "complete"][-1]
    assert kinds == {1: "verify", 2: "review"}


@pytest.mark.parametrize(("name", "answer"), [("adjust", "adjust"), ("click", "clicked")])
def test_a_question_that_takes_longer_than_drawing_is_dropped_for_that_person(
    blocks, dispatcher_of, status, iad_ok, name, answer
):
    blocks(images=9, questions=f"{name},draw")
    dispatcher = dispatcher_of(JOB)
    question = dispatcher.next(1)
    for count in range(MIN_TIMED):
        if answer not in question["answers"]:
            break
        box = tuple(np.add(question["box"] or (count, 0, count + 9, 9), [0, 0, 2, 0]))
        question = give(dispatcher, answer, box, 30, name="red")
    assert [person["dropped"] for person in status()["annotators"]] == [[name], []]
    assert (count > 0, question["kind"]) == (True, "verify" if name == "adjust" else "complete")
    assert answer not in question["answers"]
    assert f"first is no longer asked to {name}" in iad_ok("campaign", "status", "job")


def test_one_distraction_does_not_put_the_agent_off_verifying(blocks, dispatcher_of):
    blocks(questions="verify,draw")
    assert give(dispatcher_of(JOB), "yes", seconds=60)["kind"] == "verify"


def test_a_grids_images_are_resampled_together():
    seconds = np.repeat(np.random.default_rng(0).normal(1, 0.3, 10), 12)
    columns = dict.fromkeys(PRICED_BY, 0) | {"reviewed": 1, "annotator": "a", "image": range(120)}
    log = pd.DataFrame(columns | {"step": 1 + np.arange(120) // 12, "seconds": seconds})
    (row,) = fit_times(log).frame.itertuples()
    assert row.high - row.low == pytest.approx(2 * 2.262 * seconds.std() / 3, rel=0.1)
