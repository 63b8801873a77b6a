"""A campaign's server as a process, and a simulated annotator who answers it over HTTP."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from msgspec.structs import replace

from iad_cli.core.names import stem
from iad_cli.core.records import Dataset, Images
from iad_cli.engine.annotations import NONE, Annotation, Box, Proposal
from iad_cli.engine.question import Question
from iad_cli.engine.times import Times
from iad_cli.questions.draw import Draw
from iad_cli.questions.present import Present
from iad_cli.questions.table import ALL, find_question_types
from iad_cli.simulation.annotator_models import AnnotatorModel
from iad_cli.simulation.image_person import ImagePerson

Json = dict[str, Any]
KEEP_ALIVE = 3
"""The server drops a connection that has lain idle for a little longer than this."""
DOCUMENTED = {"id", "kind", "answers", "image", "size", "picture", "class", "box", "boxed"}
DOCUMENTED |= {"proposals", "progress", "classes", "boxed_classes", "outline", "data"}


def documented(question: Json) -> Json:
    """Return a question without the fields that only our page may rely on."""
    own = {key: value for key, value in question.items() if key in DOCUMENTED}
    return (
        own | {"proposals": list(map(documented, own["proposals"]))} if "proposals" in own else own
    )


def link_photos(images: Images, folder: Path) -> Path:
    """Fill a folder with links to some images, whose own folder may hold others too."""
    for index, name in enumerate(images.names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(images.file(index).resolve())
    return folder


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
        self._used = monotonic()

    @classmethod
    def join(cls, port: int, name: str) -> "Client":
        client = cls(port)
        client.link = client.post("join", {"name": name, "secret": "simulated annotator"})["link"]
        return client

    def request(self, route: str, body: Json | None = None, **headers: str) -> tuple[int, bytes]:
        """GET, or POST a `body`."""
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        headers = {"Content-Type": "application/json", **headers}
        if monotonic() - self._used > KEEP_ALIVE:
            self.connection.close()
        self.connection.request(method, self.link + route, text, headers)
        response = self.connection.getresponse()
        self._used = monotonic()
        return response.status, response.read()

    def post(self, route: str, body: Json | None = None) -> Json:
        status, content = self.request(route, body or {})
        if status != 200:
            raise RuntimeError(f"{route}: {status} {content.decode()}")
        return dict(json.loads(content))


class Simulated:
    """Answers a campaign's questions about boxes as the simulator's annotator would.

    Attributes:
        preview: A function that posts to the route `preview`. Without one, nothing is clicked.
    """

    def __init__(
        self,
        dataset: Dataset,
        alpha: float,
        draw_seconds: float = 7,
        questions: Sequence[str] = (),
        model: AnnotatorModel | None = None,
        seed: int = 0,
    ) -> None:
        self.dataset, self.alpha, self.times = dataset, alpha, Times(1.8, draw_seconds, 1.8)
        self.model, self.seed = model or AnnotatorModel(), seed
        self.preview: Callable[[Json], Json] | None = None
        self.types = find_question_types([*ALL, *questions])
        self.types |= {"draw": Draw(), "present": Present()}
        self._plain = self.types | find_question_types(["verify", "draw"])
        self._images = {stem(name): image for image, name in enumerate(dataset.images.names)}
        self._people: dict[int, ImagePerson] = {}
        self._sent: dict[tuple[float, ...], Box] = {}

    def __call__(self, view: Json) -> Json:
        reply = {"question": view["id"], "answer": "yes", "seconds": 1.8}
        if view["kind"] == "submit":
            return reply
        classes, question = self.dataset.classes, self._question(view)
        person = self._person(NONE if "classes" in view else classes.index(view["class"]))
        person.preview = lambda _, clicks: self._offer(view, clicks)
        may_do_more = "adjust" in view["answers"] or "clicked" in view["answers"]
        (answer,) = person.answer([question], self.types if may_do_more else self._plain)
        reply |= {"answer": answer.value, "seconds": answer.seconds, "data": answer.data}
        if answer.boxes:
            kept = [
                b and {"box": self._send(b.box, view), "class": classes[b.label]}
                for b in answer.boxes
            ]
            return reply | {"boxes": kept}
        reply |= {} if answer.label == NONE else {"class": classes[answer.label]}
        reply |= {"placed": list(answer.placed)} if answer.placed else {}
        return reply | ({"box": self._send(answer.box, view)} if answer.box else {})

    def _send(self, box: Box, view: Json) -> list[float]:
        """Return a box that the server takes, and remember which was meant by it."""
        sent = list(box)
        if min(np.subtract(box[2:], box[:2])) < 1:  # a loose hand has moved an edge past the other
            low = np.minimum(box[:2], box[2:]).clip(0, np.array(view["size"]) - 2)
            sent = np.r_[low, low + 2].tolist()
        self._sent[_rounded(sent)] = box  # as the server will show it
        return sent

    def _question(self, view: Json) -> Question:
        item, label = self._images[stem(view["image"])], self.dataset.classes.index
        shown, boxed = [], {item: self._boxed(item, view)}
        for each in view["proposals"]:
            own = self._images[stem(each["image"])] if "image" in each else item
            boxed[own] = boxed.get(own) or self._boxed(own, each)
            shown.append(Proposal(tuple(each["box"]), label(each["class"]), item=own))
        if len(boxed) == 1:
            shown = [replace(each, item=NONE) for each in shown]
        beside = tuple(each for boxes in boxed.values() for each in boxes)
        return Question(view["kind"], item, tuple(shown), data=view.get("data"), boxed=beside)

    def _boxed(self, item: int, view: Json) -> list[Annotation]:
        """An audit's other boxes have no id, which only a page is told."""
        names = view.get("boxed_classes", [])
        ids = view.get("boxed_ids", [1] * len(names))
        sources = view.get("boxed_sources", ["verified"] * len(names))
        return [
            Annotation(
                id or 0,
                item,
                source,
                self._sent.get(_rounded(box), tuple(box)),
                self.dataset.classes.index(name),
            )
            for id, source, box, name in zip(
                ids, sources, view.get("boxed", []), names, strict=False
            )
        ]

    def _offer(self, view: Json, clicks: Json) -> list[float] | None:
        clicks["label"] = view["classes"].index(self.dataset.classes[clicks["label"]])
        return self.preview and self.preview({"question": view["id"], "data": clicks})["data"]

    def _person(self, label: int) -> ImagePerson:
        """Return somebody who sees only the objects of one class, or with `NONE` all."""
        if label not in self._people:
            objects = self.dataset.objects
            seen = self.dataset.with_objects(objects.take((objects.label == label) | (label < 0)))
            self._people[label] = ImagePerson(seen, self.model, self.alpha, self.times, self.seed)
        return self._people[label]


def _rounded(box: Sequence[float]) -> tuple[float, ...]:
    return tuple(np.round(box, 2).tolist())
