"""A campaign's server as a process, and a simulated annotator who answers it over HTTP."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

from iad_cli.core.boxes import iou
from iad_cli.core.names import stem
from iad_cli.core.records import Dataset

Json = dict[str, Any]


@contextmanager
def serving(folder: Path, *flags: str, port: int = 0) -> Iterator[int]:
    """Yield the port. The server is ended as by `kill -9`."""
    command = sys.executable, "-m", "iad_cli", "campaign", "serve", str(folder), f"--port={port}"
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
        client.link = client.post("join", {"name": name})["link"]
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
