"""The decorators that mark a component: `sweeps`, `batched`, `reads` and `pinned`."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from simkit._spec.annotations import signature_of
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.marks import add_marks, beneath_sweeps, marks_of
from simkit._spec.reading.returns import at_levels, holds_labels, named_outputs, spread

Function = TypeVar("Function", bound=Callable[..., Any])

BLOCK = 256
"""Replicates in one call of a batched component. Results depend on it, so it never changes."""


def sweeps(*factors: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark an estimator as computing all levels of some factors in one call.

    The function always receives each swept parameter as a one-dimensional array, and returns
    outputs with one leading axis for each, in the order given here. An output may have length 1
    on an axis that it ignores, and a plain number stands for every level. The function may instead
    return a list with a dict or DataFrame of outputs for each level. Callers may pass a scalar,
    and then get no such axis. The value at one level must not depend on the other levels.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> @sk.sweeps("m")
    ... def mean_of_first(x, m):
    ...     return np.cumsum(x)[m - 1] / m
    >>> mean_of_first([1, 2, 6], m=[1, 3])
    array([1., 3.])
    >>> float(mean_of_first([1, 2, 6], m=2))
    1.5
    """
    if not factors or not all(isinstance(factor, str) for factor in factors):
        raise StudyError('sk.sweeps takes the names of factors, as in @sk.sweeps("k").')

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        parameters = signature_of(function).parameters
        for factor in factors:
            if factor not in parameters:
                raise StudyError(
                    f"@sk.sweeps({factor!r}): {name_of(function)} has no parameter {factor!r}."
                    + did_you_mean(factor, parameters)
                )
        positions = {
            name: position
            for position, (name, parameter) in enumerate(parameters.items())
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        }
        defaults = {
            name: parameter.default
            for name, parameter in parameters.items()
            if name in factors and parameter.default is not parameter.empty
        }

        @functools.wraps(function)
        def swept(*positional: Any, **named: Any) -> Any:
            arguments, named = list(positional), defaults | named
            all_levels: dict[str, NDArray[Any]] = {}
            index: list[int | slice] = []
            for factor in factors:
                # Each swept argument, by position or by name, is replaced by an array of levels.
                if factor in positions and positions[factor] < len(arguments):
                    given = arguments[positions[factor]]
                    arguments[positions[factor]] = all_levels[factor] = _as_levels(given)
                    named.pop(factor, None)
                elif factor in named:
                    given = named[factor]
                    named[factor] = all_levels[factor] = _as_levels(given)
                else:
                    raise TypeError(f"{name_of(function)}() needs the argument {factor!r}.")
                index.append(slice(None) if _is_several(given) else 0)
            result = named_outputs(function(*arguments, **named), skip + len(factors))
            if isinstance(result, Mapping):
                return {
                    name: _as_asked(value, skip, all_levels, index, name)
                    for name, value in result.items()
                }
            return _as_asked(result, skip, all_levels, index, "estimate")

        add_marks(swept, sweeps=factors, over_arrays=function)
        # A batched function has its replicates on the first axis, before the swept levels.
        skip = 1 if marks_of(swept).batched else 0
        return swept

    return decorate


def _is_several(given: Any) -> bool:
    if isinstance(given, int | float | str):  # The usual scalars, for which np.ndim is slow.
        return False
    return isinstance(given, list | tuple | range) or np.ndim(given) > 0


def _as_levels(given: Any) -> NDArray[Any]:
    if type(given) in (int, float, str):  # The usual scalars need none of the checks of levels.
        return np.array([given])
    return level_array(given if _is_several(given) else [given])


def _as_asked(
    value: Any, skip: int, levels: dict[str, NDArray[Any]], index: list[int | slice], name: str
) -> Any:
    """Return a swept output without the axes of the factors that the caller gave as scalars.

    `skip` axes of replicates come before the swept ones, and `index` has an entry for those.
    """
    if type(value) is np.float64 and not skip and slice(None) not in index:
        return value  # Spreading a number over single levels would only give it back.
    if holds_labels(value):
        if not skip:
            return at_levels(value, levels, index, name)
        if isinstance(value, list):
            return [at_levels(replicate, levels, index, name) for replicate in value]
    full = spread(value, skip, list(map(len, levels.values())), name)
    return full[:, *index] if skip else full[*index,]


