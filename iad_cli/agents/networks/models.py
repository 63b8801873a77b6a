"""Trained models as plain arrays, so that storing them needs no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.storage.tensors import Tensors

_NORMAL_SCORES = np.linspace(-3, 3, 41)
_BLOCK = 50_000
_FOREST = ("roots", "column", "threshold", "children", "probability")


class Model(Protocol):
    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """Return (N, outputs) for (N, F) features. The label -1 is a class not seen in training."""

    def to_tensors(self) -> Tensors:
        """Return its arrays, under the names that an agent's file gives them."""


History = Mapping[int, Model]
"""Snapshots of a model, by training step."""


@dataclass(frozen=True)
class Scaler:
    """A map from each feature, on any scale, to the mean of its z-score and its normal score.

    Detector scores cluster near 0 and 1. The normal score (from the rank) spreads the clusters
    out, and the z-score keeps the few high scores apart. The map is piecewise linear, and
    constant outside the training range.
    """

    knots: Floats
    values: Floats
    """Both are (F, K)."""

    @classmethod
    def fit(cls, features: Floats) -> "Scaler":
        columns = features.T.astype(np.float64)
        knots = np.quantile(columns, [NormalDist().cdf(z) for z in _NORMAL_SCORES], axis=1).T
        tied = knots[:, :, None] == knots[:, None, :]
        normal = tied @ _NORMAL_SCORES / tied.sum(axis=2)
        mean, spread = columns.mean(axis=1, keepdims=True), columns.std(axis=1, keepdims=True)
        return cls(knots, (normal + (knots - mean) / np.where(spread > 0, spread, 1)) / 2)

    def __call__(self, features: Floats) -> Floats:
        return np.stack(list(map(np.interp, features.T, self.knots, self.values)), axis=1)


@dataclass(frozen=True)
class Network:
    """A fully connected ReLU network. With one layer it is a linear model."""

    scaler: Scaler
    class_weights: Floats
    """The (C, H) weights of the one-hot class, which are looked up instead of multiplied."""
    weights: list[Floats]
    biases: list[Floats]

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """Return (N, outputs): the log-odds of acceptance, or the value of each action."""
        hidden = self.scaler(features) @ self.weights[0] + self.biases[0]
        known = (labels >= 0) & (labels < len(self.class_weights))
        hidden += self.class_weights[labels * known] * known[:, None]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = np.maximum(hidden, 0) @ weight + bias
        return hidden

    def to_tensors(self) -> Tensors:
        return {
            "knots": self.scaler.knots,
            "values": self.scaler.values,
            "class_weights": self.class_weights,
            **{f"weight{layer}": weight for layer, weight in enumerate(self.weights)},
            **{f"bias{layer}": bias for layer, bias in enumerate(self.biases)},
        }

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Network":
        layers = range(sum(name.startswith("weight") for name in tensors))
        return cls(
            Scaler(tensors["knots"], tensors["values"]),
            tensors["class_weights"],
            [tensors[f"weight{layer}"] for layer in layers],
            [tensors[f"bias{layer}"] for layer in layers],
        )


@dataclass(frozen=True)
class Forest:
    """A random forest with all nodes in one table. Column 5 + c is the one-hot class c."""

    roots: Ints
    column: Ints
    """The column that each node tests. It is negative for a leaf."""
    threshold: Floats
    children: Ints
    """(nodes, 2): the child for a value up to the threshold, and the child for one above it."""
    probability: Floats

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """Return (N, 1) log-odds of acceptance."""
        mean = sum(self._walk(root, features, labels) for root in self.roots) / len(self.roots)
        return log_odds(np.reshape(mean, (-1, 1)))

    def _walk(self, root: int, features: Floats, labels: Ints) -> Floats:
        width = features.shape[1]
        node = np.full(len(labels), root)
        rows = np.flatnonzero(self.column[node] >= 0)
        while len(rows):
            column = self.column[node[rows]]
            measured = features[rows, np.minimum(column, width - 1)]
            value = np.where(column < width, measured, labels[rows] == column - width)
            node[rows] = self.children[node[rows], (value > self.threshold[node[rows]]).astype(int)]
            rows = rows[self.column[node[rows]] >= 0]
        return self.probability[node]

    def to_tensors(self) -> Tensors:
        columns = self.roots, self.column, self.threshold, self.children, self.probability
        return dict(zip(_FOREST, columns, strict=True))

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Forest":
        return cls(*(tensors[name] for name in _FOREST))


def model_from_tensors(tensors: Tensors) -> Model:
    return Forest.from_tensors(tensors) if "roots" in tensors else Network.from_tensors(tensors)


def probability(model: Model, features: Floats, labels: Ints) -> Floats:
    """Return the (N,) acceptance probabilities, from a model that outputs log-odds."""
    odds = np.empty(len(labels))
    for start in range(0, len(labels), _BLOCK):
        block = slice(start, start + _BLOCK)
        odds[block] = model(features[block], labels[block])[:, 0]
    return np.exp(-np.logaddexp(0, -odds))


def log_odds(p_yes: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(p_yes) - np.log1p(-p_yes)


def constant_network(outputs: list[float], features: int, classes: int) -> Network:
    """Return a network that gives `outputs` for every input."""
    scaler = Scaler(np.zeros((features, 1)), np.zeros((features, 1)))
    zeros = np.zeros((features + classes, len(outputs)))
    return Network(scaler, zeros[features:], [zeros[:features]], [np.array(outputs)])
