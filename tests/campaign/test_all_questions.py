"""Adjusting, reviews, grids and clicks in a campaign, with no browser."""

from pathlib import Path

import pytest

from iad_cli import Campaign, IadError
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import Reply, StaleError
from iad_cli.campaign.review import steps
from iad_cli.campaign.web import server
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.trials.object_campaign import compare
from scripts.trials.simulated_client import Client, Simulated, documented
from scripts.trials.simulated_people import to_reply
from tests.campaign.answering import give, sources
from tests.campaign.processes import wait_for
from tests.campaign.tabs import hosting

JOB = Path("job")


def as_shown(question):
    return [(each["box"], each["class"]) for each in question["proposals"]]


def test_a_script_that_knows_only_the_documented_fields_boxes_each_object_once(
    shapes, objects, iad_ok, status
):
    truth = shapes(30)
    found = truth.objects.take(truth.objects.image % 5 + truth.objects.label > 0)
    found.boxes[::4, 2] += 20
    objects(found=truth.with_objects(found), classes=",".join(truth.classes), questions=None)
    with hosting(JOB) as port:
        client, simulated = Client.join(port, "script"), Simulated(truth, 0.7)
        simulated.preview, widths = lambda body: client.post("preview", body), []
        question = client.post("question")
        while question["kind"] != "done":
            widths.append(len({each.get("image") for each in question["proposals"]}))
            question = client.post("answer", simulated(documented(question)))
    iad_ok("campaign", "export", "job", "--format=coco", "--to=out.json", "--no-detector")
    count = len(truth.objects.image)
    assert [*compare(truth, load_dataset(DatasetSettings("out.json")), 0.7).values()] == [
        count,
        count,
        count,
        0,
    ]
    assert max(widths) > 10
    assert min(status()[source] for source in ("reviewed", "mended", "clicked")) > 0


def test_a_box_that_comes_back_rounded_was_not_moved(blocks, dispatcher_of):
    blocks(loose=0.123456)
    dispatcher = dispatcher_of(JOB)
    kept = [(tuple(round(x, 2) for x in box), name) for box, name in as_shown(dispatcher.next(1))]
    give(dispatcher, "reviewed", boxes=kept)
    assert sources(dispatcher.campaign, 0) == ["reviewed"] * 5


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([None], "for each of the 5 proposals"),
        ([((5, 5, 5, 9), "red")] * 5, "needs an area"),
        ([(None, "green")] * 5, "The classes are: red, blue"),
    ],
)
def test_a_bad_review_is_refused_whole(blocks, dispatcher_of, boxes, message):
    blocks()
    dispatcher = dispatcher_of(JOB)
    with pytest.raises(IadError, match=message):
        give(dispatcher, "reviewed", boxes=boxes)
    assert sources(dispatcher.campaign, 0) == []


@pytest.mark.parametrize(
    "data",
    [None, {"label": 0, "x": 1, "edges": [None] * 4}, {"label": 0, "x": 1e300, "edges": [1] * 4}],
)
def test_bad_clicks_are_refused(blocks, data):
    blocks(questions="click,draw")
    with Campaign.open(JOB, learn=False) as job, pytest.raises(IadError, match="These clicks"):
        job.preview("first", job.ask("first"), data)


def test_a_review_of_500_boxes_passes_the_route_and_keeps_its_time(blocks, status):
    blocks()
    rows = (
        f"00.png,red,{x * 16},{y * 15},{x * 16 + 12},{y * 15 + 12},0.99\n"
        for x in range(25)
        for y in range(20)
    )
    Path("many.csv").write_text("image,class,x0,y0,x1,y1,score\n" + "".join(rows))
    Campaign.create(
        "crowd", "campaign.check_share=0", images="photos", objects=["red"], detections="many.csv"
    ).close()
    with hosting(Path("crowd")) as port:
        client = Client.join(port, "script")
        question = client.post("question")
        boxes = question["proposals"]
        reply = {"question": question["id"], "answer": "reviewed", "seconds": 360, "boxes": boxes}
        assert len(client.post("answer", reply)["boxed"]) == len(boxes) > 100
    assert status("crowd")["hours"] == pytest.approx(0.1)


