"""The page is loaded afresh in every state, and says so when the server fails."""

import io
import threading

import numpy as np
import pytest
from PIL import Image

from iad_cli.campaign.images import decoding
from scripts.trials.simulated_client import Client
from tests.campaign.tabs import Tab, hosting
from tests.campaign.test_review_page import owners_link
from tests.generated import scene


def reloaded(tab):
    """Load the page again, and return the kind of its question."""
    tab.page.reload()
    kind = tab.ready()
    if tab.page.is_visible("#result"):
        tab.dismiss("#result")
    assert (tab.faults, bool(tab.page.inner_text("#prompt"))) == ([], True)
    return kind


def test_through_the_entry_test_to_being_stopped(browser, masks, right_answers):
    with hosting(folder := masks("controls.test_size=2", "controls.tries=1")) as port:
        tab = Tab.join(browser, port)
        for yes in right_answers(folder):
            assert reloaded(tab) == "mask"
            tab.press("0" if yes else "1")
        assert reloaded(tab) == "submit"
        tab.press("1")
        assert reloaded(tab) == "stopped"


def test_through_drawing_and_waiting_to_the_end(browser, shapes, objects):
    truth = shapes(1)
    with hosting(objects(found=truth)) as port:
        first, second = (Tab.join(browser, port, name=name) for name in "ab")
        assert (reloaded(first), reloaded(second)) == ("verify", "wait")
        while first.press("1") == "verify":
            pass
        assert reloaded(first) == "complete"
        first.press("n")
        assert reloaded(first) == "done"
        assert first.press("u") == "complete"


def test_the_page_says_that_the_server_has_failed_and_goes_on(browser, boxes, monkeypatch):
    def fail(*_):
        raise MemoryError

    with hosting(boxes("campaign.strategy=V1D")) as port:
        tab = Tab.join(browser, port)
        asked = tab.question()["id"]
        with monkeypatch.context() as patch:
            patch.setattr("iad_cli.campaign.queue.dispatcher.Dispatcher.answer", fail)
            tab.press("s")
            assert "The server ran out of memory" in tab.page.inner_text("#notice")
            patch.setattr("iad_cli.campaign.queue.dispatcher.Dispatcher.next", fail)
            tab.page.reload()
            assert tab.ready() == "refused"
            assert "The server ran out of memory" in tab.page.inner_text("#prompt")
        tab.press("r")
        assert tab.page.get_attribute("body", "data-question") == asked
        tab.press("s")
        assert tab.question()["id"] != asked


@pytest.fixture
def large(objects, tmp_path, monkeypatch):
    """Make a job of JPEGs that count as large."""
    (tmp_path / "photos").mkdir()
    for number in range(6):
        scene(number, (3600, 1200)).save(tmp_path / f"photos/{number}.jpg")
    for module in ("campaign.images.decoding", "datasets.images.reading"):
        monkeypatch.setattr(f"iad_cli.{module}.LARGE_IMAGE_PIXELS", 1_000_000)
    return objects()


def test_large_images_are_decoded_in_one_thread_and_keep_their_detail(large, monkeypatch):
    threads, read = set(), decoding.read_image

    def noting(*arguments):
        threads.add(threading.get_ident())
        return read(*arguments)

    monkeypatch.setattr(decoding, "read_image", noting)
    window, found = "?window=3000&window=100&window=3200&window=300", {}

    def look(image):
        owner = Client(port, owners_link(large))
        found[image] = [
            owner.request(f"photos/{image}{query}")[1] for query in ("?small=true", window)
        ]

    with hosting(large) as port:
        lookers = [threading.Thread(target=look, args=[image]) for image in range(6)]
        for step in ("start", "join"):
            for looker in lookers:
                getattr(looker, step)()
    assert (len(threads), len(found)) == (1, 6)
    for image, pictures in found.items():
        small, part = (Image.open(io.BytesIO(picture)) for picture in pictures)
        true = np.asarray(scene(image, (3600, 1200)), int)[100:300, 3000:3200]
        assert (small.size, abs(part - true).mean() < 3) == ((400, 133), True)


def test_an_image_that_memory_does_not_suffice_for_waits_and_is_reported(large, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(decoding, "read_image", fail)
    with hosting(large) as port:
        client = Client.join(port, "a")
        question = client.post("question")
        code, content = client.request(question["picture"], Accept="application/json")
        assert (code, b"too little memory" in content) == (422, True)
        assert client.post("question")["image"] != question["image"]
