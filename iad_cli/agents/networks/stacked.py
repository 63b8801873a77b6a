"""Many small networks of one shape, trained as one batched model.

They share no weight, statistic or random number, so each learns what it would learn alone.
The gradient is written out in NumPy: at this size, torch's overhead outweighs the arithmetic.
For the same reason a step makes as few calls as it can. A layer's bias is the weight of a last
input that is always 1, the class is a one-hot input, and activations have their own buffers.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from iad_cli.agents.networks.models import Network, Scaler
from iad_cli.core.arrays import Floats, Ints

MAX_DECAY = 0.05
"""The strongest L2 penalty. Above it, as on a dozen images, a network learns only a constant."""


class StackedNetworks:
    """M networks of the same shape. A batch's axes are the network, the unit and the example.

    Args:
        sizes: The layers' widths, from the F features to the outputs.
        classes: The number of one-hot inputs, which follow the features.
        decay: (M,) is the strength of each network's L2 penalty on its weights.
        generators: One generator for each network's initial weights.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        classes: int,
        decay: Sequence[float],
        generators: Sequence[np.random.Generator],
    ) -> None:
        self._features, self._classes = sizes[0], classes
        self._shapes = [(after, before + 1) for before, after in pairwise(sizes)]
        self._shapes[0] = sizes[1], sizes[0] + classes + 1
        total = sum(rows * columns for rows, columns in self._shapes)
        self._arrange(np.zeros((5, len(generators), total), dtype=np.float32))
        self._steps = 0
        self.decay_share = 1.0
        """The share of the L2 penalty that is applied."""

        for weight, shape in zip(self.weights, pairwise(sizes), strict=True):
            bound = np.sqrt(6 / sum(shape))  # Glorot
            weight[..., : shape[0]] = [rng.uniform(-bound, bound, shape).T for rng in generators]
        for strength in self._layers(self._decay):
            strength[..., :-1] = np.minimum(decay, MAX_DECAY).reshape(-1, 1, 1)

    def keep(self, networks: Ints) -> None:
        """Drop all networks except these."""
        self._arrange(np.ascontiguousarray(self._state[:, networks]))

    def inputs(self, features: Floats, labels: Ints) -> Floats:
        """Turn (..., M, B, F) `features` and (..., M, B) `labels` into the first layer's input."""
        *batches, size = labels.shape
        width = self._shapes[0][1]
        inputs = np.zeros((*batches, width, size), dtype=np.float32)
        inputs[..., : self._features, :], inputs[..., -1, :] = features.mT, 1
        first_class = np.arange(self._features, inputs.size // size, width).reshape(*batches, 1)
        inputs.ravel()[(first_class + labels) * size + np.arange(size)] = 1
        return inputs

    def __call__(self, inputs: Floats) -> Floats:
        """Return the (M, outputs, B) outputs for a batch of `inputs`."""
        hidden: Floats = self.weights[0] @ inputs
        for weight in self.weights[1:]:
            hidden = weight[..., :-1] @ np.maximum(hidden, 0, out=hidden)
            hidden += weight[..., -1:]
        return hidden

    def descend(self, inputs: Floats, slope: Callable[[Floats], Floats], rate: float) -> None:
        """Take a step of Adam. `slope` maps the outputs to the derivatives of their losses."""
        gradient, mean, square = self.gradient(inputs, slope), self._mean, self._square
        self._steps += 1
        # The moments are kept 10 and 1,000 times too large, and the rate corrects for that.
        mean *= 0.9
        mean += gradient
        square *= 0.999
        square += np.square(gradient, out=gradient)
        update = np.sqrt(square, out=gradient)
        update += 1e-8 * 1000**0.5
        np.divide(mean, update, out=update)
        update *= rate * (10 * (1 - 0.999**self._steps)) ** 0.5 / (1 - 0.9**self._steps)
        self._parameters -= update
        if self._steps % 100 == 0:  # decay ends in denormal numbers, which are slow
            for values in (self._parameters, mean):
                values[abs(values) < 1e-15] = 0

    def gradient(self, inputs: Floats, slope: Callable[[Floats], Floats]) -> Floats:
        """Return the (M, parameters) gradient of each network's mean loss and its penalty."""
        size = inputs.shape[-1]
        if size not in self._buffers:
            shapes = [(len(inputs), columns, size) for _, columns in self._shapes[1:]]
            self._buffers[size] = [(np.ones(s, "f"), np.zeros(s, "f")) for s in shapes]
        activations = [inputs]
        for weight, (hidden, zeros) in zip(self.weights, self._buffers[size], strict=False):
            np.matmul(weight, activations[-1], out=hidden[:, :-1])
            # NumPy's maximum is four times as fast against an array as against a number.
            activations.append(np.maximum(hidden, zeros, out=hidden))

        delta = slope(self.weights[-1] @ activations[-1])
        delta *= 1 / size
        for layer in reversed(range(len(self.weights))):
            np.matmul(delta, activations[layer].mT, out=self._gradients[layer])
            if layer:
                back = self.weights[layer].mT
                delta = back * delta if delta.shape[1] == 1 else back @ delta  # the same, faster
                delta *= activations[layer] > 0
                delta = delta[:, :-1]
        penalty = self._decay * self._parameters
        if self.decay_share < 1:
            penalty *= self.decay_share
        self._gradient += penalty
        return self._gradient

    def export(self, index: int, scaler: Scaler) -> Network:
        """Copy one network out, so that a class not seen in training acts as the average class."""
        weights = [weight[index, :, :-1].T.copy() for weight in self.weights]
        biases = [weight[index, :, -1].copy() for weight in self.weights]
        weights[0], class_weights = np.split(weights[0], [self._features])
        seen = class_weights.any(axis=1)
        average = class_weights.sum(axis=0) / max(seen.sum(), 1)
        class_weights[seen] -= average
        biases[0] += average
        return Network(scaler, class_weights, weights, biases)

    def _arrange(self, state: Floats) -> None:
        self._state = state
        self._parameters, self._decay, self._gradient, self._mean, self._square = state
        self.weights, self._gradients = map(self._layers, (self._parameters, self._gradient))
        self._buffers: dict[int, list[tuple[Floats, Floats]]] = {}

    def _layers(self, flat: Floats) -> list[Floats]:
        """Return an (M, outputs, inputs + 1) view of (M, parameters) for each layer."""
        ends = np.cumsum([rows * columns for rows, columns in self._shapes])
        parts = zip(np.split(flat, ends[:-1], axis=1), self._shapes, strict=True)
        return [part.reshape(len(flat), *shape) for part, shape in parts]
