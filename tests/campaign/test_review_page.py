"""The owner's pages and the links, in real Chromium, on loopback and behind a real proxy."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from iad_cli.campaign.campaign import read_campaign
from scripts.trials.simulated_client import Client, Simulated, serving
from tests.campaign.processes import wait_for
from tests.campaign.tabs import HOSTILE, Page, Tab, hosting
from tests.conftest import unavailable
from tests.generated import write

DOCS = Path(__file__).parents[2] / "docs"


def owners_link(folder):
    with read_campaign(folder) as campaign:
        return f"/o/{campaign.store.owner_token()}/"


def test_the_owner_mends_sends_back_and_undoes_and_names_stay_text(
    browser, shapes, objects, exported
):
    truth, file = shapes(3), f"{HOSTILE}.png"
    exact = Simulated(truth, 0.7)
    Path("photos/002.png").rename(Path("photos") / file)
    write(Path("guide.yaml"), f"red: '{HOSTILE}'")
    folder = objects("--guide=guide.yaml", classes=f"red,blue,{HOSTILE}")
    with hosting(folder) as port:
        client = Client.join(port, HOSTILE)
        question = client.post("question")
        while question["kind"] != "done":
            skip = {"question": question["id"], "answer": "skip", "seconds": 1}
            question = client.post("answer", skip if question["image"] == file else exact(question))
        owner = Page(browser.new_context(), f"http://127.0.0.1:{port}{owners_link(folder)}")
        page = owner.page
        page.wait_for_selector(".card image")
        assert page.inner_text("body").count(HOSTILE) >= 5
        assert page.locator("polyline").count() == 2

        def settle(action, *arguments):
            with page.expect_response(lambda reply: re.search("/(images/|steps)", reply.url)):
                action(*arguments)
            page.wait_for_selector("#editor[data-ready]")

        page.click("nav >> text=Review")
        page.wait_for_selector("[data-loaded]")
        assert page.locator(".card").count() == 6
        before = exported()
        settle(page.dblclick, ".card")
        handle = page.locator(".handle").first.bounding_box()
        x, y = handle["x"] + 4, handle["y"] + 4
        settle(owner.drag, (x, y), (x + 40, y + 40))
        settle(page.keyboard.press, "4")
        (mended,) = exported().query("source == 'mended'").to_dict("records")
        assert (mended["class"], mended["annotator"]) == (HOSTILE, "(owner)")
        assert HOSTILE in page.inner_text("#detail")
        settle(page.keyboard.press, "0")
        assert len(exported()) == 3
        settle(page.keyboard.press, "u")
        page.keyboard.press("Escape")
        for number, edit in enumerate(("Relabelled 1 box of", "Moved 1 box of"), 1):
            page.wait_for_selector(f"#steps:not([inert]) li:has-text('{edit}') button:enabled")
            page.locator(f"#steps li:has-text('{edit}') button").dblclick()
            page.wait_for_selector(f"#steps li >> nth={3 + number}")
        assert exported().equals(before)

        page.select_option("[name=source]", "skipped")
        page.wait_for_selector("#count:has-text('1 in all')")
        page.reload()
        assert file in page.inner_text(".card")
        assert (page.locator("img[src=x]").count(), owner.faults) == (0, [])


def test_links_show_only_what_is_theirs(browser, boxes, truthful):
    folder = boxes()
    with hosting(folder) as port:
        clients = [Client.join(port, name) for name in ("one of two", "the other")]
        for client in clients:
            client.post("answer", truthful(client.post("question")))
        page = clients[0].request("status")[1].decode()
        assert ("one of two" in page, "the other" in page, "Worked" in page) == (True, False, False)
        assert b"the other" not in Client(port).request("status")[1]
        assert b"the other" in Client(port, owners_link(folder)).request("status")[1]
        for link in (clients[0].link.replace("/a/", "/o/"), "/o/%C3%A9/"):
            assert Client(port, link).request("gallery")[0] == 403
        assert clients[0].request("review")[0] == 404

        visitor = Page(browser.new_context(), f"http://127.0.0.1:{port}/a/old/")
        assert "Ask whoever runs the campaign" in visitor.page.inner_text("p")
        visitor.page.goto(f"http://127.0.0.1:{port}/a")
        assert "Open the whole link" in visitor.page.inner_text("p")


@contextmanager
def proxying(folder, port):
    """Run nginx with the lines of the docs, on a port of its own. Yield that port."""
    if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        unavailable("nginx is not installed")
    folder.mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        outer = probe.getsockname()[1]
    (lines,) = re.findall(r"```nginx\n(.*?)```", (DOCS / "running-a-campaign.md").read_text(), re.S)
    lines = lines.replace("443", f"127.0.0.1:{outer}").replace("8000", str(port))
    lines = re.sub(r"/\S+/(\w+\.pem)", r"\1", lines)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    places = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    rules = "daemon off; master_process off; pid nginx.pid; events {}"
    write(folder / "nginx.conf", f"{rules} http {{ access_log off; {places} {lines} }}")
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: process.poll() is not None or (folder / "nginx.pid").exists())
            yield outer
        finally:
            process.terminate()


@pytest.mark.parametrize("allowed", ["labels.localhost", "other.localhost"])
def test_a_job_is_done_and_reviewed_behind_a_tls_proxy(
    browser, boxes, iad_ok, status, tmp_path, allowed
):
    folder = boxes("campaign.strategy=V1D")
    link = iad_ok("campaign", "add", "job", "remote").split()[-1]
    with (
        serving(folder, f"--allow-host={allowed}") as port,
        proxying(tmp_path / "proxy", port) as outer,
    ):
        context = browser.new_context(ignore_https_errors=True)
        home = f"https://labels.localhost:{outer}"
        tab = Tab(context, home + link.removesuffix("/"))
        if allowed != "labels.localhost":
            assert "`--allow-host` adds one" in tab.page.inner_text("body")
            return
        tab.dismiss("#guide")
        while tab.ready() != "verify":
            tab.press("s")
        tab.press("1")
        assert (tab.page.url, status()["verified"], tab.faults) == (home + link, 1, [])
        owner = Page(context, f"{home}{owners_link(folder)}review")
        owner.page.click(".card")
        owner.page.wait_for_selector("#editor[data-ready]")
        with owner.page.expect_response("**/steps"):
            owner.page.click("text=Send this box back")
        assert (status()["verified"], owner.faults) == (0, [])
        assert "Open the whole link" in Page(context, f"{home}/").page.inner_text("body")
