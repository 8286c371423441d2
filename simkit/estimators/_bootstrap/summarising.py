"""From the draws to standard errors, limits and the bias."""

import numpy as np

from simkit._compiled.bootstrap.intervals import limits
from simkit.estimators._bootstrap.options import Wanted
from simkit.estimators._bootstrap.schemes import Scheme, joined
from simkit.estimators._checks import Floats


def summarised(
    estimate: Floats, acceleration: Floats, scheme: Scheme, asked: Wanted, draws: list[Floats]
) -> tuple[Floats, Floats]:
    """Return standard errors by replicate, component and B, and limits also by side and so on.

    The last two axes are the interval and the level, which the standard errors ignore.
    """
    errors, ends = [], []
    for values in draws:
        if scheme.drawn != scheme.sizes:
            centre = estimate[:, :, None]
            values = centre + scheme.scale * (values - centre)
        errors_at_count, ends_at_count = limits(
            values, estimate, acceleration, asked.kinds, asked.tails
        )
        errors.append(errors_at_count[:, :, None, None, None])
        ends.append(ends_at_count[:, :, None])
    return joined(errors), joined(ends)


def bias_of(estimate: Floats, scheme: Scheme, draws: list[Floats]) -> Floats:
    """Return the mean of the draws less the estimate, for each B, at the sample's size."""
    bias = np.stack([(values - estimate[:, :, None]).mean(axis=2) for values in draws], axis=2)
    bias *= scheme.drawn[0] / scheme.sizes[0] / scheme.population_factor
    return bias


def components_last(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Move the axis of components from second place to the end, in the shape of the statistic."""
    if not shape:
        return values[:, 0]
    moved = values.transpose(0, *range(2, values.ndim), 1)
    return moved.reshape(moved.shape[:-1] + shape)
