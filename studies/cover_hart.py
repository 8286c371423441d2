r"""The nearest neighbour errs at most twice as often as the Bayes rule.

Let $\eta_j(x) = P(Y = j \mid x)$, and let $p^* = 1 - E \max_j \eta_j$ be the Bayes risk. As $n$
grows, the nearest neighbour closes in on $x$, so the risk of 1-NN tends to the chance
$R = 1 - E \sum_j \eta_j^2$ that two labels at one point differ. For two classes (Cover and Hart,
1967)

$$p^* \leq R \leq 2 p^* (1 - p^*) \leq 2 p^*,$$

and for $J$ classes

$$p^* \leq R \leq p^* \left(2 - \frac{J}{J - 1} p^*\right).$$

Neither bound can be improved. Noise that is the same everywhere attains the upper one, and labels
that are either certain or a pure guess attain the lower.

With $k$ neighbours the limit is the risk of a vote among $k$ labels drawn at $x$ itself, which
falls toward $p^*$. Tied votes are settled at random, so with two classes an even $k$ does no better
than $k - 1$.

The bound is on the limit only: a small sample can exceed it, and irrelevant dimensions slow the
approach. No finite run proves a limit, so each claim about one says at which $n$ it is checked.
Every risk here is a count of misclassified test points. The limits and the bounds come from each
dgp's known values, which every classification problem in `sk.dgps` has.
"""

from functools import partial

import numpy as np

import simkit as sk
from simkit.claims import approximately, at_least, at_most, decreasing, equal, increasing
from simkit.figures import lines

LABELS = {
    "n": "Training points",
    "k": "Neighbours $k$",
    "p": "Dimension",
    "p_star": "Bayes risk $p^*$",
    "classes": "Classes $J$",
    "spread": "Spread of the noise",
    "error_rate": "Share misclassified",
    "bayes_risk": "Bayes risk $p^*$",
    "limit": "Limit",
    "bound": "Cover-Hart bound",
    "exact_risk": "Exact",
}


def bound(bayes_risk, class_count):
    """For two classes this is 2p*(1 - p*)."""
    return bayes_risk * (2 - class_count / (class_count - 1) * bayes_risk)


def enough_points(n, k):
    """Keep every cell, or refuse the study before it runs."""
    if k > n:
        raise ValueError(f"k={k} neighbours need more points than n={n}. Lower k, or raise n.")
    return True


cover_hart = sk.Study(
    "cover_hart",
    description="The risk of $k$-NN against its limit, the Cover-Hart bound and the Bayes risk.",
    grid={"n": [100, 400, 2000], "k": [1, 2, 3, 7, 15, 31], "p": [1, 2, 5]},
    where=enough_points,
    dgp={
        "normal classes": sk.dgps.gaussian_classes(),
        "eta = x": sk.dgps.labels(lambda X: X[:, 0]),
        "eta = 0.1": sk.dgps.labels(0.1),
    },
    estimators={"k-NN": sk.estimators.knn_classifier},
    score=sk.scores.error_rate,
    derived={"limit": "knn_limit", "bound": bound},
    claims=[
        at_most(
            "at n = 2000, 1-NN is within the bound, 2p*(1 - p*) for two classes",
            "error_rate",
            "bound",
            select={"n": 2000, "k": 1},
            margin=0.01,
        ),
        at_least("no k beats the Bayes risk", "error_rate", "bayes_risk", margin=0.01),
        approximately(
            "at n = 2000, k-NN has reached its limit in one and two dimensions",
            "error_rate",
            "limit",
            select={"n": 2000, "p": [1, 2]},
            margin=0.01,
        ),
        decreasing(
            "at n = 2000, risk does not rise from one odd k to a larger",
            "error_rate",
            along="k",
            select={"n": 2000, "k": [1, 3, 7, 15, 31]},
            margin=0.005,
        ),
        increasing(
            "at n = 400, irrelevant dimensions do not help 1-NN",
            "error_rate",
            along="p",
            select={"n": 400, "k": 1},
            margin=0.018,
        ),
        approximately(
            "at n = 2000, 1-NN always attains the bound",
            "error_rate",
            "bound",
            select={"n": 2000, "k": 1},
            margin=0.01,
            expect="refuted",
        ),
        approximately(
            "at n = 100, 1-NN has reached its limit in five dimensions",
            "error_rate",
            "limit",
            select={"n": 100, "k": 1, "p": 5},
            margin=0.01,
            expect="refuted",
        ),
    ],
    figures={
        "one_neighbour": partial(
            lines,
            y="error_rate",
            x="n",
            hue="p",
            select={"k": 1},
            theory=["limit", "bound", "bayes_risk"],
            sharey=False,
            caption="The risk of 1-NN settles toward its limit, more slowly in more dimensions. "
            r"The limit lies between $p^*$ and the bound, and is the bound if $\eta$ is constant. "
            "Each panel has its own scale.",
        ),
        "more_neighbours": partial(
            lines,
            y="error_rate",
            x="k",
            hue="p",
            row="n",
            col="dgp",
            theory=["limit", "bayes_risk"],
            caption="The limit falls toward $p^*$ as $k$ grows. The risk follows it only while "
            "the neighbours are a small part of the sample.",
        ),
    },
    labels=LABELS,
    replicates=200,
)

