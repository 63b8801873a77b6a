"""Trained models as plain arrays, so that storing needs no pickle and using needs no torch.

A model maps (N, 5) features and (N,) class labels to outputs. The label -1 is a class that
it has never heard of.
"""

from dataclasses import dataclass

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.core.tensors import Tensors


@dataclass(frozen=True)
class Scaler:
    """Brings features, whose scores may be on any scale, to zero mean and unit variance."""

    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, features: Floats) -> "Scaler":
        spread = features.std(axis=0, dtype=np.float64)
        return cls(features.mean(axis=0, dtype=np.float64), np.where(spread > 0, spread, 1))

    def __call__(self, features: Floats) -> Floats:
        return (features - self.mean) / self.scale


@dataclass(frozen=True)
class Network:
    """A fully connected ReLU network. With one layer it is a linear model."""

    scaler: Scaler
    class_weights: Floats
    """(C, H) the first layer's weights for the one-hot class, looked up instead of multiplied."""
    weights: list[Floats]
    biases: list[Floats]

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """Return (N, outputs): the log-odds of acceptance, or the value of each action."""
        hidden = self.scaler(features) @ self.weights[0] + self.biases[0]
        hidden += self.class_weights[labels] * (labels >= 0)[:, None]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = np.maximum(hidden, 0) @ weight + bias
        return hidden

    def to_tensors(self) -> Tensors:
        return {
            **vars(self.scaler),
            "class_weights": self.class_weights,
            **{f"weight{layer}": weight for layer, weight in enumerate(self.weights)},
            **{f"bias{layer}": bias for layer, bias in enumerate(self.biases)},
        }

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Network":
        layers = range(sum(name.startswith("weight") for name in tensors))
        return cls(
            Scaler(tensors["mean"], tensors["scale"]),
            tensors["class_weights"],
            [tensors[f"weight{layer}"] for layer in layers],
            [tensors[f"bias{layer}"] for layer in layers],
        )


@dataclass(frozen=True)
class Forest:
    """Decision trees, with all their nodes in one table. Column 5 + c is the one-hot class c."""

    roots: Ints
    column: Ints
    """The column that a node tests; negative for a leaf."""
    threshold: Floats
    children: Ints
    """(nodes, 2) the next node, for a value up to the threshold and for one above it."""
    probability: Floats

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """Return (N, 1) log-odds of acceptance."""
        mean = sum(self._walk(root, features, labels) for root in self.roots) / len(self.roots)
        with np.errstate(divide="ignore"):
            return (np.log(mean) - np.log1p(-mean))[:, None]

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
        return dict(vars(self))

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Forest":
        return cls(**tensors)


Model = Network | Forest


def constant_network(outputs: list[float], features: int, classes: int) -> Network:
    """Return the network that answers `outputs` whatever it is asked."""
    scaler = Scaler(np.zeros(features), np.ones(features))
    zeros = np.zeros((features + classes, len(outputs)))
    return Network(scaler, zeros[features:], [zeros[:features]], [np.array(outputs)])
