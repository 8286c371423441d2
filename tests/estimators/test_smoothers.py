import numpy as np
import pytest
from scipy.spatial.distance import cdist
from statsmodels.nonparametric.kernel_regression import KernelReg

import simkit as sk
from simkit.estimators import kernel_regressor, local_linear

SMOOTHERS = [kernel_regressor, local_linear]
KERNELS = {
    "box": lambda u: 1.0 * (u <= 1),
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "gaussian": lambda u: np.exp(-(u**2) / 2),
}


def sample(rows, features, points=30):
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    y = np.sin(3 * X.sum(axis=1)) + rng.normal(size=rows)
    return sk.TrainTest(X, y, rng.random((points, features)))


def by_definition(data, bandwidth, kernel, linear):
    """One weighted fit for each test point, by numpy's minimum-norm least squares."""
    fits = []
    for point, distances in zip(data.X_test, cdist(data.X_test, data.X), strict=True):
        weights = KERNELS[kernel](distances / bandwidth)
        if not weights.any():
            fits.append(data.y[distances == distances.min()].mean())
            continue
        X, y, weights = data.X[weights > 0], data.y[weights > 0], weights[weights > 0]
        X, point = X - X[0], point - X[0]
        centre, level = np.average(X, 0, weights), np.average(y, 0, weights)
        root = np.sqrt(weights)
        slope = np.linalg.lstsq((X - centre) * root[:, None], (y - level) * root, rcond=1e-10)[0]
        fits.append(level + linear * slope @ (point - centre))
    return fits


@pytest.mark.parametrize(("smoother", "kind"), [(kernel_regressor, "lc"), (local_linear, "ll")])
@pytest.mark.parametrize(("rows", "features"), [(31, 1), (1300, 2), (200, 5), (70_001, 1)])
def test_matches_statsmodels(smoother, kind, rows, features):
    data = sample(rows, features, points=10)
    peer = KernelReg(data.y, data.X, "c" * features, kind, bw=[0.2] * features, rng=0)
    found = smoother(data, bandwidth=0.2)["prediction"]
    np.testing.assert_allclose(found, peer.fit(data.X_test)[0], atol=1e-10)


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("rows", "features", "points"), [(12, 1, 40), (40, 3, 60), (900, 4, 5)])
def test_matches_the_definition_through_empty_and_singular_cases(
    smoother, kernel, rows, features, points
):
    data = sample(rows, features, points)
    bandwidths = [0.3, 5] if kernel == "gaussian" else [0.03, 0.2, 0.3, 5]
    for bandwidth in bandwidths:
        found = smoother(data, bandwidth=bandwidth, kernel=kernel)["prediction"]
        expected = by_definition(data, bandwidth, kernel, smoother is local_linear)
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_lattice_with_duplicates_far_from_the_origin(smoother, kernel):
    rng = np.random.default_rng(0)
    X, X_test = rng.integers(7, size=(40, 2)), rng.integers(-1, 8, size=(50, 2))
    data = sk.TrainTest(X, rng.normal(size=40), X_test)
    moved = sk.TrainTest(X + 10**6, data.y + 1e6, np.float32(X_test + 10**6))
    found = smoother(moved, bandwidth=1, kernel=kernel)["prediction"] - 1e6
    expected = by_definition(data, 1, kernel, smoother is local_linear)
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_one_bandwidth_does_not_depend_on_the_others(smoother, kernel):
    data, levels = sample(1500, 2), [0.1, 0.001, 2, 0.02]
    data = data._replace(X=data.X.round(1), X_test=data.X_test.round(2))
    together = smoother(data, bandwidth=levels, kernel=kernel)["prediction"]
    for bandwidth, expected in zip(levels, together, strict=True):
        found = smoother(data, bandwidth=bandwidth, kernel=kernel)["prediction"]
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("smoother", SMOOTHERS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_far_from_all_data_the_nearest_points_decide(smoother, kernel):
    data = sk.TrainTest([0, 0, 1], [1, 2, 7], [-100, 100])
    assert smoother(data, bandwidth=0.01, kernel=kernel)["prediction"].tolist() == [1.5, 7]


def test_empty_neighbourhoods_can_be_nan():
    data = sk.TrainTest([0, 1], [1, 7], [0.1, 0.5])
    found = local_linear(data, bandwidth=0.2, kernel="box", if_empty="nan")["prediction"]
    np.testing.assert_array_equal(found, [1, np.nan])


@pytest.mark.parametrize("kernel", KERNELS)
def test_local_linear_reproduces_a_plane_despite_redundant_features(kernel):
    X = sample(330, 2).X
    y, wider = 3 + X @ [2, -5], np.column_stack([np.full(330, 0.1), X, X @ [1, 3]])
    found = local_linear(sk.TrainTest(wider[30:], y[30:], wider[:30]), bandwidth=1, kernel=kernel)
    np.testing.assert_allclose(found["prediction"], y[:30], atol=1e-10)


@pytest.mark.parametrize(
    ("kernel", "bias", "inflation"), [("box", 1 / 2, 4), ("epanechnikov", 3 / 8, 3.748)]
)
def test_bias_and_variance_at_a_boundary(kernel, bias, inflation):
    x = (np.arange(200) + 0.5) / 200
    constant, linear = (
        np.ravel(
            [
                smoother(sk.TrainTest(x, y, [0]), bandwidth=0.5, kernel=kernel)["prediction"]
                for y in np.eye(200)
            ]
        )
        for smoother in SMOOTHERS
    )
    assert constant @ x == pytest.approx(0.5 * bias, rel=1e-4)
    assert linear @ x == pytest.approx(0, abs=1e-12)
    assert (linear @ linear) / (constant @ constant) == pytest.approx(inflation, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"bandwidth": h}, "bandwidth must") for h in (0, -1, np.nan, np.inf, "a", [1, 0], [])),
        ({"bandwidth": 1, "kernel": "gauss"}, "kernel must be one of .* Did you mean 'gaussian'"),
        ({"bandwidth": 1, "if_empty": "zero"}, "if_empty must be one of"),
    ],
)
def test_messages(options, message):
    with pytest.raises(ValueError, match=message):
        kernel_regressor(sample(5, 1), **options)
