"""How often the method `certified` gives a false certificate, on generated pools.

    .venv/bin/python -m scripts.trials.certified [TRIALS] [CASE...]

A certificate is false if masks are auto-accepted, and the delivered precision is below the
stated bound. Each trial has a new pool of 1,000 masks. Each case gets TRIALS trials:

- `scores`: the scores take turns at being honest, uninformative and misleading.
- `stricter`: 85% of the masks are right. After the audit, a simulated person rejects 25% or 50% of
  the right ones too.
- `withdrawn`: the same, and the owner withdraws each audit that is not better than the truth.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.masks import Predicted
from iad_cli.engine.annotations import OWNER
from iad_cli.engine.log import Step
from iad_cli.jobs.masks.certifier import Certifier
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
class People:
    """Simulated people. After an audit they reject the share `strictness` of the right masks."""

    strictness: float = 0
    withdraws: bool = False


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
        people: People,
        generator: np.random.Generator,
    ) -> None:
        super().__init__(masks, certifier, self._answer_to, generator)
        self.correct, self.people, self.is_audited = correct, people, False
        self.pleases = generator.random(len(correct)) >= people.strictness

    def _answer_to(self, masks: Ints) -> Bools:
        return self.correct[masks] & (self.pleases[masks] | (not self.is_audited))

    def after_round(self) -> None:
        if not self.is_audited and (audit := self.job.audit) and (found := audit.certificate):
            is_lucky = found.yes > self.correct[audit.items].mean() * len(found.audited)
            self.is_audited = is_lucky or not self.people.withdraws
            if not self.is_audited:
                self.job.apply(Step("send back", OWNER, (), 0, withdrawn=(audit.plan.batch,)))
                self.job.plan_round()
        super().after_round()


def trial(
    probability: Probability, seed: int, people: People | None = None, budget: float = np.inf
) -> tuple[Certified, float]:
    """Return a run, and the true precision of what it delivers."""
    generator = np.random.default_rng(seed)
    scores, none = generator.random(MASKS), np.zeros(MASKS, dtype=int)
    correct = generator.random(MASKS) < probability(scores)
    masks = Predicted(np.arange(MASKS), none, [], scores, generator.normal(size=(MASKS, 4)))
    nodes, merges = list(range(MASKS)), list[tuple[int, int]]()
    while len(nodes) > 1:
        merges.append((nodes.pop(0), nodes.pop(0)))
        nodes.append(MASKS + len(merges) - 1)
    model = QualityModel(masks, Forest.from_merges(merges, {0: nodes[0]}, scores), generator)
    settings = CertifySettings(PRECISION, verify_rest=people is not None)  # as in a campaign
    certifier = Certifier(model, masks.group, settings, 0.95, budget)
    run = _Run(masks, certifier, correct, people or People(), generator)
    outcome, delivery = run.run(), run.job.delivery()
    precision = correct[outcome.accepted].mean() if len(outcome.accepted) else 1.0
    return Certified(outcome, delivery.bound, len(delivery.auto_accepted)), precision


def case_trial(case: str, seed: int) -> tuple[Certified, float]:
    if case == "scores":
        return trial(list(PROBABILITIES.values())[seed % len(PROBABILITIES)], seed)
    people = People((0.25, 0.5)[seed // 2 % 2], withdraws=case == "withdrawn")
    return trial(MOSTLY_RIGHT[seed % 2], seed, people)


def main(trials: str = "1000", *cases: str) -> None:
    print("case, trials, certificates, below their bound, below the target, auto-accepted a trial")
    for case in cases or ("scores", "stricter", "withdrawn"):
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
