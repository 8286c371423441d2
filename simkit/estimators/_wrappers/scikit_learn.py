"""scikit-learn's models as learners."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.binding import parameters_of
from simkit._spec.decorators import name_of
from simkit._spec.reading.row_order import check_row_order
from simkit._spec.train_test import TrainTest
from simkit._spec.whole_floats import is_whole_float
from simkit.estimators._checks import Seed, matched_test_points, refuse_masked
from simkit.estimators._wrappers.wrapping import Component, as_estimator, free_parameters


def from_sklearn(factory: Any) -> Component:
    """Return a learner that fits a scikit-learn model and predicts at the test points.

    It gives ``factory(**factors).fit(X, y).predict(X_test)``, on a clone of the model. Every
    ``random_state`` left at None, in nested models and splitters too, is seeded from ``rng``.
    Test columns are matched by name, and a level such as 5.0 serves a parameter that can only be
    a count. It needs the ``sklearn`` extra.

    Parameters
    ----------
    factory : callable or model
        A model class, a function that returns a model, or a model to copy. Factors reach the
        parameters of the class or function by name. The exception is a class's ``p``, the
        Minkowski exponent, since a study's ``p`` is usually its dimension.

    Returns
    -------
    callable
        ``learner(data, *, rng=None, ...)``, which returns ``prediction``.

    Examples
    --------
    >>> import simkit as sk
    >>> from sklearn.linear_model import Ridge
    >>> ridge = sk.estimators.from_sklearn(lambda penalty: Ridge(alpha=penalty))
    >>> ridge(sk.TrainTest(X=[-1, 1], y=[-2, 2], X_test=[3]), penalty=2)["prediction"].round(6)
    array([3.])
    """
    if hasattr(factory, "fit") and not isinstance(factory, type):
        name = type(factory).__name__
        factory = functools.partial(_configured, factory)
    elif callable(factory):
        name = name_of(factory)
    else:
        raise TypeError(f"factory must be a scikit-learn model, or make one, not {factory!r}.")
    random = "rng" in parameters_of(factory).names

    def learner(data: TrainTest, *, rng: Seed = None, **arguments: Any) -> dict[str, NDArray[Any]]:
        from sklearn.base import clone

        if not isinstance(data, TrainTest):
            raise TypeError(f"data must be an sk.TrainTest, not {type(data).__name__}.")
        check_row_order(data.y, data.X, "data.y", "data.X")
        for field in ("X", "y", "X_test"):
            refuse_masked(getattr(data, field), f"data.{field}")
        X_test = matched_test_points(data)
        rng = np.random.default_rng(rng)
        # The factory may hand out one model every time, which must not keep a seed or a fit.
        model = clone(factory(**arguments, **({"rng": rng} if random else {})))
        _seed(model, rng)
        _counts_as_integers(model, arguments)
        model.fit(_table(data.X), data.y)
        return {"prediction": np.asarray(model.predict(_table(X_test)))}

    is_class = isinstance(getattr(factory, "func", factory), type)
    parameters = free_parameters(factory, data_first=False)
    passed_on = [p for p in parameters if not (is_class and p.name == "p")]
    return as_estimator(learner, name, passed_on, (), {})


def _configured(model: Any) -> Any:
    return model


def _seed(model: Any, rng: np.random.Generator) -> None:
    for name, value in sorted(model.get_params(deep=True).items()):
        if value is None and name.rpartition("__")[2] == "random_state":
            model.set_params(**{name: int(rng.integers(2**32))})
        elif hasattr(value, "split") and getattr(value, "random_state", 0) is None:
            value.random_state = int(rng.integers(2**32))


def _counts_as_integers(model: Any, arguments: Mapping[str, Any]) -> None:
    """Turn the levels that are whole floats into integers, where they cannot mean a share."""
    levels = [level for level in arguments.values() if isinstance(level, float)]
    if not any(map(is_whole_float, levels)):
        return
    parameters = model.get_params(deep=True)
    for path, value in parameters.items():
        if isinstance(value, float) and value.is_integer() and value in levels:
            owner, _, name = path.rpartition("__")
            if _is_count(parameters.get(owner, model), name):
                model.set_params(**{path: int(value)})


def _is_count(model: Any, name: str) -> bool:
    """Whether a model declares that a parameter takes integers, and neither 1.0 nor 2.0.

    scikit-learn has no public way to ask this, short of fitting the model and reading the error's
    text. A default does not tell either: ``min_samples_leaf`` is 1, and also takes shares. So this
    reads the private declarations. If a release moves them, the level stays a float and the model
    refuses it, which gives no wrong number. A test in test_scikit_learn.py then fails.
    """
    try:
        from sklearn.utils._param_validation import make_constraint
    except ImportError:
        return False

    declared = getattr(model, "_parameter_constraints", {}).get(name)
    constraints = list(map(make_constraint, declared)) if isinstance(declared, list) else []

    def takes(value: float) -> bool:
        return any(constraint.is_satisfied_by(value) for constraint in constraints)

    return takes(2) and not takes(1.0) and not takes(2.0)


def _table(X: Any) -> Any:
    """Make a single feature a column. Tables, sparse matrices and texts stay as they are."""
    if np.ndim(X) == 1 and np.asarray(X).dtype.kind in "biuf":
        return np.asarray(X)[:, None]
    return X
