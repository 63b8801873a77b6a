"""A campaign's server as a process, and a simulated annotator who answers it over HTTP."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from iad_cli.core.boxes import iou
from iad_cli.core.names import stem
from iad_cli.core.records import Dataset
from iad_cli.simulation.image_annotator import HIDES

Json = dict[str, Any]


@contextmanager
def serving(
    folder: Path, *flags: str, port: int = 0, python: str = sys.executable
) -> Iterator[int]:
    """Yield the port. The server is ended as by `kill -9`."""
    command = python, "-m", "iad_cli", "campaign", "serve", str(folder), f"--port={port}"
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield int(re.findall(r":(\d+)$", process.stdout.readline())[0])
        finally:
            process.kill()


class Client:
    def __init__(self, port: int, link: str = "/") -> None:
        self.connection, self.link = HTTPConnection("127.0.0.1", port, timeout=60), link

    @classmethod
    def join(cls, port: int, name: str) -> "Client":
        client = cls(port)
        client.link = client.post("join", {"name": name, "secret": "simulated annotator"})["link"]
        return client

    def request(self, route: str, body: Json | None = None, **headers: str) -> tuple[int, bytes]:
        """GET, or POST a `body`."""
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        headers = {"Content-Type": "application/json", **headers}
        self.connection.request(method, self.link + route, text, headers)
        response = self.connection.getresponse()
        return response.status, response.read()

    def post(self, route: str, body: Json | None = None) -> Json:
        status, content = self.request(route, body or {})
        if status != 200:
            raise RuntimeError(f"{route}: {status} {content.decode()}")
        return dict(json.loads(content))


class Truthful:
    """Answers from ground truth, and reports the paper's times."""

    def __init__(self, dataset: Dataset, alpha: float, draw_seconds: float = 7) -> None:
        self.alpha, self.draw_seconds, self.generator = (
            alpha,
            draw_seconds,
            np.random.default_rng(0),
        )
        self.objects: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
        for image, label, box, *_ in dataset.objects.rows():
            self.objects[stem(dataset.images.names[image]), dataset.classes[label]].append(box)

    def __call__(self, question: Json) -> Json:
        reply = {"question": question["id"], "answer": "yes", "seconds": 1.8}
        if question["kind"] == "submit":
            return reply
        left = list(self.objects[stem(question["image"]), question["class"]])
        for box in question["boxed"]:
            left.pop(iou(np.array(left), np.array(box)).argmax())
        if question["kind"] == "draw":
            box = left[self.generator.integers(len(left))]
            return reply | {"answer": "box", "box": box, "seconds": self.draw_seconds}
        if question["kind"] == "verify":
            left = [
                box for box in left if iou(np.array(box), np.array(question["box"])) >= self.alpha
            ]
        return reply | {"answer": "yes" if left else "no"}


class ObjectAnnotator:
    """Answers an every-object campaign from ground truth, by what each question shows alone."""

    SECONDS: ClassVar = {"yes": 1.8, "no": 1.8, "relabel": 3.6, "box": 7, "done": 1.8}

    def __init__(self, dataset: Dataset, alpha: float) -> None:
        self.alpha = alpha
        self.objects: dict[str, list[tuple[str, list[float]]]] = defaultdict(list)
        for image, label, box, _, crowd in dataset.objects.rows():
            if not crowd:
                self.objects[stem(dataset.images.names[image])].append(
                    (dataset.classes[label], box)
                )

    def __call__(self, question: Json) -> Json:
        reply = {"answer": "yes"} if question["kind"] == "submit" else self._answer(question)
        return {"question": question["id"], "seconds": self.SECONDS[reply["answer"]], **reply}

    def _answer(self, question: Json) -> Json:
        left = self._lacking(question)
        if question["kind"] == "complete":
            return (
                {"answer": "box", "class": left[0][0], "box": left[0][1]}
                if left
                else {"answer": "done"}
            )
        if self._best(left, question["box"], self.alpha, question["class"]):
            return {"answer": "yes"}
        other = self._best(left, question["box"], self.alpha)
        return {"answer": "relabel", "class": other[0]} if other else {"answer": "no"}

    def _lacking(self, question: Json) -> list[tuple[str, list[float]]]:
        """Return the objects with no box. A wrong box hides the one that it overlaps most."""
        left, wrong = list(self.objects[stem(question["image"])]), []
        for box, name in zip(question["boxed"], question["boxed_classes"], strict=True):
            if found := self._best(left, box, self.alpha, name):
                left.remove(found)
            else:
                wrong.append(box)
        everything = self.objects[stem(question["image"])]
        hidden = [self._best(everything, box, HIDES) for box in wrong]
        return [each for each in left if each not in hidden]

    @staticmethod
    def _best(objects: list[Any], box: list[float], least: float, name: str | None = None) -> Any:
        objects = [each for each in objects if name in (None, each[0])]
        overlap = iou(np.array([each[1] for each in objects]).reshape(-1, 4), np.array(box))
        return objects[overlap.argmax()] if overlap.max(initial=0) >= least else None


class Unsteady:
    """It answers as another annotator does, but each edge of a drawn box is off.

    The `spread` is the deviation of that error, as a share of the box's side.
    """

    def __init__(self, exact: Callable[[Json], Json], spread: float, seed: int = 0) -> None:
        self.exact, self.spread, self.generator = exact, spread, np.random.default_rng(seed)
        self._drawn: dict[tuple[float, ...], list[float]] = {}

    def __call__(self, question: Json) -> Json:
        """However badly they have drawn a box, they know which object they meant."""
        meant = [self._drawn.get(tuple(box), box) for box in question.get("boxed", [])]
        reply = self.exact(question | {"boxed": meant})
        if reply["answer"] != "box":
            return reply
        box, size = np.array(reply["box"]), np.array(question["size"])
        moved = box + self.generator.normal(0, self.spread, 4) * np.tile(box[2:] - box[:2], 2)
        low = np.minimum(moved[:2], moved[2:]).clip(0, size - 1).round(1)
        high = np.maximum(moved[:2], moved[2:]).round(1).clip(low + 1, size).round(1)
        self._drawn[*low.tolist(), *high.tolist()] = reply["box"]
        return reply | {"box": [*low.tolist(), *high.tolist()]}
