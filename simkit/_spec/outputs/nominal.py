"""The confidence level that a component declares for its intervals, which figures aim at."""

from collections.abc import Callable, Collection
from typing import Any

from simkit._spec.annotations import signature_of
from simkit._spec.binding import fixed_arguments, parameters_of
from simkit._spec.marks import marks_of

LEVEL = "level"
"""The parameter of an estimator or a transform that holds its confidence level."""
_LOWEST = 0.5
"""A smaller ``level`` is taken to be something else, such as the size of a test."""


def is_confidence_level(value: object) -> bool:
    """Whether a value can be taken for the nominal coverage of an interval."""
    return isinstance(value, float) and _LOWEST <= value < 1


def declared_level(component: Callable[..., Any], factors: Collection[str]) -> float | str | None:
    """Return a component's confidence level, the name of the factor that sets it, or None."""
    level = fixed_arguments(component).get(LEVEL)
    if LEVEL in parameters_of(component).names:
        if LEVEL in factors:
            return LEVEL
        level = signature_of(component).parameters[LEVEL].default
    if level is not None and is_confidence_level(level):
        return float(level)
    return marks_of(component).interval_level
