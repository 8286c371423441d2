"""One of the user's functions, with its signature and marks read."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from simkit._engine.patches.numba_internals import runs_without_python
from simkit._spec.annotations import signature_of
from simkit._spec.binding import first_parameter
from simkit._spec.chunked import unwrapped
from simkit._spec.declaring.declaration import Declaration
from simkit._spec.declaring.settings import settings_left_alone, unlisted_settings
from simkit._spec.marks import beneath_sweeps, marks_of
from simkit._spec.roles import Role


@dataclass(frozen=True)
class Component:
    """A function, and what it takes to call it."""

    title: str
    """Names it in messages, such as "estimator 'mean'". No two components share a title."""
    function: Callable[..., Any]
    names: tuple[str, ...] = ()
    """The parameters that can be given by name."""
    required: tuple[str, ...] = ()
    factors: frozenset[str] = frozenset()
    """Those of `names` that are factors of the study."""
    batched: bool = False
    swept: tuple[str, ...] = ()
    """The parameters that get an array of levels. Each gives the outputs a leading axis."""
    swept_defaults: dict[str, Any] = field(default_factory=dict)
    """The one value of each swept parameter that is not a factor."""
    first: str | None = None
    """The name of its first parameter, in a role that gets the data or a step there."""
    repeats: int | None = None
    """For a simulated value, how many calls are averaged."""
    common: frozenset[str] = frozenset()
    """For a part of a dgp, those of `factors` whose levels get common random numbers."""

    @functools.cached_property
    def is_compiled(self) -> bool:
        """Whether it is a numba function."""
        return runs_without_python(unwrapped(self.function).function)


def read_component(
    title: str, function: Callable[..., Any], role: Role, study_factors: Collection[str]
) -> Component:
    """Read the signature and the marks of a function."""
    names, required, _ = role.parameters(function)
    factors = frozenset(names).intersection(study_factors)
    marks = marks_of(function)
    first = first_parameter(function) if role.data_first else None
    # The wrapper that sk.sweeps adds only shapes arguments and outputs. The engine does that once
    # for many replicates, so it calls the function beneath where it can reach it.
    inner = _without_sweeps(function)
    if inner is None:
        swept = tuple(name for name in marks.sweeps if name in factors)
        return Component(
            title, function, names, required, factors, marks.batched, swept, first=first
        )
    parameters = signature_of(function).parameters
    defaults = {name: parameters[name].default for name in marks.sweeps if name not in factors}
    return Component(
        title, inner, names, required, factors, marks.batched, marks.sweeps, defaults, first
    )


def with_settings(
    component: Component, function: Callable[..., Any], study: Declaration
) -> Component:
    """Return the component that was read from `function`, with the settings that factors reach."""
    left_alone = settings_left_alone(study, function)
    offered = component.names + unlisted_settings(study, function)
    names = tuple(name for name in offered if name not in left_alone)
    return replace(
        component, names=names, factors=frozenset(names).intersection(study.design.factors)
    )


def _without_sweeps(function: Callable[..., Any]) -> Callable[..., Any] | None:
    if type(function) is not functools.partial:
        return beneath_sweeps(function)
    inner = _without_sweeps(function.func)
    if inner is None:
        return None
    return functools.partial(inner, *function.args, **function.keywords)
