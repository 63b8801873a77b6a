"""The Muon optimiser (Jordan et al.): momentum whose update of each matrix is orthogonalised."""

from collections.abc import Sequence

import torch
from torch import Tensor

COEFFICIENTS, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
"""The authors' Newton-Schulz iteration."""


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with a choice of `dtype`.

    PyTorch's always multiplies in bfloat16. On a processor that emulates it, that takes most of
    the time of training.
    """

    def __init__(
        self, matrices: Sequence[Tensor], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._momentum, self._weight_decay, self._dtype = momentum, weight_decay, dtype
        self._averages = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix, average in zip(group["params"], self._averages, strict=True):
            if matrix.grad is not None:
                average.lerp_(matrix.grad, 1 - self._momentum)
                update = _orthogonalised(matrix.grad.lerp(average, self._momentum).to(self._dtype))
                matrix.mul_(1 - group["lr"] * self._weight_decay)
                matrix.sub_(update, alpha=group["lr"] * max(1, len(matrix) / matrix.size(1)) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.size(1):
        return _orthogonalised(matrix.T).T
    (a, b, c), matrix = COEFFICIENTS, matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
