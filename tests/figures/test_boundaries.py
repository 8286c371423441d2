import numpy as np
import pytest

import simkit as sk
from simkit import figures

X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
CLASSES = sk.TrainTest(X, (X[:, 0] > 0.5).astype(int), X)


@pytest.mark.parametrize(
    ("fit", "tolerance"),
    [
        (lambda data: {"prediction": data.X_test[:, 0] > 0.5}, 0.02),
        (lambda data: {"prediction": data.X_test[:, 0]}, 1e-9),
        (CLASSES.y, 0.2),
    ],
)
def test_boundaries_lie_where_the_prediction_changes(fit, tolerance):
    (ax,) = figures.boundaries(CLASSES, {"fit": fit}, truth=lambda X: X[:, 1] > -0.3).axes
    fitted, bayes = (each.get_paths()[0].vertices for each in ax.collections)
    np.testing.assert_allclose(fitted[:, 0], 0.5, atol=tolerance)
    np.testing.assert_allclose(bayes[:, 1], -0.3, atol=0.02)
    assert ax.images[0].get_array()[0, [0, -1]].tolist() == [0, 1]


def test_classes_may_be_many_and_named():
    def third(X):
        return np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.3, 0.3])]

    data = sk.TrainTest(X, third(X), X)
    (ax,) = figures.boundaries(data, {"fit": lambda data: third(data.X_test)}).axes
    assert ax.images[0].get_array()[0, [0, 100, -1]].tolist() == [0, 1, 2]


def test_mistakes_are_named():
    with pytest.raises(sk.StudyError, match="1 column.*but it has 2"):
        figures.curves(CLASSES)
    with pytest.raises(sk.StudyError, match="TrainTest.*but the data are a ndarray"):
        figures.boundaries(X)
    with pytest.raises(sk.StudyError, match=r"each of 300 points.*shape \(2,\)"):
        figures.boundaries(CLASSES, {"short": [0, 1]})
