"""The bootstrap as an estimator: draws in, standard errors and intervals out."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._spec.chunked import mark_chunked
from simkit._spec.decorators import sweeps
from simkit._spec.marks import add_marks
from simkit.estimators._bootstrap.chunks import prepare
from simkit.estimators._bootstrap.options import Options
from simkit.estimators._bootstrap.procedure import Procedure
from simkit.estimators._checks import Floats, Seed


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
    strata: Any = None,
    clusters: Any = None,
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
    strata, clusters : str, list of str, array_like or callable, optional
        Each stratum is resampled apart and keeps its size. Clusters are drawn whole, within their
        strata. Give a column's name, several names, a label for each row, or a function of the
        data that returns those labels. Independent samples may each have their own, in a tuple.
    resampling : {"iid", "subsample", "moving", "circular", "stationary", "bootknife"}
        Rows with replacement, rows without, or one of three kinds of blocks for time series. The
        bootknife sets one row or cluster of each stratum aside before each resample, which makes
        the variance of a mean unbiased however small the strata are.
    resample_size : int, optional
        The m of m out of n. Deviations from the estimate are multiplied by
        (m / n)^convergence_rate, and for a subsample divided by sqrt(1 - m / n). With `clusters`,
        m and n count those.
    convergence_rate : float
        The r for which the statistic's error shrinks as n^-r.
    block_length : float
        The length of a block; for "stationary", the mean length.
    standard_error : callable, optional
        The statistic's standard error as a function of the data, for "studentized". Means have a
        formula, except in blocks, as have variances of independent rows with no strata. The rest
        default to a nested bootstrap.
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
    options = Options(
        statistic=statistic,
        B=B,
        interval=interval,
        level=level,
        quantile_level=quantile_level,
        ddof=ddof,
        vectorized=vectorized,
        paired=paired,
        strata=strata,
        clusters=clusters,
        resampling=resampling,
        resample_size=resample_size,
        convergence_rate=convergence_rate,
        block_length=block_length,
        standard_error=standard_error,
        inner_B=inner_B,
        return_bias=return_bias,
        return_draws=return_draws,
    )
    procedure = Procedure(x, options)
    bound = procedure.bound()
    # All that is random follows from this one number, whichever levels are asked for.
    generator = rng if isinstance(rng, np.random.Generator) else np.random.default_rng(rng)
    seeds = np.array([generator.bit_generator.random_raw() >> 1])
    outputs = procedure.outputs(bound, seeds, _warn_of_non_finite)
    if bound.order_check is not None:  # It comes last, so that its calls cannot affect any draw.
        bound.order_check.refuse_reordering(generator)
    return {name: values[0] for name, values in outputs.items()}


add_marks(bootstrap, settings=("strata", "clusters"))
mark_chunked(bootstrap, prepare)


def _warn_of_non_finite(values: Floats, where: str) -> None:
    # The message gives no count, so that a study groups these warnings as one.
    message = f"The statistic is NaN or infinite on some {where}, so some outputs are too."
    warnings.warn(message, RuntimeWarning, stacklevel=5)
