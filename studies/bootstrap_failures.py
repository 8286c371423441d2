r"""Where the bootstrap fails: a maximum, infinite variance and dependence.

Maximum of $U(0, 1)$. A resample repeats the sample's maximum with chance $1 - (1 - 1/n)^n$, about
0.63, and never exceeds it. So the percentile interval never covers. With many resamples, the 95%
basic interval covers $7/8$ of the time however large $n$ is.

Heavy tails. A mean needs a finite variance. A median needs no moments, but a positive density at
the median: it works for Cauchy data, and fails for bounded data with a gap in the middle.

Dependence. For an AR(1) series with autocorrelation $\phi$, resampling single points gives a
coverage that tends to

$$2 \Phi\left(1.96 \sqrt{\frac{1 - \phi}{1 + \phi}}\right) - 1.$$

That limit assumes infinitely many resamples, and 199 add about half a point to it. Resampling
blocks cures the fault, if they are long against the dependence and the series holds many of them.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special, stats

import simkit as sk
from simkit.claims import approximately, decreasing, equal, increasing, less_than
from simkit.estimators import bootstrap
from simkit.figures import lines

LABELS = {
    "n": "Sample size $n$",
    "B": "Resamples $B$",
    "phi": r"Autocorrelation $\phi$",
    "block_length": "Block length",
}
NOMINAL = {"Nominal 95%": 0.95}
covers_95 = partial(approximately, left="coverage", right=0.95, margin=0.02)


def resampled_maximum(x, rng, interval, B):
    found = bootstrap(x, rng=rng, statistic="max", interval=interval, B=B, return_draws=True)
    ties = np.mean(found["draws"] == found["estimate"])
    return {"lower": found["lower"], "upper": found["upper"], "ties": ties}


def exact_pivot(x):
    return {"lower": x.max(), "upper": x.max() * 0.05 ** (-1 / len(x))}


def basic_coverage(n, B):
    """If the 2.5% point is r places below the maximum, r uniform spacings must outweigh one more.

    They do with chance 1 - 2^-r, so the j-th place adds 2^-j times the chance of reaching it.
    """
    rank, remainder = divmod(B + 1, 40)
    if remainder:
        raise ValueError("the exact coverage needs B + 1 to be a multiple of 40.")
    places = np.arange(1, n)
    return 0.5**places @ stats.binom.sf(rank - 1, B, (1 - places / n) ** n)


UNIFORM = sk.DGP(lambda rng, n: rng.random(n), truth=1.0, known={"basic_coverage": basic_coverage})
BASIC = {"estimator": "basic"}

bootstrap_failures = sk.Study(
    "bootstrap_failures",
    description="95% intervals for the upper end of a uniform law.",
    grid={"n": [50, 200, 1000], "B": [1999]},
    dgp=UNIFORM,
    estimators={
        "percentile": partial(resampled_maximum, interval="percentile"),
        "basic": partial(resampled_maximum, interval="basic"),
        "exact pivot": exact_pivot,
    },
    claims=[
        equal(
            "a resample repeats the maximum with chance 1 - (1 - 1/n)^n",
            "ties",
            lambda n: 1 - (1 - 1 / n) ** n,
            select=BASIC,
            margin=0.001,
        ),
        equal("basic covers about 7/8", "coverage", "basic_coverage", select=BASIC, margin=0.022),
        equal(
            "the exact pivot covers 95%",
            "coverage",
            0.95,
            select={"estimator": "exact pivot"},
            margin=0.015,
        ),
        equal(
            "a resample repeats the maximum with chance 1 - 1/e at every n",
            "ties",
            1 - 1 / np.e,
            select=BASIC,
            margin=0.001,
            expect="refuted",
        ),
        covers_95("basic covers 95% by n = 1000", select=BASIC | {"n": 1000}, expect="refuted"),
    ],
    figures={
        "coverage_of_the_maximum": partial(
            lines,
            y="coverage",
            x="n",
            theory=NOMINAL | {"Exact for basic": "basic_coverage"},
            caption="More data do not help the bootstrap to find the end of a uniform law: the "
            "percentile interval never covers, and the basic interval stays near $7/8$. The "
            "interval from the exact pivot covers 95%.",
        )
    },
    labels=LABELS,
    replicates=12_000,
)

bootstrap_failures_tails = sk.Study(
    "bootstrap_failures_tails",
    description="The percentile interval for a mean, with a finite and an infinite variance.",
    grid={"n": [51, 401, 2001], "B": [199]},
    dgp={
        "Pareto(5)": sk.dgps.distribution(stats.pareto(5)),
        "Pareto(1.5)": sk.dgps.distribution(stats.pareto(1.5)),
    },
    estimators={"percentile": partial(bootstrap, interval="percentile")},
    claims=[
        covers_95(
            "a finite variance gives 95% by n = 2001", select={"dgp": "Pareto(5)", "n": 2001}
        ),
        less_than(
            "an infinite one gives under 85%", "coverage", 0.85, select={"dgp": "Pareto(1.5)"}
        ),
        covers_95(
            "a finite mean is enough for 95% by n = 2001",
            select={"dgp": "Pareto(1.5)", "n": 2001},
            expect="refuted",
        ),
    ],
    figures={
        "coverage_by_tail": partial(
            lines,
            y="coverage",
            x="n",
            theory=NOMINAL,
            caption="Coverage of the mean reaches 95% for Pareto(5) data, which have a finite "
            "variance. For Pareto(1.5) data, which have none, it stays well below.",
        )
    },
    labels=LABELS,
    replicates=7000,
)


def gapped(rng, n):
    """Uniform on [-2, -1] and [1, 2]."""
    return rng.choice([-1, 1], n) * rng.uniform(1, 2, n)


bootstrap_failures_median = sk.Study(
    "bootstrap_failures_median",
    description="The median plus or minus 1.96 bootstrap standard errors.",
    grid={"n": [51, 401, 2001], "B": [199]},
    dgp={
        "Cauchy": sk.dgps.distribution(stats.cauchy(), truth="median"),
        "with a gap": sk.DGP(gapped, truth=0.0),
    },
    # The percentile interval for a median covers alike for every law, and would hide the fault.
    estimators={"normal": partial(bootstrap, statistic="median", interval="normal")},
    claims=[
        covers_95("no moments are needed: Cauchy at n = 2001", select={"dgp": "Cauchy", "n": 2001}),
        covers_95(
            "a finite variance is enough: data with a gap at n = 2001",
            select={"dgp": "with a gap", "n": 2001},
            expect="refuted",
        ),
    ],
    figures={
        "coverage_by_density": partial(
            lines,
            y="coverage",
            x="n",
            theory=NOMINAL,
            caption="Coverage of the median is near 95% for Cauchy data, which have no mean. For "
            "bounded data with no density at the median, it stays well below.",
        )
    },
    labels=LABELS,
    replicates=9000,
)


def limit_without_blocks(phi):
    return 2 * special.ndtr(special.ndtri(0.975) * ((1 - phi) / (1 + phi)) ** 0.5) - 1


def block_variance(n, phi, block_length, marginal_variance, variance_of_mean):
    """E se^2. A resample joins independent circular blocks, of which the last may be cut short."""

    def of_sum(length):
        lags = np.arange(1, length)
        correlations = ((n - lags) * phi**lags + lags * phi ** (n - lags)) / n
        about_the_truth = marginal_variance * (length + 2 * (length - lags) @ correlations)
        return about_the_truth - length**2 * variance_of_mean

    blocks, remainder = divmod(n, block_length)
    return (blocks * of_sum(block_length) + of_sum(remainder)) / n**2


def gls_weight(n, phi):
    return 2 + (n - 2) * (1 - phi)


def gls_mean(data, n, phi):
    """The generalised least-squares mean. With normal noise it is independent of the residuals."""
    return (data[0] + data[-1] + (1 - phi) * data[1:-1].sum()) / gls_weight(n, phi)


def chance_of_covering(se, lower, upper, gls_mean, marginal_variance, n, phi):
    """Average over that mean's normal law, which has far less noise than counting."""
    sd = (marginal_variance * (1 + phi) / gls_weight(n, phi)) ** 0.5
    covered = special.ndtr((gls_mean - lower) / sd) - special.ndtr((gls_mean - upper) / sd)
    return {"squared_se": se**2, "lower": lower, "upper": upper, "covered": covered}