def batched(function: Function) -> Function:
    """Mark a component as handling a block of replicates along a leading axis.

    A batched dgp takes ``size``, the number of replicates to draw. Blocks are always computed
    whole, so results do not depend on how many replicates were asked for.

    Examples
    --------
    >>> import simkit as sk
    >>> @sk.batched
    ... def normal(rng, n, size):
    ...     return rng.normal(size=(size, n))
    >>> @sk.batched
    ... def sample_mean(x):
    ...     return x.mean(axis=1)
    """
    return _marked(function, batched=True)


def reads(*paths: str | os.PathLike[str]) -> Callable[[Function], Function]:
    """Declare the data files that a function reads, so that a change to them reruns it.

    A folder stands for every file in it. A relative path starts from the working directory.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> @sk.reads("population.csv")
    ... def population():
    ...     return np.loadtxt("population.csv")
    """
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise StudyError('sk.reads takes paths, as in @sk.reads("population.csv").')
    files = tuple(str(Path(path).absolute()) for path in paths)
    return lambda function: _marked(function, reads=marks_of(function).reads + files)


def pinned(version: str | int) -> Callable[[Function], Function]:
    """Identify a function by a version of your choosing, in place of its code.

    Its results are kept through any edit until the version changes, or until a stored replicate
    no longer reproduces.

    Examples
    --------
    >>> import simkit as sk
    >>> @sk.pinned("2")
    ... def slow_fit(x):
    ...     return x.mean()
    """
    if not isinstance(version, str | int):
        raise StudyError('sk.pinned takes a version, as in @sk.pinned("2").')
    return lambda function: _marked(function, pinned=str(version))


def _marked(function: Function, **marks: Any) -> Function:
    # The marks go on a wrapper: the function itself may be shared, or belong to a library.
    @functools.wraps(function, updated=("__dict__",) if inspect.isfunction(function) else ())
    def marked(*positional: Any, **named: Any) -> Any:
        return function(*positional, **named)

    inherited, inner = marks_of(function), beneath_sweeps(function)
    if "batched" in marks and inner is not None:
        # The sweep's wrapper has to know that replicates come first, so it goes outside.
        return sweeps(*inherited.sweeps)(_marked(inner, **marks))  # type: ignore[return-value]
    # functools.wraps has not copied these from a partial or a callable object.
    if inherited.sweeps:
        add_marks(marked, sweeps=inherited.sweeps)
    if inherited.batched:
        add_marks(marked, batched=True)
    if inherited.settings:
        add_marks(marked, settings=inherited.settings, withheld=inherited.withheld)
    if inherited.probabilities:
        add_marks(marked, probabilities=True)
    add_marks(marked, **marks)
    return marked  # type: ignore[return-value]


def name_of(component: object) -> str:
    """Return a callable's name, for messages and default labels."""
    while isinstance(component, functools.partial):
        component = component.func
    return str(getattr(component, "__name__", type(component).__name__))


def level_array(levels: Sequence[Any]) -> NDArray[Any]:
    """Return levels as a swept parameter receives them: numbers, strings, or else objects."""
    if isinstance(levels, np.ndarray) and levels.ndim == 1:
        return levels
    # numpy would turn False among numbers into 0, and a member of an enum into its value.
    are_flags = all(isinstance(level, bool | np.bool_) for level in levels)
    are_numbers = all(isinstance(level, int | float | np.number) for level in levels)
    are_strings = all(isinstance(level, str) for level in levels)
    would_change = any(isinstance(level, bool | Enum) for level in levels)
    if are_flags or ((are_numbers or are_strings) and not would_change):
        return np.array(levels)
    return np.fromiter(levels, dtype=object, count=len(levels))
