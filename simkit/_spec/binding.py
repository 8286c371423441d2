"""Which arguments a component asks for, by name."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from simkit._spec.annotations import signature_of
from simkit._spec.marks import marks_of


class Parameters(NamedTuple):
    """The parameters of a component that can be supplied by name."""

    names: tuple[str, ...]
    required: tuple[str, ...]
    takes_data: bool
    """Whether there is a first positional parameter, when one was asked for."""


def fixed_arguments(component: object) -> dict[str, Any]:
    """Return the keywords that `functools.partial` has fixed, through any wrappers."""
    if isinstance(component, functools.partial):
        return fixed_arguments(component.func) | component.keywords
    wrapped = getattr(component, "__wrapped__", None)
    return {} if wrapped is None else fixed_arguments(wrapped)


def first_parameter(component: Callable[..., Any]) -> str | None:
    """Return the name of the parameter that takes a component's first positional argument."""
    try:
        first = next(iter(signature_of(component).parameters.values()), None)
    except ValueError:  # Some compiled functions have no signature.
        return None
    return first.name if first and first.kind <= first.POSITIONAL_OR_KEYWORD else None


def settings_of(component: object) -> tuple[str, ...]:
    """Return those of a component's `Marks.settings` that `functools.partial` has not fixed."""
    fixed = fixed_arguments(component)
    return tuple(name for name in marks_of(component).settings if name not in fixed)


def parameters_of(component: Callable[..., Any], *, data_first: bool = False) -> Parameters:
    """Read a component's signature. With `data_first`, its first parameter is set aside."""
    try:
        listed = list(signature_of(component).parameters.values())
    except ValueError:  # Some compiled functions have no signature.
        return Parameters((), (), data_first)
    takes_data = data_first and bool(listed) and listed[0].kind <= inspect.Parameter.VAR_POSITIONAL
    fixed = fixed_arguments(component)
    if takes_data:
        listed = listed[1:]
    free = [
        parameter
        for parameter in listed
        if parameter.name not in fixed
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return Parameters(
        names=tuple(p.name for p in free if p.kind is not p.POSITIONAL_ONLY),
        required=tuple(p.name for p in free if p.default is p.empty),
        takes_data=takes_data,
    )


def with_parameter_renamed(function: Callable[..., Any], old: str, new: str) -> Callable[..., Any]:
    """Return a function that takes by the name `new` what `function` takes as `old`."""

    def renamed(**arguments: Any) -> Any:
        value = arguments.pop(new)
        return function(**arguments, **{old: value})

    parameters = signature_of(function).parameters
    kept = [parameters[name] for name in parameters_of(function).names if name not in (old, new)]
    listed = [parameters[old].replace(name=new), *kept]
    renamed.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    return renamed
