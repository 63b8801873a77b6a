"""Who can get at a campaign's links and figures."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from scripts.trials.simulated_client import Client
from tests.campaign.answering import give
from tests.campaign.tabs import Page, Tab, hosting
from tests.campaign.test_review_page import owners_link

FIXTURES = Path(__file__).parents[1] / "fixtures"
OLD = ["format-1-campaigns/masks", "format-2-campaigns/audited", "format-3-campaigns/objects"]


def open_to_others(folder):
    files = [folder, *folder.glob("campaign*")]
    return [file.name for file in files if file.stat().st_mode & 0o077]


def test_a_new_campaign_is_private(boxes, tmp_path):
    (tmp_path / "job").mkdir(0o777)
    folder = boxes()
    assert open_to_others(folder) == []
    with hosting(folder) as port:
        Client.join(port, "a").post("question")
        assert len(list(folder.glob("campaign*"))) == 3
        assert open_to_others(folder) == []


@pytest.mark.parametrize("stored", OLD)
def test_an_older_campaign_becomes_private(iad_ok, tmp_path, stored):
    folder = shutil.copytree(FIXTURES / stored, tmp_path / "job")
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database, database:
        database.execute("UPDATE annotators SET name = '(owner)', key = '(owner)' WHERE id = 1")
    folder.chmod(0o755)
    link = iad_ok("campaign", "add", "job", "newcomer").split()[-1]
    assert (len(list(folder.glob("campaign.version-*"))), open_to_others(folder)) == (1, [])
    with hosting(folder) as port:
        own, owners = (
            Client(port, each).request("status")[1] for each in (link, owners_link(folder))
        )
        assert (b"newcomer" in own, b"(annotator)" in own) == (True, False)
        assert b"(owner) (annotator)" in owners


def test_the_tree_viewer_is_the_owners(masks):
    with hosting(folder := masks()) as port:
        clients = Client(port), Client.join(port, "a"), Client(port, owners_link(folder))
        assert [client.request("tree")[0] for client in clients] == [404, 404, 200]
        assert [b"tree" in client.request("status")[1] for client in clients] == [
            False,
            False,
            True,
        ]


@pytest.mark.parametrize("name", ["(owner)", " (OWNER) ", "\uff08owner\uff09"])
def test_nobody_can_take_the_owners_name(boxes, iad, name):
    code, said = iad("campaign", "add", boxes(), name)
    assert (code, "whoever runs the campaign" in said) == (1, True)


def test_a_name_that_is_taken_gives_its_link_to_nobody_else(boxes, iad_ok):
    iad_ok("campaign", "add", folder := boxes(), "bo")
    with hosting(folder) as port:
        link = Client.join(port, "ann").link
        assert Client.join(port, " ANN").link == link  # with the same secret
        for body in ({"name": "Ann"}, {"name": "ann", "secret": "x" * 16}, {"name": "bo"}):
            code, content = Client(port).request("join", body)
            assert (code, json.loads(content)["link"], b"/a/" in content) == (409, None, False)


def test_the_holder_of_a_name_returns_in_their_browser(browser, boxes, iad_ok):
    given = iad_ok("campaign", "add", folder := boxes(), "bo").split()[-1]
    with hosting(folder) as port:
        home, tab = f"http://127.0.0.1:{port}", Tab.join(browser, port, name="ann")
        joined = tab.page.url
        tab.page.goto(home + given)
        tab.dismiss("#guide")
        for name, link in (("Ann", joined), ("bo", home + given)):
            tab.page.goto(home)
            assert tab.page.inner_text("#known").split("\n\n") == ["Go on as ann", "Go on as bo"]
            tab.page.fill("input", name)
            tab.page.keyboard.press("Enter")
            tab.page.wait_for_url(link)
        stranger = Page(browser.new_context(), home).page
        stranger.fill("input", "ann")
        stranger.keyboard.press("Enter")
        stranger.wait_for_selector("text=This name is taken")
        assert (stranger.url, stranger.inner_text("#known")) == (f"{home}/", "")


def test_a_read_only_campaign_gives_its_status_and_exports(boxes, dispatcher_of, tmp_path):
    """It is a copy from under a running server, whose answers are still in the write-ahead log."""
    give(dispatcher_of(boxes("campaign.strategy=D")), "box", (1, 1, 9, 9))
    folder = shutil.copytree(
        tmp_path / "job", tmp_path / "kept", ignore=shutil.ignore_patterns("*-shm")
    )
    for file in (*folder.iterdir(), folder):
        file.chmod(0o500)
    before = sorted(folder.iterdir())

    def run(*arguments):
        powerless = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
        command = *powerless, sys.executable, "-m", "iad_cli", "campaign", *arguments
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    assert json.loads(run("status", "kept", "--json").stdout)["boxes"] == 1
    assert (
        "Wrote 1 boxes"
        in run("export", "kept", "--format=yolo", "--to=out", "--split=80,20").stdout
    )
    assert "kept is read-only" in run("add", "kept", "bo").stderr
    assert sorted(folder.iterdir()) == before
