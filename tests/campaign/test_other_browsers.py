"""The main path in Firefox and in WebKit: a review, a click, a drawing, a grid and the history."""

import io
import json
import os
import shutil
import socket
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

ENTER = "\ue007"
"""WebDriver's code for that key."""


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


class Firefox:
    def __init__(self, driver):
        self.driver, self.open = driver, driver.navigate

    def run(self, script):
        return self.driver.execute_script(f"return {script}", sandbox=None)

    def screenshot(self):
        return self.driver.screenshot(format="binary")

    def press(self, key):
        self.driver.actions.sequence("key", "keys").send_keys(key).perform()

    def drag(self, start, end):
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        first, *later = (
            np.round(at).astype(int).tolist() for at in (start, middle([*start, *end]), end)
        )
        mouse.pointer_move(*first).pointer_down()
        mouse.pointer_move(*later[0]).pointer_move(*later[1]).pointer_up().perform()

    @classmethod
    @contextmanager
    def start(cls):
        from marionette_driver.marionette import Marionette

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        driver = Marionette(
            bin=program("firefox-esr"), port=port, headless=True, gecko_log="firefox.log"
        )
        try:
            driver.start_session()
            yield cls(driver)
        finally:
            driver.cleanup()


class WebKit:
    def __init__(self, driver):
        self.driver, self.open, self.screenshot = driver, driver.get, driver.get_screenshot_as_png

    def run(self, script):
        return self.driver.execute_script(f"return {script}")

    def press(self, key):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, 0).send_keys(key).perform()

    def drag(self, start, end):
        from selenium.webdriver import ActionChains

        chain = ActionChains(self.driver, 20)
        mouse = chain.w3c_actions.pointer_action
        mouse.move_to_location(*start).pointer_down()
        mouse.move_to_location(*middle([*start, *end])).move_to_location(*end).pointer_up()
        chain.perform()

    @classmethod
    @contextmanager
    def start(cls):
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
def test_the_main_path(iad_ok, blocks, exported, kind, is_grid):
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

    with hosting(Path("job")) as port, kind.start() as page:
        page.open(f"http://127.0.0.1:{port}{link}")
        wait_for(
            lambda: page.run("Boolean(document.querySelector('[data-question] #guide[open]'))")
        )
        page.press(ENTER)
        first = min(page.run(SHOWN), key=lambda each: round(each["box"][0]))
        x0, _, x1, _ = first["screen"]
        centre = middle(first["screen"])
        page.drag(centre, centre)
        page.drag((x1, centre[1]), (x1 - (x1 - x0) / 3, centre[1]))
        assert pytest.approx(true[0], abs=1.5) in [each["box"] for each in page.run(SHOWN)]
        assert do(page.press, ENTER) == "complete"

        top = on_screen(middle(true[4])[0], true[4][1])
        page.drag(top, top)
        wait_for(lambda: page.run("Boolean(document.querySelector('#stage rect.asked'))"))
        do(page.press, ENTER)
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
