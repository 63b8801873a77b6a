"""A study simulates searches on one pool with one seed: the method, its ablations, and the grid."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf

import numpy as np
import pandas as pd

from iad_cli.core.errors import require
from iad_cli.core.masks import Predicted
from iad_cli.core.progress import track
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search import Ask, Search
from iad_cli.jobs.masks.settings import FEATURES, ORDERS, SearchSettings, TreeSettings
from iad_cli.jobs.masks.tree import Forest, grow_forest
from iad_cli.simulation.mask_metrics import MaskTruth, total

RANDOM_DIMENSIONS = 16
ABLATIONS = {"order": ORDERS, "k_pa": (0, 0.5, 0.7, 0.9), "keep_no": (False, True)}
GRID_N_S = 5, 15, 30, None
GRID_K_A = 0.6, 0.7, 0.8, 0.85, 0.9, 0.95
GRID_K_IOU = 0.5, 0.6, 0.7, 0.75, 0.8, 0.9


@dataclass
class Study:
    masks: Predicted
    tree: TreeSettings
    settings: SearchSettings
    tree_seed: list[int]
    search_seed: list[int]
    _forests: dict[str, Forest] = field(default_factory=dict)

    def search(self, budget: float, features: str | None = None, **changes: object) -> Search:
        settings = replace(self.settings, **changes)  # type: ignore[arg-type]
        forest = self._forest(features or self.tree.features)
        return Search(forest, settings, np.random.default_rng(self.search_seed), budget)

    def ablate(self, ask: Ask, budget: float) -> Iterator[tuple[str, Outcome]]:
        """Change one setting at a time, and name the result by its override."""
        for key, values in ABLATIONS.items():
            for value in (other for other in values if other != getattr(self.settings, key)):
                search = self.search(budget, None, **{key: value})
                yield f"search.{key}={str(value).lower()}", search.run(ask)
        for name in FEATURES:
            if name != self.tree.features and self._has(name):
                yield f"tree.features={name}", self.search(budget, name).run(ask)

    def grid(self, judge: MaskTruth) -> pd.DataFrame:
        """As in the supplement, there is no budget, and an accepted cluster is taken whole."""
        rows, cells = [], list(product(GRID_N_S, GRID_K_A, GRID_K_IOU))
        for n_s, k_a, k_iou in track(cells, "Trying the grid"):
            cell_judge = replace(judge, k_iou=k_iou)
            outcome = self.search(inf, n_s=n_s, k_a=k_a, keep_no=True).run(cell_judge.ask)
            measures = total(cell_judge.by_class(outcome))
            rows.append({"n_s": n_s or inf, "k_a": k_a, "k_iou": k_iou, **measures})
        return pd.DataFrame(rows)

    def _has(self, features: str) -> bool:
        return features != "backbone" or self.masks.backbone is not None

    def _forest(self, name: str) -> Forest:
        if name not in self._forests:
            require(self._has(name), "tree.features", name, "another: this pool has none such")
            masks, generator = self.masks, np.random.default_rng(self.tree_seed)
            features = masks.features
            if name == "backbone" and masks.backbone is not None:
                features = masks.backbone
            elif name == "random":
                features = generator.standard_normal((len(masks.scores), RANDOM_DIMENSIONS))
            by_score, limit = name == "weighted-score", self.tree.exact_limit
            self._forests[name] = grow_forest(
                masks.label, features, masks.scores, by_score, limit, generator
            )
        return self._forests[name]
