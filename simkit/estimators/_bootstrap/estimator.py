"""The bootstrap as an estimator: draws in, standard errors and intervals out."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._compiled.bootstrap.intervals import limits
from simkit._spec.decorators import sweeps
from simkit.estimators._bootstrap.functions import Function
from simkit.estimators._bootstrap.jackknife import accelerations
from simkit.estimators._bootstrap.named import named
from simkit.estimators._bootstrap.options import Wanted, wanted
from simkit.estimators._bootstrap.output_order import OrderCheck, could_change_order
from simkit.estimators._bootstrap.samples import Samples, read
from simkit.estimators._bootstrap.schemes import Scheme, resampled, scheme_for
from simkit.estimators._bootstrap.statistic import Statistic
from simkit.estimators._bootstrap.studentized import studentized_limits
from simkit.estimators._checks import MOST, Floats, Seed

_NUMPY_NAMES = {id(getattr(np, name)): name for name in ("mean", "median", "var", "std")}


@sweeps("B", "interval", "level")
def bootstrap(
    x: Any,
    *,
    rng: Seed = None,
    statistic: str | Callable[..., Any] = "mean",
    B: Any = 1999,
    interval: Any = "bca",
    level: Any = 0.95,
    quantile_level: float | None = None,
    ddof: int = 0,
    vectorized: bool | None = None,
    paired: bool | None = None,
    resampling: str = "iid",
    resample_size: int | None = None,
    convergence_rate: float = 0.5,
    block_length: float | None = None,
    standard_error: Callable[..., Any] | None = None,
    inner_B: int = 100,
    return_bias: bool = False,
    return_draws: bool = False,
) -> dict[str, Any]:
    """Estimate a statistic's standard error and confidence interval by resampling rows.

    Parameters
    ----------
    x : array_like, DataFrame, TrainTest, or tuple or list of samples
        Rows are observations. Of a `TrainTest`, the training rows are resampled. A list holds
        samples if `paired` is given.
    rng : Generator or seed, optional
    statistic : str or callable
        "mean", "median", "quantile", "variance" ("var"), "sd" ("std"), "min" or "max", of each
        column; of two samples, the first's less the second's. Or a function of the data, with one
        argument for each sample, that returns a number or an array.
    B : int or sequence
        The number of resamples. (B + 1)(1 - level) / 2 is best a whole number.
    interval : str or sequence
        "percentile", "basic", "normal", "bca" or "studentized".
    level : float or sequence
        The confidence level.
    quantile_level : float
        Which quantile "quantile" is, as `numpy.quantile` defines it.
    ddof : {0, 1}
        "variance" and "sd" divide by n - ddof.
    vectorized : bool, optional
        Whether functions take many resamples at once, as arrays of shape (resamples, rows, ...).
        By default, those marked `sk.batched` do, and those with an ``axis``, which is set to 1,
        unless they are methods of pandas or polars.
    paired : bool, optional
        Whether the samples of a tuple share their rows. Needed if they are equally long.
    resampling : {"iid", "subsample", "moving", "circular", "stationary"}
        Rows with replacement, rows without, or one of three kinds of blocks for time series.
    resample_size : int, optional
        The m of m out of n. Deviations from the estimate are multiplied by
        (m / n)^convergence_rate, and for a subsample divided by sqrt(1 - m / n).
    convergence_rate : float
        The r for which the statistic's error shrinks as n^-r.
    block_length : float
        The length of a block; for "stationary", the mean length.
    standard_error : callable, optional
        The statistic's standard error as a function of the data, for "studentized". Means and
        variances of independent rows have formulas; the rest default to a nested bootstrap.
    inner_B : int
        The resamples of that nested bootstrap.
    return_bias, return_draws : bool
        Add the outputs ``bootstrap_bias`` and ``draws``.

    Returns
    -------
    dict
        ``estimate``, the statistic of `x`; ``se``, the standard deviation of the draws; ``lower``
        and ``upper``. Each has a leading axis for each of `B`, `interval` and `level` that is a
        sequence.

    Notes
    -----
    With t the estimate, a = (1 - level) / 2, z its normal quantile and q(p) order statistic
    (B + 1) p of the draws, the lower limits are: percentile q(a); basic 2t - q(1 - a); normal
    t + z se; BCa q(Phi(z0 + (z0 + z) / (1 - c (z0 + z)))), with Phi(z0) the share of draws below t
    and c the jackknife acceleration (Efron, 1987); studentized t - s u(1 - a), with s the standard
    error of t and u the quantiles of (t* - t) / s*.

    Examples
    --------
    >>> import simkit as sk
    >>> days = [94, 197, 16, 38, 99, 141, 23]
    >>> result = sk.estimators.bootstrap(days, rng=1, B=99_999)
    >>> round(float(result["estimate"]), 2), round(float(result["se"]))
    (86.86, 23)
    >>> sk.estimators.bootstrap(days, rng=1, statistic="median", level=[0.5, 0.9])["upper"]
    array([ 99., 141.])
    """
    asked = wanted(tuple(B.tolist()), tuple(interval.tolist()), tuple(level.tolist()))
    samples = read(x, paired)
    scheme = scheme_for(resampling, samples.sizes, resample_size, block_length, convergence_rate)
    bound = _bound_statistic(statistic, samples, quantile_level, ddof, vectorized)
    _check_combination(asked, scheme, bound, return_draws)
    # All that is random follows from this one number, whichever levels are asked for.
    generator = rng if isinstance(rng, np.random.Generator) else np.random.default_rng(rng)
    seed = generator.bit_generator.random_raw() >> 1

    order_check = OrderCheck(bound) if could_change_order(bound, scheme.drawn) else None
    all_draws = bound.shortcut(scheme, asked.most, seed)
    if all_draws is None:
        evaluate = bound.evaluate if order_check is None else order_check.evaluate
        draws = resampled(evaluate, scheme, asked.counts, bound.width, seed)
        _warn_unless_finite(draws[asked.counts.index(asked.most)], "resamples")
    else:
        draws = [all_draws[:, :count] for count in asked.counts]
    errors, ends = _summarised(bound, scheme, asked, draws, seed)
    if "studentized" in asked.intervals:
        error_function = None
        if standard_error is not None:
            error_function = Function(
                standard_error, samples, vectorized, "standard_error", bound.labels
            )
        studentized = studentized_limits(bound, error_function, scheme, asked, draws, inner_B, seed)
        ends[:, :, :, np.equal(asked.intervals, "studentized")] = studentized[:, :, :, None]
    if order_check is not None:  # It comes last, so that its calls cannot affect any draw.
        order_check.refuse_reordering(generator)

    shape = bound.shape
    outputs = {
        "estimate": np.reshape(bound.estimate, (1, 1, 1, *shape)) if shape else bound.estimate[0],
        "se": _components_last(errors, shape),
        "lower": _components_last(ends[:, :, 0], shape),
        "upper": _components_last(ends[:, :, 1], shape),
    }
    if return_bias:
        bias = _bias(bound, scheme, draws)
        outputs["bootstrap_bias"] = _components_last(bias[:, :, None, None], shape)
    if return_draws:
        outputs["draws"] = _components_last(draws[0][:, None, None, None], shape)
    return outputs


def _bound_statistic(
    statistic: Any, samples: Samples, quantile_level: Any, ddof: Any, vectorized: bool | None
) -> Statistic:
    """Bind the statistic to the data. Those of numpy's functions that have a name run compiled."""
    if quantile_level is not None and statistic != "quantile":
        raise ValueError(f"quantile_level needs statistic='quantile', not {statistic!r}.")
    if isinstance(statistic, str):
        return named(statistic, samples, quantile_level, ddof)
    if ddof:
        raise ValueError(f"ddof is for the names 'variance' and 'sd', not for {statistic!r}.")
    nameable = len(samples.parts) <= 2 and not samples.train_test
    if id(statistic) in _NUMPY_NAMES and nameable and vectorized is not False:
        return named(_NUMPY_NAMES[id(statistic)], samples, None, 0)
    return Function(statistic, samples, vectorized, "statistic")


