"""The studentized, or bootstrap-t, interval."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simkit._compiled.bootstrap.intervals import EPSILON, PERCENTILE, limits, line_sds
from simkit._compiled.bootstrap.resampling import Rows, Seeds, picked
from simkit.estimators._bootstrap.options import Wanted
from simkit.estimators._bootstrap.schemes import Scheme, in_order, joined, resampled
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats, whole

Errors = Callable[[Sequence[Rows], int], Any]


def _nested(statistic: Statistic, scheme: Scheme, inner_B: int, seeds: Seeds) -> Errors:
    """Return the standard error by a bootstrap of each resample, on a stream of its own."""
    name = "iid" if scheme.name == "subsample" else scheme.name

    def of_one(outer: Sequence[Rows], number: int) -> Floats:
        def evaluate(rows: Sequence[Rows], first: int) -> Floats:
            return statistic.evaluate(list(map(picked, outer, rows)))

        sizes = tuple(lines.shape[1] for lines in outer)
        inner = Scheme(name, sizes, sizes, scheme.block_length, strata=scheme.strata)
        [draws] = resampled(evaluate, inner, [inner_B], statistic.width, seeds, number)
        return line_sds(draws.reshape(-1, inner_B)).reshape(statistic.estimate.shape)

    def errors(rows: Sequence[Rows], first: int) -> Floats:
        # Stream 0 belongs to the outer resamples, and stream 1 to the data, whose `first` is -1.
        by_resample = [np.ascontiguousarray(lines.swapaxes(0, 1)) for lines in rows]
        resamples = enumerate(zip(*by_resample, strict=True), first + 2)
        return np.stack([of_one(outer, number) for number, outer in resamples], axis=2)

    return errors


def _pivots(draws: Floats, estimate: Floats, errors: Floats) -> Floats:
    """Return (draw - estimate) / error, which is 0 where both parts are 0 but for rounding."""
    moved = np.abs(draws - estimate) > 8 * EPSILON * abs(estimate)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((errors == 0) & ~moved, 0.0, (draws - estimate) / errors)


def _quantiles(pivots: Floats, tails: Floats) -> Floats:
    """Return the quantiles of the pivots, with the axes of `studentized_limits`, for one B."""
    zeros = np.zeros(pivots.shape[:2])
    _, ends = limits(pivots, zeros, zeros, np.array([PERCENTILE]), tails)
    return ends[:, :, None, :, 0]


def studentized_limits(
    statistic: Statistic,
    standard_error: Statistic | None,
    scheme: Scheme,
    asked: Wanted,
    draws: list[Floats],
    inner_B: int,
    seeds: Seeds,
) -> Floats:
    """Return estimate - t* se for the quantiles t* of the pivots.

    The axes are the replicate, the component, B, the side and the level.
    """
    all_rows = [in_order(n, len(seeds)) for n in scheme.sizes]
    errors: Errors = statistic.errors
    by_formula = None
    if standard_error is not None:
        if standard_error.shape != statistic.shape:
            raise ValueError(
                f"standard_error must have the statistic's shape {statistic.shape}, not "
                f"{standard_error.shape}."
            )
        if (least := standard_error.estimate.min().item()) < 0:
            raise ValueError(f"standard_error is negative on x: {least}.")
        errors = standard_error.evaluate
    elif scheme.block_length > 1 or (by_formula := errors(all_rows, -1)) is None:
        errors = _nested(statistic, scheme, whole(inner_B, "inner_B", 2), seeds)
    width = (standard_error or statistic).width
    if not statistic.shortcut_has_rows:
        draws = resampled(statistic.evaluate, scheme, asked.counts, width, seeds)
    error_draws = resampled(errors, scheme, asked.counts, width, seeds)
    on_data = errors(all_rows, -1) if by_formula is None else by_formula
    se = on_data[:, :, :, None, None] / scheme.population_factor**0.5
    estimate = statistic.estimate[:, :, None]
    quantiles = [
        _quantiles(_pivots(values, estimate, of_values), asked.tails)
        for values, of_values in zip(draws, error_draws, strict=True)
    ]
    opposite = joined(quantiles)[:, :, :, ::-1]
    # With a standard error of 0 the interval is a point, even if some pivots are infinite.
    moves = np.multiply(se, opposite, out=np.zeros(opposite.shape), where=se != 0)
    return np.asarray(estimate[:, :, :, None, None] - moves)
