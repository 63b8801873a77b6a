"""A mixture of Gaussians over an object's box, which each of its extreme points narrows down."""

from dataclasses import dataclass, replace

import numpy as np

from iad_cli.core.arrays import Columns, Floats


@dataclass(frozen=True)
class BoxPrior(Columns):
    """K components, each with a log weight, a (4,) mean box and its (4, 4) covariance."""

    log_weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def around(cls, boxes: Floats, weights: Floats, spread: float) -> "BoxPrior":
        """Let each edge of (K, 4) `boxes` be off by about this share of the box's side."""
        variances = np.tile(spread * (boxes[:, 2:] - boxes[:, :2]), 2) ** 2
        return cls(np.log(weights + 1e-12), boxes, variances[:, None] * np.eye(4))

    def anywhere_in(self, size: Floats) -> "BoxPrior":
        """Keep the components' sizes, and let them lie anywhere in an image of this (2,) size."""
        shifts = np.tile(np.diag(size**2), (2, 2))
        evenly = self.log_weights + np.log(2 * np.pi)  # a density of 1 / area near the mean
        return replace(self, log_weights=evenly, covariances=self.covariances + shifts)

    def given(self, direction: Floats, value: float, variance: Floats | float = 0) -> "BoxPrior":
        """Condition on a measurement of the box's dot product with a (4,) `direction`."""
        gain = self.covariances @ direction
        total, error = gain @ direction + variance + 1e-6, value - self.means @ direction
        return BoxPrior(
            self.log_weights - (error**2 / total + np.log(total)) / 2,
            self.means + gain * (error / total)[:, None],
            self.covariances - gain[:, None] * gain[..., None] / total[:, None, None],
        )

    def sample(self, count: int, generator: np.random.Generator) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max())
        chosen = self.take(generator.choice(len(weights), count, p=weights / weights.sum()))
        roots = np.linalg.cholesky(chosen.covariances + 1e-4 * np.eye(4))
        return np.asarray(chosen.means + (roots @ generator.normal(size=(count, 4, 1)))[..., 0])
