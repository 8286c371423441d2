r"""More neighbours trade variance for bias.

The Bayes rule predicts the likelier class at $x$, and $k$-NN imitates it by counting labels near
$x$. Of $n$ points on a line, the number of class 1 within $r$ of $x$, over $2 r n$, tends to
$P(Y = 1)\, f(x \mid Y = 1)$ as $r$ shrinks and $n r$ grows.

The share $\hat\eta$ of class 1 among the neighbours estimates $\eta = P(Y = 1 \mid x)$, and

$$E (\hat\eta - Y)^2 = \mathrm{Bias}^2 + \mathrm{Var} + E\, \eta (1 - \eta).$$

With $k = 1$ the training error is 0, the bias is small and the variance is large. With $k = n$ the
rule ignores $x$. The best $k$ lies between. The data follow the recipe of Hastie, Tibshirani and
Friedman (2009), but with means of our own. Their Bayes risk is about half that in the book, so the
errors are not comparable.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import simkit as sk
from simkit.claims import approximately, decreasing, equal, greater_than, increasing, less_than
from simkit.estimators import knn_classifier, knn_regressor, least_squares_classifier

# Ten from N((1, 0), I) and ten from N((0, 1), I). The claims are about this one mixture, so it
# does not change with the study's seed.
MEANS = np.eye(2)[:, None] + np.random.default_rng(0).standard_normal((2, 10, 2))
KNN = {"estimator": "k-NN"}


def enough_points(n, k):
    """Keep every cell, or refuse the study before it runs."""
    if k > n:
        raise ValueError(f"k={k} neighbours need more points than n={n}. Lower k, or raise n.")
    return True


def errors(classifier, data):
    """The shares of wrong labels at the training points and at the test points."""
    both = data._replace(X_test=np.vstack([data.X, data.X_test]))
    wrong = classifier(both)["prediction"] != np.append(data.y, data.y_test)
    training, test = np.split(wrong, [len(data.y)], axis=-1)
    return {"training_error": training.mean(axis=-1), "test_error": test.mean(axis=-1)}


@sk.sweeps("k")
def neighbours(data, rng, k):
    """The squared error comes from one training set, and its parts from two others."""
    if data.first.mean_test.ndim > 1:
        raise ValueError("The share of class 1 needs a dgp with two classes.")
    own, first, second = (knn_regressor(one, k=k)["prediction"] for one in data.take(3))
    eta = data.first.mean_test
    return errors(partial(knn_classifier, k=k, rng=rng), data.first) | {
        "squared_error": np.mean((own - data.first.y_test) ** 2, axis=1),
        "bias_squared": np.mean((first - eta) * (second - eta), axis=1),
        "variance": np.mean((first - second) ** 2, axis=1) / 2,
    }


def linear(data):
    return errors(least_squares_classifier, data.first)


def decision_boundaries(results):
    """The decision regions of four rules on 200 points of the mixture, with the Bayes rule dashed.

    The linear rule cannot bend. Fifteen neighbours follow the Bayes boundary where there are data.
    One neighbour draws islands around single points.
    """
    rng = np.random.default_rng(0)
    data = sk.dgps.gaussian_mixture(MEANS).draw(rng)

    def eta(X):
        return sk.dgps.gaussian_mixture(MEANS, X_test=X).draw(rng).mean_test

    rules = {
        "Bayes rule": lambda data: eta(data.X_test),
        "Linear": least_squares_classifier,
        "15-NN": partial(knn_classifier, k=15),
        "1-NN": partial(knn_classifier, k=1),
    }
    return sk.figures.boundaries(data, rules, truth=eta)


knn_tradeoff = sk.Study(
    "knn_tradeoff",
    description="Error, bias and variance of $k$-NN against $k$, on one mixture of normals.",
    grid={"k": [1, 3, 7, 15, 31, 61, 101, 200], "n": [200]},
    where=enough_points,
    dgp=sk.dgps.training_sets(sk.dgps.gaussian_mixture(MEANS, n_test=500)),
    estimators={"k-NN": neighbours, "linear": linear},
    derived={"noise": lambda one_nn_limit: one_nn_limit / 2},  # That limit is 2 E eta (1 - eta).
    claims=[
        equal(
            "the squared error is bias^2 + variance + noise",
            "squared_error",
            lambda bias_squared, variance, noise: bias_squared + variance + noise,
            select=KNN,
            margin=0.004,
        ),
        decreasing("variance falls with k", "variance", along="k", select=KNN, margin=0.001),
        increasing("bias rises with k", "bias_squared", along="k", select=KNN, margin=0.001),
        greater_than("no fitted rule beats the Bayes risk", "test_error", "bayes_risk"),
        less_than(
            "15 neighbours beat both one and 101",
            lambda test_error: test_error.sel(k=15, drop=True),
            lambda test_error: test_error.sel(k=[1, 101]),
            select=KNN | {"n": 200},
        ),
        less_than(
            "15 neighbours beat the linear boundary",
            lambda test_error: test_error.sel(estimator="k-NN"),
            lambda test_error: test_error.sel(estimator="linear"),
            select={"k": 15, "n": 200},
        ),
        equal(
            "it is bias^2 + variance + 1.1 times the noise",
            "squared_error",
            lambda bias_squared, variance, noise: bias_squared + variance + 1.1 * noise,
            select=KNN,
            margin=0.004,
            expect="refuted",
        ),
        equal(
            "with 15 neighbours, the training error is unbiased for the test error",
            "training_error",
            "test_error",
            select=KNN | {"k": 15},
            margin=0.004,
            expect="refuted",
        ),
    ],
    figures={
        "decision_boundaries": decision_boundaries,
        "errors_against_k": partial(
            sk.figures.lines,
            y=["test_error", "training_error"],
            x="k",
            style="quantity",
            theory={"Bayes risk": "bayes_risk"},
            logx=True,
            ylim=(0, 0.2),
            ylabel="Error rate",
            caption="The test error of $k$-NN is least at a middling $k$, where it beats the "
            "linear rule but not the Bayes risk. Its training error falls to 0 at $k = 1$, and so "
            "is no guide to the best $k$.",
        ),
        "bias_and_variance": partial(
            sk.figures.lines,
            y={"Total": "squared_error", r"$\mathrm{Bias}^2$": "bias_squared", "Var": "variance"},
            x="k",
            select=KNN,
            theory={"Noise": "noise"},
            logx=True,
            ylabel="Squared error of the share of votes",
            caption=r"The squared error of the share of votes, which estimates $P(Y = 1 \mid x)$, "
            "and its three parts. More neighbours lower the variance and raise the bias.",
        ),
    },
    labels={"k": "Neighbours, $k$", "n": "Training points"},
    replicates=1200,
)

POINTS = np.array([-1.0, -0.5, 0.25, 0.5, 1.0, 1.5, 2.0])
PRIOR, SEPARATION = 0.5, 2.0
CLASS_ONE = stats.norm(SEPARATION / 2)


def radius(n):
    return 2 * n ** (-1 / 3)


def window_density(n):
    """The mean density of class 1 over each window."""
    return (CLASS_ONE.cdf(POINTS + radius(n)) - CLASS_ONE.cdf(POINTS - radius(n))) / (2 * radius(n))


def local_counts(data, n):
    near = abs(data.X[:, 0] - POINTS[:, None]) <= radius(n)
    ones, zeros = (near & (data.y == 1)).sum(axis=1), (near & (data.y == 0)).sum(axis=1)
    return {
        "scaled_count": ones / (2 * radius(n) * n),
        "agreement": np.mean(np.sign(ones - zeros) == np.sign(data.mean_test - 0.5)),
    }


knn_tradeoff_local_counts = sk.Study(
    "knn_tradeoff_local_counts",
    description="Counts of labels in a shrinking window estimate the joint density.",
    grid={"n": [30, 300, 3000]},
    dgp=replace(
        sk.dgps.gaussian_classes(X_test=POINTS, separation=SEPARATION, prior=PRIOR, classes=2),
        known={"prior": PRIOR, "density": CLASS_ONE.pdf(POINTS), "window_density": window_density},
    ),
    estimators={"window": local_counts},
    dims=dict.fromkeys(["scaled_count", "density", "window_density"], "x"),
    coords={"x": POINTS},
    derived={"joint_density": lambda prior, density: prior * density},
    claims=[
        equal(
            "the count has its binomial mean",
            "scaled_count",
            lambda prior, window_density: prior * window_density,
            margin=0.005,
        ),
        approximately(
            "by n = 3000, the scaled count has reached the prior times the density",
            "scaled_count",
            "joint_density",
            select={"n": 3000},
            margin=0.002,
        ),
        increasing(
            "the local majority agrees ever more with the Bayes rule",
            "agreement",
            along="n",
            margin=0.002,
        ),
        approximately(
            "it has reached the density, without the prior",
            "scaled_count",
            "density",
            select={"n": 3000},
            margin=0.002,
            expect="refuted",
        ),
    ],
    figures={
        "counts_against_density": partial(
            sk.figures.lines,
            y="scaled_count",
            x="x",
            theory={"Prior times density": "joint_density", "Density alone": "density"},
            caption="The scaled count of class 1 in a window around $x$, which shrinks as the "
            "sample grows. It approaches the prior times the density of that class, and not the "
            "density alone.",
        )
    },
    labels={
        "x": "Input, $x$",
        "n": "Training points",
        "scaled_count": "Points of class 1 within $r$, over $2 r n$",
    },
    replicates=10_000,
)
