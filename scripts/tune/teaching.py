"""Whether the images of which the detector is least sure teach it more than random ones.

    .venv/bin/python -m scripts.tune.teaching SETS NAME,NAME... [SEEDS]

SETS is the folder that `every_object_sets.py` wrote. The detector learns the true boxes of ten
random images. Twice, each way then picks images until the boxes have doubled, as a person's time
goes by the boxes. The error is 1 - F1 at IoU 0.5, on a third of the images that none could pick.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp

from iad_cli.config import load_settings
from iad_cli.core.arrays import Ints
from iad_cli.engine.candidates import Candidates
from iad_cli.experiments.every_object.methods import Methods
from iad_cli.jobs.objects.learning_detector import LearningDetector
from iad_cli.jobs.objects.scores import NMS
from scripts.tune.fewshot import alone

FIRST, ROUNDS = 10, 2


def doubt(found: Candidates) -> float:
    """Return the variance of an image's number of right boxes, for each expected one."""
    scores = found.suppressed(NMS).scores
    return float(scores @ (1 - scores) / (scores.sum() + 1))


def error(methods: Methods, picks_doubtful: bool) -> float:
    truth, seed = methods.dataset, methods.settings.seed
    left, scoring = np.split(methods.order, [2 * len(methods.order) // 3])
    detector, counts = (
        LearningDetector(methods.detector, None, seed),
        np.bincount(truth.objects.image, minlength=len(methods.order)),
    )

    def learn(images: Ints) -> None:
        for image in images.tolist():
            own = truth.objects.take(truth.objects.image == image)
            detector.observe(image, own.boxes, own.label, np.ones(own.boxes.shape, dtype=bool))
        detector.refit(0)

    detector.start_again()
    learn(left[:FIRST])
    left, first_boxes = left[FIRST:], detector.boxes_known
    for number in range(1, ROUNDS + 1):
        if picks_doubtful:
            left = left[np.argsort([-doubt(detector.propose(i)) for i in left.tolist()])]
        wanted = first_boxes * 2**number - detector.boxes_known
        size = np.abs(counts[left].cumsum() - wanted).argmin() + 1
        learn(left[:size])
        left = left[size:]
    found = Candidates.join(list(map(detector.propose, scoring.tolist())))
    precision, recall = alone(truth, scoring, found).values()
    return 1 - 2 * precision * recall / (precision + recall)


def main(sets: str, names: str, seeds: str = "3") -> None:
    rows = {}
    for name in names.split(","):
        for seed in range(int(seeds)):
            keys = f"dataset.path={Path(sets, name)}.json", f"dataset.images={Path(sets, name)}"
            methods = Methods(load_settings([*keys, f"seed={seed}"], "every_object"))
            rows[name, seed] = {"random": error(methods, False), "doubtful": error(methods, True)}
    print((table := pd.DataFrame(rows).T).round(3))
    ratios = np.log(table.doubtful / table.random)
    low, high = np.exp(ttest_1samp(ratios, 0).confidence_interval())
    print(f"The errors' ratio is {np.exp(ratios.mean()):.2f}, at 95% from {low:.2f} to {high:.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
