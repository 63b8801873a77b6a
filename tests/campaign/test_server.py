"""A real server on loopback, under simulated annotators."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import numpy as np
import pandas as pd
import pytest

from iad_cli.campaign.campaign import open_campaign
from scripts.trials.simulated_client import Client, serving
from tests.campaign.tabs import hosting


def test_twenty_clients_never_hold_the_same_question(boxes, truthful, status, iad, iad_ok):
    def annotate(client):
        question, held = client.post("question"), set()
        while question["kind"] not in ("wait", "done"):
            held.add((question["image"], question["class"]))
            reply = truthful(question)
            client.post("answer", reply)
            question = client.post("answer", reply)  # a repeat
        return held

    with (
        serving(boxes("campaign.strategy=V2D")) as port,
        ThreadPoolExecutor(20) as pool,
    ):
        clients = [Client.join(port, f"={number}") for number in range(20)]
        assert len({client.post("question")["picture"] for client in clients}) == 20
        held = [pair for own in pool.map(annotate, clients) for pair in own]
        iad_ok("campaign", "export", "job", "--format=csv", "--to=out.csv")
        assert "being served already" in iad("campaign", "serve", "job")[1]
    table, found = pd.read_csv("out.csv"), status()
    assert len(held) == len(set(held)) == len(table) == found["pairs"]
    assert set(table.annotator) == {f"'={number}" for number in range(20)}
    assert np.isclose(table.seconds.sum(), found["hours"] * 3600)
    assert set(table.seconds[table.source == "verified"]) == {1.8, 3.6}


def test_a_kill_loses_no_acknowledged_answer(boxes, truthful):
    folder = boxes("campaign.strategy=V*D", labels="--classes=cat,dog")
    acknowledged = []

    def annotate(client):
        with suppress(OSError, HTTPException):
            question = client.post("question")
            while question["kind"] not in ("wait", "done"):
                following = client.post("answer", truthful(question))
                acknowledged.append(question["id"])
                question = following

    with ThreadPoolExecutor(3) as pool:
        for count in np.random.default_rng(0).integers(5, 40, 4):
            with serving(folder) as port:
                jobs = [pool.submit(annotate, Client.join(port, name)) for name in "abc"]
                wanted = len(acknowledged) + count
                while len(acknowledged) < wanted and not all(job.done() for job in jobs):
                    time.sleep(0.001)
            assert [job.result() for job in jobs] == [None] * 3
            with open_campaign(folder) as campaign:
                assert all(map(campaign.store.entry_of, acknowledged))
                assert len(set(acknowledged)) == len(acknowledged) >= wanted
                assert sum(campaign.job.state.summary.time.counts.values()) >= len(acknowledged)


def test_it_learns_in_the_background(boxes, truthful, status):
    with serving(boxes("retrain.batches=[50,50]")) as port:
        client = Client.join(port, "simulated")
        question = client.post("question")
        while question["progress"]["done"] < 60:
            question = client.post("answer", truthful(question))
        deadline = time.monotonic() + 300
        while not status()["learnt_from_batches"]:
            assert time.monotonic() < deadline
            time.sleep(0.2)


def test_the_guards(boxes):
    with serving(boxes()) as port:
        client, other = Client.join(port, "a"), Client.join(port, "b")
        question = client.post("question")
        assert client.request(question["picture"])[1][:2] == b"\xff\xd8"
        assert other.request(question["picture"])[0] == 404
        assert client.request("pictures/1/-1")[0] == 404
        assert client.request("static/..%2Fweb.py")[0] == 404
        assert client.request("", Host="example.org")[0] == 403
        assert client.request("question", {}, Origin="http://example.org")[0] == 403
        assert client.request("question", {}, Origin=f"http://127.0.0.1:{port}")[0] == 200
        reply = {"question": question["id"], "answer": "skip", "seconds": float("nan")}
        code, content = client.request("answer", reply)
        assert (code, json.loads(content)["detail"][:12]) == (422, "body.seconds")
        assert client.request("answer", reply | {"question": "old", "seconds": 1})[0] == 409
        assert Client(port).request("join", {"name": " "})[0] == 422
        assert Client(port).request("join", {"name": "x" * 1_000_000})[0] == 413


def test_a_route_may_follow_the_link_with_or_without_a_slash(boxes):
    with hosting(boxes()) as port:
        client = Client.join(port, "a")
        assert client.post("/question") == client.post("question")


@pytest.mark.parametrize(
    "box", [[5, 5, 5.01, 5.01], [5, 5, 50, 5.5], [False, False, True, True], ["1", "1", "9", "9"]]
)
def test_what_is_no_box_is_refused(boxes, status, box):
    with hosting(boxes()) as port:
        client = Client.join(port, "a")
        reply = {"question": client.post("question")["id"], "answer": "box", "seconds": 1}
        assert client.request("answer", reply | {"box": box})[0] == 422
        assert status()["boxes"] == 0
        assert client.request("answer", reply | {"box": [0, 0, 1, 1]})[0] == 200


def test_once_exposed_every_request_needs_a_token(boxes, iad_ok):
    with serving(boxes(), "--allow-host=labels.example") as port:
        link = iad_ok("campaign", "add", "job", "late").split()[-1]
        for route in ("", "status", "static/style.css"):
            assert Client(port, link).request(route, Host="labels.example")[0] == 200
            assert Client(port, "/a/guess/").request(route)[0] == 403
            assert Client(port).request(route)[0] == 404
        assert Client(port).request("join", {"name": "uninvited"})[0] == 404
