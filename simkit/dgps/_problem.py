"""Makes a DGP of plain functions, with some of their parameters fixed and all of them checked."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simkit._spec.annotations import signature_of
from simkit._spec.declaring.dgp import DGP
from simkit._spec.describing.makers import current_call, made_by
from simkit._spec.marks import add_marks

_NUMBERS = (int, float, np.integer, np.floating)
_RULES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "n": ("a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0),
    "p": ("a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0),
    "k": ("a whole number of at least 1", lambda value: value >= 1 and value % 1 == 0),
    "classes": ("a whole number of at least 2", lambda value: value >= 2 and value % 1 == 0),
    "n_test": ("a whole number of at least 0", lambda value: value >= 0 and value % 1 == 0),
    "noise_sd": ("a number of at least 0", lambda value: 0 <= value < math.inf),
    "separation": ("a number of at least 0", lambda value: 0 <= value < math.inf),
    "min_gap": ("a number of at least 0", lambda value: 0 <= value < math.inf),
    "component_variance": ("a positive number", lambda value: 0 < value < math.inf),
    "correlation": ("at least 0 and below 1", lambda value: 0 <= value < 1),
    "prior": ("between 0 and 1", lambda value: 0 < value < 1),
    "p_star": ("at least 0 and below 1", lambda value: 0 <= value < 1),
    "spread": ("from 0 to 1", lambda value: 0 <= value <= 1),
    "phi": ("between -1 and 1", lambda value: -1 < value < 1),
    **dict.fromkeys(
        ("mu", "slope", "intercept", "low", "high"), ("a finite number", math.isfinite)
    ),
}


def check(**values: Any) -> None:
    """Refuse a parameter that is outside the range that goes with its name."""
    for name, value in values.items():
        expected, holds = _RULES[name]
        if not (isinstance(value, _NUMBERS) and holds(value)):
            raise ValueError(f"{name} must be {expected}, not {value!r}.")


def check_range(low: Any, high: Any) -> None:
    """Refuse an interval that is empty or unbounded."""
    check(low=low, high=high)
    if low >= high:
        raise ValueError(f"low must be less than high, but they are {low} and {high}.")


def problem(
    draw: Callable[..., Any],
    *,
    optional: Mapping[str, Any],
    fixed: Mapping[str, Any] | None = None,
    truth: Any = None,
    known: Mapping[str, Any] | None = None,
    on_request: Mapping[str, Callable[..., Any]] | None = None,
    setup: Callable[..., Any] | None = None,
) -> DGP:
    """Bind `fixed`, and those of `optional` that are not None, in each function that names them.

    Partials, unlike closures, show their arguments to the fingerprint of a study. The known values
    in `on_request` are only in studies that ask for them, so a new one there disturbs no other.
    """
    values = {name: value for name, value in optional.items() if value is not None}
    values |= fixed or {}
    check(**{name: value for name, value in values.items() if name in _RULES})

    def bound(function: Any) -> Any:
        if not callable(function):
            return function
        names = signature_of(function).parameters
        return functools.partial(function, **{n: v for n, v in values.items() if n in names})

    exact = {name: bound(value) for name, value in (known or {}).items()}
    for name, function in (on_request or {}).items():
        exact[name] = bound(function)
        add_marks(exact[name], on_request=True)
    made = made_by(current_call(levels_up=1), bound(draw))
    return DGP(made, truth=bound(truth), known=exact, setup=setup)
