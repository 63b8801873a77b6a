"""The main path in Firefox and in WebKit: a review, a click, a drawing, a grid and the history."""

import io
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.campaign.hands import middle
from tests.campaign.processes import wait_for
from tests.campaign.tabs import SHOWN, hosting
from tests.campaign.test_editor import assert_exported
from tests.conftest import unavailable

_EMULATED = "color_scheme", "reduced_motion", "forced_colors", "contrast"
"""Playwright sets these by a command that Firefox ESR lacks."""


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


class Firefox:
    def __init__(self, page):
        self.page, self.open, self.run = page, page.goto, page.evaluate
        self.press, self.screenshot = page.keyboard.press, page.screenshot

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()

    @classmethod
    @contextmanager
    def start(cls, playwright):
        path = program("firefox-esr")
        with playwright.firefox.launch(channel="moz-firefox", executable_path=path) as firefox:
            yield cls(firefox.new_page(**dict.fromkeys(_EMULATED, "null")))


class WebKit:
    def __init__(self, driver):
        self.driver, self.open, self.screenshot = driver, driver.get, driver.get_screenshot_as_png

    def run(self, script):
        return self.driver.execute_script(f"return {script}")

    def press(self, key):
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver, 0).send_keys(getattr(Keys, key.upper(), key)).perform()

    def drag(self, start, end):
        from selenium.webdriver import ActionChains

        chain = ActionChains(self.driver, 20)
        mouse = chain.w3c_actions.pointer_action
        mouse.move_to_location(*start).pointer_down()
        mouse.move_to_location(*middle([*start, *end])).move_to_location(*end).pointer_up()
        chain.perform()

    @classmethod
    @contextmanager
    def start(cls, playwright):
        from selenium import webdriver

        command, path = [program("Xvfb"), "-displayfd", "1"], program("WebKitWebDriver")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
            try:
                environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
                service = webdriver.WebKitGTKService(path, env=environment)
                with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
                    yield cls(driver)
            finally:
                screen.terminate()


@pytest.mark.parametrize("kind", [Firefox, WebKit])
@pytest.mark.parametrize("is_grid", [False, True])
def test_the_main_path(playwright, iad_ok, blocks, exported, kind, is_grid):
    true = blocks(images=1 + is_grid, found=2 if is_grid else 4, loose=20, count=5)
    link = iad_ok("campaign", "add", "job", "somebody").split()[-1]

    def do(action, *arguments):
        before = page.run("document.body.dataset.question")
        action(*arguments)
        wait_for(lambda: page.run("document.body.dataset.question") not in (None, before))
        return page.run("document.body.dataset.kind")

    def on_screen(x, y):
        left, top, scale = page.run(
            "(({e, f, a}) => [e, f, a])(document.querySelector('#stage image').getScreenCTM())"
        )
        return left + scale * x, top + scale * y

    def brightness():
        return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L")).mean()

    with hosting(Path("job")) as port, kind.start(playwright) as page:
        page.open(f"http://127.0.0.1:{port}{link}")
        wait_for(
            lambda: page.run("Boolean(document.querySelector('[data-question] #guide[open]'))")
        )
        page.press("Enter")
        first = min(page.run(SHOWN), key=lambda each: round(each["box"][0]))
        x0, _, x1, _ = first["screen"]
        centre = middle(first["screen"])
        page.drag(centre, centre)
        page.drag((x1, centre[1]), (x1 - (x1 - x0) / 3, centre[1]))
        assert pytest.approx(true[0], abs=1.5) in [each["box"] for each in page.run(SHOWN)]
        assert do(page.press, "Enter") == "complete"

        top = on_screen(middle(true[4])[0], true[4][1])
        page.drag(top, top)
        wait_for(lambda: page.run("Boolean(document.querySelector('rect.asked'))"))
        do(page.press, "Enter")
        page.press("3")
        do(page.drag, on_screen(20, 200), on_screen(80, 260))
        do(page.press, "n")
        assert do(page.press, "b") == "earlier"
        shown, plain = page.run(SHOWN), brightness()
        change = json.dumps({"value": 1})
        page.run(
            f"Object.assign(document.querySelector('#brightness'), {change})"
            ".dispatchEvent(new Event('input'))"
        )
        time.sleep(0.3)
        assert brightness() > plain + 10
    assert_exported(shown, table := exported())
    assert {*table.source} == {"mended", "reviewed", "clicked", "drawn"}
    assert shown[-1]["box"] == pytest.approx([20, 200, 80, 260], abs=1.5)
