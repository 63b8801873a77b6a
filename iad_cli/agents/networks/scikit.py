"""IAD-Prob's classifiers from scikit-learn. Two are converted to arrays for storage."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iad_cli.agents.networks.models import Forest, Network, Scaler, log_odds
from iad_cli.core.arrays import Floats, Ints, offsets_from_lengths
from iad_cli.core.errors import IadError
from iad_cli.engine.dialogs.answered import AnsweredProposals
from iad_cli.storage.tensors import Tensors


def fit_logistic(data: AnsweredProposals, classes: int, _: np.random.Generator) -> Network:
    from sklearn.linear_model import LogisticRegression

    features = data.series.features
    scaler = Scaler.fit(features)
    inputs = with_one_hot(scaler(features), data.series.proposal_labels, classes)
    fitted = LogisticRegression(max_iter=1000).fit(inputs, data.accepted)
    weights, class_weights = np.split(fitted.coef_.T, [features.shape[1]])
    return Network(scaler, class_weights, [weights], [fitted.intercept_])


def fit_forest(data: AnsweredProposals, classes: int, generator: np.random.Generator) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    inputs = with_one_hot(data.series.features, data.series.proposal_labels, classes)
    # Leaves of several proposals give probabilities; leaves of one give votes.
    forest = RandomForestClassifier(min_samples_leaf=5, random_state=generator.integers(2**32))
    trees = [estimator.tree_ for estimator in forest.fit(inputs, data.accepted).estimators_]
    roots = offsets_from_lengths(np.array([tree.node_count for tree in trees]))[:-1]
    children = [np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees]
    return Forest(
        roots,
        np.concatenate([tree.feature for tree in trees]),
        np.concatenate([tree.threshold for tree in trees]),
        np.concatenate([nodes + root for nodes, root in zip(children, roots, strict=True)]),
        np.concatenate([tree.value[:, 0, 1] for tree in trees]),
    )


@dataclass(frozen=True)
class Estimator:
    """A user's fitted classifier. Its input is the scaled features and the one-hot class."""

    classifier: Any
    scaler: Scaler
    classes: int

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        inputs = with_one_hot(self.scaler(features), labels, self.classes)
        return log_odds(self.classifier.predict_proba(inputs)[:, 1:])

    def to_tensors(self) -> Tensors:
        raise IadError("A scikit-learn classifier could be stored only as a pickle.")


def fit_estimator(
    estimator: Any, data: AnsweredProposals, classes: int, generator: np.random.Generator
) -> Estimator:
    """Fit a copy of a classifier. Any `random_state` that is unset follows the run's seed."""
    from sklearn.base import clone

    classifier, scaler = clone(estimator), Scaler.fit(data.series.features)
    for name, value in classifier.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            classifier.set_params(**{name: int(generator.integers(2**32))})
    inputs = with_one_hot(scaler(data.series.features), data.series.proposal_labels, classes)
    return Estimator(classifier.fit(inputs, data.accepted), scaler, classes)


def with_one_hot(features: Floats, labels: Ints, classes: int) -> Floats:
    """Join (N, F) `features` and (N,) `labels` into (N, F + classes) inputs."""
    return np.hstack([features, labels[:, None] == np.arange(classes)], dtype=np.float32)
