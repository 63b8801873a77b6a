"""IAD-Prob's classifiers of whether a proposal will be accepted."""

from collections.abc import Sequence

import numpy as np

from iad_cli.core.arrays import Floats, Ints, offsets_from_lengths
from iad_cli.core.progress import track
from iad_cli.dialogs.series import FEATURES
from iad_cli.strategies.mlp import fit_mlps
from iad_cli.strategies.models import Forest, Model, Network, Scaler, constant_network
from iad_cli.strategies.settings import ProbSettings
from iad_cli.strategies.training_set import TrainingSet


def fit_classifiers(
    sets: Sequence[TrainingSet],
    generators: Sequence[np.random.Generator],
    classes: int,
    settings: ProbSettings,
) -> list[Model]:
    """Fit a classifier to each set, with that set's generator."""
    mixed = [index for index, data in enumerate(sets) if len(np.unique(data.accepted)) == 2]
    models: Sequence[Model]
    if settings.classifier == "mlp":
        models = fit_mlps(
            [sets[i] for i in mixed], [generators[i] for i in mixed], classes, settings
        )
    elif settings.classifier == "logistic":
        models = [fit_logistic(sets[i], classes) for i in track(mixed, "Training IAD-Prob")]
    else:
        models = [
            fit_forest(sets[i], classes, generators[i]) for i in track(mixed, "Training IAD-Prob")
        ]
    fitted: dict[int, Model] = dict(zip(mixed, models, strict=True))
    return [fitted.get(index) or fit_constant(data, classes) for index, data in enumerate(sets)]


def fit_constant(data: TrainingSet, classes: int) -> Network:
    """With one kind of answer, or none, there is only a rate to learn: Laplace's rule gives it."""
    odds = (data.accepted.sum() + 1) / ((~data.accepted).sum() + 1)
    return constant_network([np.log(odds)], len(FEATURES), classes)


def fit_logistic(data: TrainingSet, classes: int) -> Network:
    from sklearn.linear_model import LogisticRegression

    scaler = Scaler.fit(data.series.features)
    inputs = with_one_hot(scaler(data.series.features), data.series.entry_labels, classes)
    fitted = LogisticRegression(max_iter=1000).fit(inputs, data.accepted)
    weights, class_weights = np.split(fitted.coef_.T, [len(FEATURES)])
    return Network(scaler, class_weights, [weights], [fitted.intercept_])


def fit_forest(data: TrainingSet, classes: int, generator: np.random.Generator) -> Forest:
    from sklearn.ensemble import RandomForestClassifier

    inputs = with_one_hot(data.series.features, data.series.entry_labels, classes)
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


def with_one_hot(features: Floats, labels: Ints, classes: int) -> Floats:
    """(N, 5) and (N,) -> (N, 5 + classes)."""
    return np.hstack([features, labels[:, None] == np.arange(classes)], dtype=np.float32)
