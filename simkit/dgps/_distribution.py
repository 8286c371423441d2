"""Independent draws from a scipy.stats distribution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._spec.declaring.dgp import DGP
from simkit.dgps._problem import check, problem
from simkit.estimators._checks import one_of

# scipy's `rvs` spends far longer on its arguments than on a small sample. These are the standard
# forms of common families: a generator, then scipy's shape parameters, then the sample size.
_STANDARD: dict[str, Callable[..., Any]] = {
    "bernoulli": lambda rng, p, n: (rng.random(n) < p).astype(np.int64),
    "beta": np.random.Generator.beta,
    "binom": lambda rng, trials, p, n: rng.binomial(int(trials), p, n),
    "cauchy": np.random.Generator.standard_cauchy,
    "chi2": np.random.Generator.chisquare,
    "expon": np.random.Generator.standard_exponential,
    "f": np.random.Generator.f,
    "gamma": np.random.Generator.standard_gamma,
    "geom": np.random.Generator.geometric,
    "gumbel_r": lambda rng, n: rng.gumbel(size=n),
    "laplace": lambda rng, n: rng.laplace(size=n),
    "logistic": lambda rng, n: rng.logistic(size=n),
    "lognorm": lambda rng, s, n: rng.lognormal(0.0, s, n),
    "nbinom": np.random.Generator.negative_binomial,
    "norm": np.random.Generator.standard_normal,
    "pareto": lambda rng, b, n: rng.pareto(b, n) + 1,
    "poisson": np.random.Generator.poisson,
    "t": lambda rng, df, n: rng.standard_t(df, n) if df < np.inf else rng.standard_normal(n),
    "uniform": np.random.Generator.random,
    "weibull_min": np.random.Generator.weibull,
}
# Each value's method in scipy's classic distributions, then in its newer random variables.
_VALUES = {
    "mean": ("mean",),
    "median": ("median",),
    "variance": ("var", "variance"),
    "sd": ("std", "standard_deviation"),
}


def _draw_standard(
    rng: np.random.Generator,
    n: int,
    *,
    family: str,
    shapes: tuple[float, ...],
    loc: float,
    scale: float,
) -> Any:
    check(n=n)
    values = _STANDARD[family](rng, *shapes, int(n))
    return values if loc == 0 and scale == 1 else loc + scale * values


def _draw_classic(rng: np.random.Generator, n: int, *, law: Any, shape: tuple[int, ...]) -> Any:
    check(n=n)
    return law.rvs(size=(int(n), *shape), random_state=rng)


def _draw_multivariate(rng: np.random.Generator, n: int, *, law: Any) -> Any:
    check(n=n)
    # Asked for one row, some of these drop its axis.
    return law.rvs(size=max(int(n), 2), random_state=rng)[: int(n)]


def _draw_variable(rng: np.random.Generator, n: int, *, law: Any) -> Any:
    check(n=n)
    return law.sample(int(n), rng=rng)


def _sampler(law: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Return the function that draws from a law, and its fixed arguments."""
    from scipy import stats

    if hasattr(law, "support") and np.isnan(law.support()).any():
        raise ValueError("law has parameters outside the range that its family allows.")
    if not hasattr(law, "rvs"):
        return _draw_variable, {"law": law}
    if not hasattr(law, "kwds"):
        return _draw_multivariate, {"law": law}
    family, shape = law.dist.name, np.broadcast(0, *law.args, *law.kwds.values()).shape
    if shape or family not in _STANDARD or type(law.dist) is not type(getattr(stats, family)):
        return _draw_classic, {"law": law, "shape": shape}
    names = law.dist.shapes.split(", ") if law.dist.shapes else []
    given = dict(zip([*names, "loc", "scale"], law.args, strict=False)) | law.kwds
    shapes = tuple(given.pop(name) for name in names)
    return _draw_standard, {"family": family, "shapes": shapes, "loc": 0, "scale": 1} | given


def _exact_values(law: Any) -> dict[str, Any]:
    """Return those of the mean, median, variance and sd that the law has."""
    exact = {}
    for name, methods in _VALUES.items():
        for value in (getattr(law, method) for method in methods if hasattr(law, method)):
            value = np.asarray(value() if callable(value) else value, dtype=np.float64)
            if not np.isnan(value).any():
                exact[name] = value if value.ndim else float(value)
    return exact


def distribution(law: Any, *, truth: Any = "mean", n: int | None = None) -> DGP:
    """An array of n independent draws from any distribution in `scipy.stats`.

    The known values are ``population_mean``, ``population_median``, ``population_variance`` and
    ``population_sd``, where the law defines them.

    Parameters
    ----------
    law : distribution
        With its parameters, as in ``stats.t(5)``, ``stats.Normal(mu=1)`` or
        ``stats.multivariate_normal([0, 0])``.
    truth : {"mean", "median", "variance", "sd"}, value, callable or None
        What ``estimate`` aims at. Anything but a name is passed to `sk.DGP`.
    n : int, optional
        A factor unless given.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> from scipy import stats
    >>> dgp = sk.dgps.distribution(stats.expon(scale=2))
    >>> dgp.truth, dgp.known["population_variance"], dgp.draw(np.random.default_rng(1), n=5).shape
    (2.0, 4.0, (5,))
    """
    from scipy import stats

    if isinstance(law, stats.rv_continuous | stats.rv_discrete):
        if law.shapes:
            raise TypeError(f"law needs its parameters, as in stats.{law.name}({law.shapes}).")
        law = law()
    if callable(law) or not (hasattr(law, "rvs") or hasattr(law, "support")):
        raise TypeError(f"law must be a scipy.stats distribution with its parameters, not {law!r}.")
    draw, fixed = _sampler(law)
    values = _exact_values(law)
    if isinstance(truth, str):
        one_of(truth, _VALUES, "truth")
        if not np.isfinite(values.get(truth, np.nan)).all():
            raise ValueError(
                f"law has no finite {truth} to be the truth. Pass another, such as "
                "truth='median', a number or None."
            )
        truth = values[truth]
    known = {f"population_{name}": value for name, value in values.items()}
    return DGP(problem(draw, optional={"n": n}, fixed=fixed).draw, truth=truth, known=known)
