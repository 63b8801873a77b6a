"""Logistic regression with an offset, which scikit-learn's lacks."""

from typing import Any

import numpy as np

from iad_cli.core.arrays import Floats


def fit_logistic(
    x: Any, y: np.ndarray, offset: Floats, penalty: float, counts: Floats | float = 1
) -> Floats:
    """Return the (F,) weights w with which expit(`offset` + `x` @ w) best predicts (N,) `y`.

    `x` is (N, F), dense or sparse. Each row counts `counts` times, and w costs `penalty` |w|² / 2.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = offset + x @ weights
        entropy = (counts * (np.logaddexp(0, logits) - y * logits)).sum()
        slope = x.T @ (counts * (expit(logits) - y))
        return entropy + penalty * (weights @ weights) / 2, slope + penalty * weights

    return np.asarray(minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x)
