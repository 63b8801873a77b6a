"""How soon an every-object campaign starts, how quickly it answers, and how smooth its page is.

    .venv/bin/python -m scripts.bench.objects TRUTH IMAGES

The job has 10,000 images, which are links to the given ones, and an empty cache. A simulated
annotator answers on the page in Chromium, so quickly that the learner never rests. A time runs from
the key or the click to the frame that shows its result. The baselines are `iad --help`, a static
picture that the same page fetches and shows, and the same drag with no other box.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from iad_cli.campaign.log.learner_report import REPORT
from iad_cli.core.records import Dataset
from iad_cli.datasets.load import DatasetSettings, load_dataset
from scripts.bench.measure import machine
from scripts.trials.simulated_client import Client, Simulated, link_photos, serving

IMAGES, SECONDS, BOXES = 10_000, 150, 500
IAD = sys.executable, "-m", "iad_cli"
# The page sends the simulated annotator's reply, whichever key it is answered with.
PROBES = """() => {
    const send = fetch;
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    window.fetch = (route, options) =>
        send(route, route === "answer" ? {...options, body: JSON.stringify(reply)} : options);
    window.timed = async (act) => {
        const began = performance.now();
        await new Promise(act);
        await painted();
        return performance.now() - began;
    };
    window.answer = (key) => timed((done) => {
        addEventListener("shown", done, {once: true});
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    });
    window.baseline = (src) => timed(async (done) => {
        await send("static/style.css", {cache: "no-store"}).then((reply) => reply.text());
        Object.assign(new Image(), {src}).decode().then(done);
    });
    window.watchClick = () => void (window.offered = new Promise((report) => {
        const shapes = document.querySelector(".shapes");
        addEventListener("pointerup", () => report(timed((done) => {
            new MutationObserver(done).observe(shapes, {childList: true});
        })), {once: true, capture: true});
    }));
}"""
FRAMES = """async ([clientX, clientY]) => {
    const stage = document.querySelector("#stage"), times = [];
    for (let frame = 0; frame < 240; frame++) {
        const at = {clientX: clientX + 20 + (frame % 80), clientY: clientY + (frame % 60)};
        stage.dispatchEvent(new PointerEvent("pointermove", {...at, pointerId: 1, bubbles: true}));
        times.push(await new Promise(requestAnimationFrame));
    }
    return times;
}"""
KEYS = {"verify": "1", "review": "Enter", "complete": "n"}


def link_images(truth: Dataset, folder: Path) -> None:
    for copy in range(IMAGES // len(truth.images.names)):
        link_photos(truth.images, folder / str(copy))


def activity_of(job: Path) -> str:
    return str(json.loads((job / REPORT).read_text())["activity"].split()[0])


def open_page(browser: Browser, port: int, client: Client) -> Page:
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{port}{client.link}")
    page.wait_for_selector("[data-question] #guide[open]")
    page.keyboard.press("Enter")
    page.wait_for_selector("[data-question] #guide:not([open])", state="attached")
    return page


def on_screen(page: Page, x: float, y: float) -> list[float]:
    matrix = "(({e, f, a}) => [e, f, a])(document.querySelector('#stage image').getScreenCTM())"
    left, top, scale = page.evaluate(matrix)
    return [left + scale * x, top + scale * y]


def time_answers(page: Page, client: Client, annotator: Simulated, job: Path) -> None:
    times, end = defaultdict(list), time.monotonic() + SECONDS
    annotator.preview = partial(client.post, "preview")
    page.evaluate(PROBES)
    while time.monotonic() < end:
        page.wait_for_selector("[data-question]")
        reply = annotator(question := client.post("question"))
        activity = activity_of(job)
        if reply["answer"] == "clicked":
            page.evaluate("watchClick()")
            page.mouse.click(*on_screen(page, np.mean(reply["box"][::2]), reply["box"][1]))
            times[f"a click's offer; {activity}"].append(page.evaluate("offered"))
            page.keyboard.press("Escape")
        times[f"baseline; {activity}"].append(
            page.evaluate("(src) => baseline(src)", question["picture"])
        )
        page.evaluate("(own) => (window.reply = own)", reply)
        spent = page.evaluate("(key) => answer(key)", KEYS[question["kind"]])
        times[f"the next question; {activity}"].append(spent)
        if client.post("question")["picture"] != question["picture"]:
            times["the next question, about another image"].append(spent)
    print("what; the learner's activity, count, median ms, 95th percentile")
    for name, each in sorted(times.items()):
        print(name, len(each), *np.percentile(each, [50, 95]).round(1), sep=", ")


def keep_training(client: Client, annotator: Simulated, job: Path, wait: bool = True) -> str:
    """Answer until the detector trains, and return the learner's activity."""
    while (now := activity_of(job)) != "training" and wait:
        client.post("answer", annotator(client.post("question")))
        time.sleep(0.05)
    return now


def time_frames(browser: Browser, port: int, name: str, make_busy: Callable[..., str]) -> None:
    """Drag one box to and fro, before and after the others are drawn."""
    client, generator = Client.join(port, "drawer"), np.random.default_rng(0)
    for count in (1, BOXES - 1):
        while (question := client.post("question"))["kind"] != "complete":
            refusal = {"answer": "reviewed" if question["kind"] == "review" else "no", "seconds": 1}
            boxes = [None] * len(question["proposals"])
            client.post("answer", refusal | {"question": question["id"], "boxes": boxes})
        for corner in generator.uniform(0, 0.9, (count, 2)):
            box = (np.r_[corner, corner + 0.08] * np.tile(question["size"], 2)).tolist()
            reply = {"answer": "box", "box": box, "class": name, "seconds": 1}
            question = client.post("answer", reply | {"question": question["id"]})
        page = open_page(browser, port, client)
        make_busy()
        page.keyboard.press("Tab")
        page.mouse.move(*(at := on_screen(page, *np.reshape(question["boxed"][0], (2, 2)).mean(0))))
        page.mouse.down()
        before = page.locator(".picked").bounding_box()
        frames = np.percentile(np.diff(page.evaluate(FRAMES, at)), [50, 95]).round(1)
        assert page.locator(".picked").bounding_box() != before
        print(f"a frame of a drag, of {len(question['boxed'])} boxes, ms", *frames, sep=", ")
        print("The learner is still", make_busy(wait=False))
        page.close()


def main(path: str, images: str, scratch: Path, browser: Browser) -> None:
    truth, job = load_dataset(DatasetSettings(path, images=images)), scratch / "job"
    link_images(truth, scratch / "images")
    print(machine())
    began = time.perf_counter()
    subprocess.run([*IAD, "--help"], check=True, capture_output=True)
    print(f"iad --help: {time.perf_counter() - began:.2f} s")

    init, classes = (*IAD, "campaign", "init"), f"--objects={','.join(truth.classes)}"
    began = time.perf_counter()
    subprocess.run(
        [*init, job, f"--images={scratch}/images", classes, f"cache_dir={scratch}/cache"],
        check=True,
    )
    with serving(job) as port:
        client = Client.join(port, "simulated")
        assert client.request(client.post("question")["picture"])[0] == 200
        print(f"from init to the first picture: {time.perf_counter() - began:.2f} s")
        annotator = Simulated(truth, 0.7)
        time_answers(open_page(browser, port, client), client, annotator, job)
        time_frames(browser, port, truth.classes[0], partial(keep_training, client, annotator, job))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        main(sys.argv[1], sys.argv[2], Path(temporary), chromium)
