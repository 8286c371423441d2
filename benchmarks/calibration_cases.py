"""True claims of the kinds that people make, for calibration.py to try to refute."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

import simkit as sk

BLOCK = 256


@dataclass(frozen=True)
class Case:
    """Claims that share their replicates.

    Attributes
    ----------
    draw
        From a generator and a shape (study, cell, replicate) to the outputs.
    claims
        By name, an expression and its true value.
    by_cell
        Whether the expressions keep the cells apart.
    thinning
        A slow case gets this many times fewer studies.
    promised
        Whether the variance is finite and every kind of event likely to have occurred.
    """

    table: str
    name: str
    draw: Callable
    claims: dict
    truth: float = 0.0
    metrics: dict = field(default_factory=dict)
    counts: tuple = (100, 200, 1000, 10_000)
    by_cell: bool = True
    batched: bool = False
    thinning: int = 1
    promised: bool = True


def normal(rng, shape):
    return rng.standard_normal(shape)


def exponential(rng, shape):
    return rng.standard_exponential(shape) - 1


def lognormal(sigma):
    return lambda rng, shape: np.exp(sigma * normal(rng, shape)) - np.exp(sigma**2 / 2)


def pareto(index):
    return lambda rng, shape: rng.pareto(index, shape) - 1 / (index - 1)


def outliers(share, size):
    return lambda rng, shape: normal(rng, shape) + size * ((rng.random(shape) < share) - share)


def excess_risk(n, p=20):
    """The excess risk of least squares, less its mean. It has a variance from n = p + 4."""
    return lambda rng, shape: (
        rng.chisquare(p, shape) / rng.chisquare(n - p + 1, shape) - p / (n - p - 1)
    )


def loss_difference(rng, shape):
    error = exponential(rng, shape)
    return error**2 - (0.8 * error + 0.4 * exponential(rng, shape)) ** 2 - 0.2


def estimates(draw):
    return lambda rng, shape: {"estimate": draw(rng, shape)}


def mean_of(name, draw, table="mean of", **options):
    def outputs(rng, shape):
        return {"x": draw(rng, shape)}

    return Case(table, name, outputs, {name: (lambda s: s.x, 0)}, **options)


def metric(name):
    return lambda s: s[name]


def standard_measures():
    """Normal estimates of mean 1.3 and sd 1, of a truth of 1, with t intervals on 6 degrees."""

    def draw(rng, shape):
        estimate, se = 1.3 + normal(rng, shape), np.sqrt(rng.chisquare(6, shape) / 6)
        return {
            "estimate": estimate,
            "prediction": estimate,
            "se": se,
            "lower": estimate - 2 * se,
            "upper": estimate + 2 * se,
            "pvalue": rng.random(shape),
        }

    too_high, too_low = stats.nct.sf(2, 6, 0.3), stats.nct.cdf(-2, 6, 0.3)
    truths = {
        "bias": 0.3,
        "relative_bias": 0.3,
        "empirical_se": 1,
        "mse": 1.09,
        "rmse": np.sqrt(1.09),
        "model_se": 1,
        "model_se_error": 0,
        "coverage": 1 - too_high - too_low,
        "lower_miss_rate": too_high,
        "upper_miss_rate": too_low,
        "width": 4 * stats.chi.mean(6) / np.sqrt(6),
        "rejection_rate": 0.05,
        "squared_bias": 0.09,
        "prediction_variance": 1,
    }
    claims = {f"`{name}`": (metric(name), truth) for name, truth in truths.items()}
    metrics = {name: getattr(sk.metrics, name) for name in truths}
    centred = {"`bias_eliminated_coverage`": (metric("m"), 1 - 2 * stats.t.sf(2, 6))}
    slow = {"m": sk.metrics.bias_eliminated_coverage}
    failures = {"`failure_rate`": (metric("failure_rate"), 0.02)}

    def failing(rng, shape):
        return {"x": np.zeros(shape), "status": sk.Status.ERROR * (rng.random(shape) < 0.02)}

    return [
        Case("measure", "measures", draw, claims, 1.0, metrics, thinning=2),
        Case("measure", "centred coverage", draw, centred, 1.0, slow, thinning=10),
        Case("measure", "failures", failing, failures, thinning=2),
    ]


def squares(name, draw, variance, **options):
    claims = {
        f"`mse`, {name}": (metric("mse"), variance),
        f"`rmse`, {name}": (metric("rmse"), np.sqrt(variance)),
        f"`empirical_se`, {name}": (metric("empirical_se"), np.sqrt(variance)),
    }
    return Case("measure", f"squares, {name}", estimates(draw), claims, **options)


def rare_errors(size):
    def draw(rng, shape):
        return size * (rng.random(shape) < 0.005)

    name = f"`rmse`, errors of {size:g} in 0.5%"
    return Case("measure", name, estimates(draw), {name: (metric("rmse"), size * 0.005**0.5)})


def quantile(name, draw, level, truth):
    def order_statistic(estimate):
        """As rough as numpy.quantile, and several times faster on short arrays."""
        rank = int(level * len(estimate))
        estimate.partition(rank)
        return estimate[rank]

    claims, metrics = {name: (metric("q"), truth)}, {"q": order_statistic}
    return Case("measure", name, estimates(draw), claims, metrics=metrics, thinning=5)


def standardised_moment(name, draw, order, truth):
    def moment(estimate):
        deviations = estimate - estimate.mean()
        squares = deviations * deviations
        powers = squares * (deviations if order == 3 else squares)
        return powers.sum() / squares.sum() ** (order / 2) * len(estimate) ** (order / 2 - 1)

    claims, metrics = {name: (metric("m"), truth)}, {"m": moment}
    return Case("custom metric", name, estimates(draw), claims, metrics=metrics, thinning=5)


def over_cells():
    def draw(rng, shape):
        error = normal(rng, shape)
        return {"estimate": error, "lower": error - 1.96, "upper": error + 1.96}

    def first(s, cells):
        return s.isel(cell=slice(cells))

    claims = {
        "max of abs(bias), 20 cells": (lambda s: abs(s.bias).max("cell"), 0),
        "max of abs(bias), 5 cells": (lambda s: abs(first(s, 5).bias).max("cell"), 0),
        "max of abs(bias), 2 cells": (lambda s: abs(first(s, 2).bias).max("cell"), 0),
        "mean of abs(bias), 20 cells": (lambda s: abs(s.bias).mean("cell"), 0),
        "mean of bias², 20 cells": (lambda s: (s.bias**2).mean("cell"), 0),
        "min of coverage, 20 cells": (lambda s: s.coverage.min("cell"), 2 * special.ndtr(1.96) - 1),
        "max of MSE, 20 cells": (lambda s: s.mse.max("cell"), 1),
        "min of MSE, 20 cells": (lambda s: s.mse.min("cell"), 1),
        "max / min of MSE, 20 cells": (lambda s: s.mse.max("cell") / s.mse.min("cell"), 1),
    }
    return Case("expression", "over cells", draw, claims, by_cell=False)


def within_cells(name, noise, variance):
    def draw(rng, shape):
        error = noise(rng, shape)
        return {"estimate": error, "rival": (0.8 * error + 0.4 * noise(rng, shape)) ** 2}

    claims = {
        f"abs(bias), {name}": (lambda s: abs(s.bias), 0),
        f"(bias + 0.2)², {name}": (lambda s: (s.bias + 0.2) ** 2, 0.04),
        f"bias / empirical SE, {name}": (lambda s: s.bias / s.empirical_se, 0),
        f"ratio of paired MSEs, {name}": (lambda s: s.rival / s.mse, 0.8),
        f"difference of paired MSEs, {name}": (lambda s: s.mse - s.rival, 0.2 * variance),
        f"MSE = bias² + empirical SE², {name}": (
            lambda s: s.mse - s.bias**2 - s.empirical_se**2,
            0,
        ),
    }
    return Case("expression", f"within cells, {name}", draw, claims, thinning=2)


def shared_draw(size):
    def draw(rng, shape):
        shared = normal(rng, (*shape[:2], -(-shape[2] // BLOCK))).repeat(BLOCK, axis=2)
        return normal(rng, shape) + size * shared[..., : shape[2]]

    return draw


def antithetic(rng, shape):
    uniform = rng.random((*shape[:2], shape[2] // 2))
    return np.exp(np.stack([uniform, 1 - uniform], axis=-1).reshape(shape)) - (np.e - 1)


FEW = (10, 20, 30, 50, 70)
IN_BLOCKS = {"table": "batched mean", "batched": True, "thinning": 4}
CASES = [
    *standard_measures(),
    squares("exponential errors", exponential, 1),
    squares("lognormal errors", lognormal(1), (np.e - 1) * np.e),
    rare_errors(10.0),
    rare_errors(0.1),
    quantile("median of a count", lambda rng, shape: 1.0 * rng.poisson(3.65, shape), 0.5, 3),
    quantile("median of an exponential", exponential, 0.5, np.log(2) - 1),
    quantile("0.999 quantile of an exponential", exponential, 0.999, np.log(1000) - 1),
    standardised_moment("skewness of normal estimates", normal, 3, 0),
    standardised_moment("kurtosis of normal estimates", normal, 4, 3),
    standardised_moment("skewness of exponential estimates", exponential, 3, 2),
    standardised_moment("kurtosis of exponential estimates", exponential, 4, 9),
    mean_of("normal", normal),
    mean_of("exponential", exponential),
    mean_of("squared normal", lambda rng, shape: normal(rng, shape) ** 2 - 1),
    mean_of("a difference of squared errors", loss_difference),
    mean_of("t on 3 degrees", lambda rng, shape: rng.standard_t(3, shape)),
    *(mean_of(f"lognormal, sigma {sigma}", lognormal(sigma)) for sigma in (1, 1.5, 2, 2.5)),
    *(mean_of(f"Pareto {index}", pareto(index)) for index in (4, 2.5)),
    mean_of("least squares risk, p = 20, n = 24", excess_risk(24)),
    mean_of("the same, n = 22 (infinite variance)", excess_risk(22), promised=False),
    mean_of("Pareto 1.5 (infinite variance)", pareto(1.5), promised=False),
    mean_of("normal, 1% at 30 sd (often unseen)", outliers(0.01, 30), promised=False),
    mean_of("normal, 0.1% at 300 sd (often unseen)", outliers(0.001, 300), promised=False),
    over_cells(),
    within_cells("normal", normal, 1),
    within_cells("exponential", exponential, 1),
    within_cells("lognormal", lognormal(1), (np.e - 1) * np.e),
    mean_of("a shared draw of 2.2 sd", shared_draw(2.2), **IN_BLOCKS),
    mean_of("a shared draw of 0.1 sd", shared_draw(0.1), **IN_BLOCKS),
    mean_of("antithetic pairs", antithetic, **IN_BLOCKS),
    squares("few, exponential errors", exponential, 1, counts=FEW),
    mean_of("few, lognormal, sigma 1", lognormal(1), "measure", counts=FEW),
]
