"""The chance that a predicted label is wrong, given the chance that the label is 1."""

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel


@kernel(fastmath={"reassoc"})
def label_risks(labels: NDArray[np.float64], eta: NDArray[np.float64]) -> tuple[float, float, bool]:
    """Return the mean chance of error, its excess over the least possible, and if input is valid.

    Labels must be 0 or 1, and `eta` between them. NaN passes, and makes both means NaN.
    """
    risk = 0.0
    excess = 0.0
    invalid = 0
    for i in range(len(eta)):
        wrong = abs(labels[i] - eta[i])
        risk += wrong
        excess += 0.0 if wrong <= 0.5 else 2 * wrong - 1
        invalid |= (abs(labels[i] * (1 - labels[i])) > 0) | (eta[i] < 0) | (eta[i] > 1)
    return risk / len(eta), excess / len(eta), not invalid