cover_hart_bounds = sk.Study(
    "cover_hart_bounds",
    description="The risk of 1-NN between its two bounds, as $p^*$ runs from 0 to 1/2.",
    grid={
        "p_star": [0, 0.125, 0.25, 0.375, 0.5],
        "classes": [2, 4],
        "spread": [0, 0.5, 1],
        "n": [300],
    },
    dgp=sk.dgps.noisy_labels(n_test=100),
    estimators={"1-NN": partial(sk.estimators.knn_classifier, k=1)},
    score=sk.scores.error_rate,
    derived={"bound": bound},
    claims=[
        at_most("1-NN is within p*(2 - p* J / (J - 1))", "error_rate", "bound", margin=0.012),
        equal("even noise attains it", "error_rate", "bound", select={"spread": 1}, margin=0.012),
        approximately(
            "at n = 300, labels that are certain or a guess attain p*",
            "error_rate",
            "bayes_risk",
            select={"spread": 0, "n": 300},
            margin=0.012,
        ),
        approximately(
            "at n = 300, 1-NN has reached 1 - E sum eta_j^2",
            "error_rate",
            "one_nn_limit",
            select={"n": 300},
            margin=0.012,
        ),
        at_most(
            "the bound for J - 1 classes serves for J = 4",
            "error_rate",
            lambda bayes_risk: bound(bayes_risk, class_count=3),
            select={"classes": 4},
            margin=0.012,
            expect="refuted",
        ),
    ],
    figures={
        "between_the_bounds": partial(
            lines,
            y="error_rate",
            x="p_star",
            hue="spread",
            col="classes",
            theory={
                "Cover-Hart bound": lambda p_star, classes: bound(p_star, classes),
                "Bayes risk $p^*$": "bayes_risk",
            },
            caption="The risk of 1-NN lies between $p^*$ and the bound, which is $2p^*(1 - p^*)$ "
            "for two classes. Even noise (spread 1) attains the bound, and labels that are either "
            "certain or a guess (spread 0) attain $p^*$.",
        )
    },
    labels=LABELS,
    replicates=1000,  # With fewer, no error at p* = 0 would not rule out a rare one.
)


@sk.batched
def on_a_line(rng, n, size, eta):
    X = rng.random((size, n))
    X_test = (np.arange(8) + rng.random((size, 8))) / 8  # One in each eighth, for less noise.
    y, y_test = (rng.random(x.shape) < eta(x) for x in (X, X_test))
    return sk.TrainTest(X, y, X_test, y_test)


@sk.batched
def nearest_label(data):
    nearest = abs(data.X_test[:, :, None] - data.X[:, None, :]).argmin(axis=2)
    wrong = np.take_along_axis(data.y, nearest, axis=1) != data.y_test
    return {"error_rate": wrong.mean(axis=1)}


def ramp_risk(n):
    return 1 / 3 + (3 * n + 5) / (2 * (n + 1) * (n + 2) * (n + 3))


def step_risk(n):
    return 1 / (2 * (n + 1)) + 0.5 ** (n + 1)


cover_hart_small_samples = sk.Study(
    "cover_hart_small_samples",
    description="The risk of 1-NN and its exact value at each $n$, for $X$ uniform on $[0, 1]$.",
    grid={"n": [1, 2, 3, 5, 10, 20]},
    dgp={
        "eta = x": sk.DGP(
            partial(on_a_line, eta=lambda x: x),
            known={"exact_risk": ramp_risk, "bayes_risk": 1 / 4},
        ),
        "step at 1/2": sk.DGP(
            partial(on_a_line, eta=lambda x: x > 0.5),
            known={"exact_risk": step_risk, "bayes_risk": 0},
        ),
    },
    estimators={"1-NN": nearest_label},
    derived={"bound": lambda bayes_risk: bound(bayes_risk, class_count=2)},
    claims=[
        equal("1-NN has its exact risk", "error_rate", "exact_risk", margin=0.006),
        at_most(
            "for eta = x the bound holds even at n = 2",
            "error_rate",
            "bound",
            select={"dgp": "eta = x", "n": 2},
            margin=0.006,
            expect="refuted",
        ),
        equal(
            "for eta = x the risk at n = 2 is 1/3 + 1 / ((n + 1) (n + 2))",
            "error_rate",
            lambda n: 1 / 3 + 1 / ((n + 1) * (n + 2)),
            select={"dgp": "eta = x", "n": 2},
            margin=0.006,
            expect="refuted",
        ),
    ],
    figures={
        "small_samples": partial(
            lines,
            y="error_rate",
            x="n",
            col="dgp",
            theory=["exact_risk", "bound"],
            caption=r"The bound is for the limit. With $\eta(x) = x$ the risk exceeds it up to "
            r"$n = 3$. If $\eta$ steps from 0 to 1, the bound is 0 and every $n$ exceeds it.",
        )
    },
    labels=LABELS,
    replicates=70_000,
)