def test_two_people_get_different_grids_which_outlast_a_restart_and_an_undo(blocks, dispatcher_of):
    blocks(images=30, count=1)
    dispatcher = dispatcher_of(JOB)
    grids = [dispatcher.next(person) for person in (1, 2)]
    first, second = ({each["image"] for each in grid["proposals"]} for grid in grids)
    assert (len(first), len(first & second), len(second) > 1) == (24, 0, True)
    dispatcher = dispatcher_of(JOB)
    assert dispatcher.next(1)["id"] == grids[0]["id"]
    give(dispatcher, "reviewed", boxes=as_shown(grids[0]))
    assert dispatcher.campaign.annotations.begun.sum() == 24
    History(dispatcher.campaign, 1).undo("a")
    assert dispatcher.next(1)["proposals"] == grids[0]["proposals"]


def test_a_grid_is_asked_anew_once_one_of_its_images_is_given_up(blocks, dispatcher_of):
    blocks(images=4, count=1)
    dispatcher = dispatcher_of(JOB)
    grid, campaign = dispatcher.next(1), dispatcher.campaign
    campaign.record(steps.leave_out(campaign.job, [int(grid["proposals"][2]["image"][:2])]))
    with pytest.raises(StaleError):
        dispatcher.answer(1, grid["id"], Reply("reviewed", boxes=as_shown(grid)))
    assert len(dispatcher.next(1)["proposals"]) == 3


def test_python_answers_a_review_and_a_click(blocks, exported):
    true = blocks(found=4)
    with Campaign.open(JOB, learn=False) as job:
        asked = job.ask("me")
        asked = job.answer("me", asked, "reviewed", seconds=3, boxes=asked["proposals"])
        clicks = {"label": 0, "x": 320, "edges": [None, true[4][1], None, None]}
        offer = job.preview("me", asked, clicks)
        assert offer == pytest.approx(true[4], abs=5)
        placed = False, True, False, False
        asked = job.answer("me", asked, "clicked", seconds=3, box=offer, label="red", placed=placed)
        job.answer("me", asked, "done", seconds=1)
    assert exported().source.tolist() == ["reviewed"] * 4 + ["clicked"]


def test_the_demo_serves_a_review_and_goes_on_where_it_was_left(monkeypatch, iad, status):
    def answer_one(folder, *arguments, when_ready, **options):
        with hosting(folder) as port:
            when_ready(f"http://127.0.0.1:{port}")
            wait_for(lambda: opened)
            client = Client(port, opened.pop().removeprefix(f"http://127.0.0.1:{port}"))
            asked.append(question := client.post("question"))
            reply = {"answer": question["answers"][0], "seconds": 1, "boxes": question["proposals"]}
            client.request("answer", reply | {"question": question["id"]})

    opened, asked = [], []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr(server, "serve", answer_one)
    assert [iad("demo")[0] for _ in range(2)] == [0, 0]
    assert [question["kind"] for question in asked] == ["review", "complete"]
    assert status("iad-demo/job")["reviewed"] == len(asked[0]["proposals"])
    assert "is not empty" in iad("demo", "iad-demo/photos")[1]


def test_checks_between_two_people_leave_the_grids_whole(blocks, dispatcher_of):
    blocks("campaign.check_share=0.03", images=150, count=1)
    dispatcher, sizes = dispatcher_of(JOB), []
    exact = Simulated(load_dataset(DatasetSettings("found.csv", images="photos")), 0.7)
    while dispatcher.job.progress().done < 100:
        for person in (1, 2):
            if (question := dispatcher.next(person))["kind"] == "review":
                sizes.append(len(question["proposals"]))
            dispatcher.answer(person, question["id"], to_reply(exact(question)))
    assert (sum(size > 15 for size in sizes) >= 3, len(dispatcher.team.repeated) < 25) == (
        True,
        True,
    )
