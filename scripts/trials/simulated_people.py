"""Simulated annotators, careful and careless, who answer a campaign's dispatcher."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.replies import Reply
from iad_cli.core.masks import decode, encode, mask_iou
from iad_cli.core.records import Dataset
from iad_cli.engine.annotations import Proposal
from iad_cli.simulation.annotator_models import AnnotatorModel
from scripts.trials.simulated_client import Json, Simulated

HARD, HARD_FACTOR, EASY_FACTOR = 0.1, 7, 1 / 3
"""Clustered errors are this many times as frequent in this share of the images, and in the rest."""
MEND_SECONDS = 10


@dataclass(frozen=True)
class Habits:
    """How somebody errs.

    Attributes:
        verify: The share of the wrong boxes or masks that they accept singly, and in a `review`.
        overlook: The share of the objects without a box that they do not notice, at each look.
        spread: The deviation of a drawn edge, as a share of the side.
        clustered: Whether most of their errors are in a few images.
        guesses: Whether they toss a coin for each answer.
    """

    verify: float = 0
    review: float = 0
    overlook: float = 0
    spread: float = 0
    clustered: bool = False
    guesses: bool = False

    def factor(self, image: int) -> float:
        is_hard = np.random.default_rng(image).random() < HARD
        return (HARD_FACTOR if is_hard else EASY_FACTOR) if self.clustered else 1


CAREFUL = Habits(0.03, 0.06, 0.03, 0.03, clustered=True)
CARELESS = {
    "accepts everything": Habits(1, 1),
    "answers at random": Habits(guesses=True),
    "draws loosely": Habits(spread=0.25),
    "overlooks 30%": Habits(overlook=0.3),
    "passes 30% in reviews alone": Habits(review=0.3),
}
Person = Callable[[Json], Reply]


def to_reply(sent: Json) -> Reply:
    kept = [each and (each["box"], each["class"]) for each in sent.get("boxes", ())]
    given = sent["answer"], sent.get("box"), sent["seconds"], sent.get("class")
    return Reply(*given, boxes=kept, placed=tuple(sent.get("placed", ())))


class BoxPerson:
    """Answers about boxes. Each look at an image has errors of its own."""

    def __init__(
        self, truth: Dataset, dispatcher: Dispatcher, annotator: int, habits: Habits, seed: int
    ) -> None:
        self.truth, self.dispatcher, self.annotator = truth, dispatcher, annotator
        self.habits, self.generator = habits, np.random.default_rng(seed)
        self._position: object = None
        self._seen: set[str] = set()

    def __call__(self, view: Json) -> Reply:
        if self.habits.guesses and view["kind"] != "submit":
            return self._guess(view)
        shown = {each["image"] for each in (view, *view.get("proposals", ())) if "image" in each}
        if self._position != view.get("picture") or not shown <= self._seen:
            self._position, self._seen = view.get("picture"), shown
            self._eye = self._look(view)
        return to_reply(self._eye(view))

    def _look(self, view: Json) -> Simulated:
        habits, names = self.habits, self.truth.images.names
        factor = habits.factor(names.index(view["image"])) if "image" in view else 1
        model = AnnotatorModel(
            draw_error=habits.spread,
            verify_error=factor * habits.verify,
            review_error=factor * habits.review,
            overlook=factor * habits.overlook,
        )
        seed = int(self.generator.integers(2**31))
        seen = self.truth.take_images(np.array(sorted(map(names.index, self._seen)), dtype=int))
        eye = Simulated(seen, self.dispatcher.job.threshold, model=model, seed=seed)
        eye.preview = lambda sent: {
            "data": self.dispatcher.preview(self.annotator, sent["question"], sent["data"])
        }
        return eye

    def _guess(self, view: Json) -> Reply:
        random, shown = self.generator.random, view["proposals"]
        if view["kind"] == "review":
            kept = [(each["box"], each["class"]) if random() < 0.5 else None for each in shown]
            return Reply("reviewed", seconds=0.7 * len(shown), boxes=kept)
        if "yes" in view["answers"]:
            return Reply("yes" if random() < 0.5 else "no", seconds=1.8)
        if "done" in view["answers"] and random() < 0.5:
            return Reply("done", seconds=1.8)
        corner = random(2) * 0.7 * np.array(view["size"])
        box = tuple(np.r_[corner, corner + (0.05 + random(2) / 4) * view["size"]].tolist())
        return Reply(
            "box", box, 7, view.get("class") or str(self.generator.choice(view["classes"]))
        )


class MaskPerson:
    """Answers about masks, given each item's `true` one. They edit where no offer fits.

    Somebody who overlooks passes that share of the wrong masks. Somebody who draws loosely
    edits every wrong mask, and leaves it far too large.
    """

    def __init__(
        self, true: list[str], dispatcher: Dispatcher, annotator: int, habits: Habits, seed: int
    ) -> None:
        self.true, self.dispatcher, self.annotator = true, dispatcher, annotator
        self.job, self.habits, self.generator = dispatcher.job, habits, np.random.default_rng(seed)

    def __call__(self, view: Json) -> Reply:
        asked, habits = self.dispatcher.current(self.annotator, view["id"]), self.habits
        if asked.kind == "review":
            slips = max(habits.review, habits.overlook)
            kept = [self._accepts(each.item, each, slips) for each in asked.proposals]
            seconds = 0.7 * len(kept) + 1.75 * kept.count(False)
            return Reply(
                "reviewed", seconds=seconds, boxes=[(None, None) if k else None for k in kept]
            )
        if self._accepts(asked.item, asked.proposal, max(habits.verify, habits.overlook)):
            return Reply("yes", seconds=1.8)
        is_loose = habits.spread > 0.1
        if habits.guesses or not (asked.is_last or is_loose):
            return Reply("no", seconds=1.8)
        pixels = decode(self.true[asked.item], self.job.items.size(asked.item))
        if is_loose:
            pixels = binary_dilation(
                pixels, iterations=int(habits.spread * pixels.sum() ** 0.5) + 1
            )
        return Reply("mend", seconds=MEND_SECONDS, mask=encode(pixels))

    def fits(self, item: int, shown: Proposal) -> bool:
        overlap = mask_iou([self.job.mask(shown)], [self.true[item]], self.job.items.size(item))
        return bool(overlap.item() >= self.job.threshold)

    def _accepts(self, item: int, shown: Proposal, slips: float) -> bool:
        if self.habits.guesses:
            return self.generator.random() < 0.5
        factor = self.habits.factor(int(self.job.items.image[item]))
        return self.fits(item, shown) or self.generator.random() < factor * slips


def work(
    dispatcher: Dispatcher, team: dict[int, Person], seconds: float
) -> Iterator[tuple[int, Json, float]]:
    """Let people work side by side for some `seconds` each, or until they have no question.

    Yield each question before its answer, with whom it is for and how long they have worked.
    """
    clock, waiting = dict.fromkeys(team, 0.0), set[int]()
    while ready := [each for each in clock if each not in waiting]:
        annotator = min(ready, key=lambda each: clock[each])
        view = dispatcher.next(annotator)
        yield annotator, view, clock[annotator]
        if view["kind"] in ("done", "stopped") or clock[annotator] > seconds:
            del clock[annotator]
        elif view["kind"] == "wait":
            waiting.add(annotator)
        else:
            dispatcher.answer(annotator, view["id"], reply := team[annotator](view))
            clock[annotator] += reply.seconds
            waiting.clear()
