"""Many small networks of one shape, trained as one batched model.

They share no weight, statistic or random number, so each learns what it would learn alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from iad_cli.agents.models import Network, Scaler


class StackedNetworks:
    def __init__(
        self, sizes: Sequence[int], classes: int, generators: Sequence[np.random.Generator]
    ) -> None:
        """Make a network for each generator. `sizes` runs from the features to the outputs."""
        count = len(generators)
        self.weights = [
            torch.from_numpy(np.stack([_initial(shape, generator) for generator in generators]))
            for shape in pairwise(sizes)
        ]
        self.biases = [torch.zeros(count, 1, size) for size in sizes[1:]]
        # Zero, so that a class that is missing from the training set stays neutral.
        self.class_weights = torch.zeros(count, classes, sizes[1])
        self.parameters = [self.class_weights, *self.weights, *self.biases]
        for parameter in self.parameters:
            parameter.requires_grad_()

    def __call__(self, features: Tensor, labels: Tensor) -> Tensor:
        """(M, B, features) and (M, B) -> (M, B, outputs), for M networks."""
        lookup = labels[..., None].expand(-1, -1, self.class_weights.shape[2])
        hidden = torch.baddbmm(self.biases[0], features, self.weights[0])
        hidden = hidden + self.class_weights.gather(1, lookup)
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            hidden = torch.baddbmm(bias, hidden.relu(), weight)
        return hidden

    def export(self, index: int, scaler: Scaler) -> Network:
        """Copy one network out."""
        return Network(
            scaler,
            self.class_weights[index].detach().numpy().copy(),
            [weight[index].detach().numpy().copy() for weight in self.weights],
            [bias[index, 0].detach().numpy().copy() for bias in self.biases],
        )


def _initial(shape: tuple[int, int], generator: np.random.Generator) -> np.ndarray:
    bound = np.sqrt(6 / sum(shape))  # Glorot
    return generator.uniform(-bound, bound, shape).astype(np.float32)


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread, so that sums and results do not depend on the number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
