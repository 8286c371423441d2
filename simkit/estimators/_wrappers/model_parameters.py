"""Which parameters of a scikit-learn model factors set, and how levels get there."""

from collections.abc import Mapping, Sequence
from typing import Any

from simkit._spec.annotations import signature_of
from simkit._spec.errors import did_you_mean
from simkit._spec.whole_floats import is_whole_float

_MINKOWSKI = (
    "A study's p is usually its dimension, so it does not reach a model's p unless you pass "
    "from_sklearn factors=['p']."
)


def settings_of_model(model: Any) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    """Return the parameters that factors set unasked, and other names with why they do not."""
    parameters = model.get_params(deep=True)
    settings = []
    withheld = {}
    for path, value in parameters.items():
        owner, _, name = path.rpartition("__")
        if path == "p":
            withheld[path] = _MINKOWSKI
        elif _is_default(parameters.get(owner, model), name, value):
            settings.append(path)
        else:
            withheld[path] = (
                f"The model was given its own {path}, and the grid does not override that unless "
                f"you pass from_sklearn factors=[{path!r}]."
            )
        if name not in parameters:
            withheld[name] = (
                f"The model calls it {path!r}. Give the factor that name, or pass from_sklearn "
                f"factors={{{name!r}: {path!r}}}."
            )
    return tuple(settings), tuple(withheld.items())


def _is_default(model: Any, name: str, value: Any) -> bool:
    """Whether a parameter is as its class leaves it. A step of a pipeline never is."""
    declared = signature_of(type(model)).parameters.get(name)
    if declared is None:  # Libraries such as XGBoost take parameters as keywords, None by default.
        return value is None
    # Comparing the texts takes NaN as equal to itself, and suits arrays.
    is_same_type = type(value) is type(declared.default)
    return is_same_type and repr(value) == repr(declared.default)


def parameters_by_factor(
    factors: Sequence[str] | Mapping[str, str] | None, model: Any
) -> dict[str, str]:
    """Check the argument `factors`, against the model too if it is not None."""
    if isinstance(factors, Mapping):
        pairs = list(factors.items())
    elif isinstance(factors, list | tuple | None):
        pairs = [(name, name) for name in factors or ()]
    else:
        raise TypeError(f"factors must be a list or a dict of names, as in ['C'], not {factors!r}.")
    for factor, path in pairs:
        if not (isinstance(factor, str) and factor.isidentifier() and isinstance(path, str)):
            raise TypeError(f"factors must hold the names of factors and parameters: {factors!r}.")
        if model is not None and path not in (known := model.get_params(deep=True)):
            raise ValueError(
                f"factors names {path!r}, which is no parameter of {type(model).__name__}."
                + did_you_mean(path, known)
            )
    by_factor = dict(pairs)
    if len(set(by_factor.values())) < len(by_factor):
        raise ValueError(f"factors gives one parameter two factors: {factors!r}.")
    return by_factor


def with_parameters(model: Any, levels: Mapping[str, Any]) -> Any:
    """Return a model with some parameters set, leaving the given model and levels as they were."""
    from sklearn.base import clone

    if not levels:
        return model
    # A level may itself be a model, on which another level then sets a parameter.
    return clone(model).set_params(**clone(dict(levels), safe=False))


def counts_as_integers(model: Any, arguments: Mapping[str, Any]) -> None:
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
