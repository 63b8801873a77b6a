"""How often the method `certified` gives a false certificate, on generated pools.

    .venv/bin/python -m scripts.trials.certified [TRIALS]

A certificate is false if masks go unasked, and the precision of all that is delivered is below the
bound that is stated. Each trial has a new pool of 1,500 masks, with one of these scores.
"""

import sys
from collections import Counter
from collections.abc import Callable

import numpy as np

from iad_cli.core.arrays import Floats
from iad_cli.core.masks import Predicted
from iad_cli.propagation.certified import Certifier
from iad_cli.propagation.certified_run import Certified, CertifiedRun
from iad_cli.propagation.quality import QualityModel
from iad_cli.propagation.settings import CertifySettings
from iad_cli.propagation.tree import Forest

MASKS, PRECISION = 1500, 0.9
CHANCES: dict[str, Callable[[Floats], Floats]] = {
    "honest": lambda score: score**0.5,
    "says nothing": lambda score: np.full(len(score), 0.89),
    "upside down": lambda score: (1 - score) ** 0.3,
    "wrong at the very top": lambda score: np.where(score > 0.93, 0.3, 0.7 + 0.3 * score),
}
"""Each gives a mask's true chance of being correct, from its score."""


def trial(chance: Callable[[Floats], Floats], seed: int, **rules: float) -> tuple[Certified, float]:
    """Return a run, and the true precision of what it delivers."""
    generator = np.random.default_rng(seed)
    scores, none = generator.random(MASKS), np.zeros(MASKS, dtype=int)
    correct = generator.random(MASKS) < chance(scores)
    masks = Predicted(np.arange(MASKS), none, [], scores, generator.normal(size=(MASKS, 4)))
    nodes, merges = list(range(MASKS)), list[tuple[int, int]]()
    while len(nodes) > 1:
        merges.append((nodes.pop(0), nodes.pop(0)))
        nodes.append(MASKS + len(merges) - 1)
    model = QualityModel(masks, Forest.from_merges(merges, {0: nodes[0]}, scores), generator)
    certifier = Certifier(model, masks.group, CertifySettings(PRECISION), 0.95, **rules)
    run = CertifiedRun(certifier, correct.__getitem__, generator).run()
    return run, correct[run.outcome.accepted].mean() if len(run.outcome.accepted) else 1.0


def main(trials: str = "1000") -> None:
    print("score, trials, certificates, below their bound, below the target")
    for number, (name, chance) in enumerate(CHANCES.items()):
        counts = Counter[str]()
        for seed in range(number, int(trials), len(CHANCES)):
            run, precision = trial(chance, seed)
            counts.update(trials=1, certificates=int(run.unasked > 0))
            counts.update(
                bound=int(precision < run.bound - 1e-9), target=int(precision < PRECISION)
            )
        print(name, *counts.values(), sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
