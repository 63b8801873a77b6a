"""Many small networks of one shape, trained as one batched model.

They share no weight, statistic or random number, so each learns what it would learn alone.
The gradient is written out in NumPy: at this size, torch's overhead outweighs the arithmetic.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import prod

import numpy as np

from iad_cli.core.arrays import Floats, Ints
from iad_cli.strategies.models import Network, Scaler

MAX_DECAY = 0.05
"""Any stronger, as on a fold of a dozen images, and a network learns only a constant."""


class _Parameters:
    """An array for each weight and bias of M networks, all views of one flat array."""

    def __init__(self, count: int, sizes: Sequence[int], classes: int) -> None:
        shapes = [(classes, sizes[1]), *pairwise(sizes), *((1, size) for size in sizes[1:])]
        ends = np.cumsum([count * prod(shape) for shape in shapes])
        self.flat = np.zeros(ends[-1], dtype=np.float32)
        parts = zip(np.split(self.flat, ends[:-1]), shapes, strict=True)
        self.class_weights, *rest = (part.reshape(count, *shape) for part, shape in parts)
        self.weights, self.biases = rest[: len(sizes) - 1], rest[len(sizes) - 1 :]


class StackedNetworks(_Parameters):
    def __init__(
        self,
        sizes: Sequence[int],
        classes: int,
        decay: Sequence[float],
        generators: Sequence[np.random.Generator],
    ) -> None:
        """Make a network for each generator, with its own strength of L2 `decay` on the weights.

        `sizes` runs from the features to the outputs.
        """
        count = len(generators)
        super().__init__(count, sizes, classes)
        for weight in self.weights:
            bound = np.sqrt(6 / sum(weight.shape[1:]))  # Glorot
            weight[:] = [own.uniform(-bound, bound, weight.shape[1:]) for own in generators]
        self._decay, self._gradient = (_Parameters(count, sizes, classes) for _ in range(2))
        for strength in (self._decay.class_weights, *self._decay.weights):
            strength[:] = np.minimum(decay, MAX_DECAY).reshape(count, 1, 1)
        self.decay_share = 1.0
        """How much of the penalty is in force."""
        self._first_class = classes * np.arange(count)[:, None]
        self._adam = _Adam(self.flat)

    def __call__(self, features: Floats, labels: Ints) -> Floats:
        """(M, B, features) and (M, B) -> (M, B, outputs), for M networks."""
        return self._activations(features, labels)[-1]

    def descend(
        self, features: Floats, labels: Ints, slope: Callable[[Floats], Floats], rate: float
    ) -> None:
        """Take a step of Adam. `slope` maps the outputs to the derivatives of their losses."""
        self._adam.step(self.gradient(features, labels, slope), rate)

    def gradient(self, features: Floats, labels: Ints, slope: Callable[[Floats], Floats]) -> Floats:
        """Return that of each network's mean loss and penalty, laid out like `flat`."""
        *inputs, outputs = self._activations(features, labels)
        delta = slope(outputs) / labels.shape[1]
        ones = np.ones((1, labels.shape[1]), dtype=np.float32)
        for layer in reversed(range(len(self.weights))):
            np.matmul(inputs[layer].mT, delta, out=self._gradient.weights[layer])
            np.matmul(ones, delta, out=self._gradient.biases[layer])
            if layer:
                delta = delta @ self.weights[layer].mT.copy()
                delta *= inputs[layer] > 0
        width, by_class = delta.shape[2], self._gradient.class_weights.ravel()
        cells = ((labels + self._first_class) * width)[..., None] + np.arange(width)
        by_class[:] = np.bincount(cells.ravel(), delta.ravel(), len(by_class))
        return self._gradient.flat + self.decay_share * self._decay.flat * self.flat

    def export(self, index: int, scaler: Scaler) -> Network:
        """Copy one network out, such that a class that it never met counts as an average one."""
        class_weights, *weights = (own[index].copy() for own in (self.class_weights, *self.weights))
        biases = [bias[index, 0].copy() for bias in self.biases]
        met = class_weights.any(axis=1)
        average = class_weights.sum(axis=0) / max(met.sum(), 1)
        class_weights[met] -= average
        biases[0] += average
        return Network(scaler, class_weights, weights, biases)

    def _activations(self, features: Floats, labels: Ints) -> list[Floats]:
        """Return each layer's input, and last the outputs."""
        by_class = self.class_weights + self.biases[0]
        hidden = features @ self.weights[0]
        hidden += by_class.reshape(-1, hidden.shape[2]).take(labels + self._first_class, axis=0)
        activations = [features]
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            activations.append(np.maximum(hidden, 0, out=hidden))
            hidden = hidden @ weight
            hidden += bias
        return [*activations, hidden]


class _Adam:
    def __init__(self, parameters: Floats) -> None:
        self.parameters = parameters
        self.mean, self.square = np.zeros_like(parameters), np.zeros_like(parameters)
        self.steps = 0

    def step(self, gradient: Floats, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        unbiased = rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.parameters -= unbiased * self.mean / (np.sqrt(self.square) + 1e-8)
        if self.steps % 100 == 0:  # decay ends in denormal numbers, which are slow
            for values in (self.parameters, self.mean):
                values[abs(values) < 1e-15] = 0
