"""How often the method `certified` gives a false certificate, on generated pools.

    .venv/bin/python -m scripts.trials.certified [TRIALS] [CASE...]

A certificate is false if masks are auto-accepted, and the delivered precision is below the
stated bound. Each trial has a new pool of 1,000 masks. Each case gets TRIALS trials:

- `scores`: the scores take turns at being honest, uninformative and misleading.
- `stricter`: 85% of the masks are right. After the audit, a simulated person rejects 25% or 50% of
  the right ones too.
- `retried`: as `scores`, but each audit fails unless a third of its expected sample is enough.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.masks import Predicted
from iad_cli.jobs.masks.certifier import PATIENCE, Certifier
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.quality import QualityModel
from iad_cli.jobs.masks.settings import CertifySettings
from iad_cli.jobs.masks.tree import Forest
from iad_cli.simulation.certified_run import CertifiedRun

MASKS, PRECISION, RIGHT = 1000, 0.9, 0.85
Probability = Callable[[Floats], Floats]
"""A mask's true probability of being correct, given its score."""
PROBABILITIES: dict[str, Probability] = {
    "honest": lambda score: score**0.5,
    "says nothing": lambda score: np.full(len(score), 0.89),
    "upside down": lambda score: (1 - score) ** 0.3,
    "wrong at the very top": lambda score: np.where(score > 0.93, 0.3, 0.7 + 0.3 * score),
}
MOSTLY_RIGHT: list[Probability] = [
    lambda score: np.full(len(score), RIGHT),
    lambda score: score ** (1 / RIGHT - 1),
]


@dataclass(frozen=True)
class Certified:
    """A run's outcome, the bound that it states, and how many masks it has auto-accepted."""

    outcome: Outcome
    bound: float
    auto_accepted: int


class _Run(CertifiedRun):
    def __init__(
        self,
        masks: Predicted,
        certifier: Certifier,
        correct: Bools,
        strictness: float,
        generator: np.random.Generator,
    ) -> None:
        super().__init__(masks, certifier, 0.95, self._answer_to, generator)
        self.correct, self.is_audited = correct, False
        self.pleases = generator.random(len(correct)) >= strictness

    def _answer_to(self, masks: Ints) -> Bools:
        return self.correct[masks] & (self.pleases[masks] | (not self.is_audited))

    def after_round(self) -> None:
        self.is_audited |= len(self.job.unseen_masks()) > 0
        super().after_round()


def trial(
    probability: Probability,
    seed: int,
    strictness: float = 0,
    budget: float = np.inf,
    patience: float = PATIENCE,
) -> tuple[Certified, float]:
    """Return a run, and the true precision of what it delivers.

    Once an audit has passed, people reject the share `strictness` of the right masks too.
    """
    generator = np.random.default_rng(seed)
    scores, none = generator.random(MASKS), np.zeros(MASKS, dtype=int)
    correct = generator.random(MASKS) < probability(scores)
    masks = Predicted(np.arange(MASKS), none, [], scores, generator.normal(size=(MASKS, 4)))
    nodes, merges = list(range(MASKS)), list[tuple[int, int]]()
    while len(nodes) > 1:
        merges.append((nodes.pop(0), nodes.pop(0)))
        nodes.append(MASKS + len(merges) - 1)
    model = QualityModel(masks, Forest.from_merges(merges, {0: nodes[0]}, scores), generator)
    settings = CertifySettings(PRECISION, verify_rest=strictness > 0)  # as in a campaign
    certifier = Certifier(model, masks.group, settings, budget, patience)
    run = _Run(masks, certifier, correct, strictness, generator)
    outcome, delivery = run.run(), run.job.delivery()
    precision = correct[outcome.accepted].mean() if len(outcome.accepted) else 1.0
    return Certified(outcome, delivery.bound, len(delivery.auto_accepted)), precision


def case_trial(case: str, seed: int) -> tuple[Certified, float]:
    if case == "stricter":
        return trial(MOSTLY_RIGHT[seed % 2], seed, (0.25, 0.5)[seed // 2 % 2])
    probability = list(PROBABILITIES.values())[seed % len(PROBABILITIES)]
    return trial(probability, seed, patience={"scores": PATIENCE, "retried": 1 / 3}[case])


def main(trials: str = "1000", *cases: str) -> None:
    print("case, trials, certificates, below their bound, below the target, auto-accepted a trial")
    for case in cases or ("scores", "stricter", "retried"):
        counts, auto_accepted = Counter[str](), 0
        for seed in range(int(trials)):
            run, precision = case_trial(case, seed)
            counts.update(trials=1, certificates=int(run.auto_accepted > 0))
            counts.update(
                bound=int(precision < run.bound - 1e-9), target=int(precision < PRECISION)
            )
            auto_accepted += run.auto_accepted
        print(case, *counts.values(), round(auto_accepted / int(trials)), sep=", ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
