"""Three ways to work the annotator's page: by mouse, by keyboard and by touch."""

import numpy as np

from tests.campaign.tabs import PHONE, Tab


def middle(box):
    return np.reshape(box, (2, 2)).mean(axis=0).tolist()


def button(text):
    return f":is(header, footer, aside) button:visible:has-text('{text}')"


class Mouse:
    def __init__(self, browser, port, **options):
        self.tab = Tab.join(browser, port, **options)
        self.page = self.tab.page

    def press(self, text, key):
        self.page.click(button(text))

    def point(self, x, y):
        self.page.mouse.click(x, y)

    def drag(self, start, end):
        self.tab.drag(start, end)

    def pick(self, index):
        self.point(*middle(self.tab.shown()[index]["screen"]))

    def move_right_edge(self, index, pixels):
        """Move an edge of the picked box by this many of its picture's pixels."""
        shown = self.tab.shown()[index]
        (x0, y0, x1, y1), box = shown["screen"], shown["box"]
        y, scale = (2 * y0 + y1) / 3, (x1 - x0) / (box[2] - box[0])
        self.drag((x1, y), (x1 + pixels * scale, y))

    def send(self, text, key):
        return self.tab.do(self.press, text, key)


class Finger(Mouse):
    def __init__(self, browser, port):
        super().__init__(browser, port, **PHONE)

    def press(self, text, key):
        self.page.tap(button(text))

    def point(self, x, y):
        self.page.touchscreen.tap(x, y)

    def drag(self, start, end):
        self.tab.touch((start, end))


class Keyboard(Mouse):
    crosshair = None

    def press(self, text, key):
        self.page.keyboard.press(key)

    def point(self, x, y):
        stage = self.page.locator("#stage").bounding_box()
        centre = [
            stage[at] + round(stage[side] / 2) for at, side in (("x", "width"), ("y", "height"))
        ]
        start, self.crosshair = self.crosshair or centre, [round(x), round(y)]
        for shift, keys in zip(
            np.subtract(self.crosshair, start).round().astype(int),
            (("ArrowLeft", "ArrowRight"), ("ArrowUp", "ArrowDown")),
            strict=True,
        ):
            key, (strides, steps) = keys[int(shift > 0)], divmod(abs(shift), 20)
            for each in [f"Shift+{key}"] * strides + [key] * steps:
                self.page.keyboard.press(each)
        self.page.keyboard.press("Space")

    def pick(self, index):
        if self.page.locator(".picked").count():
            self.page.keyboard.press("Escape")
        for _ in range(0 if self.page.locator(".picked").count() else index + 1):
            self.page.keyboard.press("Tab")

    def move_right_edge(self, index, pixels):
        goal = self.tab.shown()[index]["box"][2] + pixels
        while self.tab.shown()[index]["box"][2] > goal + 0.5:
            self.page.keyboard.press("Shift+ArrowLeft")


HANDS = Mouse, Keyboard, Finger
