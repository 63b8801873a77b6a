"""A page in real Chromium, and a quick server for it that learns nothing."""

import asyncio
import re
import socket
import threading
from contextlib import contextmanager

import numpy as np

from iad_cli.campaign.web.site import Site

HOSTILE = "<img src=x onerror=alert(1)>"
PHONE = {"size": (390, 760), "has_touch": True, "is_mobile": True}
SHOWN = """(() => {
    const images = [...document.querySelectorAll("#stage image")];
    const corners = (rect, matrix) => [[0, 0], [1, 1]].flatMap(([right, low]) => {
        const { x, y, width, height } = rect.getBBox();
        const point = new DOMPoint(x + right * width, y + low * height).matrixTransform(matrix);
        return [point.x, point.y];
    });
    const drawn = [...document.querySelectorAll(".shapes :is(rect.boxed, rect.asked)")];
    return drawn.filter((rect) => !rect.matches(".faint.unasked")).map((rect, index) => {
        const image = images[images.length > 1 ? index : 0].getScreenCTM().inverse();
        return {
            screen: corners(rect, rect.getScreenCTM()),
            box: corners(rect, image.multiply(rect.getScreenCTM())),
            colour: rect.getAttribute("stroke"),
            deleted: rect.matches(".faint"),
        };
    });
})()"""
"""A script that gives the boxes as they are painted: on the screen, and on their pictures."""


@contextmanager
def hosting(folder, port=0):
    """Serve a campaign from a thread, with no learning process. Yield the port."""
    listener, servers, ready = socket.create_server(("127.0.0.1", port)), [], threading.Event()

    def run():
        with Site(folder, [], exposed=False, device="cpu", learns=False) as site:
            servers.append(site.make_server())
            ready.set()
            asyncio.run(site.run(servers[0], listener))

    (thread := threading.Thread(target=run)).start()
    assert ready.wait(60)
    try:
        yield listener.getsockname()[1]
    finally:
        servers[0].should_exit = True
        thread.join()


class Page:
    """It notes every error of the page, and every request that leaves the server."""

    def __init__(self, context, address):
        self.context, self.page, self.faults = context, context.new_page(), []
        page, home = self.page, "/".join(address.split("/")[:3])
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        page.on("request", lambda r: r.url.startswith((home, "data:")) or self.faults.append(r))
        page.goto(address)

    def picture(self):
        """Return the x, y, width and height of the image on the screen."""
        return np.array(list(self.page.locator("#stage image").first.bounding_box().values()))

    def at(self, x, y):
        """Return where a point of the image is on the screen."""
        left, top, width, _ = self.picture()
        scale = width / float(self.page.locator("#stage image").first.get_attribute("width"))
        return left + x * scale, top + y * scale

    def shown(self):
        return self.page.evaluate(SHOWN)

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up(button=button)

    def drag_box(self, box):
        self.drag(self.at(*box[:2]), self.at(*box[2:]))

    def touch(self, *fingers):
        """Move each finger from its start to its end, all at once."""
        session = self.context.new_cdp_session(self.page)

        def send(kind, share, count):
            points = [np.add(a, share * np.subtract(b, a)).tolist() for a, b in fingers[:count]]
            listed = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": listed})

        for count in range(len(fingers)):
            send("touchStart", 0, count + 1)
        for share in (0.25, 0.5, 0.75, 1):
            send("touchMove", share, len(fingers))
        send("touchEnd", 1, 0)


class Tab(Page):
    """This is an annotator's page."""

    @classmethod
    def join(cls, browser, port, size=(1280, 800), name=HOSTILE, **options):
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        tab = cls(context, f"http://127.0.0.1:{port}/")
        tab.page.fill("input", name)
        tab.page.keyboard.press("Enter")
        tab.dismiss("#guide")
        return tab

    def another(self):
        """Open the same link in another tab of the same browser."""
        tab = Tab(self.context, self.page.url)
        tab.ready()
        return tab

    def ready(self):
        """Wait until the page takes an answer, and return the kind of its question."""
        self.page.wait_for_selector("[data-question]", state="attached")
        return self.page.get_attribute("body", "data-kind")

    def dismiss(self, dialog):
        self.page.wait_for_selector(f"{dialog}[open]")
        text = self.page.inner_text(dialog)
        self.page.keyboard.press("Enter")
        self.page.wait_for_selector(dialog, state="hidden")
        self.ready()
        return text

    def do(self, action, *arguments):
        """Do something that the server hears of, and return the kind of the next question."""
        with self.page.expect_response(lambda r: not re.search("/pictures/|/preview", r.url)):
            action(*arguments)
        return self.ready()

    def press(self, key):
        return self.do(self.page.keyboard.press, key)

    def question(self):
        return self.page.request.post(f"{self.page.url}question").json()

    def extreme_points(self, box):
        x0, y0, x1, y1 = box
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        return [self.at(*point) for point in ((x, y0), (x1, y), (x, y1), (x0, y))]

    def click_box(self, box):
        for point in self.extreme_points(box):
            self.page.mouse.click(*point)

    def tap_box(self, box):
        for point in self.extreme_points(box):
            self.page.touchscreen.tap(*point)
