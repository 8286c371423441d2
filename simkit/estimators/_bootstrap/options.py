"""The bootstrap's arguments. The swept ones are checked once for each combination."""

import functools
import numbers
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit.estimators._checks import Floats, one_of, whole

INTERVALS = ("percentile", "basic", "normal", "bca", "studentized")
"""In the order of their codes in the compiled loop."""


class Options(NamedTuple):
    """The arguments of `bootstrap` other than the data and ``rng``, as they were given."""

    statistic: Any
    B: NDArray[Any]
    interval: NDArray[Any]
    level: NDArray[Any]
    quantile_level: float | None
    ddof: int
    vectorized: bool | None
    paired: bool | None
    strata: Any
    clusters: Any
    resampling: str
    resample_size: int | None
    convergence_rate: float
    block_length: float | None
    standard_error: Any
    inner_B: int
    return_bias: bool
    return_draws: bool


class Wanted(NamedTuple):
    """The levels of ``B``, ``interval`` and ``level``."""

    counts: tuple[int, ...]
    most: int
    intervals: tuple[str, ...]
    kinds: NDArray[np.intp]
    tails: Floats
    """For each level, the probability in one tail and its normal quantile."""


@functools.lru_cache(maxsize=256)
def wanted(counts: tuple[Any, ...], intervals: tuple[Any, ...], levels: tuple[Any, ...]) -> Wanted:
    """Check the swept arguments, and put them in the form that the compiled loop takes."""
    for name, given in (("B", counts), ("interval", intervals), ("level", levels)):
        if not given:
            raise ValueError(f"{name} must have at least one value.")
    counts = tuple(whole(count, "B", 2) for count in counts)
    intervals = tuple(name.lower() if isinstance(name, str) else name for name in intervals)
    for name in intervals:
        one_of(name, INTERVALS, "interval")
    for level in levels:
        if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
            raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    tails = [(1 - float(level)) / 2 for level in levels]
    return Wanted(
        counts=counts,
        most=max(counts),
        intervals=intervals,
        kinds=np.array([INTERVALS.index(name) for name in intervals]),
        tails=np.array([(tail, NormalDist().inv_cdf(tail)) for tail in tails]),
    )