def _check_combination(asked: Wanted, scheme: Scheme, bound: Statistic, return_draws: bool) -> None:
    if scheme.drawn != scheme.sizes and "bca" in asked.intervals:
        raise ValueError(
            f"interval='bca' needs resamples of all {scheme.sizes[0]} rows, but resample_size is "
            f"{scheme.drawn[0]}. Try interval='basic'."
        )
    if return_draws and len(asked.counts) > 1:
        raise ValueError(
            f"return_draws needs a single B, not {list(asked.counts)}. The draws for a smaller B "
            "are the first of those for a larger."
        )
    if asked.most * len(bound.estimate) > MOST:
        raise ValueError(
            f"B times the statistic's size must be at most {MOST:,}, not {asked.most:,} times "
            f"{len(bound.estimate):,}."
        )


def _warn_unless_finite(values: Any, where: str) -> None:
    # The message gives no count, so that a study groups these warnings as one.
    if not np.isfinite(values).all():
        message = f"The statistic is NaN or infinite on some {where}, so some outputs are too."
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _summarised(
    bound: Statistic, scheme: Scheme, asked: Wanted, draws: list[Floats], seed: int
) -> tuple[Floats, Floats]:
    """Return standard errors by component and B, and limits also by side, interval and level."""
    estimates = bound.estimate
    bca = "bca" in asked.intervals
    acceleration_of = accelerations(bound, scheme, seed) if bca else [0.0] * len(estimates)
    if math.isnan(sum(acceleration_of)):
        _warn_unless_finite(acceleration_of, "jackknife samples")
    errors = np.empty((len(estimates), len(draws), 1, 1))
    ends = np.empty((len(estimates), len(draws), 2, len(asked.kinds), len(asked.tails)))
    for component, estimate in enumerate(estimates):
        for i, values in enumerate(draws):
            line = values[component]
            if scheme.drawn != scheme.sizes:
                line = estimate + scheme.scale * (line - estimate)
            errors[component, i, 0, 0] = limits(
                line,
                estimate,
                acceleration_of[component],
                asked.kinds,
                asked.tails,
                ends[component, i],
            )
    return errors, ends


def _bias(bound: Statistic, scheme: Scheme, draws: list[Floats]) -> Floats:
    """Return the mean of the draws less the estimate, by component and B, at the sample's size."""
    estimates = np.array(bound.estimate)[:, None]
    bias = np.array([(values - estimates).mean(axis=1) for values in draws]).T
    bias *= scheme.drawn[0] / scheme.sizes[0] / scheme.population_factor
    return bias


def _components_last(values: Floats, shape: tuple[int, ...]) -> Any:
    """Move the leading axis of components to the end, in the shape of the statistic."""
    return np.moveaxis(values, 0, -1).reshape(values.shape[1:] + shape) if shape else values[0]
