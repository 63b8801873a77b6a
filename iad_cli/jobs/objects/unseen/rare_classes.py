"""The classes that the detector cannot find, and the images that are likely to have them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.annotations import KEPT, Annotations
from iad_cli.jobs.objects.scores import Scores
from iad_cli.jobs.objects.unseen.certificate import LOW_RECALL, MIN_MISSED

MOST_EXAMPLES = 50
LOOKALIKES = 3
"""With too few examples to judge by, this many images go to people for each that has the class."""


@dataclass(frozen=True)
class RareClass:
    """The `share` of the images that rank highest for a class goes to people.

    They are ranked by their likeness to the class's (K, D) `examples` or, if that has worked less
    well and there are none, by the detector's best box of the class.
    """

    label: int
    share: float
    examples: Floats | None

    def signal(self, likeliest: Floats, appearance: Floats) -> Floats:
        """Rank N images by their (N, C) best boxes and their (N, D) appearance."""
        if self.examples is None:
            return likeliest[:, self.label]
        return np.asarray((_unit(appearance) @ self.examples.T).max(axis=1))

    def likely(self, signal: Floats) -> Bools:
        return np.asarray(signal >= np.quantile(signal, 1 - self.share, method="higher"))


def find_rare_classes(
    scores: Scores,
    annotations: Annotations,
    appearance: Callable[[int], Floats | None],
    recall: float,
) -> list[RareClass]:
    """Return the classes whose recall is low, each with a share that should reach `recall`."""
    rows, completed = annotations.rows(*KEPT), annotations.completed
    rows = rows[completed[rows["item"]]]
    is_low = scores.found.sum(axis=0) < LOW_RECALL * scores.objects.sum(axis=0).clip(min=1)
    if not len(labels := np.intersect1d(np.flatnonzero(is_low), rows["label"])):
        return []
    vectors = {i: v for i in scores.image.tolist() if (v := appearance(i)) is not None}
    scores, rare = scores.take(np.isin(scores.image, list(vectors))), []
    for label in labels.tolist():
        images = np.unique(rows["item"][rows["label"] == label])
        known = {i: v for i in images[-MOST_EXAMPLES:].tolist() if (v := appearance(i)) is not None}
        if not (known and vectors):
            continue
        examples, objects = _unit(np.array(list(known.values()))), scores.objects[:, label]
        if np.count_nonzero(objects) < MIN_MISSED:
            share = min(LOOKALIKES * len(images) / completed.sum(), 1)
            rare.append(RareClass(label, share, examples))
            continue
        likeness = _unit(np.array(list(vectors.values()))) @ examples.T
        likeness[scores.image[:, None] == list(known)] = -1
        signals = (scores.likeliest[:, label], None), (likeness.max(axis=1), examples)
        ways = (RareClass(label, _share(each, objects, recall), how) for each, how in signals)
        rare.append(min(ways, key=lambda way: way.share))
    return rare


def _share(signal: Floats, objects: Ints, recall: float) -> float:
    """Return the share of the images, from the highest `signal`, with enough of the objects."""
    return float(np.mean(signal >= np.quantile(signal.repeat(objects), 1 - recall, method="lower")))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))
