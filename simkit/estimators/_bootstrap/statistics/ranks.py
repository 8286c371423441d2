"""The law of a resample's order statistics, as ranks in the sample. It depends on no data."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.shortcuts import TABULATED_GAPS
from simkit.estimators._checks import Floats

NEGLIGIBLE = 1e-18
"""A tail that no 53-bit uniform number reaches."""


class RankLaw(NamedTuple):
    """The tables that `resampled_quantiles` draws from."""

    first: int
    cdf: Floats
    guide: NDArray[np.intp]
    beyond: Floats
    above: int
    fraction: float


def position(size: int, probability: float) -> tuple[int, float]:
    """Return the rank below a quantile as `numpy.quantile` defines it, and the way to the next."""
    fraction, rank = math.modf((size - 1) * probability)
    return int(rank), fraction


@functools.lru_cache(maxsize=128)
def rank_law(n: int, size: int, probability: float) -> RankLaw:
    """Tabulate the ranks, among n, that a quantile of `size` resampled values lies between.

    Order statistic j of m uniform numbers is Beta(j, m - j + 1), and n times it, rounded down, is
    a rank R_j. For t >= i, R_j = i and R_(j+1) > t together have probability
    C(m, j) [((i + 1) / n)^j - (i / n)^j] (1 - (t + 1) / n)^(m - j).
    """
    from scipy import special

    rank, fraction = position(size, probability)
    j, above = rank + 1, size - rank - 1
    # Hoeffding's inequality bounds the ranks that can occur.
    reach = math.sqrt(-math.log(NEGLIGIBLE) / (2 * size)) + 1 / size
    first, end = max(int(n * (j / size - reach)), 0), min(math.ceil(n * (j / size + reach)), n)
    edges = np.arange(first, end + 1) / n
    cdf = special.betainc(j, above + 1, edges)
    mass = np.diff(cdf)
    tops = edges[1:, None]
    with np.errstate(divide="ignore"):
        log_joint = (
            -special.betaln(j + 1, above + 1)
            - math.log(size + 1)
            + j * np.log(tops)
            + np.log1p(-((edges[:-1, None] / tops) ** j))
            + special.xlogy(above, np.maximum(1 - tops - np.arange(TABULATED_GAPS) / n, 0))
        )
    beyond = np.exp(log_joint) / np.maximum(mass, NEGLIGIBLE)[:, None]
    beyond[np.add.outer(np.arange(first, end), np.arange(TABULATED_GAPS)) >= n - 1] = 0
    cdf = np.maximum.accumulate(cdf[1:])
    cdf[-1] = 1
    guide = np.searchsorted(cdf, np.arange(2048) / 2048, side="right")
    return RankLaw(first, cdf, guide, beyond, above, fraction)