AR1 = sk.dgps.ar1()
SINGLE_POINTS, LONG_BLOCKS = {"n": 3000, "block_length": 1}, {"n": 3000, "block_length": 50}
restores_95 = partial(approximately, left="covered", right=0.95, margin=0.013)

bootstrap_failures_dependence = sk.Study(
    "bootstrap_failures_dependence",
    description="The mean of an AR(1) series, resampled as single points and as blocks.",
    grid={"n": [200, 3000], "phi": [0, 0.5, 0.8], "block_length": [1, 10, 50], "B": [199]},
    # Every phi gets the same innovations, which shows a loss of a third of a point in coverage.
    dgp=replace(AR1, known=AR1.known | {"gls_mean": gls_mean}, common="phi"),
    estimators={"blocks": partial(bootstrap, interval="percentile", resampling="circular")},
    score=chance_of_covering,
    metrics={"block_variance": block_variance},
    claims=[
        equal(
            "the block variance has its exact mean at n = 3000",
            "squared_se",
            "block_variance",
            select={"n": 3000},
            rtol=0.05,
        ),
        approximately(
            "single points reach their limiting coverage by n = 3000",
            "covered",
            limit_without_blocks,
            select=SINGLE_POINTS,
            margin=0.015,
        ),
        restores_95(
            "blocks of 50 restore 95% at n = 3000, for phi = 0 and 0.5 but not 0.8",
            select=LONG_BLOCKS | {"phi": [0, 0.5]},
        ),
        less_than(
            "at phi = 0.8 they are still over a point short",
            "covered",
            0.94,
            select=LONG_BLOCKS | {"phi": 0.8},
        ),
        increasing(
            "longer blocks cover more at n = 3000 and phi = 0.8",
            "covered",
            along="block_length",
            select={"n": 3000, "phi": 0.8, "block_length": [1, 10, 50]},
            margin=0.01,
        ),
        decreasing(
            "stronger dependence lowers the coverage, even with blocks of 50 at n = 3000",
            "covered",
            along="phi",
            select=LONG_BLOCKS,
            margin=0.001,
        ),
        restores_95(
            "single points cover 95% by n = 3000, at phi = 0.5",
            select=SINGLE_POINTS | {"phi": 0.5},
            expect="refuted",
        ),
        equal(
            "the variance from blocks of 50 is unbiased at n = 3000",
            "squared_se",
            "variance_of_mean",
            select=LONG_BLOCKS,
            rtol=0.05,
            expect="refuted",
        ),
    ],
    figures={
        "coverage_by_dependence": partial(
            lines,
            y="covered",
            x="phi",
            hue="block_length",
            col="n",
            theory={"Limit for length 1": limit_without_blocks} | NOMINAL,
            caption="Resampling single points follows its limit, down to about a half. Blocks of "
            "50 come close to 95% in the long series, but the short one holds too few of them.",
        )
    },
    labels=LABELS | {"covered": "Coverage of the mean"},
    replicates=1000,
)
