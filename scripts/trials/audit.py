"""Count how often the audit's bound holds, over seeded searches of the shipped pool.

.venv/bin/python -m scripts.trials.audit
"""

import numpy as np

from iad_cli.config import load_settings
from iad_cli.experiments.masks.propagate import Propagation
from iad_cli.experiments.masks.segment import segment
from iad_cli.jobs.masks.search import Search
from iad_cli.jobs.masks.search_audit import conclude, freeze_audit

TRIALS = 1000


def main() -> None:
    settings = load_settings([], "propagate")
    setup = Propagation(settings, segment(settings))
    ask, size, confidence = setup.judge.ask, settings.audit.size, settings.audit.confidence
    rows = []
    for seed in range(TRIALS):
        generator = np.random.default_rng(seed)
        search = Search(setup.search.forest, settings.search, generator)
        search.run(ask)
        certificate = freeze_audit(search, size, confidence, generator).run(ask)
        audited = conclude(search, certificate, certificate.audited[~ask(certificate.audited)])
        rows.append((ask(audited.outcome.accepted).mean(), audited.bound))
    precision, bound = np.array(rows).T
    print(f"The bound held in {np.sum(bound <= precision)} of {TRIALS} trials.")
    print(f"Mean precision {precision.mean():.3f}, mean bound {bound.mean():.3f}.")


if __name__ == "__main__":
    main()
